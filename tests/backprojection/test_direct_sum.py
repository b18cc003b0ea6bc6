"""Back-projection against the direct sum, on white noise."""

from dataclasses import replace

import numpy as np
import pytest
import truth
from noise_cases import arc, direct_sum, ground_grid, noise, phase_history, points_of, project
from truth import C, error_db

import sarfocus

LIMITS_DB = {"mixed": -60, "high": -85, "double": -100}
SOME = np.s_[::2, ::3]


def check(echoes, device, expected, where=SOME, limits=LIMITS_DB, **options):
    for precision, limit in limits.items():
        pixels = project(echoes, device, precision=precision, **options).pixels
        assert pixels.dtype == (np.complex128 if precision == "double" else np.complex64)
        assert error_db(pixels[where], expected) < limit, precision


@pytest.mark.parametrize("bistatic", [False, True], ids=["monostatic", "bistatic"])
@pytest.mark.parametrize("roughness", [0, 12], ids=["flat", "rough"])
@pytest.mark.parametrize(("distance", "step"), [(2, 0.04), (130, 0.1), (330, 0.25), (10e3, 0.25), (800e3, 0.25)])
def test_at_any_range(device, distance, step, roughness, bistatic):
    receiver = arc(1.3 * distance, 40, 1, bearing_deg=70, grazing_deg=50) if bistatic else None
    echoes = phase_history(arc(distance, 40, 4, bearing_deg=25), receiver, band=150e6 / step)
    grid = ground_grid(step, roughness=roughness * step)
    check(echoes, device, direct_sum(echoes, points_of(grid)[SOME]), grid=grid)


@pytest.mark.parametrize("step", [0.5, 1.4, 6.0, 900.0])
def test_on_coarse_grids_that_the_scene_repeats_in(device, step):
    echoes, grid = phase_history(arc(800e3, 24, 1, bearing_deg=40)), ground_grid(step)
    check(echoes, device, direct_sum(echoes, points_of(grid)[SOME]), grid=grid)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 300), (270, 2), (5, 7)])
def test_on_thin_grids_with_many_pulses(device, rows, columns):
    echoes, grid = phase_history(arc(5e3, 700, 20), samples=16, band=40e6), ground_grid(0.1, rows, columns)
    # A point on the first pixel, since noise alone can sum to next to nothing there.
    ranges = truth.half_paths(points_of(grid)[0, 0], echoes.track.positions_m) - echoes.track.reference_range_m
    frequencies = echoes.waveform.start_hz + echoes.waveform.step_hz * np.arange(16)
    echoes = replace(echoes, samples=echoes.samples + 0.03 * np.exp(-4j * np.pi * np.outer(ranges, frequencies) / C))
    check(echoes, device, direct_sum(echoes, points_of(grid)[SOME]), grid=grid)


def test_with_the_antenna_on_a_pixel(device):
    transmitter = np.stack([np.linspace(-1, 1, 33), np.zeros(33), np.zeros(33)], axis=1)
    echoes = phase_history(transmitter, centre=3e9, band=2e9)
    grid = sarfocus.GroundGrid(x=np.linspace(-0.5, 0.5, 17), y=np.linspace(-0.5, 0.5, 17))
    check(echoes, device, direct_sum(echoes, points_of(grid)), np.s_[:], grid=grid)


def test_a_lone_pixel_that_a_receiver_misses_by_a_rounding(device):
    echoes, grid = phase_history(arc(50, 40, 4), np.tile([1e-14, 0, 0], (40, 1))), sarfocus.GroundGrid(x=[0], y=[0])
    check(echoes, device, direct_sum(echoes, points_of(grid)), np.s_[:], {"mixed": -40}, grid=grid)


@pytest.mark.parametrize("sign", [1, -1])
def test_frequencies_that_change_by_the_pulse(device, sign):
    echoes, grid = phase_history(arc(10e3, 30, 3), samples=75), ground_grid(0.2)
    drift = np.linspace(0.98, 1.03, 30)
    waveform = sarfocus.Stepped(start_hz=9.3e9 * drift, step_hz=sign * 7e6 * drift[::-1], range_offset_m=0.37)
    echoes = replace(echoes, waveform=waveform)
    check(echoes, device, direct_sum(echoes, points_of(grid)[SOME]), grid=grid)


