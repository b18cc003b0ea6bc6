"""Carries pageable host memory over the link, which by itself would cross at a fifth of the speed.

Several threads each copy a piece into a pinned buffer of their own, or out of it, and queue its transfer. None
waits for another.
"""

import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeAlias

import cupy
import cupyx
import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.cuda.blocks import Lane
from sarfocus._devices.threads import core_count, cut

Copy: TypeAlias = Callable[[slice, NDArray[Any]], object]
"""Is given some rows of a block, and a pinned array of just those."""

_runtime = cupy.cuda.runtime
_SMALLEST_PIECE_BYTES, _LARGEST_PIECE_BYTES = 1 << 20, 1 << 24
_MOST_THREADS = 16


class _Buffer(threading.local):
    memory: NDArray[np.uint8] = np.empty(0, np.uint8)
    sent: Any = None

    def idle(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        """This thread's buffer, once the last piece has left it."""
        size = math.prod(shape) * dtype.itemsize
        if self.sent is not None:
            self.sent.synchronize()
        if self.memory.size < size:
            self.memory = cupyx.empty_pinned(1 << (size - 1).bit_length(), np.uint8)
        return self.memory[:size].view(dtype).reshape(shape)


_buffer = _Buffer()


def stage_up(lane: Lane, fill: Copy, shape: tuple[int, ...], dtype: np.dtype[Any], address: int) -> None:
    """Queue a block's way to this address on the GPU. Once this returns, `fill` has been called for all its rows."""

    def carry(rows: slice, piece: NDArray[Any], offset: int) -> None:
        fill(rows, piece)
        _buffer.sent = _transfer(address + offset, piece.ctypes.data, piece.nbytes, lane)

    _in_pieces(carry, shape, dtype, lane)


def stage_down(lane: Lane, address: int, place: NDArray[Any]) -> None:
    """Bring the contiguous block at this address into `place`, when the lane's stream has written it."""

    def carry(rows: slice, piece: NDArray[Any], offset: int) -> None:
        _transfer(piece.ctypes.data, address + offset, piece.nbytes, lane).synchronize()
        place[rows] = piece

    _in_pieces(carry, place.shape, place.dtype, lane)


def _transfer(target: int, source: int, size: int, lane: Lane) -> Any:
    _runtime.memcpyAsync(target, source, size, _runtime.memcpyDefault, lane.stream.ptr)
    return lane.stream.record(cupy.cuda.Event(disable_timing=True))


def _in_pieces(
    carry: Callable[[slice, NDArray[Any], int], None], shape: tuple[int, ...], dtype: np.dtype[Any], lane: Lane
) -> None:
    row_bytes = math.prod(shape[1:]) * dtype.itemsize

    def with_buffer(rows: slice) -> None:
        with cupy.cuda.Device(lane.stream.device_id):
            carry(rows, _buffer.idle((rows.stop - rows.start, *shape[1:]), dtype), rows.start * row_bytes)

    in_threads(with_buffer, shape[0], row_bytes)


def in_threads(work: Callable[[slice], None], count: int, row_bytes: int) -> None:
    """Call `work` for pieces of `count` rows of this size, on the staging threads and on this one."""
    threads = min(core_count(), _MOST_THREADS)
    piece_bytes = min(max(count * row_bytes // threads, _SMALLEST_PIECE_BYTES), _LARGEST_PIECE_BYTES)
    pieces = cut(range(count), max(1, piece_bytes // row_bytes))
    waiting, lock, threads = iter(pieces), threading.Lock(), min(threads, len(pieces))

    def serve() -> None:
        while True:
            with lock:
                rows = next(waiting, None)
            if rows is None:
                return
            work(slice(rows.start, rows.stop))

    helpers = [_stagers(os.getpid()).submit(serve) for _ in range(threads - 1)]
    try:
        serve()
    finally:
        # A helper that has not begun is queued behind another caller's block, and nothing is left for it.
        helpers = [each for each in helpers if not each.cancel()]
        wait(helpers)
    for each in helpers:
        each.result()


@cache
def _stagers(process: int) -> ThreadPoolExecutor:
    """Threads that outlive a block, which is staged in less time than they take to start. A fork gets its own."""
    return ThreadPoolExecutor(_MOST_THREADS - 1, thread_name_prefix="sarfocus-staging")
