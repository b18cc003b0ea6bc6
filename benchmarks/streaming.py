"""Frames against back-projecting their new pulses, a rail scan's delay, an endless strip, and a very long run."""

import time
import warnings
from contextlib import ExitStack
from functools import partial

import numpy as np
import psutil

import sarfocus
from benchmarks.backprojection import noise
from benchmarks.ground_based import PRF_HZ, SAMPLES, SWEEPS, scan
from benchmarks.timing import gpu, host_array, in_ms, print_table, release_memory, seconds

C = 299_792_458.0


def run(quick: bool) -> None:
    with warnings.catch_warnings(action="ignore"):
        for each in (frames, detail, rail, strip, long_run):
            each(quick)
            release_memory()


def on_circle(pulses, step_rad):
    angles = step_rad * np.asarray(pulses)
    return np.stack([7e3 * np.cos(angles), 7e3 * np.sin(angles), np.full(len(angles), 7e3)], axis=1)


def percentiles(times_s):
    return [in_ms(float(each)) for each in np.quantile(times_s, [0.5, 0.99])]


def frames(quick: bool) -> None:
    side, count = (256, 12) if quick else (4096, 200) if gpu() else (1024, 50)
    every, axis_m = 512, 0.2 * (np.arange(side) - side / 2)
    waveform = sarfocus.Stepped(start_hz=9.3e9, step_hz=6e8 / side, reference_range_m=7e3 * 2**0.5)
    grid, block, times_s = sarfocus.GroundGrid(x=axis_m, y=axis_m), noise(every, side), []
    live = sarfocus.Stream(waveform, grid=grid, aperture=8 * every)
    for frame in range(count + 9):
        places_m, started = on_circle(np.arange(every) + frame * every, 1.5e-5), time.perf_counter()
        live.add(block, places_m)
        shown = live.image()
        times_s.append(time.perf_counter() - started)
    plan = sarfocus.plan(
        sarfocus.Echoes(block, waveform, sarfocus.MeasuredTrack(positions_m=places_m)),
        grid=grid,
        algorithm="backprojection",
    )
    rows = [["a frame", *percentiles(times_s[9:]), ""]]
    with ExitStack() as stack:
        kept = host_array(stack, side**2).reshape(shown.pixels.shape)
        for name, out in (("a warm plan for its new pulses", None), ("the same, into one page-locked array", kept)):
            alone_s = seconds(partial(plan, block, out=out), budget_s=3)
            rows.append([name, in_ms(alone_s), "", f"{np.median(times_s[9:]) / alone_s:.2f}"])
    title = f"{side}² pixels on {plan.devices}, {8 * every} pulses with {every} new, from host to host"
    print_table(title, ["", "median, ms", "99th percentile, ms", "a frame over this"], rows)


