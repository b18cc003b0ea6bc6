"""An array that grows at one end and is forgotten at the other."""

import numpy as np

from sarfocus._devices.protocol import Device
from sarfocus._host.copies import copy_in_threads, in_threads
from sarfocus._model.samples import is_on_gpu
from sarfocus._model.values import Array
from sarfocus._streaming.rooms import Room


class Rows:
    """The rows from `first` up to `stop` of an array without end. reader: the GPU that will fetch them, if any."""

    def __init__(self) -> None:
        self.first = self.stop = self._origin = 0
        self.reader: Device | None = None
        self._memory: Array = None
        self._room: Room | None = None

    def append(self, block: Array) -> None:
        self.stage(block)
        self.stop += len(block)

    def takes(self, block: Array) -> bool:
        """Whether the block fits the type of the rows so far, so that staging it changes nothing."""
        return bool(self.stop and np.can_cast(block.dtype, self._memory.dtype))

    def stage(self, block: Array) -> float:
        """Copy rows to the end, where they count once `stop` is moved past them. Gives Σx² of floats, or else 0."""
        space, energies = self._space_for(block), list[float]()

        def copy(rows: slice) -> None:
            (piece := space[rows])[...] = block[rows]
            if piece.dtype.kind == "f":
                energies.append(float(np.vdot(piece, piece)))

        in_threads(copy, len(block), 0 if is_on_gpu(block) else block.nbytes)
        return sum(energies)

    def _space_for(self, block: Array) -> Array:
        """With room for twice the rows, each is moved about once, and never onto another that is still held."""
        held, memory = self[range(self.first, self.stop)] if self.stop else block[:0], self._memory
        dtype, count = np.result_type(held.dtype, block.dtype), len(held) + len(block)
        lacks_lock = self.reader and self._room and not self._room.device
        suits = self.takes(block) and not lacks_lock
        if not suits or self.stop - self._origin + len(block) > len(memory):
            if not suits or not 2 * count <= len(memory) <= 8 * count:
                shape = 5 * count // 2, *block.shape[1:]
                self._room = None if is_on_gpu(block) else Room(shape, dtype, self.reader)
                self._memory = self._room.memory if self._room else np.empty(shape, dtype, like=block)
            (copy_in_threads if self._room else np.copyto)(self._memory[: len(held)], held)
            self._origin = self.first
        return self._memory[self.stop - self._origin :][: len(block)]

    def __getitem__(self, rows: range) -> Array:
        assert self.first <= rows.start <= rows.stop <= self.stop
        return self._memory[rows.start - self._origin : rows.stop - self._origin]

    def forget(self, before: int) -> None:
        self.first = min(max(self.first, before), self.stop)
