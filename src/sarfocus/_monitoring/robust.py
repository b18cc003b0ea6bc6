"""Linear fits that up to half of the points cannot pull. Rows come already divided by their noise."""

import numpy as np

from sarfocus._model.values import Floats

# Coefficients are of order one, so this settles only those that the points leave open.
_RIDGE = 0.01
_TRIALS, _TRIAL_POINTS = 64, 256
_TUKEY_WIDTH = 4.0
LEAST_SCALE = 0.5
"""No fit is taken to be closer than this share of the points' own noise."""


def weighted_fit(design: Floats, values: Floats, weights: Floats) -> Floats:
    """argmin Σ w·(y − A·c)², for `design` A [point, term]."""
    weighted = design.T * weights
    return np.asarray(np.linalg.solve(weighted @ design + _RIDGE * np.eye(design.shape[1]), weighted @ values))


def tukey_weights(residuals: Floats, scale: float) -> Floats:
    return np.asarray(np.maximum(1 - (residuals / (_TUKEY_WIDTH * scale)) ** 2, 0) ** 2)


def robust_scale(residuals: Floats, terms: int) -> float:
    """The deviation of the residuals that belong together: from their median, less those far beyond it."""
    sizes = np.sort(np.abs(residuals))
    # A fit passes through as many points as it has terms, and those say nothing of the rest.
    sizes = sizes[min(terms, len(sizes) - 1) // 2 :]
    scale = 1.48 * sizes[(len(sizes) - 1) // 2]
    for _ in range(3):
        scale = 1.48 * sizes[max(int(np.searchsorted(sizes, 3 * scale, "right")), 1) // 2]
    return float(scale)


def robust_fit(design: Floats, values: Floats) -> Floats:
    """Least trimmed squares finds the still majority, and Tukey's biweight then uses all of it."""
    coefficients = _trimmed_fit(design, values)
    for _ in range(4):
        residuals = values - design @ coefficients
        scale = max(robust_scale(residuals, design.shape[1]), LEAST_SCALE)
        coefficients = weighted_fit(design, values, tukey_weights(residuals, scale))
    return coefficients


def spread_sample(count: int, most: int) -> slice:
    """At most `most` of `count` points, from all over."""
    return slice(None, None, -(-count // most))


def _trimmed_fit(design: Floats, values: Floats) -> Floats:
    """The best of many fits through a few points each, every one refitted twice to the half that is nearest to it."""
    sample = spread_sample(len(values), _TRIAL_POINTS)
    design, values = design[sample], values[sample]
    count, terms = design.shape
    kept = min((count + terms + 1) // 2, count)
    # A fixed seed: a run that is resumed must give what an unbroken one would have.
    order = np.random.default_rng(0).random((_TRIALS, count))
    members = order <= np.sort(order, axis=1)[:, min(terms, count) - 1, None]
    products = (design[:, :, None] * design[:, None, :]).reshape(count, -1)
    for _ in range(3):
        normal = (members @ products).reshape(_TRIALS, terms, terms) + _RIDGE * np.eye(terms)
        trials = np.linalg.solve(normal, (members @ (design * values[:, None]))[..., None])[..., 0]
        squares = (values - trials @ design.T) ** 2
        members = squares <= np.partition(squares, kept - 1, axis=1)[:, kept - 1, None]
    return np.asarray(trials[np.argmin(np.sum(squares * members, axis=1))], np.float64)
