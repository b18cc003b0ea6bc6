"""`sarfocus info`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sarfocus._cli.options import Channel, PhaseSign
from sarfocus._cli.results import print_json


def info(
    paths: Annotated[list[Path], Argument(metavar="FILE", help="An image, or recordings, which are stacked.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the text.")] = False,
    check: Annotated[bool, Option("--check", help="Try the usual mistakes, and say which change sharpens it.")] = False,
    channel: Channel = None,
    phase_sign: PhaseSign = None,
) -> None:
    """Describe a recording or an image.

    For a recording, also says what focus would do: the algorithm, and the resolution, extent and memory to expect.
    """
    from sarfocus._cli.facts import as_lines, facts_of
    from sarfocus._formats.files import read
    from sarfocus._formats.reading import naming

    with naming(paths[0]):
        if check:
            from sarfocus._cli.check import check_lines, checked_facts

            facts = checked_facts(paths, channel, phase_sign)
        else:
            facts = facts_of(read(paths, channel=channel, phase_sign=phase_sign))
    if as_json:
        print_json(facts)
    else:
        for label, text in (*as_lines(facts), *(check_lines(facts["check"]) if check else ())):
            print(f"{label:<12}{text}")
