"""What the commands give: text on standard output, and output files, whose names are checked before any work."""

import json
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sarfocus._host.suffixes import GEOTIFF_SUFFIXES, SICD_SUFFIXES
from sarfocus._model.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
_STANDARD_SUFFIXES = (*GEOTIFF_SUFFIXES, *SICD_SUFFIXES, ".cphd")
_OTHER_SUFFIXES = (*_PICTURE_SUFFIXES, *_STANDARD_SUFFIXES, ".toml", ".npy", ".npz", ".mat", ".csv", ".txt")


def print_json(facts: Mapping[str, object]) -> None:
    print(json.dumps(facts, indent=2, allow_nan=False))


def shown(path: Path | str) -> str:
    """A file's name as text that can be printed and drawn, whatever its bytes."""
    return typer.format_filename(path)


def as_typed(*words: Path | str) -> str:
    """Words of a command line, quoted for the user's shell. That of Windows knows only double quotes."""
    if sys.platform == "win32":
        from subprocess import list2cmdline

        return list2cmdline(map(shown, words))
    return shlex.join(map(shown, words))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def pace(seconds: float, recording_s: float | None) -> str:
    """A time, and how it compares with the time that the radar took to record."""
    if recording_s is None:
        return f"{seconds:.3g} s"
    return f"{seconds:.3g} s, {recording_s / seconds:.3g} times the radar's own pace (it took {recording_s:.3g} s)"


def check_native(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that cannot be written, or whose name promises another format than HDF5."""
    from sarfocus._formats.output import check_output

    check_output(path, inputs)
    if path.suffix.lower() in _OTHER_SUFFIXES:
        hint = " sarfocus show then draws a picture." if path.suffix.lower() in _PICTURE_SUFFIXES else ""
        raise InputError(f"{path}: The output is HDF5, not {path.suffix}. Choose a name that ends in .h5.{hint}")


def check_picture(path: Path, inputs: Iterable[Path]) -> None:
    from sarfocus._formats.output import check_output

    check_output(path, inputs)
    if path.suffix.lower() not in _PICTURE_SUFFIXES:
        raise InputError(f"{path}: A picture's name must end in one of {', '.join(_PICTURE_SUFFIXES)}.")


def save_picture(figure: "Figure", path: Path) -> None:
    from sarfocus._formats.output import replacing

    with replacing(path) as temporary:
        figure.savefig(temporary)
