"""An FMCW radar on a rail images nails in a board, from two metres."""

from pathlib import Path

from sarfocus._cli.demos.folder import claimed
from sarfocus._cli.demos.steps import announce, point_at, simulate_copy
from sarfocus._cli.focus import focus
from sarfocus._cli.measure import measure
from sarfocus._cli.show import show

_FILES = ("rail.toml", "rail-echoes.h5", "rail-image.h5", "rail.png")
_AZIMUTH, _RANGE = "0.5:1.5:0.001", "1.3:2.8:0.004"


def run(folder: Path) -> None:
    with claimed(folder, *_FILES) as (scene, echoes, image, picture):
        simulate_copy(scene, echoes)
        announce("focus", echoes, f"--azimuth={_AZIMUTH}", f"--range={_RANGE}", "--window=taylor", "-o", image)
        focus([echoes], str(image), azimuth=_AZIMUTH, range=_RANGE, window="taylor")
        announce("show", image, "-o", picture)
        show(image, picture)
        announce("measure", image, "--points=3")
        measure(image, most=3)
    point_at(picture, scene)
