"""Every algorithm is linear, and its image moves with the scene. Each seed draws its own sizes, noise and shift."""

from dataclasses import replace

import numpy as np
import pytest
from backprojection.noise_cases import ground_grid, noise
from factorised.spotlights import planned, spotlight, sweep
from flights import AIRCRAFT
from rails import K_BAND
from truth import error_db

pytestmark = pytest.mark.parametrize("seed", [1, 2])


def linear_image(plan, samples, random):
    """The image of these samples, once the plan is shown to be linear."""
    other, weight = noise(*samples.shape, seed=random), complex(*random.standard_normal(2))
    image = plan(samples).pixels
    assert error_db(plan(samples + weight * other).pixels, image + weight * plan(other).pixels) < -100
    return image


@pytest.mark.parametrize("algorithm", ["chirp-scaling", "omega-k", "backprojection"])
def test_a_strip_follows_a_shift_of_its_pulses_and_samples(algorithm, seed):
    random = np.random.default_rng(seed)
    flight = AIRCRAFT.but(pulses=int(random.integers(400, 500)), samples=int(random.integers(280, 320)))
    samples, (rows, columns) = noise(flight.pulses, flight.samples, random), random.integers(1, 60, 2)
    samples[-60:] = 0
    plan = planned(replace(flight.echoes([]), samples=samples), algorithm, devices="cpu", range=(7000, 7060))
    image = linear_image(plan, samples, random)
    assert error_db(plan(np.roll(samples, rows, axis=0)).pixels[rows:], image[:-rows]) < -55

    # The same echoes, in a receive window that opens earlier. A longer transform cuts the band at other bins.
    earlier = flight.but(samples=flight.samples + columns).echoes([], delay=flight.delay - columns / flight.rate)
    samples = np.pad(samples, ((0, 0), (columns, 0)))
    assert error_db(planned(earlier, algorithm, devices="cpu", grid=plan.grid)(samples).pixels, image) < -40


@pytest.mark.parametrize("algorithm", ["omega-k", "backprojection"])
def test_sweeps_on_a_rail_follow_a_shift_of_their_pulses(algorithm, seed):
    random = np.random.default_rng(seed)
    rail = K_BAND.but(kind="stepped", pulses=int(random.integers(300, 400)), width_deg=20.0)
    samples, rows = noise(rail.pulses, rail.samples, random), random.integers(1, 60)
    samples[-60:] = 0
    plan = planned(rail.echoes([]), algorithm, devices="cpu", azimuth=(0, 0.75, rail.spacing), range=(1, 2, 0.05))
    image = linear_image(plan, samples, random)
    assert error_db(plan(np.roll(samples, rows, axis=0)).pixels[rows:], image[:-rows]) < -55


@pytest.mark.parametrize(
    ("algorithm", "options", "limit_db"),
    [("backprojection", {}, -60), ("fast-backprojection", {}, -50), ("backprojection", {"detail": [[3]]}, -45)],
    ids=["exact", "factorised", "coarse"],
)
def test_a_spotlight_follows_a_shift_of_its_track(algorithm, options, limit_db, seed):
    random = np.random.default_rng(seed)
    echoes = spotlight(sweep(pulses=int(random.integers(400, 600)), bearing_deg=random.uniform(0, 360)))
    grid, (rows, columns) = ground_grid(0.25, *random.integers(100, 150, 2)), random.integers(1, 30, 2)
    moved = replace(echoes.track, positions_m=echoes.track.positions_m + 0.25 * np.array([columns, rows, 0]))
    plan, moved_plan = (
        planned(replace(echoes, track=track), algorithm, devices="cpu", grid=grid, **options)
        for track in (echoes.track, moved)
    )
    assert plan.algorithm == moved_plan.algorithm == algorithm
    image = linear_image(plan, echoes.samples, random)
    assert error_db(moved_plan(echoes.samples).pixels[rows:, columns:], image[:-rows, :-columns]) < limit_db
