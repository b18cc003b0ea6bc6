"""What a scene holds, and how each pulse sees a point of it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sarfocus._model.acquisition import Acquisition
from sarfocus._model.echoes import Origin
from sarfocus._model.errors import InputError
from sarfocus._model.grids import Grid
from sarfocus._model.seams import joined_bursts, seams_m
from sarfocus._model.sight import facing, is_crossed
from sarfocus._model.tracks import ArmTrack, StraightTrack
from sarfocus._model.values import Floats, Value

# It leaves room in float32 for the sums over targets and pulses.
GREATEST_AMPLITUDE = 1e30


@dataclass(frozen=True, kw_only=True, eq=False)
class Target(Value):
    """A point scatterer of complex amplitude a = amplitude·exp(j·phase), in the frame of the track."""

    x_m: float
    y_m: float
    z_m: float = 0.0
    amplitude: float = 1.0
    phase_deg: float = 0.0

    def __post_init__(self) -> None:
        self._check_numbers("x_m", "y_m", "z_m", "amplitude", "phase_deg")
        if abs(self.amplitude) > GREATEST_AMPLITUDE:
            raise InputError(f"amplitude = {self.amplitude:g} would overflow. Keep it under {GREATEST_AMPLITUDE:g}.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Reflectivity:
    """Real or complex amplitudes, one for each pixel of an anchored grid.

    With `speckle`, a pixel is a cell of clutter of mean power |value|². Without, it is a point of that amplitude.
    """

    values: NDArray[Any]
    grid: Grid
    speckle: bool
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Targets and a map, the radar that records them, and the files that described it all.

    pattern: of the antenna, "flat" or "sinc". snr_db: the echoes' mean power over the noise's. bits: of I and of Q.
    """

    acquisition: Acquisition
    targets: tuple[Target, ...] = ()
    reflectivity: Reflectivity | None = None
    pattern: str = "flat"
    snr_db: float | None = None
    noise_seed: int = 0
    bits: int | None = None
    origin: Origin = field(default=Origin(), repr=False)


def stretched_m(acquisition: Acquisition, points_m: Floats, vectors_m: Floats) -> Floats:
    """[..., 3]: vectors, lengthened along the track by the effective speed at these points. Both are broadcast."""
    track = acquisition.track
    if not isinstance(track, StraightTrack) or track.effective_speed_m_per_s is None:
        return vectors_m
    ratio = acquisition.speed_ratio(np.hypot(points_m[..., 1], points_m[..., 2] - track.height_m))
    return np.asarray(vectors_m * np.stack(np.broadcast_arrays(ratio, 1.0, 1.0), axis=-1))


def antennas_m(acquisition: Acquisition) -> list[Floats]:
    """[pulse, 3] of the one antenna, or of the transmitter and the receiver."""
    return [each for each in (acquisition.transmitter_m, acquisition.receiver_m) if each is not None]


def legs_m(acquisition: Acquisition, points_m: Floats, pulses: NDArray[np.intp]) -> Floats:
    """[antenna, ..., pulse, 3]: from each antenna to points [..., 3], stretched by any effective speed."""
    points_m = points_m[..., None, :]
    return np.array([stretched_m(acquisition, points_m, points_m - each[pulses]) for each in antennas_m(acquisition)])


def ranges_m(acquisition: Acquisition, points_m: Floats, pulses: NDArray[np.intp]) -> Floats:
    """[..., pulse]: half the two-way path to points [..., 3], without the waveform's range offset."""
    return np.asarray(np.linalg.norm(legs_m(acquisition, points_m, pulses), axis=-1).mean(axis=0))


def pulses_in_beam(acquisition: Acquisition, point_m: Floats, *, one_prf: bool) -> NDArray[np.intp]:
    """The pulses whose beam holds a point [3], and of several bursts those of the one from which its pixel comes.

    A beam without a width holds one PRF of Doppler, or else everything.
    """
    if acquisition.bursts_s is None:
        is_cut = one_prf or acquisition.beam.width_deg is not None
        return places_in_beam(acquisition, point_m)[0] if is_cut else np.arange(acquisition.pulses)
    pulses, bursts = places_in_beam(acquisition, point_m)[0], joined_bursts(acquisition)
    own = bursts[np.searchsorted(seams_m(acquisition), acquisition.line.coordinates_m(point_m)[0])]
    return np.asarray(pulses[(own.start <= pulses) & (pulses < own.stop)])


def places_in_beam(acquisition: Acquisition, point_m: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The pulses whose cone holds a point [3], and its place across each, from −½ to ½ in sin θ."""
    towards_m = stretched_m(acquisition, point_m, point_m - acquisition.phase_centre_m)
    slant_m = np.linalg.norm(towards_m, axis=1)
    ahead_m = np.sum(towards_m * acquisition.heading, axis=1)
    if acquisition.is_nearly_straight:
        closest_m = np.hypot(*acquisition.line.coordinates_m(point_m)[1:])
    else:
        closest_m = np.sqrt(np.maximum(slant_m**2 - ahead_m**2, 0))
    least, greatest = acquisition.cone_sines(closest_m)
    inside = (least * slant_m <= ahead_m) & (ahead_m <= greatest * slant_m)
    if isinstance(acquisition.track, ArmTrack):
        inside &= np.vecdot(towards_m, facing(acquisition)) > 0
    elif is_crossed(acquisition):
        inside &= np.abs(towards_m[:, 1]) <= greatest * slant_m
    with np.errstate(divide="ignore", invalid="ignore"):
        places = (ahead_m / slant_m - least) / (greatest - least) - 0.5
    return np.flatnonzero(inside), np.nan_to_num(places[inside])
