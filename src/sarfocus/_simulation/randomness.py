"""Random numbers that depend on a seed and on their place in an array, and on nothing else."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

_GROUP_SAMPLES = 1 << 16


class Stream(IntEnum):
    """One seed gives speckle and noise that have nothing in common."""

    SPECKLE = 0
    NOISE = 1


def group_rows(columns: int) -> int:
    """How many rows share a generator. Blocks that are multiples of this draw no number twice."""
    return max(1, _GROUP_SAMPLES // columns)


def gaussian_rows(stream: Stream, seed: int, rows: range, columns: int) -> NDArray[np.complex64]:
    """These rows of an endless array of circular Gaussian numbers, whose real and imaginary parts have variance 1."""
    size = group_rows(columns)
    groups = range(rows.start // size, -(-rows.stop // size))
    parts = np.empty((len(groups), size, 2 * columns), np.float32)
    for group, part in zip(groups, parts, strict=True):
        generator = np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(stream, group))))
        generator.standard_normal(dtype=np.float32, out=part)
    return parts.view(np.complex64).reshape(-1, columns)[rows.start % size :][: len(rows)]