def test_a_window_spans_the_band_and_the_pulses(device):
    echoes, grid = phase_history(arc(10e3, 30, 3)), ground_grid(0.2)
    by_pulse, by_sample = (1 - np.cos(2 * np.pi * (np.arange(count) + 0.5) / count) for count in echoes.samples.shape)
    expected = direct_sum(replace(echoes, samples=echoes.samples * by_sample), points_of(grid)[SOME], by_pulse)
    check(echoes, device, expected, grid=grid, window="hann")


@pytest.mark.parametrize("kind", ["pulsed", "compressed"])
def test_sampled_echoes_in_a_window_that_moves(device, kind):
    """The grid reaches past both ends of the window."""
    transmitter, grid = arc(7e3, 20, 2, bearing_deg=10), ground_grid(3.5, 61, 20)
    delay = 2 * (7e3 - 30 + np.linspace(0, 9, 20)) / C
    shared = {"carrier_hz": 1.3e9, "sample_rate_hz": 100e6, "first_sample_delay_s": delay, "range_offset_m": 1.23}
    ranges = truth.half_paths(points_of(grid)[SOME], transmitter) + 1.23
    samples, known = noise(20, 64), {"carrier": 1.3e9, "rate": 100e6, "delay": delay}
    if kind == "pulsed":
        waveform = sarfocus.Pulsed(chirp_rate_hz_per_s=-4e14, pulse_length_s=0.215e-6, **shared)
        expected = truth.pulsed_sum(samples, ranges, chirp_rate=-4e14, pulse_length=0.215e-6, **known)
    else:
        waveform = sarfocus.Compressed(bandwidth_hz=83e6, **shared)
        expected = truth.compressed_sum(samples, ranges, band=83e6, **known)
    check(
        sarfocus.Echoes(samples, waveform, sarfocus.MeasuredTrack(positions_m=transmitter)), device, expected, grid=grid
    )


@pytest.mark.parametrize(
    ("real", "chirp_rate", "speed"), [(False, 2e12, 0), (True, -2e12, 0), (False, 2e12, 2), (True, -2e12, 2)]
)
def test_fmcw_with_its_residual_phase_and_its_motion(device, real, chirp_rate, speed):
    samples = noise(24, 256).real if real else noise(24, 256)
    waveform = sarfocus.Fmcw(
        start_hz=24e9, chirp_rate_hz_per_s=chirp_rate, sample_rate_hz=1e6, adc_delay_s=9e-6, range_offset_m=0.4
    )
    track = (
        sarfocus.StraightTrack(speed_m_per_s=speed, prf_hz=100, height_m=2)
        if speed
        else sarfocus.RailTrack(spacing_m=0.02, height_m=2)
    )
    antenna = np.stack([0.02 * np.arange(24), np.zeros(24), np.full(24, 2.0)], axis=1)
    grid = sarfocus.PolarGrid(angle=np.linspace(-50, 30, 21), range=np.linspace(12, 30, 70), centre_m=[0.1, 0])
    known = {"start": 24e9, "chirp_rate": chirp_rate, "rate": 1e6, "adc_delay": 9e-6, "offset": 0.4}
    expected = truth.fmcw_sum(samples, points_of(grid)[SOME], antenna, [speed, 0, 0], **known)
    check(sarfocus.Echoes(samples, waveform, track), device, expected, grid=grid)


def test_a_sweep_that_moves_a_tenth_of_a_cell(device):
    samples, waveform = noise(12, 200), sarfocus.Fmcw(start_hz=9e9, chirp_rate_hz_per_s=5e11, sample_rate_hz=2e5)
    track = sarfocus.StraightTrack(speed_m_per_s=60, prf_hz=900)
    antenna = np.outer(np.arange(12), [60 / 900, 0, 0])
    grid = sarfocus.GroundGrid(x=np.linspace(15, 25, 20), y=np.linspace(30, 40, 30))
    expected = truth.fmcw_sum(samples, points_of(grid)[SOME], antenna, [60, 0, 0], start=9e9, chirp_rate=5e11, rate=2e5)
    check(sarfocus.Echoes(samples, waveform, track), device, expected, limits={"mixed": -60, "high": -85}, grid=grid)


