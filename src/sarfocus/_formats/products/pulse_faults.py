"""What is wrong with a satellite's raw pulses: some are missing or blank, I and Q are biased, the beam is steered."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sarfocus._formats.arrays.rows import Rows
from sarfocus._model.acquisition import window_m
from sarfocus._model.echoes import Echoes
from sarfocus._model.errors import InputError, notices
from sarfocus._model.samples import Samples, as_components, as_samples
from sarfocus._model.tracks import MeasuredTrack, OrbitTrack, StraightTrack
from sarfocus._model.values import Array, Floats
from sarfocus._model.waveforms import Compressed, Pulsed

_LONG_GAP_PULSES = 32
_PROBES, _PROBE_PULSES = 16, 4
_STEERING_PULSES = 1024
_ORBITAL_M_PER_S = 3000.0
# A bias of this share of the echoes' level is 50 dB below them.
_HARMLESS_BIAS = 0.003


def with_missing_pulses(times_s: Floats) -> tuple[NDArray[np.intp], Floats]:
    """[pulse] each: the recorded row of every pulse that was sent, or −1 where it is missing, and when it was sent.

    Empty pulses keep the PRF, and so the band of Doppler, what it was.
    """
    steps_s = np.diff(times_s)
    usual_s = np.quantile(sliding_window_view(np.pad(steps_s, 8, "reflect"), 17), 0.5, axis=1, method="lower")
    counts = np.maximum(np.rint(steps_s / usual_s), 1)
    missing, gaps = int(counts.sum()) - len(counts), int(np.sum(counts > _LONG_GAP_PULSES))
    if gaps >= 3:
        raise InputError(
            f"The pulses come in {gaps + 1} bursts, as in ScanSAR or TOPS, which cannot be focused. Give a stripmap."
        )
    if missing > 3 * len(times_s):
        raise InputError(
            f"The pulses stop for {steps_s.max():.4g} s after pulse {steps_s.argmax()}, far longer than they last. "
            "Check their times, or focus the parts one by one."
        )
    if missing:
        notices.info(
            "%d pulses are missing from pulse %d on, and are taken as empty.", missing, (counts > 1).argmax() + 1
        )
    places = np.append(0, np.cumsum(counts)).astype(np.intp)
    rows = np.full(places[-1] + 1, -1, np.intp)
    rows[places] = np.arange(len(times_s))
    return rows, np.interp(np.arange(len(rows)), places, times_s)


class Unbiased:
    """Echoes less a bias, as floats. Samples that are not finite, and pulses that are one value throughout, are zero.

    `by_pulse` is a complex factor for each pulse.
    """

    def __init__(self, samples: Samples, bias: complex, by_pulse: Array | None = None) -> None:
        self._samples, self._bias, self._by_pulse = samples, bias, by_pulse
        self.shape = (*samples.shape, 2)
        self.dtype, self.base = np.finfo(samples.dtype).dtype, samples.parts[0]

    def __getitem__(self, block: tuple[slice, slice], /) -> Array:
        echoes = self._samples[block[0]]
        blank = _is_blank(echoes)
        echoes = echoes[:, block[1]]
        echoes -= self._bias
        if self._by_pulse is not None:
            echoes *= self._by_pulse[block[0], None]
        echoes[blank] = 0
        echoes[~np.isfinite(echoes)] = 0
        return as_components(echoes)


def _is_blank(echoes: Array) -> NDArray[np.bool_]:
    return np.asarray((echoes == echoes[:, :1]).all(axis=1))


def probed(samples: Samples, rows: NDArray[np.intp]) -> Array:
    """[probe, pulse, sample]: a few runs of pulses, which start at places spread evenly over `rows`."""
    count = min(_PROBE_PULSES, len(samples))
    starts = np.minimum(rows[np.linspace(0, len(rows) - 1, _PROBES).astype(np.intp)], len(samples) - count)
    return np.array([samples[start : start + count] for start in starts])


def bias_of(pulses: Array) -> complex:
    """The mean of I and Q in [pulse, sample], where it stands clear of chance. Blank pulses and NaNs have no say."""
    values = pulses[~_is_blank(pulses)]
    values = values[np.isfinite(values)].astype(np.complex128)
    if len(values) < 1000:
        return 0j
    bias, level = complex(values.mean()), float(values.std())
    # The echoes of a few points are not noise, so chance is judged by how the means of parts scatter.
    parts = np.array([part.mean() for part in np.array_split(values, 61)])
    if abs(bias) < max(_HARMLESS_BIAS * level, 5 * parts.std() / np.sqrt(len(parts))):
        return 0j
    notices.info("I/Q bias: %.3g%+.3gj is taken out, where the echoes' level is %.3g.", bias.real, bias.imag, level)
    return bias


def checked_for_faults(echoes: Echoes, is_steady: bool = False) -> Echoes:
    """Described echoes. A satellite's are searched for faults, and those on an orbit are mended.

    A track that `is_steady` has a place for any time, so there too missing pulses are put in.
    """
    track = echoes.track
    if not isinstance(echoes.waveform, Pulsed | Compressed):
        return echoes
    if isinstance(track, OrbitTrack) or (is_steady and isinstance(track, MeasuredTrack)):
        echoes = _mended(echoes)
    if isinstance(track, OrbitTrack) or (isinstance(track, StraightTrack) and track.speed_m_per_s > _ORBITAL_M_PER_S):
        refuse_steering(echoes)
    return echoes


def _mended(echoes: Echoes) -> Echoes:
    """Without their bias and blank pulses, and with empty pulses for missing ones."""
    track, waveform, samples = echoes.track, echoes.waveform, as_samples(echoes.samples)
    assert isinstance(track, OrbitTrack | MeasuredTrack)
    assert isinstance(waveform, Pulsed | Compressed)
    assert track.times_s is not None
    rows, times_s = with_missing_pulses(track.times_s)
    if isinstance(track, MeasuredTrack):
        if len(rows) == len(samples):
            return echoes
        positions_m = np.stack([np.interp(times_s, track.times_s, each) for each in track.positions_m.T], axis=1)
        track = replace(track, positions_m=positions_m, times_s=times_s)
    # The bias arose in the converter, before any gain was undone.
    gain = samples.encoding.gain if samples.encoding.background is None else None
    if gain is not None:
        samples = Samples(samples.parts, replace(samples.encoding, gain=None))
    pulses = probed(samples, np.arange(len(samples))).reshape(-1, samples.shape[1])
    bias = bias_of(pulses)
    if not bias and len(rows) == len(samples) and not pulses[_is_blank(pulses)].any():
        return echoes
    stored = Rows.of(Unbiased(samples, bias, gain), rows)
    if isinstance(delays_s := waveform.first_sample_delay_s, np.ndarray):
        waveform = replace(waveform, first_sample_delay_s=delays_s[np.maximum.accumulate(rows)])
    return replace(echoes, samples=Samples([stored]), waveform=waveform, track=replace(track, times_s=times_s))


def refuse_steering(echoes: Echoes, rows: NDArray[np.intp] | None = None) -> None:
    """Refuse a satellite's echoes whose Doppler centroid climbs steadily, as it does through a burst of TOPS.

    Nothing else makes it climb but a bright point whose phase has the wrong sign, and that climbs at the rate 2V²/λR.
    `rows` are the pulses that hold echoes.
    """
    acquisition = echoes._acquisition
    times_s, rows = acquisition.times_s, np.arange(acquisition.pulses) if rows is None else rows
    assert times_s is not None
    rows = rows[max(len(rows) - _STEERING_PULSES, 0) // 2 :][:_STEERING_PULSES]
    if len(rows) < 2 * _PROBES * _PROBE_PULSES:
        return
    for part in (rows[:-_PROBE_PULSES], rows[: len(rows) // 2], rows[len(rows) // 2 : -_PROBE_PULSES]):
        probes = np.nan_to_num(probed(as_samples(echoes.samples), part), posinf=0, neginf=0).astype(np.complex128)
        lag_one = np.sum(probes[:, 1:] * probes[:, :-1].conj(), axis=(1, 2))
        turns = np.angle(lag_one[1:] * lag_one[:-1].conj()) / (2 * np.pi)
        if turns.sum() < 0.4 or np.abs(turns - turns.mean()).max() > turns.mean():
            continue
        rate = turns.sum() / np.median(np.diff(times_s)) / (times_s[part[-1]] - times_s[part[0]])
        range_m = float(np.mean(window_m(acquisition.waveform, acquisition.per_pulse)))
        speed = acquisition.speed_ratio(range_m) * (acquisition.line.speed_m_per_s or 0.0)
        if abs(rate * acquisition.wavelength_m * range_m / (2 * speed**2) - 1) > 0.15:
            raise InputError(
                f"The Doppler centroid climbs by {rate:.0f} Hz a second, so the beam was steered forwards, as in TOPS. "
                "That mode cannot be focused. Give a stripmap recording."
            )
