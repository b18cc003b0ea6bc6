"""The airborne P-band case of Tian et al.: the product's time, and four ways to work out a range on the GPU."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft

import sarfocus
from benchmarks.backprojection import WAVE_SPEED, noise, planned
from benchmarks.timing import gpu, in_ms, print_table, seconds

_METHODS = ("float64", "float32", "32-bit fixed point, then float64", "float32 from a tile's centre in float64")
_CARRIER_HZ, _BAND_HZ, _RATE_HZ, _STEP_M, _NEAR_M, _SAMPLES, _OVERSAMPLING = 400e6, 200e6, 240e6, 0.5, 4800.0, 1024, 16


def run(quick: bool) -> None:
    pulses, rows, columns = (24, 20, 40) if quick else (2678, 601, 1401)
    along_m = (np.arange(pulses) - pulses / 2) * 0.3 + columns * _STEP_M / 2
    antenna_m = np.stack([along_m, -3900 + np.sin(along_m / 70), 3000 + np.cos(along_m / 45)], axis=1)
    waveform = sarfocus.Compressed(
        carrier_hz=_CARRIER_HZ,
        sample_rate_hz=_RATE_HZ,
        bandwidth_hz=_BAND_HZ,
        first_sample_delay_s=2 * _NEAR_M / WAVE_SPEED,
    )
    echoes = sarfocus.Echoes(noise(pulses, _SAMPLES), waveform, sarfocus.MeasuredTrack(positions_m=antenna_m))
    grid = sarfocus.GroundGrid(x=np.arange(columns) * _STEP_M, y=np.arange(rows) * _STEP_M)
    work, table = pulses * rows * columns / 1e9, []
    for device in ("cpu", "cuda") if gpu() else ("cpu",):
        for precision in ("mixed", "double"):
            plan = planned(echoes, grid=grid, devices=device, precision=precision)
            time_s = seconds(lambda plan=plan: plan(echoes.samples), budget_s=0.3)
            table.append((f"{device}, {precision}", in_ms(time_s), f"{work / time_s:.4g}"))
    title = f"P band: {pulses} pulses of {_SAMPLES} samples onto {rows} × {columns} pixels"
    print_table(f"{title}, host to host", ("device", "ms", "10⁹ pixel-pulses/s"), table)
    if cupy := gpu():
        header = ("range in", "ms", "10⁹ pixel-pulses/s", "error, dB")
        print_table(f"{title}, one plain kernel alone", header, _by_method(cupy, echoes, grid, work))


def _by_method(cupy: Any, echoes: sarfocus.Echoes, grid: sarfocus.GroundGrid, work: float) -> list[tuple[str, ...]]:
    from sarfocus._devices.cuda.compiling import structure

    length, (rows, columns) = _SAMPLES * _OVERSAMPLING, grid.shape
    spectrum = np.zeros((len(echoes.samples), length), np.complex64)
    bins = np.flatnonzero(np.abs(scipy.fft.fftfreq(_SAMPLES, 1 / _RATE_HZ)) < _BAND_HZ / 2)
    spectrum[:, np.where(bins < _SAMPLES // 2, bins, bins - _SAMPLES)] = scipy.fft.fft(echoes.samples)[:, bins]
    profiles, antennas = cupy.asarray(scipy.fft.ifft(spectrum, workers=-1)), cupy.asarray(echoes.track.positions_m)
    scales = (_STEP_M, _NEAR_M, 2 * _RATE_HZ * _OVERSAMPLING / WAVE_SPEED, 2 * _CARRIER_HZ / WAVE_SPEED, 5500.0)
    scene, image = structure(len(echoes.samples), length, rows, columns, *scales), cupy.empty(grid.shape, np.complex128)
    names = [f"range_arithmetic<{method}>" for method in range(len(_METHODS))]
    source = Path(__file__).with_name("range_arithmetic.cu").read_text()
    module = cupy.RawModule(code=source, options=("-std=c++17",), name_expressions=names)
    table, exact, blocks = [], None, (-(-columns // 16), -(-rows // 16))
    for method, name in zip(_METHODS, names, strict=True):
        kernel = module.get_function(name)
        time_s = seconds(lambda kernel=kernel: kernel(blocks, (256,), (scene, profiles, antennas, image)))
        pixels = image.get()
        error = "–" if exact is None else f"{20 * np.log10(np.linalg.norm(pixels - exact) / np.linalg.norm(exact)):.0f}"
        exact = pixels if exact is None else exact
        table.append((method, in_ms(time_s), f"{work / time_s:.4g}", error))
    return table
