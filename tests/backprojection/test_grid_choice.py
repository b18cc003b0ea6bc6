"""The grid that is chosen from the data, and the warnings about one that is asked for."""

import logging

import numpy as np
import pytest
from noise_cases import arc, phase_history
from truth import C

import sarfocus

# 96 frequencies over 600 MHz, and 100 pulses over 3°, from 35° above the ground.
ECHOES = phase_history(arc(9e3, 100, 3))
LEVEL = np.cos(np.radians(35))
RESOLUTION = {"y": C / (2 * 600e6 * LEVEL), "x": C / 9.6e9 / (2 * np.radians(3) * LEVEL)}
EXTENT = {"y": 96 * RESOLUTION["y"], "x": 100 * RESOLUTION["x"]}


def plan(**options):
    return sarfocus.plan(ECHOES, algorithm="backprojection", devices="cpu", **options)


def test_the_default_grid_is_the_unambiguous_extent_at_just_under_the_resolution(caplog):
    with caplog.at_level(logging.INFO, "sarfocus"):
        grid = plan().grid
    assert "Grid: ground" in caplog.text
    for name in "xy":
        axis = getattr(grid, name)
        assert 0.75 < (axis[1] - axis[0]) / RESOLUTION[name] < 1
        assert 0.8 < np.ptp(axis) / EXTENT[name] < 1.02


def test_the_default_grid_beside_a_short_curved_track_holds_no_ghosts():
    along = np.linspace(-1, 1, 400)
    track = sarfocus.MeasuredTrack(positions_m=np.c_[2.5 * along, -1.25 * along**2, np.full(400, 1.5)])
    echoes = sarfocus.Echoes(np.zeros((400, 120), np.complex64), sarfocus.Stepped(start_hz=3e9, step_hz=14e6), track)
    grid = sarfocus.plan(echoes, devices="cpu").grid
    x, y = np.meshgrid(grid.x, grid.y)
    spread_m = np.ptp(np.hypot(np.hypot(x - 2.5, y + 1.25), 1.5))
    assert 0.9 < spread_m / (C / (2 * 14e6)) < 1.06


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        ("-5:5:0.6", "-5:5:0.2", "step in x.*coarser than the resolution"),
        ("-5:5:0.2", "-5:5:0.5", "step in y.*coarser than the resolution"),
        ("-5:5:0.2", "-20:20:0.2", "past the unambiguous extent"),
        ("-30:30:0.2", "-5:5:0.2", "unambiguous extent along the track"),
    ],
)
def test_a_grid_that_loses_or_repeats_the_scene_draws_a_warning(x, y, words):
    with pytest.warns(sarfocus.AccuracyWarning, match=words):
        plan(x=x, y=y)
