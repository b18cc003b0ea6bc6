"""CPHD in each of its forms focuses at the right place, with the right peak and phase."""

import pickle
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from cphd_files import PHASES, TARGETS, VECTORS, write_cphd
from satellites import decibels, peak, pixel_of

import sarfocus

FORMS = {
    "plain": {},
    "version 1.0": {"version": "1.0.1"},
    "CI2": {"form": "CI2"},
    "CI4 with the other sign": {"form": "CI4", "sign": 1},
    "frequencies that change": {"hopping": True},
    "noise beside the band": {"guard": 20},
    "time domain": {"domain": "TOA"},
    "time domain, where all changes": {"domain": "TOA", "hopping": True, "sign": 1, "form": "CI4", "sweep": 60},
    "moving reference point": {"sweep": 60},
    "bistatic": {"bistatic": True},
    "ellipsoid, far from its origin": {"surface": "HAE", "middle": (9000.0, -700.0)},
    "troposphere": {"troposphere_s": 25e-9},
    "silent vectors": {"silent": [*range(9), 40, 41, 95]},
    "Capella": {"collector": "capella-14", "sign": -1, "declared": 1},
}


def around(x, y):
    return {"x": (x - 10, x + 10, 0.5), "y": (y - 10, y + 10, 0.5), "devices": "cpu"}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_focuses(tmp_path, form):
    write_cphd(tmp_path / "a.cphd", **form)
    echoes, pulses = sarfocus.read(tmp_path / "a.cphd"), VECTORS - len(form.get("silent", ()))
    for (x, y), phase in zip(TARGETS + form.get("middle", 0), PHASES, strict=True):
        image = sarfocus.focus(echoes, **around(x, y))
        assert np.abs(peak(image.pixels)[0] - 20).max() < 0.05
        assert abs(decibels(abs(image.pixels[20, 20]) / pulses)) < 0.1
        assert abs(np.angle(image.pixels[20, 20] / phase)) < 0.02


def test_no_flags_are_needed_and_the_grid_is_the_area_of_the_corners(tmp_path, command):
    write_cphd(tmp_path / "history.dat", middle=(20.0, 10.0))
    command("focus", tmp_path / "history.dat", "-o", tmp_path / "image.h5", "--devices", "cpu")
    image = sarfocus.read(tmp_path / "image.h5")
    assert image.grid.x[[0, -1]] == pytest.approx([-40, 80], abs=1.5)
    assert image.grid.y[[0, -1]] == pytest.approx([-50, 70], abs=1.5)
    for x, y in TARGETS + np.array([20, 10]):
        place, height = peak(image.pixels, pixel_of(image.grid, y, x), reach=12)
        assert np.abs(place - pixel_of(image.grid, y, x)).max() < 0.05
        assert abs(decibels(height / VECTORS)) < 0.2


def test_capella_is_corrected_aloud_and_the_flag_overrides(tmp_path, command):
    write_cphd(path := tmp_path / "a.cphd", collector="capella-9", sign=1)
    words = ["focus", path, "-o", tmp_path / "image.h5", "--x=21:41:0.5", "--y=-32.5:-12.5:0.5", "--devices=cpu"]
    assert "Phase sign: -1" in command(*words)
    assert abs(sarfocus.read(tmp_path / "image.h5").pixels[20, 20]) < VECTORS / 10
    assert "Phase sign" not in command(*words, "--phase-sign=+1")
    assert abs(sarfocus.read(tmp_path / "image.h5").pixels[20, 20]) == pytest.approx(VECTORS, rel=0.01)
    assert sarfocus.read(tmp_path / "image.h5")._provenance.origin.description == 'channel = "ch0"\nphase_sign = 1\n'
    assert "must be -1 or +1" in command(*words, "--phase-sign=2", status=2)


def test_channels(tmp_path, said, command):
    write_cphd(path := tmp_path / "a.cphd", channels=("HH", "HV", "VV"))
    for channel, brightness in ((None, 1), ("ch1", 2), ("vv", 3), (2, 3), ("1", 2)):
        pixels = sarfocus.focus(sarfocus.read(path, channel=channel), **around(0, 0)).pixels
        assert abs(pixels[20, 20]) == pytest.approx(brightness * VECTORS, rel=0.01)
    assert said().count("Channel: ch0, of ch0 (HH), ch1 (HV), ch2 (VV)") == 1
    assert "no channel VH. Choose from ch0 (HH)" in command("info", path, "--channel", "VH", status=2)
    words = ["focus", path, "-o", f"{tmp_path}/batch/", "--x=-5:5:0.5", "--y=-5:5:0.5", "--devices=cpu"]
    command(*words)
    assert "skipped" not in command(*words, "--channel=HV")
    assert abs(sarfocus.read(tmp_path / "batch/a.h5").pixels[10, 10]) == pytest.approx(2 * VECTORS, rel=0.01)


