"""Back-projection's kernels: profiles to tables, and tables onto tiles. `_work/tiles.py` has the equation.

For each pulse, a few short loops run over a tile's planes, which stay in the first-level cache. Those that a pulse does
not need are left out, so one kernel serves every geometry.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sarfocus._devices.cpu.compiling import inlined, kernel
from sarfocus._devices.cpu.lanes import (
    WIDTH,
    Vector,
    broadcast,
    convert,
    maximum,
    minimum,
    nearest,
    select,
    square_root,
)
from sarfocus._devices.cpu.memory_lanes import load, load_complex, prefetch, store
from sarfocus._devices.cpu.phasors import quick_phasor
from sarfocus._devices.cpu.table_reading import add_run
from sarfocus._devices.cpu.tile_pixels import (
    COSINE,
    DIFFERENCE,
    ENTRY,
    FRACTION,
    GREATEST,
    LEAST,
    RUN,
    SINE,
    SPEED,
    SQUARE,
    STRETCH,
    WEIGHT,
    X,
    Y,
    Z,
    arrange,
    deliver,
    sight,
)
from sarfocus._work.tiles import MARGIN

# So many pulses' worth of a table, at one tile's ranges, stay in the second-level cache for the next tile.
_PULSES_AT_ONCE = 256
_OUTSIDE, _EDGE, _INSIDE = range(3)


class Cones(NamedTuple):
    """The beam: one cone about the heading, or if `crossed` a second about the facing. `window` is a polynomial."""

    crossed: bool
    window: NDArray[np.float64]


class Layout(NamedTuple):
    """What holds for all tiles.

    series_radii: from this many of a tile's radii away, a series of four terms is as good as the square root.
        From the square of that, two terms are.
    """

    steps_m: tuple[tuple[float, ...], ...]
    column_bits: int
    series_radii: float
    bistatic: bool
    sweeps: bool
    cones: Cones | None
    by_column: NDArray[Any]


class Table(NamedTuple):
    """The polynomials of the pulses from `first_pulse` up to `stop_pulse`, for the samples of a `Band`.

    values: [pulse, power, real or imaginary, pitch], flattened, highest power first.
    powers: one item for each power. Its length is a constant to the compiler.
    """

    values: NDArray[Any]
    pitch: int
    powers: tuple[int, ...]
    first_pulse: int
    stop_pulse: int
    first: int
    samples: int
    wraps: bool


@kernel
def tabulate(profiles: Any, weights: Any, pulses: Any, table: Any, start: int, stop: int) -> None:
    """Fill these rows of the table from profiles [row, 2·sample], with weights [power, tap], highest power first."""
    taps, zero = weights.shape[1], broadcast(weights[0, 0]) * 0
    length = profiles.shape[1] // 2
    for row in range(start, stop):
        gain, profile = pulses[table.first_pulse + row].gain, profiles[row]
        for sample in range(0, table.samples, WIDTH):
            for power in range(0, len(table.powers), 2):
                first_real = first_imaginary = second_real = second_imaginary = zero
                for tap in range(taps):
                    index = sample + MARGIN + 1 - taps // 2 + tap
                    real, imaginary = load_complex(profile, index, length - index)
                    first_real += real * weights[power, tap]
                    first_imaginary += imaginary * weights[power, tap]
                    second_real += real * weights[power + 1, tap]
                    second_imaginary += imaginary * weights[power + 1, tap]
                place = 2 * (row * len(table.powers) + power) * table.pitch + sample
                store(table.values, place, first_real * gain)
                store(table.values, place + table.pitch, first_imaginary * gain)
                store(table.values, place + 2 * table.pitch, second_real * gain)
                store(table.values, place + 3 * table.pitch, second_imaginary * gain)


@kernel
def clear(records: Any, image: Any) -> None:
    for tile in records:
        for row in range(tile.row, tile.row + tile.rows):
            image[row, tile.column : tile.column + tile.columns] = 0


@kernel
def project(
    records: Any, details: Any, chosen: Any, layout: Any, pulses: Any, table: Any, scratch: Any, image: Any
) -> None:
    """Add the table's pulses to the `chosen` tiles."""
    for start in range(table.first_pulse, table.stop_pulse, _PULSES_AT_ONCE):
        for index in chosen:
            tile = records[index]
            first, stop = max(start, tile.first_pulse), min(start + _PULSES_AT_ONCE, table.stop_pulse, tile.stop_pulse)
            if first < stop:
                count = arrange(tile, details[index], layout, pulses[first], pulses[stop - 1], scratch)
                for number in range(first, stop):
                    pulse, row = pulses[number], number - table.first_pulse
                    seen, weighted, moves, range_m, share = see(
                        tile, details.shape[1] > 3, layout, pulse, count, scratch
                    )
                    if seen:
                        _add_echoes(pulse, range_m, share, table, row, count, moves, weighted, scratch)
                deliver(tile, layout, count, scratch, image)


