"""What a simulated radar looks at."""

from dataclasses import dataclass, field

from sarfocus._model.acquisition import Acquisition
from sarfocus._model.echoes import Origin
from sarfocus._model.values import Value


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


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Targets, the acquisition that records them, and the files that described both."""

    acquisition: Acquisition
    targets: tuple[Target, ...]
    origin: Origin = field(default=Origin(), repr=False)
