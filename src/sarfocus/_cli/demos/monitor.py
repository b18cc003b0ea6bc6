"""A Ku-band radar watches a quarry wall, part of which slides ever faster, through changing air."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sarfocus._cli.demos.folder import claimed
from sarfocus._cli.demos.steps import announce
from sarfocus._cli.monitor import monitor
from sarfocus._cli.results import shown
from sarfocus._formats.descriptions.site import Site, read_site
from sarfocus._formats.output import replacing
from sarfocus._model.values import Floats
from sarfocus._model.waveforms import Stepped

_SCANS, _PULSES, _FREQUENCIES, _BANDS, _ROCKS = 40, 200, 256, 16, 1500
_FAILURE_S, _SLIDE_MM = 12_900.0, 5.0


def run(folder: Path) -> None:
    folder, names = folder / "monitor", [f"scan_{number}.npy" for number in range(1, _SCANS + 1)]
    with claimed(folder, "quarry.toml", "terrain.csv") as (path, survey), claimed(folder / "scans", *names) as scans:
        with replacing(path) as temporary:
            temporary.write_bytes(files(__package__).joinpath("monitor.toml").read_bytes())
        x, y = (each.ravel() for each in np.mgrid[-200:201:50, 100:401:10])
        with replacing(survey) as temporary:
            np.savetxt(temporary, np.c_[x, y, _height_m(y)], "%g", ",", header="x_m,y_m,z_m", comments="")
        site = read_site(path)
        for scan, samples in zip(scans, _scans(site), strict=True):
            with replacing(scan) as temporary:
                np.save(temporary, samples)
    print(f"Simulated {_SCANS} scans in {shown(folder / 'scans')}.")
    announce("monitor", path, "-o", folder / "results")
    monitor(path, folder / "results")
    assert site.keys.interval_s is not None
    print(
        f"\nIn truth, the crest has moved by {_slide_mm((_SCANS - 1) * site.keys.interval_s):.2f} mm and fails at "
        f"{_FAILURE_S:g} s, and the rest is still. The air alone changed the crest's range by up to 8 mm.\n"
        f"Open {shown(folder / 'results' / 'report.html')}. For a site of your own, start from a copy of {shown(path)}."
    )


def _height_m(y_m: Floats) -> Floats:
    return np.asarray(0.5 * np.maximum(y_m - 160, 0))


def _slide_mm(time_s: float) -> float:
    """Towards the radar, at a velocity that is inverse to the time left."""
    return float(_SLIDE_MM * np.log(1 - time_s / _FAILURE_S))


def _scans(site: Site) -> Iterator[NDArray[np.complex64]]:
    """[pulse, frequency] of each scan, for rocks all over the wall and a reflector at each named point."""
    random, named = np.random.default_rng(1), np.array([[point.x_m, point.y_m] for point in site.points])
    near_m, far_m = site.keys.range_m
    range_m, angle = random.uniform(near_m, far_m, _ROCKS), random.uniform(-0.48, 0.48, _ROCKS)
    x, y = np.concatenate([named, np.c_[range_m * np.sin(angle), range_m * np.cos(angle)]]).T
    amplitude = random.rayleigh(size=len(x)) * np.exp(2j * np.pi * random.random(len(x)))
    amplitude[: len(named)] = 8
    sliding = np.exp(-((np.hypot(x - named[0, 0], y - named[0, 1]) / 36) ** 4))

    waveform = Stepped(**{key: value for key, value in site.document["waveform"].items() if key != "kind"})
    frequency_hz = (waveform.start_hz + waveform.step_hz * np.arange(_FREQUENCIES)).reshape(_BANDS, 1, -1)
    wavenumber = 4 * np.pi * frequency_hz / waveform.wave_speed_m_per_s
    rail_m = site.document["track"]["spacing_m"] * np.arange(_PULSES)
    ranges_m = np.hypot(x - rail_m[:, None], np.hypot(y, _height_m(y)))
    middle_m = ranges_m.mean(axis=0)
    # In a narrow band, an echo is a factor by pulse times one by frequency, so a scan is a product of matrices.
    by_pulse = np.exp(-1j * wavenumber.mean(axis=2, keepdims=True) * (ranges_m - middle_m)).astype(np.complex64)
    assert site.keys.interval_s is not None
    for time_s in site.keys.interval_s * np.arange(_SCANS):
        air = 1e-6 * (25 * np.sin(time_s / 2500) + 6 * np.sin(time_s / 900) * _height_m(y) / 100)
        path_m = middle_m * (1 + air) + 1e-3 * _slide_mm(time_s) * sliding - waveform.reference_range_m
        by_frequency = (amplitude[:, None] * np.exp(-1j * wavenumber * path_m[:, None])).astype(np.complex64)
        echoes = np.concatenate(by_pulse @ by_frequency, axis=1)
        yield (echoes + 8 * random.standard_normal((*echoes.shape, 2)) @ [1, 1j]).astype(np.complex64)
