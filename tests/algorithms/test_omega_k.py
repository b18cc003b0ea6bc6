from functools import cache

import numpy as np
import pytest
from flights import AIRCRAFT, Flight, against_backprojection, around, foretold_db
from truth import C, error_db

import sarfocus

X_BAND = AIRCRAFT.but(width_deg=2.5, prf=400.0, pulses=1600, samples=1200)
P_BAND = Flight(C / 400e6, 200e6, 250e6, 1e-6, 1000.0, 100.0, 200.0, 2048, 1400, width_deg=30.0, height=500.0)
CASES = {
    "broadside": (X_BAND, 40),
    "compressed": (X_BAND.but(pulse_length=0, samples=400), 60),
    "20° ahead": (X_BAND.but(squint_deg=20.0, pulses=1900), 80),
    "45° behind": (X_BAND.but(squint_deg=-45.0, pulses=2600, height=3000.0, band=-100e6), 170),
    "P band": (P_BAND, 120),
}


@cache
def recorded(case):
    flight, margin = CASES[case]
    return flight.echoes(flight.across(margin)), flight.across(margin)


def focus(echoes, devices="cpu", **options):
    return sarfocus.focus(echoes, algorithm="omega-k", devices=devices, **options)


@pytest.mark.parametrize("case", CASES)
def test_the_image_is_that_of_backprojection(case, device):
    echoes, points = recorded(case)
    image = focus(echoes, device)
    for point in points:
        error, peak_db, phase_deg = against_backprojection(echoes, image, point)
        assert error <= -28
        assert peak_db <= 0.3
        assert phase_deg <= 1


@pytest.mark.parametrize("case", ["45° behind", "P band"])
def test_precisions_and_devices_agree(case, device):
    echoes, _ = recorded(case)
    assert error_db(focus(echoes, device).pixels, focus(echoes, precision="double").pixels) < -90


@pytest.mark.parametrize("algorithm", ["chirp-scaling", "omega-k"])
def test_any_part_of_the_grid_at_any_step_holds_the_same_image(algorithm, device):
    echoes, points = recorded("broadside")
    expected, part = around(sarfocus.focus(echoes, algorithm=algorithm, devices="cpu"), points[1])
    finer = sarfocus.RadarGrid(
        azimuth=np.linspace(*part.azimuth[[0, -1]], 7 * 16 + 1), range=np.linspace(*part.range[[0, -1]], 3 * 16 + 1)
    )
    pixels = sarfocus.focus(echoes, algorithm=algorithm, devices=device, grid=finer).pixels
    assert error_db(pixels[::7, ::3], expected[::2, ::2]) < -40


@pytest.mark.parametrize(("width_deg", "window"), [(0.6, "none"), (1.0, "none"), (0.4, "kaiser:2.5"), (0.3, "hann")])
def test_the_error_of_a_short_aperture_is_foretold(width_deg, window):
    flight = AIRCRAFT.but(width_deg=width_deg, prf=150 * width_deg, pulses=400)
    point = flight.point(200.3, 50.6)
    echoes = flight.echoes([point])
    with pytest.warns(sarfocus.AccuracyWarning, match="aperture is short") as caught:
        pixels, grid = around(focus(echoes, window=window), point, half=12)
    exact = sarfocus.focus(echoes, algorithm="backprojection", devices="cpu", grid=grid, window=window)
    assert error_db(pixels, exact.pixels) == pytest.approx(foretold_db(caught), abs=3)
