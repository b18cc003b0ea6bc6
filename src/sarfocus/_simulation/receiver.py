"""Noise and quantisation. Both are set by the whole recording's level, and then applied to any pulses alike."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sarfocus._model.errors import InputError
from sarfocus._model.samples import Encoding, as_components
from sarfocus._model.scene import Scene
from sarfocus._simulation.randomness import Stream, gaussian_rows


@dataclass(frozen=True)
class Level:
    """Of echoes z: the means of |z|² and of |z|⁴, and the largest I or Q."""

    power: float
    fourth: float
    peak: float


def pulse_levels(echoes: NDArray[Any]) -> NDArray[np.float64]:
    """[pulse, 3]: the fields of `Level` for each pulse, so that their sum does not depend on the blocks."""
    parts = echoes.view(echoes.real.dtype)
    squares = np.square(parts, dtype=np.float64)
    powers = squares[:, ::2] + squares[:, 1::2]
    return np.stack([powers.mean(axis=1), (powers**2).mean(axis=1), np.sqrt(squares.max(axis=1))], axis=1)


class Receiver:
    """dtype, encoding: how its output is stored, as [pulse, sample, I or Q]."""

    def __init__(self, scene: Scene, level: Level, real: np.dtype[Any]) -> None:
        if not level.power:
            raise InputError("The echoes are empty, so they set no level for snr_db or bits. Move the scene into view.")
        noise = 0.0 if scene.snr_db is None else level.power / 10 ** (scene.snr_db / 10)
        self._seed, self._deviation, self._step = scene.noise_seed, math.sqrt(noise / 2), 0.0
        self.dtype, self.encoding = real, Encoding()
        if scene.bits is not None:
            self._largest = 2 ** (scene.bits - 1) - 1
            self._step = _full_scale(level, noise, scene.bits) / (self._largest + 0.5)
            self.dtype = np.dtype(np.int8 if scene.bits <= 8 else np.int16)
            self.encoding = Encoding(gain=np.full(scene.acquisition.pulses, self._step))

    def __call__(self, echoes: NDArray[Any], pulses: range) -> NDArray[Any]:
        """From the clean echoes of these pulses, which are overwritten."""
        if self._deviation:
            echoes += self._deviation * gaussian_rows(Stream.NOISE, self._seed, pulses, echoes.shape[1])
        parts: NDArray[Any] = as_components(echoes)
        if self._step:
            parts = np.clip(np.rint(parts / self._step), -self._largest, self._largest).astype(self.dtype)
        return parts


def _full_scale(level: Level, noise: float, bits: int) -> float:
    """The largest I or Q, or less where clipping the rare peaks of Gaussian echoes costs less than coarser steps.

    The deviation is weighted by power, so that empty samples do not lower it. The best loading of an even quantiser is
    close to linear in its bits.
    """
    fourth = level.fourth + 4 * level.power * noise + 2 * noise**2
    deviation = math.sqrt(fourth / (level.power + noise) / 4)
    return min((1.25 + bits / 3) * deviation, level.peak + 5 * math.sqrt(noise / 2))
