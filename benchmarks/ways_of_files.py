"""`sarfocus focus` from file to file, against copying the two files and the command's start-up."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import gpu, print_table
from benchmarks.ways_of_size import write_scene


def least_s(folder: Path, words: list[str], made: str, repeats: int) -> float:
    """The least time of a command. What it `made` is removed, and the disk left to settle, between the runs."""
    times_s = []
    for _ in range(repeats):
        (folder / made).unlink(missing_ok=True)
        os.sync()
        started = time.perf_counter()
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
        times_s.append(time.perf_counter() - started)
    return min(times_s)


def run(quick: bool) -> None:
    size, device = 3072 if quick else 16384 if gpu() else 8192, "cuda" if gpu() else "cpu"
    focus = [sys.executable, "-m", "sarfocus", "focus", "scene.toml", "-o", "image.h5", "--devices", device]
    focus += ["--algorithm", "chirp-scaling"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_scene(folder, (size, size))
        start_s = least_s(folder, [*focus, "--pulses=0:64", "--range=999900:1000100"], "image.h5", 2)
        focus_s = least_s(folder, focus, "image.h5", 2)
        copy = ["cp", "--reflink=never"]
        input_s = least_s(folder, [*copy, "scene.bin", "copy"], "copy", 1)
        (folder / "image.h5").read_bytes()
        output_s = least_s(folder, [*copy, "image.h5", "copy"], "copy", 1)
        started = time.perf_counter()
        with (folder / "copy").open("rb+") as file:
            os.fsync(file.fileno())
        sync_s = time.perf_counter() - started
    rows = {
        "sarfocus focus, which syncs its output": focus_s,
        "start-up: the same on 64 pulses": start_s,
        "cp of the input": input_s,
        "cp of the output": output_s,
        "syncing that copy": sync_s,
        "target: twice both copies, and start-up": 2 * (input_s + output_s) + start_s,
    }
    title = f"File to file on {device}, {size}² complex64, padded, warm cache"
    print_table(title, ["", "s"], [(name, f"{time_s:.2f}") for name, time_s in rows.items()])
