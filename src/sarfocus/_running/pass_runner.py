"""Runs a list of passes on one device, with the scene resident there.

Every pass works in place on one array, large enough for each shape that the scene takes. That array is the image itself
whenever it can be. Only the first pass reads the samples and only the last writes the image, so on a GPU the transfers
overlap those two.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sarfocus._algorithms.work import PassWork
from sarfocus._devices.protocol import Device, Progress
from sarfocus._model.passes import Axis, Pass
from sarfocus._model.samples import Samples, as_samples, is_on_gpu
from sarfocus._model.values import Array
from sarfocus._running.budget import check_fits
from sarfocus._running.jobs import Request


def scene_shapes(passes: Sequence[Pass], shape: tuple[int, int]) -> list[tuple[int, int]]:
    """The scene's shape before the first pass and after each."""
    shapes = [shape]
    for each in passes:
        shapes.append(each.shape_after(shapes[-1]))
    return shapes


def work_shape(passes: Sequence[Pass], shape: tuple[int, int]) -> tuple[int, int]:
    """The shape of an array that holds the scene between any two passes."""
    rows, columns = zip(*scene_shapes(passes, shape)[1:-1], strict=True)
    return max(rows), max(columns)


class PassRunner:
    def __init__(self, passes: Sequence[Pass], shape: tuple[int, int], device: Device, dtype: np.dtype[Any]) -> None:
        self._passes, self._device, self._dtype = passes, device, dtype
        self._shapes, self._work_shape = scene_shapes(passes, shape), work_shape(passes, shape)
        work_bytes, free_bytes = math.prod(self._work_shape) * dtype.itemsize, device.free_bytes()
        check_fits(work_bytes, free_bytes, device.name)
        self._prepared = [
            device.prepare_pass(each, before, dtype, free_bytes - work_bytes)
            for each, before in zip(passes, self._shapes, strict=False)
        ]
        self._work: Array | None = None

    def __call__(self, samples: Samples, pixels: Array, progress: Progress) -> None:
        work, source = self._work_array(pixels), samples
        for number, (each, prepared) in enumerate(zip(self._passes, self._prepared, strict=True)):
            rows, columns = self._shapes[number + 1]
            sink = pixels if number == len(self._passes) - 1 else work[:rows, :columns]
            lines = range(rows if each.axis == Axis.RANGE else columns)
            prepared.run(source, sink, lines, lambda done, number=number: progress((number + done) / len(self._passes)))  # type: ignore[misc]
            source = as_samples(sink)

    def witness(self, pixels: Array) -> Array:
        """A few pixels that are all finite only if the whole image is: a transform spreads a NaN along its line."""
        return pixels[len(pixels) // 2]

    def _work_array(self, pixels: Array) -> Array:
        on_device = self._device.name == (f"cuda:{pixels.device.id}" if is_on_gpu(pixels) else "cpu")
        if on_device and all(np.less_equal(self._work_shape, pixels.shape)):
            return pixels
        if self._work is None:
            untouched = pixels.nbytes if self._device.is_host else 0
            needed_bytes = math.prod(self._work_shape) * self._dtype.itemsize + untouched
            check_fits(needed_bytes, self._device.free_bytes(), self._device.name)
            self._work = self._device.allocate(self._work_shape, self._dtype)
        return self._work


@dataclass(frozen=True)
class PassJob:
    """The job of a frequency-domain algorithm."""

    request: Request
    work: PassWork

    @property
    def warnings(self) -> list[str]:
        return self.work.warnings

    @property
    def memory_bytes(self) -> int:
        """The image and the working space."""
        image, work = self.request.grid.shape, work_shape(self.work.passes, self._shape)
        in_place = all(np.less_equal(work, image))
        return (math.prod(image) + (0 if in_place else math.prod(work))) * self.request.dtype.itemsize

    def runner(self, device: Device) -> PassRunner:
        return PassRunner(self.work.passes, self._shape, device, self.request.dtype)

    @property
    def _shape(self) -> tuple[int, int]:
        return self.request.acquisition.pulses, self.request.acquisition.per_pulse
