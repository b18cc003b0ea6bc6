"""Streams on a grid, against the direct sum of the pulses that each frame should hold."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from earth.satellites import Satellite, describe
from rail_streams import GRID, HZ, ON_RAIL, POINTS, RAIL, STEPPED, noise, on_circle, random_blocks, swaying
from truth import error_db, fmcw_sum, half_paths, in_beam, stepped_sum

import sarfocus
from sarfocus import Beam, GroundGrid, InputError, Stream

pytestmark = pytest.mark.filterwarnings("ignore::sarfocus.AccuracyWarning")


@pytest.mark.parametrize(("aperture", "most"), [(None, 40), (None, 2), (50, 30), (50, 2), (7, 20)])
def test_each_frame_is_the_image_of_its_pulses(device, aperture, most):
    samples, places = noise(150, 32), on_circle(range(150))
    terms = np.array([stepped_sum(samples[n : n + 1], HZ, half_paths(POINTS, places[n : n + 1])) for n in range(150)])
    live, frames = Stream(STEPPED, grid=GRID, aperture=aperture, devices=device), []
    for number, block in enumerate(random_blocks(150, most)):
        live.add(samples[block], positions_m=places[block])
        if number % 5 != 3:
            first = max(block.stop - (aperture or 150), 0)
            frames.append((live.image().pixels, terms[first : block.stop].sum(axis=0)))
    # One frame has too few pixels to average the interpolator's error.
    assert max(error_db(*each) for each in frames) < -55
    assert error_db(*np.swapaxes(frames, 0, 1)) < -60


@pytest.mark.parametrize(("aperture", "every"), [(64, 16), (100, 16)])
def test_even_frames_project_each_pulse_once(monkeypatch, aperture, every):
    from sarfocus._streaming.projection import Projection

    counts, project = [], Projection.__call__
    monkeypatch.setattr(Projection, "__call__", lambda *given: counts.append(len(given[2])) or project(*given))
    live = Stream(STEPPED, RAIL, grid=GRID, aperture=aperture)
    for block in np.split(noise(400, 32), 400 // every):
        live.add(block)
        live.image()
    assert sum(counts) == 400


def test_a_first_frame_that_is_whole_is_not_projected_again(monkeypatch):
    from sarfocus._streaming.projection import Projection

    counts, project = [], Projection.__call__
    monkeypatch.setattr(Projection, "__call__", lambda *given: counts.append(len(given[2])) or project(*given))
    live = Stream(STEPPED, RAIL, grid=GRID, aperture=64)
    for block in np.split(noise(160, 32), range(64, 160, 8)):
        live.add(block)
        live.image()
    assert sum(counts) == 160


def test_a_frame_is_not_changed_by_later_ones_or_by_the_callers_buffer():
    live, block = Stream(STEPPED, RAIL, grid=GRID, aperture=40), noise(10, 32)
    truth = stepped_sum(block, HZ, half_paths(POINTS, ON_RAIL[:10]))
    live.add(block)
    block[:] = 7
    first = live.image()
    live.add(block)
    live.image()
    assert error_db(first.pixels, truth) < -60


@pytest.mark.parametrize("held", [1, 2, 5])
def test_the_rows_that_a_caller_holds_outlive_later_frames_and_the_stream(device, held):
    live, samples, kept = Stream(STEPPED, RAIL, grid=GRID, aperture=10, devices=device), noise(120, 32), []
    for start in range(0, 120, 10):
        live.add(samples[start : start + 10])
        kept = [*kept, (slice(start, start + 10), live.image().pixels[1:])][-held:]
    del live
    for pulses, rows in kept:
        assert error_db(rows, stepped_sum(samples[pulses], HZ, half_paths(POINTS, ON_RAIL[pulses]))[1:]) < -55


def test_a_beam_and_sweeps_that_move(device):
    sweep, samples = {"start": 24e9, "chirp_rate": 2e11, "rate": 5e4}, noise(90, 64).real
    waveform = sarfocus.Fmcw(start_hz=24e9, chirp_rate_hz_per_s=2e11, sample_rate_hz=5e4)
    live, times = Stream(waveform, beam=Beam(width_deg=11), grid=GRID, devices=device), np.arange(90) / 500
    places = np.outer(times, [5.0, 0, 0])
    for block in random_blocks(90, 50):
        live.add(samples[block], positions_m=places[block], times_s=times[block])
    beam = in_beam(POINTS, places, [1, 0, 0], *np.sin(np.radians([-5.5, 5.5])))
    assert error_db(live.image().pixels, fmcw_sum(samples, POINTS, places, [5.0, 0, 0], beam, **sweep)) < -55


def test_an_array_on_a_raster_fills_a_volume(device):
    array = sarfocus.AntennaArray(transmitters_m=[[0, 0, 0], [0, 0.03, 0]], receivers_m=[0.02, 0, 0])
    track, samples = sarfocus.RasterTrack(raster=(6, 5), spacing_m=0.01, serpentine=True), noise(30, 2, 32)
    axes = {"x": (0, 0.1, 0.05), "y": (0, 0.1, 0.02), "z": (0.5, 0.7, 0.1)}
    live = Stream(STEPPED, track, array=array, devices=device, **axes)
    for block in random_blocks(30, 4):
        live.add(samples[block])
    whole = sarfocus.focus(sarfocus.Echoes(samples, STEPPED, track, array=array), algorithm="backprojection", **axes)
    assert error_db(live.image().pixels, whole.pixels) < -60
    with pytest.raises(InputError, match="track has only 30"):
        live.add(samples[:1])


@pytest.mark.parametrize("aperture", [None, 128])
def test_a_window_is_exact_or_states_its_error(device, aperture):
    samples, live = noise(300, 32), Stream(STEPPED, RAIL, grid=GRID, aperture=aperture, window="hann", devices=device)
    for block in random_blocks(300, 40):
        live.add(samples[block])
        image = live.image()
    kept = aperture or 300
    over_pulses, over_band = (1 - np.cos(2 * np.pi * (np.arange(n) + 0.5) / n) for n in (kept, 32))
    error = error_db(
        image.pixels,
        stepped_sum(samples[-kept:] * over_band, HZ, half_paths(POINTS, ON_RAIL[300 - kept : 300]), over_pulses),
    )
    stated = float(image.provenance.corrections[-1].split()[-2]) if aperture else -60
    assert error < stated + 3 < -25


def test_a_mean_background_is_that_of_the_pulses_in_the_frame():
    samples, live = noise(60, 32) + 5, Stream(STEPPED, RAIL, grid=GRID, aperture=25, background="mean")
    live.add(samples)
    truth = stepped_sum(samples[35:] - samples[35:].mean(axis=0), HZ, half_paths(POINTS, ON_RAIL[35:60]))
    assert error_db(live.image().pixels, truth) < -60


def test_samples_on_a_gpu_give_frames_there(cupy):
    samples, live = noise(40, 32), Stream(STEPPED, RAIL, grid=GRID, aperture=25)
    for block in random_blocks(40, 9):
        live.add(cupy.asarray(samples[block]))
        image = live.image()
    assert error_db(image.pixels.get(), stepped_sum(samples[15:], HZ, half_paths(POINTS, ON_RAIL[15:40]))) < -60


@pytest.mark.long
def test_memory_and_error_do_not_grow():
    """`python -m benchmarks streaming` goes on to 100,000 frames."""
    samples, live, found = noise(64, 32), Stream(STEPPED, grid=GRID, aperture=32), []
    tracemalloc.start()
    for frame in range(2000):
        live.add(samples[2 * frame % 64 :][:2], on_circle([2 * frame, 2 * frame + 1]))
        image = live.image()
        if frame in (399, 1999):
            pulses = np.arange(2 * frame - 30, 2 * frame + 2)
            truth = stepped_sum(samples[pulses % 64], HZ, half_paths(POINTS, on_circle(pulses)))
            found.append((tracemalloc.get_traced_memory()[0], error_db(image.pixels, truth)))
    tracemalloc.stop()
    assert found[1][0] < found[0][0] + 1e5
    assert found[1][1] < -60


@pytest.mark.long
@pytest.mark.parametrize(
    ("pattern", "axes"),
    [
        ("gotcha/*.mat", {"x": (-30, 30, 0.25), "y": (-30, 30, 0.25)}),
        ("rail_24ghz/scene.toml", {"x": (0.2, 0.8, 0.004), "y": (-0.6, -0.2, 0.004)}),
        ("radarsat1/scene.toml", {"azimuth": (-24800, -24500), "range": (995200, 995600)}),
    ],
)
def test_measured_recordings_replayed_give_their_batch_images(recordings, pattern, axes):
    echoes = sarfocus.read(sorted(recordings.glob(pattern)))
    whole = sarfocus.focus(echoes, algorithm="backprojection", **axes)
    live = Stream(echoes.waveform, echoes.track, echoes.beam, whole.grid)
    for block in random_blocks(len(echoes.samples), len(echoes.samples) // 6):
        live.add(echoes.samples[block])
    assert error_db(live.image().pixels, whole.pixels) < -60


def test_small_blocks_on_a_known_track_share_their_records(monkeypatch):
    from sarfocus._streaming.projection import Projection

    made, foresee = [], Projection.foresee
    monkeypatch.setattr(Projection, "foresee", lambda *given: made.append(foresee(*given)))
    places, samples = on_circle(np.arange(2400) / 10), noise(2400, 32)
    live = Stream(STEPPED, sarfocus.MeasuredTrack(positions_m=places), grid=GRID, aperture=150, weights="equal")
    for block in random_blocks(2400, 120):
        live.add(samples[block])
        kept = slice(max(block.stop - 150, 0), block.stop)
        assert error_db(live.image().pixels, stepped_sum(samples[kept], HZ, half_paths(POINTS, places[kept]))) < -55
    assert len(made) == 3


def test_the_beam_of_an_array_points_from_the_line_of_its_whole_track(monkeypatch):
    monkeypatch.setattr("sarfocus._streaming.frames._FORESEEN_ROWS", 1)
    array = sarfocus.AntennaArray(transmitters_m=[0, 0, 0], receivers_m=[[0, 0, 0], [0, 0, 0]])
    places, samples = swaying(150), noise(150, 2, 32)
    live = Stream(STEPPED, sarfocus.MeasuredTrack(positions_m=places), Beam(width_deg=11), GRID, array=array)
    for block in random_blocks(150, 30):
        live.add(samples[block])
    beam = in_beam(POINTS, places, [1, 0, 0], *np.sin(np.radians([-5.5, 5.5])))
    assert error_db(live.image().pixels, stepped_sum(samples.sum(axis=1), HZ, half_paths(POINTS, places), beam)) < -55


@pytest.mark.parametrize("drift_hz", [None, [[0, -300], [0.3, 300]]])
def test_an_orbit_takes_times_that_it_covers_and_its_beam_may_drift(tmp_path, drift_hz):
    echoes = sarfocus.read(describe(tmp_path, noise(500, 192), Satellite()))
    echoes = replace(echoes, beam=Beam(width_deg=0.1, doppler_drift_hz=drift_hz))
    whole = sarfocus.focus(echoes, algorithm="backprojection", azimuth=(200, 1800, 200), range=(850.2e3, 850.4e3, 50))
    live, times_s = Stream(echoes.waveform, echoes.track, echoes.beam, whole.grid), echoes.track.times_s
    for block in np.split(np.arange(500), 5):
        with pytest.raises(InputError, match="orbit"):
            live.add(echoes.samples[block], times_s=times_s[block] + 1e4)
        live.add(echoes.samples[block], times_s=times_s[block])
    assert error_db(live.image().pixels, whole.pixels) < -55


@pytest.mark.parametrize("kind", ["real", "complex", "stepped"])
def test_a_waveform_may_change_from_pulse_to_pulse(kind):
    changes, samples = np.random.default_rng(0).random(200), noise(200, 32)
    waveform = sarfocus.Stepped(start_hz=10e9 + 1e7 * changes, step_hz=20e6 + 1e4 * changes)
    if kind != "stepped":
        samples, mixed = (samples.real, {"intermediate_hz": 5e8}) if kind == "real" else (samples, {})
        band = {"carrier_hz": 10e9, "sample_rate_hz": 2e9, "bandwidth_hz": 5e8, **mixed}
        waveform = sarfocus.Compressed(**band, first_sample_delay_s=1.6e-8 + 2e-9 * changes)
    live = Stream(waveform, RAIL, grid=GRID)
    for block in np.split(samples, [70, 135]):
        live.add(block)
    whole = sarfocus.focus(sarfocus.Echoes(samples, waveform, RAIL), grid=GRID, algorithm="backprojection")
    assert error_db(live.image().pixels, whole.pixels) < -60


@pytest.mark.parametrize("beam", [Beam(), Beam(width_deg=170, doppler_centroid_hz="estimate")], ids=["none", "found"])
def test_an_aperture_slides_over_a_waveform_that_changes_from_pulse_to_pulse(beam):
    delays_s = 1.6e-8 + 2e-9 * np.random.default_rng(0).random(200)
    waveform = sarfocus.Compressed(carrier_hz=10e9, sample_rate_hz=2e9, bandwidth_hz=5e8, first_sample_delay_s=delays_s)
    samples, track = noise(200, 32) + noise(1, 32), sarfocus.StraightTrack(speed_m_per_s=1, prf_hz=200)
    live = Stream(waveform, track, beam, GRID, aperture=80)
    live.add(samples[:120])
    frame = live.image()
    echoes = sarfocus.Echoes(samples, waveform, track, frame.provenance.acquisition.beam)
    whole = sarfocus.focus(echoes, grid=GRID, pulses=(40, 120), algorithm="backprojection")
    assert error_db(frame.pixels, whole.pixels) < -60


@pytest.mark.parametrize("rows", [1, 2], ids=["a pulse", "a channel"])
def test_an_array_may_have_a_delay_for_each_pulse_or_channel(rows):
    delays_s = 1.6e-8 + 2e-9 * np.random.default_rng(0).random(40 * rows)
    waveform = sarfocus.Compressed(carrier_hz=10e9, sample_rate_hz=2e9, bandwidth_hz=5e8, first_sample_delay_s=delays_s)
    array = sarfocus.AntennaArray(transmitters_m=[0, 0, 0], receivers_m=[[0, 0, 0], [0, 0, 0.03]])
    track = sarfocus.MeasuredTrack(positions_m=np.linspace([0, 0, 0], [0.2, 0, 0], 40))
    samples, live = noise(80, 32).reshape(40, 2, 32), Stream(waveform, track, grid=GRID, array=array)
    live.add(samples[:15])
    live.add(samples[15:])
    whole = sarfocus.focus(sarfocus.Echoes(samples, waveform, track, array=array), grid=GRID)
    assert error_db(live.image().pixels, whole.pixels) < -60
    with pytest.raises(InputError, match="one a pulse or one a channel"):
        Stream(waveform, RAIL, grid=GRID, array=array)


def test_high_precision_holds_when_the_antenna_drives_into_the_grid(device):
    grid, hz = GroundGrid(x=(axis := np.linspace(-0.5, 0.5, 17)), y=axis), 2e9 + 6e7 * np.arange(32)
    live = Stream(sarfocus.Stepped(start_hz=2e9, step_hz=6e7), grid=grid, precision="high", devices=device)
    places, samples, were_wide = np.outer(np.arange(-64, 17), [1 / 16, 0, 0]), noise(81, 32), []
    for block in (np.s_[:9], np.s_[9:]):
        live.add(samples[block], places[block])
        pixels = live.image().pixels
        were_wide.append(live._frames._projection._work.wide)
    points = np.stack([*np.meshgrid(axis, axis), np.zeros((17, 17))], axis=-1)
    assert were_wide == [False, True]
    assert error_db(pixels, stepped_sum(samples, hz, half_paths(points, places))) < -85
