"""Public names, arguments and flags are promises for good. interface.txt lists them, and the manual has each one."""

import inspect
import re
from pathlib import Path

from typer.main import get_command

import sarfocus
from sarfocus._cli.main import app

RELEASED = Path(__file__).with_name("interface.txt").read_text(encoding="utf-8")


def arguments(function):
    """Those that may be given by position, and after a star the rest, whose order is no promise."""
    by_position, by_name = [], []
    for each in inspect.signature(function).parameters.values():
        if each.name != "self" and not each.name.startswith("_"):
            text = each.name if each.default is each.empty else f"{each.name}={each.default!r}"
            (by_name if each.kind is each.KEYWORD_ONLY else by_position).append(text)
    return ", ".join(by_position + ["*"] * bool(by_name) + sorted(by_name))


def interface():
    for name in sarfocus.__all__:
        value = getattr(sarfocus, name)
        if inspect.isclass(value) and issubclass(value, Exception):
            yield f"{name} < {value.__base__.__name__}"
            continue
        # A plan is called, and only sarfocus.plan makes one.
        function = value.__call__ if value is sarfocus.Plan else value
        others = sorted({each for each in dir(value) if each[0] != "_"} - set(inspect.signature(function).parameters))
        yield f"{name}({arguments(function)})" + "".join(f" .{each}" for each in others)
    for name, command in get_command(app).commands.items():
        flags = sorted(flag for each in command.params for flag in each.opts if flag.startswith("-"))
        yield " ".join(["sarfocus", name, *flags])


def test_the_interface_is_the_released_one():
    assert list(interface()) == RELEASED.splitlines()


def test_the_manual_has_all_of_it():
    def page(name):
        return (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")

    python, _, commands = RELEASED.partition("\nsarfocus ")
    assert set(re.findall(r"--[\w-]+", commands)) <= set(re.findall(r"--[\w-]+", page("commands.md")))
    names = set(re.findall(r"\w+", re.sub(r"=[^,)]*| < \w+", "", python)))
    assert names <= set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page("python.md")))))
