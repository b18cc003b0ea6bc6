import numpy as np
import pytest
from descriptions import COMPRESSED, RAIL, describe
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid
from truth import compressed_echoes, error_db

import sarfocus
from sarfocus._formats.descriptions.scene import read_scene
from sarfocus._simulation.scenes import simulate_scene

LINE = {"speed_m_per_s": 100, "prf_hz": 500, "height_m": 900}
TIMES_S = np.arange(400) / 500
TARGET = np.array([40, 1250, 0])


def scene(folder, track=LINE, **tables):
    path = describe(folder, None, COMPRESSED, track, **tables)
    text = path.read_text().replace('file = "echo.npy"', "pulses = 400\nper_pulse = 64")
    path.write_text(text + "[[targets]]\nx_m = 40\ny_m = 1250\n")
    return read_scene(path)


def assert_echoes_from(positions_m, made, folder):
    sarfocus.write(simulate_scene(made), folder / "echoes.h5")
    echoes = sarfocus.read(folder / "echoes.h5")
    assert_allclose(echoes.track.positions_m, positions_m, atol=1e-5)
    assert_allclose(echoes.track.times_s, TIMES_S)
    ranges = np.linalg.norm(positions_m - TARGET, axis=1)
    truth = compressed_echoes(ranges, 1, carrier=1e9, rate=1e8, band=8e7, delay=1e-5, samples=64)
    assert error_db(np.asarray(echoes.samples), truth) < -70


def test_motion_gives_a_measured_track_that_is_stored_with_the_echoes(tmp_path):
    motion = {"sway_m": [3, 0.1], "sway_period_s": [2, 0.25], "heave_m": 1, "heave_period_s": 1, "heave_phase_deg": 90}
    motion |= {"wander_m_per_s": 5, "wander_period_s": 2, "wander_phase_deg": 30}
    x = cumulative_trapezoid(100 + 5 * np.sin(np.pi * TIMES_S + np.pi / 6), TIMES_S, initial=0)
    y = 3 * np.sin(np.pi * TIMES_S) + 0.1 * np.sin(8 * np.pi * TIMES_S)
    positions_m = np.stack([x, y, 900 + np.cos(2 * np.pi * TIMES_S)], axis=1)
    assert_echoes_from(positions_m, scene(tmp_path, motion=motion), tmp_path)


def test_motion_leaves_the_beam_as_it_was(tmp_path):
    slow = LINE | {"prf_hz": 50}
    steady, moving = (simulate_scene(scene(tmp_path, slow, **more)).samples for more in ({}, {"motion": {}}))
    assert not steady[-1].any()
    assert error_db(moving, steady) < -100


def test_a_scene_takes_a_navigation_file(tmp_path):
    positions_m = np.stack([100 * TIMES_S, TIMES_S**2, 900 - TIMES_S], axis=1)
    np.savetxt(tmp_path / "nav.csv", positions_m, header="x_m y_m z_m")
    assert_echoes_from(positions_m, scene(tmp_path, {"positions": "nav.csv", "prf_hz": 500}), tmp_path)


@pytest.mark.parametrize(
    ("track", "motion", "words"),
    [
        (RAIL, {}, "needs speed_m_per_s"),
        (LINE, {"sway_m": 1}, "0 of sway_period_s"),
        (LINE, {"sway": 1}, "Did you mean sway_m"),
        (LINE, {"heave_m": 1, "heave_period_s": 0}, "greater than 0"),
        (LINE, {"wander_m_per_s": 100, "wander_period_s": 3}, "would stop"),
    ],
)
def test_wrong_motion_is_explained(tmp_path, track, motion, words):
    with pytest.raises(sarfocus.InputError, match=words):
        scene(tmp_path, track, motion=motion)
