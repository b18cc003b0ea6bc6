"""Exact back-projection of spotlight phase history from orbit, host to host, beside fastsar's."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import sarfocus
from benchmarks.timing import gpu, in_ms, print_table, release_memory, seconds

WAVE_SPEED = 299_792_458.0
_STEP_M, _CARRIER_HZ, _BAND_HZ, _APERTURE_DEG, _GRAZING_DEG = 0.25, 9.6e9, 570e6, 4.5, 45.0
_CHECKED_PIXELS = 256


@dataclass(frozen=True)
class Case:
    """White noise from an arc round the origin. `look_deg` turns the look direction from the grid's y axis."""

    name: str
    look_deg: float = 0.0
    distance_m: float = 770e3
    terrain: bool = False
    bistatic: bool = False
    precision: str = "mixed"

    def antenna_m(self, pulses: int, turned_deg: float = 0.0) -> np.ndarray:
        bearing = np.radians(self.look_deg + turned_deg + np.linspace(-0.5, 0.5, pulses) * _APERTURE_DEG)
        grazing = np.radians(_GRAZING_DEG)
        level, height = self.distance_m * np.cos(grazing), self.distance_m * np.sin(grazing)
        return np.stack([level * np.sin(bearing), -level * np.cos(bearing), np.full(pulses, height)], axis=1)

    def echoes(self, samples: np.ndarray) -> sarfocus.Echoes:
        pulses, count = samples.shape
        receiver_m = self.antenna_m(pulses, 30) if self.bistatic else None
        track = sarfocus.MeasuredTrack(
            positions_m=self.antenna_m(pulses),
            receiver_positions_m=receiver_m,
            reference_range_m=np.full(pulses, self.distance_m),
        )
        waveform = sarfocus.Stepped(start_hz=_CARRIER_HZ - _BAND_HZ / 2, step_hz=_BAND_HZ / count)
        return sarfocus.Echoes(samples, waveform, track)

    def grid(self, side: int) -> sarfocus.GroundGrid:
        """The terrain has slopes of up to 30°, and a metre of roughness from pixel to pixel."""
        axis, heights_m = (np.arange(side) - side / 2) * _STEP_M, None
        if self.terrain:
            heights_m = np.random.default_rng(1).random((side, side)) + 15 * np.outer(
                np.sin(axis / 26), np.cos(axis / 31)
            )
        return sarfocus.GroundGrid(x=axis, y=axis, terrain=heights_m)


CASES = (
    Case("flat, looking along y"),
    Case("flat, looking along x", look_deg=90),
    Case("flat, turned 20°", look_deg=20),
    Case("flat, turned 45°", look_deg=45),
    Case("terrain, turned 45°", look_deg=45, terrain=True),
    Case("bistatic", bistatic=True),
    Case("from 3 km", distance_m=3e3),
    Case("high precision", precision="high"),
    Case("high precision, turned 45°", look_deg=45, precision="high"),
    Case("double precision", precision="double"),
)


def noise(pulses: int, samples: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((pulses, 2 * samples), np.float32).view(np.complex64)


def judge(echoes: sarfocus.Echoes, grid: sarfocus.GroundGrid, arrays: Any) -> Callable[[np.ndarray], str]:
    """Gives an image's error in dB at some pixels, against the direct sum in float64, by Horner's rule."""
    rows, columns = np.random.default_rng(2).integers(grid.shape[0], size=(2, _CHECKED_PIXELS))
    heights_m = 0 * grid.x[columns] if grid.terrain is None else grid.terrain[rows, columns]
    points_m, track = np.stack([grid.x[columns], grid.y[rows], heights_m], axis=1), echoes.track
    antennas = [each for each in (track.positions_m, track.receiver_positions_m) if each is not None]
    ranges_m = np.mean([np.linalg.norm(points_m[:, None] - each, axis=-1) for each in antennas], axis=0)
    radians_a_hz = arrays.asarray(4j * np.pi * (ranges_m - track.reference_range_m) / WAVE_SPEED)
    step, total = arrays.exp(radians_a_hz * echoes.waveform.step_hz), arrays.zeros_like(radians_a_hz)
    samples = arrays.asarray(echoes.samples)
    for sample in reversed(range(samples.shape[1])):
        total *= step
        total += samples[:, sample]
    exact = np.array((total * arrays.exp(radians_a_hz * echoes.waveform.start_hz)).sum(axis=1).tolist())
    exact /= samples.shape[1]
    return lambda image: f"{20 * np.log10(np.linalg.norm(image[rows, columns] - exact) / np.linalg.norm(exact)):.0f}"


def planned(echoes: sarfocus.Echoes, algorithm: str = "backprojection", **options: Any) -> sarfocus.Plan:
    """Some cases fold the scene, which costs no time and which the direct sum does too."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sarfocus.AccuracyWarning)
        return sarfocus.plan(echoes, algorithm=algorithm, **options)


def measure(device: str, pulses: int, samples: int, side: int, cases: tuple[Case, ...] = CASES) -> None:
    data, arrays, rows = noise(pulses, samples), gpu() if device == "cuda" else np, []

    def add_row(name: str, form: Callable[[], np.ndarray], error: Callable[[np.ndarray], str]) -> None:
        last: dict[str, np.ndarray] = {}
        time_s = seconds(lambda: last.update(image=form()), repeats=9, budget_s=4 if device == "cpu" else 0.8)
        rows.append((name, in_ms(time_s), f"{pulses * side**2 / time_s / 1e9:.4g}", error(last["image"])))

    for case in cases:
        echoes, grid = case.echoes(data), case.grid(side)
        error, plan = judge(echoes, grid, arrays), planned(echoes, grid=grid, devices=device, precision=case.precision)
        add_row(case.name, lambda plan=plan: plan(data).pixels, error)
        del plan
        release_memory()
        # Which of the two directions suits the peer depends on the device.
        for mode in ("cubic", "linear") if case in CASES[:2] else ():
            if peer := _fastsar(echoes, side, device, mode):
                add_row(f"the same by fastsar, {mode}", peer, lambda image, error=error: error(image.T / samples))
            del peer
            release_memory()
    title = f"Back-projection on {device}: {pulses} pulses of {samples} frequencies onto {side}² pixels"
    print_table(title, ("case", "ms", "10⁹ pixel-pulses/s", "error, dB"), rows)


def _fastsar(echoes: sarfocus.Echoes, side: int, device: str, mode: str) -> Callable[[], np.ndarray] | None:
    try:
        from fastsar.exact import ExactFormer
    except ImportError:
        return None
    waveform, samples = echoes.waveform, echoes.samples
    band, grid = (waveform.start_hz, waveform.step_hz, samples.shape[1]), (side, side, _STEP_M, _STEP_M)
    former = ExactFormer(echoes.track.positions_m, *band, *grid, backend=device, window=False, interp=mode)
    return lambda: former(samples)


def run(quick: bool) -> None:
    measure("cpu", *((32, 256, 64) if quick else (1024, 1024, 1024)))
    if gpu():
        measure("cuda", *((32, 256, 64) if quick else (11_566, 8192, 8192)))
