"""How a transform's length is cut into butterflies that fit a multiprocessor's registers and shared memory."""

from functools import cache
from itertools import product
from typing import NamedTuple

_RADICES = (4, 5, 6, 8, 9, 10, 12, 15, 16, 18, 20, 24, 25, 27, 30, 32)
# Enough loads in flight to keep memory busy, in few enough registers to leave room for several blocks.
_BEST_RADIX = 16
_REGISTERS, _MOST_REGISTERS_A_THREAD, _WARP = 1 << 16, 255, 32
_STATIC_SHARED_BYTES, _FEWEST_THREADS_A_MULTIPROCESSOR = 48 << 10, 1024


class ColumnTrip(NamedTuple):
    """The template arguments of columns.cu."""

    first: int
    second: int
    width: int
    resident_blocks: int


class RowStages(NamedTuple):
    """The template arguments of rows.cu."""

    parts: int
    first: int
    second: int
    third: int
    resident_blocks: int

    @property
    def threads(self) -> int:
        return self.second * self.third

    @property
    def shared_samples(self) -> int:
        return self.first * (self.threads | 1) + self.threads


@cache
def column_trips(length: int, sample_bytes: int) -> tuple[ColumnTrip, ColumnTrip] | None:
    """The two trips, the smaller first, as even as can be. None if the length has no such factors."""
    pairs = [(first, second) for first, second in product(_RADICES, repeat=2) if second <= first <= 24]
    choices = [
        (one, other) for one, other in product(pairs, repeat=2) if one[0] * one[1] * other[0] * other[1] == length
    ]
    if not choices:
        return None

    def trip(first: int, second: int) -> ColumnTrip:
        width = next(each for each in (32, 16, 8, 4) if each * first * second * sample_bytes <= _STATIC_SHARED_BYTES)
        registers = 48 + first * sample_bytes // 4
        threads = min(_REGISTERS // registers, _FEWEST_THREADS_A_MULTIPROCESSOR)
        return ColumnTrip(first, second, width, max(1, threads // _whole_warps(width * second)))

    def badness(both: tuple[tuple[int, int], tuple[int, int]]) -> tuple[int, ...]:
        sizes = [first * second for first, second in both]
        return max(sizes), sum(abs(first - _BEST_RADIX) for first, _ in both), sizes[0]

    one, other = min(choices, key=badness)
    return trip(*one), trip(*other)


@cache
def row_stages(length: int, sample_bytes: int, shared_bytes: int) -> RowStages | None:
    """The fewest parts that fit `shared_bytes`, and then the fewest idle threads. None if there are no factors."""
    choices = []
    for parts, first, second, third in product((1, 2, 4), (32, 16), _RADICES, _RADICES):
        stages, threads = RowStages(parts, first, second, third, 1), _whole_warps(second * third)
        if parts * first * second * third != length or threads < 2 * _WARP:
            continue
        # A butterfly's values, and half as much again at the least. Twice as much leaves nothing to spill.
        held = max(first, second, third) * sample_bytes // 4
        fitting = shared_bytes // (stages.shared_samples * sample_bytes)
        if fitting and 1.5 * held <= min(_REGISTERS / threads, _MOST_REGISTERS_A_THREAD):
            resident = min(fitting, min(_REGISTERS // (2 * held), _FEWEST_THREADS_A_MULTIPROCESSOR) // threads)
            if parts > 1:
                resident = 1  # The parts that wait would overflow the cache.
            elif fitting > 1 and 2 * threads * 1.25 * held <= _REGISTERS:
                resident = max(resident, 2)  # One block computes while the other loads, which is worth a few spills.
            slots = first + second * -(-first // second) + third * -(-first // third)
            choices.append((parts, slots * threads, third, stages._replace(resident_blocks=max(1, resident))))
    return min(choices)[-1] if choices else None


def _whole_warps(threads: int) -> int:
    return -(-threads // _WARP) * _WARP
