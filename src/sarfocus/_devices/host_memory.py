"""The host's memory: how much is free, and arrays that start on a cache line."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

_ALIGNMENT = 128
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_host_bytes() -> int:
    """What can be taken without swapping, or being killed by a container's limit."""
    free = int(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    if limit.isdecimal():
        used = psutil.Process().memory_info()
        free = min(free, int(limit) - (used.rss - used.shared))
    return free


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array that starts on a cache line, so that threads on neighbouring strips of columns share none."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)
