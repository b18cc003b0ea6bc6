"""Page-locks host memory that already exists, which takes a twentieth of the time of allocating it locked."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cupy
from numpy.typing import NDArray

from sarfocus._host.memory import file_mapping
from sarfocus._host.threads import core_count, cut, spread

_runtime = cupy.cuda.runtime
_UNREGISTERED = 0  # cudaMemoryTypeUnregistered
_FOR_EVERY_GPU = 1  # cudaHostRegisterPortable
_PAGES_A_SHARE = 1 << 13


@contextmanager
def page_locked(array: NDArray[Any], gpu: Any) -> Iterator[None]:
    """`array` is contiguous, and what it holds is lost. If that fails, even with the card, it stays as it is."""
    address, locked = array.ctypes.data, False
    with suppress(_runtime.CUDARuntimeError), gpu:
        if file_mapping(array) is None and _runtime.pointerGetAttributes(address).type == _UNREGISTERED:
            # Left to the driver, fresh pages would be brought in by one thread.
            pages = array.reshape(-1).view("u1")[:: mmap.PAGESIZE]
            shares = cut(range(len(pages)), _PAGES_A_SHARE)
            spread(lambda _, some: pages[some.start : some.stop].fill(0), shares, core_count())
            _runtime.hostRegister(address, array.nbytes, _FOR_EVERY_GPU)
            locked = True
    try:
        yield
    finally:
        if locked:
            with suppress(_runtime.CUDARuntimeError), gpu:
                _runtime.hostUnregister(address)
