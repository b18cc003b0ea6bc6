"""Echoes as chirp scaling needs them: chirps, in a receive window that stands still, from a steady straight track."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sarfocus._algorithms.doppler import DopplerAxis
from sarfocus._algorithms.matched_filter import matched_filter
from sarfocus._algorithms.work import Shortfall
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.passes import Pass, Step
from sarfocus._model.tracks import MeasuredTrack
from sarfocus._model.waveforms import Pulsed
from sarfocus._model.windows import Window


@dataclass(frozen=True)
class Chirps:
    """Lines of `samples` on which a point at delay τ is a chirp from τ to τ + `length_s`.

    whole_echoes_s: how much of the window, from its start, holds the starts of echoes that were recorded whole.
    matched_filter: gives the filter over `centred_bins` of a transform's length. It passes `passband_hz`.
    passes, azimuth_steps: what makes such lines of the recording, with the `shortfalls` of that.
    """

    samples: int
    first_delay_s: float
    sample_rate_hz: float
    rate_hz_per_s: float
    length_s: float
    whole_echoes_s: float
    passband_hz: float
    matched_filter: Callable[[int], NDArray[np.complex128]]
    passes: tuple[Pass, ...] = ()
    azimuth_steps: tuple[Step, ...] = ()
    shortfalls: tuple[Shortfall, ...] = ()


def raw_chirps(acquisition: Acquisition, window: Window) -> Chirps | None:
    """The recording itself, if it will do."""
    waveform, delays_s = acquisition.waveform, acquisition.first_delay_s()
    if not isinstance(waveform, Pulsed) or np.ptp(delays_s) > 0 or isinstance(acquisition.track, MeasuredTrack):
        return None
    return Chirps(
        samples=acquisition.per_pulse,
        first_delay_s=float(delays_s[0]),
        sample_rate_hz=waveform.sample_rate_hz,
        rate_hz_per_s=waveform.chirp_rate_hz_per_s,
        length_s=waveform.pulse_length_s,
        whole_echoes_s=acquisition.per_pulse / waveform.sample_rate_hz - waveform.pulse_length_s,
        passband_hz=acquisition.bandwidth_hz,
        matched_filter=lambda length: matched_filter(acquisition, length, window),
    )


def remade_chirps(doppler: DopplerAxis, window: Window) -> Chirps:
    raise NotImplementedError
