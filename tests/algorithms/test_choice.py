"""What `auto` picks, and what an algorithm that is asked for by name refuses."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from flights import AIRCRAFT, SATELLITE
from rails import K_BAND, W_BAND

import sarfocus

WIDE = AIRCRAFT.but(width_deg=2.5, prf=400.0, pulses=1600, samples=1200)


def silent(flight, positions=None):
    return flight.echoes([], positions)


def on_an_arm():
    return replace(K_BAND.echoes([]), track=sarfocus.ArmTrack(arm_m=0.5, step_deg=0.2))


def short_rail():
    return K_BAND.but(start=17e9, band=200e6, samples=8192, spacing=0.004, pulses=500).echoes([])


@pytest.mark.parametrize(
    ("echoes", "options", "algorithm", "reason"),
    [
        (lambda: silent(SATELLITE), {}, "chirp-scaling", "the cheapest with a small predicted error"),
        (lambda: silent(WIDE.but(squint_deg=20.0)), {}, "omega-k", "chirp-scaling would leave an error of"),
        (lambda: silent(WIDE, WIDE.swaying(0.1)), {}, "omega-k|chirp-scaling", "the cheapest"),
        (lambda: silent(WIDE, WIDE.swaying(3.0)), {}, "backprojection", "the track's motion"),
        (lambda: silent(AIRCRAFT.but(width_deg=0.3)), {}, "backprojection", "the short aperture"),
        (lambda: silent(SATELLITE), {"x": "0:10:1", "y": "999e3:999010:1"}, "backprojection", "ground grid"),
        (lambda: W_BAND.but(samples=512).echoes([]), {"range": "1:4"}, "omega-k", "the cheapest"),
        (on_an_arm, {}, "backprojection", "polar grid"),
        (short_rail, {"range": "100:4000"}, "backprojection", "polar grid"),
    ],
)
def test_auto_picks_the_cheapest_that_is_right_and_says_why(echoes, options, algorithm, reason, caplog):
    with caplog.at_level(logging.INFO, "sarfocus"):
        plan = sarfocus.plan(echoes(), devices="cpu", **options)
    assert plan.algorithm.removeprefix("fast-") in algorithm.split("|")
    (line,) = (message for message in caplog.messages if message.startswith("Algorithm"))
    assert reason in line
    assert "\n" not in line


@pytest.mark.parametrize(
    ("echoes", "options", "message"),
    [
        (lambda: K_BAND.echoes([]), {"algorithm": "chirp-scaling"}, "pulsed or compressed.*omega-k"),
        (on_an_arm, {"algorithm": "omega-k"}, "curved.*backprojection"),
        (lambda: silent(AIRCRAFT), {"algorithm": "omega-k", "x": np.arange(3.0), "y": np.arange(3.0)}, "radar grid"),
        (lambda: silent(AIRCRAFT), {"algorithm": "omegak"}, "no algorithm 'omegak'.*omega-k"),
    ],
)
def test_an_algorithm_that_cannot_do_the_job_names_one_that_can(echoes, options, message):
    with pytest.raises(sarfocus.InputError, match=message):
        sarfocus.plan(echoes(), devices="cpu", **options)
