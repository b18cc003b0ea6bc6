import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from commands import AZIMUTH_M, ECHO, LIT, RANGE_M, WAVELENGTH_M, error_of, output_of, record, run
from matplotlib.image import imread
from numpy.testing import assert_array_equal
from truth import C
from typer.main import get_command

import sarfocus
from sarfocus._cli.main import app
from sarfocus._model.detail import Detail

RESOLUTIONS_M = [0.886 * WAVELENGTH_M / (4 * np.sin(np.radians(1.5))), 0.886 * C / 2e8]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("focused")
    output_of("focus", record(folder), "-o", folder / "image.h5", "--devices", "cpu")
    return folder / "image.h5"


def test_focus_prints_its_result_and_says_what_it_chose(tmp_path):
    status, out, err = run("focus", record(tmp_path), "-o", tmp_path / "image.h5")
    assert status == 0
    assert out.startswith(f"{tmp_path / 'image.h5'}: 1280 × 256 pixels by chirp-scaling on ")
    assert out.count("\n") == 2
    assert all(f"{topic}: " in err for topic in ("Algorithm", "Grid", "Device"))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--window kaiser:3 --precision double --no-pad", {"window": "kaiser:3", "precision": "double", "pad": False}),
        ("--pulses=10:1200 --algorithm chirp-scaling", {"pulses": (10, 1200), "algorithm": "chirp-scaling"}),
        ("--azimuth=140:180 --range=4950:5050", {"azimuth": (140, 180), "range": (4950, 5050)}),
    ],
)
def test_flags_are_the_librarys_keywords(tmp_path, flags, options):
    output_of("focus", record(tmp_path), "-o", tmp_path / "image.h5", *flags.split())
    written, expected = sarfocus.read(tmp_path / "image.h5"), sarfocus.focus(sarfocus.read(record(tmp_path)), **options)
    assert written.grid == expected.grid
    assert_array_equal(written.pixels, expected.pixels, strict=True)


def test_several_inputs_are_stacked_onto_another_images_grid(tmp_path, image):
    parts = [tmp_path / "first", tmp_path / "second"]
    for folder, echo in zip(parts, np.split(ECHO, [100]), strict=True):
        folder.mkdir()
        record(folder, echo=echo)
    inputs = [folder / "scene.toml" for folder in parts]
    output_of("focus", *inputs, "-o", tmp_path / "both.h5", "--like", image, "--devices", "cpu")
    assert np.abs(sarfocus.read(tmp_path / "both.h5").pixels - sarfocus.read(image).pixels).max() < 1e-4 * LIT.sum()
    assert "1280 pulses × 256 samples" in output_of("info", *inputs)


def test_a_batch_warns_of_each_recording(tmp_path):
    first = record(tmp_path)
    (second := tmp_path / "copy.toml").write_text(first.read_text())
    status, _, err = run("focus", first, second, "-o", f"{tmp_path}/images/", "--azimuth=150:170", "--range=5100:5300")
    assert (status, err.count("reaches past the receive window")) == (0, 2)


def test_info_foretells_the_image(image):
    facts = json.loads(output_of("info", image.with_name("scene.toml"), "--json"))
    made = json.loads(output_of("info", image, "--json"))
    assert facts["algorithm"] == made["options"]["algorithm"]
    assert (facts["grid"], facts["recording"]) == (made["grid"], made["recording"])
    assert [axis["theoretical_resolution"] for axis in facts["grid"]["axes"]] == pytest.approx(RESOLUTIONS_M, rel=0.01)
    assert ECHO.nbytes <= facts["memory_bytes"] < 10 * ECHO.nbytes
    text = output_of("info", image.with_name("scene.toml"))
    for words in ("1280 pulses × 256 samples", "100 MHz about 9.6 GHz", "chirp-scaling", "resolution 1.33 m", "memory"):
        assert words in text


def test_info_gives_the_share_of_the_tiles_at_each_level(image, tmp_path):
    whole = sarfocus.read(image)
    assert json.loads(output_of("info", image, "--json"))["detail"] is None
    rows, columns = whole.grid.shape
    detail = Detail(np.array([[3, 1, 3, 3], [2.5, 3, 1, 3]]), -(-rows // 2), -(-columns // 4))
    sarfocus.write(replace(whole, _provenance=replace(whole._provenance, detail=detail)), path := tmp_path / "image.h5")
    assert "8 tiles: 25.0% at level 1, 12.5% at level 2.5, 62.5% at level 3" in output_of("info", path)
    assert json.loads(output_of("info", path, "--json"))["detail"][1] == {"level": 2.5, "tiles": 1, "share": 0.125}


def test_measure_finds_the_target(image, tmp_path):
    (point,) = json.loads(output_of("measure", image, "--json", "-o", tmp_path / "cuts.png"))["points"]
    assert [point[axis]["place"] for axis in ("azimuth", "range")] == pytest.approx([AZIMUTH_M, RANGE_M], abs=0.02)
    assert [point[axis]["resolution"] for axis in ("azimuth", "range")] == pytest.approx(RESOLUTIONS_M, rel=0.03)
    assert point["peak"] == pytest.approx(2 * LIT.sum(), rel=0.03)
    assert (point["phase_deg"] - 90 + 720 * RANGE_M / WAVELENGTH_M + 180) % 360 == pytest.approx(180, abs=2)
    assert f"{point['range']['pslr_db']:.2f}" in output_of("measure", image)
    assert imread(tmp_path / "cuts.png").std() > 0.05


def test_show_takes_any_name(image, tmp_path):
    (odd := tmp_path / "a $\\frac$ [b].h5").write_bytes(image.read_bytes())
    output_of("show", odd, "-o", tmp_path / "picture.PNG")
    assert np.mean(imread(tmp_path / "picture.PNG")[..., :3].max(axis=-1) < 0.1) > 0.1


def test_the_demo_meets_theory_and_keeps_the_users_files(tmp_path):
    out = output_of("demo", "-o", tmp_path)
    assert "times the radar's own pace" in out
    rows = [line.split()[-3:] for line in out.splitlines() if "(m)" in line]
    assert np.array(rows, float) == pytest.approx(np.tile([1, -13.26, -10.16], (18, 1)), rel=0.015)
    assert imread(tmp_path / "stripmap.png").std() > 0.05
    (tmp_path / "stripmap.toml").write_text("# mine now")
    assert "has changed since" in error_of(tmp_path, "demo", "-o", tmp_path)


def test_every_command_has_help():
    summary = output_of("--help")
    assert "..." not in summary.partition("Commands:")[2]
    for command in get_command(app).commands:
        assert f"\n  {command} " in summary
        assert f"Usage: sarfocus {command}" in output_of(command, "--help")


def test_a_terminal_without_unicode_still_gets_the_result(image, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = subprocess.run(
        [sys.executable, "-m", "sarfocus", "info", image], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "1280 pulses" in done.stdout
