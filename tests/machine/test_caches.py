"""Without a cache on disk all still works, and says once that it will compile each time."""

import errno
import os
import tempfile
import threading

import numba
import pytest
from machines import child, describe
from numba.core.caching import IndexDataCacheFile, _CacheLocator

from sarfocus._devices.cpu import compiling
from sarfocus._host import caches

SAYING = "compile them each time"
# Folders that lie below a file cannot be made, even by the superuser.
NOWHERE = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR"), f"{os.devnull}/none")
LOCKED = """
import tempfile
from numba.core.caching import _CacheLocator
def refuse(self): raise OSError(30, "Read-only file system")
_CacheLocator.ensure_cache_path = refuse
tempfile._candidate_tempdir_list = list
"""


def failing(number):
    def fail(*arguments, **keywords):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.fixture(autouse=True)
def _fresh(monkeypatch, tmp_path):
    monkeypatch.setattr(caches, "_said", threading.Lock())
    monkeypatch.setattr(caches, "_said_compiling", threading.Lock())
    monkeypatch.setattr(compiling, "_digest", lambda module: "0")
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "numba"))
    monkeypatch.setattr(os, "environ", {name: value for name, value in os.environ.items() if "CUPY" not in name})


def doubling():
    def twice(number):
        return 2 * number

    return compiling.kernel(twice)


@pytest.mark.parametrize(
    ("owner", "name", "number"),
    [(_CacheLocator, "ensure_cache_path", errno.EROFS), (IndexDataCacheFile, "_save_data", errno.ENOSPC)],
)
def test_kernels_with_a_locked_or_full_cache(monkeypatch, caplog, owner, name, number):
    monkeypatch.setattr(owner, name, failing(number))
    assert (doubling()(4), doubling()(0.25)) == (8, 0.5)
    assert caplog.text.count(SAYING) == 1
    assert "NUMBA_CACHE_DIR" in caplog.text


def test_compiling_is_said_once_and_only_when_it_happens(monkeypatch, caplog):
    caplog.set_level("INFO", "sarfocus")
    assert (doubling()(4), doubling()(0.25)) == (8, 0.5)
    assert caplog.text.count("Compiling") == 1
    monkeypatch.setattr(caches, "_said_compiling", threading.Lock())
    assert doubling()(5) == 10
    assert caplog.text.count("Compiling") == 1


def test_a_damaged_cache_is_mended(tmp_path, caplog):
    doubling()(1)
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert doubling()(2) == 4
    assert (again := doubling())(3) == 6
    assert sum(again.stats.cache_hits.values()) == 1
    assert not caplog.text


@pytest.mark.parametrize("state", ["sound", "locked", "full"])
def test_cupy_is_told_to_compile_in_memory(tmp_path, monkeypatch, caplog, state):
    os.environ["CUPY_CACHE_DIR"] = NOWHERE["HOME"] if state == "locked" else str(tmp_path / "cupy")
    if state == "full":
        monkeypatch.setattr(tempfile, "TemporaryFile", failing(errno.ENOSPC))
    caches.check_cupy_cache()
    assert os.path.isdir(os.environ["CUPY_CACHE_DIR"])  # noqa: PTH112
    assert ("CUPY_CACHE_IN_MEMORY" in os.environ) == caplog.text.count(SAYING) == (state != "sound")


@pytest.mark.long
def test_a_second_focus_loads_its_kernels_and_nothing_that_it_does_not_need(tmp_path):
    describe(tmp_path)
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    words = "focus", "scene.toml", "-o", "image.h5", "--devices", "cpu", "--algorithm", "backprojection"
    first, second = (child(tmp_path, listing, *words, NUMBA_CACHE_DIR=str(tmp_path / "numba")) for _ in range(2))
    assert (first.returncode, first.stderr.count("Compiling"), first.stderr.count(": 0%")) == (0, 1, 0)
    assert (second.returncode, second.stderr.count("Compiling")) == (0, 0)
    assert "scipy.fft" in (loaded := set(second.stdout.split()))
    assert not loaded & {"scipy.interpolate", "scipy.linalg", "scipy.ndimage", "sarfocus._products.quality"}


@pytest.mark.long
@pytest.mark.usefixtures("cupy")
def test_only_the_first_focus_on_a_gpu_says_that_it_compiles_for_cuda(tmp_path):
    describe(tmp_path)
    words = "focus", "scene.toml", "-o", "image.h5", "--devices", "cuda", "--algorithm", "backprojection"
    first, second = (child(tmp_path, "", *words, CUPY_CACHE_DIR=str(tmp_path / "cupy")) for _ in range(2))
    assert [(each.returncode, each.stderr.count("Compiling")) for each in (first, second)] == [(0, 1), (0, 0)]


@pytest.mark.long
def test_the_beam_is_compiled_only_for_a_job_that_has_one(tmp_path):
    code = """
import numpy as np, sarfocus
from sarfocus._devices.cpu.project import _weigh
waveform = sarfocus.Stepped(start_hz=9e9, step_hz=1e5)
track = sarfocus.MeasuredTrack(positions_m=np.linspace([0, -900, 500], [20, -900, 500], 16))
for beam in ({}, {"beam": sarfocus.Beam(width_deg=3)}):
    echoes = sarfocus.Echoes(np.ones((16, 16), np.complex64), waveform, track, **beam)
    sarfocus.focus(echoes, x=(0, 80, 4), y=(0, 80, 4), algorithm="backprojection", devices="cpu")
    print(len(_weigh.overloads))
"""
    done = child(tmp_path, code, NUMBA_CACHE_DIR=str(tmp_path / "numba"))
    assert done.stdout.split() == ["0", "1"], done.stderr


@pytest.mark.long
def test_the_commands_in_a_locked_container(tmp_path, device):
    describe(tmp_path)
    focus = child(tmp_path, LOCKED, "focus", "scene.toml", "-o", "image.h5", "--devices", device, **NOWHERE)
    assert (focus.returncode, focus.stderr.count(SAYING)) == (0, 1), focus.stderr
    show = child(tmp_path, LOCKED, "show", "image.h5", "-o", "image.png", **NOWHERE)
    assert show.returncode == 0, show.stderr
    assert {each.name for each in tmp_path.iterdir()} == {"scene.toml", "echo.npy", "image.h5", "image.png"}
