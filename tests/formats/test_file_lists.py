import gc
import traceback

import numpy as np
import psutil
import pytest
from descriptions import ECHO, as_complex, describe, integer_pairs, refusal
from numpy.testing import assert_array_equal

import sarfocus
from sarfocus._formats.samples import file_lists


def save(folder, names):
    for name, pulse in zip(names, ECHO, strict=False):
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        np.save(folder / f"{name}.npy", pulse)


@pytest.mark.parametrize(
    "names",
    [
        ["8", "9", "10", "11"],
        ["pos-8", "Pos-9", "pos-10", "pos-11"],
        ["x_-0.5", "x_-0.25", "x_0", "x_0.25"],
        ["x-10mm", "x-5mm", "x0mm", "x+5mm"],
        ["x_-12", "x_-11", "x_-10", "x_-9"],
        ["2024-01-31_2359", "2024-02-01_0003", "2024-02-01_0010", "2024-02-02_0001"],
        ["scan (9)", "scan (10)", "scan (11)", "scan (12)"],
    ],
)
@pytest.mark.parametrize("file", ["scan[1]", "scan*/*.npy"])
def test_files_are_ordered_by_their_numbers(tmp_path, names, file):
    save(tmp_path / "scan[1]", [*names, "._hidden"])
    assert_array_equal(sarfocus.read(describe(tmp_path, {"file": file})).samples, ECHO[:4])


def test_a_list_keeps_its_order_and_every_match_is_an_input(tmp_path):
    save(tmp_path, ["start", "9/echo", "10/echo", "end"])
    echoes = sarfocus.read(describe(tmp_path, {"file": ["start.npy", "*/echo.npy", "end.npy"]}))
    assert_array_equal(echoes.samples, ECHO[:4])
    with pytest.raises(sarfocus.InputError, match="one of the inputs"):
        sarfocus.write(echoes, tmp_path / "10" / "echo.npy")


def test_a_missing_file_gives_a_warning(tmp_path):
    save(tmp_path, ["p1", "p2", "p4", "p5"])
    with pytest.warns(sarfocus.AccuracyWarning, match=r"p2\.npy and p4\.npy"):
        sarfocus.read(describe(tmp_path, {"file": "*.npy"}))


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["p1", "p2", "calibration"], "calibration.npy and p1.npy differ in more than their numbers"),
        (["p1", "p01"], "the same number"),
        ([], "No file matches"),
        ("12345", "over 4 files"),
    ],
)
def test_files_without_an_order_are_refused(tmp_path, monkeypatch, names, words):
    monkeypatch.setattr(file_lists, "_MOST_FILES", 4)
    save(tmp_path, names)
    assert words in refusal(describe(tmp_path, {"file": "*.npy"}), tmp_path / "*.npy")


@pytest.fixture
def few_handles():
    """Room for 100 more open files."""
    resource = pytest.importorskip("resource")
    # Files that earlier tests left to the collector would make more room halfway through.
    gc.collect()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 100, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("keys", [{}, {"dtype": "<i2", "per_pulse": 8, "iq_order": "iiqq"}], ids=["npy", "binary"])
def test_more_files_than_can_be_open_at_once(tmp_path, few_handles, keys):
    pairs, suffix = integer_pairs(pulses=120), "bin" if keys else "npy"
    for number, pulse in enumerate(pairs):
        np.save(tmp_path / f"{number}.npy", pulse[None])
        pulse.reshape(4, 2, 2).swapaxes(1, 2).tofile(tmp_path / f"{number}.bin")
    echoes = sarfocus.read(describe(tmp_path, {"file": f"*.{suffix}"} | keys))
    assert_array_equal(echoes.samples, as_complex(pairs))
    (tmp_path / f"99.{suffix}").write_bytes(bytes(64))
    with pytest.raises(sarfocus.InputError, match="99.bin: The file has changed" if keys else "99.npy: .* damaged"):
        np.asarray(echoes.samples)


def test_more_inputs_than_can_be_open_at_once(tmp_path, few_handles):
    paths = [describe(tmp_path, name=f"{number}.toml") for number in range(200)]
    with pytest.raises(sarfocus.InputError, match="Too many files are open") as caught:
        sarfocus.read(paths)
    traceback.clear_frames(caught.tb)
