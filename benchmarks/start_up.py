"""Whole commands, from the interpreter's start to its end, beside the imports that no focusing can avoid."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import sarfocus as package
from benchmarks.timing import in_ms, print_table, seconds

_FLOOR = "import numba, scipy.fft, h5py"


def run(quick: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        # An installed wheel has its bytecode, and a checkout may not.
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)

        def python(*words: str, **variables: str) -> None:
            subprocess.run(
                [sys.executable, *words], cwd=folder, env=os.environ | variables, check=True, capture_output=True
            )

        def sarfocus(command: str, **variables: str) -> None:
            python("-m", "sarfocus", *command.split(), **variables)

        sarfocus("init scene")
        sarfocus("simulate scene.toml -o echoes.h5")
        timed = partial(seconds, repeats=3 if quick else 7, budget_s=10)
        floor_s = timed(partial(python, "-c", _FLOOR))
        times_s = {f'python -c "{_FLOOR}"': floor_s}
        focus = "focus echoes.h5 -o image.h5"
        for command in ("--help", "info echoes.h5", f"{focus} --devices cpu", focus):
            times_s[f"sarfocus {command}"] = timed(partial(sarfocus, command))
        # The public Gotcha files, if the tests' recordings are at hand, are the first job of many users.
        gotcha = sorted(Path(os.environ.get("SARFOCUS_TEST_DATA", name)).absolute().glob("gotcha/*.mat"))
        jobs = {"demo": ["demo"]} | ({"focus of Gotcha": ["focus", *map(str, gotcha), "-o", "g.h5"]} if gotcha else {})
        for number, (job, words) in enumerate(() if quick else jobs.items()):
            caches = {
                "NUMBA_CACHE_DIR": str(folder / f"numba{number}"),
                "CUPY_CACHE_DIR": str(folder / f"cupy{number}"),
            }
            started = time.perf_counter()
            (command := partial(python, "-m", "sarfocus", *words, **caches))()
            times_s[f"sarfocus {job}, with no kernel compiled yet"] = time.perf_counter() - started
            times_s[f"sarfocus {job}, again"] = timed(command)
    print_table(
        "Start-up, on 2048 × 512 samples",
        ("command", "ms", "times the imports"),
        [(command, in_ms(time_s), f"{time_s / floor_s:.2f}") for command, time_s in times_s.items()],
    )
