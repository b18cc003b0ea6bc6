import pickle
import sys

import numpy as np
import pytest
from descriptions import RAIL, describe, refusal
from numpy.testing import assert_allclose
from test_containers import MakesAFolder

import sarfocus

pytest.importorskip("skrf")

FREQUENCIES_HZ = 8e9 + 4e9 / 30 * np.arange(31)
# [position, frequency, parameter], in a two-port file's order: S11, S21, S12, S22.
MEASURED = np.random.default_rng(0).normal(size=(12, 31, 4, 2)) @ [1, 1j]
UNITS = {"Hz": 1, "MHz": 1e6, "GHZ": 1e9}


def save(path, sweep, frequencies_hz=FREQUENCIES_HZ, unit="Hz", form="RI"):
    pairs = {
        "RI": lambda: (sweep.real, sweep.imag),
        "MA": lambda: (abs(sweep), np.angle(sweep, deg=True)),
        "dB": lambda: (20 * np.log10(abs(sweep)), np.angle(sweep, deg=True)),
    }[form]()
    rows = np.column_stack([frequencies_hz / UNITS[unit], np.stack(pairs, axis=-1).reshape(len(sweep), -1)])
    path.parent.mkdir(exist_ok=True)
    np.savetxt(
        path, rows, "%.10g", header=f"! An analyser at 23 °C\n# {unit} S {form} R 50", comments="", encoding="cp1252"
    )


def scan(folder, samples=None, waveform=None, **style):
    for position, sweep in enumerate(MEASURED):
        save(folder / "scan" / f"position{position + 1}.s2p", sweep, **style)
    return describe(folder, {"file": "scan/*.s2p", "variable": "S21"} | (samples or {}), waveform or {}, RAIL)


@pytest.mark.parametrize(("unit", "form"), [("Hz", "RI"), ("GHZ", "MA"), ("MHz", "dB")])
def test_the_files_give_the_samples_and_the_waveform(tmp_path, unit, form):
    path = scan(tmp_path, unit=unit, form=form)
    path.write_text(path.read_text().replace("[waveform]", ""))
    echoes = sarfocus.read(path)
    assert_allclose(echoes.samples, MEASURED[..., 1], atol=1e-8)
    assert (echoes.waveform.start_hz, echoes.waveform.step_hz) == pytest.approx((8e9, 4e9 / 30), rel=1e-9)


def test_a_folder_with_an_empty_scene_and_decimal_commas(tmp_path):
    keys = {"file": "scan", "variable": "s12", "background": "empty.S2P"}
    path = scan(tmp_path, keys, {"kind": "stepped", "start_hz": 8e9, "range_offset_m": 0.4})
    (tmp_path / "scan" / "notes.txt").write_text("sunny")
    save(empty := tmp_path / "empty.S2P", MEASURED[0] / 2)
    empty.write_bytes(empty.read_bytes().replace(b".", b",").replace(b"\n", b"\r\n"))
    echoes = sarfocus.read(path)
    assert_allclose(echoes.samples, (MEASURED - MEASURED[0] / 2)[..., 2], atol=1e-8)
    assert echoes.waveform.range_offset_m == 0.4


def test_one_port_needs_no_variable(tmp_path):
    for position in (0, 1):
        save(tmp_path / f"{position}.s1p", MEASURED[position, :, :1])
    assert_allclose(sarfocus.read(describe(tmp_path, {"file": "*.s1p"}, {})).samples, MEASURED[:2, :, 0], atol=1e-8)


def test_a_description_that_disagrees_with_the_files(tmp_path):
    first = tmp_path / "scan" / "position1.s2p"
    assert "step_hz is 133000000 here, but 133333333" in refusal(scan(tmp_path, waveform={"step_hz": 133e6}))
    assert "hold stepped echoes" in refusal(scan(tmp_path, waveform={"kind": "fmcw"}))
    assert "Choose from S11, S12, S21, S22" in refusal(scan(tmp_path, {"variable": "S31"}), first)
    assert "Set variable" in refusal(describe(tmp_path, {"file": "scan"}, {}), first)
    save(tmp_path / "empty.s2p", MEASURED[0], FREQUENCIES_HZ + 1e9)
    assert "start_hz is 9000000000 here" in refusal(scan(tmp_path, {"background": "empty.s2p"}), tmp_path / "empty.s2p")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: save(path, MEASURED[0, :20], FREQUENCIES_HZ[:20]), "It has 20 frequencies"),
        (lambda path: save(path, MEASURED[0], FREQUENCIES_HZ + 1e7), "the sweep was changed"),
        (lambda path: save(path, MEASURED[0] * [1, 0, 0, 0]), "not measured. Choose from S11."),
        (lambda path: path.write_bytes(path.read_bytes()[:-40]), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"#", b"!")), "no option line"),
        (lambda path: path.write_text("# Hz S RI R 50\n"), "no sweep"),
    ],
)
def test_a_spoilt_file_is_named(tmp_path, spoil, words):
    path = scan(tmp_path)
    spoil(tmp_path / "scan" / "position7.s2p")
    assert words in refusal(path, tmp_path / "scan" / "position7.s2p")


def test_a_logarithmic_sweep_is_refused(tmp_path):
    path = scan(tmp_path, frequencies_hz=np.geomspace(8e9, 12e9, 31))
    assert "linear sweep" in refusal(path, tmp_path / "scan" / "position1.s2p")


def test_a_touchstone_file_is_never_unpickled(tmp_path):
    (tmp_path / "1.s2p").write_bytes(pickle.dumps(MakesAFolder(tmp_path / "made"), protocol=0) + b"\n# Hz S RI R 50\n")
    assert "not a Touchstone file" in refusal(describe(tmp_path, {"file": "1.s2p"}, {}), tmp_path / "1.s2p")
    assert not (tmp_path / "made").exists()


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "skrf.io", None)
    assert 'pip install "sarfocus[touchstone]"' in refusal(scan(tmp_path), tmp_path / "scan" / "position1.s2p")
