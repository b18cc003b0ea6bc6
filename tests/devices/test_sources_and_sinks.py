"""Samples of every stored type and encoding, from and to every kind of memory."""

import numpy as np
import pytest
from plain_passes import along, every_factor, expected, prepared, run
from truth import error_db
from white_noise import noise

from sarfocus._model.samples import Encoding, Samples, as_samples
from sarfocus._work.passes import FFT, Axis, Crop, ZeroPad

LINES, LENGTH = 70, 1000
axes = pytest.mark.parametrize("axis", Axis, ids=lambda axis: axis.name.lower())


def work_along(axis):
    return along(axis, ZeroPad(0, 1024), FFT(), Crop(-500, LENGTH), every_factor(LINES, LENGTH))


def stored_numbers(axis, dtype, components=2):
    dtype, rng, shape = np.dtype(dtype), np.random.default_rng(3), (*axis.shape(LINES, LENGTH), components)
    if dtype.kind == "f":
        return rng.normal(size=shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype.newbyteorder("=")).astype(dtype)


def as_complex(stored):
    return stored.astype(float) @ [1, 1j][: stored.shape[2]]


@axes
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", ">i2", "i4", "u4", "i8", "u8", "f2", "f4", ">f4", "f8"])
def test_every_stored_type(device, axis, dtype):
    work, stored = work_along(axis), stored_numbers(axis, dtype)
    assert error_db(run(device, work, stored), expected(work, as_complex(stored))) < -115


@axes
@pytest.mark.parametrize("components", [1, 2])
def test_an_encoding_over_several_parts(engine, axis, components):
    work, stored = work_along(axis), stored_numbers(axis, "u1", components)
    gain, background = np.linspace(1, 2, len(stored)), 9 * noise(stored.shape[1])
    echoes = gain[:, None] * as_complex(stored - 127.5).conj() - background
    source = Samples([stored[:11], stored[11:]], Encoding(127.5, True, gain, background))
    assert error_db(run(engine, work, source), expected(work, echoes)) < -115


@axes
def test_invalid_samples_can_be_read_as_zero(device, axis):
    work, stored = work_along(axis), stored_numbers(axis, "f4")
    echoes = as_complex(stored)
    stored[5, 6, 0], stored[60, 3, 1], echoes[5, 6], echoes[60, 3] = np.nan, np.inf, 0, 0
    assert error_db(run(device, work, Samples([stored], zero_invalid=True)), expected(work, echoes)) < -115


def placed(cupy, values, memory):
    """A copy that is a view into a wider array, as a scene is in its working space."""
    import cupyx

    shape = len(values), values.shape[1] + 3
    if memory == "device":
        return cupy.asarray(np.pad(values, [(0, 0), (0, 3)]))[:, :-3]
    wider = cupyx.empty_pinned(shape, values.dtype) if memory == "pinned" else np.empty(shape, values.dtype)
    wider[:, :-3] = values
    return wider[:, :-3]


@axes
@pytest.mark.parametrize("source_memory", ["host", "pinned", "device"])
@pytest.mark.parametrize("sink_memory", ["host", "pinned", "device"])
@pytest.mark.parametrize("transforms", ["cupy", "fused"], ids=["cuda", "cuda-fused"])
def test_many_blocks_between_any_two_memories(request, cupy, transforms, axis, source_memory, sink_memory):
    request.getfixturevalue(transforms)
    work, scene = work_along(axis), noise(*axis.shape(LINES, LENGTH)).astype(np.complex64)
    source, sink = placed(cupy, scene, source_memory), placed(cupy, np.zeros_like(scene), sink_memory)
    reported = []
    prepared("cuda", work, scene.shape, spare_bytes=1 << 19).run(
        as_samples(source), sink, range(2, 67), reported.append
    )
    wanted = np.zeros(scene.shape, complex)
    wanted[axis.block(range(2, 67))] = expected(work, scene)[axis.block(range(2, 67))]
    assert error_db(cupy.asnumpy(sink), wanted) < -115
    assert np.array_equal(cupy.asnumpy(source), scene)
    assert len(reported) > 6 or source_memory == sink_memory == "device"
    assert reported == sorted(reported)


@pytest.mark.parametrize("memory", ["pinned", "host"])
def test_rows_are_carried_to_a_wider_scene_on_cuda_and_back(cupy, memory):
    work, rows = along(Axis.RANGE, Crop(0, LENGTH)), noise(LINES, LENGTH).astype(np.complex64)
    scene, back = cupy.zeros((LINES, LENGTH + 9), np.complex64), placed(cupy, np.zeros_like(rows), memory)
    carrier = prepared("cuda", work, rows.shape, spare_bytes=1 << 19)
    carrier.run(as_samples(placed(cupy, rows, memory)), scene[:, :LENGTH], range(LINES), lambda _: None)
    carrier.run(as_samples(scene[:, :LENGTH]), back, range(LINES), lambda _: None)
    assert np.array_equal(scene.get(), np.pad(rows, ((0, 0), (0, 9))))
    assert np.array_equal(back, rows)


@axes
def test_pageable_memory_reaches_cuda_in_many_pieces(cupy, axis, monkeypatch):
    monkeypatch.setattr("sarfocus._host.copies._SMALLEST_PIECE_BYTES", 10_000)
    monkeypatch.setenv("SARFOCUS_THREADS", "5")
    work, scene = work_along(axis), noise(*axis.shape(LINES, LENGTH)).astype(np.complex64)
    assert error_db(run("cuda", work, scene), expected(work, scene)) < -115


@axes
def test_a_transposed_array_on_the_cuda_device(cupy, axis):
    work, scene = work_along(axis), noise(*axis.shape(LINES, LENGTH)).astype(np.complex64)
    turned = cupy.asarray(scene.T.copy()).T
    assert error_db(run("cuda", work, turned), expected(work, scene)) < -115


@axes
@pytest.mark.parametrize("only_turns", [False, True])
def test_a_pass_may_write_over_its_source(request, engine, axis, only_turns):
    work = along(axis, Crop(123, LENGTH)) if only_turns else work_along(axis)
    scene = noise(*axis.shape(LINES, LENGTH)).astype(np.complex64)
    both = scene.copy() if engine == "cpu" else request.getfixturevalue("cupy").asarray(scene)
    prepared(engine, work, scene.shape).run(as_samples(both), both, range(LINES), lambda _: None)
    assert error_db(both if engine == "cpu" else both.get(), expected(work, scene)) < -115


@axes
def test_the_result_does_not_depend_on_threads_or_blocks(engine, axis, monkeypatch):
    work, scene = work_along(axis), noise(*axis.shape(LINES, LENGTH)).astype(np.complex64)
    monkeypatch.setenv("SARFOCUS_THREADS", "1")
    alone = run(engine, work, scene)
    monkeypatch.setenv("SARFOCUS_THREADS", "7")
    assert error_db(run(engine, work, scene, spare_bytes=0), alone) < -130
