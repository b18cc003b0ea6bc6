"""RADARSAT-1 over Vancouver, against the figures of an independent float64 program."""

import numpy as np
import pytest
from flights import around
from truth import coherence, error_db

import sarfocus

SHIPS = [(-23211, 993793), (-24686, 995395), (-19190, 996174)]


@pytest.fixture(scope="module")
def vancouver(recordings):
    echoes = sarfocus.read(recordings / "radarsat1" / "scene.toml")
    return echoes, sarfocus.focus(echoes, devices="cpu")


def test_ships_are_in_place(vancouver):
    _, image = vancouver
    for ship in SHIPS:
        pixels, grid = around(image, ship, half=12)
        brightest = np.unravel_index(np.abs(pixels).argmax(), pixels.shape)
        for axis, index, true in zip(grid.axes, brightest, ship, strict=True):
            assert abs(axis[index] - true) <= axis[1] - axis[0]


def test_contrast_is_that_of_a_sharp_image(vancouver):
    # An echo lasts 1349 samples and migrates by 30, and an aperture is 890 pulses.
    intensity = np.abs(vancouver[1].pixels[480:-480, 20:680]) ** 2
    assert intensity.std() / intensity.mean() == pytest.approx(26, abs=3)


def test_devices_and_algorithms_agree(vancouver, device):
    echoes, image = vancouver
    assert error_db(sarfocus.focus(echoes, devices=device, precision="double").pixels, image.pixels) < -90
    agreement = coherence(sarfocus.focus(echoes, devices=device, algorithm="omega-k").pixels, image.pixels)
    assert agreement.real >= 0.99
