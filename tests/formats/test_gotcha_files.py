import numpy as np
import pytest
import scipy.io
from descriptions import refusal
from numpy.testing import assert_allclose

import sarfocus

FREQUENCIES_HZ = 9.288e9 + 1.4713e6 * np.arange(40)


def save_degrees(folder, start, span=1, name=None, frequencies_hz=FREQUENCIES_HZ):
    """Each pulse's samples are its azimuth in degrees."""
    degrees = start + span * (np.arange(4) + 0.5) / 4
    place = {"x": 7000 * np.cos(np.radians(degrees)), "y": 7000 * np.sin(np.radians(degrees)), "z": np.full(4, 7200)}
    data = {key: value.astype("f4") for key, value in (place | {"freq": frequencies_hz[:, None]}).items()}
    path = folder / (name or f"az{start}.mat")
    scipy.io.savemat(path, {"data": data | {"fp": np.tile(degrees, (40, 1)).astype("c8")}})
    return path


@pytest.mark.parametrize(
    ("given", "span", "flown"),
    [
        ([1, 359, 0, 358], 1, [358, 359, 0, 1]),
        ([180, 178, 179], 1, [178, 179, 180]),
        ([240, 0, 120], 120, [0, 120, 240]),
        ([10, 12, 11], -1, [12, 11, 10]),
    ],
)
def test_files_are_stacked_as_they_were_flown(tmp_path, given, span, flown):
    echoes = sarfocus.read([save_degrees(tmp_path, start, span) for start in given])
    degrees = np.concatenate([start + span * (np.arange(4) + 0.5) / 4 for start in flown])
    assert_allclose(echoes.samples[:, 0], degrees)
    assert_allclose(echoes.track.positions_m[:, 1], 7000 * np.sin(np.radians(degrees)), atol=1e-3)
    assert echoes.track.look == ("left" if span > 0 else "right")
    assert echoes.waveform.step_hz == pytest.approx(1.4713e6, abs=10)


def test_files_that_do_not_belong(tmp_path):
    first, again = save_degrees(tmp_path, 5), save_degrees(tmp_path, 5, name="vv.mat")
    assert "overlap" in refusal([first, again], again)
    other_band = save_degrees(tmp_path, 6, frequencies_hz=FREQUENCIES_HZ + 1e6)
    assert "start_hz" in refusal([first, other_band], other_band)
    assert "even steps" in refusal(save_degrees(tmp_path, 7, frequencies_hz=np.geomspace(9e9, 1e10, 40)))
    scipy.io.savemat(tmp_path / "bare.mat", {"data": np.ones((3, 3))})
    assert "TOML" in refusal(tmp_path / "bare.mat")
