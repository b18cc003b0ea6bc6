"""`sarfocus simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sarfocus._cli.messages import progress
from sarfocus._cli.results import check_native, shown


def simulate(
    path: Annotated[Path, Argument(metavar="SCENE.toml", help="A radar, its track and its targets.")],
    output: Annotated[Path, Option("--output", "-o", metavar="ECHOES.h5", help="The echoes to write: .h5 or .cphd.")],
) -> None:
    """Simulate the echoes of point targets."""
    from sarfocus._formats.files import write
    from sarfocus._formats.output import check_output
    from sarfocus._formats.reading import naming
    from sarfocus._formats.scene import read_scene
    from sarfocus._simulation.points import simulate_points

    scene = read_scene(path)
    if output.suffix.lower() == ".cphd":
        from sarfocus._formats.cphd_writing import check_writable

        check_output(output, scene.origin.files)
        with naming(path):
            check_writable(scene.acquisition)
    else:
        check_native(output, [path, *scene.origin.files])
    with naming(path), progress("Simulating") as report:
        echoes = simulate_points(scene, report)
    with progress("Writing"):
        write(echoes, output)
    acquisition, count = scene.acquisition, len(scene.targets)
    print(
        f"{shown(output)}: {acquisition.pulses} pulses × {acquisition.per_pulse} samples of {count} "
        f"target{'' if count == 1 else 's'}"
    )
