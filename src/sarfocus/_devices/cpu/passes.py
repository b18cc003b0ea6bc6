"""Runs a pass on the CPU. Each core takes a block of lines through every step while it stays in that core's cache."""

from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from sarfocus._devices.cpu.lanes import WIDTH
from sarfocus._devices.cpu.move import CpuMove
from sarfocus._devices.cpu.resample import CpuResampling
from sarfocus._devices.fusion import Move, Operation, fuse
from sarfocus._devices.host_memory import aligned_empty
from sarfocus._devices.protocol import Progress
from sarfocus._devices.threads import cut, spread
from sarfocus._model.passes import Axis, Pass, Transform
from sarfocus._model.samples import Samples

_BLOCK_BYTES = 1 << 19
# SciPy transforms this many lines at once, in its own vector lanes.
_FEWEST_ROWS = 8


class CpuTransform:
    in_place = True

    def __init__(self, transform: Transform, length: int, axis: Axis) -> None:
        self.length, self._axis, self._inverse = length, int(axis), transform.inverse

    def __call__(self, source: NDArray[Any], target: NDArray[Any], lines: range) -> None:
        function, norm = (scipy.fft.ifft, "forward") if self._inverse else (scipy.fft.fft, "backward")
        result = function(source, axis=self._axis, norm=norm, overwrite_x=True, workers=1)
        # SciPy may overwrite its input with the result, and does, but does not promise to.
        if not np.may_share_memory(result, target):
            target[...] = result


class CpuPass:
    def __init__(self, work: Pass, shape: tuple[int, int], dtype: np.dtype[Any], threads: int) -> None:
        self._axis, self._dtype, self._threads = work.axis, dtype, threads
        self._length = length = shape[work.axis]
        self._operations = []
        for operation in fuse(work, length):
            self._operations.append(self._prepare(operation, length))
            length = self._operations[-1].length
        self._longest = max(work.lengths(self._length))
        least = WIDTH if work.axis == Axis.AZIMUTH else _FEWEST_ROWS
        self._block_lines = least * max(1, _BLOCK_BYTES // (least * self._longest * dtype.itemsize))
        self._scratch: dict[int, NDArray[Any]] = {}

    def _prepare(self, operation: Operation, length: int) -> CpuMove | CpuTransform | CpuResampling:
        if isinstance(operation, Move):
            return CpuMove(operation, self._axis, self._dtype)
        if isinstance(operation, Transform):
            return CpuTransform(operation, length, self._axis)
        return CpuResampling(operation, length, self._dtype)

    def run(self, source: Samples, sink: NDArray[Any], lines: range, progress: Progress) -> None:
        plain = source.whole_complex(self._dtype)

        def run_block(worker: int, block: range) -> None:
            side = 0
            if plain is not None:
                current = plain[self._axis.block(block)]
            else:
                current = self._buffer(worker, side, block, self._length)
                source.decode(*self._axis.pulses_and_samples(block, self._length), current)
            in_scratch = plain is None
            for operation in self._operations[:-1]:
                if in_scratch and not operation.in_place:
                    side = 1 - side
                target = self._buffer(worker, side, block, operation.length)
                operation(current, target, block)
                current, in_scratch = target, True
            self._operations[-1](current, sink[self._axis.block(block)], block)

        spread(run_block, cut(lines, self._block_lines), self._threads, progress)

    def _buffer(self, worker: int, side: int, lines: range, length: int) -> NDArray[Any]:
        key = 2 * worker + side
        if key not in self._scratch:
            self._scratch[key] = aligned_empty((self._block_lines * self._longest,), self._dtype)
        return self._scratch[key][: len(lines) * length].reshape(self._axis.shape(len(lines), length))
