"""The dealer's policy, on a clock of the test's own."""

import heapq

import numpy as np
import pytest

from sarfocus._running.scheduler import Dealer, Pace


def simulate(costs, speeds, paces=None):
    """When the last block ends, and who did each. A speed may be a function of time."""
    dealer = Dealer(costs, paces or [Pace() for _ in speeds])
    now, busy, owners = 0.0, [], np.full(len(costs), -1)
    while not dealer.finished:
        for worker, speed in enumerate(speeds):
            if worker not in [each for _, each in busy] and (run := dealer.take(worker, now)):
                assert (owners[run] == -1).all()
                owners[run] = worker
                heapq.heappush(busy, (now + dealer.cost(run) / (speed(now) if callable(speed) else speed), worker))
        now, worker = heapq.heappop(busy)
        dealer.done(worker, now)
    assert (owners >= 0).all()
    return now, owners


@pytest.mark.parametrize("speeds", [(1, 1), (10, 1), (1, 4, 4, 9), (3, 3, 3, 3, 3, 3, 3, 1)])
@pytest.mark.parametrize("uneven", [False, True])
def test_workers_end_together(speeds, uneven):
    costs = np.random.default_rng(0).uniform(0.2, 1.8, 512) if uneven else np.ones(512)
    seconds, owners = simulate(costs, speeds)
    assert seconds < 1.03 * costs.sum() / sum(speeds)
    assert np.count_nonzero(np.diff(owners)) < 12 * len(speeds)


def test_a_wrong_speed_is_corrected_within_the_run():
    seconds, _ = simulate(np.ones(512), (1, 1), [Pace(1.3, 1.0), Pace(1.0, 1.3)])
    assert seconds < 1.03 * 256


def test_a_worker_that_slows_down_gets_less():
    _, owners = simulate(np.ones(512), (1, lambda now: 1 if now < 50 else 0.4))
    steady = simulate(np.ones(512), (1, 1))[1]
    assert np.count_nonzero(owners == 1) < 0.85 * np.count_nonzero(steady == 1)


def test_a_worker_too_slow_to_help_is_left_idle():
    seconds, owners = simulate(np.ones(20), (0.01, 1), [Pace(0.01, 1.0), Pace(1.0, 1.0)])
    assert (seconds, set(owners)) == (20, {1})


def test_the_blocks_of_a_worker_that_leaves_go_to_another():
    dealer = Dealer([1] * 10, [Pace(1, 1), Pace(1, 1)])
    lost = dealer.take(0, 0.0)
    dealer.leave(0)
    assert dealer.take(1, 0.0) == lost
