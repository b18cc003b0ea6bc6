import subprocess
import sys

import numpy as np
import pytest
from strips import chirp_scaled, clutter, record
from truth import error_db

import sarfocus

# The growth of the peak resident size, files' pages and the plan included, after a small job has loaded all the code.
MEASURED = """
import re, sys
from pathlib import Path
from sarfocus._cli.main import main

def peak_after(*words):
    try:
        main(["focus", *words, "--devices", "cpu", "--algorithm", "chirp-scaling", "--memory", "24MB"])
    except SystemExit as end:
        assert end.code == 0
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

before = peak_after("small.toml", "-o", "small.h5")
for way in ("auto", "strips"):
    print(peak_after("large.toml", "-o", f"{way}.h5", "--way", way, "--window", "hann") - before, file=sys.stderr)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_scene_of_five_times_the_memory_goes_from_file_to_file(tmp_path):
    record(tmp_path / "small.toml", clutter(700, 96).samples)
    large = sarfocus.read(record(tmp_path / "large.toml", np.tile(clutter().samples, (46, 1))))
    assert large.samples.nbytes > 120e6
    done = subprocess.run([sys.executable, "-c", MEASURED], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Way: scratch" in done.stderr
    growth = [int(line) for line in done.stderr.splitlines() if line.isdecimal()]
    assert len(growth) == 2
    assert max(growth) < 64e6
    resident = chirp_scaled(large, devices="cpu", window="hann")
    assert error_db(sarfocus.read(tmp_path / "auto.h5").pixels, resident) < -100
    assert error_db(sarfocus.read(tmp_path / "strips.h5").pixels, resident) < -90
    assert not list(tmp_path.glob(".sarfocus*"))
