"""Brings blocks of a source to the GPU, and takes results to a sink, on a lane's stream.

The link is the slowest part of a job, so stored integers cross it as they are. Pinned host memory is copied from and
to directly. Other host memory would cross at a fifth of the speed, so several threads stage it through pinned buffers
while the other lanes' blocks are on their way.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.cuda.blocks import Block, Lane
from sarfocus._devices.cuda.compiling import structure
from sarfocus._devices.cuda.factors import Coefficients
from sarfocus._devices.threads import core_count, cut
from sarfocus._model.passes import Axis
from sarfocus._model.samples import Samples, is_on_gpu
from sarfocus._model.values import Array

_runtime = cupy.cuda.runtime
_PINNED_MEMORY = 1  # cudaMemoryTypeHost
_LEAST_BYTES_A_THREAD = 1 << 20


class Uploads:
    def __init__(self, source: Samples, axis: Axis, dtype: np.dtype[Any]) -> None:
        self._source, self._axis = source, axis
        self._sample_bytes = source.stored_dtype.itemsize * source.components
        self._coefficients = Coefficients(dtype)
        self._encoding = None if source.encoding.is_plain else structure(*self._coefficients.encoding(source.encoding))
        whole = source.whole()
        self._whole = _Rows(whole) if whole is not None and (source.on_gpu or _is_pinned(whole)) else None
        self.in_place = source.on_gpu and self._whole is not None

    def fetch(self, lane: Lane, lines: range) -> Block:
        """Where these lines will be once the lane's stream gets to them. That stream must be current."""
        source = self._source
        pulses, samples = self._axis.pulses_and_samples(lines, source.shape[self._axis])
        if self._whole and self.in_place:
            return self._block(self._whole.address(pulses, samples), self._whole.pitch // self._sample_bytes)
        shape, row_bytes = (len(pulses), len(samples), source.components), len(samples) * self._sample_bytes
        landing = lane.buffer("up", len(pulses) * row_bytes)
        if source.on_gpu:
            source.copy_stored(pulses, samples, cupy.ndarray(shape, source.stored_dtype, landing.data))
        elif self._whole:
            _copy(
                landing.data.ptr,
                row_bytes,
                self._whole.address(pulses, samples),
                self._whole.pitch,
                row_bytes,
                len(pulses),
                lane,
            )
        else:
            staged = lane.pinned("up", shape, source.stored_dtype)
            lane.stream.synchronize()
            _in_threads(lambda rows: source.copy_stored(pulses[rows], samples, staged[rows]), staged)
            _copy(landing.data.ptr, row_bytes, staged.ctypes.data, row_bytes, row_bytes, len(pulses), lane)
        return self._block(landing.data.ptr, len(samples))

    def _block(self, address: int, pitch: int) -> Block:
        source = self._source
        return Block(address, pitch, self._axis == Axis.RANGE, source.stored_dtype, source.components, self._encoding)


class Downloads:
    def __init__(self, sink: Array, axis: Axis) -> None:
        self._sink, self._axis, self._rows = sink, axis, _Rows(sink)
        self._real = np.finfo(sink.dtype).dtype
        self.in_place = is_on_gpu(sink)
        self._pinned = not self.in_place and _is_pinned(sink)
        self._staged: dict[Lane, tuple[NDArray[Any], NDArray[Any]]] = {}

    def target(self, lane: Lane, lines: range) -> Block:
        """Where the last kernel should write these lines."""
        rows, columns = self._axis.pulses_and_samples(lines, self._sink.shape[self._axis])
        along_rows, itemsize = self._axis == Axis.RANGE, self._sink.itemsize
        if self.in_place:
            return Block(self._rows.address(rows, columns), self._rows.pitch // itemsize, along_rows, self._real)
        address = lane.buffer("down", len(rows) * len(columns) * itemsize).data.ptr
        return Block(address, len(columns), along_rows, self._real)

    def send(self, lane: Lane, lines: range, block: Block) -> None:
        """Start what was written at `target` on its way to the sink."""
        if self.in_place:
            return
        rows, columns = self._axis.pulses_and_samples(lines, self._sink.shape[self._axis])
        row_bytes = len(columns) * self._sink.itemsize
        if self._pinned:
            address, pitch = self._rows.address(rows, columns), self._rows.pitch
        else:
            staged = lane.pinned("down", (len(rows), len(columns)), self._sink.dtype)
            self._staged[lane] = staged, self._sink[self._axis.block(lines)]
            address, pitch = staged.ctypes.data, row_bytes
        _copy(address, pitch, block.address, row_bytes, row_bytes, len(rows), lane)

    def finish(self, lane: Lane) -> None:
        """Deliver the lane's last block, if it is being staged. Call this before the lane takes another."""
        if lane in self._staged:
            staged, place = self._staged.pop(lane)
            lane.stream.synchronize()
            _in_threads(lambda rows: np.copyto(place[rows], staged[rows]), staged)


class _Rows:
    """The addresses in an array whose rows are contiguous."""

    def __init__(self, array: Array) -> None:
        self._start = array.data.ptr if is_on_gpu(array) else array.ctypes.data
        self._step = array.itemsize * (array.shape[2] if array.ndim == 3 else 1)
        self.pitch = max(array.strides[0], array.shape[1] * self._step)

    def address(self, rows: range, columns: range) -> int:
        return int(self._start + rows.start * self.pitch + columns.start * self._step)


def _is_pinned(array: NDArray[Any]) -> bool:
    return bool(_runtime.pointerGetAttributes(array.ctypes.data).type == _PINNED_MEMORY)


def _copy(target: int, target_pitch: int, source: int, source_pitch: int, width: int, rows: int, lane: Lane) -> None:
    if target_pitch == source_pitch == width:
        _runtime.memcpyAsync(target, source, width * rows, _runtime.memcpyDefault, lane.stream.ptr)
    else:
        _runtime.memcpy2DAsync(
            target, target_pitch, source, source_pitch, width, rows, _runtime.memcpyDefault, lane.stream.ptr
        )


@cache
def _stagers(process: int) -> ThreadPoolExecutor:
    """Threads that outlive a block, which is staged in less time than they take to start. A fork gets its own."""
    return ThreadPoolExecutor(core_count(), thread_name_prefix="sarfocus-staging")


def _in_threads(copy: Callable[[slice], None], staged: NDArray[Any]) -> None:
    threads = max(1, min(core_count(), staged.nbytes // _LEAST_BYTES_A_THREAD))
    shares = [slice(rows.start, rows.stop) for rows in cut(range(len(staged)), -(-len(staged) // threads))]
    list(_stagers(os.getpid()).map(copy, shares))
