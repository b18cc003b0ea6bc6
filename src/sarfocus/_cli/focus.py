"""`sarfocus focus`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sarfocus._cli.messages import progress
from sarfocus._cli.options import Channel, PhaseSign
from sarfocus._cli.results import check_native
from sarfocus._model.errors import InputError

if TYPE_CHECKING:
    from sarfocus._model.values import Floats

_WAYS = "auto, resident, streamed, shared, split, scratch or strips."


def focus(
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Recordings. Several are stacked, or are a batch.")
    ],
    output: Annotated[str, Option("--output", "-o", metavar="IMAGE.h5", help="The image, or FOLDER/ for a batch.")],
    algorithm: Annotated[str, Option(metavar="NAME", help="auto, or an algorithm such as chirp-scaling.")] = "auto",
    devices: Annotated[str, Option(metavar="LIST", help="auto, cpu, cuda, cuda:N, or as cuda:0,cpu.")] = "auto",
    precision: Annotated[str, Option(metavar="NAME", help="mixed or double.")] = "mixed",
    window: Annotated[str, Option(metavar="NAME", help="none, hann, hamming, taylor or kaiser:BETA.")] = "none",
    no_pad: Annotated[bool, Option("--no-pad", help="Keep the recording's shape, and let its edges wrap.")] = False,
    autofocus: Annotated[
        bool, Option("--autofocus", help="Find a phase error along the pulses, and remove it.")
    ] = False,
    detail: Annotated[
        str | None, Option(metavar="auto|MASK", help="Full resolution only at targets, or by a .npy of levels.")
    ] = None,
    pulses: Annotated[str | None, Option(metavar="A:B", help="Only the pulses from A up to B.")] = None,
    x: Annotated[str | None, Option("--x", metavar="A:B:STEP", help="Ground grid, in metres, with --y.")] = None,
    y: Annotated[str | None, Option("--y", metavar="A:B:STEP", help="Ground grid, in metres, with --x.")] = None,
    angle: Annotated[str | None, Option(metavar="A:B:STEP", help="Polar grid, in degrees, with --range.")] = None,
    range: Annotated[str | None, Option(metavar="A:B[:STEP]", help="Polar or radar grid, in metres.")] = None,
    azimuth: Annotated[str | None, Option(metavar="A:B[:STEP]", help="Part of the radar grid, in metres.")] = None,
    terrain: Annotated[
        str | None, Option(metavar="METRES|FILE", help="A height, a GeoTIFF, or a .npy of heights.")
    ] = None,
    like: Annotated[Path | None, Option(metavar="IMAGE", help="Use this image's grid.")] = None,
    channel: Channel = None,
    phase_sign: PhaseSign = None,
    zero_invalid: Annotated[bool, Option("--zero-invalid", help="Read NaN and infinite samples as zero.")] = False,
    way: Annotated[str, Option(metavar="NAME", help=_WAYS)] = "auto",
    memory: Annotated[str | None, Option(metavar="SIZE", help="The most of the host's memory, as in 2GB.")] = None,
    gpu_memory: Annotated[str | None, Option(metavar="SIZE", help="The most of each GPU's memory.")] = None,
    scratch: Annotated[Path | None, Option(metavar="FOLDER", help="For scratch space. Else the output's.")] = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask scheduler's workers.")] = None,
) -> None:
    """Focus a recording into a complex image, or each of several into a folder."""
    from sarfocus._cli.batch import Batch
    from sarfocus._cli.focusing import Focusing
    from sarfocus._formats.files import read_echoes, read_image

    target = Path(output)
    is_batch = target.is_dir() or str(output).endswith(("/", os.sep))
    heights, terrain_file = read_terrain(terrain)
    mask_file = None if detail in (None, "auto") else Path(str(detail))
    also_read = [each for each in (like, terrain_file, mask_file) if each]
    options = {
        "algorithm": algorithm,
        "devices": devices,
        "precision": precision,
        "window": window,
        "pad": not no_pad,
        "autofocus": autofocus,
        "detail": _mask(mask_file) if mask_file else detail,
        "pulses": pulses,
        "like": read_image(like) if like else None,
        "x": x,
        "y": y,
        "angle": angle,
        "range": range,
        "azimuth": azimuth,
        "terrain": heights,
        "zero_invalid": zero_invalid,
        "way": way,
        "memory": memory,
        "gpu_memory": gpu_memory,
        "scratch": scratch or (target if is_batch else target.resolve().parent),
        "cluster": cluster,
    }
    if is_batch:
        with progress("Focusing") as report:
            Batch(target, options, also_read, {"channel": channel, "phase_sign": phase_sign}).run(inputs, report)
        return
    echoes = read_echoes(inputs, channel=channel, phase_sign=phase_sign)
    check_native(target, [*inputs, *echoes._origin.files, *also_read])
    with progress("Focusing") as report:
        account = Focusing(inputs[0], echoes, target, options).run(report)
    print(account)


def _mask(path: Path) -> "Floats":
    from numpy.lib.format import open_memmap

    from sarfocus._algorithms.detection import checked_mask
    from sarfocus._formats.reading import parsing, reading

    if not path.exists():
        raise InputError(f"--detail takes auto or a .npy file of levels, and there is no file {path}.")
    with reading(path), parsing("a .npy array of levels"):
        return checked_mask(open_memmap(path, mode="r"))


def read_terrain(text: str | None) -> "tuple[float | Floats | Path | None, Path | None]":
    """The heights that --terrain gives, and the file they came from."""
    from numpy.lib.format import open_memmap

    from sarfocus._formats.reading import parsing, reading
    from sarfocus._model.values import checked_array

    try:
        return None if text is None else float(text), None
    except ValueError:
        path = Path(str(text))
    if path.suffix.lower() in (".tif", ".tiff"):
        return path, path
    # A memory map takes only .npy, and never a pickle.
    with reading(path), parsing("a .npy array of heights"):
        return checked_array("terrain", open_memmap(path, mode="r"), None, None), path
