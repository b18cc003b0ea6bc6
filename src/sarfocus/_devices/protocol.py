"""What the runner asks of a device. A CPU is a device like any other."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from sarfocus._host.progress import Progress
from sarfocus._model.samples import Samples
from sarfocus._model.values import Array
from sarfocus._work.merges import Merge
from sarfocus._work.passes import Pass
from sarfocus._work.tiles import TileWork
from sarfocus._work.tiling import Indices

NARROWEST_STRIP_BYTES = 1 << 15
"""A narrower strip of columns crosses a GPU's link at as little as half the speed of whole rows."""


class PreparedPass(Protocol):
    """A pass whose coefficients are on a device."""

    def run(self, source: Samples, sink: Array, lines: range, progress: Progress) -> None:
        """Take these lines of `source` through the pass, into the same lines of `sink`, and wait for the end.

        Either may be on the host or on the device, and they may be the same memory. The rows of `sink` are contiguous.
        """


class PreparedTiles(Protocol):
    """Back-projection whose pulses and tables are on a device. It takes one call at a time."""

    def run(
        self, source: Samples, sink: Array, tiles: Indices, pulses: range, progress: Progress, first_row: int = 0
    ) -> None:
        """Write the sum over these pulses into these tiles of the image, and wait for the end.

        `source` is the whole recording. `sink` holds the image's rows from `first_row` on, and its other pixels are
        left as they are. Either may be on the host or on the device. If any pixel of a tile is not finite, neither is
        its first. A call with the same tiles as the last has less to prepare.
        """


class RenewableTiles(PreparedTiles, Protocol):
    def renew_pulses(self, count: int) -> None:
        """So many first records of the work's bands have been written over, as a stream's are. Only they are used."""


class PreparedMerge(Protocol):
    """A level of a factorisation whose terms are on a device."""

    def run(self, source: Array, target: Array, rows: range, add: bool) -> None:
        """Write these rows' share of every subaperture into `target`, or `add` it, and wait for the end.

        Both are on the device and contiguous. The first level's source holds only these rows, and a later level takes
        all of its rows at once.
        """

    def run_adjoint(self, source: Array, target: Array, rows: range) -> None:
        """The other way: write all of `source` from `target`, and wait for the end."""


class PreparedSpreading(Protocol):
    """The adjoint of back-projection, as far as the profiles. It takes one call at a time."""

    block: int
    """How many pulses a run should have. It may have no more."""

    def run(self, image: Array, number: int, pulses: range, profiles: Array) -> None:
        """Write what the image gives these pulses in band `number`, and wait for the end.

        Both are on the device and contiguous. `profiles` is [pulse, sample], as the compression leaves them.
        """


class Device(Protocol):
    name: str
    """As the option `devices` spells it."""

    description: str
    """The hardware, in words."""

    is_host: bool
    """Whether its memory is the host's."""

    def free_bytes(self) -> int:
        """How much more memory may be taken."""

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """An array in the device's memory, with anything in it."""

    def place(self, array: Array) -> Array:
        """A contiguous array of the host's or of this device's, in the device's memory."""

    def page_locked(self, array: Array) -> AbstractContextManager[None]:
        """While this lasts, a contiguous array of the host's crosses the link at full speed. Its contents are lost.

        It never raises. If locking fails, the array crosses as any other does.
        """

    def is_page_locked(self, array: Array) -> bool:
        """Whether an array of the host's crosses the link at full speed."""

    def prepare_pass(self, work: Pass, shape: tuple[int, int], dtype: np.dtype[Any], spare_bytes: int) -> PreparedPass:
        """Make ready a pass over an array of this shape, computing in complex `dtype`, with scratch space that fits."""

    def prepare_tiles(self, work: TileWork, dtype: np.dtype[Any], spare_bytes: int) -> RenewableTiles:
        """Make ready back-projection onto pixels of complex `dtype`, in blocks of pulses that fit."""

    def prepare_merge(self, work: Merge, dtype: np.dtype[Any]) -> PreparedMerge:
        """Make ready a merge of rows of complex `dtype`."""

    def prepare_spreading(
        self, work: TileWork, tiles: Indices, dtype: np.dtype[Any], spare_bytes: int, exact: bool
    ) -> PreparedSpreading:
        """Make ready the adjoint of back-projection onto these tiles, with tables that fit.

        If `exact`, it interpolates just as `prepare_tiles` does. Otherwise it may be faster, and is as accurate.
        """


class LinkedDevice(Device, Protocol):
    """A device across a link. Only such a one finds any memory page-locked."""

    def start_copy(self, source: Array, target: Array) -> Callable[[], None]:
        """Copy between the device and page-locked memory, beside any other work. The result waits for the end.

        The arrays have one shape and type, and their rows are contiguous. Copies end in the order of their start.
        """
