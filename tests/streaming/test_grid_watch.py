"""A stream tells a grid's faults as `focus` does, however often its images are taken."""

import warnings

import numpy as np
import pytest
from white_noise import noise

import sarfocus

STEPPED, RAIL = sarfocus.Stepped(start_hz=10e9, step_hz=2e6), sarfocus.RailTrack(spacing_m=0.005)
SAMPLES, GROWING = noise(1000, 128), " The resolution grows finer as more pulses come."


def axes(step):
    return {"x": (1, 4, step), "y": (19, 21, 0.2), "devices": "cpu"}


def said(work):
    with warnings.catch_warnings(record=True, action="always") as caught:
        work()
    return [str(each.message) for each in caught if "grid's step" in str(each.message)]


def by_focus(step, pulses=1000):
    return said(lambda: sarfocus.focus(sarfocus.Echoes(SAMPLES[:pulses], STEPPED, RAIL), **axes(step)))


@pytest.mark.parametrize("step", [0.06, 0.063, 0.065, 0.2])
def test_one_image_at_the_end(step):
    live = sarfocus.Stream(STEPPED, RAIL, **axes(step))
    assert not said(lambda: [live.add(each) for each in np.split(SAMPLES, 20)])
    assert said(live.image) == [each + GROWING for each in by_focus(step)]
    assert len(by_focus(step)) == (step > 0.06)


@pytest.mark.parametrize(("step", "every"), [(0.063, 50), (0.063, 10), (0.2, 50)])
def test_many_images_end_with_the_last_resolution(step, every):
    live = sarfocus.Stream(STEPPED, RAIL, **axes(step))
    told = said(lambda: [(live.add(each), live.image()) for each in np.split(SAMPLES, 1000 // every)])
    assert (told + said(live.close))[-1].removesuffix(GROWING) == by_focus(step)[0]


def test_a_full_aperture_gives_its_own_figure_and_the_provenance_keeps_that_alone():
    live = sarfocus.Stream(STEPPED, RAIL, aperture=600, **axes(0.2))
    early, full = said(lambda: [(live.add(each), live.image()) for each in np.split(SAMPLES, 20)])
    assert early.endswith(GROWING)
    assert [full] == by_focus(0.2, 600) == [each for each in live.image().provenance.warnings if "step" in each]
