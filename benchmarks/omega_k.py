"""Omega-k of square scenes from an X-band aircraft, against chirp scaling and fastsar's omega-k."""

import multiprocessing
import os
import re
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import sarfocus
from benchmarks.timing import gpu, in_ms, print_table, release_memory, seconds

CARRIER_HZ, RATE_HZ, BAND_HZ, PULSE_S, NEAR_M, HEIGHT_M = 9.6e9, 600e6, 480e6, 2e-6, 15e3, 6e3
SPEED_M_PER_S, PRF_HZ, C = 150.0, 200.0, 299_792_458.0
FLIGHTS = {"steady": None, "3 m of sway and heave": 0.0, "and the speed wandering by 5%": 0.05}


def planned(samples: Any, algorithm: str, devices: str, wander: float | None = None) -> sarfocus.Plan:
    """With no beam given, a whole PRF of Doppler is focused, which is the most work. It is 1.2° wide."""
    waveform = sarfocus.Pulsed(
        carrier_hz=CARRIER_HZ,
        sample_rate_hz=RATE_HZ,
        chirp_rate_hz_per_s=BAND_HZ / PULSE_S,
        pulse_length_s=PULSE_S,
        first_sample_delay_s=2 * NEAR_M / C,
    )
    track: Any = sarfocus.StraightTrack(speed_m_per_s=SPEED_M_PER_S, prf_hz=PRF_HZ, height_m=HEIGHT_M)
    if wander is not None:
        times_s = np.arange(len(samples)) / PRF_HZ
        along_m = SPEED_M_PER_S * (times_s + wander * np.sin(times_s))
        positions_m = np.stack([along_m, 3 * np.sin(0.9 * times_s), HEIGHT_M + 3 * np.sin(1.3 * times_s)], axis=1)
        track = sarfocus.MeasuredTrack(positions_m=positions_m, times_s=times_s)
    with warnings.catch_warnings(action="ignore", category=sarfocus.AccuracyWarning):
        return sarfocus.plan(sarfocus.Echoes(samples, waveform, track), algorithm=algorithm, devices=devices, pad=False)


def focus_s(samples: Any, out: Any, *choices: Any) -> float:
    time_s = seconds(partial(planned(samples, *choices), samples, out=out), budget_s=0.6)
    release_memory()
    return time_s


def beside_chirp_scaling(samples: Any, out: Any, devices: str) -> list[list[str]]:
    rows = []
    for flight, wander in FLIGHTS.items():
        own_s, other_s = (focus_s(samples, out, name, devices, wander) for name in ("omega-k", "chirp-scaling"))
        rows.append([flight, in_ms(own_s), in_ms(other_s), f"{own_s / other_s:.2f}"])
    return rows


def on_the_gpu(cupy: Any, size: int) -> None:
    import cupyx

    header = ["flight", "omega-k", "chirp scaling", "ratio"]
    samples = cupy.random.default_rng(0).standard_normal((size, 2 * size), np.float32).view(np.complex64)
    rows = beside_chirp_scaling(samples, cupy.empty_like(samples), "cuda")
    print_table(f"Omega-k on the GPU, {size}² complex64 on the device, pad=False, in ms", header, rows)

    pinned, out = cupyx.empty_pinned((size, size, 2), np.int8), cupyx.empty_pinned((size, size), np.complex64)
    small = (20 * samples.view(np.float32)).astype(np.int8).reshape(pinned.shape)
    small.get(out=pinned)
    link_s = seconds(partial(small.set, pinned), repeats=2) + seconds(partial(samples.get, out=out), repeats=2)
    del samples, small
    rows = [[flight, in_ms(focus_s(pinned, out, "omega-k", "cuda", wander))] for flight, wander in FLIGHTS.items()]
    rows.append(["the link alone, up and down", in_ms(link_s)])
    print_table(f"Omega-k on the GPU, {size}² int8, pinned host to pinned host, pad=False", ["flight", "ms"], rows)


def noise(size: int) -> Any:
    return np.random.default_rng(0).standard_normal((size, 2 * size), np.float32).view(np.complex64)


def alone(program: str, size: int) -> tuple[float, int]:
    """In a process of its own: the time for a new image, and the most memory taken beyond the samples and the code."""
    os.environ["JAX_PLATFORMS"] = "cpu"

    def call(samples: Any) -> Any:
        if program == "sarfocus":
            return planned(samples, "omega-k", "cpu")(samples)
        from fastsar import stripmap

        radar = stripmap.make_params(CARRIER_HZ, BAND_HZ, PULSE_S, RATE_HZ, PRF_HZ, SPEED_M_PER_S, NEAR_M, na=size)
        return stripmap.omegak(samples, radar)

    call(noise(64))
    samples = noise(size)
    before = psutil.Process().memory_info().rss
    # This resets Linux's record of the peak.
    Path("/proc/self/clear_refs").write_text("5")
    time_s = seconds(partial(call, samples), repeats=3)
    return time_s, 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) - before


def on_the_cpu(size: int) -> None:
    samples = noise(size)
    rows = beside_chirp_scaling(samples, samples.copy(), "cpu")
    header = ["flight", "omega-k", "chirp scaling", "ratio"]
    print_table(f"Omega-k on the CPU, {size}² complex64, pad=False, in ms", header, rows)
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1) as pool:
        (own_s, own_bytes), (peer_s, peer_bytes) = pool.map(alone, ("sarfocus", "fastsar"), (size, size))
    rows = [
        ["sarfocus", in_ms(own_s), f"{own_bytes / 1e6:.0f}"],
        ["fastsar", in_ms(peer_s), f"{peer_bytes / 1e6:.0f}"],
        ["ratio", f"{peer_s / own_s:.0f}", f"{peer_bytes / max(own_bytes, 1):.0f}"],
    ]
    print_table(f"Omega-k on the CPU, {size}², planning and a new image included", ["", "ms", "MB"], rows)


def run(quick: bool) -> None:
    if cupy := gpu():
        on_the_gpu(cupy, 256 if quick else 32768 if cupy.cuda.runtime.memGetInfo()[0] > 40e9 else 8192)
    on_the_cpu(256 if quick else 4096)
