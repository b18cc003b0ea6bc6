"""What is asked of an algorithm, and what it answers before any device is touched."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sarfocus._devices.protocol import Device
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.grids import Grid
from sarfocus._model.windows import Window
from sarfocus._running.plans import Runner


@dataclass(frozen=True)
class Request:
    """What is to be imaged, and how."""

    acquisition: Acquisition
    grid: Grid
    window: Window
    pad: bool
    dtype: np.dtype[Any]
    real_samples: bool


class Job(Protocol):
    """An algorithm's work for one request, not yet on any device."""

    @property
    def warnings(self) -> list[str]:
        """How the image will fall short of the matched filter's."""

    @property
    def memory_bytes(self) -> int:
        """The image and the working space."""

    def runner(self, device: Device) -> Runner: ...
