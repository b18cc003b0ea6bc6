"""Displacement from series of images."""

import numpy as np
import pytest
from slopes import INTERVAL, WAVELENGTH, Slope, rms


def wandering_ppm(scans, seed=1):
    walk = np.cumsum(np.random.default_rng(seed).standard_normal(scans))
    return 30 * (walk - walk[0]) / np.ptp(walk)


@pytest.mark.parametrize("rocks", [12, 150, 700])
def test_a_creeping_patch_is_measured_through_wandering_air(tmp_path, rocks):
    slope = Slope(tmp_path, rocks, noise=0.04)
    moving, still, named = [], [], []
    for number, (moved, ppm) in enumerate(zip(np.linspace(0, -12, 40), wandering_ppm(40), strict=True)):
        slope.scan(number, moved_mm=moved, ppm=ppm)
        if number:
            for errors, found in zip((moving, still), slope.errors_mm(moved), strict=True):
                errors.extend(found)
            named.append(slope.named_mm - [moved, 0, 0])
    assert len(moving) + len(still) > 39 * min(0.5 * rocks, 100)
    assert max(rms(moving), rms(still), rms(named)) < 0.1
    assert not slope.events


@pytest.mark.long
def test_creep_far_below_the_noise_does_not_leak_into_the_atmosphere(tmp_path):
    slope = Slope(tmp_path)
    for number, ppm in enumerate(wandering_ppm(150)):
        slope.scan(number, moved_mm=0.01 * number, ppm=ppm)
    assert [abs(np.mean(errors)) < 0.03 for errors in slope.errors_mm(1.49)] == [True, True]


@pytest.mark.parametrize("varies_with", ["height", "bearing", "both"])
def test_layered_and_uneven_air_is_removed_though_it_wraps(tmp_path, varies_with):
    slope = Slope(tmp_path)
    shapes = [slope.place[:, 2] / 90 * (varies_with != "bearing"), np.radians(slope.angle) * (varies_with != "height")]
    for number in range(10):
        level, *gradients = slope.random.uniform(-1, 1, 3) * [40, 10, 10]
        slope.scan(number, moved_mm=0.5 * number, ppm=level + np.dot(gradients, shapes))
    assert max(map(rms, slope.errors_mm(4.5))) < 0.1
    assert not slope.refused


@pytest.mark.parametrize(("turn", "shift_mm"), [(2.3, (0, 0, 0)), (0, (30, -45, 0)), (-0.4, (-22, 8, 4))])
def test_a_radar_that_was_set_down_again_is_corrected(tmp_path, turn, shift_mm):
    slope = Slope(tmp_path)
    for number, ppm in enumerate(wandering_ppm(10)):
        placed = {"turn": turn, "shift_mm": shift_mm} if number >= 5 else {}
        slope.scan(number, moved_mm=0.5 * number, ppm=ppm, **placed)
    assert max(map(rms, slope.errors_mm(4.5))) < 0.1
    assert slope.series.tracker.turn_deg == pytest.approx(turn, abs=0.08)
    assert [each.time_s for each in slope.said(kind="moved")] == [5 * INTERVAL]


def test_the_stable_area_is_the_reference_when_most_of_the_slope_moves(tmp_path):
    slope = Slope(tmp_path, monitor="interval_s = 300\nstable_area = [[-300, 300], [-60, 700]]")
    for number, ppm in enumerate(wandering_ppm(12)):
        slope.scan(number, moved_mm=0.5 * number * (slope.angle > -5.8), ppm=ppm)
    assert slope.named_mm == pytest.approx([5.5, 0, 5.5], abs=0.2)


def test_a_lone_reflector_keeps_its_motion_and_the_user_is_told(tmp_path):
    slope = Slope(tmp_path, rocks=0)
    slope.amplitude[1:] = 0
    for number in range(6):
        slope.scan(number, moved_mm=float(number))
    assert slope.named_mm[0] == pytest.approx(5, abs=0.05)
    assert np.isnan(slope.named_mm[1:]).all()
    assert sorted((each.kind, each.subject) for each in slope.events) == [
        ("lost", "far"),
        ("lost", "near"),
        ("reference", "site"),
    ]


