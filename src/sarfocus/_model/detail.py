"""Which level of detail each tile of an image has. At level L the resolution is L times as coarse on both axes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sarfocus._model.values import Floats, Value


@dataclass(frozen=True, eq=False)
class Detail(Value):
    """levels: [tile row, tile column], 1 for full resolution. Tiles at the image's far edges may be smaller."""

    levels: Floats
    tile_rows: int
    tile_columns: int

    def by_pixel(self, shape: tuple[int, int]) -> NDArray[np.float32]:
        rows = self.levels.astype(np.float32).repeat(self.tile_rows, axis=0)[: shape[0]]
        return rows.repeat(self.tile_columns, axis=1)[:, : shape[1]]

    def tiles_by_level(self) -> dict[float, int]:
        """Finest first."""
        levels, counts = np.unique(self.levels, return_counts=True)
        return dict(zip(levels.tolist(), counts.tolist(), strict=True))

    def __str__(self) -> str:
        shares = (
            f"{count / self.levels.size:.1%} at level {level:g}" for level, count in self.tiles_by_level().items()
        )
        return f"{self.levels.size} tiles of {self.tile_rows} × {self.tile_columns}, {', '.join(shares)}"
