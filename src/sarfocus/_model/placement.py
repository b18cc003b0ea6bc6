"""Where a grid's pixels lie in space."""

from dataclasses import replace

import numpy as np

from sarfocus._model.acquisition import Acquisition
from sarfocus._model.grids import Grid, GroundGrid, PolarGrid, RadarGrid
from sarfocus._model.tracks import ArmTrack
from sarfocus._model.values import Floats


def anchored(grid: Grid, acquisition: Acquisition) -> Grid:
    """The grid with what it left to the track filled in: the terrain's height and a polar grid's centre."""
    if grid.terrain is None:
        grid = replace(grid, terrain=acquisition.track.terrain_height_m)
    if isinstance(grid, PolarGrid) and grid.centre_m is None:
        ends = acquisition.phase_centre_m[[0, -1], :2]
        grid = replace(grid, centre_m=np.zeros(2) if isinstance(acquisition.track, ArmTrack) else ends.mean(axis=0))
    return grid


def points_m(
    grid: Grid, acquisition: Acquisition, first: float | Floats, second: float | Floats, height_m: float | Floats
) -> Floats:
    """[..., 3]: x, y, z at these coordinates along an anchored grid's first and second axes, broadcast together."""
    if isinstance(grid, RadarGrid):
        return acquisition.line.points_m(first, second, height_m)
    if isinstance(grid, GroundGrid):
        x, y = second, first
    else:
        assert grid.centre_m is not None
        angle = np.radians(first)
        x, y = grid.centre_m[0] + second * np.sin(angle), grid.centre_m[1] + second * np.cos(angle)
    return np.stack(np.broadcast_arrays(x, y, height_m), axis=-1).astype(np.float64)
