"""The host's cores as a device."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.cpu.passes import CpuPass
from sarfocus._devices.host_memory import aligned_empty, free_host_bytes
from sarfocus._devices.threads import core_count
from sarfocus._model.passes import Pass


class CpuDevice:
    name = "cpu"
    is_host = True

    def __init__(self) -> None:
        self.threads = core_count()
        self.description = f"{self.threads} thread{'s' if self.threads > 1 else ''}"

    def free_bytes(self) -> int:
        return free_host_bytes()

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        return aligned_empty(shape, dtype)

    def prepare_pass(self, work: Pass, shape: tuple[int, int], dtype: np.dtype[Any], spare_bytes: int) -> CpuPass:
        return CpuPass(work, shape, dtype, self.threads)
