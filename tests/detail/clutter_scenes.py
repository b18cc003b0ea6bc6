"""Phase history of any scatterers, by a direct sum that knows nothing of the processor."""

import numpy as np
from truth import C

import sarfocus

STEP_M, DISTANCE_M, CARRIER_HZ, BAND_HZ = 0.25, 3e5, 9.6e9, 450e6


def grid(side):
    axis = (np.arange(side) - side / 2) * STEP_M
    return sarfocus.GroundGrid(x=axis, y=axis)


def antenna_m(count):
    """An arc that gives a resolution of a third of a metre, as the band does."""
    bearing = (np.arange(count) - (count - 1) / 2) / count * BAND_HZ / CARRIER_HZ
    return DISTANCE_M * np.stack([np.sin(bearing), -np.cos(bearing), np.zeros(count)], axis=1)


def frequencies_hz(count):
    return CARRIER_HZ + (np.arange(count) - (count - 1) / 2) * BAND_HZ / count


def echoes(samples):
    pulses, count = samples.shape
    track = sarfocus.MeasuredTrack(positions_m=antenna_m(pulses), reference_range_m=np.full(pulses, DISTANCE_M))
    waveform = sarfocus.Stepped(start_hz=frequencies_hz(count)[0], step_hz=BAND_HZ / count)
    return sarfocus.Echoes(samples.astype(np.complex64), waveform, track)


def clutter(count, seed):
    """White samples are the echoes of even clutter. Its image has a mean power of 1."""
    return np.random.default_rng(seed).standard_normal((count, 2 * count)).view(complex) / np.sqrt(2)


def points(count, places_m, peaks):
    """The samples of points [point, (x, y)] whose images peak at these values."""
    ranges_m = np.linalg.norm(antenna_m(count)[:, None, :2] - places_m, axis=-1) - DISTANCE_M
    first, step = (np.exp(-4j * np.pi / C * ranges_m * each) for each in (frequencies_hz(count)[0], BAND_HZ / count))
    terms, samples = first * np.divide(peaks, count), np.empty((count, count), complex)
    for sample in range(count):
        samples[:, sample] = terms.sum(axis=1)
        terms *= step
    return samples


def pixels_of(places_m, side):
    """The index of the nearest pixels."""
    return tuple(np.rint(np.asarray(places_m)[:, ::-1] / STEP_M + side / 2).astype(int).T)
