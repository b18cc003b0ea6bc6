"""A described recording whose file of plain binary is still being written, or comes through a pipe."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

import numpy as np

from sarfocus._formats.descriptions.acquisition_tables import (
    ACQUISITION_TABLES,
    Folder,
    read_beam,
    read_waveform,
)
from sarfocus._formats.descriptions.antennas import warn_of_millimetres
from sarfocus._formats.descriptions.described_samples import calibrated, frame_means, open_samples
from sarfocus._formats.descriptions.description import sample_keys, with_lines_along, without_still_frames
from sarfocus._formats.descriptions.growing_track import GrowingTrack
from sarfocus._formats.descriptions.log_clock import asks_for_clock
from sarfocus._formats.descriptions.radiometry import read_radiometry
from sarfocus._formats.keys import Section, read_toml, section
from sarfocus._formats.reading import naming, reading
from sarfocus._formats.samples.background import OUT_OF_STEP, mean_pulse, without_empty_scene
from sarfocus._formats.samples.binary import is_in_order, record_bytes
from sarfocus._formats.samples.containers import check_followed, open_records
from sarfocus._formats.samples.contents import Contents
from sarfocus._formats.samples.growing_bytes import GrowingBytes
from sarfocus._model.echoes import Echoes, Origin
from sarfocus._model.errors import InputError, notices, said_once, warn
from sarfocus._model.samples import Samples, as_samples
from sarfocus._model.tracks import MeasuredTrack, Track

_MOST_BYTES, _POLL_S, _PATIENCE_S = 1 << 27, 0.02, 2.0
_WHOLE = "Leave it out, or make the video once the recording is whole, without --follow."


@dataclass(frozen=True)
class Block:
    """The next pulses. track: theirs, where positions come with the pulses. origin: with all that was said so far."""

    samples: Samples
    track: MeasuredTrack | None
    origin: Origin


class GrowingRecording:
    """With `is_piped`, standard input stands for the description's file, as it does for file = "-".

    first: once there is a block, the first pulses, or zeros, with all that the description says of the radar.
    total: the pulses that there will be, if the description says.
    """

    def __init__(self, path: Path, channel: str | None, is_piped: bool) -> None:
        self._path, self._folder = path, Folder(path.parent, [path.absolute()])
        with reading(path):
            if path.suffix.lower() != ".toml":
                raise InputError("Only plain binary can be followed. Give its description, whose name ends in .toml.")
            document, self._text = read_toml(path, ("samples", *ACQUISITION_TABLES))
            self._describe(document, channel, is_piped)

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(self._folder.files))

    def _describe(self, document: Section, channel: str | None, is_piped: bool) -> None:
        table, folder = section(document, "samples"), self._folder
        if channel is not None and not channel.isdecimal():
            raise InputError(f"The file has no channel {channel}. Give its number, from 0.")
        table |= ({} if channel is None else {"channel": int(channel)}) | ({"file": "-"} if is_piped else {})
        _refuse_what_needs_the_whole(document := document | {"samples": table})
        keys, (document, self._frame_pulses) = sample_keys(document, folder), without_still_frames(document)
        if (by_pulse := keys.of_any_length()) is not keys:
            keys, document = by_pulse, with_lines_along(document, keys.named_axes.lines_along)
        self._source = None if keys.file == ["-"] else folder.file(keys.file[0])
        check_followed(self._source or Path("standard input"), keys)
        if not is_in_order(keys):
            raise InputError("The file does not hold one pulse after the other, so it cannot be followed as it grows.")
        self._keys, self._document, array = keys, document, keys._array
        self._array = array._one_pair(keys.channel) if array and "channel" in keys.model_fields_set else array
        turns = array.channels // len(array.receivers_m) if array and keys.takes_turns else 1
        self._unit_bytes = record_bytes(keys) * turns * self._frame_pulses
        unit = self._decoded(bytes(self._unit_bytes))
        self._unit_pulses, self._per_pulse = len(unit) // keys.focused_channels, unit.shape[1]
        self._waveform = read_waveform(document, folder, (self._unit_pulses, self._per_pulse))
        raster = keys._raster and keys._raster[0] * keys._raster[1]
        self._kept, self._samples = (
            range(*keys.keep_pulses or [raster or 1 << 62]),
            range(*keys.keep_samples or [self._per_pulse]),
        )
        self.total = len(self._kept) if keys.keep_pulses or raster else None
        self._empty = self._empty_scene() if keys.background and not keys.removes_mean else None
        self._corrected(self._decoded(bytes(self._unit_bytes)), range(self._unit_pulses), folder)
        self._track = GrowingTrack(
            document, Folder(folder.path, folder.files), self._waveform, self._per_pulse, self._kept.start
        )
        if self._track.log is None:
            self._track.reach(self._kept.stop if self.total else 2, False)
            self.first = self._first_echoes()

    def _decoded(self, records: bytes) -> Samples:
        keys = self._keys.model_copy(update={"background": None})
        samples = open_samples(keys, self._folder, Contents([open_records(records, keys)]))[0]
        return frame_means(samples, self._frame_pulses, keys.focused_channels)

    def _empty_scene(self) -> Samples:
        """A scan of all the pulses that will come, or else its mean pulse."""
        keys, channels = self._keys, self._keys.focused_channels
        if self._waveform._runs_free:
            raise InputError(OUT_OF_STEP)
        of_scan = keys.model_copy(update={"file": keys.background, "background": None})
        scan = open_samples(of_scan, self._folder, None)[0]
        if self.total and len(scan) >= self._kept.stop * channels * self._frame_pulses:
            return frame_means(scan, self._frame_pulses, channels)
        if (pulses := len(scan) // channels) > 1:
            note = "Background: the mean pulse of the empty scene is taken out."
            notices.info("%s To take it out pulse by pulse, set keep_pulses = [0, %d].", note, pulses)
            self._folder.corrections.append(note)
        mean = mean_pulse(scan, channels)
        return as_samples(mean.real.copy() if scan.is_real else mean)

    def _corrected(self, samples: Samples, pulses: range, folder: Folder) -> Samples:
        """`pulses` are their numbers in the file."""
        channels, every_sample = self._keys.focused_channels, range(self._per_pulse)
        if (empty := self._empty) is not None:
            rows = range(pulses.start * channels, pulses.stop * channels)
            empty = empty.crop(rows, every_sample) if len(empty) > channels else empty
            samples = without_empty_scene(samples, empty, channels)
        samples = samples.crop(range(len(samples)), self._samples)
        if self._keys.calibration in (None, "estimate"):
            return samples
        return calibrated(samples, self._keys, folder, self._per_pulse, self._samples, self._waveform)

    def _first_echoes(self) -> Echoes:
        assert self._track.track is not None
        track: Track = self._track.track._crop(range(self._kept.start, self._kept.start + 2))
        unit, rows = self._decoded(bytes(self._unit_bytes)), 2 * self._keys.focused_channels
        zeros = Samples([np.zeros((rows, self._per_pulse, unit.components), np.float32)])
        radiometry, gains = read_radiometry(self._document, self._folder), self._keys.calibration
        whole = Echoes(zeros, self._waveform, track, read_beam(self._document), self._array, radiometry=radiometry)
        if of_delay := whole._acquisition.delay_doubt():
            warn(of_delay)
        if self._array:
            warn_of_millimetres(self._array, whole._acquisition.wavelength_m)
        echoes = replace(whole._crop(range(2), self._samples), calibration=gains if gains == "estimate" else None)
        return replace(echoes, _origin=self._origin())

    @property
    def whole_track(self) -> Track | None:
        """That of all pulses from the first that is kept, unless each block brings its own."""
        track = self._track.track
        return None if track is None or isinstance(track, MeasuredTrack) else track._crop(self._kept)

    def _origin(self) -> Origin:
        of_track = self._track._folder
        return Origin(
            self.files, self._text, (*self._folder.corrections, *of_track.corrections), tuple(of_track.warnings)
        )

    def blocks(self, stop: Event) -> Generator[Block]:
        """All that has come since the last, until the input ends, or until what is there when `stop` is set."""
        held, header, done, said = bytearray(), self._keys.header_bytes, 0, set[str]()
        channels, busy_at, is_last = self._keys.focused_channels, time.monotonic(), False
        with closing(GrowingBytes(self._source)) as source:
            while not is_last and done < self._kept.stop:
                is_last = stop.is_set()
                held += source.take(max(_MOST_BYTES, 2 * self._unit_bytes) - len(held))
                is_last |= source.has_ended
                skipped = min(header, len(held))
                del held[:skipped]
                header -= skipped
                # The pulses before `done` in a unit that is still held have been given out.
                start = done // self._unit_pulses * self._unit_pulses
                there = min(start + len(held) // self._unit_bytes * self._unit_pulses, self._kept.stop)
                with said_once(said), naming(self._path):
                    self._track.reach(there if there > self._kept.start else 0, is_last)
                    pulses = range(done, min(there, max(self._track.known, self._kept.start)))
                    if not pulses and time.monotonic() - busy_at > _PATIENCE_S and (there > done or not done):
                        awaited = self._track.log if there > done else self._source or "standard input"
                        notices.info("Waiting for %s. %s", awaited, self._track.fault or "")
                if not pulses:
                    time.sleep(0 if is_last else _POLL_S)
                    continue
                records = bytes(held[: -((start - pulses.stop) // self._unit_pulses) * self._unit_bytes])
                del held[: (pulses.stop - start) // self._unit_pulses * self._unit_bytes]
                if kept := range(max(done, self._kept.start), pulses.stop):
                    rows = range((kept.start - start) * channels, (kept.stop - start) * channels)
                    with naming(self._path):
                        block = self._block(self._decoded(records).crop(rows, range(self._per_pulse)), kept)
                    yield block
                done, busy_at = pulses.stop, time.monotonic()
        self._tell_of_the_rest(there - done, len(held) % self._unit_bytes if done < self._kept.stop else 0)

    def _block(self, samples: Samples, pulses: range) -> Block:
        if not hasattr(self, "first"):
            self.first = self._first_echoes()
        track = self._track.track
        own = track._crop(pulses) if isinstance(track, MeasuredTrack) else None
        return Block(self._corrected(samples, pulses, Folder(self._folder.path)), own, self._origin())

    def _tell_of_the_rest(self, pulses: int, size: int) -> None:
        if pulses > 0 and self._track.fault:
            raise self._track.fault
        if pulses > 0:
            warn(f"The last {pulses} pulses are left out, since {self._track.log} ends before them.")
        if size:
            warn(
                f"The input ends with {size} bytes of a pulse, which are left out. Unless the recorder was stopped "
                "there, dtype, per_pulse, channels or the size of a header is wrong, and so is every frame."
            )


def names_standard_input(path: Path) -> bool:
    """Whether this is a description with file = "-". Its faults are left to whatever reads it."""
    try:
        return (
            path.suffix.lower() == ".toml"
            and read_toml(path, ("samples", *ACQUISITION_TABLES))[0]["samples"]["file"] == "-"
        )
    except (InputError, OSError, KeyError, TypeError):
        return False


def _refuse_what_needs_the_whole(document: Section) -> None:
    samples, waveform, track = (section(document, name, required=False) for name in ("samples", "waveform", "track"))
    tables = {"gain_db": samples, "first_sample_delay_s": waveform, "pulse_times": track}
    for name in (name for name, table in tables.items() if isinstance(table.get(name), str)):
        raise InputError(f"{name} names a table of every pulse, which cannot be followed. {_WHOLE}")
    if asks_for_clock(document):
        raise InputError('first_pulse_time_s = "estimate" needs the whole recording. Give the time, to follow it.')
    if "orbit" in track and "keep_pulses" not in samples:
        raise InputError("An orbit is fitted to the pulses. To follow them, say how many will come with keep_pulses.")
    if (
        (isinstance(files := samples.get("file"), list) and len(files) > 1)
        or samples.get("cascade")
        or "*" in str(files)
    ):
        raise InputError("Only one file can be followed. Name that, or pipe the files in, one after the other.")
