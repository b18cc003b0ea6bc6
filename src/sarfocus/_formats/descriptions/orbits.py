"""An orbit from Earth-fixed state vectors, in a table or in one of ESA's Earth Explorer files (.EOF)."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, TypeAlias
from xml.etree import ElementTree

import numpy as np
from pydantic import BeforeValidator

from sarfocus._formats.descriptions.pulse_times import TimingKeys, check_rounding
from sarfocus._formats.keys import FileName
from sarfocus._formats.products.orbit_fit import fitted_orbit, within_orbit
from sarfocus._formats.reading import check_size, naming, parsing, reading
from sarfocus._formats.tables import Column, Table, read_table
from sarfocus._formats.utc import is_utc, nanosecond_text, utc_seconds
from sarfocus._model.errors import InputError
from sarfocus._model.orbit import Orbit
from sarfocus._model.values import Floats

_POSITION, _VELOCITY = ("x_m", "y_m", "z_m"), ("vx_m_per_s", "vy_m_per_s", "vz_m_per_s")
_CLOCKS = ("time_s", "time_utc", "utc")

Moment: TypeAlias = Annotated[
    Decimal, BeforeValidator(lambda value: utc_seconds(str(value) if isinstance(value, date) else f"{value!s:.80}"))
]


class OrbitKeys(TimingKeys):
    orbit: FileName
    epoch_utc: Moment | None = None


@dataclass(frozen=True)
class StateVectors:
    """times_s: since 1970 if they are `in_utc`, and else as the table has them. columns: x, y, z and any velocities."""

    path: Path
    times_s: list[Decimal]
    in_utc: bool
    columns: list[Column]

    def orbit(self, start_s: Decimal, pulses_s: Floats, kept: slice, wavelength_m: float, in_part: bool) -> Orbit:
        """For pulses at `pulses_s` since `start_s`. The vectors need only cover those that are `kept`.

        If they are focused only `in_part`, that part is judged when it is focused.
        """
        rows_s = np.array([float(each - start_s) for each in self.times_s])
        vectors = np.stack([column.values for column in self.columns], axis=1)
        with naming(self.path):
            if np.abs(rows_s).min() > 3600 + pulses_s[-1] and not rows_s.min() < 0 < rows_s.max():
                first, last, start = (self._shown(each) for each in (min(self.times_s), max(self.times_s), start_s))
                raise InputError(
                    f"The orbit runs from {first} to {last}, and the pulses start at {start}. Give the orbit of this "
                    "pass. If seconds count from another moment, say which with epoch_utc in [track]."
                )
            kept = within_orbit(rows_s, pulses_s, kept) if in_part else kept
            orbit = fitted_orbit(rows_s, vectors, pulses_s, kept, wavelength_m)
            for column in self.columns[:3]:
                check_rounding(column, 1.0, wavelength_m)
        return orbit

    def _shown(self, time_s: Decimal) -> str:
        return nanosecond_text(round(time_s, 0))[:19] if self.in_utc and 0 <= time_s < 1e11 else f"{time_s:.3f} s"


def read_state_vectors(path: Path) -> StateVectors:
    with reading(path):
        with path.open("rb") as file:
            is_xml = file.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
        table = _earth_explorer_table(path) if is_xml else read_table(path, (*_CLOCKS, *_POSITION, *_VELOCITY))
        clock = next((name for name in _CLOCKS if name in table.names), _CLOCKS[0])
        names = (*_POSITION, *(_VELOCITY if set(_VELOCITY) & set(table.names) else ()))
        if missing := [name for name in (clock, *names) if table.names.count(name) != 1]:
            raise InputError(
                f"The table needs one column {missing[0]}. An orbit has time_s or time_utc, {', '.join(_POSITION)} "
                f"and, if they are known, {', '.join(_VELOCITY)}."
            )
        texts = [row[table.place(clock)] for row in table.cells]
        in_utc = clock != "time_s" or is_utc(texts[0])
        times_s = list(map(utc_seconds, texts) if in_utc else map(Decimal, table.named(clock).texts))
        return StateVectors(path, times_s, in_utc, [table.named(name) for name in names])


def _earth_explorer_table(path: Path) -> Table:
    """Its orbit state vectors (OSV), each as a line."""
    check_size(path, 64, "Give the orbit of one day.")
    with parsing("XML"):
        root = ElementTree.parse(path).getroot()
    if (frame := root.findtext(".//{*}Ref_Frame", "EARTH_FIXED").strip()) != "EARTH_FIXED":
        raise InputError(f"Its Ref_Frame is {frame[:40]}. Give an orbit in the frame EARTH_FIXED.")
    tags = ("UTC", "X", "Y", "Z", "VX", "VY", "VZ")
    cells = [[each.findtext(f"{{*}}{tag}", "").strip() for tag in tags] for each in root.iterfind(".//{*}OSV")]
    if not cells:
        raise InputError("It is XML, but has no OSV as ESA's .EOF files do. Give one of those, or a table.")
    if incomplete := [(number, tags[row.index("")]) for number, row in enumerate(cells, 1) if "" in row]:
        raise InputError("Its OSV number {} lacks {}. Copy the file again.".format(*incomplete[0]))
    return Table(path, ["time_utc", *_POSITION, *_VELOCITY], cells, list(range(1, len(cells) + 1)), ";")
