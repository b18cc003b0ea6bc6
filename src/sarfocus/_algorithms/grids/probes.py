"""How the pulses see a few pixels spread over a grid: enough to judge its resolution, its ambiguities and its cost."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sarfocus._model.acquisition import Acquisition
from sarfocus._model.grids import Grid, spacing
from sarfocus._model.placement import pixel_points_m
from sarfocus._model.scene import legs_m, pulses_in_beam
from sarfocus._model.sight import beam_limits
from sarfocus._model.values import Floats

_PULSES = 33
_FREQUENCIES = 9
_NUDGE = 0.01
_TO_THE_RIM = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, -1, 0]])


@dataclass(frozen=True, eq=False)
class GeometryProbes:
    """Probes are the pixels, of a coarse lattice with the grid's corners, that any pulse sees. There may be none.

    points_m: [probe, 3]. steps_m: [probe, axis, 3], to the next pixel along each axis.
    seen: [probe], how many pulses see each. pulses: [probe, look], some of them, evenly spread.
    ranges_m: [probe, look]. directions: [probe, look, 3], the gradient of the range.
    """

    acquisition: Acquisition
    points_m: Floats
    steps_m: Floats
    seen: NDArray[np.intp]
    pulses: NDArray[np.intp]
    ranges_m: Floats
    directions: Floats

    def cycles_a_pixel(self) -> Floats:
        """[probe, axis, look × frequency]: the spatial frequencies that make up the image of a point."""
        acquisition = self.acquisition
        band_hz = acquisition.centre_hz + np.linspace(-0.5, 0.5, _FREQUENCIES) * acquisition.bandwidth_hz
        gained_m = self.steps_m @ self.directions.transpose(0, 2, 1)
        cycles = gained_m[..., None] * band_hz * 2 / acquisition.waveform.wave_speed_m_per_s
        return np.asarray(cycles.reshape(*self.steps_m.shape[:2], _PULSES * _FREQUENCIES))


def probe_geometry(acquisition: Acquisition, grid: Grid) -> GeometryProbes:
    """For an anchored grid."""
    limited = beam_limits(acquisition, grid)
    # A probe in a beam costs a visit to every pulse.
    count = 3 if limited and acquisition.pulses > 4096 else 5
    count = 3 if len(grid.shape) == 3 else count
    indices = np.meshgrid(*(np.linspace(0, n - 1, count).round().astype(np.intp) for n in grid.shape), indexing="ij")
    heights_m = None if grid.terrain is None else np.broadcast_to(grid.terrain, grid.shape)[*indices].ravel()
    coordinates = np.array([axis[index].ravel() for axis, index in zip(grid.axes, indices, strict=True)])
    nudges = np.diag([_NUDGE * spacing(axis) for axis in grid.axes])
    points, *nudged = (
        pixel_points_m(grid, acquisition, [*(coordinates.T + each).T], heights_m) for each in (0, *nudges)
    )
    steps_m = np.stack([(each - points) / _NUDGE for each in nudged], axis=1)

    everything = np.arange(acquisition.pulses)
    in_beam = [pulses_in_beam(acquisition, point, one_prf=True) if limited else everything for point in points]
    seen = np.array([len(each) for each in in_beam])
    spread = [_looks(acquisition, point, each) for point, each in zip(points, in_beam, strict=True) if len(each)]
    pulses = np.array(spread, np.intp).reshape(-1, _PULSES)
    points, steps_m = points[seen > 0], steps_m[seen > 0]
    return GeometryProbes(
        acquisition, points, steps_m, seen[seen > 0], pulses, *sight_lines(acquisition, points, pulses)
    )


def _looks(acquisition: Acquisition, point_m: Floats, pulses: NDArray[np.intp]) -> NDArray[np.intp]:
    """Some of these pulses, evenly spread. Of a wider aperture than a path: its rim, the nearest, and a fair draw."""
    if acquisition.is_one_path:
        return np.asarray(pulses[np.linspace(0, len(pulses) - 1, _PULSES).round().astype(np.intp)])
    drawn = pulses[np.random.default_rng(0).permutation(len(pulses))[:4096]]
    sights_m = acquisition.phase_centre_m[drawn] - point_m
    reaches_m = sights_m @ _TO_THE_RIM.T
    extremes = drawn[[*reaches_m.argmin(axis=0), *reaches_m.argmax(axis=0), np.vecdot(sights_m, sights_m).argmin()]]
    return np.resize(np.r_[extremes, drawn], _PULSES)


def sight_lines(acquisition: Acquisition, points: Floats, pulses: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The range [point, look] of points [point, 3] from pulses [point, look] or [look], and its gradient [..., 3]."""
    paths_m = legs_m(acquisition, points, pulses)
    lengths_m = np.linalg.norm(paths_m, axis=-1)
    return lengths_m.mean(axis=0), (paths_m / np.maximum(lengths_m, 1e-12)[..., None]).mean(axis=0)