@inlined
def see(tile: Any, varied: bool, layout: Any, pulse: Any, count: int, scratch: Any) -> Any:
    """Fill the planes with how a pulse sees the tile. A pixel's r is then range_m + share·difference.

    Gives whether the beam touches the tile, whether the weights and the speeds were filled, range_m and share.
    """
    planes, (seen, weighted) = scratch.geometry, _through_beam(layout.cones, tile, varied, pulse, count, scratch)
    if not seen:
        return False, False, False, 0.0, 0.0
    antennas, path_m, moves = 1 + layout.bistatic, 0.0, layout.sweeps and pulse.lead_s != 0
    # A tile of one pixel has no radius, and beside an antenna the series' factors would overflow.
    radius_m = max(tile.radius_m, 1e-9)
    for antenna in range(antennas):
        towards = sight(tile, pulse.receiver_m if antenna else pulse.transmitter_m)
        path_m += towards[3]
        _add_differences(planes, count, towards, layout.series_radii, radius_m, antenna > 0)
        if moves:
            velocity = pulse.receiver_m_per_s if antenna else pulse.transmitter_m_per_s
            for lane in range(0, count, WIDTH):
                speed = _component(planes, lane, towards, velocity) * (-tile.stretch / antennas)
                store(planes, SPEED + lane, speed + load(planes, SPEED + lane) if antenna else speed)
    if varied and tile.stretch_spread > 0:
        for lane in range(0, count, WIDTH):
            difference = load(planes, DIFFERENCE + lane)
            store(planes, DIFFERENCE + lane, difference + load(planes, STRETCH + lane) * (difference + path_m))
    share = tile.stretch / antennas
    return True, weighted, moves, path_m * share - pulse.origin_m, share


@inlined
def _dot(planes: Any, lane: int, x: float, y: float, z: float, start: Any) -> Vector:
    return start + load(planes, X + lane) * x + load(planes, Y + lane) * y + load(planes, Z + lane) * z


@inlined
def _add_differences(planes: Any, count: int, towards: Any, series_radii: float, radius_m: float, add: bool) -> None:
    """|d + δ| − |d| for each offset δ, which is (2d·δ + δ²)/(|d + δ| + |d|), or a series in its numerator."""
    x, y, z, distance = towards
    inverse = 1 / distance
    if distance > series_radii * series_radii * radius_m:
        first, second = inverse / 2, -inverse * inverse * inverse / 8
        for lane in range(0, count, WIDTH):
            gained = _dot(planes, lane, 2 * x, 2 * y, 2 * z, load(planes, SQUARE + lane))
            difference = gained * (first + gained * second)
            store(planes, DIFFERENCE + lane, difference + load(planes, DIFFERENCE + lane) if add else difference)
    elif distance > series_radii * radius_m:
        second, third, fourth = -inverse / 2, inverse * inverse / 2, -5 / 8 * inverse * inverse * inverse
        for lane in range(0, count, WIDTH):
            t = _dot(planes, lane, x * inverse, y * inverse, z * inverse, load(planes, SQUARE + lane) * (inverse / 2))
            difference = t + t * t * (second + t * (third + t * fourth))
            store(planes, DIFFERENCE + lane, difference + load(planes, DIFFERENCE + lane) if add else difference)
    else:
        for lane in range(0, count, WIDTH):
            gained = _dot(planes, lane, 2 * x, 2 * y, 2 * z, load(planes, SQUARE + lane))
            difference = gained / (distance + square_root(maximum(distance * distance + gained, 1e-30)))
            store(planes, DIFFERENCE + lane, difference + load(planes, DIFFERENCE + lane) if add else difference)


