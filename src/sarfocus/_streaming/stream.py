"""The one public class of this package."""

import inspect
import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import RLock
from typing import Any

from sarfocus._algorithms.grids.request import requested_grid
from sarfocus._corrections.positions import BLURS, screened_track
from sarfocus._corrections.screen import Screen
from sarfocus._estimation.disagreements import description_warnings
from sarfocus._model.antennas import AntennaArray
from sarfocus._model.beam import Beam
from sarfocus._model.echoes import Echoes
from sarfocus._model.errors import InputError, notices, said_once
from sarfocus._model.grids import Grid, PolarGrid
from sarfocus._model.image import Image
from sarfocus._model.precision import Precision
from sarfocus._model.radiometry import Radiometry
from sarfocus._model.samples import Samples, as_samples
from sarfocus._model.sight import beam_limits
from sarfocus._model.tracks import ArmTrack, MeasuredTrack, Track
from sarfocus._model.values import Array
from sarfocus._model.waveforms import Waveform
from sarfocus._model.windows import Window
from sarfocus._running.planning import given_grid, plan, requested_terrain
from sarfocus._running.resources import DeviceFailure
from sarfocus._streaming.frames import Refocused, Summed
from sarfocus._streaming.recording import Recording
from sarfocus._streaming.settling import settle
from sarfocus._streaming.strip import Strip

_AXES = ("x", "y", "z", "angle", "range", "azimuth")
# With no aperture, an estimate is kept once it rests on so many rows of samples.
_SETTLING_ROWS = 512


