"""Echoes of point targets, from each waveform's closed form in the time domain.

No transform or interpolation is involved, so the result can judge the algorithms. Phases are float64 until they have
been reduced to a fraction of a turn.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.host_memory import free_host_bytes
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.echoes import Echoes
from sarfocus._model.errors import InputError, warn
from sarfocus._model.placement import target_m
from sarfocus._model.scene import Scene, Target, antennas_m, pulses_in_beam, ranges_m, stretched_m
from sarfocus._model.tracks import OrbitTrack, StraightTrack
from sarfocus._model.values import Floats
from sarfocus._model.waveforms import Compressed, Fmcw, Pulsed, Stepped

# The float64 temporaries of a block stay in the cache.
_BLOCK_SAMPLES = 1 << 16


def simulate_points(scene: Scene, progress: Callable[[float], None] | None = None) -> Echoes:
    """The scene's echoes, complex64 [pulse, sample], with a flat beam and no noise.

    A beam without a width lights one PRF of Doppler about its centre when the recording is a stripmap: pulsed or
    compressed echoes on a straight track, or on a nearly straight, timed one with a stated centroid or squint.
    Otherwise it lights everything. `progress` is called with the fraction done.
    """
    acquisition = scene.acquisition
    samples = _silence(acquisition)
    for number, target in enumerate(scene.targets):
        point_m = target_m(acquisition, np.array([target.x_m, target.y_m, target.z_m]))
        pulses = _pulses_that_see(acquisition, point_m, number + 1)
        echo = _Echo(acquisition, target, point_m)
        block = max(1, _BLOCK_SAMPLES // echo.length)
        for start in range(0, len(pulses), block):
            echo.add(samples, pulses[start : start + block])
            if progress:
                progress((number + min(1, (start + block) / len(pulses))) / len(scene.targets))
    return Echoes(samples, acquisition.waveform, acquisition.track, acquisition.beam, _origin=scene.origin)


def _silence(acquisition: Acquisition) -> NDArray[np.complex64]:
    # The track and a target's geometry take some 250 bytes a pulse beside the samples.
    needed, free = acquisition.pulses * (8 * acquisition.per_pulse + 250), free_host_bytes()
    if needed > free:
        raise InputError(
            f"Simulating {acquisition.pulses} pulses of {acquisition.per_pulse} samples needs {needed / 1e9:.3g} GB of "
            f"memory, but {free / 1e9:.3g} GB is free. Lower pulses or per_pulse."
        )
    return np.zeros((acquisition.pulses, acquisition.per_pulse), np.complex64)


def _is_stripmap(acquisition: Acquisition) -> bool:
    if not isinstance(acquisition.waveform, Pulsed | Compressed) or acquisition.times_s is None:
        return False
    pointed = acquisition.beam.doppler_centroid_hz is not None or acquisition.beam.squint_deg is not None
    return isinstance(acquisition.track, StraightTrack | OrbitTrack) or (pointed and acquisition.is_nearly_straight)


def _pulses_that_see(acquisition: Acquisition, point_m: Floats, number: int) -> NDArray[np.intp]:
    """The pulses to which a target adds anything. Warns if the recording misses it."""
    waveform = acquisition.waveform
    unseen = f"No pulse sees target {number}, at ({', '.join(f'{each:.9g}' for each in point_m)}) m"
    pulses = pulses_in_beam(acquisition, point_m, one_prf=_is_stripmap(acquisition))
    if not pulses.size:
        warn(f"{unseen}: the beam never passes over it. Move it, or lengthen the track.")
    elif isinstance(waveform, Pulsed | Compressed):
        half_speed = waveform.wave_speed_m_per_s / 2
        range_m = ranges_m(acquisition, point_m, pulses)
        near_m = acquisition.first_delay_s()[pulses] * half_speed
        far_m = near_m + (acquisition.per_pulse - 1) / waveform.sample_rate_hz * half_speed
        length_m = waveform.pulse_length_s * half_speed if isinstance(waveform, Pulsed) else 0.0
        recorded = (near_m - length_m <= range_m) & (range_m <= far_m)
        if not recorded.any():
            warn(
                f"{unseen}: it is {range_m.min():.7g} m away, and the samples span {near_m.min():.7g} to "
                f"{far_m.max():.7g} m. Move it, or change first_sample_delay_s."
            )
        # A chirp ends, but the side lobes of a compressed echo reach the samples from anywhere.
        if isinstance(waveform, Pulsed):
            return pulses[recorded]
    return pulses


class _Echo:
    """The echo of one target, which spans `length` samples of a pulse."""

    def __init__(self, acquisition: Acquisition, target: Target, point_m: Floats) -> None:
        self.acquisition, self.point_m = acquisition, point_m
        self.amplitude, self.turns = target.amplitude, target.phase_deg / 360
        waveform, times_s = acquisition.waveform, acquisition.times_s
        self.length = acquisition.per_pulse
        if isinstance(waveform, Pulsed):
            self.length = min(self.length, waveform._replica_samples + 2)
        self.velocities = []
        if isinstance(waveform, Fmcw) and times_s is not None:
            self.velocities = [
                np.gradient(antenna, times_s - times_s[0], axis=0) for antenna in antennas_m(acquisition)
            ]

    def add(self, samples: NDArray[np.complex64], pulses: NDArray[np.intp]) -> None:
        acquisition, waveform = self.acquisition, self.acquisition.waveform
        speed, sample = waveform.wave_speed_m_per_s, np.arange(self.length, dtype=np.float64)
        delay_s = 2 * (self._range_m(pulses) + waveform.range_offset_m) / speed
        first = np.zeros(len(pulses), np.intp)
        envelope: float | NDArray[np.bool_] | Floats = 1.0
        if isinstance(waveform, Stepped):
            delay_s -= 2 * acquisition.reference_range_m[pulses, None] / speed
            turns = self.turns - (waveform.start_hz + sample * waveform.step_hz) * delay_s
        elif isinstance(waveform, Fmcw):
            time_s = waveform.adc_delay_s + sample / waveform.sample_rate_hz
            turns = (waveform.start_hz + waveform.chirp_rate_hz_per_s * (time_s - delay_s / 2)) * delay_s - self.turns
        else:
            lead_s = np.broadcast_to(waveform.first_sample_delay_s, acquisition.pulses)[pulses, None] - delay_s
            turns = self.turns - waveform.carrier_hz * delay_s % 1
            if isinstance(waveform, Compressed):
                envelope = np.sinc(waveform.bandwidth_hz * (lead_s + sample / waveform.sample_rate_hz))
            else:
                start = np.floor(-lead_s[:, 0] * waveform.sample_rate_hz)
                first = np.clip(start, 0, acquisition.per_pulse - self.length).astype(np.intp)
                since_s = lead_s + (first[:, None] + sample) / waveform.sample_rate_hz
                envelope = (since_s >= 0) & (since_s < waveform.pulse_length_s)
                turns = turns + waveform.chirp_rate_hz_per_s / 2 * (since_s - waveform.pulse_length_s / 2) ** 2
        angle = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
        echo = (np.cos(angle) + 1j * np.sin(angle)) * np.asarray(self.amplitude * envelope, np.float32)
        for pulse, column, row in zip(pulses, first, echo, strict=True):
            samples[pulse, column : column + self.length] += row

    def _range_m(self, pulses: NDArray[np.intp]) -> Floats:
        """[pulse, 1], or [pulse, sample] for an FMCW radar that moves during its sweep."""
        acquisition, point_m = self.acquisition, self.point_m
        if not self.velocities:
            return ranges_m(acquisition, point_m, pulses)[:, None]
        assert isinstance(acquisition.waveform, Fmcw)
        time_s = (np.arange(self.length) - (self.length - 1) / 2) / acquisition.waveform.sample_rate_hz
        paths = [
            stretched_m(
                acquisition, point_m, (point_m - antenna[pulses, None]) - velocity[pulses, None] * time_s[:, None]
            )
            for antenna, velocity in zip(antennas_m(acquisition), self.velocities, strict=True)
        ]
        return np.asarray(np.linalg.norm(paths, axis=-1).mean(axis=0))
