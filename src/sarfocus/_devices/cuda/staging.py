"""Copies between pageable and pinned host memory, on several threads.

Pageable memory by itself would cross the link at a fifth of the speed. The threads only copy, one piece each. If they
queued their own transfers they would mostly wait for the interpreter's lock, which every call into CUDA hands over.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

from sarfocus._devices.threads import core_count, cut

_SMALLEST_PIECE_BYTES = 1 << 21
_MOST_THREADS = 16


def in_threads(work: Callable[[slice], object], count: int, total_bytes: int) -> None:
    """Call `work` for even pieces of `count` items, on the staging threads and on this one."""
    threads = max(1, min(core_count(), _MOST_THREADS, total_bytes // _SMALLEST_PIECE_BYTES))
    own, *others = (slice(each.start, each.stop) for each in cut(range(count), -(-count // threads)))
    helpers = [_stagers(os.getpid()).submit(work, piece) for piece in others]
    try:
        work(own)
    finally:
        wait(helpers)
    for each in helpers:
        each.result()


@cache
def _stagers(process: int) -> ThreadPoolExecutor:
    """Threads that outlive a block, which is staged in less time than they take to start. A fork gets its own."""
    return ThreadPoolExecutor(_MOST_THREADS - 1, thread_name_prefix="sarfocus-staging")
