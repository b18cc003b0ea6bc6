"""Runs a pass on the GPU, in blocks of lines dealt round a few streams.

The scene keeps its layout from pass to pass, and each block is turned, if need be, in scratch space. So a job needs
one scene of memory and a little more, and a block's transfers overlap the work on its neighbours.
"""

from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from sarfocus._devices.cuda.blocks import Block, Lane
from sarfocus._devices.cuda.operations import prepare
from sarfocus._devices.cuda.transfers import Downloads, Uploads
from sarfocus._devices.fusion import fuse
from sarfocus._devices.protocol import Progress
from sarfocus._devices.threads import cut
from sarfocus._model.passes import Axis, Pass
from sarfocus._model.samples import Samples
from sarfocus._model.values import Array

_SMALLEST_BLOCK_BYTES, _LARGEST_BLOCK_BYTES = 1 << 22, 1 << 27
_BLOCKS_A_PASS = 16
# Two for scratch, two for the link, and room for cuFFT's workspace.
_BUFFERS_A_LANE = 6


class CudaPass:
    def __init__(
        self,
        work: Pass,
        shape: tuple[int, int],
        dtype: np.dtype[Any],
        spare_bytes: int,
        lanes: Sequence[Lane],
        gpu: Any,
    ) -> None:
        self._axis, self._dtype, self._real, self._lanes, self._gpu = (
            work.axis,
            dtype,
            np.finfo(dtype).dtype,
            lanes,
            gpu,
        )
        self._length = length = shape[work.axis]
        self._operations = []
        for operation in fuse(work, length):
            self._operations.append(prepare(operation, length, dtype))
            length = self._operations[-1].length
        line_bytes, lines = max(work.lengths(self._length)) * dtype.itemsize, shape[1 - work.axis]
        wanted = min(max(line_bytes * lines // _BLOCKS_A_PASS, _SMALLEST_BLOCK_BYTES), _LARGEST_BLOCK_BYTES)
        fitting = max(1, min(wanted, spare_bytes // (_BUFFERS_A_LANE * len(lanes))) // line_bytes)
        self._block_lines = min(lines, fitting if fitting < 32 else fitting // 32 * 32)
        self._block_bytes = self._block_lines * line_bytes

    def run(self, source: Samples, sink: Array, lines: range, progress: Progress) -> None:
        with self._gpu:
            uploads, downloads = Uploads(source, self._axis, self._dtype), Downloads(sink, self._axis)
            # The caller's own kernels may still be writing the samples.
            cupy.cuda.get_current_stream().synchronize()
            is_plain = source.encoding.is_plain and source.stored_dtype == self._real and not source.is_real
            blocks = cut(lines, self._block_lines)
            try:
                for number, block in enumerate(blocks):
                    lane = self._lanes[number % len(self._lanes)]
                    with lane.stream:
                        downloads.finish(lane)
                        target = downloads.target(lane, block)
                        self.run_block(lane, uploads.fetch(lane, block), target, block, is_plain)
                        downloads.send(lane, block, target)
                    progress(number / len(blocks))
                for lane in self._lanes:
                    downloads.finish(lane)
            finally:
                for lane in self._lanes:
                    lane.stream.synchronize()

    def run_block(self, lane: Lane, source: Block, target: Block, lines: range, is_plain: bool) -> None:
        """Queue one block on the lane's stream, which must be current. `source` and `target` may be the same memory."""
        operations = list(self._operations)
        first, last = operations[0], operations[-1]
        # cuFFT reads and writes contiguous rows itself, which saves a copy at either end.
        if len(operations) > 3 and self._axis == Axis.RANGE:
            if first.is_copy and is_plain and source.pitch == self._length:
                operations.pop(0)
            if last.is_copy and target.pitch == last.length:
                operations.pop()
        for number, operation in enumerate(operations[:-1]):
            address = lane.buffer(f"scratch {number % 2}", self._block_bytes).data.ptr
            scratch = Block(address, operation.length, True, self._real)
            operation(lane, source, scratch, lines)
            source = scratch
        operations[-1](lane, source, target, lines)
