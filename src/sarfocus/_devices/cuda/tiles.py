"""Runs tiles on the GPU. The sums stay there, and the pulses pass through in blocks, so a recording may be any size.

One stream tabulates and projects. Meanwhile the others, which have priority, upload and compress the next blocks.
"""

from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from sarfocus._devices.cuda.blocks import Stream
from sarfocus._devices.cuda.compiling import compiled, structure
from sarfocus._devices.cuda.tile_sums import TileSums, uploaded
from sarfocus._devices.protocol import Device
from sarfocus._host.progress import Progress, part_of, quietly
from sarfocus._host.threads import cut, cut_evenly
from sarfocus._model.precision import Precision
from sarfocus._model.samples import Samples, is_on_gpu
from sarfocus._model.values import Array
from sarfocus._work.pieces import Pieces
from sarfocus._work.tile_sets import TileSet
from sarfocus._work.tiles import MARGIN, Band, TileWork
from sarfocus._work.tiling import TILE_PIXELS, Indices

PIECES = {
    Precision.MIXED: Pieces(8, degree=1, taps=12),
    Precision.HIGH: Pieces(4, degree=3, taps=12),
    Precision.DOUBLE: Pieces(4, degree=3, taps=16),
}
"""Their errors on white noise are −64, −105 and −116 dB."""

_THREADS = 128
_TILES_A_PROCESSOR = 4
_TABLE_BYTES, _MOST_PULSES = 1 << 31, 1 << 15
# A block of this many pulses or more pays for sorting a tile's pixels.
_WORTHWHILE_PULSES, _BLOCKS = 1024, 16
_FEWEST_PULSES_A_SLICE, _WAVES = 64, 4
_RENEWALS_AN_ORDER = 8


def traits(work: TileWork) -> tuple[int, bool, bool, bool]:
    """The kernels' ANTENNAS, BEAM, SWEEPS and VARIED."""
    return 1 + work.bistatic, work.tiling.has_beam, work.sweeps, work.tiling.planes > 3


def table_argument(entries: Any, records: Any, pulses: range, band: Band, per_sample: int) -> Any:
    """The kernels' `Table`, from the entries and the pulses' records on the GPU."""
    addresses = entries.data.ptr, records.data.ptr
    return structure(*addresses, pulses.start, pulses.stop, band.first, band.samples, per_sample, int(band.wraps))


