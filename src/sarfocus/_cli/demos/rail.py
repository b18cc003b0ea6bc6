"""An FMCW radar on a rail images nails in a board, from two metres."""

from pathlib import Path

from sarfocus._cli.demos.folder import claimed
from sarfocus._cli.demos.steps import focus_show_and_measure, point_at, simulate_copy

_FILES = ("rail.toml", "rail-echoes.h5", "rail-image.h5", "rail.png")
_AZIMUTH, _RANGE = "0.5:1.5:0.001", "1.3:2.8:0.004"


def run(folder: Path) -> None:
    with claimed(folder, *_FILES) as (scene, echoes, image, picture):
        simulate_copy(scene, echoes)
        focus_show_and_measure(echoes, image, picture, azimuth=_AZIMUTH, range=_RANGE, window="taylor")
    point_at(picture, scene)
