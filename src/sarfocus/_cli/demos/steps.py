"""What the demos do alike. Each step prints the command that would do the same."""

import shlex
from importlib.resources import files
from pathlib import Path

from sarfocus._cli.results import shown
from sarfocus._cli.simulate import simulate
from sarfocus._formats.output import replacing


def announce(*words: str | Path) -> None:
    print(f"\n$ sarfocus {shlex.join(map(shown, words))}", flush=True)


def simulate_copy(scene: Path, echoes: Path) -> None:
    """Copy the packaged scene of this name to `scene`, and simulate it."""
    with replacing(scene) as temporary:
        temporary.write_bytes(files(__package__).joinpath(scene.name).read_bytes())
    announce("simulate", scene, "-o", echoes)
    simulate(scene, echoes)


def point_at(picture: Path, scene: Path) -> None:
    print(f"\nLook at {shown(picture)}. For a scene of your own, start from a copy of {shown(scene)}.")
