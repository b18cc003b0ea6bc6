"""A C-band satellite passes over nine points."""

import time
from pathlib import Path

from sarfocus._cli.demos.folder import claimed
from sarfocus._cli.demos.steps import announce, point_at, simulate_copy
from sarfocus._cli.measure import measure
from sarfocus._cli.messages import progress
from sarfocus._cli.results import pace, shown
from sarfocus._cli.show import show
from sarfocus._formats.files import read_echoes, write
from sarfocus._running.planning import plan

_FILES = ("stripmap.toml", "stripmap-echoes.h5", "stripmap-image.h5", "stripmap.png", "stripmap-cuts.png")


def run(folder: Path) -> None:
    with claimed(folder, *_FILES) as (scene, echoes, image, picture, cuts):
        simulate_copy(scene, echoes)
        announce("focus", echoes, "-o", image)
        _focus_twice(echoes, image)
        announce("show", image, "-o", picture)
        show(image, picture)
        announce("measure", image, "-o", cuts)
        measure(image, cuts)
    print("In theory the broadening is 1.000, the PSLR -13.26 dB and the ISLR -10.16 dB.")
    point_at(picture, scene)


def _focus_twice(source: Path, output: Path) -> None:
    echoes = read_echoes(source)
    started = time.perf_counter()
    with progress("Focusing") as report:
        planned = plan(echoes)
        image = planned(echoes.samples, progress=report)
    first_done = time.perf_counter()
    image = planned(echoes.samples, out=image.pixels)
    seconds = time.perf_counter() - first_done
    write(image, output)
    acquisition, (rows, columns) = echoes._acquisition, image.grid.shape
    assert acquisition.duration_s is not None
    millions = acquisition.pulses * acquisition.per_pulse / 1e6
    print(f"{shown(output)}: {rows} × {columns} pixels by {planned.algorithm} on {planned.devices}")
    print(f"First call, with planning and any compiling: {first_done - started:.3g} s")
    print(f"Second call, warm: {pace(seconds, acquisition.duration_s)}")
    print(
        f"That is {millions / seconds:.3g} million samples a second, "
        f"against the radar's {millions / acquisition.duration_s:.3g}."
    )
