"""A focused image, and the record of how it was made."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sarfocus._model.acquisition import Acquisition
from sarfocus._model.detail import Detail
from sarfocus._model.echoes import Origin
from sarfocus._model.errors import InputError
from sarfocus._model.grids import Grid
from sarfocus._model.values import Array, Floats


@dataclass(frozen=True)
class Provenance:
    """All that is needed, with the samples and the grid, to repeat a run.

    acquisition: of the pulses that were focused.
    options: `algorithm`, `devices`, `precision`, `window`, `pad`, `zero_invalid` and, if given, `pulses`, as they were
        settled (never "auto") and as `focus` takes them.
    warnings: what was said of the image's accuracy.
    phase_error_rad: [pulse], what autofocus took out, if the option `autofocus` is there.
    detail: each tile's level, if the option `detail` is there.
    """

    acquisition: Acquisition
    origin: Origin
    options: Mapping[str, str | bool]
    warnings: tuple[str, ...] = ()
    phase_error_rad: Floats | None = field(default=None, compare=False)
    detail: Detail | None = None


@dataclass(frozen=True, eq=False)
class Image:
    """Complex `pixels` on a `grid`. A point of amplitude a that N pulses saw peaks at a·N."""

    pixels: Array
    grid: Grid
    _provenance: Provenance | None = field(default=None, repr=False, kw_only=True)

    @property
    def phase_error_rad(self) -> Floats | None:
        """[pulse]: the φ that autofocus found, or None without it. Pulse n's part in the image was turned by −φ[n]."""
        return self._provenance.phase_error_rad if self._provenance else None

    @property
    def levels(self) -> Array | None:
        """[row, column]: how many times as coarse as full each pixel's resolution is, or None without `detail`."""
        detail = self._provenance and self._provenance.detail
        return detail.by_pixel(self.grid.shape) if detail else None

    def __post_init__(self) -> None:
        if tuple(self.pixels.shape) != self.grid.shape:
            raise InputError(
                f"The pixels have the shape {list(self.pixels.shape)}, but the grid has {list(self.grid.shape)}: "
                f"[{', '.join(self.grid.axis_names)}]."
            )
