"""Whole commands, from the interpreter's start to its end, beside the imports that no focusing can avoid."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.timing import in_ms, print_table, seconds

_FLOOR = "import numba, scipy.fft, h5py"


def run(quick: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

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
        if not quick:
            started = time.perf_counter()
            sarfocus("demo", NUMBA_CACHE_DIR=str(folder / "numba"), CUPY_CACHE_DIR=str(folder / "cupy"))
            times_s["sarfocus demo, with no kernel compiled yet"] = time.perf_counter() - started
    print_table(
        "Start-up, on 2048 × 512 samples (target: focus within 3 times the imports)",
        ("command", "ms", "times the imports"),
        [(command, in_ms(time_s), f"{time_s / floor_s:.2f}") for command, time_s in times_s.items()],
    )
