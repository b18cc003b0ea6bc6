"""Opening and focusing a CPHD, against focusing the same arrays from memory and reading the file's bytes."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np
import sarkit.cphd

import sarfocus
from benchmarks.timing import gpu, in_ms, print_table

_START_HZ, _BAND_HZ, _PIXEL_M = 9.3e9, 600e6, 0.25
_FORMS = (("FX", "CF8"), ("FX", "CI4"), ("TOA", "CI4"))


def spotlight(size: int) -> sarfocus.Echoes:
    """One point at the origin, seen from 780 km in `size` pulses of as many frequencies."""
    positions_m = np.linspace([-20e3, -500e3, 600e3], [20e3, -500e3, 600e3], size)
    track = sarfocus.MeasuredTrack(
        positions_m=positions_m,
        times_s=np.linspace(0, 5.3, size),
        reference_range_m=np.linalg.norm(positions_m, axis=1),
        origin=np.array([40.0, 10.0, 0.0]),
    )
    waveform = sarfocus.Stepped(start_hz=_START_HZ, step_hz=_BAND_HZ / size)
    return sarfocus.Echoes(np.broadcast_to(np.complex64(1), (size, size)), waveform, track)


def rewrite(source: Path, target: Path, domain: str, form: str) -> None:
    """The same collection in another form, with noise for a signal and, for integers, a scale for each vector."""
    with source.open("rb") as file:
        reader = sarkit.cphd.Reader(file)
        tree, vectors = reader.metadata.xmltree, reader.read_pvps("1")
    root = sarkit.cphd.ElementWrapper(tree.getroot())
    root["Global"]["DomainType"], root["Data"]["SignalArrayFormat"] = domain, form
    if domain == "TOA":
        vectors["SCSS"] = 1 / (1.25 * _BAND_HZ)
        vectors["SC0"] = -vectors["SCSS"] * len(vectors) / 2
    dtype = sarkit.cphd.binary_format_string_to_dtype(form)
    noise = np.random.default_rng(0).integers(-999, 999, (len(vectors), 2 * len(vectors)), np.int16)
    if dtype.names:
        root["PVP"]["AmpSF"] = {"Offset": vectors.itemsize // 8, "Size": 1, "dtype": np.dtype("f8")}
        root["Data"]["NumBytesPVP"] = vectors.itemsize + 8
        scaled = np.ones(len(vectors), sarkit.cphd.get_pvp_dtype(tree))
        scaled[list(vectors.dtype.names)] = vectors
        vectors = scaled
    with target.open("wb") as file, sarkit.cphd.Writer(file, sarkit.cphd.Metadata(xmltree=tree)) as writer:
        writer.write_pvp("1", vectors)
        writer.write_signal("1", (noise if dtype.names else noise.astype(np.float32)).view(dtype))


def read_bytes(path: Path) -> None:
    """Through one small buffer, which is the least that reading can cost."""
    buffer = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def open_and_focus(path: Path, options: dict[str, Any]) -> sarfocus.Image:
    echoes = sarfocus.read(path)
    assert isinstance(echoes, sarfocus.Echoes)
    return sarfocus.focus(echoes, **options)


def least_seconds(*works: Callable[[], object]) -> list[float]:
    """They take turns, so that a machine whose speed drifts favours none."""
    rounds: list[list[float]] = []
    while len(rounds) < 3 or (len(rounds) < 9 and np.sum(rounds) < 4):
        rounds.append([timeit(work, number=1) for work in works])
    return list(np.min(rounds, axis=0))


def run(quick: bool) -> None:
    size, device = 256 if quick else 8192 if gpu() else 2048, "cuda" if gpu() else "cpu"
    rows = []
    with tempfile.TemporaryDirectory() as name:
        plain, path = Path(name, "plain.cphd"), Path(name, "timed.cphd")
        sarfocus.write(spotlight(size), plain)
        for domain, form in _FORMS:
            rewrite(plain, path, domain, form)
            stored = sarfocus.read(path)
            assert isinstance(stored, sarfocus.Echoes)
            arrays = sarfocus.Echoes(np.array(stored.samples), stored.waveform, stored.track, stored.beam)
            del stored
            for pixels in (3 * size // 8, size // 8):
                axis = _PIXEL_M * (np.arange(pixels) - pixels // 2)
                options: dict[str, Any] = {"x": axis, "y": axis, "devices": device, "algorithm": "backprojection"}
                file_s, arrays_s, read_s = least_seconds(
                    partial(open_and_focus, path, options),
                    partial(sarfocus.focus, arrays, **options),
                    partial(read_bytes, path),
                )
                times = map(in_ms, (file_s, arrays_s, read_s))
                rows.append((f"{domain}, {form}", f"{pixels}²", *times, f"{(file_s - read_s) / arrays_s:.2f}"))
    print_table(
        f"A CPHD of {size}² samples on {device}, warm cache (target: a ratio of at most 1.3)",
        ("form", "pixels", "open and focus, ms", "focus arrays, ms", "read bytes, ms", "(first − third)/second"),
        rows,
    )
