from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from flights import AIRCRAFT, SATELLITE, around, foretold_db, measured, misplaced_pixels, phase_error_deg
from truth import C, error_db

import sarfocus

# The same swath with a shorter chirp, whose echoes take a third of the time to make.
SHORT = SATELLITE.but(pulse_length=10e-6, samples=1600)
PRIMES = SHORT.but(pulses=1601, samples=1607)


def focus(echoes, devices="cpu", **options):
    return sarfocus.focus(echoes, algorithm="chirp-scaling", devices=devices, **options)


def squinted(flight, prfs):
    return flight.but(squint_deg=float(np.degrees(np.arcsin(prfs * flight.prf * flight.wavelength / 2 / flight.speed))))


def swath(flight, scale=1.0):
    """Near, middle and far, the last two between pixels."""
    last = flight.samples - flight.pulse_length * flight.rate - 60
    middle = flight.pulses // 2
    places = ((middle - 60, 60, 1.0), (middle + 0.5, last // 2 + 0.5, 0.8j), (middle + 60.27, last - 0.31, -0.6 + 0.3j))
    return [flight.point(pulse, sample, scale * amplitude) for pulse, sample, amplitude in places]


@cache
def satellite_echoes(flight):
    return flight.echoes(swath(flight))


def assert_ideal(image, flight, points, peaks=None, phase_deg=1):
    doppler_band = 4 * np.sin(np.radians(flight.width_deg) / 2) / flight.wavelength
    theory = 0.8859 / doppler_band, 0.8859 * C / 2 / abs(flight.band)
    for point, found, peak in zip(points, measured(image, points), peaks or map(flight.peak, points), strict=True):
        for axis, resolution in zip(found.axes, theory, strict=True):
            assert axis.resolution == pytest.approx(resolution, rel=0.02)
            assert axis.pslr_db <= -13.1
            assert axis.islr_db <= -9.9
        assert misplaced_pixels(image, found, point) <= 0.02
        assert phase_error_deg(found, peak) <= phase_deg
        assert found.peak_db == pytest.approx(20 * np.log10(abs(peak)), abs=0.2)


@pytest.mark.parametrize(
    ("flight", "scale"),
    [
        pytest.param(SATELLITE, 1.0, id="plain"),
        pytest.param(SHORT.but(band=-60e6), 1.0, id="down-chirp"),
        pytest.param(PRIMES, 1.0, id="primes"),
        pytest.param(squinted(SHORT, -1.7), 1.0, id="centroid"),
        pytest.param(PRIMES, 1e-10, id="faint"),
    ],
)
def test_points_are_ideal(flight, scale, device):
    echoes = satellite_echoes(flight)
    assert_ideal(focus(replace(echoes, samples=scale * echoes.samples), device), flight, swath(flight, scale))


def test_prime_sizes_keep_their_shape_without_padding(device):
    image = focus(satellite_echoes(PRIMES), device, pad=False)
    assert image.pixels.shape == (1601, 1607)
    assert_ideal(image, PRIMES, swath(PRIMES))


def test_precisions_and_devices_agree(device):
    echoes = satellite_echoes(squinted(SHORT, -1.7))
    double = focus(echoes, precision="double").pixels
    assert double.dtype == np.complex128
    assert error_db(focus(echoes, device).pixels, double) < -90
    if device != "cpu":
        assert error_db(focus(echoes, device, precision="double").pixels, double) < -180


@pytest.mark.parametrize("algorithm", ["chirp-scaling", "omega-k"])
@pytest.mark.parametrize(("pulse", "sample"), [(-70, 200), (710, 200), (320, -120)])
def test_a_point_off_the_edge_leaves_no_ghost(algorithm, pulse, sample):
    echoes = AIRCRAFT.echoes([AIRCRAFT.point(pulse, sample)])
    whole_peak = abs(AIRCRAFT.peak(AIRCRAFT.point(320, 200)))
    padded, wrapped = (
        np.abs(sarfocus.focus(echoes, algorithm=algorithm, devices="cpu", pad=pad).pixels).max()
        for pad in (True, False)
    )
    assert padded < 0.01 * whole_peak
    assert wrapped > 0.1 * whole_peak


def test_phase_survives_an_offset_of_the_recording():
    """The CEOS test: noise, focused whole and from 100 pulses and samples on, compared where both are fully focused."""
    flight = squinted(SATELLITE, 0.3).but(pulses=2100, samples=2800)
    noise = np.random.default_rng(1).standard_normal((2100, 2800, 2), np.float32).view(np.complex64)[..., 0]
    whole = replace(flight.echoes([]), samples=noise)
    later = flight.but(near=flight.near + 100 * C / 2 / flight.rate, pulses=2000, samples=2700)
    first, second = focus(whole), focus(replace(later.echoes([]), samples=noise[100:, 100:]))
    row = round((second.grid.azimuth[0] + 100 * flight.speed / flight.prf - first.grid.azimuth[0]) / 7500 * 1850)
    phases = np.angle(second.pixels[720:1280, 10:290] * first.pixels[row + 720 : row + 1280, 110:390].conj(), deg=True)
    assert abs(phases.mean()) <= 0.1
    assert phases.std() <= 5.5


@pytest.mark.parametrize("algorithm", ["chirp-scaling", "omega-k"])
def test_centroid_and_speed_may_follow_range(algorithm):
    flight = SATELLITE.but(pulse_length=5e-6, samples=1400)
    ends = np.array([flight.near, flight.near + 2000])
    speeds, centroids = np.array([7230.0, 7226.0]), np.array([-3000.0, -3600.0])
    points, peaks, samples = [], [], 0
    for closest, amplitude in ((998_150.0, 1), (998_900.7, 1j), (999_700.2, -1)):
        speed, centroid = np.interp(closest, ends, speeds), np.interp(closest, ends, centroids)
        squint = np.arcsin(centroid * flight.wavelength / 2 / speed)
        passed = 800.3 / flight.prf + closest * np.tan(squint) / speed
        ahead = speed * (passed - flight.times)
        ranges = np.hypot(closest, ahead)
        ranges[np.abs(np.arcsin(ahead / ranges) - squint) > np.radians(flight.width_deg) / 2] = np.nan
        samples = samples + flight.samples_of(ranges, amplitude)
        points.append((passed * flight.speed, closest, amplitude))
        peaks.append(amplitude * np.isfinite(ranges).sum() * np.exp(-4j * np.pi * closest / flight.wavelength))
    track = sarfocus.StraightTrack(speed_m_per_s=7500, prf_hz=1850, effective_speed_m_per_s=np.stack([ends, speeds], 1))
    beam = sarfocus.Beam(doppler_centroid_hz=np.stack([ends, centroids], 1), width_deg=flight.width_deg)
    image = sarfocus.focus(sarfocus.Echoes(samples, flight.waveform(), track, beam), algorithm=algorithm, devices="cpu")
    # The phase turns twice a pixel at this centroid, so a thousandth of a pixel in the measured place is 0.7°.
    assert_ideal(image, flight.but(width_deg=flight.width_deg * 7228 / 7500), points, peaks, phase_deg=2)


@pytest.mark.parametrize("algorithm", ["chirp-scaling", "omega-k"])
@pytest.mark.parametrize(("window", "pslr_db"), [("hann", -31.5), ("taylor", -35.0), ("kaiser:2.5", -21.0)])
def test_windows_keep_the_peak_and_lower_the_side_lobes(algorithm, window, pslr_db, device):
    flight = SATELLITE.but(pulse_length=0, samples=200)
    point = flight.point(800.3, 100.4)
    image = sarfocus.focus(flight.echoes([point]), algorithm=algorithm, devices=device, window=window)
    (found,) = measured(image, [point])
    assert found.peak == pytest.approx(abs(flight.peak(point)), rel=0.02)
    assert [axis.pslr_db for axis in found.axes] == pytest.approx([pslr_db, pslr_db], abs=1)


@pytest.mark.parametrize("algorithm", ["chirp-scaling", "omega-k"])
def test_a_moving_receive_window_changes_nothing(algorithm):
    points = [AIRCRAFT.point(320.3, 150.6)]
    delay = 2 * AIRCRAFT.near / C + np.where(np.arange(640) < 300, 0, 37.4) / AIRCRAFT.rate
    still = sarfocus.focus(AIRCRAFT.echoes(points), algorithm=algorithm, devices="cpu")
    expected, grid = around(still, points[0])
    moving = sarfocus.focus(AIRCRAFT.echoes(points, delay=delay), algorithm=algorithm, devices="cpu", grid=grid)
    assert error_db(moving.pixels, expected) < -35


def test_the_warning_predicts_the_error():
    flight = AIRCRAFT.but(squint_deg=35.0, band=300e6, rate=375e6, samples=3000, pulses=800, pulse_length=1e-6)
    point = flight.point(400, 200)
    echoes = flight.echoes([point])
    with pytest.warns(sarfocus.AccuracyWarning, match=r"phase error of up to \d+°.*omega-k") as caught:
        image = focus(echoes)
    pixels, grid = around(image, point)
    exact = sarfocus.focus(echoes, algorithm="omega-k", devices="cpu", grid=grid)
    assert error_db(pixels, exact.pixels) == pytest.approx(foretold_db(caught), abs=4)
