import wave

import numpy as np
import pytest
from descriptions import describe, refusal
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile
from scipy.signal import lfilter, resample_poly
from truth import error_db

import sarfocus

RATE, SWEEP = 44100, 100
WAVEFORM = {"kind": "fmcw", "start_hz": 2.26e9, "chirp_rate_hz_per_s": 1.6e10}


def beat(position, sample):
    return 0.4 * np.cos(2 * np.pi * (0.21 + 0.01 * position) * sample + position)


EXPECTED = beat(np.arange(4)[:, None], np.arange(SWEEP))


def recording(low=-0.5, high_samples=SWEEP, sweeps=8):
    """[frame, 2]: sync and echo at four positions. The switch cuts the first and the last sweep of each burst."""
    sample = np.arange((sweeps + 6) * 2 * SWEEP)
    since = sample % (2 * SWEEP)
    on = (sample > 2 * SWEEP + 37) & (sample < (sweeps + 2) * 2 * SWEEP + 61)
    sync = np.where(since < high_samples, 0.5, low) * on
    return np.concatenate([np.stack([sync, beat(position, since)], axis=1) for position in range(4)])


def described(folder, frames, waveform=WAVEFORM, **keys):
    wavfile.write(folder / "scan.wav", RATE, frames.astype(np.float32) if frames.dtype == float else frames)
    return describe(folder, {"file": "scan.wav"} | keys, waveform)


@pytest.mark.parametrize(
    ("frames", "keys"),
    [
        (recording(), {"sync_channel": 0}),
        (recording(low=0)[:, ::-1], {"sync_channel": 1}),
        (recording() * [-1, 1], {"sync_channel": 0, "sync_edge": "Falling", "channels": 2, "channel": 1}),
        (recording(low=0, high_samples=2), {"sync_channel": 0, "per_pulse": SWEEP}),
    ],
    ids=["square", "one-sided", "inverted", "trigger"],
)
def test_each_burst_is_one_position(tmp_path, frames, keys):
    echoes = sarfocus.read(described(tmp_path, frames, **keys))
    assert_allclose(echoes.samples, EXPECTED, atol=1e-6)
    assert echoes.waveform.sample_rate_hz == RATE


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_every_width_of_integer(tmp_path, width):
    path = described(tmp_path, recording(), sync_channel=0)
    counts = np.rint(recording() * 2 ** (8 * width - 1)).astype("<i4") + 128 * (width == 1)
    with wave.open(str(tmp_path / "scan.wav"), "wb") as file:
        file.setparams((2, width, RATE, 0, "NONE", ""))
        file.writeframes(counts.view("u1").reshape(-1, 4)[:, :width].tobytes())
    assert_allclose(
        np.asarray(sarfocus.read(path).samples) / {1: 2**7, 2: 2**15}.get(width, 2**31), EXPECTED, atol=4e-3
    )


def test_a_real_card_with_its_own_clock_droop_and_noise(tmp_path):
    fine = np.arange(20 * 6000)
    since = (fine - 1000) % 4007
    analogue = np.stack([np.where(since < 2003, 0.5, -0.5), beat(0, since / 20)], axis=1)
    frames = resample_poly(analogue, 1, 20)
    frames[:, 0] = lfilter([1, -1], [1, -0.99], frames[:, 0]) + np.random.default_rng(0).normal(0, 0.005, len(frames))
    samples = np.asarray(sarfocus.read(described(tmp_path, frames, sync_channel=0)).samples)
    assert samples.shape == (30, SWEEP)
    # Starts rounded to whole samples would leave −8 dB.
    assert error_db(samples[:, 5:], np.tile(beat(0, np.arange(5, SWEEP) + 0.5 - 0.5 / 20), (30, 1))) < -25


def test_one_file_a_position_and_an_empty_scene(tmp_path):
    for position, frames in enumerate(np.split(recording(), 4)):
        wavfile.write(tmp_path / f"stop{position}.wav", RATE, frames)
    path = describe(tmp_path, {"file": "stop*.wav", "sync_channel": 0, "background": "stop0.wav"}, WAVEFORM)
    assert_allclose(sarfocus.read(path).samples, EXPECTED - EXPECTED[0], atol=1e-6)


@pytest.mark.parametrize("keys", [{"file": ["scan.wav", "edited.wav"]}, {"background": "edited.wav"}])
def test_files_of_different_depths_are_refused(tmp_path, keys):
    wavfile.write(tmp_path / "edited.wav", RATE, recording().astype(np.float32))
    path = described(tmp_path, (recording() * 2**15).astype(np.int16), sync_channel=0, **keys)
    assert "Full scale is 1 here, but 32768 in" in refusal(path, tmp_path / "edited.wav")


@pytest.mark.parametrize(("order", "weights"), [("iq", [1, 1j]), ("qi", [1j, 1])])
def test_without_a_sync_the_file_is_cut_evenly(tmp_path, order, weights):
    frames = np.random.default_rng(0).integers(-999, 999, (35, 2)).astype(np.int16)
    echoes = sarfocus.read(described(tmp_path, frames, per_pulse=10, iq_order=order))
    assert_array_equal(echoes.samples, frames[:30].reshape(3, 10, 2) @ weights)


def lost_sweep():
    frames = recording(sweeps=12)[:3200]
    frames[1200:1300, 0] = -0.5
    return frames


@pytest.mark.parametrize(
    ("frames", "keys", "words"),
    [
        (recording(), {"sync_channel": 1}, "no square wave"),
        (recording(), {"sync_channel": 2}, "no sync_channel = 2 among its 2"),
        (recording(), {"sync_channel": 0, "channel": 0}, "a channel of its own"),
        (recording(), {"sync_channel": 0, "iq_order": "iq"}, "two channels of its own"),
        (recording(), {"sync_channel": 0, "per_pulse": 882}, "every 200 samples"),
        (recording(), {"per_pulse": 100}, "Set channel"),
        (recording()[:, 0], {"sync_channel": 0}, "has none"),
        (recording() * [0, 1], {"sync_channel": 0}, "silent"),
        (recording(low=0, high_samples=2), {"sync_channel": 0}, "Set per_pulse"),
        (lost_sweep(), {"sync_channel": 0}, "loses a sweep after 0.023 s"),
        (recording()[:0], {"sync_channel": 0}, "no sound"),
    ],
)
def test_what_cannot_be_cut_is_explained(tmp_path, frames, keys, words):
    assert words in refusal(described(tmp_path, frames, **keys), tmp_path / "scan.wav")


def test_a_cut_file_and_a_wrong_rate(tmp_path):
    path = described(tmp_path, recording(), WAVEFORM | {"sample_rate_hz": 48000}, sync_channel=0)
    assert "48000 here, but 44100 in the files" in refusal(path)
    (tmp_path / "scan.wav").write_bytes((tmp_path / "scan.wav").read_bytes()[:-8000])
    assert "cut short" in refusal(path, tmp_path / "scan.wav")


def test_clipping_and_a_slip_of_the_switch_give_warnings(tmp_path):
    with pytest.warns(sarfocus.AccuracyWarning, match="clipped"):
        sarfocus.read(
            described(tmp_path, np.clip(recording() * [3e4, 1e5], -32768, 32767).astype("i2"), sync_channel=0)
        )
    with pytest.warns(sarfocus.AccuracyWarning, match="has 1 sweeps, where most have 8"):
        sarfocus.read(described(tmp_path, np.vstack([recording(), recording(sweeps=1)[:1400]]), sync_channel=0))
