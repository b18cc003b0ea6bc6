"""Runs a pass on the GPU, in blocks of lines dealt round a few streams.

The scene keeps its layout from pass to pass, and each block goes through scratch space if it needs any. So a job
needs one scene of memory and a little more, and a block's transfers overlap the work on its neighbours.
"""

from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from sarfocus._devices.cuda.blocks import Block, Lane
from sarfocus._devices.cuda.operations import prepare
from sarfocus._devices.cuda.transfers import Downloads, Uploads
from sarfocus._devices.cuda.transforms import CudaRows
from sarfocus._devices.protocol import Progress
from sarfocus._devices.threads import cut
from sarfocus._model.passes import Axis, Pass
from sarfocus._model.samples import Samples
from sarfocus._model.values import Array

_SMALLEST_BLOCK_BYTES = 1 << 22
# A pass that crosses the link waits for its first block and its last, so they are small. Others gain from few launches.
_BLOCKS_OVER_THE_LINK, _LARGEST_BYTES_OVER_THE_LINK = 16, 1 << 27
_BLOCKS_IN_PLACE, _LARGEST_BYTES_IN_PLACE = 8, 1 << 29
# Two for scratch, two for the link, and room for a transform's workspace.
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
        self._axis, self._dtype, self._real = work.axis, dtype, np.finfo(dtype).dtype
        self._lanes, self._gpu, self._length = lanes, gpu, shape[work.axis]
        self._operations, self._along_rows = prepare(work, shape, dtype)
        self._lines, self._line_bytes = shape[1 - work.axis], max(work.lengths(self._length)) * dtype.itemsize
        self._fitting_bytes = spare_bytes // (_BUFFERS_A_LANE * len(lanes))

    def run(self, source: Samples, sink: Array, lines: range, progress: Progress) -> None:
        with self._gpu:
            uploads, downloads = Uploads(source, self._axis, self._dtype), Downloads(sink, self._axis)
            # The caller's own kernels may still be writing the samples.
            cupy.cuda.get_current_stream().synchronize()
            is_plain = source.encoding.is_plain and source.stored_dtype == self._real and not source.is_real
            blocks = cut(lines, self._block_lines(uploads.in_place and downloads.in_place))
            lanes = self._lanes[: len(blocks)]
            try:
                for number, block in enumerate(blocks):
                    lane = lanes[number % len(lanes)]
                    with lane.stream:
                        downloads.finish(lane)
                        target = downloads.target(lane, block)
                        self.run_block(lane, uploads.fetch(lane, block), target, block, is_plain)
                        downloads.send(lane, block, target)
                    progress(number / len(blocks))
                for number in range(len(blocks), len(blocks) + len(lanes)):
                    downloads.finish(lanes[number % len(lanes)])
            finally:
                for lane in lanes:
                    lane.stream.synchronize()

    def run_block(self, lane: Lane, source: Block, target: Block, lines: range, is_plain: bool) -> None:
        """Queue one block on the lane's stream, which must be current. `source` and `target` may be the same memory."""
        operations = list(self._operations)
        # Every operation reads and writes contiguous rows itself, which saves a copy at either end.
        if self._axis == Axis.RANGE:
            if len(operations) > 2 and operations[0].is_copy and is_plain and source.pitch == self._length:
                operations.pop(0)
            if len(operations) > 2 and operations[-1].is_copy and target.pitch == operations[-1].length:
                operations.pop()
        for number, operation in enumerate(operations[:-1]):
            address = lane.buffer(f"scratch {number % 2}", len(lines) * self._line_bytes).data.ptr
            scratch = Block(address, operation.length if self._along_rows else len(lines), self._along_rows, self._real)
            operation(lane, source, scratch, lines)
            source = scratch
        operations[-1](lane, source, target, lines)

    def _block_lines(self, in_place: bool) -> int:
        """`in_place`: the kernels reach both the source and the sink where they lie."""
        if in_place and len(self._operations) == 1 and isinstance(self._operations[0], CudaRows):
            return self._lines
        blocks = _BLOCKS_IN_PLACE if in_place else _BLOCKS_OVER_THE_LINK
        largest = _LARGEST_BYTES_IN_PLACE if in_place else _LARGEST_BYTES_OVER_THE_LINK
        wanted = min(max(self._line_bytes * self._lines // blocks, _SMALLEST_BLOCK_BYTES), largest)
        lines = max(1, min(wanted, self._fitting_bytes) // self._line_bytes)
        return lines if lines < 32 else lines // 32 * 32