def detail(quick: bool) -> None:
    """Clutter alone, so the tiles that are refined are the search's false alarms."""
    side, rows = 256 if quick else 4096 if gpu() else 1024, []
    waveform = sarfocus.Stepped(start_hz=9.3e9, step_hz=6e8 / side, reference_range_m=7e3 * 2**0.5)
    grid = sarfocus.GroundGrid(x=(axis_m := 0.25 * (np.arange(side) - side / 2)), y=axis_m)
    for aperture, every in ((side, side), (side, side // 8), (4 * side, 2 * side), (4 * side, side // 2)):
        samples, medians_s = noise(aperture + 5 * every, side), []
        places_m = on_circle(range(len(samples)), 0.065 / aperture)
        for options in ({}, {"detail": "auto"}):
            live, times_s = sarfocus.Stream(waveform, grid=grid, aperture=aperture, **options), []
            for stop in range(aperture, len(samples) + 1, every):
                started = time.perf_counter()
                live.add(samples[live.pulses : stop], places_m[live.pulses : stop])
                image = live.image()
                times_s.append(time.perf_counter() - started)
            medians_s.append(float(np.median(times_s[1:])))
        rows.append([aperture, every, *map(in_ms, medians_s), f"{np.mean(image.levels == 1):.1%}"])
    header = ["aperture", "new pulses", "in full, ms", "with detail, ms", "refined"]
    print_table(f"A frame of {side}² pixels with and without detail", header, rows)


def rail(quick: bool) -> None:
    """The scan of the benchmark `ground_based`, in blocks of 16 sweeps."""
    sweeps, scans = (512, 2) if quick or not gpu() else (SWEEPS, 12)
    echoes = scan(samples := (1000 * noise(sweeps, SAMPLES).real).astype(np.int16), 40.0)
    grid, delays_s, spent_s = sarfocus.plan(echoes, range=(1, 4)).grid, [], 0.0
    for _ in range(scans + 1):
        live, began = sarfocus.Stream(echoes.waveform, echoes.track, echoes.beam, grid), time.perf_counter()
        for number, block in enumerate(np.split(samples, sweeps // 16)):
            started = time.perf_counter()
            live.add(block)
            if number == 8:
                live.image()
        live.image()
        delays_s.append(time.perf_counter() - started)
        spent_s = time.perf_counter() - began
    rows = [
        ["from the last sweep to the image", *percentiles(delays_s[1:])],
        [f"all work on {sweeps / PRF_HZ:g} s of sweeps", in_ms(spent_s), ""],
    ]
    print_table(
        f"A rail scan of {sweeps} × {SAMPLES} int16 onto {grid.shape[0]} × {grid.shape[1]}",
        ["", "median, ms", "99th percentile, ms"],
        rows,
    )


def strip(quick: bool) -> None:
    """The satellite of the first paper, whose aperture is about 1300 pulses."""
    pulses, samples = (8192, 512) if quick else (32768, 16384 if gpu() else 4096)
    waveform = sarfocus.Pulsed(
        carrier_hz=C / 0.056,
        sample_rate_hz=80e6,
        chirp_rate_hz_per_s=2e13 if quick else 2e12,
        pulse_length_s=3e-6 if quick else 30e-6,
        first_sample_delay_s=2e6 / C,
    )
    track, beam = sarfocus.StraightTrack(speed_m_per_s=7500, prf_hz=1850, height_m=7e5), sarfocus.Beam(width_deg=0.316)
    given, rows = np.tile(noise(2048, samples), (pulses // 2048, 1)), []
    for algorithm in ("chirp-scaling", "omega-k"):
        plan = sarfocus.plan(sarfocus.Echoes(given, waveform, track, beam), algorithm=algorithm)
        batch_s, aperture = (
            seconds(partial(plan, given), repeats=2),
            np.radians(0.316) * plan.grid.range.mean() / (7500 / 1850),
        )
        del plan
        live, times_s, lags, made = sarfocus.Stream(waveform, track, beam, algorithm=algorithm), [], [], 0
        for number, block in enumerate(np.split(given, pulses // 64) * 2):
            if number == pulses // 64:
                began, made = time.perf_counter(), 0
            started = time.perf_counter()
            live.add(block)
            if new := live.rows():
                times_s.append(time.perf_counter() - started)
                lags.append((live.pulses - new.grid.azimuth[0] / (7500 / 1850)) / aperture - 0.5)
                made += len(new.pixels)
        share = made / (time.perf_counter() - began) / (pulses / batch_s)
        rows.append([algorithm, f"{share:.0%}", *percentiles(times_s[2:]), f"{max(lags):.2f}"])
    header = ["", "of the batch rate", "a block, median ms", "99th percentile, ms", "apertures after the last pulse"]
    print_table(f"A strip of {samples} samples in blocks of 64 pulses, against a warm plan of {pulses}", header, rows)


def long_run(quick: bool) -> None:
    if gpu():
        return
    hz, axis_m, samples = 9.3e9 + 1e7 * np.arange(32), 0.3 * np.arange(8), noise(1024, 32)
    waveform, grid = sarfocus.Stepped(start_hz=9.3e9, step_hz=1e7), sarfocus.GroundGrid(x=axis_m, y=axis_m)
    live, rows = sarfocus.Stream(waveform, grid=grid, aperture=64), []
    for frame in range(1, (1000 if quick else 100_000) + 1):
        pulses = np.arange(4 * frame - 64, 4 * frame)
        live.add(samples[pulses[-4:] % 1024], on_circle(pulses[-4:], 1e-3))
        image = live.image()
        if frame in (100, 1000, 100_000):
            ranges_m = np.linalg.norm(
                np.stack([*np.meshgrid(axis_m, axis_m), np.zeros((8, 8))], -1)[..., None, :] - on_circle(pulses, 1e-3),
                axis=-1,
            )
            truth = (
                np.einsum("yxnk,nk->yx", np.exp(4j * np.pi / C * ranges_m[..., None] * hz), samples[pulses % 1024]) / 32
            )
            error_db = 20 * np.log10(np.linalg.norm(image.pixels - truth) / np.linalg.norm(truth))
            rows.append([frame, f"{psutil.Process().memory_info().rss / 1e6:.1f}", f"{error_db:.1f}"])
    print_table("A long run, against the direct sum", ["frames", "the process's memory, MB", "error, dB"], rows)
