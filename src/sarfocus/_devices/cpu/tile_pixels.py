"""Lays a tile's pixels out in lanes, and takes their sums back to the image.

Sixteen pixels share one load from a profile if they lie within a few samples of each other in range. A 4 × 4 patch
does on an ordinary grid. On rough terrain or a coarse grid the pixels are sorted by range instead. Either way the first
and the last lane are the ends, between which the load is centred. No pixel's value depends on its lane.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.cpu.compiling import inlined
from sarfocus._devices.cpu.lanes import WIDTH
from sarfocus._devices.cpu.phasors import complex_product
from sarfocus._host.memory import aligned_empty
from sarfocus._work.tiling import TILE_PIXELS

# A pitch of whole pages would put every plane in the same sets of the cache.
_PITCH = TILE_PIXELS + 3 * WIDTH
X, Y, Z, SQUARE, STRETCH, LEAST, GREATEST, DIFFERENCE, SPEED = range(0, 9 * _PITCH, _PITCH)
REAL, IMAGINARY, WEIGHT = range(0, 3 * _PITCH, _PITCH)
_PLACES, _SORTED, _KEYS, _COUNTS, ENTRY = range(0, 5 * _PITCH, _PITCH)
RUN = 8 * WIDTH
"""So many pixels are located in the table before any of them is read from it."""
FRACTION, COSINE, SINE = range(3 * _PITCH, 3 * _PITCH + 3 * RUN, RUN)
_REACH_SAMPLES = 7.0


class Scratch(NamedTuple):
    """One thread's planes of a number a pixel: in the offsets' type, in the pixels' type, and integers."""

    geometry: NDArray[Any]
    sums: NDArray[Any]
    order: NDArray[np.int32]


def new_scratch(offset_type: np.dtype[Any], real: np.dtype[Any]) -> Scratch:
    planes = ((9, offset_type), (4, real), (5, np.dtype(np.int32)))
    return Scratch(*(aligned_empty((count * _PITCH,), dtype) for count, dtype in planes))