@inlined
def _component(planes: Any, lane: int, towards: Any, vector: Any) -> Vector:
    """A vector's component along the line of sight to each pixel."""
    x, y, z, distance = towards
    square = _dot(planes, lane, 2 * x, 2 * y, 2 * z, load(planes, SQUARE + lane)) + distance * distance
    along = _dot(planes, lane, vector[0], vector[1], vector[2], 0) + (x * vector[0] + y * vector[1] + z * vector[2])
    return along / square_root(maximum(square, 1e-30))


@inlined
def _through_beam(cones: Any, tile: Any, varied: bool, pulse: Any, count: int, scratch: Any) -> tuple[bool, bool]:
    """Whether the beam touches the tile, and whether the weights were filled."""
    # Numba sees that an argument is None, so a job with no beam does not wait for the rest to be compiled.
    if cones is None:
        return True, False
    place = _place_in_beam(tile, pulse, cones.crossed)
    if weighted := place == _EDGE or (place == _INSIDE and len(cones.window) > 1):
        _weigh(tile, varied, cones, pulse, count, scratch)
    return place != _OUTSIDE, weighted


@inlined
def _place_in_beam(tile: Any, pulse: Any, crossed: bool) -> int:
    """Over a distance ρ, (distance ahead) − s·(slant range) changes by at most (1 + |s|)·ρ."""
    x, y, z, slant = sight(tile, pulse.centre_m)
    place, radius = _INSIDE, tile.radius_m
    if not crossed and (pulse.facing[0] != 0 or pulse.facing[1] != 0):
        outwards = x * pulse.facing[0] + y * pulse.facing[1]
        place = _OUTSIDE if outwards < -radius else _INSIDE if outwards > radius else _EDGE
    for cone in range(1 + crossed):
        axis = pulse.facing if cone else pulse.heading
        ahead, low, high = x * axis[0] + y * axis[1] + z * axis[2], tile.least_sine[0], tile.greatest_sine[1]
        if ahead - high * slant > (1 + abs(high)) * radius or low * slant - ahead > (1 + abs(low)) * radius:
            return _OUTSIDE
        low, high = tile.least_sine[1], tile.greatest_sine[0]
        clears_high = high >= 1 or high * slant - ahead > (1 + abs(high)) * radius
        clears_low = low <= -1 or ahead - low * slant > (1 + abs(low)) * radius
        place = place if clears_high and clears_low else min(place, _EDGE)
    return place


@inlined
def _weigh(tile: Any, varied: bool, cones: Any, pulse: Any, count: int, scratch: Any) -> None:
    planes, towards, facing, window = scratch.geometry, sight(tile, pulse.centre_m), pulse.facing, cones.window
    zero, has_back = load(planes, SQUARE) * 0, not cones.crossed and (facing[0] != 0 or facing[1] != 0)
    for cone in range(1 + cones.crossed):
        axis = facing if cone else pulse.heading
        for lane in range(0, count, WIDTH):
            sine = minimum(maximum(_component(planes, lane, towards, axis), -1), 1)
            least = load(planes, LEAST + lane) if varied else zero + tile.least_sine[0]
            greatest = load(planes, GREATEST + lane) if varied else zero + tile.greatest_sine[0]
            weight = zero + window[0]
            if len(window) > 1:
                position = (sine - least) / (greatest - least) - 0.5
                argument = 8 * position * position - 1
                for power in range(1, len(window)):
                    weight = weight * argument + window[power]
            if has_back:
                outwards = _dot(planes, lane, facing[0], facing[1], 0, towards[0] * facing[0] + towards[1] * facing[1])
                weight = select(outwards > 0, weight, 0)
            factor = convert(select((sine >= least) & (sine <= greatest), weight, 0), scratch.sums[0])
            store(scratch.sums, WEIGHT + lane, factor * load(scratch.sums, WEIGHT + lane) if cone else factor)


