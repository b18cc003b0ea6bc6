"""One recording on its way to an image file."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sarfocus._cli.facts import removal, removal_text
from sarfocus._cli.results import pace, shown
from sarfocus._formats.native.image_files import image_file
from sarfocus._formats.reading import naming
from sarfocus._model.echoes import Echoes
from sarfocus._running.planning import plan


class Focusing:
    """It is planned when made. `options` are those of `plan`, and `source` is the file to name in messages."""

    def __init__(self, source: Path, echoes: Echoes, output: Path, options: Mapping[str, Any]) -> None:
        self._source, self._echoes, self._output = source, echoes, output
        started = time.perf_counter()
        with naming(source):
            self._plan = plan(echoes, **options)
        self._planning_s = time.perf_counter() - started
        self.load = self._plan._execution.runner.load

    def run(self, progress: Callable[[float], None], order: str = "") -> str:
        """Write the image, and give the account of the run. The file keeps `order`, by which a batch knows it."""
        planned, started = self._plan, time.perf_counter()
        is_whole = planned._provenance.options.keys() & {"autofocus", "detail"}
        with naming(self._source):
            lines = self._write_whole(progress, order) if is_whole else self._write_in_blocks(progress, order)
        seconds, (height, width) = self._planning_s + time.perf_counter() - started, planned.grid.shape
        place = planned._execution.runner.place
        result = (
            f"{shown(self._output)}: {height} × {width} pixels by {planned.algorithm} on {place} in "
            f"{pace(seconds, planned._provenance.acquisition.duration_s)}"
        )
        return "\n  ".join([result, *lines])

    def _write_in_blocks(self, progress: Callable[[float], None], order: str) -> list[str]:
        planned = self._plan
        with image_file(self._output, planned.grid, planned._dtype, planned._provenance, order) as rows:
            return planned._into(self._echoes.samples, rows, progress).lines()

    def _write_whole(self, progress: Callable[[float], None], order: str) -> list[str]:
        """Autofocus and detail look at the whole image, and what they find stands in the file ahead of the pixels."""
        image = self._plan(self._echoes.samples, progress=progress)
        provenance = image._provenance or self._plan._provenance
        with image_file(self._output, image.grid, self._plan._dtype, provenance, order) as rows:
            rows[0 : len(image.pixels)] = image.pixels
        return [f"detail: {provenance.detail}" if provenance.detail else f"autofocus {removal_text(removal(image))}"]