@inlined
def arrange(tile: Any, details: Any, layout: Any, first: Any, last: Any, scratch: Any) -> int:
    """Fill the planes for the pulses from `first` to `last`, and clear the sums. Gives the number of lanes used."""
    # A literal 0 would have the functions below compiled twice.
    count, order = int(tile.rows) * 0, scratch.order
    for row in range(0, tile.rows, 4):
        for column in range(0, tile.columns, 4):
            for lane in range(WIDTH):
                order[count + lane] = (row + lane // 4) << layout.column_bits | (column + lane % 4)
            count += WIDTH
    fill(tile, details, layout, count, scratch)
    if _sort_if_scattered(tile, first, last, count, scratch):
        fill(tile, details, layout, count, scratch)
    for lane in range(count):
        scratch.sums[REAL + lane] = scratch.sums[IMAGINARY + lane] = 0
    return count


@inlined
def fill(tile: Any, details: Any, layout: Any, count: int, scratch: Any) -> None:
    """Fill the planes of offsets for the pixels whose places in the tile are in `scratch.order`."""
    planes, order, (down, across) = scratch.geometry, scratch.order, layout.steps_m
    rows, columns, bits = tile.rows, tile.columns, layout.column_bits
    if len(details):
        for lane in range(count):
            place = order[lane]
            planes[X + lane], planes[Y + lane], planes[Z + lane] = (
                details[0, place],
                details[1, place],
                details[2, place],
            )
    else:
        for lane in range(count):
            row = min(order[lane] >> bits, rows - 1) - (rows - 1) / 2
            column = min(order[lane] & ((1 << bits) - 1), columns - 1) - (columns - 1) / 2
            planes[X + lane] = row * down[0] + column * across[0]
            planes[Y + lane] = row * down[1] + column * across[1]
            planes[Z + lane] = row * down[2] + column * across[2]
    for lane in range(count):
        planes[SQUARE + lane] = _square(planes[X + lane], planes[Y + lane], planes[Z + lane])
    if len(details) > 3:
        for lane in range(count):
            planes[STRETCH + lane] = details[3, order[lane]]
            planes[LEAST + lane], planes[GREATEST + lane] = details[4, order[lane]], details[5, order[lane]]


@inlined
def _square(x: float, y: float, z: float) -> float:
    return x * x + y * y + z * z


@inlined
def sight(tile: Any, antenna: Any) -> tuple[float, float, float, float]:
    """The vector from an antenna to the tile's centre, and its length."""
    x, y, z = tile.centre_m[0] - antenna[0], tile.centre_m[1] - antenna[1], tile.centre_m[2] - antenna[2]
    return x, y, z, np.sqrt(x * x + y * y + z * z)


@inlined
def _direction(tile: Any, pulse: Any) -> tuple[float, float, float]:
    """The gradient of the position in the profile, in samples a metre."""
    out, back = sight(tile, pulse.transmitter_m), sight(tile, pulse.receiver_m)
    first, second = pulse.samples_per_m / (2 * out[3] + 1e-30), pulse.samples_per_m / (2 * back[3] + 1e-30)
    return out[0] * first + back[0] * second, out[1] * first + back[1] * second, out[2] * first + back[2] * second


@inlined
def _sort_if_scattered(tile: Any, first: Any, last: Any, count: int, scratch: Any) -> bool:
    """A counting sort by range, if many patches are too long in range, and the order will last through the pulses."""
    planes, order = scratch.geometry, scratch.order
    early, late = _direction(tile, first), _direction(tile, last)
    x, y, z = (early[0] + late[0]) / 2, (early[1] + late[1]) / 2, (early[2] + late[2]) / 2
    for lane in range(count):
        planes[DIFFERENCE + lane] = x * planes[X + lane] + y * planes[Y + lane] + z * planes[Z + lane]
    scattered, longest = 0, 0.0
    for patch in range(DIFFERENCE, DIFFERENCE + count, WIDTH):
        reach, middle = 0.0, (planes[patch] + planes[patch + WIDTH - 1]) / 2
        for lane in range(WIDTH):
            reach = max(reach, abs(planes[patch + lane] - middle))
        scattered, longest = scattered + (reach > _REACH_SAMPLES), max(longest, reach)
    drift = tile.radius_m * np.sqrt(_square(late[0] - x, late[1] - y, late[2] - z))
    if 8 * scattered * WIDTH <= count or drift > longest:
        return False
    scale = TILE_PIXELS / (2 * tile.radius_m * first.samples_per_m)
    for key in range(TILE_PIXELS + 1):
        order[_COUNTS + key] = 0
    for lane in range(count):
        key = min(max(int(planes[DIFFERENCE + lane] * scale + TILE_PIXELS / 2), 0), TILE_PIXELS - 1)
        order[_KEYS + lane] = key
        order[_COUNTS + key + 1] += 1
    for key in range(TILE_PIXELS):
        order[_COUNTS + key + 1] += order[_COUNTS + key]
    for lane in range(count):
        slot = _COUNTS + order[_KEYS + lane]
        order[_SORTED + order[slot]] = order[_PLACES + lane]
        order[slot] += 1
    for lane in range(count):
        order[_PLACES + lane] = order[_SORTED + lane]
    return True


@inlined
def deliver(tile: Any, layout: Any, count: int, scratch: Any, image: Any) -> None:
    """Add the sums to the image. A pixel that is not finite spoils the tile's first too, where it is looked for."""
    sums, bits, spoiled = scratch.sums, layout.column_bits, False
    top, left, rows, columns = tile.row, tile.column, tile.rows, tile.columns
    for lane in range(count):
        row, column = scratch.order[lane] >> bits, scratch.order[lane] & ((1 << bits) - 1)
        if row < rows and column < columns:
            real, imaginary, factor = sums[REAL + lane], sums[IMAGINARY + lane], layout.by_column[left + column]
            # Numba's own product of complex numbers takes half a second to compile.
            real, imaginary = complex_product(real, imaginary, factor.real, factor.imag)
            image[top + row, left + column] += complex(real, imaginary)
            spoiled |= not np.isfinite(image[top + row, left + column])
    if spoiled:
        image[top, left] = np.nan
