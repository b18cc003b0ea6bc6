"""Spreads tiles on the GPU. The image stays there, and each block of pulses gets a table of its own."""

from typing import Any

import cupy
import numpy as np

from sarfocus._devices.cuda.compiling import compiled, structure
from sarfocus._devices.cuda.tile_sums import TileSums, uploaded
from sarfocus._devices.cuda.tiles import PIECES, table_argument, traits
from sarfocus._model.precision import Precision
from sarfocus._model.values import Array
from sarfocus._work.pieces import Pieces
from sarfocus._work.tile_sets import TileSet
from sarfocus._work.tiles import MARGIN, TileWork
from sarfocus._work.tiling import Indices

_FASTEST_PIECES = PIECES | {Precision.MIXED: Pieces(1, degree=3, taps=12)}
"""Wide pieces make long runs of pixels. Their error on white noise is −68 dB."""

_THREADS = 128
_TABLE_BYTES, _MOST_PULSES = 1 << 30, 2048


class CudaSpreading:
    def __init__(
        self, work: TileWork, tiles: Indices, dtype: np.dtype[Any], spare_bytes: int, exact: bool, gpu: Any
    ) -> None:
        self._work, self._gpu, self._pieces = work, gpu, (PIECES if exact else _FASTEST_PIECES)[work.precision]
        pieces, real = self._pieces, np.finfo(dtype).dtype
        self._spread = compiled("spread", real, work.offset_type(dtype), pieces.degree, *traits(work))
        self._untabulate = compiled("untabulate", real, pieces.degree, pieces.taps, pieces.per_sample, file="spread")
        self._weights = uploaded(pieces.weights.astype(real))
        self._pulses = [uploaded(band.pulses) for band in work.bands]
        self._by_column = uploaded(work.by_column.astype(dtype))
        self._tiles = TileSums(work, TileSet.of(work, tiles, 0, dtype), 0, dtype, spare_bytes)
        self._sample_bytes = pieces.per_sample * (pieces.degree + 1) * dtype.itemsize
        row_bytes = max(band.samples for band in work.bands) * self._sample_bytes
        fitting = min(min(_TABLE_BYTES, spare_bytes // 2) // row_bytes, _MOST_PULSES)
        self.block = min(fitting // _THREADS * _THREADS or max(fitting, 1), work.shape[0])
        self._table = cupy.empty(self.block * row_bytes, np.uint8)

    def run(self, image: Array, number: int, pulses: range, profiles: Array) -> None:
        band = self._work.bands[number]
        table = table_argument(self._table, self._pulses[number], pulses, band, self._pieces.per_sample)
        source = structure(image.data.ptr, self._by_column.data.ptr, image.shape[1])
        with self._gpu:
            stream = cupy.cuda.get_current_stream()
            self._table.data.memset_async(0, len(pulses) * band.samples * self._sample_bytes, stream)
            (chosen,) = self._tiles.orders(pulses, band.pulses["centre_m"][pulses[len(pulses) // 2]])
            if count := len(chosen):
                arguments = (self._tiles.argument, table, self._tiles.window, chosen, source)
                self._spread((count * -(-len(pulses) // _THREADS),), (_THREADS,), arguments)
            grid = (-(-profiles.shape[1] // _THREADS), len(pulses))
            self._untabulate(grid, (_THREADS,), (table, profiles, MARGIN, self._weights))
            stream.synchronize()
