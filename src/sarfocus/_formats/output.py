"""Output that is whole or absent, and never harms an input or an older file."""

import os
import secrets
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from sarfocus._formats.reading import FileError, naming
from sarfocus._host.inputs import committing
from sarfocus._model.errors import InputError

PathName: TypeAlias = str | os.PathLike[str]
_TRIES, _BETWEEN_TRIES_S = 20, 0.1


def checked_path(name: str, path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{name} must be a path, but it is of type {type(path).__name__}.")
    return Path(path)


def real_path(path: PathName) -> Path:
    """As `Path.resolve`, which before Python 3.13 raises RuntimeError for a link that leads to itself."""
    return Path(os.path.realpath(path))


def check_folder(path: Path) -> None:
    if os.path.lexists(path) and not path.is_dir():
        raise InputError(f"{path}: It is a file, where a folder is needed. Choose another for the results.")


def check_output(path: PathName, inputs: Iterable[PathName] = ()) -> None:
    """Refuse, before any work is done, an output that is one of the inputs or that cannot be written."""
    target = real_path(path)
    with _writing(Path(path)), naming(Path(path)):
        if target.is_dir():
            raise InputError("The output is a folder. Name a file in it.")
        if not target.parent.is_dir():
            raise InputError(f"The folder {target.parent} does not exist. Make it, or choose another output.")
        if target.exists():
            if not target.is_file():
                raise InputError("The output is a pipe or a device. Name a file.")
            for source in inputs:
                with suppress(OSError):
                    if target.samefile(source):
                        raise InputError("The output is one of the inputs, which would be lost. Choose another name.")
            if not os.access(target, os.W_OK):
                raise InputError("The output exists and is read-only. Remove it, or choose another name.")
        if not os.access(target.parent, os.W_OK | os.X_OK):
            raise InputError(f"The folder {target.parent} cannot be written to. Choose another output.")


@contextmanager
def replacing(path: PathName) -> Iterator[Path]:
    """An empty sibling of `path`, with the same suffix, that takes its place if the block ends well and else goes."""
    check_output(path)
    target = real_path(path)
    temporary = target.with_name(f".sarfocus-{secrets.token_hex(6)}{Path(path).suffix}")
    with _writing(Path(path)):
        try:
            temporary.touch(exist_ok=False)
            yield temporary
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            with committing():
                _replace(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)


def _replace(temporary: Path, target: Path) -> None:
    """Windows replaces no file that is open, as one often is for a moment in a browser or a virus scanner."""
    for _ in range(_TRIES):
        try:
            temporary.replace(target)
            return
        except PermissionError:
            if sys.platform != "win32":
                raise
        time.sleep(_BETWEEN_TRIES_S)
    raise FileError(
        f"{target}: The output cannot be replaced while a program has it open, or holds an image or echoes that were "
        "read from it. Close that, or choose another name. Nothing was changed."
    )


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error).partition(". ")[0]
        raise FileError(
            f"{path}: The output cannot be written: {cause}. Make room, or choose another place. Nothing was changed."
        ) from error
