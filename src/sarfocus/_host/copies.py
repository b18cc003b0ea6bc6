"""Copies in the host's memory on several threads, as to and from a GPU's page-locked buffers.

One thread would feed the link at a fifth of its speed. A block takes a millisecond or two, so what
counts is how seldom the interpreter's lock changes hands. The threads therefore only copy, and make no call into CUDA,
and they are fed by plain queues: an executor's futures took half as long again.
"""

import os
import threading
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sarfocus._host.threads import core_count, cut, spread

_SMALLEST_PIECE_BYTES, _MOST_THREADS = 1 << 20, 16


def in_threads(work: Callable[[slice], object], count: int, total_bytes: int) -> None:
    """Call `work` for even pieces of `count` items, on the staging threads and on this one."""
    if total_bytes < 2 * _SMALLEST_PIECE_BYTES:
        work(slice(0, count))
        return
    threads = min(core_count(), _MOST_THREADS, total_bytes // _SMALLEST_PIECE_BYTES)
    pieces = [slice(each.start, each.stop) for each in cut(range(count), -(-count // threads))]
    spread(lambda _, piece: work(piece), pieces, threads, queues=_stagers(os.getpid()))


def copy_in_threads(target: NDArray[Any], source: NDArray[Any]) -> None:
    """They have one shape, and do not overlap."""
    in_threads(lambda rows: np.copyto(target[rows], source[rows]), len(target), target.nbytes)


@cache
def _stagers(process: int) -> list[SimpleQueue[Callable[[], None]]]:
    """The queues of threads that outlive a block, since they take longer to start. A fork gets its own."""

    def run(tasks: SimpleQueue[Callable[[], None]]) -> None:
        while True:
            tasks.get()()

    queues = [SimpleQueue[Callable[[], None]]() for _ in range(_MOST_THREADS - 1)]
    for each in queues:
        threading.Thread(target=run, args=(each,), name="sarfocus-staging", daemon=True).start()
    return queues
