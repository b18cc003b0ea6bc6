"""What it costs to take an orbit as a straight track whose effective speed follows range."""

import numpy as np

from sarfocus._algorithms.work import Shortfall
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.grids import RadarGrid
from sarfocus._model.passes import Separable
from sarfocus._model.values import Floats


def travel_turns(acquisition: Acquisition, ranges_m: Floats, dopplers: Floats) -> Separable | None:
    """[range, Doppler]: the phase that moves each range from where it seems to be passed to where it is."""
    if (passing := acquisition.passing) is None:
        return None
    return Separable.product(-passing.lead_s(ranges_m) * passing.line.orbit.speed_m_per_s, dopplers)


def orbit_shortfalls(acquisition: Acquisition, grid: RadarGrid) -> tuple[Shortfall, ...]:
    """The true range history against the hyperbola, at the grid's corners and the terrain's extreme heights."""
    if (passing := acquisition.passing) is None:
        return ()
    speed, terrain_m = passing.line.orbit.speed_m_per_s, np.asarray(grid.terrain)
    ranges_m = np.clip(grid.range[[0, -1]], *passing.window_m)
    times_s, heights_m = grid.azimuth[[0, -1], None] / speed, np.array([terrain_m.min(), terrain_m.max()])
    since_s, true_m = passing.history_m(times_s, ranges_m, heights_m[:, None, None], count=129)
    turns = 2 * (true_m - np.hypot(ranges_m, speed * passing.speed_ratio(ranges_m) * since_s)) / passing.wavelength_m
    recorded = np.abs(times_s + since_s - passing.middle_s) <= (acquisition.duration_s or 0.0) / 2
    power = np.sum(np.minimum((2 * np.pi * turns) ** 2, 2) * recorded, axis=0) / np.maximum(recorded.sum(axis=0), 1)
    relief = f" and with the terrain's {np.ptp(heights_m):.0f} m of relief" if np.ptp(heights_m) else ""
    shortfall = Shortfall.of_power(
        float(power.max()),
        "the orbit's curve",
        f"The effective speed changes along the orbit{relief}, which leaves a phase error of up to "
        f"{360 * np.abs(turns * recorded).max():.0f}° at the image's corners, an error of {{}} around a point. Focus "
        "shorter parts with --pulses=A:B, or use --algorithm backprojection.",
    )
    return (shortfall,)
