"""Past a stated limit, a file is refused unread. These files are sparse, so they take no room."""

import os
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import scipy.io
from descriptions import ECHO, FMCW, describe, refusal


@pytest.mark.parametrize(
    ("name", "keys", "megabytes"),
    [("scene.toml", {}, 16), ("echo.csv", {}, 256), ("echo.s1p", {}, 64), ("echo.wav", {"per_pulse": 8}, 2000)],
)
def test_a_file_past_its_limit(tmp_path, name, keys, megabytes):
    path = describe(tmp_path, {"file": name} | keys)
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, megabytes * 10**6 + 1)
    assert f"over {megabytes} MB" in refusal(path, tmp_path / name)


def test_more_pulses_than_any_recording_has(tmp_path):
    (tmp_path / "echo.bin").touch()
    os.truncate(tmp_path / "echo.bin", 2**28 + 2)
    path = describe(tmp_path, {"file": "echo.bin", "dtype": "u1", "per_pulse": 2, "iq_order": "real"}, FMCW)
    assert f"{2**27 + 1} pulses of 2" in refusal(path)


@pytest.mark.parametrize("name", ["echo.npz", "echo.mat"])
def test_an_archive_larger_than_memory(tmp_path, monkeypatch, name):
    np.savez_compressed(tmp_path / "echo.npz", ECHO)
    scipy.io.savemat(tmp_path / "echo.mat", {"echo": ECHO})
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=ECHO.nbytes - 1))
    assert "do not fit in memory" in refusal(describe(tmp_path, {"file": name}), tmp_path / name)
