"""The faults of a stream's grid, which change with the resolution as the aperture fills."""

from contextlib import suppress

from sarfocus._algorithms.grids.faults import FINER, UNSEEN, grid_faults
from sarfocus._algorithms.grids.probes import probe_geometry
from sarfocus._corrections.delays import delay_notes, delay_warnings
from sarfocus._model.errors import InputError, notices, warn
from sarfocus._model.grids import Grid
from sarfocus._streaming.recording import Recording

FEWEST_JUDGED = 16
# The grid is judged again once the aperture has grown by the first factor, and beforehand as far as the second.
_GROWTH, _AHEAD = 1.1, 1.3


class GridWatch:
    """notes, warnings: those of the last judgement."""

    def __init__(self, recording: Recording, grid: Grid, aperture: int | None) -> None:
        self._recording, self._grid, self._aperture = recording, grid, aperture
        self._judged = self._foreseen = self._sound = 0
        self.notes, self.warnings = list[str](), list[str]()

    def look_ahead(self) -> None:
        """A grid that suits more pulses suits fewer, so an image of all pulses so far need not wait for `judge`."""
        recording, length = self._recording, self._recording.length or 1 << 62
        if recording.is_foreseen and self._foreseen < min(_GROWTH * recording.count, length):
            self._foreseen = min(round(_AHEAD * recording.count), length)
            with suppress(InputError):
                if not any(self._findings(range(self._foreseen))):
                    self._sound = self._foreseen

    def judge(self, pulses: range, is_last: bool = False) -> None:
        """Say what is wrong with the image of these pulses, if that may have changed."""
        is_full = is_last or len(pulses) in (self._aperture, self._recording.length)
        if len(pulses) < (self._judged + 1 if is_full else max(_GROWTH * self._judged, FEWEST_JUDGED)):
            return
        self.notes, faults = self._findings(pulses) if len(pulses) > self._sound else ([], [])
        growing = "" if is_full else " The resolution grows finer as more pulses come."
        self._judged, self.warnings = len(pulses), [each + growing * each.endswith(FINER) for each in faults]
        for each in self.notes:
            notices.info("%s", each)
        for each in self.warnings:
            warn(each)

    def _findings(self, pulses: range) -> tuple[list[str], list[str]]:
        acquisition = self._recording.acquisition(pulses)
        faults = grid_faults(probe_geometry(acquisition, self._grid), self._grid, self._recording.is_real)
        return [*delay_notes(acquisition)], [each for each in (*faults, *delay_warnings(acquisition)) if each != UNSEEN]
