"""A measured track from a table of positions, local or geodetic, with one row a pulse or at a rate of its own."""

import difflib
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from sarfocus._formats.descriptions.geodesy import east_north_up_m, lever_offsets_m
from sarfocus._formats.descriptions.pulse_times import PulseTimes, TimingKeys, at_pulses, check_rounding
from sarfocus._formats.keys import FileName
from sarfocus._formats.reading import reading
from sarfocus._formats.tables import Column, read_table
from sarfocus._model.errors import InputError
from sarfocus._model.values import Floats

_LOCAL = ("x_m", "y_m", "z_m")
_GEODETIC = ("latitude_deg", "longitude_deg", "height_m")
_RECEIVER = ("rx_x_m", "rx_y_m", "rx_z_m")
_ATTITUDE = ("roll_deg", "pitch_deg", "yaw_deg")
_COLUMNS = (*_LOCAL, *_GEODETIC, *_RECEIVER, *_ATTITUDE, "time_s", "reference_range_m")
_METRES_A_DEGREE = 111_320.0


class NavigationKeys(TimingKeys):
    positions: FileName
    lever_arm_m: Annotated[list[float], Field(min_length=3, max_length=3)] | None = None


def read_navigation(
    path: Path, lever_arm_m: list[float] | None, times: PulseTimes | None, pulses: int, kept: slice, wavelength_m: float
) -> dict[str, Any]:
    """The fields of a `MeasuredTrack`. A table at its own rate need only cover the pulses that are `kept`."""
    with reading(path):
        columns = _read_columns(path, with_attitude=lever_arm_m is not None)
        _check_digits(columns, lever_arm_m, wavelength_m)
        by_row, origin = _antenna_rows(columns, lever_arm_m)
        rows = len(by_row["positions_m"])
        clock = columns.get("time_s")
        if clock is not None and times is not None and times.is_on_a_clock:
            by_row = at_pulses(by_row, clock, times, kept, wavelength_m)
        elif rows != pulses:
            raise InputError(
                f"The table has {rows} rows, but the recording has {pulses} pulses. Give one row a pulse; or else a "
                "column time_s, with prf_hz and first_pulse_time_s, or with pulse_times, in [track]."
            )
        elif clock is not None and times is not None:
            times.check_same_pace(clock)
        times_s = times.times_s if times else clock.values if clock else None
        return by_row | {"times_s": times_s, "origin": origin}


def _read_columns(path: Path, with_attitude: bool) -> dict[str, Column]:
    """The columns that are needed. Others may hold anything, unless they look like a slip for one that is absent."""
    table = read_table(path, _COLUMNS)
    found = set(table.names)
    position = _GEODETIC if found & set(_GEODETIC[:2]) and not found >= set(_LOCAL) else _LOCAL
    needed = [*position, *(_ATTITUDE if with_attitude else ()), *(_RECEIVER if found & set(_RECEIVER) else ())]
    optional = ["time_s", "reference_range_m"]
    absent = [name for name in (*needed, *optional, *_RECEIVER) if name not in found]
    for name in sorted(found - set(_COLUMNS)):
        without_unit = [each for each in absent if each.rsplit("_", 1)[0] == name]
        if meant := without_unit or difflib.get_close_matches(name, absent, n=1, cutoff=0.85):
            raise InputError(f"The column {name} is unknown. Did you mean {meant[0]}? If not, rename or remove it.")
    if missing := [name for name in needed if name not in found]:
        if missing[0] in position:
            rule = f"Positions need {', '.join(_LOCAL)}, or else {', '.join(_GEODETIC)}"
        elif missing[0] in _ATTITUDE:
            rule = f"lever_arm_m needs {', '.join(_ATTITUDE)}"
        else:
            rule = f"A receiver needs {', '.join(_RECEIVER)}"
        raise InputError(f"The table has no column {missing[0]}. {rule}.")
    return {name: table.named(name) for name in (*needed, *optional) if name in found}


def _check_digits(columns: dict[str, Column], lever_arm_m: list[float] | None, wavelength_m: float) -> None:
    metres_a_unit = {name: 1.0 for name in columns if name.endswith("_m")}
    if "latitude_deg" in columns:
        for name, limit in (("latitude_deg", 90), ("longitude_deg", 360)):
            if (worst := np.abs(columns[name].values).max()) > limit:
                raise InputError(f"{name} reaches {worst:g}, beyond {limit}. Give decimal degrees.")
        narrowing = np.cos(np.radians(columns["latitude_deg"].values[0]))
        metres_a_unit |= {"latitude_deg": _METRES_A_DEGREE, "longitude_deg": _METRES_A_DEGREE * narrowing}
    if lever_arm_m is not None:
        metres_a_unit |= dict.fromkeys(_ATTITUDE, float(np.radians(np.linalg.norm(lever_arm_m))))
    for name, metres in metres_a_unit.items():
        steps = np.diff(columns[name].values)
        # Equal steps, of a rail or of a constant, are exact however few their digits.
        if len(steps) and np.ptp(steps) > columns[name].last_digit() / 2:
            check_rounding(columns[name], metres, wavelength_m)


def _antenna_rows(
    columns: dict[str, Column], lever_arm_m: list[float] | None
) -> tuple[dict[str, Floats], Floats | None]:
    """The track's fields for each row, and its origin.

    The lever arm is added here, before any interpolation, so that no angle is interpolated across 360°.
    """

    def stacked(names: tuple[str, ...]) -> Floats:
        return np.stack([columns[name].values for name in names], axis=1)

    is_local = _LOCAL[0] in columns
    places = stacked(_LOCAL if is_local else _GEODETIC)
    offsets_m = lever_offsets_m(np.array(lever_arm_m), stacked(_ATTITUDE)) if lever_arm_m else np.zeros_like(places)
    origin = None if is_local else np.array([*places[0, :2], 0.0])
    by_row = {"positions_m": places + offsets_m if origin is None else east_north_up_m(places, origin, offsets_m)}
    if _RECEIVER[0] in columns:
        by_row["receiver_positions_m"] = stacked(_RECEIVER)
    if "reference_range_m" in columns:
        by_row["reference_range_m"] = columns["reference_range_m"].values
    return by_row, origin
