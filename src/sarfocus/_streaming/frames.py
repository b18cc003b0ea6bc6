"""The image on a fixed grid, of all pulses so far or of the last few."""

import math
from bisect import bisect
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from sarfocus._algorithms.approximations import SAME_IMAGE_DB
from sarfocus._corrections.calibration import ChannelGains
from sarfocus._corrections.finite import NotFinite, check_finite
from sarfocus._corrections.positions import screened_track
from sarfocus._corrections.screen import aligned
from sarfocus._devices.choice import device_names
from sarfocus._formats.samples.background import warn_of_mean, without_mean
from sarfocus._host.budget import check_fits
from sarfocus._model.echoes import Echoes
from sarfocus._model.errors import InputError, notices, pattern_of, warn
from sarfocus._model.grids import Grid
from sarfocus._model.image import Image, Provenance
from sarfocus._model.precision import Precision
from sarfocus._model.samples import as_samples
from sarfocus._model.sight import beam_limits
from sarfocus._model.values import Array
from sarfocus._model.windows import Window
from sarfocus._running.planning import focus
from sarfocus._running.resources import Resources
from sarfocus._running.runners.pipeline import Pipeline, Stage, copying
from sarfocus._running.statistics import Statistics
from sarfocus._streaming.changes import Changes
from sarfocus._streaming.grid_watch import FEWEST_JUDGED, GridWatch
from sarfocus._streaming.projection import Projection
from sarfocus._streaming.recording import Recording
from sarfocus._streaming.rooms import Rooms
from sarfocus._streaming.subapertures import SeparateParts, SlidingSum, Subaperture

_MOST_PARTS, _FIRST_PARTS, _WINDOW_STEPS, _SPARE_IMAGES = 256, 8, 32, 6
# A stream without an aperture projects once so many rows wait, so that little is left when its image is asked for.
_WAITING_ROWS = 64
# The direction of a beam on a track that comes with the pulses is taken from so many of them.
_HEADING_PULSES = 256
_HEADING = (
    f"The beam is taken to point from the course of the last {_HEADING_PULSES} pulses, so it turns as the platform "
    "sways. With the whole track, focus may sum other pulses at the beam's edges."
)
# Where the track is known, small blocks share the records of at least so many rows, which are made ahead of them.
_FORESEEN_ROWS = 1024
# The image of more pulses than this has no provenance, which would hold all their places.
_MOST_RECORDED = 1 << 20
_DOWNLOAD_SPARE_BYTES = 1 << 29
_SUMMED = {"devices", "precision", "window", "pad", "zero_invalid", "keep_interference", "memory", "gpu_memory"}
_SUMMED_AS = {"algorithm": "backprojection", "weights": "equal"}


class Refocused:
    """Each image is a whole `focus` of the pulses in it, which any option allows."""

    every: int | None = None
    """The pulses from frame to frame, if they are known."""

    def __init__(
        self, recording: Recording, grid: Grid, aperture: int | None, options: dict[str, Any], less_mean: bool
    ) -> None:
        self._recording, self._grid, self._aperture, self._less_mean = recording, grid, aperture, less_mean
        is_searched = isinstance(detail := options.get("detail"), str) and detail == "auto"
        self._options: dict[str, Any] = options | ({"detail": Changes()} if is_searched else {})
        self._is_mean_judged = False

    @property
    def _pulses(self) -> range:
        return range(max(self._recording.count - (self._aperture or 1 << 62), 0), self._recording.count)

    def advance(self) -> None:
        """After each block."""
        self._recording.forget(self._pulses.start, self._pulses.start - _HEADING_PULSES)

    def close(self) -> None:
        """After the last block."""

    def echoes(self) -> Echoes:
        """Those of the present frame."""
        echoes = self._recording.echoes(pulses := self._pulses)
        if not self._less_mean:
            return echoes
        is_free = self._recording.waveform._runs_free
        is_full = len(pulses) >= (self._aperture or self._recording.length or _HEADING_PULSES)
        if is_full and not (self._is_mean_judged or echoes._acquisition.stands_still):
            self._is_mean_judged = True
            warn_of_mean(echoes._acquisition, self._recording.is_real, not is_free)
        echoes = aligned(echoes) if is_free else echoes
        note = "Background: the mean of the image's own pulses is taken out."
        origin = replace(echoes._origin, corrections=(*echoes._origin.corrections, note))
        return replace(
            echoes, samples=without_mean(as_samples(echoes.samples), self._recording.channels), _origin=origin
        )

    def image(self) -> Image:
        image, pulses = focus(self.echoes(), grid=self._grid, **self._options), self._pulses
        made = image.provenance
        assert made is not None
        return replace(
            image, _provenance=replace(made, options={**made.options, "pulses": f"{pulses.start}:{pulses.stop}"})
        )


