"""Draws the demo's map: fields and woods, a river, a town, and a dry lake for the corner reflectors."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

_SIDE = 1100
# Amplitudes, of 255. Smooth surfaces send the wave away from the radar, and walls that face it send it back.
_WATER, _LAKE_BED, _ROAD, _FIELDS, _WOOD, _HEDGE, _WALLS = 4, 5, 9, (15, 44), 56, 72, (110, 256)
_LAKE, _LAKE_RADII = (0.735, 0.74), (0.22, 0.2)
_TOWN, _TOWN_RADIUS, _BLOCK = (0.33, 0.31), 0.2, 0.028

Shares = NDArray[np.float64]
"""[point, 2]: across and up the map, from 0 to 1."""


class _Canvas:
    def __init__(self) -> None:
        self.picture = Image.new("L", (_SIDE, _SIDE), _FIELDS[0])
        self.random = np.random.default_rng(3)
        self._pen = ImageDraw.Draw(self.picture)

    def area(self, corners: Shares, amplitude: int) -> None:
        self._pen.polygon(self._pixels(corners), fill=amplitude)

    def line(self, points: Shares, amplitude: int, width: int) -> None:
        self._pen.line(self._pixels(points), fill=amplitude, width=width)

    def blot(self, centre: tuple[float, float], radii: tuple[float, float], roughness: float) -> Shares:
        """An ellipse with an uneven shore."""
        angles, orders = np.linspace(0, 2 * np.pi, 240), np.arange(2, 14)
        waves = np.cos(np.outer(angles, orders) + self.random.uniform(0, 2 * np.pi, len(orders))) @ (roughness / orders)
        return np.asarray(centre + (1 + waves[:, None]) * radii * np.stack([np.cos(angles), np.sin(angles)], axis=1))

    @staticmethod
    def _pixels(points: Shares) -> list[float]:
        return list((_SIDE * (points * [1, -1] + [0, 1])).ravel())


def draw_landscape(path: Path) -> None:
    """As a grey PNG."""
    canvas = _Canvas()
    _draw_fields(canvas, np.array([[-0.4, -0.1], [1.1, -0.4], [1.4, 1.1], [-0.1, 1.4]]))
    for centre, radii in (((0.12, 0.86), (0.14, 0.1)), ((0.88, 0.1), (0.11, 0.08)), ((0.42, 0.97), (0.07, 0.05))):
        canvas.area(canvas.blot(centre, radii, 0.25), _WOOD)
    canvas.area(canvas.blot(_LAKE, _LAKE_RADII, 0.1), _LAKE_BED)
    canvas.area(canvas.blot(_TOWN, (_TOWN_RADIUS, _TOWN_RADIUS), 0.12), 26)
    _draw_town(canvas)
    along = np.linspace(-0.05, 1.05, 400)
    river = np.stack([along, 0.64 - 0.46 * along + 0.055 * np.sin(13 * along) + 0.02 * np.sin(29 * along + 1)], axis=1)
    roads = [_in_town(np.stack([np.zeros(len(along)), 1.3 * along - 0.5], axis=1))]
    roads.append(_in_town(np.stack([1.4 * along - 0.5, np.full(len(along), -3 * _BLOCK)], axis=1)))
    for road in roads:
        canvas.line(road[[0, -1]], _ROAD, 6)
    flow = np.gradient(river, axis=0)
    across = flow[:, ::-1] * [-1, 1] / np.linalg.norm(flow, axis=1, keepdims=True)
    for amplitude, half_width in ((_HEDGE, 0.016), (_WATER, 0.013)):
        canvas.area(np.vstack([river + half_width * across, (river - half_width * across)[::-1]]), amplitude)
    for road in roads:
        bridge = road[np.linalg.norm(road[:, None] - river, axis=-1).min(axis=1) < 0.02]
        canvas.line(bridge[[0, -1]], _WALLS[0], 5)
    canvas.picture.save(path, "PNG")


def _draw_fields(canvas: _Canvas, corners: Shares) -> None:
    """Halve a four-sided plot across its longer sides until it is one field."""
    random, sides = canvas.random, np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    if sides.max() < random.uniform(0.06, 0.17):
        canvas.area(corners, int(random.integers(*_FIELDS)))
        for ends in pairwise(corners[:3]):
            if random.random() < 0.3:
                canvas.line(np.array(ends), _HEDGE, 4)
        return
    first, second, third, fourth = np.roll(corners, int(sides[0] + sides[2] < sides[1] + sides[3]), axis=0)
    near, far = random.uniform(0.35, 0.65) + random.uniform(-0.04, 0.04, 2)
    start, end = first + near * (second - first), fourth + far * (third - fourth)
    _draw_fields(canvas, np.array([first, start, end, fourth]))
    _draw_fields(canvas, np.array([start, second, third, end]))


def _draw_town(canvas: _Canvas) -> None:
    """Blocks of four plots between streets, built up less towards the outskirts."""
    random, square = canvas.random, np.array([[0.0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    for corner in (np.indices((16, 16)).reshape(2, -1).T - 8) * _BLOCK:
        outwards = np.hypot(*(corner + _BLOCK / 2)) / _TOWN_RADIUS
        if outwards < random.uniform(0.75, 1):
            canvas.line(_in_town(corner + square * _BLOCK), _ROAD, 3)
            for plot in square[:4]:
                if random.random() > 0.6 * outwards**2:
                    house = 0.14 + 0.4 * plot + square * random.uniform(0.14, 0.3, 2)
                    canvas.area(_in_town(corner + house * _BLOCK), int(random.integers(*_WALLS)))


def _in_town(points: Shares) -> Shares:
    """From the town's own axes, which are turned about its centre."""
    cosine, sine = np.cos(0.2), np.sin(0.2)
    return np.asarray(_TOWN + points @ np.array([[cosine, sine], [-sine, cosine]]))
