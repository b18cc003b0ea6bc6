"""Strips without end, against one focusing of the whole recording."""

import re
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest
from rail_streams import noise, random_blocks
from truth import C, compressed_echoes, error_db, half_paths

import sarfocus
from sarfocus import Beam, Echoes, MeasuredTrack, StraightTrack, Stream

pytestmark = pytest.mark.filterwarnings("ignore::sarfocus.AccuracyWarning")

RADAR = {"carrier": 10e9, "rate": 60e6, "band": 50e6, "delay": 2e-5}
WAVEFORM = sarfocus.Compressed(carrier_hz=10e9, sample_rate_hz=60e6, bandwidth_hz=50e6, first_sample_delay_s=2e-5)
TRACK, APERTURE = StraightTrack(speed_m_per_s=100, prf_hz=500, height_m=1000), 410


def scene(places, squint_deg):
    """Points all along the track, under a beam of 1.5° whose gain falls smoothly to nothing."""
    random, samples = np.random.default_rng(0), 0
    for point in np.c_[random.uniform(0, places[-1, 0], 30), random.uniform(2880, 2960, 30), np.zeros(30)]:
        ranges = half_paths(point, places)
        off = (np.degrees(np.arcsin((point[0] - places[:, 0]) / ranges)) - squint_deg) / 1.5
        samples += compressed_echoes(
            ranges, (np.abs(off) < 0.5)[:, None] * np.cos(np.pi * off)[:, None], samples=64, **RADAR
        )
    return samples.astype(np.complex64)


def replayed(live, samples, most=300, **tables):
    """The whole strip, and for each piece the pulses that had been added."""
    pieces = []
    for block in random_blocks(len(samples), most):
        live.add(samples[block], **{name: each[block] for name, each in tables.items()})
        pieces.append((live.rows(), block.stop))
    pieces = [each for each in (*pieces, (live.close(), len(samples))) if each[0]]
    assert live.close() is None
    azimuth = np.concatenate([rows.grid.azimuth for rows, _ in pieces])
    grid = sarfocus.RadarGrid(azimuth=azimuth, range=pieces[0][0].grid.range)
    return sarfocus.Image(np.concatenate([rows.pixels for rows, _ in pieces]), grid), pieces


@pytest.mark.parametrize(
    ("algorithm", "squint_deg", "window"), [("chirp-scaling", 0, "none"), ("omega-k", 3, "taylor")]
)
def test_a_straight_strip_is_the_batch_image_and_keeps_up(device, algorithm, squint_deg, window):
    samples, beam = (
        scene(np.linspace([0, 0, 1000], [599.8, 0, 1000], 3000), squint_deg),
        Beam(width_deg=1.5, squint_deg=squint_deg),
    )
    options = {"algorithm": algorithm, "window": window, "devices": device}
    strip, pieces = replayed(Stream(WAVEFORM, TRACK, beam, **options), samples, most=10)
    whole = sarfocus.focus(Echoes(samples, WAVEFORM, TRACK, beam), **options)
    assert np.allclose(strip.grid.azimuth, whole.grid.azimuth)
    assert error_db(strip.pixels, whole.pixels) < -40
    assert len(pieces) > 4
    for rows, added in pieces[:-1]:
        last_seen_m = rows.grid.azimuth[0] - rows.grid.range[0] * np.tan(np.radians(squint_deg - 0.75))
        assert added - last_seen_m / 0.2 < 1.5 * APERTURE + 20


@pytest.mark.parametrize("is_known", [True, False])
def test_a_measured_track_keeps_one_line(is_known):
    times = np.arange(2400) / 500
    places = np.stack([100 * times + 0.1 * np.sin(times), 0.03 * np.sin(7 * times), 1000 + 0.02 * np.cos(9 * times)], 1)
    samples, track, beam = scene(places, 0), MeasuredTrack(positions_m=places, times_s=times), Beam(width_deg=1.5)
    tables = {} if is_known else {"positions_m": places, "times_s": times}
    strip, pieces = replayed(Stream(WAVEFORM, track if is_known else None, beam, window="hann"), samples, **tables)
    assert pieces[0][0].provenance.options["algorithm"] != "backprojection"
    assert len(pieces) > 3
    echoes = Echoes(samples, WAVEFORM, track, beam)
    if is_known:
        whole = sarfocus.focus(echoes, window="hann")
        assert strip.grid.azimuth == pytest.approx(whole.grid.azimuth, abs=1e-6)
        assert error_db(strip.pixels, whole.pixels) < -40
    rows = pieces[2][0]
    assert (
        error_db(rows.pixels, sarfocus.focus(echoes, like=rows, window="hann", algorithm="backprojection").pixels) < -25
    )


