"""Exact, or time-domain, back-projection: the matched filter, summed over slow time at every pixel.

    I(p) = Σ_n mean_k s[n, k]·exp(+j4π·f_k·(R_n(p) − R_ref,n)/c)

The mean over k is a profile against range times the carrier's phase. So each pulse is compressed once, and a pixel
costs a range, an interpolation and a phasor. The range to a tile's centre is float64, and only the small difference
to each pixel is float32, which is why the error is the same from one metre to orbit.
Gorham and Moore, "SAR image formation toolbox for MATLAB", give the method and the limits of its grid.
"""

import math

import numpy as np

from sarfocus._algorithms.backprojection.bands import bands
from sarfocus._algorithms.backprojection.cuts import PIXEL_PULSE_NS, SAMPLE_NS
from sarfocus._algorithms.backprojection.weights import aperture_weights
from sarfocus._algorithms.grids.probes import GeometryProbes, probe_geometry
from sarfocus._algorithms.spectra import phasors
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.grids import Grid
from sarfocus._model.precision import Precision
from sarfocus._model.scene import antennas_m
from sarfocus._model.sight import beam_limits
from sarfocus._model.values import Floats
from sarfocus._model.windows import Window
from sarfocus._work.tiles import TileWork
from sarfocus._work.tiling import TILE_PIXELS, TILE_SHAPES, Tiling

# In float32, offsets of 2000 turns leave an error near −66 dB, and those of 160 near −88 dB.
MOST_TURNS = {Precision.MIXED: 2000, Precision.HIGH: 160, Precision.DOUBLE: 0}


def backprojection(
    acquisition: Acquisition,
    grid: Grid,
    window: Window,
    precision: Precision,
    real_samples: bool,
    spans_pulses: bool = True,
    by_distance: bool = False,
    tile_shape: tuple[int, int] | None = None,
) -> TileWork:
    """The work for an anchored grid. Complex FMCW samples must come conjugated."""
    probes = probe_geometry(acquisition, grid)
    tiling = Tiling(acquisition, grid, tile_shape or _tile_shape(probes, grid), beam_limits(acquisition, grid))
    over_beam = tiling.has_beam and not spans_pulses
    by_pulse = aperture_weights(acquisition, Window() if over_beam else window, by_distance)
    return TileWork(
        shape=(acquisition.pulses, acquisition.per_pulse),
        tiling=tiling,
        bands=bands(tiling, probes, window, by_pulse, precision, real_samples),
        window=window if over_beam else Window(),
        bistatic=acquisition.receiver_m is not None,
        sweeps=bool(acquisition.waveform._dechirp_hz_per_s),
        wide=_offset_turns(probes, tiling) > MOST_TURNS[precision] or comes_too_near(acquisition, tiling, precision),
        precision=precision,
        by_column=phasors(-2 * grid._own_range_m / acquisition.wavelength_m),
    )


def rough_cost_ns(probes: GeometryProbes, grid: Grid) -> float:
    """The time on one core, without making the work."""
    acquisition = probes.acquisition
    pixel_pulses = max(math.prod(grid.shape), 16) * int(probes.seen.max(initial=0))
    return PIXEL_PULSE_NS * pixel_pulses + SAMPLE_NS * acquisition.pulses * acquisition.per_pulse


def _range_a_pixel_m(probes: GeometryProbes, grid: Grid) -> Floats:
    """[2]: a row's and a column's worth of the largest terms in a range, before any of them cancel."""
    terms_m = np.abs(probes.steps_m) @ np.abs(probes.directions).transpose(0, 2, 1)
    return np.asarray(terms_m.max(axis=(0, 2), initial=0)[grid._sheet_axes])


def _tile_shape(probes: GeometryProbes, grid: Grid) -> tuple[int, int]:
    """Tiles that are short in range read less of each profile, and round less. They should be compact and full too."""
    range_m, sheet = _range_a_pixel_m(probes, grid), np.take(grid.shape, grid._sheet_axes)
    length_m = np.linalg.norm(probes.steps_m[:, grid._sheet_axes], axis=-1).max(axis=0, initial=0)

    def badness(shape: tuple[int, int]) -> float:
        used = np.minimum(shape, sheet)
        waste = np.prod(np.ceil(np.divide(sheet, shape))) * TILE_PIXELS / math.prod(sheet)
        return float((used @ range_m + np.hypot(*(used * length_m)) / 4) * waste**2)

    return min(TILE_SHAPES, key=badness)


def comes_too_near(acquisition: Acquisition, tiling: Tiling, precision: Precision) -> bool:
    """For float32 offsets. Among a tile's pixels, a range is the root of a small difference, which leaves −77 dB."""
    if precision != Precision.HIGH:
        return False
    centres_m, places_m = tiling.records["centre_m"], np.concatenate(antennas_m(acquisition))
    gaps_m = np.linalg.norm(places_m - np.clip(places_m, centres_m.min(axis=0), centres_m.max(axis=0)), axis=1)
    return bool(gaps_m.min() < 2 * tiling.records["radius_m"].max())


def _offset_turns(probes: GeometryProbes, tiling: Tiling) -> float:
    """The largest term of a pixel's phase relative to its tile's centre."""
    acquisition, grid, radius_m = probes.acquisition, tiling.grid, float(tiling.records["radius_m"].max())
    reach_m = radius_m
    if probes.seen.size and not isinstance(grid.terrain, np.ndarray):
        used = np.minimum(tiling.tile_shape, np.take(grid.shape, grid._sheet_axes))
        straight_m = (used - 1) @ _range_a_pixel_m(probes, grid) / 2
        reach_m = min(radius_m, straight_m + radius_m**2 / max(probes.ranges_m.min(), radius_m, 1e-12))
    return float(2 * reach_m / acquisition.wavelength_m)
