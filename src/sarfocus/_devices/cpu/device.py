"""The host's cores as a device."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.cpu.merge import CpuMerge
from sarfocus._devices.cpu.passes import CpuPass, Scratch
from sarfocus._devices.cpu.spreading import CpuSpreading
from sarfocus._devices.cpu.tiles import CpuTiles
from sarfocus._host.memory import aligned_empty, free_host_bytes
from sarfocus._host.threads import core_count
from sarfocus._work.merges import Merge
from sarfocus._work.passes import Pass
from sarfocus._work.tiles import TileWork
from sarfocus._work.tiling import Indices


class CpuDevice:
    name = "cpu"
    is_host = True

    def __init__(self, threads: int | None = None) -> None:
        self.threads, self._scratch = threads or core_count(), Scratch()
        self.description = f"{self.threads} thread{'s' if self.threads > 1 else ''}"

    def free_bytes(self) -> int:
        return free_host_bytes()

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        return aligned_empty(shape, dtype)

    def place(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def page_locked(self, array: NDArray[Any]) -> AbstractContextManager[None]:
        return nullcontext()

    def is_page_locked(self, array: NDArray[Any]) -> bool:
        return False

    def prepare_pass(self, work: Pass, shape: tuple[int, int], dtype: np.dtype[Any], spare_bytes: int) -> CpuPass:
        return CpuPass(work, shape, dtype, spare_bytes, self.threads, self._scratch)

    def prepare_tiles(self, work: TileWork, dtype: np.dtype[Any], spare_bytes: int) -> CpuTiles:
        return CpuTiles(work, dtype, spare_bytes, self.threads, self._scratch)

    def prepare_merge(self, work: Merge, dtype: np.dtype[Any]) -> CpuMerge:
        return CpuMerge(work, dtype, self.threads)

    def prepare_spreading(
        self, work: TileWork, tiles: Indices, dtype: np.dtype[Any], spare_bytes: int, exact: bool
    ) -> CpuSpreading:
        return CpuSpreading(work, tiles, dtype, spare_bytes, self.threads)
