import os
from pathlib import Path

import numpy as np
import pytest
from strips import chirp_scaled, clutter, command, record
from truth import error_db

import sarfocus
from sarfocus._cli.batch import image_names

SCENES = [clutter(700, 96, seed) for seed in range(3)]
INPUTS = ["monday/scene.toml", "tuesday/scene.toml", "other.toml"]
NAMES = ["monday-scene.h5", "tuesday-scene.h5", "other.h5"]


@pytest.fixture(autouse=True)
def _recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, echoes in zip(INPUTS, SCENES, strict=True):
        record(Path(name), echoes.samples)


def batch(*flags, devices="cpu"):
    return command("focus", *INPUTS, "-o", "images/", "--devices", devices, "--algorithm", "chirp-scaling", *flags)


@pytest.mark.parametrize("flags", [(), ("--memory", "1MB"), ("--way", "split")])
def test_each_recording_gets_its_own_image(device, flags, capsys):
    assert batch(*flags, "--window", "hann", devices=device) == 0
    assert sorted(path.name for path in Path("images").iterdir()) == sorted(NAMES)
    for name, echoes in zip(NAMES, SCENES, strict=True):
        assert (
            error_db(sarfocus.read(f"images/{name}").pixels, chirp_scaled(echoes, devices="cpu", window="hann")) < -90
        )
    assert capsys.readouterr().out.count("times the radar's own pace") == 3


def test_an_image_is_skipped_only_if_its_input_and_options_match(capsys):
    def skipped(*flags):
        assert batch(*flags) == 0
        return [line.partition(":")[0][7:] for line in capsys.readouterr().out.splitlines() if "skipped" in line]

    assert skipped() == []
    assert skipped("--memory", "1GB") == NAMES
    # Other samples of the same size, with the old time put back, as a copy that keeps times would leave them.
    before = Path("other.npy").stat()
    np.save("other.npy", SCENES[0].samples)
    os.utime("other.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert skipped() == NAMES[:2]
    assert error_db(sarfocus.read("images/other.h5").pixels, chirp_scaled(SCENES[0], devices="cpu")) < -100
    assert skipped("--window", "hann") == []
    assert skipped("--window", "hann", "--terrain", "3") == []
    assert skipped("--window", "hann", "--terrain", "3", "--way", "strips") == []


def test_a_bad_recording_does_not_stop_the_others(capsys):
    Path("monday/scene.npy").unlink()
    np.save("tuesday/scene.npy", SCENES[1].samples * np.float32("nan"))
    assert batch() == 2
    errors = capsys.readouterr().err
    assert all(words in errors for words in ("no such file", "tuesday/scene.toml: The echo", "Error: 2 of 3"))
    assert [path.name for path in Path("images").iterdir()] == ["other.h5"]


def test_a_batch_replaces_nothing_but_images(capsys):
    Path("images").mkdir()
    sarfocus.write(SCENES[0], "images/other.h5")
    before = Path("images/other.h5").read_bytes()
    assert batch() == 2
    assert "images/other.h5: It is there already, and is no image" in capsys.readouterr().err
    assert command("focus", "images/other.h5", "-o", "images") == 2
    assert "one of the inputs" in capsys.readouterr().err
    assert Path("images/other.h5").read_bytes() == before


def test_a_bad_option_is_said_once_and_leaves_no_folder(capsys):
    assert batch("--memory", "lots") == 2
    assert capsys.readouterr().err.count("must be a size") == 1
    assert not Path("images").exists()


def test_names_are_as_short_as_they_can_be_and_never_the_same():
    assert image_names([Path("a/x.toml"), Path("a/x.h5"), Path("y.toml")]) == ["x-toml.h5", "x-h5.h5", "y.h5"]
    paths = ["a/b/c/x.toml", "d/b/c/x.toml", "a/b/c/X.toml", "c-x.toml", "x-toml.toml"]
    assert len({name.lower() for name in image_names(list(map(Path, paths)))}) == len(paths)
