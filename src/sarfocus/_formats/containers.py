"""The files that hold a described recording's samples, each opened as stored numbers [pulse, sample, component]."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sarfocus._formats.binary import channel_of_record, check_binary_keys, open_binary
from sarfocus._formats.hdf5 import open_hdf5
from sarfocus._formats.reading import chosen_variable, parsing, reading
from sarfocus._formats.sample_keys import BinaryKeys, SampleKeys
from sarfocus._formats.stacking import check_alike
from sarfocus._formats.stored import components, picked, transposed
from sarfocus._formats.tables import read_samples_table
from sarfocus._model.errors import InputError
from sarfocus._model.samples import Stored


def _open_npy(path: Path, keys: SampleKeys) -> Stored:
    with parsing("a NumPy file of numbers"):
        stored: Stored = components(np.lib.format.open_memmap(path, mode="r"))
    return stored


def _open_npz(path: Path, keys: SampleKeys) -> Stored:
    with parsing("a NumPy archive of numbers"), path.open("rb") as file:
        archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
        stored: Stored = components(archive[chosen_variable(keys.variable, archive.files)])
    return stored


def _open_matlab(path: Path, keys: SampleKeys) -> Stored:
    from sarfocus._formats.matlab import open_matlab

    return open_matlab(path, keys.variable)


def _open_hdf5(path: Path, keys: SampleKeys) -> Stored:
    return open_hdf5(path, keys.variable)


def _open_text(path: Path, keys: SampleKeys) -> Stored:
    stored: Stored = components(read_samples_table(path))
    return stored


_WITH_VARIABLES = {".npz": _open_npz, ".mat": _open_matlab, ".h5": _open_hdf5, ".hdf5": _open_hdf5}
_CONTAINERS = _WITH_VARIABLES | {".npy": _open_npy, ".txt": _open_text, ".csv": _open_text, ".tsv": _open_text}


def open_files(paths: Sequence[Path], keys: SampleKeys) -> list[Stored]:
    """The chosen channel of each file. Their pulses are alike."""
    if keys.channel >= keys.channels:
        raise InputError(f"There is no channel = {keys.channel} among channels = {keys.channels}. The first is 0.")
    parts: list[Stored] = []
    for path in paths:
        _check_keys(path, keys)
        with reading(path):
            parts.append(_open_file(path, keys))
            check_alike(parts[-1], parts[0], paths[0])
    return parts


def _check_keys(path: Path, keys: SampleKeys) -> None:
    """A key that a container would pass over is refused."""
    suffix = path.suffix.lower()
    if form := "WAV" if suffix == ".wav" else "Touchstone" if re.fullmatch(r"\.s\d+p|\.ts", suffix) else None:
        raise InputError(f"{path.name} is a {form} file, which is not supported. Save its samples as .npy or text.")
    if keys.variable is not None and suffix not in _WITH_VARIABLES:
        raise InputError(f"variable names an array in a .mat, .npz or .h5 file, which {path.name} is not. Remove it.")
    if suffix not in _CONTAINERS:
        check_binary_keys(keys)
    elif binary := [name for name in BinaryKeys.model_fields if name in keys.model_fields_set]:
        raise InputError(
            f"{binary[0]} is for plain binary, but {path.name} is read as a {suffix} file. Remove the key."
        )


def _open_file(path: Path, keys: SampleKeys) -> Stored:
    opener = _CONTAINERS.get(path.suffix.lower(), open_binary)
    stored = opener(path, keys)
    if keys.transpose:
        stored = transposed(stored)
    if 0 in stored.shape:
        raise InputError(f"The file has no pulses: its array is {stored.shape[0]} × {stored.shape[1]}. Save it again.")
    if keys.channels == 1:
        return stored
    by_pulse = keys.channel_layout == "pulse"
    if by_pulse and opener is open_binary and not keys.transpose:
        return channel_of_record(stored, keys)
    if (count := stored.shape[0 if by_pulse else 1]) % keys.channels:
        raise InputError(
            f"The file's {count} {keys.channel_layout}s do not divide among channels = {keys.channels}. "
            "Check channels and channel_layout."
        )
    channel = slice(keys.channel, None, keys.channels)
    return picked(stored, channel, slice(None)) if by_pulse else picked(stored, slice(None), channel)
