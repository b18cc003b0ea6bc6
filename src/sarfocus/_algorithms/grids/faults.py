"""Says when a grid is out of reach, coarser than the resolution, or larger than the recording can tell apart."""

import math

import numpy as np

from sarfocus._algorithms.approximations import SAME_IMAGE_DB
from sarfocus._algorithms.grids.extents import spreads
from sarfocus._algorithms.grids.ghosts import lattice_ghosts, step_ghosts
from sarfocus._algorithms.grids.ground_area import follows_a_curve, ground_area_m
from sarfocus._algorithms.grids.probes import GeometryProbes
from sarfocus._algorithms.grids.swath import cosine
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.errors import InputError
from sarfocus._model.grids import Grid, spacing
from sarfocus._model.placement import is_own
from sarfocus._model.scene import antennas_m
from sarfocus._model.sight import beam_limits
from sarfocus._model.tracks import ArmTrack, MeasuredTrack, RailTrack, RasterTrack

_SLACK = 1.05


def grid_faults(probes: GeometryProbes, grid: Grid, real_samples: bool) -> list[str]:
    """The warnings for an anchored grid."""
    if unreached := _unreached_ground(probes.acquisition, grid, real_samples):
        return [unreached]
    if not probes.seen.size:
        return [] if _may_lie_between_probes(probes, grid) else [UNSEEN]
    if probes.seen.max() == 1:
        return [_NO_APERTURE]
    of_ranges = past_ranges(probes, grid, real_samples)
    if of_ranges and _is_swept_box(probes.acquisition, grid, real_samples):
        # Past a receive window the corners are only empty, which is no fault of the image.
        of_ranges = FOLDED_CORNERS if probes.acquisition.waveform._is_swept else None
    faults = [*_coarse(probes, grid), of_ranges or _faded(probes), _past_doppler(probes, grid)]
    return [fault for fault in faults if fault]


UNSEEN = "The beam does not seem to pass over the grid, so the image will be empty. Check the grid and the squint."
FINER = "Give a smaller step. With none, focus chooses one."
_NO_APERTURE = (
    "Each pixel seems to be seen by one pulse at most, so nothing is focused along the track. Check the spacing of the "
    "pulses, which is in metres, and the beam's width_deg."
)
FOLDED_CORNERS = (
    "The track curves, so the box round what it swept has corners past the unambiguous range. They show ghosts of "
    "nearer points. The swath itself is sound."
)


