"""The GPU's form of each operation of a pass."""

from typing import Any, Protocol

import numpy as np

from sarfocus._devices.cuda.blocks import Block, Lane
from sarfocus._devices.cuda.move import CudaMove
from sarfocus._devices.cuda.resample import CudaResampling
from sarfocus._devices.fusion import Move, Operation
from sarfocus._model.passes import Transform


class CudaOperation(Protocol):
    length: int
    """Of the lines that it writes."""

    is_copy: bool

    def __call__(self, lane: Lane, source: Block, target: Block, lines: range) -> None:
        """Queue the work on the current stream. Only a move takes blocks that are not contiguous complex rows."""


class CudaTransform:
    is_copy = False

    def __init__(self, transform: Transform, length: int, dtype: np.dtype[Any]) -> None:
        self.length, self._inverse, self._dtype = length, transform.inverse, dtype

    def __call__(self, lane: Lane, source: Block, target: Block, lines: range) -> None:
        lane.transform(source.address, target.address, self.length, len(lines), self._dtype, self._inverse)


def prepare(operation: Operation, length: int, dtype: np.dtype[Any]) -> CudaOperation:
    """For lines of this length, computing in complex `dtype`."""
    if isinstance(operation, Move):
        return CudaMove(operation, dtype)
    if isinstance(operation, Transform):
        return CudaTransform(operation, length, dtype)
    return CudaResampling(operation, length, dtype)