@pytest.mark.parametrize(("sweep", "mode"), [(6800, "STRIPMAP"), (3400, "DYNAMIC STRIPMAP")])
def test_a_strip_has_no_ghosts(tmp_path, sweep, mode):
    """The PRF of 1000 Hz repeats every 1770 m along the track, where only the dwell keeps a ghost away."""
    dwell_s = 1200 / sweep
    write_cphd(
        path := tmp_path / "a.cphd",
        mode=mode,
        sweep=sweep,
        dwell_s=dwell_s,
        vectors=1000,
        duration_s=0.999,
        targets=TARGETS[:1],
    )
    echoes = sarfocus.read(path)
    assert abs(decibels(abs(sarfocus.focus(echoes, **around(0, 0)).pixels[20, 20]) / (1000 * dwell_s))) < 0.2
    ghost = echoes._acquisition.line.ahead[:2] * 1000 * 0.03123 * 850e3 / 2 / 7600
    grid = {"x": (ghost[0] - 60, ghost[0] + 60, 1.0), "y": (ghost[1] - 60, ghost[1] + 60, 1.0), "devices": "cpu"}
    assert np.abs(sarfocus.focus(echoes, **grid).pixels).max() < 0.01 * 1000 * dwell_s
    unlimited = sarfocus.Echoes(echoes.samples, echoes.waveform, echoes.track)
    assert np.abs(sarfocus.focus(unlimited, **grid).pixels).max() > 0.2 * 1000 * dwell_s


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ({"compression": "ZIP9"}, r"compressed \(ZIP9\)"),
        ({"mode": "TOPS"}, "mode TOPS"),
        ({"mode": "DYNAMIC STRIPMAP", "sweep": 30000}, "as in TOPS"),
        ({"silent": range(VECTORS)}, "96 of its 96 vectors are marked as having no signal"),
    ],
)
def test_what_cannot_be_focused_is_refused_by_name(tmp_path, form, words):
    write_cphd(tmp_path / "a.cphd", **form)
    with pytest.raises(sarfocus.InputError, match=f"a.cphd: .*{words}"):
        sarfocus.read(tmp_path / "a.cphd")


def test_damaged_files_are_refused(tmp_path):
    write_cphd(path := tmp_path / "a.cphd")
    whole = path.read_bytes()
    for data, words in (
        (whole[:-1], "cut short: it has"),
        (whole[:900], "damaged or not CPHD"),
        (whole.replace(b"CPHD/1.1.0", b"CPHD/0.3.0"), "only CPHD 1.0 and 1.1"),
        (b"<html>", "no CPHD file"),
    ):
        path.write_bytes(data)
        with pytest.raises(sarfocus.InputError, match=words):
            sarfocus.read(path)


@pytest.mark.parametrize("domain", ["FX", "TOA"])
def test_the_signal_stays_on_disk(tmp_path, domain):
    write_cphd(path := tmp_path / "a.cphd", domain=domain, guard=4000 * (domain == "FX"), silent=[5, 6])
    sarfocus.read(path)
    tracemalloc.start()
    echoes = sarfocus.read(path)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < VECTORS * 128 * 8 / 2
    assert np.array_equal(pickle.loads(pickle.dumps(echoes.samples))[3:9], np.asarray(echoes.samples)[3:9])


def resident_bytes(path):
    """Of this process's maps of a file."""
    maps = re.findall(rf"{re.escape(str(path))}\n.*?\nRss: +(\d+)", Path("/proc/self/smaps").read_text(), re.DOTALL)
    assert maps
    return 1024 * sum(map(int, maps))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("form", [{}, {"silent": [5, 6]}, {"domain": "TOA"}], ids=["plain", "silent", "time domain"])
@pytest.mark.long
def test_a_file_larger_than_the_memory_streams(tmp_path, form):
    write_cphd(path := tmp_path / "a.cphd", vectors=3000, targets=TARGETS[:1], **form)
    plan = sarfocus.plan(echoes := sarfocus.read(path), memory="2MB", **around(0, 0))
    assert path.stat().st_size > 3e6
    assert abs(plan(echoes.samples).pixels[20, 20]) == pytest.approx(len(echoes.samples), rel=0.01)
    assert resident_bytes(path) < 1e6


def test_a_native_file_keeps_all_of_it(tmp_path):
    write_cphd(tmp_path / "a.cphd", hopping=True, surface="HAE", form="CI4", sign=1, silent=[3, 4])
    sarfocus.write(echoes := sarfocus.read(tmp_path / "a.cphd"), tmp_path / "a.h5")
    again = sarfocus.read(tmp_path / "a.h5")
    assert (again.waveform, again.track) == (echoes.waveform, echoes.track)
    assert np.array_equal(again.samples, echoes.samples)
