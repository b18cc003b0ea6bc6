"""A scene to simulate: a recording's description with a size in place of a file, and with targets."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from sarfocus._formats.acquisition_tables import ACQUISITION_TABLES, Folder, read_beam, read_track, read_waveform
from sarfocus._formats.keys import Keys, Section, build, read_toml, section, validate
from sarfocus._formats.motion import with_motion
from sarfocus._formats.output import PathName
from sarfocus._formats.reading import reading
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.echoes import Origin
from sarfocus._model.errors import InputError
from sarfocus._model.scene import Scene, Target


class _Size(Keys):
    pulses: Annotated[int, Field(ge=2, le=1 << 24)]
    per_pulse: Annotated[int, Field(ge=2, le=1 << 24)]


def read_scene(path: PathName) -> Scene:
    path = Path(path)
    with reading(path):
        document, text = read_toml(path, ("samples", *ACQUISITION_TABLES, "motion", "targets", "reflectivity"))
        if "reflectivity" in document:
            raise InputError("[reflectivity] is not supported. Give [[targets]].")
        table = section(document, "samples")
        if "file" in table:
            raise InputError("It describes a recording. In a scene, [samples] has pulses and per_pulse, and no file.")
        size = validate(_Size, table, "[samples] of a scene")
        folder, shape = Folder(path.parent, [path.absolute()]), (size.pulses, size.per_pulse)
        waveform = read_waveform(document, folder, size.pulses)
        track = read_track(document, folder, waveform, shape, slice(None))
        acquisition = Acquisition(waveform, track, read_beam(document), *shape)
        if acquisition.beam._is_estimated:
            raise InputError('A scene has no echoes yet to "estimate" doppler_centroid_hz from. Give it in Hz.')
        if "motion" in document:
            acquisition = with_motion(acquisition, section(document, "motion"))
        return Scene(
            acquisition=acquisition,
            targets=_read_targets(document),
            origin=Origin(tuple(folder.files), text),
        )


def _read_targets(document: Section) -> tuple[Target, ...]:
    tables = document.get("targets")
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError("The scene needs targets. Give x_m and y_m of each under its own heading [[targets]].")
    targets = []
    for number, table in enumerate(tables, 1):
        try:
            targets.append(build(Target, table, "[[targets]]"))
        except InputError as error:
            raise InputError(f"Target {number}: {error}") from error
    return tuple(targets)
