"""A recording from its TOML description. docs/recordings.md gives every key."""

import json
import re
from dataclasses import replace
from pathlib import Path

from sarfocus._algorithms.grids.request import requested_pulses
from sarfocus._corrections.satellite import corrected_pulses
from sarfocus._corrections.screen import aligned
from sarfocus._formats.arrays.stored import as_array_if_plain
from sarfocus._formats.descriptions.acquisition_tables import (
    ACQUISITION_TABLES,
    SCENE_TABLES,
    Folder,
    read_beam,
    read_raster,
    read_track,
    read_waveform,
)
from sarfocus._formats.descriptions.antennas import read_array, warn_of_millimetres
from sarfocus._formats.descriptions.described_samples import calibrated, channel_keys, frame_means, open_samples
from sarfocus._formats.descriptions.log_clock import asks_for_clock, with_estimated_clock
from sarfocus._formats.descriptions.overlay import is_overlay, overlaid_echoes
from sarfocus._formats.descriptions.pulse_times import TimingKeys
from sarfocus._formats.descriptions.radiometry import read_radiometry
from sarfocus._formats.keys import Section, read_toml, section, validate
from sarfocus._formats.products.channels import chosen_channel
from sarfocus._formats.products.kinds import refuse_choices
from sarfocus._formats.reading import reading
from sarfocus._formats.samples.background import OUT_OF_STEP, warn_of_mean, without_mean
from sarfocus._formats.samples.contents import Contents
from sarfocus._formats.samples.sample_keys import SampleKeys
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.beam import Beam
from sarfocus._model.bursts import between_pauses, burst_times_s
from sarfocus._model.echoes import Echoes, Origin
from sarfocus._model.errors import InputError, notices, silenced, warn
from sarfocus._model.samples import as_samples
from sarfocus._model.tracks import MeasuredTrack, OrbitTrack


def read_description(
    path: Path, part: str | None = None, channel: str | int | None = None, phase_sign: int | None = None
) -> Echoes:
    with reading(path):
        document, text = read_toml(path, ("samples", *ACQUISITION_TABLES, *SCENE_TABLES, "monitor"))
        if "monitor" in document:
            raise InputError("It describes a site, not one recording. Give it to sarfocus monitor.")
        if document.keys() & SCENE_TABLES:
            raise InputError("It describes a scene to simulate, not a recording. Make echoes with sarfocus simulate.")
        if is_overlay(document, path.parent):
            return overlaid_echoes(document, path, text, channel, phase_sign)
        refuse_choices(None, phase_sign)
        if channel is not None:
            document, text = _with_channel(document, path, text, channel)
        return described_echoes(document, path, text, part=part)


def described_echoes(
    document: Section, path: Path, text: str, given: Contents | None = None, part: str | None = None
) -> Echoes:
    """The echoes of a description's tables, which the file `path` holds as `text`.

    Samples that are `given` stand for what `file` holds. The track need only be sound for the `part` that is focused.
    """
    folder, beam = Folder(path.parent, [path.absolute()]), read_beam(document)
    keys, (document, frame_pulses) = sample_keys(document, folder), without_still_frames(document)
    array, channels = keys._array, keys.focused_channels
    if array and "channel" in keys.model_fields_set:
        array = array._one_pair(keys.channel)
    samples, contents = open_samples(keys, folder, given)
    samples, document = frame_means(samples, frame_pulses, channels), with_lines_along(document, contents.lines_along)
    pulses, per_pulse = shape = len(samples) // channels, samples.shape[1]
    kept_pulses, kept_samples = range(*keys.keep_pulses or [pulses]), range(*keys.keep_samples or [per_pulse])
    waveform = read_waveform(document, folder, shape, contents.stated)
    if asks_for_clock(document):
        document = with_estimated_clock(document, folder, samples, channels, waveform, kept_pulses, kept_samples)
    asked = requested_pulses(part, len(kept_pulses)) if part else None
    focused = kept_pulses[asked.start : asked.stop] if asked else None
    track = read_track(document, folder, waveform, shape, slice(kept_pulses.start, kept_pulses.stop), focused)
    if pulses % (in_frame := section(document, "track", required=False).get("frame_pulses", 1)):
        warn(
            f"The {pulses} pulses are no whole number of frames of frame_pulses = {in_frame}. Unless the capture was "
            "cut short, that key, the samples' layout or the number of transmitters is wrong."
        )
    # The beam comes after the crop: it is checked against the track, which is only known where pulses are kept.
    whole = Echoes(samples, waveform, track, array=array, radiometry=read_radiometry(document, folder))
    if of_delay := whole._acquisition.delay_doubt():
        warn(of_delay)
    if array:
        warn_of_millimetres(array, whole._acquisition.wavelength_m)
    echoes, beam = whole._crop(kept_pulses, kept_samples), _in_bursts(beam, whole._acquisition, len(kept_pulses))
    if keys.background and waveform._runs_free:
        if not keys.removes_mean:
            raise InputError(OUT_OF_STEP)
        echoes = aligned(echoes)
        folder.corrections += echoes._origin.corrections
        folder.warnings += echoes._origin.doubts
    samples = as_samples(echoes.samples)
    if keys.removes_mean:
        samples = without_mean(samples, channels)
    if keys.calibration == "estimate":
        echoes = replace(echoes, calibration="estimate")
    elif keys.calibration:
        samples = calibrated(samples, keys, folder, per_pulse, kept_samples, waveform)
    origin = Origin(tuple(dict.fromkeys(folder.files)), text, tuple(folder.corrections), tuple(folder.warnings))
    echoes = replace(
        echoes,
        samples=samples if array else as_array_if_plain(samples),
        beam=beam,
        _origin=origin,
        _zero_s=folder.zero_s,
    )
    if keys.removes_mean:
        warn_of_mean(echoes._acquisition, samples.is_real, not waveform._runs_free)
    table = section(document, "track", required=False)
    return _checked_for_faults(echoes, is_steady="speed_m_per_s" in table and "frame_pulses" not in table)


