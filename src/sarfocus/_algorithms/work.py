"""What a frequency-domain algorithm hands to the runner, and how it owns up to its approximations."""

import math
from dataclasses import dataclass

from sarfocus._model.passes import Pass

SAME_IMAGE_DB = -25.0
"""An image counts as the matched filter's when the error around a point is below this."""


@dataclass(frozen=True)
class Shortfall:
    """One approximation: the error it is predicted to leave around the worst point, and the sentence that says so."""

    error_db: float
    message: str

    @staticmethod
    def of_power(power: float, message: str) -> "Shortfall":
        """From the error's share of the point's energy. `message` has {} where the level goes."""
        error_db = 10 * math.log10(max(power, 1e-30))
        return Shortfall(error_db, message.format(f"{error_db:.0f} dB"))


@dataclass(frozen=True)
class PassWork:
    passes: tuple[Pass, ...]
    shortfalls: tuple[Shortfall, ...]
