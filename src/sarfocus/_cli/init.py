"""`sarfocus init`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sarfocus._cli.results import shown
from sarfocus._model.errors import InputError

# Each has its templates/KIND.toml.
_KINDS = ("pulsed", "compressed", "fmcw", "stepped", "touchstone", "wav", "scene")


def init(
    kind: Annotated[str, Argument(metavar="KIND", help=f"{', '.join(_KINDS)}.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.toml", help="The file to write; by default KIND.toml.")
    ] = None,
) -> None:
    """Write a commented description to fill in."""
    import shlex
    from importlib.resources import files

    from sarfocus._formats.output import replacing
    from sarfocus._formats.reading import suggestion

    if (kind := kind.lower()) not in _KINDS:
        raise InputError(f"There is no kind {kind!r}. {suggestion(kind, _KINDS)}")
    path = output or Path(f"{kind}.toml")
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: A description's name must end in .toml.")
    if os.path.lexists(path):
        raise InputError(f"{path}: The file exists, and init never replaces one. Choose another name with -o.")
    with replacing(path) as temporary:
        temporary.write_bytes(files(__package__).joinpath("templates", f"{kind}.toml").read_bytes())
    name = shlex.quote(shown(path))
    command = f"simulate {name} -o echoes.h5" if kind == "scene" else f"info {name}"
    print(f"{shown(path)}: replace its example values, then run: sarfocus {command}")