@pytest.mark.long
def test_a_strip_takes_no_more_memory_as_it_goes_on():
    live, block, peaks = Stream(WAVEFORM, TRACK, Beam(width_deg=1.5)), noise(500, 64), []
    tracemalloc.start()
    for _ in range(40):
        live.add(block)
        live.rows()
        peaks.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(peaks[30:]) < max(peaks[5:15]) + block.nbytes


@pytest.mark.long
@pytest.mark.parametrize(("name", "algorithm"), [("radarsat1", "auto"), ("rail_24ghz", "omega-k")])
def test_measured_strips_replayed_give_their_batch_images(recordings, name, algorithm):
    echoes = sarfocus.read(recordings / name / "scene.toml")
    live = Stream(echoes.waveform, echoes.track, echoes.beam, algorithm=algorithm)
    strip, _ = replayed(live, echoes.samples, len(echoes.samples) // 6)
    assert error_db(strip.pixels, sarfocus.focus(echoes, algorithm=algorithm).pixels) < -40


def test_a_satellites_rows_are_at_most_one_and_a_half_apertures_behind():
    waveform = replace(WAVEFORM, carrier_hz=5.35e9, first_sample_delay_s=2e6 / C)
    track, step_m = StraightTrack(speed_m_per_s=7500, prf_hz=1850, height_m=7e5), 7500 / 1850
    live, block, lags = Stream(waveform, track, Beam(width_deg=0.316), algorithm="chirp-scaling"), noise(8, 16), []
    while len(lags) < 3:
        live.add(block)
        if rows := live.rows():
            aperture = np.radians(0.316) * rows.grid.range.mean() / step_m
            # A caller whose blocks have 64 pulses may wait for 63 more.
            lags.append((live.pulses + 63 - rows.grid.azimuth[0] / step_m) / aperture - 0.5)
    assert 1.4 < max(lags) <= 1.5


def test_memory_serves_again_only_once_the_caller_has_let_go_of_it():
    live, kept, addresses = Stream(WAVEFORM, TRACK, Beam(width_deg=1.5)), [], []
    for block in np.split(noise(4000, 64), 40):
        live.add(block)
        if rows := live.rows():
            addresses.append(rows.pixels.ctypes.data)
            kept += [(rows.pixels[1:].real, rows.pixels[1:].real.copy())] * (len(addresses) in (2, 3))
    assert all(np.array_equal(*each) for each in kept)
    assert len(addresses) > 6
    assert len(set(addresses[3:])) == 1


def test_rows_of_several_blocks_keep_the_corrections_of_each():
    samples, live = noise(2500, 64), Stream(WAVEFORM, TRACK, Beam(width_deg=1.5))
    samples[:600] += 3 + 3j
    live.add(samples)
    assert any("bias" in each for each in live.rows().provenance.corrections)


@pytest.mark.parametrize(
    ("turn_deg", "speed", "words"), [(0.5, 1, None), (4, 1, r"turned \d\.\d° from"), (0, 0.01, "stopped or turned")]
)
def test_a_platform_that_leaves_its_course_is_named(turn_deg, speed, words):
    is_late = np.arange(3000 if speed == 1 else 5500) > 1500
    steps = 0.2 * np.where(is_late, speed * np.exp(1j * np.radians(turn_deg)), 1)
    places = np.c_[steps.real.cumsum(), steps.imag.cumsum(), np.full(len(steps), 1000)]
    live = Stream(WAVEFORM, None, Beam(width_deg=1.5), range=(3050, 3055), algorithm="backprojection")
    with warnings.catch_warnings(record=True, action="always") as caught:
        for block in np.split(places, len(places) // 500):
            live.add(noise(500, 64), block)
            live.rows()
    said = [str(each.message) for each in caught if "End this strip" in str(each.message)]
    assert len(said) == bool(words)
    assert all(re.search(words, each) for each in said)
