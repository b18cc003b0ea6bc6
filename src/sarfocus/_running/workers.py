"""A device at work: its share of memory, its scratch array, and what counts as its failure."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from sarfocus._devices import choice
from sarfocus._devices.protocol import Device
from sarfocus._model.errors import InputError
from sarfocus._model.values import Array

# What the driver, cuFFT and the CUDA runtime call it, where they do not raise MemoryError.
_OUT_OF_MEMORY = ("OUT_OF_MEMORY", "ALLOC_FAILED", "cudaErrorMemoryAllocation")


class DeviceFailure(Exception):
    """A worker's device raised `error`. Other devices, or smaller blocks, may still do the job."""

    def __init__(self, worker: "Worker", error: Exception) -> None:
        self.cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        super().__init__(f"{worker.label} failed: {self.cause}")
        self.worker, self.error = worker.origin, error
        self.out_of_memory = isinstance(error, MemoryError) or any(each in str(error) for each in _OUT_OF_MEMORY)


class Worker:
    """Its device is opened on first use, so one that is left out costs nothing.

    name: as the option `devices` spells it. label: that, made unique. limit: the most memory that it may take.
    sharers: how many workers divide the device's cores and memory.
    """

    def __init__(self, name: str, label: str, limit: int | None, sharers: int = 1, spared_cores: int = 0) -> None:
        self.name, self.label, self.is_host = name, label, name == "cpu"
        self.retired = False
        self._origin: Worker | None = None
        self._limit, self._sharers, self._spared_cores = limit, sharers, spared_cores
        self._space: Array | None = None

    @cached_property
    def device(self) -> Device:
        with self.guarded():
            return choice.open_device(self.name, self._sharers, self._spared_cores)

    @cached_property
    def budget(self) -> int:
        """The bytes of a GPU's memory that it may take."""
        with self.guarded():
            free = int(0.97 * self.device.free_bytes())
        return min(free, self._limit or free) // self._sharers

    @property
    def origin(self) -> "Worker":
        """The worker whose twin this is, or itself. A stored reference to itself would delay freeing its memory."""
        return self._origin or self

    @property
    def failed(self) -> bool:
        return self.origin.retired

    def twin(self, spared_cores: int = 0) -> "Worker":
        """Another on the same device with streams and scratch of its own, which fails and is accounted with this."""
        twin = Worker(self.name, self.label, self._limit, self._sharers, spared_cores)
        twin._origin = self.origin
        return twin

    def space(self, shape: tuple[int, int], dtype: np.dtype[Any]) -> Array:
        """An array on the device. Each call gives the same memory, grown if need be."""
        size = math.prod(shape)
        if self._space is None or self._space.size < size or self._space.dtype != dtype:
            self._space = None
            with self.guarded():
                self._space = self.device.allocate((size,), dtype)
        return self._space[:size].reshape(shape)

    def retire(self, failure: DeviceFailure) -> None:
        if not self.failed:
            self.origin.retired = True
            warnings.warn(f"{failure}. The other devices take over its work.", RuntimeWarning, stacklevel=2)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Blame the device for what goes wrong here, unless a file or the input is the cause."""
        try:
            yield
        except (InputError, OSError, DeviceFailure):
            raise
        except Exception as error:
            raise DeviceFailure(self, error) from error


def beside_each_other(workers: Sequence[Worker]) -> list[Worker]:
    """Workers of one runner's own. The CPU leaves a core to each GPU, whose streams must be fed without delay."""
    return [each.twin(spared_cores=sum(not other.is_host for other in workers)) for each in workers]


def host_worker(spared_cores: int = 0) -> Worker:
    """The CPU, for work that falls to it whichever devices were chosen."""
    return Worker("cpu", "cpu", None, spared_cores=spared_cores)
