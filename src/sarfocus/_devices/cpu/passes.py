"""Runs a pass on the CPU. Each core takes a block of lines through every step while it stays in that core's cache."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.cpu.lanes import WIDTH
from sarfocus._devices.cpu.move import CpuMove
from sarfocus._devices.cpu.refocus import CpuRefocus
from sarfocus._devices.cpu.resample import CpuResampling
from sarfocus._devices.cpu.transforms import SPARE_SAMPLES, LaneFFT, LibraryFFT
from sarfocus._devices.fusion import Move, Operation, fuse
from sarfocus._host.memory import aligned_empty
from sarfocus._host.progress import Progress
from sarfocus._host.threads import cut, spread
from sarfocus._model.samples import Samples
from sarfocus._work.passes import FFT, Axis, Pass, Refocusing

_CpuOperation: TypeAlias = CpuMove | LaneFFT | LibraryFFT | CpuResampling | CpuRefocus

# Each kernel ends with a wait for the interpreter's lock. The more threads, the longer it must run to pay for that.
_BLOCK_BYTES_A_THREAD, _SMALLEST_BLOCK_BYTES, _LARGEST_BLOCK_BYTES = 1 << 18, 1 << 19, 1 << 22
# A thread has two buffers of at least 16 lines, and SciPy's transform some of its own.
_BUFFERS, _LINES_A_THREAD = 2.5, 40


class Scratch:
    """The threads' buffers, which all of a device's passes share. Each grows to the most asked of it."""

    def __init__(self) -> None:
        self._memory: dict[tuple[int, int], NDArray[Any]] = {}

    def array(self, worker: int, side: int, shape: tuple[int, int], dtype: np.dtype[Any]) -> NDArray[Any]:
        size, memory = shape[0] * shape[1], self._memory.get((worker, side))
        if memory is None or memory.size < size or memory.dtype != dtype:
            memory = self._memory[worker, side] = aligned_empty((size,), dtype)
        return memory[:size].reshape(shape)


class CpuPass:
    """is_minor: whether it is so small a part of its job that our transform is not worth the second of compiling."""

    def __init__(
        self,
        work: Pass,
        shape: tuple[int, int],
        dtype: np.dtype[Any],
        spare_bytes: int,
        threads: int,
        scratch: Scratch,
        is_minor: bool = False,
    ) -> None:
        self._axis, self._dtype, self._scratch, self._is_minor = work.axis, dtype, scratch, is_minor
        self._length = length = shape[work.axis]
        self._operations: list[_CpuOperation] = []
        operations, self._axis_after = fuse(work, length), work.axis_after
        copies, turn = [isinstance(each, Move) and each.is_copy for each in operations], _turning(work, operations)
        for number, operation in enumerate(operations):
            axes = tuple(work.axis_after if done > turn else work.axis for done in (number, number + 1))
            self._operations.append(self._prepare(operation, length, *axes))
            length = self._operations[-1].length
        self._leaves = {
            each: work.axis_after if number >= turn else work.axis for number, each in enumerate(self._operations)
        }

        line_bytes = max(work.lengths(self._length)) * dtype.itemsize
        self._threads = threads = max(1, min(threads, spare_bytes // (_LINES_A_THREAD * line_bytes)))
        share_bytes = shape[1 - work.axis] * line_bytes // (4 * threads)
        wanted_bytes = min(_BLOCK_BYTES_A_THREAD * threads, share_bytes, _LARGEST_BLOCK_BYTES)
        block_bytes = min(max(wanted_bytes, _SMALLEST_BLOCK_BYTES), int(spare_bytes / threads / _BUFFERS))
        self._block_lines = WIDTH * max(1, block_bytes // (WIDTH * line_bytes))

        # Our transform reads and writes the scene itself, 16 lines at a time. A copy writes a wider strip faster.
        is_wide_strip = work.axis_after == Axis.AZIMUTH and self._block_lines > WIDTH
        for end, inner in ((0, 1),) if is_wide_strip else ((0, 1), (-1, -2)):
            if copies[end] and isinstance(self._operations[inner], LaneFFT | CpuRefocus if end else LaneFFT):
                del self._operations[end]

    def _prepare(self, operation: Operation, length: int, axis: Axis, axis_after: Axis) -> _CpuOperation:
        if isinstance(operation, Move):
            return CpuMove(operation, axis, self._dtype)
        if isinstance(operation, Refocusing):
            return CpuRefocus(operation, axis, self._dtype)
        if not isinstance(operation, FFT):
            return CpuResampling(operation, length, self._dtype)
        if LaneFFT.takes(length) and not self._is_minor:
            return LaneFFT(operation, length, axis, self._dtype, axis_after)
        return LibraryFFT(operation, length, axis, axis_after)

    def run(self, source: Samples, sink: NDArray[Any], lines: range, progress: Progress) -> None:
        plain = source.whole_complex(self._dtype)

        def run_block(worker: int, block: range) -> None:
            side = 0
            if plain is not None:
                current = plain[self._axis.block(block)]
            else:
                current = self._buffer(worker, side, block, self._length, self._axis)
                source.decode(*self._axis.pulses_and_samples(block, self._length), current)
            in_scratch = plain is None
            for operation in self._operations:
                if operation is self._operations[-1]:
                    target = sink[self._axis_after.block(block)]
                else:
                    side = 1 - side if in_scratch and not operation.in_place else side
                    target = self._buffer(worker, side, block, operation.length, self._leaves[operation])
                if isinstance(operation, LaneFFT):
                    # A transform that turns has both sides in use.
                    room = 1 - side if operation.in_place else 2
                    working = self._buffer(worker, room, range(WIDTH), operation.length + SPARE_SAMPLES, self._axis)
                    operation(current, target, working)
                else:
                    operation(current, target, block)
                current, in_scratch = target, True

        spread(run_block, cut(lines, self._block_lines), self._threads, progress)

    def _buffer(self, worker: int, side: int, lines: range, length: int, axis: Axis) -> NDArray[Any]:
        return self._scratch.array(worker, side, axis.shape(len(lines), length), self._dtype)


def _turning(work: Pass, operations: list[Operation]) -> int:
    """Which operation makes the pass's corner turn: the transform nearest to the columns. Past the last, if none."""
    transforms = [number for number, each in enumerate(operations) if isinstance(each, FFT)]
    return transforms[-1 if work.axis == Axis.RANGE else 0] if work.corner_turn else len(operations)