class Stream:
    """Focuses pulses as they come. `add` takes blocks of any size.

    On a grid, `image` gives the image of all pulses so far, or of the last `aperture` of them. With no grid, `rows`
    gives the newly finished rows of a strip that need never end, and `close` the rest.

    waveform, track, beam, array, radiometry, calibration: as for `Echoes`. With no track, each block brings its
        positions. What is to be estimated is found once, from the first whole aperture.
    background: "mean" takes the mean of the pulses in each image out of them.
    options: the keywords of `focus`. A grid's axes need their steps, unless the track is known to its end.
    """

    def __init__(
        self,
        waveform: Waveform,
        track: Track | None = None,
        beam: Beam | None = None,
        grid: Grid | None = None,
        aperture: int | None = None,
        *,
        array: AntennaArray | None = None,
        radiometry: Radiometry | None = None,
        calibration: Array | str | None = None,
        background: str | None = None,
        **options: Any,
    ) -> None:
        for name, value, kind in (
            ("waveform", waveform, Waveform),
            ("track", track, Track | None),
            ("beam", beam, Beam | None),
            ("grid", grid, Grid | None),
            ("array", array, AntennaArray | None),
        ):
            if not isinstance(value, kind):
                raise InputError(f"A stream's {name} cannot be {type(value).__name__}. See help(sarfocus.Stream).")
        # A video of a whole recording settles its estimates on all of it, and may leave the grid to us.
        self._whole: Echoes | None = options.pop("_whole", None)
        self._every: int | None = options.pop("_every", None)
        if unknown := options.keys() - (inspect.signature(plan).parameters.keys() - {"echoes", "pulses", "bursts"}):
            raise TypeError(f"Stream() got an unexpected keyword argument {min(unknown)!r}")
        least = 1 if array and array.channels > 1 else 2
        if aperture is not None and not (isinstance(aperture, numbers.Integral) and aperture >= least):
            raise InputError(f"aperture must be a whole number of pulses from {least} up, but it is {aperture!r:.40}.")
        if background is not None and str(background).lower() != "mean":
            raise InputError('A stream\'s background can only be "mean". Take any other out of each block.')
        Window(options.get("window", "none")), Precision(str(options.get("precision", "mixed")))
        self._options = {name: value for name, value in options.items() if value is not None}
        self._has_grid = (
            bool(self._every) or grid is not None or bool(self._options.keys() & {"like", *_AXES} - {"range"})
        )
        if not self._has_grid and (aperture or background):
            raise InputError("aperture and background are for a stream on a grid. Give one, or leave them out.")
        self._recording = Recording(waveform, track, beam or Beam(), calibration, array=array, radiometry=radiometry)
        if self._whole is None:
            self._recording.fit_waveform()
        self._grid, self._aperture, self._less_mean = grid, aperture and int(aperture), background is not None
        self._strip = None if self._has_grid else Strip(self._recording, self._options)
        self._frames: Refocused | None = None
        self._is_judged, self._is_centroid_found = False, self._recording.beam._is_estimated
        self._said, self._lock, self._is_closed = set[str](), RLock(), False

    @property
    def pulses(self) -> int:
        """How many have been added."""
        return self._recording.count

    def __repr__(self) -> str:
        kept = f", of which an image has the last {self._aperture}" if self._aperture else ""
        return f"<Stream {'on a grid' if self._has_grid else 'of a strip'}: {self.pulses} pulses{kept}>"

    def add(
        self,
        samples: Array,
        positions_m: Array = None,
        times_s: Array = None,
        reference_range_m: Array = None,
        attitude_deg: Array = None,
        receiver_positions_m: Array = None,
    ) -> None:
        """Take the next pulses, as `Echoes` takes them, with a row of any of `MeasuredTrack`'s tables for each.

        They are copied. A block that raises `InputError` is left out whole, unless the error says that it is kept.
        """
        with self._working():
            if self._is_closed:
                raise InputError("The stream is closed, and takes no more pulses.")
            recording, is_first = self._recording, not self.pulses
            tables = {"times_s": times_s, "reference_range_m": reference_range_m, "attitude_deg": attitude_deg}
            tables |= {"positions_m": positions_m, "receiver_positions_m": receiver_positions_m}
            recording.append(samples, bool(self._options.get("zero_invalid")), **tables)
            if is_first:
                try:
                    self._begin()
                except BaseException:
                    recording.clear()
                    raise
            if self._frames:
                try:
                    self._frames.advance()
                except InputError as error:
                    raise InputError(f"The block is kept, but the pulses so far cannot be focused: {error}") from error

    def image(self) -> Image:
        """The image of the pulses so far, or of the last `aperture`. Its pixels are its own, and never change."""
        with self._working():
            if not self._has_grid:
                raise InputError("The stream has no grid, so it gives a strip. Take its rows(), or give it a grid.")
            if self._frames is None:
                raise InputError("The stream has no pulses yet. Add some first.")
            recording = self._recording
            enough = min(self._aperture or _SETTLING_ROWS // recording.channels, recording.length or 1 << 62)
            if not recording.is_settled and self.pulses >= enough:
                self._settle(self._frames.echoes(), self._placed[0])
                self._choose_frames()
            if not self._is_judged and (self._whole or self.pulses >= (self._aperture or 1 << 62)):
                self._judge(self._frames)
            return self._frames.image()

    def rows(self) -> Image | None:
        """The rows of the strip that have been finished since the last call, or None."""
        with self._working():
            if self._strip is None:
                raise InputError("The stream has a grid, so it has no strip. Take its image(), or leave the grid out.")
            return None if self._is_closed else self._strip.rows()

    def close(self) -> Image | None:
        """End the recording. A strip gives the rows that are left, if any."""
        with self._working():
            rest = self._strip.rows(is_last=True) if self._strip and not self._is_closed else None
            if self._frames:
                self._frames.close()
            self._is_closed = True
            return rest

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            with self._lock, said_once(self._said):
                yield
        except DeviceFailure as failure:
            failure.give_up()

    def _begin(self) -> None:
        """Settle the grid, and whatever a track that is known to its end decides for all its pulses."""
        recording, options = self._recording, dict(self._options)
        self._settle(self._whole_echoes(), None)
        is_whole = recording.track is not None and recording.length is not None
        pulses = range(recording.length or 0) if is_whole else recording.known(range(self._aperture or 2), 0, 0)
        acquisition = recording.acquisition(pulses)
        beam = recording.beam
        if is_whole and acquisition.bursts_s is not None:
            recording.beam = replace(beam, _bursts_s=acquisition.bursts_s)
        elif beam.steering_deg_per_s and not beam.burst_pulses and beam._bursts_s is None:
            raise InputError("A stream cannot foresee the middle of a steered beam's sweep. Give it burst_pulses.")
        if is_whole and len(pulses) > 1:
            acquisition, bridges, jumps = screened_track(acquisition)
            for each in bridges:
                notices.info("%s", each)
            recording.track = acquisition.track
            recording.note(bridges, () if any(BLURS in each for each in recording.origin.doubts) else jumps)
        if isinstance(track := recording.track, MeasuredTrack) and not acquisition.stands_still:
            platform = acquisition.platform
            settled: dict[str, Any] = (
                {"_line": platform.line} if platform.is_nearly_straight else {"_headings": platform.heading}
            )
            recording.track = replace(track, **settled)
        if not self._has_grid:
            return
        spans = {name: options.pop(name, None) for name in _AXES}
        grid = given_grid(self._grid, options.pop("like", None), acquisition)
        has_centre = getattr(grid, "centre_m", None) is not None or is_whole or isinstance(track, ArmTrack)
        terrain = requested_terrain(options.pop("terrain", None))
        if is_whole and self._aperture and grid is None and acquisition.is_one_path and _lacks_steps(spans):
            spans |= self._finest(spans)
        grid, is_chosen = requested_grid(acquisition, True, grid, spans, terrain, recording.is_real)
        if is_chosen and not (is_whole or (track is not None and self._aperture)):
            raise InputError("A stream cannot foresee its resolution. Give each of the grid's axes with its step.")
        if isinstance(grid, PolarGrid) and not has_centre and not acquisition.stands_still:
            raise InputError("A stream cannot foresee the middle of its track. Give a PolarGrid with its centre_m.")
        if grid._is_slant and track is None and not (grid._anchor and grid._anchor.line):
            raise InputError("A radar grid needs a track's line. Give the stream a track, like=image, or x and y.")
        if is_chosen:
            notices.info("Grid: %s.", grid)
        self._placed = grid, options
        self._settle(self._whole_echoes(), grid)
        self._choose_frames()

    def _whole_echoes(self) -> Echoes | None:
        """A video's whole recording, with what has been estimated so far."""
        recording = self._recording
        return self._whole and replace(
            self._whole, waveform=recording.waveform, beam=recording.beam, calibration=recording.calibration
        )

    def _settle(self, echoes: Echoes | None, grid: Grid | None) -> None:
        if echoes is not None and not self._recording.is_settled:
            settle(self._recording, echoes, grid, bool(self._options.get("keep_interference")))

    def _judge(self, frames: Refocused) -> None:
        """Where the echoes disagree with their description. A frame that is focused whole finds that for itself."""
        self._is_judged, recording = True, self._recording
        if isinstance(frames, Summed):
            echoes = self._whole_echoes() or frames.echoes()
            acquisition, grid, samples = echoes._acquisition, self._placed[0], as_samples(echoes.samples)
            if beam_limits(acquisition, grid):
                samples = Samples(samples.parts, samples.encoding, zero_invalid=True)
                samples = Screen(acquisition, bool(self._options.get("keep_interference")))(samples).samples
            recording.note((), description_warnings(acquisition, samples, grid, self._is_centroid_found))

    def _finest(self, spans: dict[str, Any]) -> dict[str, Any]:
        """x and y, with the steps that any one aperture needs. The whole of a circle would ask for λ/4."""
        recording, length = self._recording, self._aperture or 0
        starts = {((recording.length or 0) - length) * number // 8 for number in range(9)}
        apertures = [recording.acquisition(range(start, start + length)) for start in starts]
        grids = [requested_grid(each, True, None, spans, None, recording.is_real)[0] for each in apertures]
        axes = {name: max((getattr(each, name) for each in grids), key=len) for name in "xy"}
        notices.info("Grid: %s.", replace(grids[0], **axes))
        return axes

    def _choose_frames(self) -> None:
        recording, (grid, options) = self._recording, self._placed
        if not self._less_mean and Summed.takes(recording, grid, self._aperture, options):
            self._frames = Summed(recording, grid, self._aperture, options)
        else:
            self._frames = Refocused(recording, grid, self._aperture, options, self._less_mean)
        self._frames.every = self._every


def _lacks_steps(spans: dict[str, Any]) -> bool:
    """Whether the grid is on x and y, of which at least one has only its ends."""
    given = {
        name: span.split(":") if isinstance(span, str) else span for name, span in spans.items() if span is not None
    }
    return given.keys() == {"x", "y"} and any(
        isinstance(each, tuple | list) and len(each) == 2 for each in given.values()
    )
