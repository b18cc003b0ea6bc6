"""Stored numbers with some pulses left out, put in empty, or valid only in part."""

import numpy as np
from numpy.typing import NDArray

from sarfocus._model.samples import Stored
from sarfocus._model.values import Array


class Rows:
    """Pulse n is row `rows[n]` of `stored`, or zeros where that is −1.

    With `valid`, [stretch, pulse, 2], a pulse is zero outside its stretches, each from one sample up to another.
    """

    def __init__(self, stored: Stored, rows: NDArray[np.intp], valid: NDArray[np.intp] | None = None) -> None:
        self.base, self._rows, self._valid = stored, rows, valid
        self.shape = (len(rows), *stored.shape[1:])
        self.dtype = stored.dtype

    @staticmethod
    def of(stored: Stored, rows: NDArray[np.intp], valid: NDArray[np.intp] | None = None) -> Stored:
        """An array stays an array where it can, so that a device may read it in place."""
        is_whole = valid is None or bool(((valid[..., 0] <= 0) & (valid[..., 1] >= stored.shape[1])).any(axis=0).all())
        if is_whole and rows[0] >= 0 and (np.diff(rows) == 1).all():
            if len(rows) == stored.shape[0]:
                return stored
            if isinstance(stored, np.ndarray):
                return stored[rows[0] : rows[-1] + 1]
        return Rows(stored, rows, None if is_whole else valid)

    def __getitem__(self, block: tuple[slice, slice], /) -> Array:
        rows, samples = self._rows[block[0]], np.arange(self.shape[1])[block[1]]
        if not (present := rows >= 0).any():
            return np.zeros((len(rows), len(samples), self.shape[2]), self.dtype)
        first = rows[present].min()
        numbers = self.base[first : rows.max() + 1, block[1]][np.maximum(rows - first, 0)]
        numbers[~present] = 0
        if self._valid is not None:
            stretches = self._valid[:, block[0], :, None]
            numbers[~((stretches[:, :, 0] <= samples) & (samples < stretches[:, :, 1])).any(axis=0)] = 0
        return numbers