def test_motion_that_grows_past_a_quarter_wave_is_followed_and_warned_of(tmp_path):
    slope, moved = Slope(tmp_path), np.cumsum(0.4 * np.arange(16))
    for number in range(16):
        slope.scan(number, moved_mm=moved[number])
    assert moved[-1] - moved[-2] > 1e3 * WAVELENGTH / 4
    assert slope.named_mm == pytest.approx([moved[-1], 0, 0], abs=0.1)
    # 2.8 mm is the first step over 60% of λ/4.
    assert [each.time_s for each in slope.said("warning", "fast") if each.subject == "patch"] == [7 * INTERVAL]


def test_a_gap_is_bridged_at_the_velocity_before_it(tmp_path):
    slope = Slope(tmp_path)
    for number in [*range(12), 60, 61]:
        slope.scan(number, moved_mm=0.2 * number, ppm=40 * (number > 20))
    assert max(map(rms, slope.errors_mm(12.2))) < 0.1
    assert [(each.kind, each.time_s) for each in slope.said(kind="gap")] == [("gap", 60 * INTERVAL)]


def test_a_hidden_point_has_no_value_and_then_its_true_one(tmp_path):
    slope, found = Slope(tmp_path), []
    for number in range(18):
        gain = np.ones(len(slope.angle))
        gain[0] = 0.02 if 5 <= number < 14 else 1
        slope.scan(number, moved_mm=0.2 * number, gain=gain * (0.3 if number == 3 else 1))
        found.append(slope.named_mm[0])
    assert np.isnan(found[5:14]).all()
    assert found[:5] + found[-2:] == pytest.approx([0, 0.2, 0.4, 0.6, 0.8, 3.2, 3.4], abs=0.1)
    assert [each.level for each in slope.said(kind="lost")] == ["warning", "notice"]


def test_stable_points_are_renewed_as_the_scene_changes(tmp_path):
    slope = Slope(tmp_path)
    left, right = slope.angle < -14, slope.angle > 14
    for number in range(60):
        slope.scan(number, gain=~(right if number < 10 else left))
    points = slope.series.tracker.stable
    angle = slope.view.grid.angle[points.pixels[0]]
    assert not np.any(angle < -16)
    assert np.sum(angle > 15) > 0.5 * np.sum((slope.angle > 15) & (slope.amplitude != 0))
    assert points.records["since_s"][angle > 16].min() >= 10 * INTERVAL
    assert rms(points.history.displacement_mm[-1]) < 0.1


def test_bright_vegetation_and_side_lobes_are_not_stable_points(tmp_path):
    slope = Slope(tmp_path, rocks=20, noise=1e-5)
    grid = slope.view.grid
    for number in range(25):
        slope.scan(number, slope.image() + slope.speckle() * (grid.angle[:, None] < -15))
    rows, columns = slope.series.tracker.stable.pixels
    cells = np.hypot(
        (grid.angle[rows, None] - slope.angle) / slope.cell[0],
        (grid.range[columns, None] - slope.range) / slope.cell[1],
    )
    assert len(rows) > 10
    assert cells.min(axis=1).max() < 1


def test_a_scan_of_noise_is_refused_and_changes_nothing(tmp_path):
    slope = Slope(tmp_path)
    for number in range(8):
        slope.scan(number, slope.speckle() if number in (1, 5) else None, moved_mm=0.3 * number)
    assert slope.refused == [1, 5]
    assert slope.named_mm == pytest.approx([2.1, 0, 0], abs=0.1)


def test_a_first_scan_of_noise_is_replaced(tmp_path):
    slope = Slope(tmp_path)
    for number in range(5):
        slope.scan(number, None if number else slope.speckle(), moved_mm=0.3 * number)
    assert slope.named_mm == pytest.approx([0.9, 0, 0], abs=0.1)
    assert "count from 300 s" in slope.said(kind="restart")[0].message


def test_a_scene_that_has_changed_altogether_is_taken_up_with_an_alarm(tmp_path):
    slope = Slope(tmp_path)
    for number in range(18):
        if number == 5:
            slope.amplitude *= np.exp(2j * np.pi * slope.random.random(len(slope.angle)))
        slope.scan(number, moved_mm=0.3 * number)
    assert slope.refused == list(range(5, 14))
    assert [each.kind for each in slope.said("alarm")] == ["restart"]
    # What it moved from scan 4 to scan 13 is lost.
    assert slope.named_mm == pytest.approx([0.3 * (17 - 9), 0, 0], abs=0.1)
