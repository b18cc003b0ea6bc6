"""What a stream on a grid refuses, mends and says."""

import logging

import numpy as np
import pytest
from rail_streams import GRID, HZ, ON_RAIL, POINTS, RAIL, STEPPED, noise, on_circle, swaying
from truth import error_db, half_paths, stepped_sum

import sarfocus
from sarfocus import Beam, InputError, Stream

pytestmark = pytest.mark.filterwarnings("ignore::sarfocus.AccuracyWarning")


def test_a_spike_in_the_track_is_bridged_and_a_steered_beam_needs_its_bursts():
    places, samples = ON_RAIL[:60] + np.outer(np.arange(60) == 30, [0, 0.5, 0]), noise(60, 32)
    (live := Stream(STEPPED, sarfocus.MeasuredTrack(positions_m=places), grid=GRID)).add(samples)
    assert error_db(live.image().pixels, stepped_sum(samples, HZ, half_paths(POINTS, ON_RAIL[:60]))) < -60
    assert "pulse 30" in live.image().provenance.corrections[0]
    (live := Stream(STEPPED, grid=GRID)).add(samples, places)
    assert any("pulse 30 lies 0.5 m off" in each for each in live.image().provenance.warnings)
    beam, track = Beam(width_deg=9, steering_deg_per_s=-1), sarfocus.StraightTrack(speed_m_per_s=1, prf_hz=200)
    with pytest.raises(InputError, match="burst_pulses"):
        Stream(STEPPED, track, beam, GRID).add(samples)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"samples": noise(4, 31)}, "31 complex samples"),
        ({"samples": noise(4, 32).real}, "32 real"),
        ({"samples": noise(4, 3, 32)}, r"\[4, 3, 32\]"),
        ({"samples": noise(0, 32)}, "one or more"),
        ({"samples": noise(4, 32) * np.array([1, 1, np.nan, 1])[:, None]}, "pulse 12, sample 0"),
        ({"samples": noise(4, 32) * np.array([1, 1e37, 1, 1])[:, None]}, "Pulse 11 holds a sample of"),
        ({"samples": [[1j] * 32, [1j] * 31]}, "differ in length"),
        ({"times_s": [10, 12, 11, 13]}, "must rise"),
        ({"positions_m": None}, "needs positions_m"),
        ({"positions_m": on_circle(range(3))}, "shape"),
        ({"positions_m": np.full((4, 3), np.inf)}, "finite"),
        ({"times_s": None}, "every block"),
        ({"times_s": np.arange(9, 13)}, "pulse 10 is no later"),
    ],
)
def test_a_bad_block_is_refused_by_name_and_leaves_the_stream_sound(bad, cause):
    samples, places, live = noise(14, 32), on_circle(range(14)), Stream(STEPPED, grid=GRID)
    live.add(samples[:10], places[:10], np.arange(10))
    good = {"samples": samples[10:], "positions_m": places[10:], "times_s": np.arange(10, 14)}
    with pytest.raises(InputError, match=cause):
        live.add(**good | bad)
    live.add(**good)
    assert error_db(live.image().pixels, stepped_sum(samples, HZ, half_paths(POINTS, places))) < -60


def test_what_cannot_be_foreseen_is_refused():
    for options, cause in (({"x": (0, 1), "y": (3, 4)}, "step"), ({"angle": "0:9:1", "range": "3:4:1"}, "centre_m")):
        with pytest.raises(InputError, match=cause):
            (live := Stream(STEPPED, RAIL, **options)).add(noise(4, 32))
        assert live.pulses == 0


def test_each_notice_is_given_once(caplog):
    live = Stream(STEPPED, RAIL, grid=GRID, aperture=20, background="mean")
    with caplog.at_level(logging.INFO, "sarfocus"):
        for block in np.split(noise(60, 32), 6):
            live.add(block)
            live.image()
    assert [each.startswith("Device") for each in caplog.messages].count(True) == 1


@pytest.mark.parametrize("width_deg", [None, 11])
def test_a_beam_that_must_follow_the_course_says_so(width_deg):
    (live := Stream(STEPPED, None, Beam(width_deg=width_deg), GRID)).add(noise(150, 32), swaying(150))
    assert any("turns as the platform sways" in each for each in live.image().provenance.corrections) == bool(width_deg)


def test_a_block_of_zeros_is_a_gap_and_no_image_of_zeros():
    live = Stream(STEPPED, RAIL, grid=GRID)
    for block in (noise(70, 32), np.zeros((70, 32), np.complex64)):
        live.add(block)
    assert [each for each in live.image().provenance.warnings if "zero" in each] == [
        "Some pulses hold only zeros, or were set to zero, and add nothing. Check that the radar is recording."
    ]


def test_a_fault_in_a_later_block_is_mended_and_named_by_its_own_pulse():
    samples, live = noise(200, 32), Stream(STEPPED, RAIL, grid=GRID)
    samples[150] = 0
    for block in np.split(samples, 2):
        live.add(block)
    whole = sarfocus.focus(sarfocus.Echoes(samples, STEPPED, RAIL), grid=GRID, algorithm="backprojection")
    assert error_db(live.image().pixels, whole.pixels) < -60
    assert any("150" in each for each in live.image().provenance.corrections)


def test_a_wrong_or_failing_device_raises_what_it_does_in_focus(monkeypatch):
    from sarfocus._devices.choice import open_device

    with pytest.raises(InputError, match="devices must be"):
        Stream(STEPPED, RAIL, grid=GRID, devices=0).add(noise(100, 32))

    def fail(*given):
        raise MemoryError

    monkeypatch.setattr(type(open_device("cpu")), "prepare_tiles", fail)
    with pytest.raises(MemoryError):
        Stream(STEPPED, RAIL, grid=GRID, devices="cpu").add(noise(100, 32))


def test_one_pulse_of_i_and_q_needs_no_axis_of_pulses():
    live, parts = Stream(STEPPED, RAIL, grid=GRID), (99 * noise(10, 64).real).astype(np.int16).reshape(10, 32, 2)
    for block in (parts[0], parts[1:9], parts[9]):
        live.add(block)
    with pytest.raises(InputError, match="NaN"):
        live.add(np.full((2, 32), np.nan, complex))
    assert live._recording.samples(range(10, 10)).parts[0].dtype == np.float32
    assert error_db(live.image().pixels, stepped_sum(parts @ [1, 1j], HZ, half_paths(POINTS, ON_RAIL[:10]))) < -55


def test_an_error_says_whether_its_block_was_kept():
    live, pulses = Stream(STEPPED, None, Beam(width_deg=30, doppler_centroid_hz=30), GRID), np.arange(192)
    there_and_back = np.outer(128 - abs(pulses - 127.5), [0.007, 0, 0])
    live.add(noise(128, 32), there_and_back[:128], pulses[:128] / 100)
    with pytest.raises(InputError, match="block is kept"):
        live.add(noise(64, 32), there_and_back[128:], pulses[128:] / 100)
    assert live.pulses == 192
