"""The measured recordings, against loads that share nothing with the readers."""

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

import sarfocus


def test_radarsat1(recordings):
    folder = recordings / "radarsat1"
    echoes = sarfocus.read(folder / "scene.toml")
    raw = np.concatenate([scipy.io.loadmat(folder / f"CDdata{n}.mat")["data"] for n in (1, 2)])
    gains = 10 ** (np.loadtxt(folder / "gain_db.txt")[:, None] / 20)
    for rows in (slice(first, first + 64) for first in range(0, len(raw), 64)):
        truth = raw[rows] * gains[rows]
        assert np.abs(echoes.samples[rows] - truth).max() < 2e-7 * np.abs(truth).max()
    assert echoes.samples.shape == raw.shape
    assert echoes.samples.stored_dtype == np.int8
    assert (echoes.waveform.chirp_rate_hz_per_s, echoes.beam.doppler_centroid_hz) == (-0.72135e12, -7010)


def test_arc(recordings):
    raw = np.fromfile(recordings / "arc_77ghz/single.bin", "<i2").reshape(-1, 4)
    truth = (raw[:, :2] + 1j * raw[:, 2:]).reshape(401, 256)
    assert_array_equal(sarfocus.read(recordings / "arc_77ghz/scene.toml").samples, truth)


def test_rail(recordings):
    raw = np.loadtxt(recordings / "rail_24ghz/sweeps.txt")
    with pytest.warns(sarfocus.AccuracyWarning, match="weakens"):
        echoes = sarfocus.read(recordings / "rail_24ghz/scene.toml")
    assert_allclose(echoes.samples, raw - raw.mean(axis=0), atol=1e-12)


def test_curved_track(recordings):
    folder = recordings / "uwb_curved_track"
    echoes = sarfocus.read(folder / "scene.toml")
    assert_array_equal(echoes.samples, np.load(folder / "phase_history.npy"))
    assert_array_equal(echoes.track.positions_m, np.loadtxt(folder / "nav.csv", delimiter=",", skiprows=1))


def test_gotcha(recordings):
    paths = sorted((recordings / "gotcha").glob("*.mat"))
    structs = [scipy.io.loadmat(path, simplify_cells=True)["data"] for path in paths]
    echoes = sarfocus.read(paths[::-1])
    assert_array_equal(echoes.samples, np.concatenate([each["fp"].T for each in structs]))
    x, y, z = (np.concatenate([each[name] for each in structs]).astype(float) for name in "xyz")
    assert_array_equal(echoes.track.positions_m.T, [x, y, z])
    assert_allclose(echoes.track.reference_range_m, np.sqrt(x * x + y * y + z * z), rtol=1e-15)
    frequencies_hz = echoes.waveform.start_hz + echoes.waveform.step_hz * np.arange(424)
    assert_allclose(frequencies_hz, structs[0]["freq"], rtol=0, atol=600)
