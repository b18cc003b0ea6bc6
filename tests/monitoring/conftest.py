import numpy as np
import pytest

from sarfocus._cli.main import main


@pytest.fixture
def monitor(capfd):
    """Runs the command on a folder's site.toml into its results/, and gives the exit status and standard error."""

    def run(folder, *flags):
        with pytest.raises(SystemExit) as ended:
            main(["monitor", str(folder / "site.toml"), "-o", str(folder / "results"), "--devices=cpu", *flags])
        return ended.value.code, capfd.readouterr().err

    return run


@pytest.fixture(scope="session")
def raw():
    """A small slope, and eight scans in which its patch moves 1 mm each."""
    from slopes import RawSlope

    slope = RawSlope()
    return slope, [slope.samples(float(number), 10 * np.sin(number)) for number in range(8)]
