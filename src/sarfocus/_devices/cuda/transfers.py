"""Brings blocks of a source to the GPU, and takes results to a sink, on one of its streams.

The link is the slowest part of a job, so stored integers and packets cross it as they are. Pinned host memory is copied
from and to directly, and any other is staged.
"""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.cuda.blocks import Block, Stream
from sarfocus._devices.cuda.compiling import structure
from sarfocus._devices.cuda.factors import Coefficients
from sarfocus._host.copies import copy_in_threads, in_threads
from sarfocus._model.samples import Samples, is_on_gpu
from sarfocus._model.values import Array
from sarfocus._work.passes import Axis

_runtime = cupy.cuda.runtime
_PINNED_MEMORY = 1  # cudaMemoryTypeHost


class Uploads:
    """in_place: whether kernels read the source where it lies. Otherwise blocks land in the stream's buffer "up".

    is_contiguous: whether a block of whole rows has no gaps. line_bytes: what a line brings over the link.
    """

    def __init__(self, source: Samples, axis: Axis, dtype: np.dtype[Any]) -> None:
        self._source, self._axis, self._on_gpu = source, axis, source.on_gpu
        self._sample_bytes = source.stored_dtype.itemsize * source.components
        self._coefficients = Coefficients(dtype)
        self._encoding = None if source.encoding.is_plain else structure(*self._coefficients.encoding(source.encoding))
        whole = source.whole()
        self._whole = _Rows(whole, self._on_gpu) if whole is not None and (self._on_gpu or is_pinned(whole)) else None
        self.in_place, self._link = self._on_gpu and self._whole is not None, _Direction()
        self.is_staged = not self._on_gpu and self._whole is None
        self.line_bytes = 0 if self.in_place else source.shape[axis] * self._sample_bytes
        self.is_contiguous = not self.in_place or whole.flags.c_contiguous  # type: ignore[union-attr]

    def fetch(self, stream: Stream, lines: range, into: Block | None = None) -> Block:
        """Where these lines will be once the stream gets to them. It must be current.

        Lines of the host's land `into` that place, if one is given.
        """
        source, whole = self._source, self._whole
        pulses, samples = self._axis.pulses_and_samples(lines, source.shape[self._axis])
        if whole and self.in_place:
            return self._block(whole.address(pulses, samples), whole.pitch // self._sample_bytes)
        shape, width = (len(pulses), len(samples), source.components), len(samples) * self._sample_bytes
        if into is None:
            memory = stream.buffer("up", len(pulses) * width).data
            into = self._block(memory.ptr, len(samples))
        landing, dtype = (into.address, into.pitch * self._sample_bytes), source.stored_dtype
        if self._on_gpu:
            source.copy_stored(pulses, samples, cupy.ndarray(shape, dtype, memory))
        elif source.is_packed:
            owned = cupy.cuda.UnownedMemory(landing[0], len(pulses) * landing[1], None, _runtime.getDevice())
            strides = landing[1], self._sample_bytes, dtype.itemsize
            source.copy_stored(pulses, samples, cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(owned, 0), strides))
        elif whole:
            self._link.copy(landing, (whole.address(pulses, samples), whole.pitch), width, len(pulses), stream)
        else:
            # The stream's last block may still be leaving its buffer.
            stream.handle.synchronize()
            staged = stream.pinned(shape, dtype)
            in_threads(lambda rows: source.copy_stored(pulses[rows], samples, staged[rows]), len(pulses), staged.nbytes)
            self._link.copy(landing, (staged.ctypes.data, width), width, len(pulses), stream)
        return into

    def _block(self, address: int, pitch: int) -> Block:
        source = self._source
        return Block(address, pitch, self._axis == Axis.RANGE, source.stored_dtype, source.components, self._encoding)


