"""Back-projection that is prepared once for a grid, and then takes pulses whose places it could not know.

The tiles, their tables and the range compression stay on the device. Only the pulses' records change. The gate of
ranges is kept wider than is needed, and all is prepared again in the rare case that the pulses move out of it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sarfocus._algorithms.backprojection.bands import gated_bands, sweep_parts
from sarfocus._algorithms.backprojection.exact import MOST_TURNS, backprojection, comes_too_near
from sarfocus._algorithms.grids.probes import probe_geometry
from sarfocus._corrections.chain import Correction, corrected
from sarfocus._corrections.excerpts import falling
from sarfocus._corrections.screen import ALL_ZERO, Screened, Signs
from sarfocus._devices.protocol import RenewableTiles
from sarfocus._host.progress import Progress, quietly
from sarfocus._host.threads import cut_evenly
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.grids import Grid
from sarfocus._model.precision import Precision
from sarfocus._model.samples import Samples
from sarfocus._model.scene import antennas_m
from sarfocus._model.values import Array, Floats
from sarfocus._model.windows import Window
from sarfocus._running.resources import Resources
from sarfocus._running.screening import Screening
from sarfocus._work.tiles import PULSE, Band
from sarfocus._work.tiling import Tiling

_MOST_ROWS, _GROUPS_AN_AXIS = 2048, 3
# The parts into which motion cuts a sweep change slowly, and are costly to find.
_CALLS_A_PROBE = 16
# On either side of the gate, as a share of its length.
_SPARE_GATE = 0.15


@dataclass(frozen=True, eq=False)
class _OpenTiling(Tiling):
    """Any pulse may see any tile, and the kernel finds which do."""

    @cached_property
    def records(self) -> NDArray[np.void]:
        records = Tiling.records.func(self)  # type: ignore[attr-defined]
        records["first_pulse"], records["stop_pulse"] = 0, _MOST_ROWS
        return np.asarray(records)


class _BlockScreening(Screening):
    """A glance needs only the radar, so the block's `own` acquisition is made only to correct a fault."""

    own: Callable[[], Acquisition]

    def __call__(self, samples: Samples, signs: Signs | None = None) -> Screened:
        if (signs := signs or self._screen.signs(samples)).need_reading:
            self.of(self.own())
        if ALL_ZERO not in (screened := super().__call__(samples, signs)).warnings:
            return screened
        gap = "Some pulses hold only zeros, or were set to zero, and add nothing. Check that the radar is recording."
        return replace(screened, warnings=tuple(gap if each == ALL_ZERO else each for each in screened.warnings))


