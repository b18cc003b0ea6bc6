import os
import tracemalloc
from dataclasses import replace

import h5py
import numpy as np
import pytest
import xarray
from descriptions import ECHO, as_complex, describe, integer_pairs, refusal
from numpy.testing import assert_array_equal
from test_released import sample_image

import sarfocus
from sarfocus._formats.output import check_output, replacing
from sarfocus._model.image import Provenance
from sarfocus._model.samples import Encoding, Samples

RAIL = sarfocus.RailTrack(spacing_m=0.01)
STEPPED = sarfocus.Stepped(start_hz=1e9, step_hz=1e6)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize(
    ("grid", "names"),
    [
        (sarfocus.RadarGrid(azimuth=np.arange(6.0), range=np.arange(8.0) + 9), ("azimuth", "range")),
        (sarfocus.GroundGrid(x=np.arange(8.0) + 9, y=np.arange(6.0), terrain=2), ("y", "x")),
        (sarfocus.PolarGrid(angle=np.arange(6.0), range=np.arange(8.0) + 9, terrain=ECHO.real), ("angle", "range")),
    ],
)
def test_h5py_and_xarray_open_an_image(tmp_path, grid, names, dtype):
    path = tmp_path / "image.h5"
    sarfocus.write(replace(sample_image(), pixels=np.asfortranarray(ECHO, dtype), grid=grid), path)
    assert sarfocus.read(path).grid == grid
    with h5py.File(path) as file:
        assert_array_equal(file["image"][()], ECHO.astype(dtype), strict=True)
        assert tuple(dimension.keys()[0] for dimension in file["image"].dims) == names
        assert (file.attrs["format_version"], file.attrs["sarfocus_version"]) == (1, sarfocus.__version__)
    with xarray.open_dataset(path, engine="h5netcdf") as dataset:
        assert dataset["image"].dims == names
        assert dataset["image"].sel({names[0]: 2, names[1]: 12}) == ECHO[2, 3]
        assert dataset[names[1]].units == "m"


@pytest.mark.parametrize(
    ("samples", "stored"),
    [
        (ECHO, ECHO),
        (ECHO.real.astype(">f4"), ECHO.real.astype("f4")),
        (integer_pairs()[..., 0], integer_pairs()[..., 0]),
        (integer_pairs().astype(">i2"), integer_pairs()),
        (Samples([integer_pairs().astype("f4")], Encoding(conjugate=True)), ECHO.conj().astype("c8")),
    ],
)
def test_h5py_and_xarray_open_echoes(tmp_path, samples, stored):
    path, waveform = tmp_path / "echoes.h5", sarfocus.Fmcw(start_hz=1e9, chirp_rate_hz_per_s=1e12, sample_rate_hz=1e6)
    sarfocus.write(sarfocus.Echoes(samples, waveform, RAIL), path)
    with h5py.File(path) as file, xarray.open_dataset(path, engine="h5netcdf") as dataset:
        assert_array_equal(file["samples"][()], stored, strict=True)
        assert_array_equal(dataset["samples"], stored)
        assert dataset["samples"].dims[:2] == ("pulse", "sample")
    assert_array_equal(sarfocus.read(path).samples, as_complex(stored) if stored.ndim == 3 else stored)


def test_large_echoes_are_written_block_by_block(tmp_path):
    pairs = integer_pairs(3000, 4000).astype("i1")
    echoes = sarfocus.Echoes(Samples([pairs[:1234], pairs[1234:]]), STEPPED, RAIL)
    tracemalloc.start()
    sarfocus.write(echoes, tmp_path / "large.h5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pairs.nbytes / 2
    assert np.array_equal(sarfocus.read(tmp_path / "large.h5").samples.whole(), pairs)


def test_values_on_a_gpu_are_written(tmp_path, cupy):
    sarfocus.write(replace(sample_image(), pixels=cupy.asarray(sample_image().pixels)), tmp_path / "image.h5")
    assert_array_equal(sarfocus.read(tmp_path / "image.h5").pixels, sample_image().pixels)
    sarfocus.write(sarfocus.Echoes(cupy.asarray(integer_pairs()), STEPPED, RAIL), tmp_path / "echoes.h5")
    assert_array_equal(sarfocus.read(tmp_path / "echoes.h5").samples, ECHO)


@pytest.mark.parametrize(
    ("group", "name", "value", "words"),
    [
        ("/", "format_version", 2, "format version 2"),
        ("provenance/acquisition/track", "kind", "cable", "of the kind 'cable'"),
        ("provenance/acquisition/beam", "pattern", 1.0, "beam/pattern"),
    ],
)
def test_a_newer_file_is_refused(tmp_path, group, name, value, words):
    sarfocus.write(sample_image(), path := tmp_path / "image.h5")
    with h5py.File(path, "r+") as file:
        file["coherence"] = np.ones((2, 3))
    assert sarfocus.read(path).grid == sample_image().grid
    with h5py.File(path, "r+") as file:
        file[group].attrs[name] = value
    assert words in refusal(path)
    assert "Upgrade" in refusal(path)


def test_a_cut_native_file_is_named(tmp_path):
    sarfocus.write(sample_image(), path := tmp_path / "image.h5")
    path.write_bytes(path.read_bytes()[:-8])
    assert "cut short" in refusal(path)


def test_an_input_is_never_overwritten(tmp_path):
    echoes = sarfocus.read(describe(tmp_path))
    image = replace(sample_image(), _provenance=Provenance(echoes._acquisition, echoes._origin, {}))
    (tmp_path / "link.h5").symlink_to("echo.npy")
    for value in (echoes, image):
        for name in ("scene.toml", "echo.npy", "link.h5"):
            with pytest.raises(sarfocus.InputError, match="one of the inputs"):
                sarfocus.write(value, tmp_path / name)
    assert_array_equal(sarfocus.read(tmp_path / "scene.toml").samples, ECHO)


def test_an_impossible_output_is_refused_early(tmp_path, monkeypatch):
    for path, words in ((tmp_path, "is a folder"), (tmp_path / "no/image.h5", "does not exist")):
        with pytest.raises(sarfocus.InputError, match=words):
            check_output(path, [])
    # Permissions do not bind the superuser, as whom tests may run.
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(sarfocus.InputError, match="cannot be written to"):
        check_output(tmp_path / "image.h5", [])


def test_an_interruption_leaves_the_older_file_alone(tmp_path):
    (path := tmp_path / "picture.png").write_text("old")
    usual_mode = path.stat().st_mode

    def draw(interrupted):
        with replacing(path) as temporary:
            temporary.write_text(f"new{temporary.suffix}")
            if interrupted:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        draw(interrupted=True)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    draw(interrupted=False)
    assert (list(tmp_path.iterdir()), path.read_text(), path.stat().st_mode) == ([path], "new.png", usual_mode)


@pytest.mark.parametrize("room", [100, 5000, 400_000])
def test_a_full_disk_leaves_the_older_file_alone(tmp_path, room):
    resource = pytest.importorskip("resource")
    (path := tmp_path / "echoes.h5").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(sarfocus.InputError, match=r"echoes\.h5: The output cannot be written"):
            sarfocus.write(sarfocus.Echoes(np.ones((300, 300), "c8"), STEPPED, RAIL), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
