"""What turns the adjoint of focusing into a simulator."""

from sarfocus._model.acquisition import Acquisition
from sarfocus._model.waveforms import Compressed, Pulsed


def echo_energy(acquisition: Acquisition) -> float:
    """Σ_k |s[k]|² over the whole echo of a point of amplitude 1.

    The matched filter divides by this, which for a sweep is its mean over samples. So its adjoint must be multiplied.
    """
    waveform = acquisition.waveform
    if isinstance(waveform, Pulsed):
        return waveform.pulse_length_s * waveform.sample_rate_hz
    if isinstance(waveform, Compressed):
        return waveform.sample_rate_hz / waveform.bandwidth_hz
    return acquisition.per_pulse
