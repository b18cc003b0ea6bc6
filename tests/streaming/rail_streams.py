"""A small stepped radar, its tracks and its grid."""

from itertools import pairwise

import numpy as np

import sarfocus
from sarfocus import GroundGrid, RailTrack

HZ = 10e9 + 20e6 * np.arange(32)
STEPPED, RAIL = sarfocus.Stepped(start_hz=10e9, step_hz=20e6), RailTrack(spacing_m=0.007)
GRID = GroundGrid(x=np.linspace(0, 1, 5), y=np.linspace(3, 4, 4))
POINTS = np.stack([*np.meshgrid(GRID.x, GRID.y), np.zeros((4, 5))], axis=-1)
ON_RAIL = np.outer(np.arange(400), [0.007, 0, 0])


def noise(*shape):
    return np.random.default_rng(1).standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def random_blocks(count, most, seed=0):
    ends = np.cumsum(np.random.default_rng(seed).integers(1, most + 1, count))
    return [slice(*each) for each in pairwise([0, *ends[ends < count].tolist(), count])]


def on_circle(pulses):
    """It moves through many times the grid's span of range."""
    angles = 0.02 * np.asarray(pulses)
    return np.stack([9 * np.cos(angles), 9 * np.sin(angles), 2 + 0 * angles], axis=-1)


def swaying(count):
    return ON_RAIL[:count] + np.outer(0.03 * np.cos(np.linspace(-2 * np.pi, 2 * np.pi, count)), [0, 1, 0])
