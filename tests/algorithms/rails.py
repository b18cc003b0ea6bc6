"""Radars on a rail along +x, with echoes from the closed forms and images from the direct sum."""

from dataclasses import dataclass, replace

import numpy as np
from truth import C

import sarfocus


@dataclass(frozen=True)
class Rail:
    """`kind` is real or complex FMCW, or stepped. A point is (x, y, amplitude). With no `prf` it stands still."""

    kind: str
    start: float
    band: float  # negative for a falling sweep
    rate: float
    samples: int
    spacing: float
    pulses: int
    width_deg: float | None
    prf: float | None = None
    offset: float = 0.0
    wave_speed: float = C

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def slope(self):
        return self.band * self.rate / self.samples

    @property
    def wavelength(self):
        return self.wave_speed / (self.start + self.band * (self.samples - 1) / self.samples / 2)

    def seen(self, x, y):
        off_centre = np.degrees(np.arctan2(x - self.spacing * np.arange(self.pulses), y))
        return np.flatnonzero(np.abs(off_centre) <= (self.width_deg or 180) / 2)

    def phases(self, x, y, pulses):
        """[pulse, sample], in turns, with the sign of FMCW."""
        times = np.arange(self.samples) / self.rate
        travel = (times - times.mean()) * self.spacing * self.prf if self.prf and self.kind != "stepped" else 0 * times
        delay = 2 * (np.hypot(x - self.spacing * pulses[:, None] - travel, y) + self.offset) / self.wave_speed
        video = 0 if self.kind == "stepped" else self.slope * delay**2 / 2
        return (self.start + self.slope * times) * delay - video

    def echoes(self, points):
        samples = np.zeros((self.pulses, self.samples), np.complex64)
        for x, y, amplitude in points:
            pulses = self.seen(x, y)
            samples[pulses] += amplitude * np.exp(-2j * np.pi * self.phases(x, y, pulses))
        shared = {"start_hz": self.start, "range_offset_m": self.offset, "wave_speed_m_per_s": self.wave_speed}
        if self.kind == "stepped":
            waveform = sarfocus.Stepped(step_hz=self.band / self.samples, **shared)
        else:
            waveform = sarfocus.Fmcw(chirp_rate_hz_per_s=self.slope, sample_rate_hz=self.rate, **shared)
            samples = samples.real.copy() if self.kind == "real" else samples.conj()
        track = sarfocus.RailTrack(spacing_m=self.spacing)
        if self.prf:
            track = sarfocus.StraightTrack(speed_m_per_s=self.spacing * self.prf, prf_hz=self.prf)
        return sarfocus.Echoes(samples, waveform, track, sarfocus.Beam(width_deg=self.width_deg))

    def direct(self, samples, x, y):
        """One pixel of the radar grid."""
        pulses = self.seen(x, y)
        echo = {"real": 2 * samples[pulses], "complex": samples[pulses].conj(), "stepped": samples[pulses]}[self.kind]
        total = (echo * np.exp(2j * np.pi * self.phases(x, y, pulses))).mean(axis=1).sum()
        return total * np.exp(-4j * np.pi * y / self.wavelength)


W_BAND = Rail("real", 92e9, 6e9, rate=2.5e6, samples=4610, spacing=0.3025 / 400, pulses=8000, width_deg=40.0, prf=400.0)
"""A scan of 6 m in 20 s, for a scene from 1 to 4 m."""

K_BAND = Rail("complex", 24e9, 2e9, rate=128e3, samples=128, spacing=0.0025, pulses=600, width_deg=None)