class Projection:
    """On the first of the resources' devices. `nominal` is any part of the recording, and fixes the beam's edges."""

    def __init__(
        self,
        nominal: Acquisition,
        grid: Grid,
        window: Window,
        precision: Precision,
        is_real: bool,
        resources: Resources,
        keep_interference: bool,
        calibration: Correction | None,
    ) -> None:
        self._calibration = [calibration] if calibration else []
        self._window, self._precision, self._is_real, self._resources = window, precision, is_real, resources
        first = backprojection(nominal, grid, Window(), precision, is_real)
        tiling = _OpenTiling(nominal, grid, first.tiling.tile_shape, first.tiling.has_beam)
        # The look may turn to where a tile is longest.
        wide = 2 * tiling.records["radius_m"].max() / nominal.wavelength_m > MOST_TURNS[precision]
        self._work = replace(first, shape=(_MOST_ROWS, nominal.per_pulse), tiling=tiling, bands=(), wide=bool(wide))
        self._spheres, self._calls = _spheres(tiling), 0
        self.worker = resources.first.twin()
        self._prepared: RenewableTiles | None = None
        self._acquisition, self._foreseen = nominal, tuple[Band, ...]()
        self._screening = _BlockScreening(nominal, keep_interference, resources)

    def __call__(self, own: Callable[[], Acquisition], rows: range, samples: Samples) -> tuple[Array, Screened]:
        """The image, on the device, of these rows of what was last foreseen. `own` gives their acquisition."""
        acquisition, self._screening.own = self._acquisition, own

        def project(screened: Samples, progress: Progress) -> Array:
            source, total = falling(corrected(screened, *self._calibration), acquisition), None
            for part in cut_evenly(range(len(rows)), _MOST_ROWS):
                for held, new in zip(self._work.bands, self._foreseen, strict=True):
                    held.pulses[: len(part)] = new.pulses[rows.start + part.start : rows.start + part.stop]
                pixels = self._form(source.crop(part, range(source.shape[1])), progress)
                total = pixels if total is None else np.add(total, pixels, out=total)
            return total

        return self._screening.of(acquisition).around(samples, project, quietly)

    def _form(self, source: Samples, progress: Progress) -> Array:
        worker, work = self.worker, self._work
        with worker.current():
            if self._prepared is None:
                self._prepared = worker.device.prepare_tiles(
                    work, self._precision.dtype, self._resources.budget(worker) // 2
                )
            self._prepared.renew_pulses(len(source))
            pixels = worker.device.allocate(work.tiling.shape, self._precision.dtype)
            self._prepared.run(source, pixels, work.tiles, range(len(source)), progress)
        return pixels

    def foresee(self, acquisition: Acquisition, is_rare: bool) -> None:
        """Make these pulses' records, and renew the work if it does not hold them. is_rare: they serve many blocks."""
        centres_m, radii_m, stretches = self._spheres
        ranges_m = np.mean([np.linalg.norm(each - centres_m[:, None], axis=-1) for each in antennas_m(acquisition)], 0)
        near_m, far_m = (
            np.maximum(ranges_m - radii_m[:, None], 0).min(axis=0),
            (ranges_m + radii_m[:, None]).max(axis=0),
        )
        reach_m, parts, held = np.array([near_m, far_m]) * stretches[:, None], 1, self._work.bands
        self._calls += 1
        if (
            self._work.sweeps
            and acquisition.times_s is not None
            and (is_rare or self._calls % _CALLS_A_PROBE in (1, 2))
        ):
            parts = sweep_parts(probe_geometry(acquisition, self._work.tiling.grid), self._precision)

        def gated(reach_m: Floats) -> tuple[Band, ...]:
            weights = np.ones(acquisition.pulses)
            return gated_bands(acquisition, reach_m, max(parts, len(held)), self._window, weights, self._is_real)

        bands = gated(reach_m)
        if len(bands) != len(held) or not all(map(_holds, held, bands)):
            wider = gated(reach_m + _SPARE_GATE * np.ptp(reach_m) * np.array([[-1], [1]]))
            renewed = tuple(replace(each, pulses=np.zeros(_MOST_ROWS, PULSE)) for each in wider)
            self._work, self._prepared = replace(self._work, bands=renewed), None
        if not self._work.wide and comes_too_near(acquisition, self._work.tiling, self._precision):
            self._work, self._prepared = replace(self._work, wide=True), None
        self._acquisition, self._foreseen = acquisition, bands


def _holds(held: Band, wanted: Band) -> bool:
    return held.wraps or (not wanted.wraps and held.first <= wanted.first <= held.first + held.samples - wanted.samples)


def _spheres(tiling: Tiling) -> tuple[Floats, Floats, Floats]:
    """The centres [sphere, 3] and radii of a few spheres that hold the grid, and its least and greatest stretch."""
    records = tiling.records
    rows = np.array_split(records.reshape(tiling.counts), _GROUPS_AN_AXIS)
    groups = [each.ravel() for row in rows for each in np.array_split(row, _GROUPS_AN_AXIS, axis=1) if each.size]
    centres_m = np.array([each["centre_m"].mean(axis=0) for each in groups])
    radii_m = [
        np.max(np.linalg.norm(each["centre_m"] - centre_m, axis=1) + 1.05 * each["radius_m"])
        for each, centre_m in zip(groups, centres_m, strict=True)
    ]
    spread = 2 * records["stretch_spread"]
    return centres_m, np.array(radii_m), np.array([min(records["stretch"] - spread), max(records["stretch"] + spread)])
