"""Any tiles and pulses, in any blocks and on any lanes, give one image, at a cost that is known."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir
from noise_cases import arc, direct_sum, ground_grid, noise, phase_history, points_of, project
from truth import C, error_db

import sarfocus
from sarfocus._algorithms.backprojection.exact import backprojection
from sarfocus._devices.choice import open_device
from sarfocus._devices.cpu.table_lanes import permutation
from sarfocus._model.placement import anchored
from sarfocus._model.precision import Precision
from sarfocus._model.samples import as_samples
from sarfocus._model.scene import pulses_in_beam
from sarfocus._model.windows import Window

COMPLEX = np.dtype(np.complex64)


def work_of(echoes, grid):
    return backprojection(echoes._acquisition, anchored(grid, echoes._acquisition), Window(), Precision.MIXED, False)


def prepared(device, work, spare_bytes=1 << 30):
    return open_device("cuda:0" if device == "cuda" else device).prepare_tiles(work, COMPLEX, spare_bytes)


def strip(pulses):
    track, beam = sarfocus.RailTrack(spacing_m=0.01), sarfocus.Beam(width_deg=20, squint_deg=15)
    echoes = sarfocus.Echoes(noise(pulses, 16), sarfocus.Stepped(start_hz=10e9, step_hz=30e6), track, beam)
    return echoes, sarfocus.GroundGrid(x=np.arange(pulses // 2) * 0.02, y=np.linspace(8, 10, 40))


def test_any_tiles_and_pulses_add_up_to_the_image(device):
    echoes, grid = phase_history(arc(9e3, 70, 3, bearing_deg=30)), ground_grid(0.2, 100, 90, roughness=1)
    work, source = pickle.loads(pickle.dumps(work_of(echoes, grid))), as_samples(echoes.samples)
    # So little memory takes the pulses in many blocks, and on a GPU the tiles too.
    tiles, parts = prepared(device, work, spare_bytes=200_000), np.full((2, *grid.shape), 7, COMPLEX)
    first, second = np.split(np.random.default_rng(0).permutation(work.tiles), [4])
    tiles.run(source, parts[0], first, range(23), lambda _: None)
    assert all((parts[0][work.tiling.pixels_of(tile)] == 7).all() for tile in second)
    tiles.run(source, parts[0], second, range(23), lambda _: None)
    height, across = work.tiling.tile_shape[0], work.tiling.counts[1]
    tiles.run(source, parts[1, :height], work.tiles[:across], range(23, 70), lambda _: None)
    tiles.run(source, parts[1, height:], work.tiles[across:], range(23, 70), lambda _: None, first_row=height)
    assert error_db(parts.sum(axis=0), project(echoes, device, grid=grid).pixels) < -120


def test_a_plan_gives_the_same_pixels_each_time(device):
    echoes, grid = strip(600)
    with pytest.warns(sarfocus.AccuracyWarning):
        plan = sarfocus.plan(echoes, algorithm="backprojection", devices=device, grid=replace(grid, y=grid.y * 4))
    first = plan(echoes.samples).pixels
    assert np.array_equal(plan(2 * echoes.samples, out=np.full_like(first, np.nan)).pixels, 2 * first)
    assert np.array_equal(plan(echoes.samples).pixels, first)


def test_samples_on_the_gpu_give_pixels_there(cupy):
    echoes, grid = phase_history(arc(9e3, 50, 3)), ground_grid(0.2)
    pixels = project(replace(echoes, samples=cupy.asarray(echoes.samples)), "cuda", grid=grid).pixels
    assert error_db(pixels.get(), direct_sum(echoes, points_of(grid))) < -60


def test_a_nan_that_reaches_only_a_few_pixels_is_found(device):
    echoes, grid = strip(600)
    echoes.samples[434, 3] = np.nan
    with pytest.raises(sarfocus.InputError, match="pulse 434, sample 3"):
        project(echoes, device, grid=grid)


def test_a_pixel_that_overflows_only_in_the_sum_of_all_pulses_is_found(device):
    ranges_m, hz = np.hypot(0.005 * np.arange(1000) - 2.5, 20), 10e9 + 2e6 * np.arange(128)
    samples = (1e36 * np.exp(-4j * np.pi * np.outer(ranges_m, hz) / C)).astype(np.complex64)
    echoes = sarfocus.Echoes(samples, sarfocus.Stepped(start_hz=10e9, step_hz=2e6), sarfocus.RailTrack(spacing_m=0.005))
    with pytest.raises(sarfocus.InputError, match="overflowed"):
        project(echoes, device, x=(2, 3, 0.04), y=(19, 21, 0.2))


def test_a_strip_costs_in_proportion_to_its_length():
    short, long = (work_of(*strip(pulses)).costs(range(pulses)).sum() for pulses in (10_000, 40_000))
    aperture = 9 * (np.tan(np.radians(25)) - np.tan(np.radians(5))) / 0.01
    assert long / short == pytest.approx(4, rel=0.1)
    assert 1 < long / (20_000 * 40 * aperture) < 2.5


def test_a_tile_keeps_every_pulse_that_sees_it_from_a_winding_track():
    along = np.linspace(0, 60, 900)
    track = sarfocus.MeasuredTrack(positions_m=np.stack([along, 9 * np.sin(along / 8), 5 + 0 * along], axis=1))
    echoes = sarfocus.Echoes(
        noise(900, 4), sarfocus.Stepped(start_hz=1e9, step_hz=1e6), track, sarfocus.Beam(width_deg=25)
    )
    grid = sarfocus.GroundGrid(x=np.arange(-10, 70, 0.1), y=np.arange(12, 22, 0.1))
    work, points = work_of(echoes, grid), points_of(grid)
    for tile, record in enumerate(work.tiling.records):
        for corner in points[work.tiling.pixels_of(tile)][[0, -1]][:, [0, -1]].reshape(4, 3):
            seen = pulses_in_beam(echoes._acquisition, corner, one_prf=False)
            assert np.all((record["first_pulse"] <= seen) & (seen < record["stop_pulse"]))
    assert work.costs(range(900)).sum() < 0.7 * 900 * points[..., 0].size


@pytest.mark.long
def test_mixed_precision_against_double_with_the_same_interpolation(device, monkeypatch):
    """Airborne P band, with pixels of half a metre."""
    pieces = import_module(f"sarfocus._devices.{device}.tiles").PIECES
    monkeypatch.setitem(pieces, "double", pieces["mixed"])
    along = np.linspace(-400, 400, 60)
    track = sarfocus.MeasuredTrack(positions_m=np.stack([along, -3900 + np.sin(along), 3000 + np.cos(along)], axis=1))
    waveform = sarfocus.Compressed(
        carrier_hz=400e6, sample_rate_hz=240e6, bandwidth_hz=200e6, first_sample_delay_s=2 * 4880 / C
    )
    echoes, grid = sarfocus.Echoes(noise(60, 256), waveform, track), ground_grid(0.5, 128, 128)
    mixed, double = (project(echoes, device, grid=grid, precision=each).pixels for each in ("mixed", "double"))
    assert error_db(mixed, double) < -100


@pytest.mark.skipif(not llvm.get_host_cpu_features().get("avx512f"), reason="the other tests ran the narrower lanes")
@pytest.mark.long
def test_the_kernel_compiled_for_avx2_gives_the_direct_sum():
    features = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+sse4.1,-avx512f"}
    script = """
