"""A long, narrow recording with an aperture of some 450 pulses, from the closed form."""

from functools import cache

import numpy as np
import pytest
from truth import C, pulsed_echoes

import sarfocus
from sarfocus._cli.main import main

SPEED, PRF, RATE, CARRIER, PULSE_LENGTH, NEAR = 100.0, 300.0, 60e6, 9.6e9, 1e-6, 3900.0
SPACING, CHIRP_RATE, WIDTH_DEG = SPEED / PRF, 50e6 / PULSE_LENGTH, 2.1
WAVEFORM = sarfocus.Pulsed(
    carrier_hz=CARRIER,
    sample_rate_hz=RATE,
    chirp_rate_hz_per_s=CHIRP_RATE,
    pulse_length_s=PULSE_LENGTH,
    first_sample_delay_s=2 * NEAR / C,
)
TRACK = sarfocus.StraightTrack(speed_m_per_s=SPEED, prf_hz=PRF)


def points(places, pulses=4096, samples=160, squint_deg=0.0, sway_m=0.0, wander_m=0.0):
    """Echoes of unit points at these (azimuth, range). The track may sway sideways and wander along its line."""
    along = np.arange(pulses) * SPACING
    antenna = np.stack([along + wander_m * np.sin(along / 90), sway_m * np.sin(along / 70), 0 * along], axis=1)
    echoes = np.zeros((pulses, samples), np.complex64)
    for azimuth, closest in places:
        ranges = np.hypot(azimuth - antenna[:, 0], closest - antenna[:, 1])
        angles_deg = np.degrees(np.arcsin((azimuth - antenna[:, 0]) / ranges))
        ranges[np.abs(angles_deg - squint_deg) > WIDTH_DEG / 2] = np.nan
        radar = {"carrier": CARRIER, "rate": RATE, "chirp_rate": CHIRP_RATE, "pulse_length": PULSE_LENGTH}
        echoes += pulsed_echoes(ranges, 1.0, delay=2 * NEAR / C, samples=samples, **radar)
    track = TRACK
    if sway_m or wander_m:
        track = sarfocus.MeasuredTrack(positions_m=antenna, times_s=np.arange(pulses) / PRF)
    return sarfocus.Echoes(echoes, WAVEFORM, track, sarfocus.Beam(width_deg=WIDTH_DEG, squint_deg=squint_deg))


@cache
def clutter(pulses=1100, samples=300, seed=0):
    """White noise, so that a line which is missed, done twice or misplaced shows wherever it is."""
    pairs = np.random.default_rng(seed).standard_normal((pulses, samples, 2), np.float32)
    pairs.flags.writeable = False
    return sarfocus.Echoes(pairs.view(np.complex64)[..., 0], WAVEFORM, TRACK, sarfocus.Beam(width_deg=WIDTH_DEG))


def chirp_scaled(echoes, **options):
    return sarfocus.focus(echoes, **{"algorithm": "chirp-scaling"} | options).pixels


def record(path, samples):
    """Write a description at `path`, and its samples beside it."""
    path.parent.mkdir(exist_ok=True)
    np.save(path.with_suffix(".npy"), samples)
    path.write_text(
        f"""
        samples = {{ file = "{path.stem}.npy" }}
        track = {{ speed_m_per_s = {SPEED}, prf_hz = {PRF} }}
        beam = {{ width_deg = {WIDTH_DEG} }}
        [waveform]
        kind = "pulsed"
        carrier_hz = {CARRIER}
        sample_rate_hz = {RATE}
        chirp_rate_hz_per_s = {CHIRP_RATE}
        pulse_length_s = {PULSE_LENGTH}
        first_sample_delay_s = {2 * NEAR / C}
        """
    )
    return path


def command(*words):
    """The exit status of the command line, run in this process."""
    with pytest.raises(SystemExit) as end:
        main([str(word) for word in words])
    return end.value.code
