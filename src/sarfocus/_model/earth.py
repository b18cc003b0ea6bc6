"""WGS-84, and where a recording's own frame lies on it.

A geodetic place is [..., 3]: latitude and longitude in degrees, and height above the ellipsoid in metres.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from sarfocus._model.values import Floats, Value

SEMI_MAJOR_AXIS_M = 6_378_137.0
SEMI_MINOR_AXIS_M = SEMI_MAJOR_AXIS_M * (1 - 1 / 298.257223563)
_ECCENTRICITY_SQUARED = 1 - (SEMI_MINOR_AXIS_M / SEMI_MAJOR_AXIS_M) ** 2


def earth_fixed_m(geodetic: Floats) -> Floats:
    """[..., 3]: the Earth-fixed positions of geodetic places."""
    latitude, longitude, height_m = np.radians(geodetic[..., 0]), np.radians(geodetic[..., 1]), geodetic[..., 2]
    sine = np.sin(latitude)
    normal_m = SEMI_MAJOR_AXIS_M / np.sqrt(1 - _ECCENTRICITY_SQUARED * sine**2)
    from_axis_m = (normal_m + height_m) * np.cos(latitude)
    z_m = (normal_m * (1 - _ECCENTRICITY_SQUARED) + height_m) * sine
    return np.stack([from_axis_m * np.cos(longitude), from_axis_m * np.sin(longitude), z_m], axis=-1)


def geodetic_of(points_m: Floats) -> Floats:
    """The geodetic places of Earth-fixed positions [..., 3], by two rounds of Bowring's formula."""
    from_axis_m, z_m = np.hypot(points_m[..., 0], points_m[..., 1]), points_m[..., 2]
    major_m, minor_m = SEMI_MAJOR_AXIS_M, SEMI_MINOR_AXIS_M
    north, out = z_m, from_axis_m * (1 - _ECCENTRICITY_SQUARED)
    for _ in range(2):
        length = np.hypot(minor_m * north, major_m * out)
        north = z_m + _ECCENTRICITY_SQUARED * major_m**2 / minor_m * (minor_m * north / length) ** 3
        out = from_axis_m - _ECCENTRICITY_SQUARED * major_m * (major_m * out / length) ** 3
    latitude = np.arctan2(north, out)
    sine = np.sin(latitude)
    height_m = from_axis_m * np.cos(latitude) + z_m * sine - major_m * np.sqrt(1 - _ECCENTRICITY_SQUARED * sine**2)
    return np.stack([np.degrees(latitude), np.degrees(np.arctan2(points_m[..., 1], points_m[..., 0])), height_m], -1)


def local_axes(geodetic: Floats) -> Floats:
    """[..., 3, 3]: the rows are the Earth-fixed unit vectors east, north and up at places [..., 3]."""
    latitude, longitude = np.radians(geodetic[..., 0]), np.radians(geodetic[..., 1])
    east = np.stack([-np.sin(longitude), np.cos(longitude), np.zeros_like(longitude)], axis=-1)
    up = np.stack([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)], -1)
    return np.stack([east, np.cross(up, east), up], axis=-2)


def metres_a_degree(geodetic: Floats) -> Floats:
    """[2, 3]: the Earth-fixed moves that a degree of latitude and one of longitude make at a place [3]."""
    latitude, (east, north, _) = np.radians(geodetic[0]), local_axes(geodetic)
    shrink = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    normal_m = SEMI_MAJOR_AXIS_M / np.sqrt(shrink)
    meridian_m = normal_m * (1 - _ECCENTRICITY_SQUARED) / shrink
    return np.radians([(meridian_m + geodetic[2]) * north, (normal_m + geodetic[2]) * np.cos(latitude) * east])


@dataclass(frozen=True, kw_only=True, eq=False)
class EarthFrame(Value):
    """A Cartesian frame fixed to the Earth, and the surface above which an image's heights are counted.

    origin: [3], the geodetic place of (0, 0, 0). axes: [3, 3], the Earth-fixed unit vectors of x, y and z, as rows.
    degrees_per_m: None for the plane z = 0. Otherwise the surface keeps the origin's height above the ellipsoid, and
        the rows of this [2, 2] are the latitude and longitude gained by a metre of x and by a metre of y on it.
    """

    origin: Floats
    axes: Floats = field(repr=False)
    degrees_per_m: Floats | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._check_array("origin", 3)
        self._check_array("axes", 3, 3)
        if self.degrees_per_m is not None:
            self._check_array("degrees_per_m", 2, 2)

    @classmethod
    def level(cls, origin: Floats, heading_deg: float = 90.0, curved: bool = False) -> Self:
        """With z up, and +x at `heading_deg` clockwise from north."""
        sine, cosine = np.sin(np.radians(heading_deg)), np.cos(np.radians(heading_deg))
        axes = np.array([[sine, cosine, 0], [-cosine, sine, 0], [0, 0, 1]]) @ local_axes(origin)
        degrees_per_m = axes[:2] @ np.linalg.pinv(metres_a_degree(origin)) if curved else None
        return cls(origin=origin, axes=axes, degrees_per_m=degrees_per_m)

    def to_earth_m(self, points_m: Floats) -> Floats:
        """Earth-fixed positions of the frame's points [..., 3]."""
        return np.asarray(earth_fixed_m(self.origin) + points_m @ self.axes)

    def from_earth_m(self, points_m: Floats) -> Floats:
        return np.asarray((points_m - earth_fixed_m(self.origin)) @ self.axes.T)

    def off_surface_m(self, coordinates_m: Floats) -> Floats:
        """[..., 3]: the frame's points at x and y along the surface and a height above it, [..., 3]."""
        if self.degrees_per_m is None:
            return coordinates_m
        moves = np.concatenate([coordinates_m[..., :2] @ self.degrees_per_m, coordinates_m[..., 2:]], axis=-1)
        return self.from_earth_m(earth_fixed_m(self.origin + moves))

    def onto_surface_m(self, points_m: Floats) -> Floats:
        """The inverse of `off_surface_m`."""
        if self.degrees_per_m is None:
            return points_m
        moves = geodetic_of(self.to_earth_m(points_m)) - self.origin
        moves[..., 1] = (moves[..., 1] + 180) % 360 - 180
        return np.concatenate([moves[..., :2] @ np.linalg.inv(self.degrees_per_m), moves[..., 2:]], axis=-1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Collection(Value):
    """What a file in a standard format says of a recording, beyond what focusing needs.

    start_utc: ISO 8601, the moment from which the track's times count.
    polarisation: sent and received, as in "H:V".
    area_m: [2, 2], the least and the greatest (x, y) of the area that the file is meant to image.
    """

    frame: EarthFrame
    start_utc: str = ""
    collector: str = ""
    polarisation: str = ""
    classification: str = field(default="", repr=False)
    area_m: Floats | None = field(default=None, repr=False)
