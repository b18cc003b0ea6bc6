"""Host memory for a stream's samples, and for the pixels that it hands out.

New pages are slow to get, and cross a GPU's link slowly. So this memory is page-locked, and that of pixels serves
again once the caller has let them go.
"""

import weakref
from collections import deque
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.protocol import Device
from sarfocus._host.memory import aligned_empty

# One image being formed, one on its way to a viewer, and one on show.
_MOST_ROOMS = 3
# A backlog of pulses must not take the memory of the whole machine out of the system's hands.
_MOST_LOCKED_BYTES = 1 << 31


class Room:
    """`memory` stays page-locked for `device` while the room lasts, and is ordinary memory after that."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], device: Device | None) -> None:
        self.memory, self.device = aligned_empty(shape, dtype), device
        self._lent: weakref.ref[NDArray[Any]] | None = None
        if device and self.memory.nbytes <= _MOST_LOCKED_BYTES:
            (locks := ExitStack()).enter_context(device.page_locked(self.memory))
            weakref.finalize(self, locks.close)

    @property
    def is_free(self) -> bool:
        return self._lent is None or self._lent() is None

    def lend(self) -> NDArray[Any]:
        """Made from a buffer, the array is the base of all views of it, and so lives as long as any of them."""
        self._lent = weakref.ref(pixels := np.asarray(self.memory.data))
        return pixels


class Rooms:
    def __init__(self) -> None:
        self._rooms = deque[Room](maxlen=_MOST_ROOMS)

    def take(self, shape: tuple[int, ...], dtype: np.dtype[Any], device: Device | None) -> NDArray[Any]:
        """An array with anything in it, which `device` will fill."""
        free = [each for each in self._rooms if each.is_free]
        if room := next((each for each in free if each.memory.shape == shape and (each.device or not device)), None):
            return room.lend()
        # Locking would be wasted on a caller who keeps every image.
        is_wasted = not free and len(self._rooms) == _MOST_ROOMS
        for each in free:
            self._rooms.remove(each)
        self._rooms.append(room := Room(shape, dtype, None if is_wasted else device))
        return room.lend()
