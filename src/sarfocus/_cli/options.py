"""Options that more than one command takes."""

from typing import Annotated, TypeAlias

from typer import Option

Channel: TypeAlias = Annotated[str | None, Option(metavar="NAME", help="Of a CPHD or NISAR file, such as HV.")]
PhaseSign: TypeAlias = Annotated[int | None, Option(metavar="-1|+1", help="In place of a CPHD file's own SGN.")]