def _in_bursts(beam: Beam, whole: Acquisition, kept: int) -> Beam:
    """With any bursts that the pulses' times show. They keep their middles whichever pulses are kept."""
    if not beam.burst_pulses and (times_s := getattr(whole.track, "times_s", None)) is not None:
        count = between_pauses(times_s, 2 if (beam.steering_deg_per_s or 0) > 0 else 4)
        if count and whole.is_nearly_straight and not whole.waveform._is_swept:
            notices.info("The pulses come in bursts, as in ScanSAR or TOPS, so burst_pulses = %d is taken.", count)
            beam = replace(beam, burst_pulses=count)
    if kept == whole.track_pulses or not (beam.steering_deg_per_s or beam.burst_pulses) or whole.times_s is None:
        return beam
    return replace(beam, _bursts_s=burst_times_s(whole.times_s, whole.track.first_pulse, beam.burst_pulses))


def _checked_for_faults(echoes: Echoes, is_steady: bool) -> Echoes:
    """Described echoes. A satellite's are searched for faults, and those on an orbit are corrected.

    A track that `is_steady` has a place for any time, so there too missing pulses are put in.
    """
    track = echoes.track
    if echoes.waveform._is_swept or echoes.array:
        return echoes
    if isinstance(track, OrbitTrack) or (is_steady and isinstance(track, MeasuredTrack)):
        return corrected_pulses(echoes)
    return echoes


def with_lines_along(document: Section, axis: str | None) -> Section:
    if axis is None:
        return document
    if (track := {"lines_along": axis} | section(document, "track"))["lines_along"] != axis:
        remedy = "Remove lines_along from [track]."
        if track.get("serpentine") is True:
            remedy = "A serpentine needs the order in which it was scanned: save the array with x and y exchanged."
        raise InputError(f"By the axes of [samples], {axis} runs fastest, which lines_along denies. {remedy}")
    return document | {"track": track}


def without_still_frames(document: Section) -> tuple[Section, int]:
    """On a track without times, the radar stands still for each frame, whose pulses are averaged."""
    track = section(document, "track", required=False)
    if "frame_pulses" not in track or track.keys() & {"speed_m_per_s", "orbit", "prf_hz", "pulse_times"}:
        return document, 1
    pulses = validate(TimingKeys, {"frame_pulses": track.pop("frame_pulses")}, "[track]").frame_pulses
    return document | {"track": track}, pulses or 1


def sample_keys(document: Section, folder: Folder) -> SampleKeys:
    keys = validate(SampleKeys, section(document, "samples"), "[samples]").on_raster(read_raster(document))
    return keys.of_all_channels(array) if (array := read_array(document, folder)) else keys


def _with_channel(document: Section, path: Path, text: str, channel: str | int) -> tuple[Section, str]:
    """With a channel that is asked for in place of the description's, also in the text that an image records."""
    folder = Folder(path.parent)
    with silenced():
        choices = channel_keys(sample_keys(document, folder), folder)
    is_numbered = next(iter(choices)).isdigit()
    name = chosen_channel({name: name for name in choices}, str(channel) if is_numbered else channel, "")
    if is_numbered and name != str(channel):
        raise InputError(f"The file has no channel {channel}. Choose from {', '.join(choices)}.")
    ((key, value),) = choices[name].items()
    text, line = re.sub(rf"(?m)^(?=[ \t]*{key}[ \t]*=)", "# ", text), f"{key} = {json.dumps(value)}"
    text, headings = re.subn(r"(?m)^[ \t]*\[samples\].*", rf"\g<0>\n{line}", text)
    return document | {
        "samples": section(document, "samples") | {key: value}
    }, text if headings else f"{text}\n# {line}"