class CudaTiles:
    def __init__(
        self,
        work: TileWork,
        dtype: np.dtype[Any],
        spare_bytes: int,
        device: Device,
        streams: Sequence[Stream],
        gpu: Any,
    ) -> None:
        self._work, self._dtype, self._streams, self._gpu = work, dtype, streams, gpu
        self._summing = cupy.cuda.Stream(non_blocking=True)
        self._pieces = pieces = PIECES[work.precision]
        real, offset_type, tiling = np.finfo(dtype).dtype, work.offset_type(dtype), work.tiling
        is_light = offset_type == np.float32 and not work.sweeps
        # The plainest kernel needs so few registers that twice the warps fit, and they hide its loads.
        is_plain = is_light and pieces.degree == 1 and not (work.bistatic or tiling.has_beam or tiling.planes > 3)
        self._threads, self._group = _THREADS * (1 + is_plain), 1 + is_light
        self._project = compiled("project", real, offset_type, pieces.degree, *traits(work), self._threads, self._group)
        self._run = 64 // real.itemsize
        self._tabulate = compiled("tabulate", real, pieces.degree, pieces.taps, self._run)
        self._weights = uploaded(pieces.weights.astype(real))
        self._pulses = [uploaded(band.pulses) for band in work.bands]

        longest = max(band.samples for band in work.bands) + 2 * MARGIN
        entries = longest * pieces.per_sample * (pieces.degree + 1)
        fitting = min(_TABLE_BYTES, spare_bytes // 4) // ((entries + 2 * longest) * dtype.itemsize)
        wanted = min(max(_WORTHWHILE_PULSES, work.shape[0] // _BLOCKS), _MOST_PULSES)
        self._fills_card = _WAVES * _TILES_A_PROCESSOR * gpu.attributes["MultiProcessorCount"]
        if tiling.count < self._fills_card:
            wanted = min(wanted * self._fills_card // tiling.count, _MOST_PULSES)
        self._block = min(max(1, min(wanted, fitting)), work.shape[0])
        self._table = cupy.empty(self._block * entries, dtype)
        self._profiles = [cupy.empty(self._block * longest, dtype) for _ in range(2)]
        self._compressions = [
            device.prepare_pass(band.compression, (self._block, work.shape[1]), dtype, spare_bytes // 8)
            for band in work.bands
        ]
        self._sum_bytes, self._sums, self._renewals = spare_bytes // 2, list[TileSums](), 0

    def run(
        self, source: Samples, sink: Array, tiles: Indices, pulses: range, progress: Progress, first_row: int = 0
    ) -> None:
        """An image too large for the card is formed in parts, for each of which the pulses cross the link again."""
        work, dtype = self._work, self._dtype
        tile_bytes = TILE_PIXELS * (dtype.itemsize + work.tiling.planes * work.offset_type(dtype).itemsize)
        parts = cut(range(len(tiles)), max(1, self._sum_bytes // tile_bytes))
        with self._gpu:
            # The caller's own kernels may still be using the sink.
            cupy.cuda.get_current_stream().synchronize()
            try:
                for number, part in enumerate(parts):
                    some = tiles[part.start : part.stop]
                    if not (self._sums and self._sums[0].tiles.is_of(some, first_row)):
                        self._sums.clear()
                        slices = min(self._fills_card // len(some), self._block // _FEWEST_PULSES_A_SLICE)
                        slices = max(1, min(slices, self._sum_bytes // (tile_bytes * len(some))))
                        tile_set = TileSet.of(work, some, first_row, dtype)
                        self._sums.append(TileSums(work, tile_set, slices, dtype, self._sum_bytes // 16))
                    report = part_of(progress, number / len(parts), 1 / len(parts))
                    summed = self._sum(source, work.pulses_of(some, pulses), not is_on_gpu(sink), report)
                    self._sums[0].deliver(sink, self._summing, self._streams, summed)
            finally:
                for handle in (self._summing, *(stream.handle for stream in self._streams)):
                    handle.synchronize()

    def renew_pulses(self, count: int) -> None:
        with self._gpu:
            bands = self._work.bands
            records = uploaded(np.stack([band.pulses[:count].view(np.uint8) for band in bands]))
            self._pulses = list(records.reshape(len(bands), -1))
            # The tiles' order by range only speeds the sum, so it need follow the antenna only now and then.
            self._renewals += 1
            for sums in self._sums * (self._renewals % _RENEWALS_AN_ORDER == 0):
                sums.clear(self._summing, [])

    def _sum(self, source: Samples, pulses: range, to_host: bool, progress: Progress) -> list[Any]:
        """Queue all the work. The host keeps two blocks ahead of the GPU.

        For the host, the last block is added to one row block after another. Their events are returned.
        """
        blocks, (sums,), tabulated, summed = cut_evenly(pulses, self._block), self._sums, list[Any](), []
        sums.clear(self._summing, blocks)
        for number, block in enumerate(blocks):
            rows = source.crop(block, range(source.shape[1]))
            for band, compression, records in zip(self._work.bands, self._compressions, self._pulses, strict=True):
                by_rows = to_host and block is blocks[-1] and band is self._work.bands[-1]
                orders = sums.orders(block, band.pulses["centre_m"][block[len(block) // 2]], by_rows)
                if not any(map(len, orders)):
                    continue
                if len(tabulated) >= len(self._profiles):
                    tabulated[-len(self._profiles)].synchronize()
                length = band.samples + 2 * MARGIN
                profiles = self._profiles[len(tabulated) % 2][: len(block) * length].reshape(len(block), length)
                compression.run(rows, profiles, range(len(block)), quietly)
                table = self._fill_table(profiles, band, records, block)
                tabulated.append(self._summing.record())
                for order in orders:
                    self._add(table, sums, order)
                    if by_rows:
                        summed.append(self._summing.record())
            progress(max(number - 1, 0) / len(blocks))
        return summed

    def _add(self, table: Any, sums: TileSums, order: Any) -> None:
        if len(order):
            grid, arguments = (-(-len(order) // self._group), sums.slices), (sums.argument, table, sums.window, order)
            self._project(grid, (self._threads, self._group), (*arguments, len(order)), stream=self._summing)

    def _fill_table(self, profiles: Any, band: Band, records: Any, block: range) -> Any:
        per_sample = self._pieces.per_sample
        table = table_argument(self._table, records, block, band, per_sample)
        threads = -(-band.samples // self._run) * per_sample
        arguments = (table, profiles, MARGIN, self._weights)
        self._tabulate((-(-threads // _THREADS), len(block)), (_THREADS,), arguments, stream=self._summing)
        return table
