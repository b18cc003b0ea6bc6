"""Factorised back-projection of phase history from orbit, host to host, beside the exact sum and fastsar's."""

import time
import warnings
from collections.abc import Callable

import numpy as np

import sarfocus
from benchmarks.backprojection import CASES, Case, judge, noise
from benchmarks.timing import gpu, in_ms, print_table, release_memory, seconds
from sarfocus._model.grids import spacing

_CASES = (*CASES[:2], *(each for each in CASES if each.name in ("flat, turned 45°", "terrain, turned 45°", "bistatic")))
Former = Callable[[np.ndarray], np.ndarray]


def measure(device: str, pulses: int, samples: int, side: int, cases: tuple[Case, ...] = _CASES) -> None:
    data, arrays, rows = noise(pulses, samples), gpu() if device == "cuda" else np, []

    def add_row(name: str, make: Callable[[], Former], error: Callable[[np.ndarray], str]) -> None:
        started = time.perf_counter()
        form = make()
        image, first_s = form(data), time.perf_counter() - started
        time_s = seconds(lambda: form(data), budget_s=1.5)
        rows.append((name, in_ms(time_s), f"{first_s:.1f}", error(image)))

    for case in cases:
        echoes, grid = case.echoes(data), case.grid(side)
        error = judge(echoes, grid, arrays)
        add_row(case.name, lambda: _ours(echoes, grid, device, "fast-backprojection"), error)  # noqa: B023
        release_memory()
        if case == CASES[0]:
            add_row("the same, exact", lambda: _ours(echoes, grid, device, "backprojection"), error)  # noqa: B023
            release_memory()
        if case in CASES[:2] and (peer := _fastsar(echoes, grid, device)):
            add_row("the same, fastsar's ImageFormer", peer, lambda image, error=error: error(image.T / samples))
            release_memory()
    title = f"Factorised back-projection on {device}: {pulses} pulses of {samples} frequencies onto {side}² pixels"
    print_table(title, ("case", "ms", "set-up and first call, s", "error, dB"), rows)


def _ours(echoes: sarfocus.Echoes, grid: sarfocus.GroundGrid, device: str, algorithm: str) -> Former:
    """Some cases fold the scene, which the direct sum does too."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sarfocus.AccuracyWarning)
        plan = sarfocus.plan(echoes, algorithm=algorithm, grid=grid, devices=device)
    assert plan.algorithm == algorithm
    return lambda samples: plan(samples).pixels


def _fastsar(echoes: sarfocus.Echoes, grid: sarfocus.GroundGrid, device: str) -> Callable[[], Former] | None:
    try:
        from fastsar import ImageFormer
    except ImportError:
        return None
    band = (echoes.waveform.start_hz, echoes.waveform.step_hz, echoes.samples.shape[1])
    pixels = (len(grid.x), len(grid.y), spacing(grid.x), spacing(grid.y))
    return lambda: ImageFormer(echoes.track.positions_m, *band, *pixels, backend=device, window=False)


def run(quick: bool) -> None:
    measure("cpu", *((256, 128, 128) if quick else (2048, 1024, 1024)))
    if gpu():
        measure("cuda", *((256, 128, 128) if quick else (11_566, 8192, 8192)))
