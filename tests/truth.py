"""Echoes and images straight from their definitions, in float64. Nothing here comes from the product."""

import numpy as np

C = 299_792_458.0


def pulsed_echoes(ranges, amplitude, *, carrier, rate, chirp_rate, pulse_length, delay, samples):
    """[pulse, sample] for one point. `ranges` is [pulse], and NaN where the point is outside the beam."""
    echoes = np.zeros((len(ranges), samples), complex)
    lit = np.flatnonzero(np.isfinite(ranges))
    first = np.broadcast_to(delay, ranges.shape)[lit, None]
    tau = 2 * ranges[lit, None] / C
    sample = np.floor((tau - first) * rate).astype(int) + np.arange(int(pulse_length * rate) + 2)
    since = first + sample / rate - tau
    inside = (since >= 0) & (since < pulse_length) & (sample >= 0) & (sample < samples)
    phase = -2 * np.pi * (carrier * tau % 1) + np.pi * chirp_rate * (since - pulse_length / 2) ** 2
    echoes[np.broadcast_to(lit[:, None], sample.shape)[inside], sample[inside]] = amplitude * np.exp(1j * phase[inside])
    return echoes


def compressed_echoes(ranges, amplitude, *, carrier, rate, band, delay, samples):
    tau = 2 * np.nan_to_num(ranges)[:, None] / C
    since = np.reshape(delay, (-1, 1)) + np.arange(samples) / rate - tau
    return amplitude * np.isfinite(ranges)[:, None] * np.exp(-2j * np.pi * (carrier * tau % 1)) * np.sinc(band * since)


def error_db(image, reference):
    """The energy of the difference over that of the reference."""
    return 10 * np.log10(max(np.sum(np.abs(image - reference) ** 2) / np.sum(np.abs(reference) ** 2), 1e-40))


def coherence(first, second):
    """Complex: its angle is the mean difference of phase."""
    return np.vdot(second, first) / np.linalg.norm(first) / np.linalg.norm(second)
