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

before, way = peak_after("small.toml", "-o", "small.h5"), sys.argv[1]
print(peak_after("large.toml", "-o", f"{way}.h5", "--way", way, "--window", "hann") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.long
def test_a_scene_of_five_times_the_memory_goes_from_file_to_file(tmp_path):
    record(tmp_path / "small.toml", clutter(700, 96).samples)
    large = sarfocus.read(record(tmp_path / "large.toml", np.tile(clutter().samples, (46, 1))))
    assert large.samples.nbytes > 120e6
    # Strips also map the blocks of the recording on which they work.
    for way, chosen, most in (("auto", "scratch", 64e6), ("strips", "strips", 80e6)):
        words = [sys.executable, "-c", MEASURED, way]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert f"Way: {chosen}" in done.stderr
        assert int(done.stdout.split()[-1]) < most
    resident = chirp_scaled(large, devices="cpu", window="hann")
    assert error_db(sarfocus.read(tmp_path / "auto.h5").pixels, resident) < -100
    assert error_db(sarfocus.read(tmp_path / "strips.h5").pixels, resident) < -90
    assert not list(tmp_path.glob(".sarfocus*"))
