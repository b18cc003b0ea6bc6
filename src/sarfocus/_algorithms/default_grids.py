"""The grid that a recording gets when the user names none."""

from collections.abc import Sequence

from sarfocus._algorithms.swath import swath_grid
from sarfocus._model.acquisition import Acquisition
from sarfocus._model.errors import InputError
from sarfocus._model.grids import Grid
from sarfocus._model.waveforms import Compressed, Pulsed


def default_grid(acquisition: Acquisition, kinds: Sequence[str], pad: bool) -> Grid:
    """The grid that suits the recording best, of one of these kinds."""
    if "radar" in kinds and isinstance(acquisition.waveform, Pulsed | Compressed) and acquisition.is_nearly_straight:
        return swath_grid(acquisition, pad)
    raise InputError("This recording has no default grid. Give both axes, with their steps.")
