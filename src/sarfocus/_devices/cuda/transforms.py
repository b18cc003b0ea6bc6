"""Launches rows.cu and columns.cu: transforms that make the moves on either side of them on the way."""

from dataclasses import replace
from typing import Any

import cupy
import numpy as np

from sarfocus._devices.cuda.blocks import Block, Lane
from sarfocus._devices.cuda.compiling import compiled, instance, structure
from sarfocus._devices.cuda.factors import Coefficients
from sarfocus._devices.cuda.radices import ColumnTrip, RowStages
from sarfocus._devices.fusion import Move, Sandwich
from sarfocus._model.passes import Multiply, Separable

_PREFETCHED_WAVES = 1


class _Launcher:
    is_copy = False

    def __init__(self, sandwich: Sandwich, dtype: np.dtype[Any]) -> None:
        before, after, length = sandwich.before, sandwich.after, sandwich.before.length
        self.length, self._inverse, self._dtype, self._real = (
            after.length,
            sandwich.inverse,
            dtype,
            np.finfo(dtype).dtype,
        )
        self._coefficients = coefficients = Coefficients(dtype)
        self._before, self._after = structure(*coefficients.move(before)), structure(*coefficients.move(after))
        self._needs_before = [_needs(before, length, decodes) for decodes in (False, True)]
        self._needs_after = _needs(after, length, False)
        self._roots = coefficients.address(np.exp(-2j * np.pi * np.arange(length) / length), dtype)


class CudaRows(_Launcher):
    def __init__(self, sandwich: Sandwich, stages: RowStages, dtype: np.dtype[Any]) -> None:
        super().__init__(sandwich, dtype)
        self._stages, self._returns = stages, sandwich.between is not None
        between = None if sandwich.between is None else _by_part(sandwich.between, stages.parts)
        self._between, self._factors = structure(*self._coefficients.factor(between)), _factors(between)
        multiprocessors = cupy.cuda.Device().attributes["MultiProcessorCount"]
        self._lines_ahead = int(_PREFETCHED_WAVES * multiprocessors * stages.resident_blocks)

    def __call__(self, lane: Lane, source: Block, target: Block, lines: range) -> None:
        stages, shared_bytes = self._stages, self._stages.shared_samples * self._dtype.itemsize
        types = self._real, source.stored, source.components
        needs = self._needs_before[source.is_encoded], self._factors, self._needs_after
        kernel = compiled("rows", *types, *stages, self._inverse, self._returns, *needs)
        kernel.max_dynamic_shared_size_bytes = shared_bytes
        fixed = self._before, self._between, self._after, source.encoding, self._roots
        blocks = source.address, source.pitch, target.address, target.pitch, lines.start, self._lines_ahead
        kernel((len(lines),), (stages.threads,), (*fixed, *blocks), shared_mem=shared_bytes)


class CudaColumns(_Launcher):
    def __init__(self, sandwich: Sandwich, trips: tuple[ColumnTrip, ColumnTrip], dtype: np.dtype[Any]) -> None:
        super().__init__(sandwich, dtype)
        # The trip with the phases to compute gets the shorter transform.
        self._trips, self._rows = trips[::-1] if sandwich.after.multiply else trips, sandwich.before.length

    def __call__(self, lane: Lane, source: Block, target: Block, lines: range) -> None:
        address = lane.buffer("between trips", self._rows * len(lines) * self._dtype.itemsize).data.ptr
        between = Block(address, len(lines), False, self._real)
        self._launch(False, self._before, self._needs_before[source.is_encoded], source, between, lines)
        self._launch(True, self._after, self._needs_after, between, target, lines)

    def _launch(self, is_last: bool, move: Any, needs: str, source: Block, target: Block, lines: range) -> None:
        trip, types = self._trips[is_last], (self._real, source.stored, source.components)
        kernel = compiled("columns", *types, *trip, self._inverse, is_last, needs)
        grid = -(-len(lines) // trip.width), self._rows // (trip.first * trip.second)
        blocks = source.address, source.pitch, target.address, target.pitch, lines.start, len(lines)
        kernel(grid, (trip.width, trip.second), (move, source.encoding, self._roots, *blocks))


def _needs(move: Move, length: int, decodes: bool) -> str:
    flags = bool(move.take.start or move.put.start), move.take.length < length, move.take.length > length, decodes
    return instance("Needs", *flags, _factors(move.multiply))


def _factors(multiply: Multiply | None) -> str:
    multiply = multiply or Multiply()
    rank = 0 if multiply.turns is None else len(multiply.turns.by_line)
    return instance("Has", rank, *(each is not None for each in (multiply.by_line, multiply.by_sample, multiply.taper)))


def _by_part(move: Move, parts: int) -> Multiply:
    """A move that keeps places as one factor over the whole line, with its samples sorted by their place modulo `parts`."""
    multiply, taken = move.multiply or Multiply(), move.take.length
    sample = (np.arange(move.length).reshape(-1, parts).T.ravel() - move.take.start) % move.length
    kept, sample = sample < taken, np.minimum(sample, taken - 1)

    def sorted_terms(function: Separable) -> Separable:
        return Separable(function.by_line, function.by_sample[:, sample])

    by_sample = None if kept.all() else kept
    return Multiply(
        multiply.turns and sorted_terms(multiply.turns),
        multiply.by_line,
        by_sample if multiply.by_sample is None else multiply.by_sample[sample] * kept,
        multiply.taper and replace(multiply.taper, position=sorted_terms(multiply.taper.position)),
    )
