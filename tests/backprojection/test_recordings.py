"""Measured recordings, against the places that an independent float64 program found in them."""

import numpy as np
import pytest
from scipy.ndimage import maximum_filter
from truth import coherence

import sarfocus

# Some of these radars leave ghosts, and say so.
pytestmark = pytest.mark.filterwarnings("ignore::sarfocus.AccuracyWarning")


def focus(echoes, device, **options):
    return sarfocus.focus(echoes, algorithm="backprojection", devices=device, **options)


def peak_near(image, *place, pixels=1):
    """The level in dB under the brightest of the peak that must lie this close to a place on the grid's two axes."""
    magnitude = np.abs(image.pixels)
    peaks = np.where(magnitude == maximum_filter(magnitude, 5), magnitude, 0)
    near = [
        np.abs(axis - each) <= (pixels + 0.01) * (axis[1] - axis[0])
        for axis, each in zip(image.grid.axes, place, strict=True)
    ]
    assert peaks[np.ix_(*near)].any()
    return 20 * np.log10(peaks[np.ix_(*near)].max() / magnitude.max())


def test_gotcha(recordings, device):
    echoes = sarfocus.read(sorted((recordings / "gotcha").glob("*.mat"), reverse=True))
    image = focus(echoes, device, x="-50:50:0.2", y="-50:50:0.2")
    levels = [peak_near(image, y, x, pixels=0) for x, y in ((-15.6, 21.6), (-27.8, 38.8), (14.0, -16.2))]
    assert levels == pytest.approx([0, -5.9, -13.5], abs=0.15)
    share = np.abs(image.pixels) ** 2 / np.sum(np.abs(image.pixels) ** 2)
    assert -np.sum(share * np.log(share)) == pytest.approx(8.967, abs=0.003)


def test_a_curved_track(recordings, device):
    image = focus(sarfocus.read(recordings / "uwb_curved_track" / "scene.toml"), device, x="-5:4:0.02", y="-4:2:0.02")
    assert [peak_near(image, 0.54, -4.0), peak_near(image, -2.0, 1.6)] == pytest.approx([0, -3.5], abs=0.2)


def test_a_turning_arm(recordings, device):
    image = focus(
        sarfocus.read(recordings / "arc_77ghz" / "scene.toml"), device, angle="40:150:0.25", range="3:10:0.02"
    )
    levels = [peak_near(image, *place) for place in ((135.5, 5.04), (69.25, 3.96), (124.5, 9.34), (54.0, 3.72))]
    assert max(levels) == 0
    assert min(levels) > -10


def test_a_rail(recordings, device):
    image = focus(
        sarfocus.read(recordings / "rail_24ghz" / "scene.toml"), device, x="0:0.75:0.002", y="-0.6:-0.2:0.005"
    )
    assert [peak_near(image, -0.35, 0.616), peak_near(image, -0.36, 0.376, pixels=2)] == pytest.approx([0, -5], abs=1)


def test_a_patch_of_radarsat_has_chirp_scalings_phase_and_scale(recordings, device):
    echoes, patch = (
        sarfocus.read(recordings / "radarsat1" / "scene.toml"),
        {"azimuth": "-23500:-22900", "range": "993500:994100"},
    )
    exact, fast = (
        focus(echoes, device, **patch),
        sarfocus.focus(echoes, algorithm="chirp-scaling", devices=device, **patch),
    )
    agreement = coherence(fast.pixels, exact.pixels)
    assert abs(agreement) >= 0.99
    assert abs(np.degrees(np.angle(agreement))) < 1
    assert np.linalg.norm(fast.pixels) / np.linalg.norm(exact.pixels) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("name", "kind", "place"),
    [
        ("gotcha", "ground", (21.6, -15.6)),
        ("arc_77ghz", "polar", (135.5, 5.04)),
        ("uwb_curved_track", "ground", (0.54, -4.0)),
    ],
)
def test_the_default_grid_holds_the_scene(recordings, name, kind, place):
    folder = recordings / name
    image = focus(sarfocus.read(sorted(folder.glob("*.mat")) or folder / "scene.toml"), "cpu")
    assert image.grid.kind == kind
    assert peak_near(image, *place) > -20
