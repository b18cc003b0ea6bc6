"""A strip that never ends: blocks of rows, each focused from the pulses that see it, by overlap and save."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sarfocus._algorithms.distances import pulse_azimuths_m
from sarfocus._algorithms.doppler.turning import reach_m
from sarfocus._algorithms.grids.request import requested_grid
from sarfocus._devices.protocol import Device
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.errors import InputError, pattern_of, warn
from sarfocus._model.grids import RadarGrid, spacing
from sarfocus._model.image import Image
from sarfocus._model.tracks import MeasuredTrack, RailTrack, StraightTrack
from sarfocus._running.planning import plan
from sarfocus._running.plans import Plan
from sarfocus._streaming.recording import Recording
from sarfocus._streaming.rooms import Rooms
from sarfocus._streaming.settling import settle

# A row is finished this many apertures after its last pulse. The rest of 1.5 is left for the caller's block to end.
_LAG = 1.435
# The platform has stalled once so many times a block's pulses wait, and has turned at the beam's width or this angle.
_STALLED_BLOCKS, _MOST_TURN_DEG = 3, 10
_GUARD_PULSES, _GUARD_FRESNEL_ZONES, _FEWEST_PULSES = 64, 2, 32


class Strip:
    """`options` are those of `plan`, and of the grid's they may have only `range` and `terrain`."""

    def __init__(self, recording: Recording, options: dict[str, Any]) -> None:
        self._recording, self._options = recording, dict(options)
        self._spans, self._terrain = {"range": self._options.pop("range", None)}, self._options.pop("terrain", None)
        if np.ndim(self._terrain):
            raise InputError("A strip without end takes one height or a terrain model, and no array, as its terrain.")
        self._grid: RadarGrid | None = None
        self._row = self._first = self._wanted = 0
        self._planned: tuple[object, Plan] | None = None
        self._rooms = Rooms()

    def rows(self, is_last: bool = False) -> Image | None:
        """Those that no later pulse can change, in whole blocks. If `is_last`, all that are left."""
        images, recording = list[Image](), self._recording
        if recording.count < 2 or (self._grid is None and not self._start(is_last)):
            return None
        state = self._row, self._first, self._wanted
        try:
            while (is_last or recording.count >= self._wanted) and (image := self._next(is_last)):
                images.append(image)
        except BaseException:
            self._row, self._first, self._wanted = state
            raise
        seen = recording.acquisition(range(state[1], recording.count)) if images[1:] else None
        recording.forget(self._first, self._first)
        if seen is None:
            return images[0] if images else None
        grids: list[Any] = [each.grid for each in images]
        terrain = np.concatenate([each.terrain for each in grids]) if np.ndim(grids[0].terrain) else grids[0].terrain
        grid = replace(grids[0], azimuth=np.concatenate([each.azimuth for each in grids]), terrain=terrain)
        made: list[Any] = [each.provenance for each in images]
        said: dict[str, Any] = {
            name: tuple({pattern_of(text): text for each in made for text in getattr(each, name)}.values())
            for name in ("corrections", "warnings")
        }
        pixels = np.concatenate([each.pixels for each in images])
        return Image(pixels, grid, _provenance=replace(made[-1], acquisition=seen, **said))

    def _start(self, is_last: bool) -> bool:
        """Fix the line, the Doppler centroid and the grid's axes, once there are pulses for a block."""
        recording = self._recording
        if recording.count < max(self._wanted, _FEWEST_PULSES) and not is_last:
            return False
        acquisition = recording.acquisition(pulses := range(recording.count))
        if acquisition.bursts_s is not None or not acquisition.is_one_path:
            raise InputError("A strip without end needs one antenna with a steady beam. Give the stream a grid.")
        if not acquisition.is_nearly_straight:
            if is_last or recording.count > 1 << 14:
                raise InputError("The track is curved, so it has no strip. Give the stream a grid.")
            return False
        self._measure(acquisition)
        # The line sets the beam's direction for good, so it is fitted to as many pulses as a block has.
        first_m = self._hop_m + np.ptp(self._seen_m) * (recording.track is None)
        self._wanted = math.ceil(first_m / acquisition.line.spacing_m)
        if recording.count < self._wanted and not is_last:
            return False
        if recording.track is None:
            recording.shared["_line"] = acquisition.line
        if not recording.is_settled:
            settle(recording, recording.echoes(pulses), None, bool(self._options.get("keep_interference")))
        self._measure(recording.acquisition(pulses))
        # A measured track that is known to its end has the rows that `focus` would give it.
        known = range(recording.length or 0) if isinstance(recording.track, MeasuredTrack) else pulses
        self._wanted, self._grid = 0, self._default_grid(recording.acquisition(known))
        return True

    def _default_grid(self, acquisition: Acquisition) -> RadarGrid:
        grid = requested_grid(acquisition, True, None, self._spans, None, self._recording.is_real, radar_only=True)[0]
        assert isinstance(grid, RadarGrid)
        return grid

    def _measure(self, acquisition: Acquisition) -> None:
        """How far behind and ahead of itself a pulse adds to rows, with a guard, and the length of a block."""
        ranges_m = self._default_grid(acquisition).range
        lit_m = reach_m(acquisition, ranges_m[0], ranges_m[-1]) - pulse_azimuths_m(acquisition)
        middle_m, self._spacing_m = float(ranges_m.mean()), acquisition.line.spacing_m
        aperture_m = np.ptp(reach_m(acquisition, middle_m, middle_m)[:, 0])
        guard_m = _GUARD_PULSES * self._spacing_m + _GUARD_FRESNEL_ZONES * math.sqrt(
            acquisition.wavelength_m * ranges_m[-1]
        )
        self._width_deg = math.degrees(np.ptp(np.arcsin(acquisition.beam_sines(middle_m))))
        self._seen_m = lit_m.min() - guard_m, lit_m.max() + guard_m
        self._hop_m = max(_LAG * aperture_m - guard_m, aperture_m / 2, _FEWEST_PULSES * self._spacing_m)

    def _next(self, is_last: bool) -> Image | None:
        recording, grid = self._recording, self._grid
        assert grid is not None
        step_m, held = spacing(grid.azimuth), range(self._first, recording.count)
        # A block is whole pulses too, so that on an even track all are alike.
        unit = max(round(self._spacing_m / step_m), 1)
        rows = range(self._row, self._row + max(int(self._hop_m / step_m) // unit, 1) * unit)
        azimuths_m = pulse_azimuths_m(recording.acquisition(held))
        first_m, last_m = grid.azimuth[0] + step_m * np.array([rows[0], rows[-1]])
        ends_m = np.array([first_m - self._seen_m[1], last_m - self._seen_m[0], last_m + step_m - self._seen_m[1]])
        start, stop, following = (held.start + np.searchsorted(np.maximum.accumulate(azimuths_m), ends_m)).tolist()
        if stop >= held.stop:
            if not is_last:
                if len(held) * self._spacing_m > _STALLED_BLOCKS * (self._hop_m + np.ptp(self._seen_m)):
                    warn(
                        f"By pulse {held.stop}, the platform has slowed, stopped or turned, so the pulses wait in "
                        "memory for their rows. End this strip, and start another on the new course."
                    )
                left_m = min(ends_m[1] - azimuths_m[-1], self._hop_m)
                self._wanted = held.stop + max(math.floor(0.9 * left_m / self._spacing_m), 1)
                return None
            is_whole = isinstance(recording.track, MeasuredTrack) and held.stop == recording.length
            end_m = (grid if is_whole else self._default_grid(recording.acquisition(held))).azimuth[-1]
            rows = range(rows.start, round((end_m - grid.azimuth[0]) / step_m) + 1)
            if not rows:
                return None
        # The last block reaches back, since with less than an aperture its window would span the pulses.
        fewest = math.ceil(np.ptp(self._seen_m) / self._spacing_m)
        pulses = range(max(min(start, stop - fewest), held.start), min(max(stop, held.start + 2), held.stop))
        image = self._focused(pulses, grid.azimuth[0] + step_m * np.array(rows))
        self._row, self._first = rows.stop, max(min(following, pulses.stop - fewest), held.start)
        return image

    def _focused(self, pulses: range, azimuths_m: Any) -> Image:
        self._judge_course(pulses)
        echoes, grid = self._recording.echoes(pulses), self._grid
        assert grid is not None
        acquisition, grid = echoes._acquisition, RadarGrid(azimuth=azimuths_m, range=grid.range)
        is_even = isinstance(echoes.track, StraightTrack | RailTrack) and self._recording.length is None
        is_even &= echoes.track.origin is None and not isinstance(self._terrain, str)
        form = (
            len(pulses),
            len(azimuths_m),
            round((azimuths_m[0] - acquisition.line.first_azimuth_m) / self._spacing_m, 4),
        )
        if not is_even or self._planned is None or self._planned[0] != form:
            self._planned = None
            self._planned = form, plan(echoes, grid=grid, terrain=self._terrain, **self._options)
        planned = self._planned[1]
        out = None if self._recording.on_gpu else self._rooms.take(grid.shape, planned._dtype, _gpu_of(planned))
        image = planned(echoes.samples, out=out)
        self._recording.feed(_gpu_of(planned))
        assert image.provenance is not None
        made = replace(image.provenance, acquisition=acquisition) if is_even else image.provenance
        return Image(image.pixels, replace(image.grid, azimuth=azimuths_m), _provenance=made)

    def _judge_course(self, pulses: range) -> None:
        """A line that was fitted to the first pulses may not hold for these."""
        if (line := self._recording.shared.get("_line")) is None:
            return
        along_m, side_m, _ = line.coordinates_m(self._recording.acquisition(pulses).phase_centre_m).T
        slopes = np.arange(len(pulses)) - (len(pulses) - 1) / 2
        turn_deg = abs(math.degrees(math.atan2(slopes @ side_m, slopes @ along_m)))
        if turn_deg > min(self._width_deg, _MOST_TURN_DEG):
            doubt = (
                f"By pulse {pulses.stop}, the course has turned {turn_deg:.1f}° from the strip's line, from which the "
                "beam is still taken to point. If the antenna has turned too, the rows lose its echoes. End this "
                "strip, and start another on the new course."
            )
            self._recording.note((), [doubt])


def _gpu_of(planned: Plan) -> Device | None:
    return next(
        (each.device for each in planned._run.runner.workers if not (each.is_host or each.origin.retired)), None
    )