@pytest.mark.parametrize("step_deg", [3.1, -3.1])
def test_an_arm_sees_only_outwards(device, step_deg):
    angles = np.radians(20 + step_deg * np.arange(130))
    outwards = np.stack([np.sin(angles), np.cos(angles), 0 * angles], axis=1)
    heading = np.sign(step_deg) * outwards[:, [1, 0, 2]] * [1, -1, 0]
    track = sarfocus.ArmTrack(arm_m=0.3, start_deg=20, step_deg=step_deg, height_m=0.5)
    waveform, beam = sarfocus.Stepped(start_hz=10e9, step_hz=20e6), sarfocus.Beam(width_deg=50, squint_deg=8)
    grid = sarfocus.PolarGrid(angle=np.linspace(0, 355, 150), range=np.linspace(0.1, 6, 40), centre_m=[0, 0])
    points, antenna, samples = points_of(grid)[SOME], 0.3 * outwards + [0, 0, 0.5], noise(130, 24)
    seen = truth.in_beam(points, antenna, heading, *np.sin(np.radians([-17, 33])))
    seen &= np.sum((points[..., None, :] - antenna) * outwards, axis=-1) > 0
    expected = truth.stepped_sum(samples, 10e9 + 20e6 * np.arange(24), truth.half_paths(points, antenna), seen)
    check(sarfocus.Echoes(samples, waveform, track, beam), device, expected, grid=grid)


@pytest.mark.parametrize("window", ["none", "kaiser:2.5"])
@pytest.mark.parametrize("varied", [False, True], ids=["steady", "following range"])
def test_the_radar_grid_sums_one_prf_with_no_seams(device, varied, window):
    """Speed and Doppler may follow range. The strip is several apertures long, and the grid overhangs it."""
    speeds, centroids = [[1990, 96], [2070, 99]], [[1990, 50], [2030, 62], [2070, 58]]
    track = sarfocus.StraightTrack(
        speed_m_per_s=100, prf_hz=80, height_m=700 * varied, effective_speed_m_per_s=speeds if varied else 97
    )
    beam, samples = sarfocus.Beam(doppler_centroid_hz=centroids if varied else 55), noise(240, 24)
    grid = sarfocus.RadarGrid(azimuth=np.arange(-30, 420, 1.7), range=np.arange(2000, 2060, 1.6))
    frequencies = 3e9 + 2e6 * (np.arange(24) - 11.5)
    echoes = sarfocus.Echoes(samples, sarfocus.Stepped(start_hz=frequencies[0], step_hz=2e6), track, beam)

    closest, wavelength = grid.range[SOME[1], None], C / 3e9
    speed = np.interp(closest, *np.transpose(speeds)) if varied else 97
    centroid = np.interp(closest, *np.transpose(centroids)) if varied else 55
    ahead = (grid.azimuth[SOME[0], None, None] / 100 - np.arange(240) / 80) * speed
    ranges = np.hypot(ahead, closest)
    position = (2 * speed * ahead / ranges / wavelength - centroid) / 80
    weights = 1.0 * (np.abs(position) <= 0.5)
    if window != "none":
        weights *= kaiser(np.clip(position, -0.5, 0.5))
        samples = samples * kaiser((np.arange(24) - 11.5) / 24)
    expected = truth.stepped_sum(samples, frequencies, ranges, weights) * np.exp(
        -4j * np.pi * closest[:, 0] / wavelength
    )
    check(echoes, device, expected, grid=grid, window=window)


def kaiser(position):
    return np.i0(2.5 * np.sqrt(1 - 4 * position**2)) * 2.5 / np.sinh(2.5)


@pytest.mark.parametrize("step", [0.1, 0.14, 0.2, 0.28, 0.4])
def test_high_precision_on_both_sides_of_where_offsets_become_double(device, step):
    echoes, grid = phase_history(arc(20e3, 24, 2, bearing_deg=45)), ground_grid(step, 64, 64)
    check(echoes, device, direct_sum(echoes, points_of(grid)[SOME]), limits={"high": -85}, grid=grid)
