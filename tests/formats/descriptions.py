"""Small described recordings, for the tests of the formats."""

import json

import numpy as np
import pytest

import sarfocus

STEPPED = {"kind": "stepped", "start_hz": 10e9, "step_hz": 5e6}
FMCW = {"kind": "fmcw", "start_hz": 24e9, "chirp_rate_hz_per_s": 1e12, "sample_rate_hz": 1e6}
COMPRESSED = {
    "kind": "compressed",
    "carrier_hz": 1e9,
    "sample_rate_hz": 1e8,
    "bandwidth_hz": 8e7,
    "first_sample_delay_s": 1e-5,
}
RAIL = {"spacing_m": 0.01}


def integer_pairs(pulses=6, per_pulse=8, seed=0):
    return np.random.default_rng(seed).integers(-100, 100, (pulses, per_pulse, 2)).astype("<i2")


def as_complex(pairs):
    return pairs[..., 0] + 1j * pairs[..., 1]


ECHO = as_complex(integer_pairs())


def describe(folder, samples=None, waveform=STEPPED, track=RAIL, name="scene.toml", **others):
    """Write a description. Unless `samples` names a file, they are ECHO."""
    if "file" not in (samples := samples or {}):
        np.save(folder / "echo.npy", ECHO)
        samples = {"file": "echo.npy"} | samples
    tables = {"samples": samples, "waveform": waveform, "track": track} | others
    lines = []
    for heading, table in tables.items():
        lines += [f"[{heading}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    (folder / name).write_text("\n".join(lines) + "\n")
    return folder / name


def refusal(path, named=None):
    """The message with which reading is refused. It must be one line that starts with the file at fault."""
    with pytest.raises(sarfocus.InputError) as caught:
        sarfocus.read(path)
    message = str(caught.value)
    assert message.startswith(f"{named or path}: ")
    assert "\n" not in message
    return message
