"""`sarfocus change`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sarfocus._cli.messages import progress
from sarfocus._cli.options import Angle, Azimuth, Channel, KeepInterference, Range, Terrain, X, Y, read_terrain
from sarfocus._cli.results import shown
from sarfocus._model.errors import InputError

if TYPE_CHECKING:
    from sarfocus._products.comparison import Comparison

_RESULTS, _IMAGES = ("change.h5", "change.png", "changes.csv"), ("before.h5", "after.h5")
_MOST_LINES = 20


def change(
    before: Annotated[Path, Argument(metavar="BEFORE", help="A recording, or an image.")],
    after: Annotated[Path, Argument(metavar="AFTER", help="A later recording, or an image on the same grid.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="For the maps, picture and list.")],
    x: X = None,
    y: Y = None,
    angle: Angle = None,
    range: Range = None,
    azimuth: Azimuth = None,
    terrain: Terrain = None,
    window: Annotated[str | None, Option(metavar="NAME", help="As for focus. By default, taylor.")] = None,
    devices: Annotated[str | None, Option(metavar="LIST", help="As for focus.")] = None,
    channel: Channel = None,
    keep_interference: KeepInterference = False,
    register: Annotated[bool, Option("--register", help="First shift or turn the later image to fit.")] = False,
) -> None:
    """Find what changed between two recordings or two images."""
    from sarfocus._formats.files import read, source_files
    from sarfocus._formats.output import check_folder, check_output
    from sarfocus._model.echoes import Echoes
    from sarfocus._products.comparison import compare

    first, second = read(before, channel=channel), read(after, channel=channel)
    heights, terrain_file = read_terrain(terrain)
    flags = {"x": x, "y": y, "angle": angle, "range": range, "azimuth": azimuth, "terrain": heights}
    others = {"window": window, "devices": devices, "keep_interference": keep_interference or None}
    options = {name: value for name, value in (flags | others).items() if value is not None}
    inputs = [before, after, *([terrain_file] if terrain_file else [])]
    inputs += [file for each in (first, second) if isinstance(each, Echoes) for file in source_files(each)]
    names = _RESULTS + (_IMAGES if isinstance(first, Echoes) else ())
    check_folder(output)
    for path in [output / name for name in names] if output.exists() else [output]:
        check_output(path, inputs)

    if type(first) is not type(second):
        recording, image = (before, after) if isinstance(first, Echoes) else (after, before)
        raise InputError(
            f"{image} is an image and {recording} a recording. Give two recordings, or focus it --like the image."
        )
    if isinstance(first, Echoes):
        with progress("Comparing") as report:
            comparison = compare(first, second, register=register, progress=report, **options)
    elif options:
        flag = next(iter(options)).replace("_", "-")
        raise InputError(f"--{flag} is for recordings, and these are images. Leave it out.")
    else:
        try:
            comparison = compare(first, second, register=register)
        except InputError as error:
            raise InputError(f"{before} and {after}: {error}") from error

    _save(comparison, output, names, f"{shown(before)} to {shown(after)}")
    _summarise(comparison, output, names)


def _summarise(comparison: "Comparison", folder: Path, names: tuple[str, ...]) -> None:
    from sarfocus._formats.native.change_files import place_table
    from sarfocus._products.registration import in_words

    count = len(comparison.places)
    print(f"{shown(folder)}: {count or 'no'} changed place{'' if count == 1 else 's'}, in {', '.join(names)}")
    if comparison.offset:
        print(f"  registered: the later image was off by {in_words(comparison.after.grid, comparison.offset)}")
    if names != _RESULTS and comparison.after.provenance and comparison.after.provenance.detail:
        print(f"  detail: {comparison.after.provenance.detail}")
    table = place_table(comparison)[: _MOST_LINES + 1] if count else []
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print(" ", *map(str.rjust, row, widths))


def _save(comparison: "Comparison", folder: Path, names: tuple[str, ...], title: str) -> None:
    """No file takes its name until all are written."""
    from sarfocus._formats.native.change_files import write_maps, write_places
    from sarfocus._formats.native.layout import write_native
    from sarfocus._formats.output import replacing
    from sarfocus._products.change_picture import change_figure

    figure = change_figure(comparison, title)
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        maps, picture, places, *images = (stack.enter_context(replacing(folder / name)) for name in names)
        write_maps(comparison, maps)
        figure.savefig(picture)
        write_places(comparison, places)
        for image, path in zip((comparison.before, comparison.after), images, strict=False):
            write_native(image, path)
