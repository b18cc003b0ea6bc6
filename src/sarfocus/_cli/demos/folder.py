"""A demo's folder, in which it replaces only what a demo wrote and nobody has changed since."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sarfocus._formats.output import check_folder, check_output, replacing
from sarfocus._model.errors import InputError

_RECORD = ".sarfocus-demo"


@contextmanager
def claimed(folder: Path, *names: str) -> Iterator[list[Path]]:
    """The paths of these files, free to be written. What is there afterwards is recorded as the demo's own."""
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    record, paths = folder / _RECORD, [folder / name for name in names]
    own = record.read_text(encoding="utf-8", errors="replace").splitlines() if record.exists() else []
    for path in paths:
        check_output(path)
        if path.is_symlink() or (path.exists() and _entry(path) not in own):
            raise InputError(
                f"{path}: The demo would replace this file, which it did not write or which has changed since. "
                "Move it, or choose another folder with -o."
            )
    try:
        yield paths
    finally:
        others = [entry for entry in own if entry.partition("  ")[2] not in names]
        with replacing(record) as temporary:
            entries = others + [_entry(path) for path in paths if path.exists()]
            temporary.write_text("".join(f"{entry}\n" for entry in entries), encoding="utf-8")


def _entry(path: Path) -> str:
    """A line of the record: the file's hash and its name."""
    with path.open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.name}"
