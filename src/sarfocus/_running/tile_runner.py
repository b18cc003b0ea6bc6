"""Runs all the tiles of an image on one device."""

import math
import threading
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sarfocus._algorithms.backprojection import backprojection, rough_cost_ns
from sarfocus._algorithms.bands import sweep_parts
from sarfocus._algorithms.grid_faults import grid_faults
from sarfocus._algorithms.looks import Looks, look_at
from sarfocus._devices.protocol import Progress
from sarfocus._devices.threads import cut
from sarfocus._model.samples import Samples, is_on_gpu
from sarfocus._model.sinks import Sink, is_array
from sarfocus._model.tiles import TileWork
from sarfocus._model.values import Array
from sarfocus._running.account import Account, Effort
from sarfocus._running.finite import check_finite
from sarfocus._running.jobs import Request, Runner
from sarfocus._running.team import Team
from sarfocus._running.workers import Worker

_TABLE_BYTES = 1 << 27


class TileRunner(Runner):
    """An image that does not go to an array is formed in bands of whole tiles."""

    way, words = "resident", "the image stays on the device, and the pulses pass through it"

    def __init__(self, work: TileWork, dtype: np.dtype[Any], worker: Worker, team: Team) -> None:
        self._work, self._dtype, self.workers, self._lock = work, dtype, [worker], threading.Lock()
        self._band_bytes = team.host_bytes // 4
        with worker.guarded():
            self._prepared = worker.device.prepare_tiles(work, dtype, team.budget(worker) // (1 + worker.is_host))

    def __call__(self, samples: Samples, pixels: Array | Sink, account: Account, progress: Progress) -> None:
        tiling, worker = self._work.tiling, self.workers[0]
        with self._lock:
            started = time.perf_counter()
            if is_array(pixels):
                self._form(samples, pixels, range(tiling.counts[0]), progress)
            else:
                (rows, columns), height = tiling.grid.shape, tiling.tile_shape[0]
                bands = cut(
                    range(tiling.counts[0]), max(1, self._band_bytes // (height * columns * self._dtype.itemsize))
                )
                for number, band in enumerate(bands):
                    place = slice(band.start * height, min(band.stop * height, rows))
                    block = np.empty((place.stop - place.start, columns), self._dtype)
                    self._form(samples, block, band, lambda done: progress((number + done) / len(bands)))  # noqa: B023
                    pixels[place] = block
        effort = Effort([(started, time.perf_counter())], float(self._work.costs(range(len(samples))).sum()))
        if not worker.is_host:
            stored_bytes = math.prod(samples.shape) * samples.components * samples.stored_dtype.itemsize
            effort.bytes_up = 0 if samples.on_gpu else stored_bytes
            effort.bytes_down = 0 if is_on_gpu(pixels) else math.prod(pixels.shape) * self._dtype.itemsize
        account.add(worker.label, effort)

    def _form(self, samples: Samples, pixels: Array, band: range, progress: Progress) -> None:
        """`band` counts rows of tiles."""
        (height, width), across = self._work.tiling.tile_shape, self._work.tiling.counts[1]
        tiles = self._work.tiles[band.start * across : band.stop * across]
        with self.workers[0].guarded():
            self._prepared.run(samples, pixels, tiles, range(len(samples)), progress, band.start * height)
        check_finite(pixels[::height, ::width])


@dataclass(frozen=True)
class TileJob:
    """The job of exact back-projection. Only `work` and `arrange` take a time that grows with the grid."""

    request: Request

    @cached_property
    def work(self) -> TileWork:
        request = self.request
        return backprojection(request.acquisition, request.grid, request.window, request.dtype, request.real_samples)

    @cached_property
    def warnings(self) -> list[str]:
        return grid_faults(self._looks, self.request.grid, self.request.real_samples)

    @property
    def cost(self) -> float:
        """A rough time on one core, in nanoseconds."""
        return rough_cost_ns(self._looks, self.request.grid) * sweep_parts(self._looks, self.request.dtype)

    @property
    def memory_bytes(self) -> int:
        """The image, the offsets of pixels that are not on a flat lattice, and a block's tables."""
        grid, acquisition, itemsize = self.request.grid, self.request.acquisition, self.request.dtype.itemsize
        is_lattice = np.ptp(self._looks.steps_m, axis=0).max() < 1e-6 if self._looks.seen.size else True
        offsets = 0 if is_lattice and np.ndim(grid.terrain) == 0 else 3 * itemsize // 2
        tables = min(_TABLE_BYTES, 10 * acquisition.pulses * acquisition.per_pulse * itemsize)
        return math.prod(grid.shape) * (itemsize + offsets) + tables

    def arrange(self, team: Team, samples: Samples | None) -> TileRunner:
        return TileRunner(self.work, self.request.dtype, team.first, team)

    @cached_property
    def _looks(self) -> Looks:
        return look_at(self.request.acquisition, self.request.grid)


def backprojection_job(request: Request) -> TileJob:
    return TileJob(request)