from noise_cases import *
for step in (0.2, 0.5, 3):
    echoes, grid = phase_history(arc(9e3, 20, 30, bearing_deg=30)), ground_grid(step)
    print(truth.error_db(project(echoes, "cpu", grid=grid).pixels, direct_sum(echoes, points_of(grid))))
"""
    folders = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | features | {"PYTHONPATH": folders},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert [float(error) < -60 for error in done.stdout.split()] == [True] * 3


@pytest.mark.parametrize(
    ("triple", "features", "instruction"),
    [
        ("x86_64-unknown-linux-gnu", "+avx2,+avx512f", "vperm"),
        ("x86_64-unknown-linux-gnu", "+avx2", "vperm"),
        ("x86_64-unknown-linux-gnu", "", "movss"),
        ("aarch64-unknown-linux-gnu", "+neon", "tbl"),
        ("arm64-apple-darwin", "", "tbl"),
    ],
)
def test_the_lookup_compiles_for_each_processor(triple, features, instruction):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        machine = llvm.Target.from_triple(triple).create_target_machine(features=features)
    except RuntimeError:
        pytest.skip(f"this LLVM has no target {triple}")
    values, indices, module = ir.VectorType(ir.FloatType(), 16), ir.VectorType(ir.IntType(32), 16), ir.Module()
    function = ir.Function(module, ir.FunctionType(values, [values, indices]), "lookup")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(permutation(builder, *function.args, triple, features))
    assert instruction in machine.emit_assembly(llvm.parse_assembly(str(module)))
