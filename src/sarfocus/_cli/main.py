"""The entry point. Each command imports what it needs when it runs, so that --help answers at once."""

import io
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from sarfocus._cli import change, demo, export, focus, info, init, measure, monitor, show, simulate
from sarfocus._cli.messages import library_messages, say
from sarfocus._model.errors import InputError
from sarfocus._version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    demo.demo,
    init.init,
    focus.focus,
    info.info,
    show.show,
    measure.measure,
    export.export,
    simulate.simulate,
    change.change,
    monitor.monitor,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sarfocus {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Synthetic aperture radar processor: raw echoes in, a focused, phase-true image out. Try: sarfocus demo"""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 0, with 2 for bad input, or with 128 plus the signal that stopped it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows has no λ, and a result must not be lost for that.
        sys.stdout.reconfigure(errors="replace")
    # Left to itself, SIGTERM would end the process before a half-written output could be removed.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with library_messages():
            app(arguments, prog_name="sarfocus")
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("The memory ran out. Close other programs, or work on a part of the recording, as with --pulses.")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    finally:
        signal.signal(signal.SIGTERM, before)


def _fail(message: str) -> NoReturn:
    say(f"Error: {message}")
    sys.exit(2)