def _unreached_ground(acquisition: Acquisition, grid: Grid, real_samples: bool) -> str | None:
    """The warning for terrain that lies farther below, or above, every antenna than the echoes reach."""
    track, waveform = acquisition.track, acquisition.waveform
    if grid.terrain is None or not is_own(grid, acquisition):
        return None
    pulses = slice(None, None, acquisition.pulses // 256 + 1)
    places_m = np.array([each[pulses] for each in antennas_m(acquisition)])
    heights_m = acquisition.line.heights_m(places_m) if acquisition.equivalent_track else places_m[..., 2]
    terrain_m = np.clip(heights_m, np.min(grid.terrain), np.max(grid.terrain))
    apart_m, far_m = np.abs(heights_m - terrain_m).mean(axis=0).min(), acquisition.windows_m(real_samples)[1].max()
    # Stepped echoes hold any span of range, so a grid may choose a farther one. But terrain that was left at zero
    # under a measured track is more likely the ellipsoid, far below the ground.
    if waveform._is_swept and not waveform._dechirp_hz_per_s:
        if grid._is_slant:
            far_m = max(far_m, grid.axes[1][-1])
        elif not isinstance(track, MeasuredTrack) or terrain_m.any():
            return None
    if apart_m <= far_m:
        return None
    return (
        f"No echo reaches the ground: the antenna is at a height of {heights_m.mean():.6g} m and the terrain at "
        f"{terrain_m.mean():.6g} m, but the ranges end at {far_m:.6g} m. So the pixels are not where the scene is. "
        "Give the ground's height, counted as the antenna's is, in terrain_height_m or --terrain. Or else check the "
        "track's heights."
    )


def _is_swept_box(acquisition: Acquisition, grid: Grid, real_samples: bool) -> bool:
    """Whether this is the box round a curved track's swath, to within a step: by default, or as `like` gave it."""
    if grid.axis_names != ("y", "x") or not follows_a_curve(acquisition):
        return False
    try:
        box_m = ground_area_m(acquisition, real_samples)
    except InputError:
        return False
    return all(
        np.abs(axis[[0, -1]] - box_m[name]).max() <= _SLACK * spacing(axis)
        for name, axis in zip(grid.axis_names, grid.axes, strict=True)
    )


def _may_lie_between_probes(probes: GeometryProbes, grid: Grid) -> bool:
    """Whether the grid is so much longer than the track that its probes prove nothing."""
    track_m = np.linalg.norm(np.ptp(probes.acquisition.phase_centre_m, axis=0))
    return grid.kind == "polar" or max(map(np.ptp, grid.axes[:1] if grid._is_slant else grid.axes)) > track_m


def _coarse(probes: GeometryProbes, grid: Grid) -> list[str]:
    """The resolution is one over the width of a point's spectrum: that of a flat one with the same variance."""
    cycles = probes.cycles_a_pixel()
    widths = np.median(np.minimum(np.ptp(cycles, axis=2), math.sqrt(12) * cycles.std(axis=2)), axis=0)
    coarse = widths > _SLACK
    if grid._is_slant and not probes.acquisition.array:
        # A pixel for each pulse and sample is all that the recording has.
        finest_m = np.array([probes.acquisition.line.spacing_m, probes.acquisition.range_cell_m])
        coarse &= np.array([spacing(axis) for axis in grid.axes]) > _SLACK * finest_m
    elif isinstance(track := probes.acquisition.track, RasterTrack) and grid.kind != "polar":
        finest_m = track.spacing_m[::-1] / probes.acquisition.channels
        coarse[-2:] &= np.array([spacing(axis) for axis in grid.axes[-2:]]) > _SLACK * finest_m
    return [
        f"The grid's step in {name}, {spacing(axis):.3g}{unit}, is coarser than the resolution, "
        f"{spacing(axis) / width:.3g}{unit}, so a point between pixels can be missed. {FINER}"
        for name, axis, unit, width, is_coarse in zip(
            grid.axis_names, grid.axes, grid._unit_symbols, widths, coarse, strict=True
        )
        if is_coarse and len(axis) > 1
    ]


def past_ranges(probes: GeometryProbes, grid: Grid, real_samples: bool) -> str | None:
    """The warning for a grid that reaches past the ranges that the echoes hold."""
    if not probes.seen.size:
        return None
    acquisition, waveform = probes.acquisition, probes.acquisition.waveform
    near_m, far_m = acquisition.windows_m(real_samples)
    length_m = float(np.mean(far_m - near_m))
    # Stepped echoes hold any span of that length, wherever it lies.
    if waveform._is_swept and not waveform._dechirp_hz_per_s:
        spread_m = spreads(acquisition, probes.points_m)[0]
        if grid._is_slant:
            # Along the beam's centre. The probes at either end of a squinted strip are seen only by its edges.
            spread_m = float(np.ptp(grid.axes[1] / cosine(acquisition.squint_sine(grid.axes[1].mean()))))
        elif beam_limits(acquisition, grid) or grid.kind == "polar" or isinstance(acquisition.track, RasterTrack):
            spread_m = float(np.ptp((probes.ranges_m - acquisition.reference_range_m[probes.pulses]).min(axis=1)))
        if spread_m <= _SLACK * length_m:
            return None
        return (
            f"The grid spans {spread_m:.4g} m of range, past the unambiguous extent of {length_m:.4g} m that step_hz "
            "gives, so the scene will repeat in it. Give a smaller grid."
        )
    # A pixel is in order if any pulse holds it.
    slack_m, nearest_m, farthest_m = (_SLACK - 1) * length_m, probes.ranges_m.min(axis=1), probes.ranges_m.max(axis=1)
    near_m = near_m - waveform._pulse_length_m
    if acquisition.drift is not None:
        # The swath's edges move as the beam turns, and no grid follows them.
        slack_m += (
            far_m.max()
            * acquisition.drift.max()
            * (abs(acquisition.squint_sine(far_m.max())) + acquisition.drift.max())
        )
    if nearest_m.max() <= far_m.max() + slack_m and farthest_m.min() >= near_m.min() - slack_m:
        return None
    if not waveform._is_swept:
        held, result = "the receive window", "Pixels outside it are empty"
    else:
        held, result = "the unambiguous extent", "Pixels outside it show ghosts of those inside"
    return (
        f"The grid lies at ranges from {nearest_m.min():.7g} to {nearest_m.max():.7g} m, and reaches past {held}, "
        f"{near_m.min():.7g} to {far_m.max():.7g} m. {result}. Give a smaller grid."
    )


def _faded(probes: GeometryProbes) -> str | None:
    """A sweep repeats past its span of range, but what `compress_range` made of it fades out there."""
    if not (margins := getattr(probes.acquisition.waveform, "_margins", None)) or not margins.tail_m:
        return None
    near_m, far_m = probes.acquisition.windows_m()[:, probes.pulses]
    beyond = np.clip(np.maximum(near_m - probes.ranges_m, probes.ranges_m - far_m) / margins.tail_m, 0, 1)
    if (power := np.mean(np.sin(np.pi / 2 * beyond) ** 4, axis=1).max()) < 10 ** (SAME_IMAGE_DB / 10):
        return None
    return (
        "Some pulses see the edge of the grid past the unambiguous range, where compress_range kept nothing. That is "
        f"an error of up to {10 * math.log10(power):.0f} dB around a point there. Give a smaller grid, or raw echoes."
    )


def _past_doppler(probes: GeometryProbes, grid: Grid) -> str | None:
    """Where the beam sets no limit, the grid does, and it must hold no more than one PRF of Doppler."""
    acquisition = probes.acquisition
    if acquisition.is_array_or_raster:
        return lattice_ghosts(probes)
    if acquisition.frame_pulses > 1 and (of_frames := lattice_ghosts(probes)):
        return of_frames
    if isinstance(acquisition.track, ArmTrack) and not grid._is_slant:
        return step_ghosts(probes, acquisition.track, one_prf=False)
    # The apex of a sector lies on the rail, which sees it from end to end whatever the angle.
    is_apex = (grid.kind == "polar") & (probes.ranges_m.min(axis=1) < probes.ranges_m.max() / 8)
    is_apex &= probes.ranges_m.min(axis=1) < np.linalg.norm(np.ptp(acquisition.phase_centre_m, axis=0)) / 2
    points_m = probes.points_m if is_apex.all() else probes.points_m[~is_apex]
    if beam_limits(acquisition, grid) or (spread := spreads(acquisition, points_m)[1]) <= _SLACK:
        track = acquisition.track
        return step_ghosts(probes, track, grid._is_slant) if isinstance(track, RailTrack) else None
    steps = "spacing_m" if isinstance(acquisition.track, RailTrack) else "the spacing of the pulses"
    return (
        f"The grid spans {spread:.2g} times the unambiguous extent along the track that {steps} "
        "gives, so a bright point can leave ghosts in it. Give a smaller grid, or the beam's width_deg."
    )
