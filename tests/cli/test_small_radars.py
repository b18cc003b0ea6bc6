"""From the files of a network analyser and of a sound card to a point in its right place."""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import output_of
from scipy.io import wavfile
from truth import C


def brightest(kind, *flags):
    output_of("init", kind)
    output_of("focus", f"{kind}.toml", "-o", "image.h5", "--algorithm", "omega-k", *flags)
    point = json.loads(output_of("measure", "image.h5", "--json", "--points", 1))["points"][0]
    return point["azimuth"]["place"], point["range"]["place"], point["peak"]


def test_a_network_analyser_on_a_rail(tmp_path, monkeypatch):
    pytest.importorskip("skrf")
    monkeypatch.chdir(tmp_path)
    Path("scan").mkdir()
    frequencies_hz = np.linspace(4e9, 6e9, 81)
    for position in range(100):
        s21 = 0.01 * np.exp(-4j * np.pi * frequencies_hz * np.hypot(0.01 * position - 0.42, 2.1) / C)
        rows = (f"{hz} 0.3 0 {s.real} {s.imag} 0 0 0 0\n" for hz, s in zip(frequencies_hz, s21, strict=True))
        Path(f"scan/{position}.s2p").write_text("# Hz S RI R 50\n" + "".join(rows))
    *place, peak = brightest("touchstone", "--azimuth=0:1:0.01", "--range=1.5:2.7:0.02")
    assert place == pytest.approx([0.42, 2.1], abs=0.002)
    assert peak == pytest.approx(100 * 0.01, rel=0.03)


def test_a_sound_card_radar_on_a_rail(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample = np.arange(16 * 882)
    sync = np.where(sample % 1764 < 882, 9000, -9000) * ((sample > 1000) & (sample < 8000))
    delays_s, time_s = 2 * np.hypot(0.05 * np.arange(60) - 1.2, 12)[:, None] / C, sample % 1764 / 44100
    echo = 1000 * np.cos(2 * np.pi * delays_s * (2.26e9 + 16.5e9 * (time_s - delays_s / 2)))
    wavfile.write("scan.wav", 44100, np.stack([np.tile(sync, 60), echo.ravel()], axis=1).round().astype(np.int16))
    *place, peak = brightest("wav", "--azimuth=-1:4:0.05", "--range=8:16:0.1")
    assert place == pytest.approx([1.2, 12], abs=0.01)
    assert peak == pytest.approx(60 * 1000, rel=0.03)
