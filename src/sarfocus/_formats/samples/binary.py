"""Plain binary samples, memory-mapped."""

from pathlib import Path
from typing import Any

import numpy as np

from sarfocus._formats.arrays.mapping import file_array
from sarfocus._formats.arrays.stored import Grouped, picked
from sarfocus._formats.samples.sample_keys import SampleKeys
from sarfocus._model.errors import InputError
from sarfocus._model.samples import Stored


def check_binary_keys(keys: SampleKeys) -> None:
    if keys.dtype is None or keys.per_pulse is None:
        raise InputError('[samples] names plain binary, which needs dtype and per_pulse, such as "<i2" and 256.')
    _number_type(keys)
    members = _members(keys)
    if keys.per_pulse * keys.channels % members:
        raise InputError(
            f'With iq_order = "{keys.iq_order}", a pulse holds groups of {members} samples, but per_pulse × channels '
            f"is {keys.per_pulse * keys.channels}. Check them."
        )
    if keys.transpose and (members > 1 or keys.pulse_header_bytes or keys.pulse_footer_bytes):
        raise InputError("With transpose, a pulse is not stored in one piece, so it has no header, footer or groups.")
    if members == 4 and keys.channels > 1 and "channel_layout" not in keys.model_fields_set:
        raise InputError('Set channel_layout. A capture card with one lane for each receiver writes "sample".')


def _members(keys: SampleKeys) -> int:
    """How many samples give their I before the first gives its Q."""
    return {"iiqq": 2, "iiiiqqqq": 4}.get(keys.iq_order, 1)


def _number_type(keys: SampleKeys) -> np.dtype[Any]:
    """The type of one I or Q."""
    spelling = keys.dtype or ""
    try:
        # A name without a width, such as "int", differs from machine to machine.
        dtype = np.dtype(spelling) if spelling.lstrip("<>=|").isalnum() and spelling[-1].isdigit() else None
    except (TypeError, ValueError):
        dtype = None
    if dtype is None or dtype.kind not in "iufc" or dtype.itemsize > (16 if dtype.kind == "c" else 8):
        raise InputError(
            f'dtype = {spelling!r} is no type of number with a width. Write, for example, "u1", "<i2", ">i2" or "<f4": '
            "the digit counts bytes, and > is big-endian."
        )
    if dtype.kind == "c" and keys.iq_order not in ("iq", "qi"):
        raise InputError(f'A complex dtype holds I and Q itself, so iq_order cannot be "{keys.iq_order}".')
    return np.zeros(0, dtype).real.dtype


def open_binary(path: Path, keys: SampleKeys) -> Stored:
    """[row, column, component], as other containers hold them: before any transposition, and with every channel."""
    assert keys.per_pulse is not None
    dtype, components = _number_type(keys), 1 if keys.iq_order == "real" else 2
    width = keys.per_pulse * keys.channels
    sample_bytes = width * components * dtype.itemsize
    pulse_bytes = keys.pulse_header_bytes + sample_bytes + keys.pulse_footer_bytes
    size = path.stat().st_size - keys.header_bytes
    if size <= 0:
        raise InputError(f"The file has no pulses after its header of {keys.header_bytes} bytes. Check header_bytes.")
    pulses, leftover = divmod(size, pulse_bytes)
    if leftover:
        raise InputError(
            f"The file holds {pulses} pulses of {pulse_bytes} bytes, with {leftover} bytes left over. It is cut short, "
            "or dtype, per_pulse, iq_order, channels or the size of a header is wrong."
        )
    records = file_array(path, np.uint8, keys.header_bytes, (pulses, pulse_bytes))
    numbers = records[:, keys.pulse_header_bytes :][:, :sample_bytes].view(dtype)
    if (members := _members(keys)) > 1:
        return Grouped(numbers.reshape(pulses, -1, 2, members))
    rows = pulses
    if keys.transpose:
        rows = width if keys.channel_layout == "sample" else keys.per_pulse
    return numbers.reshape(rows, -1, components)[..., :: -1 if keys.iq_order == "qi" else 1]


def channel_of_record(stored: Stored, keys: SampleKeys) -> Stored:
    """One channel of pulses that each hold the samples of every channel in turn, under one header."""
    assert keys.per_pulse is not None
    return picked(stored, slice(None), slice(keys.channel * keys.per_pulse, (keys.channel + 1) * keys.per_pulse))
