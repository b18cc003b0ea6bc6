"""A job made ready once, to be run on any samples of the same recording geometry."""

import math
import threading
from typing import Any, Protocol

import numpy as np

from sarfocus._devices.host_memory import aligned_empty, free_host_bytes
from sarfocus._devices.protocol import Device, Progress
from sarfocus._model.errors import InputError
from sarfocus._model.grids import Grid
from sarfocus._model.image import Image, Provenance
from sarfocus._model.samples import Samples, as_samples, is_on_gpu
from sarfocus._model.values import Array
from sarfocus._model.waveforms import Fmcw
from sarfocus._running.budget import check_fits
from sarfocus._running.finite import refuse_invalid


class Runner(Protocol):
    def __call__(self, samples: Samples, pixels: Array, progress: Progress) -> None:
        """Fill `pixels`, which are on the host or on the runner's device, and wait for the end."""

    def witness(self, pixels: Array) -> Array:
        """Pixels that are all finite only if the whole image is."""


class Plan:
    """Made by `sarfocus.plan`. Call it with samples, again and again, at no set-up cost.

    grid: where the pixels lie. algorithm, devices: what was chosen, spelt as the options are.
    """

    def __init__(
        self,
        runner: Runner,
        device: Device,
        dtype: np.dtype[Any],
        grid: Grid,
        recording: Samples,
        pulses: range,
        provenance: Provenance,
    ) -> None:
        self.grid, self.algorithm, self.devices = grid, str(provenance.options["algorithm"]), device.name
        self._runner, self._device, self._dtype, self._provenance = runner, device, dtype, provenance
        self._shape, self._is_real, self._pulses = recording.shape, recording.is_real, pulses
        # The scratch space is the plan's own, so calls from several threads take turns.
        self._lock = threading.Lock()

    def __call__(self, samples: Array, out: Array | None = None, progress: Progress | None = None) -> Image:
        """Focus `samples`, which have the shape of those that were planned for, and are left as they are.

        The pixels are a CuPy array if the samples are, and otherwise a NumPy array. `out` is a contiguous array of
        either kind to write them into. `progress` is called now and then with the fraction done.
        """
        source = self._source(samples)
        pixels = self._new_pixels(source) if out is None else self._checked(out, source)
        with self._lock:
            self._runner(source, pixels, progress or (lambda _: None))
        if not np.isfinite(self._runner.witness(pixels)).all():
            refuse_invalid(source, self._provenance.acquisition.track.first_pulse)
        if progress:
            progress(1.0)
        return Image(pixels, self.grid, _provenance=self._provenance)

    def _source(self, samples: Array) -> Samples:
        source = as_samples(samples)
        if source.shape != self._shape or source.is_real != self._is_real:
            planned, given = (
                f"{shape[0]} × {shape[1]} {'real' if is_real else 'complex'}"
                for shape, is_real in ((self._shape, self._is_real), (source.shape, source.is_real))
            )
            raise InputError(f"The plan is for {planned} samples, but these are {given}. Make another plan.")
        self._check_place("samples", source.parts[0])
        if self._provenance.options["zero_invalid"]:
            source = Samples(source.parts, source.encoding, zero_invalid=True)
        if isinstance(self._provenance.acquisition.waveform, Fmcw):
            # The algorithms see one sign for every waveform: the phase falls with range.
            source = source.conjugated()
        return source if len(self._pulses) == len(source) else source.crop(self._pulses, range(self._shape[1]))

    def _new_pixels(self, source: Samples) -> Array:
        size = math.prod(self.grid.shape) * self._dtype.itemsize
        if source.on_gpu:
            check_fits(size, self._device.free_bytes(), self._device.name)
            return self._device.allocate(self.grid.shape, self._dtype)
        check_fits(size, free_host_bytes(), "cpu")
        return aligned_empty(self.grid.shape, self._dtype)

    def _checked(self, out: Array, source: Samples) -> Array:
        is_array = isinstance(out, np.ndarray) or is_on_gpu(out)
        if not (is_array and out.shape == self.grid.shape and out.dtype == self._dtype and out.flags.c_contiguous):
            raise InputError(f"out must be a C-contiguous {self._dtype} array of shape {self.grid.shape}.")
        if not is_on_gpu(out) and not out.flags.writeable:
            raise InputError("out is read-only. Give an array that can be written.")
        self._check_place("pixels of out", out)
        for part in source.parts:
            if hasattr(part, "strides") and is_on_gpu(part) == is_on_gpu(out) and np.may_share_memory(part, out):
                raise InputError("out shares memory with the samples, which a call never changes. Give another array.")
        return out

    def _check_place(self, what: str, array: Array) -> None:
        if is_on_gpu(array) and f"cuda:{array.device.id}" != self.devices:
            raise InputError(
                f"The {what} are on cuda:{array.device.id}, but the plan runs on {self.devices}. "
                "Copy them to the host with .get(), or plan for their device."
            )
