"""An aircraft circles seven points on a bumpy path, which back-projection follows exactly."""

from pathlib import Path

import numpy as np

from sarfocus._cli.demos.folder import claimed
from sarfocus._cli.demos.steps import focus_show_and_measure, point_at, simulate_copy
from sarfocus._formats.output import replacing

_FILES = ("spotlight.toml", "spotlight-track.csv", "spotlight-echoes.h5", "spotlight-image.h5", "spotlight.png")
_X, _Y = "-22:22:0.1", "-12:14:0.1"
_PULSES, _RADIUS_M, _HEIGHT_M, _ARC_DEG = 600, 7000.0, 5000.0, 4.0


def run(folder: Path) -> None:
    with claimed(folder, *_FILES) as (scene, track, echoes, image, picture):
        _write_track(track)
        simulate_copy(scene, echoes)
        focus_show_and_measure(echoes, image, picture, x=_X, y=_Y, window="hann")
    point_at(picture, scene)


def _write_track(path: Path) -> None:
    along = np.linspace(-0.5, 0.5, _PULSES)
    bearing, radius_m = np.radians(_ARC_DEG) * along, _RADIUS_M + 4 * np.sin(9 * along)
    x, y, z = radius_m * np.sin(bearing), -radius_m * np.cos(bearing), _HEIGHT_M + 3 * np.cos(14 * along)
    with replacing(path) as temporary:
        table = np.stack([x, y, z, np.hypot(radius_m, z)], axis=1)
        np.savetxt(temporary, table, "%.6f", ",", header="x_m,y_m,z_m,reference_range_m", comments="")
