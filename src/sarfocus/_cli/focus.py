"""`sarfocus focus`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sarfocus._cli.messages import progress
from sarfocus._cli.results import check_native, pace, shown

if TYPE_CHECKING:
    from sarfocus._model.values import Floats


def focus(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Recordings. Several are stacked along pulses.")],
    output: Annotated[Path, Option("--output", "-o", metavar="IMAGE.h5", help="The image to write.")],
    algorithm: Annotated[str, Option(metavar="NAME", help="auto, or an algorithm such as chirp-scaling.")] = "auto",
    devices: Annotated[str, Option(metavar="LIST", help="auto, cpu, cuda or cuda:N.")] = "auto",
    precision: Annotated[str, Option(metavar="NAME", help="mixed or double.")] = "mixed",
    window: Annotated[str, Option(metavar="NAME", help="none, hann, hamming, taylor or kaiser:BETA.")] = "none",
    no_pad: Annotated[bool, Option("--no-pad", help="Keep the recording's shape, and let its edges wrap.")] = False,
    pulses: Annotated[str | None, Option(metavar="A:B", help="Only the pulses from A up to B.")] = None,
    x: Annotated[str | None, Option("--x", metavar="A:B:STEP", help="Ground grid, in metres, with --y.")] = None,
    y: Annotated[str | None, Option("--y", metavar="A:B:STEP", help="Ground grid, in metres, with --x.")] = None,
    angle: Annotated[str | None, Option(metavar="A:B:STEP", help="Polar grid, in degrees, with --range.")] = None,
    range: Annotated[str | None, Option(metavar="A:B[:STEP]", help="Polar or radar grid, in metres.")] = None,
    azimuth: Annotated[str | None, Option(metavar="A:B[:STEP]", help="Part of the radar grid, in metres.")] = None,
    terrain: Annotated[str | None, Option(metavar="METRES|FILE", help="One height, or one a pixel in a .npy.")] = None,
    like: Annotated[Path | None, Option(metavar="IMAGE", help="Use this image's grid.")] = None,
    zero_invalid: Annotated[bool, Option("--zero-invalid", help="Read NaN and infinite samples as zero.")] = False,
) -> None:
    """Focus a recording into a complex image."""
    from sarfocus._formats.files import read_echoes, read_image, write
    from sarfocus._formats.reading import naming
    from sarfocus._running.planning import plan

    echoes = read_echoes(inputs)
    heights, terrain_file = _terrain(terrain)
    check_native(output, [*inputs, *echoes._origin.files, *filter(None, (like, terrain_file))])
    grid = read_image(like).grid if like else None
    started = time.perf_counter()
    with naming(inputs[0]), progress("Focusing") as report:
        planned = plan(
            echoes,
            algorithm=algorithm,
            devices=devices,
            precision=precision,
            window=window,
            pad=not no_pad,
            pulses=pulses,
            grid=grid,
            x=x,
            y=y,
            angle=angle,
            range=range,
            azimuth=azimuth,
            terrain=heights,
            zero_invalid=zero_invalid,
        )
        image = planned(echoes.samples, progress=report)
    seconds = time.perf_counter() - started
    with progress("Writing"):
        write(image, output)
    assert image._provenance is not None
    rows, columns = image.grid.shape
    print(
        f"{shown(output)}: {rows} × {columns} pixels by {planned.algorithm} on {planned.devices} in "
        f"{pace(seconds, image._provenance.acquisition.duration_s)}"
    )


def _terrain(text: str | None) -> "tuple[float | Floats | None, Path | None]":
    """The heights that --terrain gives, and the file they came from."""
    from numpy.lib.format import open_memmap

    from sarfocus._formats.reading import parsing, reading
    from sarfocus._model.values import checked_array

    try:
        return None if text is None else float(text), None
    except ValueError:
        path = Path(str(text))
    # A memory map takes only .npy, and never a pickle.
    with reading(path), parsing("a .npy array of heights"):
        return checked_array("terrain", open_memmap(path, mode="r"), None, None), path
