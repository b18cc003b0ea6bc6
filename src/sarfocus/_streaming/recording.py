"""The pulses that a stream holds, each checked as it comes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from sarfocus._corrections.finite import refuse_invalid
from sarfocus._devices.protocol import Device
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.antennas import AntennaArray
from sarfocus._model.beam import Beam
from sarfocus._model.echoes import Echoes, Origin
from sarfocus._model.errors import InputError, pattern_of, warn
from sarfocus._model.samples import Samples, as_components, as_samples, is_on_gpu
from sarfocus._model.tracks import MeasuredTrack, OrbitTrack, RailTrack, RasterTrack, Track
from sarfocus._model.values import Array, checked_array
from sarfocus._model.waveforms import Waveform
from sarfocus._streaming.rows import Rows

TABLES = {
    "positions_m": (3,),
    "receiver_positions_m": (3,),
    "attitude_deg": (3,),
    "times_s": (),
    "reference_range_m": (),
}
# Sums of larger samples overflow in single precision, and one such block would spoil a running sum for good.
_LARGEST_SAMPLE = 1e32


class Recording:
    """count: the pulses so far. length: all that there will be, if the track or the waveform ends, or `total` says.

    shared: the fields of a track that comes with the pulses, other than its tables.
    """

    def __init__(
        self, waveform: Waveform, track: Track | None, beam: Beam, calibration: Array | str | None, **parts: Any
    ) -> None:
        """`parts` are the further arguments of `Acquisition`."""
        self.calibration: Array = calibration
        self.origin = Origin()
        self.total: int | None = None
        self.waveform, self.track, self.beam, self._parts = waveform, track, beam, parts
        self.array: AntennaArray | None = parts.get("array")
        self.channels, self.shared = self.array.channels if self.array else 1, dict[str, Any]()
        self.clear()

    def clear(self) -> None:
        self.count, self._samples, self._navigation, self._form = 0, Rows(), dict[str, Rows](), (0, False, False)

    def note(self, corrections: Iterable[str], doubts: Iterable[str]) -> None:
        """For the provenance of every later image, which keeps the latest of each kind."""
        corrections, doubts = (
            tuple({pattern_of(each): each for each in (*held, *new)}.values())
            for held, new in ((self.origin.corrections, corrections), (self.origin.doubts, doubts))
        )
        self.origin = replace(self.origin, corrections=corrections, doubts=doubts)
        for each in doubts:
            warn(each)

    @property
    def is_settled(self) -> bool:
        """Whether nothing is left to be estimated."""
        sweep = getattr(self.waveform, "sweep_error_hz", None)
        return not (self.beam._is_estimated or isinstance(sweep, str) or isinstance(self.calibration, str))

    @property
    def length(self) -> int | None:
        lengths = [len(each) // self.channels for each in self.waveform._by_pulse.values()]
        return self.total or min(filter(None, (*lengths, self._track_length)), default=None)

    @property
    def _track_length(self) -> int | None:
        if isinstance(track := self.track, RasterTrack):
            return int(track.raster.prod()) - track.first_pulse
        if isinstance(track, MeasuredTrack):
            return len(track.positions_m)
        return len(track.times_s) if isinstance(track, OrbitTrack) and not self._navigation else None

    def fit_waveform(self) -> None:
        """An array's tables may have a row a pulse or a row a channel, and only the track's length can tell which."""
        if self.channels == 1:
            return
        pulses = self._track_length or 0
        self.waveform = self.waveform._for_channels(pulses, self.channels)
        for name, values in self.waveform._by_pulse.items():
            if len(values) != pulses * self.channels:
                raise InputError(
                    f"The {len(values)} values of {name} may be one a pulse or one a channel. Give the stream a "
                    "MeasuredTrack with a position for each pulse that they cover."
                )

    @property
    def is_foreseen(self) -> bool:
        """Whether the places of pulses are known before they come."""
        return not self._navigation

    @property
    def per_pulse(self) -> int:
        return self._form[0]

    @property
    def is_real(self) -> bool:
        return self._form[1]

    @property
    def on_gpu(self) -> bool:
        return self._form[2]

    def append(self, samples: Array, zero_invalid: bool, **navigation: Any) -> None:
        """Everything is checked before anything is kept."""
        source = self._checked_samples(samples)
        pulses = range(self.count, self.count + len(source) // self.channels)
        columns = self._checked_navigation(
            {name: each for name, each in navigation.items() if each is not None}, pulses
        )
        # An orbit's own times do not count once the blocks bring theirs.
        if (self.count or not columns) and pulses.stop > (self.length or np.inf):
            raise InputError(f"The block ends at pulse {pulses.stop}, but the track has only {self.length}.")
        if (block := source.whole()) is None or not source.encoding.is_plain:
            stored: Array = source.parts[0]
            echoes = np.empty(
                source.shape, np.result_type(source.dtype, np.complex64), like=stored if source.on_gpu else None
            )
            source.decode(range(len(source)), range(source.shape[1]), echoes)
            block = as_components(echoes)[..., : source.components]
        is_staged = self._samples.takes(block) and self._samples.stage(block) < _LARGEST_SAMPLE
        is_sound = is_staged or self._is_finite(block, pulses)
        if columns:
            self._check_track(pulses, columns)
        # What else an acquisition checks of a later block is its speed against the beam, and its times against turns.
        is_timed = "times_s" in columns and (self.array or self.beam.doppler_centroid_hz is not None)
        if not self.count or is_timed or not is_sound:
            trial = self._trial(source, pulses, columns)
            if not is_sound and not zero_invalid:
                refuse_invalid(source, trial._acquisition)
            self.calibration = trial.calibration
        if not is_staged:
            self._samples.stage(block if is_sound else np.where(np.isfinite(block).all(-1, keepdims=True), block, 0))
        self._samples.stop += len(block)
        if not self.count and "times_s" in columns:
            self._first_s = columns["times_s"][0]
        for name, values in columns.items():
            self._navigation.setdefault(name, Rows()).append(values)
        self.count, self._form = pulses.stop, (source.shape[1], source.is_real, source.on_gpu)

    def _is_finite(self, block: Array, pulses: range) -> bool:
        """Whether no sample is NaN or infinite. One that is finite but too large is refused."""
        sizes = np.where(is_finite := np.isfinite(block), np.abs(block), 0).reshape(len(pulses), -1).max(axis=1)
        if (largest := float(sizes.max())) > _LARGEST_SAMPLE:
            raise InputError(
                f"Pulse {pulses[int(sizes.argmax())]} holds a sample of {largest:.3g}, which would overflow the image. "
                "Check how the block was read, or scale the samples down."
            )
        return bool(is_finite.all())

    def _check_track(self, pulses: range, columns: dict[str, Array]) -> None:
        """A track checks its tables as it is made, and an orbit its times as it gives their places."""
        self._track(pulses, columns)._positions_m(len(pulses))

    def _checked_samples(self, samples: Array) -> Samples:
        wanted = f"[pulse, {f'{self.channels}, ' * bool(self.array)}sample]"
        try:
            shape = np.shape(samples)
        except ValueError:
            raise InputError(f"A block must be pulses as {wanted}, but its rows differ in length.") from None
        if len(shape) == 1 + bool(self.array) and 0 not in shape and not isinstance(samples, Samples):
            samples, shape = (samples if is_on_gpu(samples) else np.asarray(samples))[None], (1, *shape)
        source = as_samples(samples)
        # No radar takes two samples a pulse, so these are the I and Q of a single one.
        if source.is_real and source.shape[1] == 2 and not isinstance(samples, Samples):
            source, shape = as_samples(samples[None] if is_on_gpu(samples) else np.asarray(samples)[None]), (1, *shape)
        if not len(source) or (not isinstance(samples, Samples) and len(source) != shape[0] * self.channels):
            raise InputError(f"A block must be one or more pulses as {wanted}, but its shape is {list(shape)}.")
        if self.count and (form := (source.shape[1], source.is_real, source.on_gpu)) != self._form:
            this, that = (
                f"{count} {'real' if is_real else 'complex'} samples on the {'GPU' if on_gpu else 'host'}"
                for count, is_real, on_gpu in (form, self._form)
            )
            raise InputError(f"The block's pulses have {this}, but those before it have {that}. They must be alike.")
        return source

    def _checked_navigation(self, given: dict[str, Any], pulses: range) -> dict[str, Array]:
        allowed = [*TABLES] if self.track is None else ["times_s"] * isinstance(self.track, OrbitTrack)
        if extra := [name for name in given if name not in allowed]:
            raise InputError(f"The stream has a track, so a block cannot have {extra[0]}. Give one or the other.")
        if self.track is None and "positions_m" not in given and (given or not self.array):
            raise InputError("The stream has no track, so each block needs positions_m, as [pulse, 3].")
        if self.count and (changed := given.keys() ^ self._navigation.keys()):
            raise InputError(f"Give {min(changed)} with every block, or with none.")
        columns = {}
        for name, values in given.items():
            is_one = len(pulses) == 1 and np.ndim(values) == len(TABLES[name])
            columns[name] = checked_array(name, [values] if is_one else values, len(pulses), *TABLES[name])
        if self.count and "times_s" in columns:
            last_s = self._navigation["times_s"][range(self.count - 1, self.count)][0]
            if columns["times_s"][0] <= last_s:
                raise InputError(f"times_s must rise, but pulse {self.count} is no later than the one before it.")
        return columns

    def _trial(self, source: Samples, pulses: range, columns: dict[str, Array]) -> Echoes:
        """The block as a recording of its own, which checks it. One pulse alone is given a neighbour."""
        track = self._track(pulses, columns)
        if len(source) == 1:
            track = RailTrack(spacing_m=1.0, first_pulse=track.first_pulse)
            waveform = replace(self.waveform._crop(range(2), 0), troposphere=False)
            return Echoes(Samples(source.parts * 2), waveform, track, calibration=self.calibration)
        beam = self.beam if len(pulses) > 1 else Beam()
        return Echoes(source, self._waveform(pulses), track, beam, calibration=self.calibration, **self._parts)

    def feed(self, gpu: Device | None) -> None:
        """Keep the samples where this GPU fetches them fastest."""
        self._samples.reader = gpu

    def forget(self, samples_before: int, navigation_before: int) -> None:
        self._samples.forget(samples_before * self.channels)
        for rows in self._navigation.values():
            rows.forget(navigation_before)

    def known(self, pulses: range, before: int, after: int = 1) -> range:
        """These pulses with so many more on either side, as far as their places are known."""
        if self._navigation:
            rows = next(iter(self._navigation.values()))
            return range(max(pulses.start - before, rows.first), min(pulses.stop + after, rows.stop))
        return range(max(pulses.start - before, 0), min(pulses.stop + after, self.length or 1 << 62))

    def middle_s(self, pulses: range) -> float | None:
        """Halfway between the first of these pulses and the last, if they have times."""
        if "times_s" in self._navigation:
            first_s = self._navigation["times_s"][pulses[:1]][0] if pulses.start else self._first_s
            return float(first_s + self._navigation["times_s"][pulses[-1:]][0]) / 2
        ends_s = [self._held_track(each)._times_s(1) for each in (pulses[:1], pulses[-1:])] if self.track else [None]
        return None if ends_s[0] is None else float(np.mean(ends_s))  # type: ignore[arg-type]

    def samples(self, pulses: range) -> Samples:
        return Samples([self._samples[range(pulses.start * self.channels, pulses.stop * self.channels)]])

    def echoes(self, pulses: range) -> Echoes:
        parts = self.samples(pulses), self._waveform(pulses), self._held_track(pulses), self.beam
        return Echoes(*parts, calibration=self.calibration, _origin=self.origin, **self._parts)

    def acquisition(self, pulses: range) -> Acquisition:
        """It needs no samples. A lone pulse is taken twice, since an acquisition has at least two."""
        track, waveform, rows = self._held_track(pulses), self._waveform(pulses), len(pulses) * self.channels
        if rows == 1:
            once = {name: getattr(track, name, None) for name in ("receiver_positions_m", "reference_range_m")}
            once["positions_m"] = track._positions_m(1)
            track = MeasuredTrack(**{name: each.repeat(2, axis=0) for name, each in once.items() if each is not None})
            return Acquisition(self.waveform._crop(range(2), 0), track, Beam(), 2, self.per_pulse)
        return Acquisition(waveform, track, self.beam, rows, self.per_pulse, **self._parts)

    def _waveform(self, pulses: range) -> Waveform:
        if not self.waveform._by_pulse:
            return self.waveform
        return self.waveform._crop(range(pulses.start * self.channels, pulses.stop * self.channels), 0)

    def _held_track(self, pulses: range) -> Track:
        return self._track(pulses, {name: rows[pulses] for name, rows in self._navigation.items()})

    def _track(self, pulses: range, columns: dict[str, Any]) -> Track:
        if self.track is None:
            columns = {"positions_m": np.zeros((len(pulses), 3))} | columns | self.shared
            return MeasuredTrack(**columns | {"first_pulse": columns.get("first_pulse", 0) + pulses.start})
        if columns:
            return replace(self.track, **columns, first_pulse=self.track.first_pulse + pulses.start)
        return self.track._crop(pulses)
