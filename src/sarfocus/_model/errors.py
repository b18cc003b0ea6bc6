"""How the library speaks to its user: an error, a warning or a notice."""

import inspect
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE_FOLDER = str(Path(__file__).parents[1])

notices = logging.getLogger("sarfocus")
"""Says, at level INFO, what was chosen on the user's behalf: the device, the algorithm, the grid."""


class InputError(ValueError):
    """A file, a value or an option that cannot be used. The message gives the cause and the remedy."""


class AccuracyWarning(UserWarning):
    """The result was made, but falls short of the matched filter's in the way that the message says."""


def warn(message: str) -> None:
    """Issue an `AccuracyWarning` that points at the user's own line of code."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, AccuracyWarning, stacklevel=level)


@contextmanager
def silenced() -> Iterator[None]:
    """No notice and no `AccuracyWarning`, for work on a guess, or of which all has been said."""
    level = notices.level
    notices.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
            yield
    finally:
        notices.setLevel(level)
