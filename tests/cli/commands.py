"""Running the command in this process, on a small scene."""

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from truth import C, pulsed_echoes

from sarfocus._cli.main import main

DESCRIPTION = """
[samples]
file = "echo.npy"

[waveform]
kind = "pulsed"
carrier_hz = 9.6e9
sample_rate_hz = 120e6
pulse_length_s = 1e-6
chirp_rate_hz_per_s = 1e14
first_sample_delay_s = 32.6e-6

[track]
speed_m_per_s = 100
prf_hz = 400

[beam]
width_deg = 3.0
"""
AZIMUTH_M, RANGE_M, WAVELENGTH_M = 160.2, 4990.3, C / 9.6e9
AHEAD_M = AZIMUTH_M - 0.25 * np.arange(1280)
LIT = np.abs(AHEAD_M) <= RANGE_M * np.tan(np.radians(1.5))
ECHO = pulsed_echoes(
    np.where(LIT, np.hypot(AHEAD_M, RANGE_M), np.nan),
    2j,
    **{"carrier": 9.6e9, "rate": 120e6, "chirp_rate": 1e14, "pulse_length": 1e-6, "delay": 32.6e-6, "samples": 256},
).astype(np.complex64)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def record(folder, old="", new="", echo=ECHO):
    """Write scene.toml, with `old` replaced, and its samples."""
    assert old in DESCRIPTION
    np.save(folder / "echo.npy", echo)
    (folder / "scene.toml").write_text(DESCRIPTION.replace(old, new))
    return folder / "scene.toml"


def run(*words):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err, pytest.raises(SystemExit) as end:
        main([str(word) for word in words])
    return Outcome(end.value.code, out.getvalue(), err.getvalue())


def output_of(*words):
    outcome = run(*words)
    assert outcome.status == 0, outcome.err
    return outcome.out


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def error_of(folder, *words):
    """The one message of a refusal, which must leave every file of `folder` as it was and add none."""
    before = contents(folder)
    status, out, err = run(*words)
    assert (status, out) == (2, "")
    assert contents(folder) == before
    assert err.count("Error: ") == 1
    assert err.splitlines()[-1].startswith("Error: ")
    return err.splitlines()[-1].removeprefix("Error: ")
