"""Runs tiles on the CPU. Pulses are compressed and tabulated a block at a time, and the cores then share the tiles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.cpu.lanes import WIDTH
from sarfocus._devices.cpu.passes import CpuPass
from sarfocus._devices.cpu.passes import Scratch as PassScratch
from sarfocus._devices.cpu.project import Cones, Layout, Table, clear, project, tabulate
from sarfocus._devices.cpu.tile_pixels import Scratch, new_scratch
from sarfocus._host.memory import aligned_empty, forget_mapped_pages
from sarfocus._host.progress import Progress, part_of, quietly
from sarfocus._host.threads import cut, cut_evenly, spread
from sarfocus._model.precision import Precision
from sarfocus._model.samples import Samples
from sarfocus._work.pieces import Pieces
from sarfocus._work.tile_sets import TileSet
from sarfocus._work.tiles import MARGIN, Band, TileWork
from sarfocus._work.tiling import Indices

PIECES = {
    Precision.MIXED: Pieces(1, degree=3, taps=12),
    Precision.HIGH: Pieces(1, degree=5, taps=12),
    Precision.DOUBLE: Pieces(1, degree=5, taps=16),
}
"""Their errors on white noise are −68, −105 and −114 dB."""

_TABLE_BYTES = 1 << 27
_MOST_TILES_A_CALL, _CALLS_A_THREAD = 32, 8
# Below this many numbers, a job takes less time than starting a thread.
_LEAST_A_THREAD = 1 << 18
# With so many pixels to a sample, the transforms are a few hundredths of the work.
_AMPLE_PIXELS_A_SAMPLE = 200


def layout_of(work: TileWork, dtype: np.dtype[Any]) -> Layout:
    tiling = work.tiling
    return Layout(
        steps_m=tuple(tuple(step) for step in tiling.steps_m.tolist()),
        column_bits=tiling.tile_shape[1].bit_length() - 1,
        series_radii=float(np.finfo(work.offset_type(dtype)).eps) ** -0.25,
        bistatic=work.bistatic,
        sweeps=work.sweeps,
        cones=Cones(work.crossed, np.array(work.window.polynomial)) if tiling.has_beam else None,
        by_column=work.by_column.astype(dtype),
    )


class CpuTiles:
    def __init__(
        self, work: TileWork, dtype: np.dtype[Any], spare_bytes: int, threads: int, scratch: PassScratch
    ) -> None:
        self._work, self._dtype, self._threads, self._real = work, dtype, threads, np.finfo(dtype).dtype
        pieces = PIECES[work.precision]
        self._weights = np.ascontiguousarray(pieces.weights[0, ::-1], self._real)
        self._layout = layout_of(work, dtype)
        longest = max(band.samples for band in work.bands) + 2 * MARGIN
        # An odd number of cache lines keeps the planes of a row in different sets of the cache.
        self._pitch = (-(-longest // WIDTH) | 1) * WIDTH
        row_bytes = (len(self._weights) + 1) * self._pitch * dtype.itemsize
        # The pages of a mapped file count too, until they are let go after each block.
        held = spare_bytes // 4 // (work.shape[1] * dtype.itemsize)
        self._outgrows_memory = held < work.shape[0]
        self._block = max(1, min(min(_TABLE_BYTES, spare_bytes // 2) // row_bytes, held, work.shape[0]))
        self._profiles = aligned_empty((self._block * longest,), dtype)
        self._values = aligned_empty((self._block * 2 * len(self._weights) * self._pitch,), self._real)
        transformed = work.shape[0] * sum(max(band.compression.lengths(work.shape[1])) for band in work.bands)
        is_minor = work.costs(range(work.shape[0])).sum() > _AMPLE_PIXELS_A_SAMPLE * transformed
        common = (self._block, work.shape[1]), dtype, spare_bytes // 2, threads, scratch, is_minor
        self._compressions = [CpuPass(band.compression, *common) for band in work.bands]
        self._scratch: dict[int, Scratch] = {}
        self._tiles: TileSet | None = None

    def run(
        self, source: Samples, sink: NDArray[Any], tiles: Indices, pulses: range, progress: Progress, first_row: int = 0
    ) -> None:
        work = self._work
        if self._tiles is None or not self._tiles.is_of(tiles, first_row):
            self._tiles = TileSet.of(work, tiles, first_row, self._dtype)
        tile_set, shares = self._tiles, cut(range(len(tiles)), max(-(-len(tiles) // self._threads), 256))
        spread(lambda _, some: clear(tile_set.records[some.start : some.stop], sink), shares, self._threads)
        pulses = work.pulses_of(tiles, pulses)
        blocks = cut_evenly(pulses, self._block)
        steps = [(block, *pair) for block in blocks for pair in zip(work.bands, self._compressions, strict=True)]
        for number, (block, band, compression) in enumerate(steps):
            chosen = tile_set.by_range(block, band.pulses["centre_m"][block[len(block) // 2]])
            if chosen.size:
                table = self._table(source, block, band, compression)
                report = part_of(progress, number / len(steps), 1 / len(steps))
                self._project(tile_set, chosen, band, table, sink, report)

    def renew_pulses(self, count: int) -> None:
        """Each run reads them afresh."""

    def _table(self, source: Samples, block: range, band: Band, compression: CpuPass) -> Table:
        rows, length = range(len(block)), band.samples + 2 * MARGIN
        profiles = self._profiles[: len(rows) * length].reshape(len(rows), length)
        compression.run(source.crop(block, range(source.shape[1])), profiles, rows, quietly)
        if self._outgrows_memory:
            forget_mapped_pages(source.parts)
        powers, parts = tuple(range(len(self._weights))), profiles.view(self._real)
        table = Table(self._values, self._pitch, powers, block.start, block.stop, band.first, band.samples, band.wraps)
        shares = cut(rows, max(-(-len(rows) // self._threads), _LEAST_A_THREAD // length, 1))
        spread(
            lambda _, some: tabulate(parts, self._weights, band.pulses, table, some.start, some.stop),
            shares,
            self._threads,
        )
        return table

    def _project(
        self, tiles: TileSet, chosen: Indices, band: Band, table: Table, sink: NDArray[Any], progress: Progress
    ) -> None:
        def add(worker: int, some: range) -> None:
            if worker not in self._scratch:
                self._scratch[worker] = new_scratch(tiles.details.dtype, self._real)
            mine = chosen[some.start : some.stop]
            project(tiles.records, tiles.details, mine, self._layout, band.pulses, table, self._scratch[worker], sink)

        size = min(max(len(chosen) // (self._threads * _CALLS_A_THREAD), 1), _MOST_TILES_A_CALL)
        spread(add, cut(range(len(chosen)), size), self._threads, progress)
