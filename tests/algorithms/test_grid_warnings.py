"""A grid that cannot show the scene is pointed out before anything is focused."""

import numpy as np
import pytest

import sarfocus

# It holds ranges up to 10 m, and resolves 8 cm.
SWEEP = sarfocus.Fmcw(start_hz=10e9, chirp_rate_hz_per_s=15e12, sample_rate_hz=1e6)


def plan(spacing_m=0.005, **options):
    echoes = sarfocus.Echoes(np.zeros((400, 128), np.complex64), SWEEP, sarfocus.RailTrack(spacing_m=spacing_m))
    return sarfocus.plan(echoes, devices="cpu", **options)


@pytest.mark.parametrize("algorithm", ["omega-k", "backprojection"])
def test_a_range_that_the_sweeps_do_not_hold_draws_a_warning(algorithm):
    with pytest.warns(sarfocus.AccuracyWarning, match="show ghosts"):
        plan(algorithm=algorithm, range="11:15")


def test_a_spacing_typed_in_millimetres_draws_a_warning():
    with pytest.warns(sarfocus.AccuracyWarning, match="one pulse at most.*in metres"):
        plan(spacing_m=5)


def test_a_negative_range_is_refused():
    with pytest.raises(sarfocus.InputError, match="range cannot be negative"):
        plan(algorithm="omega-k", range="-4:4")


def test_a_grid_too_large_to_lay_out_is_refused_before_the_memory_is_taken():
    with pytest.raises(sarfocus.InputError, match=r"2000001 × 2000001 pixels. Give a coarser step"):
        plan(x="0:2:1e-6", y="2:4:1e-6")


def test_a_squinted_strip_of_stepped_echoes_is_warned_of_only_past_its_default_grid():
    steps = sarfocus.Stepped(start_hz=1.5e9, step_hz=0.75e6, reference_range_m=2700)
    beam = sarfocus.Beam(squint_deg=30, width_deg=6)
    echoes = sarfocus.Echoes(np.zeros((1200, 64), np.complex64), steps, sarfocus.RailTrack(spacing_m=0.7), beam)
    near_m, *_, far_m = sarfocus.plan(echoes, algorithm="omega-k", devices="cpu").grid.range
    with pytest.warns(sarfocus.AccuracyWarning, match="unambiguous extent of 199.9 m"):
        sarfocus.plan(echoes, algorithm="omega-k", devices="cpu", range=(near_m, far_m + 20))