@inlined
def echo_terms(pulse: Any, range_m: float, share: float, table: Any) -> Any:
    """The entry nearest the tile's centre, and the coefficients for `locate`."""
    position = range_m * pulse.samples_per_m - table.first - 0.5
    if table.wraps:
        position -= table.samples * np.floor(position / table.samples)
    # Anything this far off is outside the table, and must not overflow an index.
    centre = int(np.rint(min(max(position, -1e9), 1e9)))
    position -= centre
    turns = pulse.turns + range_m * (pulse.turns_per_m + range_m * pulse.turns_per_m2)
    turns -= np.rint(turns)
    slope, curve = share * (pulse.turns_per_m + 2 * range_m * pulse.turns_per_m2), share * share * pulse.turns_per_m2
    per_m, per_speed = share * pulse.samples_per_m, pulse.turns_per_speed
    lead = (pulse.lead_s + pulse.lead_s_per_m * range_m) * pulse.samples_per_m
    lead_per_m = pulse.lead_s_per_m * per_m
    return centre, (position, per_m, turns, slope, curve, lead, lead_per_m, per_speed)


@inlined
def locate(terms: Any, first: int, count: int, moves: bool, weighted: bool, scratch: Any) -> None:
    """For a run of pixels, fill in their entries, counted from the centre's, their fractions, and beam·exp(j2πφ)."""
    position, per_m, turns, slope, curve, lead, lead_per_m, per_speed = terms
    planes, sums, like = scratch.geometry, scratch.sums, scratch.sums[0]
    for lane in range(0, count, WIDTH):
        difference = load(planes, DIFFERENCE + first + lane)
        place, phase = position + difference * per_m, turns + difference * slope
        if curve:
            phase += difference * difference * curve
        if moves:
            speed = load(planes, SPEED + first + lane)
            place, phase = place + speed * (lead + difference * lead_per_m), phase + speed * per_speed
        whole = nearest(place)
        store(scratch.order, ENTRY + lane, convert(whole, np.int32(0)))
        store(sums, FRACTION + lane, convert(place - whole, like))
        cosine, sine = quick_phasor(phase, like)
        if weighted:
            weight = load(sums, WEIGHT + first + lane)
            cosine, sine = cosine * weight, sine * weight
        store(sums, COSINE + lane, cosine)
        store(sums, SINE + lane, sine)


@inlined
def _add_echoes(
    pulse: Any,
    range_m: float,
    share: float,
    table: Any,
    row: int,
    count: int,
    moves: bool,
    weighted: bool,
    scratch: Any,
) -> None:
    centre, terms = echo_terms(pulse, range_m, share, table)
    planes_a_row = 2 * len(table.powers)
    start = row * planes_a_row * table.pitch
    # The next pulse reads about the same samples of its own row. Tiles are short in range.
    for plane in range(planes_a_row, 2 * planes_a_row):
        for sample in range(centre - WIDTH, centre + 2 * WIDTH, WIDTH):
            prefetch(table.values, start + plane * table.pitch + sample)

    # In one loop, each read would wait for its place and the processor would stand idle.
    for first in range(0, count, RUN):
        locate(terms, first, min(RUN, count - first), moves, weighted, scratch)
        add_run(table, start, centre, first, min(RUN, count - first), scratch.order, scratch.sums)