class Summed(Refocused):
    """Each pulse is projected once, and the images of subapertures are kept on the device."""

    @staticmethod
    def takes(recording: Recording, grid: Grid, aperture: int | None, options: dict[str, Any]) -> bool:
        """A window that spans the beam, or an aperture that grows, would weigh old pulses anew for each pixel."""
        given = {
            name for name, value in options.items() if not (value is None or value is False or str(value) == "auto")
        }
        given |= options.keys() & {"detail"}
        given -= {name for name, value in _SUMMED_AS.items() if options.get(name) == value}
        if given - _SUMMED or len(device_names(options.get("devices", "auto"))) > 1:
            return False
        # A drift is reckoned from its middle, which each block would have for itself.
        if recording.beam.doppler_drift_hz is not None:
            return False
        # The range compression is prepared once, so its down-conversion cannot follow each pulse's own delay.
        if recording.waveform._intermediate_hz is not None and recording.waveform._by_pulse:
            return False
        acquisition = recording.acquisition(recording.known(range(recording.count), 0))
        # A direct signal is aligned on the pulses that are screened together, which must then be the frame's.
        if acquisition.bursts_s is not None or recording.waveform._runs_free or not recording.is_settled:
            return False
        slides = aperture is not None and acquisition.is_one_path and not beam_limits(acquisition, grid)
        return Window(options.get("window", "none")).is_flat or slides

    def __init__(self, recording: Recording, grid: Grid, aperture: int | None, options: dict[str, Any]) -> None:
        super().__init__(recording, grid, aperture, options, False)
        self._window = Window(options.get("window", "none"))
        self._precision = Precision(options.get("precision", "mixed"))
        self._dtype = self._precision.dtype
        limits = options.get("devices", "auto"), "auto", options.get("memory"), options.get("gpu_memory")
        self._resources = resources = Resources(
            *limits, samples=recording.samples(range(recording.count - 1, recording.count))
        )
        image_bytes, first = math.prod(grid.shape) * self._dtype.itemsize, resources.first
        fewest = _SPARE_IMAGES + (2 if self._window.is_flat else 2 * _WINDOW_STEPS)
        check_fits(2 * fewest * image_bytes, resources.budget(first), first.name, "A stream needs a smaller grid.")
        most = min(resources.budget(first) // 2 // image_bytes - _SPARE_IMAGES, _MOST_PARTS)
        self._longest = (aperture or 0) / _WINDOW_STEPS if not self._window.is_flat else math.inf
        self._parts = SlidingSum((aperture or 0) / most) if self._window.is_flat else SeparateParts(self._longest)
        self._projection: Projection | None = None
        self._foreseen = range(0)
        self._total: Array = None
        self._download: Stage | None = None
        self._rooms = Rooms()
        self._done = self._last_frame = self._screened = self._nominal_pulses = 0
        self._notes, self._warnings = dict[str, str](), dict[str, str]()
        self._watch = GridWatch(recording, grid, aperture)

    def advance(self) -> None:
        recording = self._recording
        if self._aperture is not None:
            super().advance()
        elif (recording.count - self._done) * recording.channels >= _WAITING_ROWS:
            self._accumulate()
            if self._is_recorded(self._pulses):
                self._watch.look_ahead()

    def close(self) -> None:
        if self._is_recorded(self._pulses):
            with suppress(InputError):
                self._watch.judge(self._pulses, is_last=True)

    def _accumulate(self) -> None:
        """In double precision, so that any number of blocks rounds as little as one."""
        if pulses := range(self._done, self._recording.count):
            pixels = self._projected(pulses).pixels
            self._total = (
                pixels.astype(np.complex128) if self._total is None else np.add(self._total, pixels, out=self._total)
            )
            self._done = pulses.stop
            self._recording.forget(self._done, self._done - _MOST_RECORDED)

    def image(self) -> Image:
        pulses, stated = self._pulses, list[str]()
        if self._aperture is None:
            self._accumulate()
            pixels = self._total.astype(self._dtype)
        else:
            first = self._slide(pulses)
            if isinstance(self._parts, SeparateParts):
                parts = [*first, *self._parts.parts]
                weights, error_db = _steps(self._window, [each.pulses for each in parts])
                if error_db > SAME_IMAGE_DB:
                    return super().image()
                terms = [parts[0].pixels * weights[0]]
                for each, weight in zip(parts[1:], weights[1:], strict=True):
                    terms[0] += each.pixels * weight
                stated = [f"The window slides in {len(parts)} steps, which leaves an error of {error_db:.0f} dB."]
                notices.info("%s", stated[0])
            else:
                terms = [*(each.pixels for each in first), *self._parts.terms()]
            pixels = terms[0] + terms[1] if len(terms) > 1 else terms[0].copy()
            pixels = np.add(pixels, terms[2], out=pixels) if len(terms) > 2 else pixels
        return Image(
            self._delivered(pixels).reshape(self._grid.shape), self._grid, _provenance=self._provenance(pulses, stated)
        )

    def _slide(self, pulses: range) -> list[Subaperture]:
        """Bring the parts up to these pulses. Gives the image of any at their start that are no whole part."""
        self._parts.forget(pulses.start)
        aperture, every = self._aperture or 0, self.every or pulses.stop - self._last_frame
        new = pulses if self._parts.pulses is None else range(max(self._done, pulses.start), pulses.stop)
        # The first frame tells nothing of the step, and one long part would be projected again for each later frame.
        if not (self.every or self._last_frame) and len(pulses) == aperture:
            every = -(-aperture // _FIRST_PARTS)
        # If frames come evenly, later ones will start at these pulses, and no part is cut.
        starts = range(pulses.stop - aperture, pulses.stop, max(every, 1))
        edges = sorted({new.start, new.stop, *starts[bisect(starts, new.start) :]})
        for first, stop in pairwise(edges):
            count = math.ceil((stop - first) / max(self._longest, 1)) or 1
            for part in pairwise(first + (stop - first) * number // count for number in range(count + 1)):
                self._parts.append(self._projected(range(*part)))
                self._done = part[1]
        self._last_frame, held = pulses.stop, self._parts.pulses or pulses
        return [self._projected(range(pulses.start, held.start))] if held.start > pulses.start else []

    def _projected(self, pulses: range) -> Subaperture:
        recording, channels = self._recording, self._recording.channels
        projection, first = self._foresee(pulses), self._foreseen.start
        rows = range((pulses.start - first) * channels, (pulses.stop - first) * channels)
        own = partial(recording.acquisition, pulses if len(pulses) > 1 else recording.known(pulses, 1))
        pixels, screened = projection(own, rows, recording.samples(pulses))
        self._notes |= {pattern_of(each): each for each in screened.notes}
        self._warnings |= {pattern_of(each): each for each in screened.warnings}
        return Subaperture(pulses, pixels)

    def _foresee(self, pulses: range) -> Projection:
        """The projection, with the records of these pulses. Their speeds and headings need their neighbours."""
        recording = self._recording
        follows_course = recording.track is None and bool(recording.beam.width_deg or self._grid._is_slant)
        known = recording.known(pulses, _HEADING_PULSES if follows_course else 1)
        if self._projection and self._foreseen.start <= known.start and known.stop <= self._foreseen.stop:
            return self._projection
        if is_rare := recording.is_foreseen and 2 * len(pulses) * recording.channels < _FORESEEN_ROWS:
            # A frame's oldest pulses may be projected again.
            ahead = max(_FORESEEN_ROWS // recording.channels, self._aperture or 0)
            known = recording.known(self._pulses if self._aperture else pulses, 1, ahead)
        acquisition = recording.acquisition(known)
        if follows_course and not recording.is_foreseen and pattern_of(_HEADING) not in self._notes:
            notices.info("%s", self._notes.setdefault(pattern_of(_HEADING), _HEADING))
        if self._projection is None or len(known) > 1 == self._nominal_pulses:
            keeps = bool(self._options.get("keep_interference"))
            gains = recording.calibration
            calibration = None if gains is None else ChannelGains.of(1 / gains, recording.waveform, recording.is_real)
            parts = self._grid, self._window, self._precision, recording.is_real, self._resources, keeps, calibration
            self._projection, self._nominal_pulses = Projection(acquisition, *parts), len(known)
            notices.info("Device: %s, %s.", (worker := self._projection.worker).name, worker.device.description)
            recording.feed(None if worker.is_host else worker.device)
        self._projection.foresee(acquisition, is_rare)
        self._foreseen = known
        return self._projection

    def _delivered(self, pixels: Array) -> Array:
        """Where the samples lie."""
        assert self._projection is not None
        try:
            check_finite(pixels[len(pixels) // 2])
        except NotFinite:
            raise InputError("The image overflowed: the samples are too large. Scale them down.") from None
        if (worker := self._projection.worker).is_host or self._recording.on_gpu:
            return pixels
        pipeline = Pipeline((copying(pixels.shape[1]),), pixels.shape, self._dtype)
        self._download = self._download or Stage(worker, pipeline, _DOWNLOAD_SPARE_BYTES)
        on_host = self._rooms.take(pixels.shape, self._dtype, worker.device)
        self._download(as_samples(pixels), on_host, Statistics())
        return on_host

    def _screen_positions(self, pulses: range) -> None:
        """Those that came with the pulses, now and then. They are summed already, so a fault can only be named."""
        recording = self._recording
        if recording.track is not None or pulses.stop - self._screened < min(len(pulses) // 2, _HEADING_PULSES):
            return
        new, self._screened = range(max(self._screened, pulses.start), pulses.stop), pulses.stop
        # A platform may stand still for a while.
        with suppress(InputError):
            _, spikes, jumps = screened_track(recording.acquisition(recording.known(new, FEWEST_JUDGED, 0)))
            spikes = [f"{each.partition(', and is bridged')[0]}. A stream sums it as it came." for each in spikes]
            for each in (*spikes, *jumps):
                warn(self._warnings.setdefault(pattern_of(each), each))

    def _is_recorded(self, pulses: range) -> bool:
        return 2 <= len(pulses) * self._recording.channels <= _MOST_RECORDED

    def _provenance(self, pulses: range, stated: list[str]) -> Provenance | None:
        if not self._is_recorded(pulses):
            return None
        acquisition = self._recording.acquisition(pulses)
        self._screen_positions(pulses)
        self._watch.judge(pulses)
        assert self._projection is not None
        options: dict[str, str | bool] = {"algorithm": "backprojection", "devices": self._projection.worker.name}
        options |= {"precision": self._options.get("precision", "mixed"), "window": self._window.name}
        options |= {
            "pad": True,
            "zero_invalid": bool(self._options.get("zero_invalid")),
            "pulses": f"{pulses.start}:{pulses.stop}",
        }
        options |= {"keep_interference": True} if self._options.get("keep_interference") else {}
        origin, gains = self._recording.origin, self._recording.calibration
        notes, doubts = (
            (*origin.corrections, *self._notes.values(), *self._watch.notes, *stated),
            (*origin.doubts, *self._warnings.values(), *self._watch.warnings),
        )
        return Provenance(acquisition, origin, options, doubts, corrections=notes, calibration=gains)


def _steps(window: Window, parts: list[range]) -> tuple[list[float], float]:
    """The window's mean over each part, and the error in dB that such steps leave."""
    weights, lengths = window.across(parts[-1].stop - parts[0].start), [len(each) for each in parts]
    means = np.add.reduceat(weights, [each.start - parts[0].start for each in parts]) / lengths
    return means.tolist(), 10 * math.log10(np.sum((weights - means.repeat(lengths)) ** 2) / np.sum(weights**2) + 1e-12)
