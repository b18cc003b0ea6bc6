"""A set of tiles in the GPU's memory: what the kernels know of them, their sums, and the way back to the image."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.cuda.blocks import Stream
from sarfocus._devices.cuda.compiling import compiled, structure
from sarfocus._devices.cuda.transfers import Downloads, copy_rows
from sarfocus._host.copies import in_threads
from sarfocus._host.threads import cut
from sarfocus._model.samples import is_on_gpu
from sarfocus._model.values import Array
from sarfocus._work.passes import Axis
from sarfocus._work.tile_sets import TileSet
from sarfocus._work.tiles import TileWork
from sarfocus._work.tiling import TILE_PIXELS

_THREADS = 256
_PACKED_BYTES, _ROW_BLOCK_BYTES = 1 << 24, 1 << 26


def uploaded(array: NDArray[Any]) -> Any:
    """The array's bytes on the GPU, ready for any stream."""
    copy = cupy.asarray(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
    cupy.cuda.get_current_stream().synchronize()
    return copy


class TileSums:
    """Each of the `slices` of a block's pulses has sums of its own, so that a few tiles can fill the card.

    argument, window: the kernels' `Tiles` and `Window`.
    """

    def __init__(self, work: TileWork, tiles: TileSet, slices: int, dtype: np.dtype[Any], spare_bytes: int) -> None:
        self.tiles, self.slices, self._dtype, self._shape = tiles, slices, dtype, work.tiling.tile_shape
        count = len(tiles.tiles)
        # The uploads that follow wait for any kernel that last had this memory from the pool.
        self._sums = cupy.empty(slices * count * TILE_PIXELS, dtype)
        self._records, self._details = uploaded(tiles.records), uploaded(tiles.details)
        self._by_column, self._column_bits = uploaded(work.by_column.astype(dtype)), self._shape[1].bit_length() - 1
        addresses = (each.data.ptr for each in (self._records, self._details, self._sums))
        steps_m = work.tiling.steps_m.ravel().tolist()
        self.argument = structure(*addresses, count, work.tiling.planes, self._column_bits, *steps_m)
        self._polynomial = uploaded(work.window.polynomial.astype(tiles.details.dtype))
        self.window = structure(self._polynomial.data.ptr, len(work.window.polynomial), int(work.crossed))
        self._orders: dict[tuple[range, bool], list[Any]] = {}
        self._chunks = cut(range(count), max(1, min(_PACKED_BYTES, spare_bytes) // (TILE_PIXELS * dtype.itemsize)))
        across, first = work.tiling.counts[1], int(tiles.tiles[0])
        is_whole_rows = first % across == count % across == 0 and np.array_equal(tiles.tiles, first + np.arange(count))
        fitting = min(_ROW_BLOCK_BYTES, spare_bytes // 2) // (across * TILE_PIXELS * dtype.itemsize)
        self._row_blocks = cut(range(count), fitting * across) if is_whole_rows and fitting else []

    @cached_property
    def _runs(self) -> list[list[tuple[int, int, slice, slice]]]:
        return [self._runs_of(chunk) for chunk in self._chunks]

    def clear(self, stream: Any, blocks: Sequence[range]) -> None:
        """Start a sum over these blocks of pulses."""
        self._orders = {key: order for key, order in self._orders.items() if key[0] in blocks}
        self._sums.data.memset_async(0, self._sums.nbytes, stream)

    def orders(self, block: range, antenna_m: Any, by_rows: bool = False) -> list[Any]:
        """The tiles that a block of pulses may see, by range, as int32 on the GPU: one list, or one a row block."""
        if (block, by_rows) not in self._orders:
            seen = self.tiles.by_range(block, antenna_m).astype(np.int32)
            parts = self._row_blocks if by_rows and self._row_blocks else [range(len(self.tiles.tiles))]
            lists = (seen[(seen >= part.start) & (seen < part.stop)] for part in parts)
            self._orders[block, by_rows] = [uploaded(each).view(np.int32) for each in lists]
        return self._orders[block, by_rows]

    def deliver(self, sink: Array, summing: Any, streams: Sequence[Stream], summed: Sequence[Any]) -> None:
        """Write the tiles once the stream `summing` has summed them, and wait for the end.

        `summed` may have an event for each row block, which then leaves while the later ones are still at work.
        """
        if is_on_gpu(sink):
            self._launch(range(len(self.tiles.tiles)), sink.data.ptr, sink.strides[0] // sink.itemsize, False, summing)
            summing.synchronize()
            return
        if self._row_blocks:
            self._send_rows(sink, streams[:2], summed or [summing.record()] * len(self._row_blocks))
        else:
            summing.synchronize()
            self._send_packed(sink, streams)

    def _send_rows(self, sink: NDArray[Any], streams: Sequence[Stream], summed: Sequence[Any]) -> None:
        downloads = Downloads(sink, Axis.RANGE)
        for number, (part, event) in enumerate(zip(self._row_blocks, summed, strict=True)):
            stream = streams[number % len(streams)]
            downloads.finish(stream)
            stream.handle.wait_event(event)
            first, last = self.tiles.records[[part[0], part[-1]]]
            rows = range(int(first["row"]), int(last["row"] + last["rows"]))
            block = downloads.target(stream, rows)
            self._launch(
                part, block.address - rows.start * block.pitch * sink.itemsize, block.pitch, False, stream.handle
            )
            downloads.send(stream, rows, block)
        for number in range(len(self._row_blocks), len(self._row_blocks) + len(streams)):
            downloads.finish(streams[number % len(streams)])
            streams[number % len(streams)].handle.synchronize()

    def _send_packed(self, sink: NDArray[Any], streams: Sequence[Stream]) -> None:
        """Scattered tiles cross the link side by side, and are put in their places on the host."""
        staged: dict[int, NDArray[Any]] = {}
        for number in range(len(self._chunks) + len(streams)):
            stream = streams[number % len(streams)]
            if number - len(streams) in staged:
                stream.handle.synchronize()
                self._unpack(staged.pop(number - len(streams)), self._runs[number - len(streams)], sink)
            if number < len(self._chunks):
                chunk = self._chunks[number]
                strip = staged[number] = stream.pinned((self._shape[0], len(chunk) * self._shape[1]), self._dtype)
                address, width = stream.buffer("down", strip.nbytes).data.ptr, strip[0].nbytes
                self._launch(chunk, address, strip.shape[1], True, stream.handle)
                copy_rows((strip.ctypes.data, width), (address, width), width, len(strip), stream.handle)

    def _launch(self, chunk: range, address: int, pitch: int, packed: bool, stream: Any) -> None:
        sums = (self._sums, self.slices, len(self.tiles.tiles), chunk.start, self._column_bits)
        arguments = (self._records, *sums, self._by_column, address, pitch, int(packed))
        compiled("deliver", np.finfo(self._dtype).dtype)((len(chunk),), (_THREADS,), arguments, stream=stream)

    def _runs_of(self, chunk: range) -> list[tuple[int, int, slice, slice]]:
        """Neighbours in a row of tiles are copied as one: its first row, its rows, and its columns here and there."""
        records = self.tiles.records[chunk.start : chunk.stop]
        rows, columns = records["row"], records["column"]
        starts = np.flatnonzero(np.r_[True, (np.diff(rows) != 0) | (np.diff(columns) != self._shape[1])]).tolist()
        runs = []
        for first, stop in zip(starts, [*starts[1:], len(records)], strict=True):
            left, right = int(columns[first]), int(columns[stop - 1] + records["columns"][stop - 1])
            packed = slice(first * self._shape[1], first * self._shape[1] + right - left)
            runs.append((int(rows[first]), int(records["rows"][first]), packed, slice(left, right)))
        return runs

    @staticmethod
    def _unpack(strip: NDArray[Any], runs: list[tuple[int, int, slice, slice]], sink: NDArray[Any]) -> None:
        def copy(share: slice) -> None:
            for top, rows, packed, columns in runs[share]:
                sink[top : top + rows, columns] = strip[:rows, packed]

        in_threads(copy, len(runs), strip.nbytes)