class Downloads:
    """in_place: whether kernels write the sink where it lies. is_contiguous, line_bytes: as for `Uploads`."""

    def __init__(self, sink: Array, axis: Axis) -> None:
        self.in_place, self._link = is_on_gpu(sink), _Direction()
        self._sink, self._axis, self._rows = sink, axis, _Rows(sink, self.in_place)
        self._real = np.finfo(sink.dtype).dtype
        self.is_staged = not self.in_place and not is_pinned(sink)
        self.line_bytes = 0 if self.in_place else sink.shape[axis] * sink.itemsize
        self.is_contiguous = not self.in_place or sink.flags.c_contiguous
        self._waiting: dict[Stream, tuple[NDArray[Any], NDArray[Any]]] = {}

    def target(self, stream: Stream, lines: range, buffer: str = "down") -> Block:
        """Where the last kernel should write these lines: in the sink, or else in this buffer of the stream's."""
        rows, columns = self._axis.pulses_and_samples(lines, self._sink.shape[self._axis])
        along_rows, itemsize = self._axis == Axis.RANGE, self._sink.itemsize
        if self.in_place:
            return Block(self._rows.address(rows, columns), self._rows.pitch // itemsize, along_rows, self._real)
        address = stream.buffer(buffer, len(rows) * len(columns) * itemsize).data.ptr
        return Block(address, len(columns), along_rows, self._real)

    def send(self, stream: Stream, lines: range, block: Block) -> None:
        """Start these lines on their way from `block` to the sink."""
        if self.in_place:
            return
        rows, columns = self._axis.pulses_and_samples(lines, self._sink.shape[self._axis])
        place, width = (self._rows.address(rows, columns), self._rows.pitch), len(columns) * self._sink.itemsize
        if self.is_staged:
            staged = stream.pinned((len(rows), len(columns)), self._sink.dtype)
            place, self._waiting[stream] = (staged.ctypes.data, width), (staged, self._sink[self._axis.block(lines)])
        self._link.copy(place, (block.address, block.pitch * self._sink.itemsize), width, len(rows), stream)

    def finish(self, stream: Stream) -> None:
        """Deliver the stream's last block, if it has to be staged. Call this before the stream takes another."""
        if stream in self._waiting:
            staged, place = self._waiting.pop(stream)
            stream.handle.synchronize()
            copy_in_threads(place, staged)


class _Direction:
    """One way over the link. Blocks take turns on it, so that the first can be worked on while the second crosses."""

    def __init__(self) -> None:
        self._free: Any = None

    def copy(self, target: tuple[int, int], source: tuple[int, int], width: int, rows: int, stream: Stream) -> None:
        if self._free is not None:
            stream.handle.wait_event(self._free)
        self._free = copy_rows(target, source, width, rows, stream.handle)


def start_copy(source: Array, target: Array, stream: Any) -> Callable[[], None]:
    """As `LinkedDevice.start_copy`."""
    # The caller's own stream may still be using either array.
    cupy.cuda.get_current_stream().synchronize()
    ends = (_Rows(each, is_on_gpu(each)) for each in (target, source))
    to, origin = ((each.start, each.pitch) for each in ends)
    wait: Callable[[], None] = copy_rows(to, origin, source.shape[1] * source.itemsize, len(source), stream).synchronize
    return wait


def copy_rows(target: tuple[int, int], source: tuple[int, int], width: int, rows: int, stream: Any) -> Any:
    """Queue it, and give the event of its end. `target` and `source` are each an address and a pitch, in bytes."""
    if target[1] == source[1] == width:
        _runtime.memcpyAsync(target[0], source[0], width * rows, _runtime.memcpyDefault, stream.ptr)
    else:
        _runtime.memcpy2DAsync(*target, *source, width, rows, _runtime.memcpyDefault, stream.ptr)
    return stream.record(cupy.cuda.Event(disable_timing=True))


class _Rows:
    """The addresses in an array whose rows are contiguous."""

    def __init__(self, array: Array, on_gpu: bool) -> None:
        self.start = array.data.ptr if on_gpu else array.ctypes.data
        self._step = array.itemsize * (array.shape[2] if array.ndim == 3 else 1)
        self.pitch = max(array.strides[0], array.shape[1] * self._step)

    def address(self, rows: range, columns: range) -> int:
        return int(self.start + rows.start * self.pitch + columns.start * self._step)


def is_pinned(array: NDArray[Any]) -> bool:
    return bool(_runtime.pointerGetAttributes(array.ctypes.data).type == _PINNED_MEMORY)
