"""Axis-aligned boxes in the location space."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Regions:
    """Boxes `low` < ω ≤ `high`. Both arrays have shape (dimension, n_regions); an unbounded side is infinite."""

    low: Floats
    high: Floats

    @classmethod
    def from_whole_space(cls, dimension: int) -> Regions:
        """Return a single region that contains every location."""
        return cls(np.full((dimension, 1), -np.inf), np.full((dimension, 1), np.inf))

    def __len__(self) -> int:
        return int(self.low.shape[1])

    @property
    def is_bounded(self) -> bool:
        """Whether any side of any region is finite."""
        return bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())

    def contains(self, points: Floats) -> Bools:
        """Test points, shape (dimension, n_points), for membership. A NaN coordinate counts as inside.

        Returns:
            A mask of shape (n_regions, n_points).
        """
        outside = np.zeros((len(self), points.shape[1]), dtype=bool)
        for coordinate, low, high in zip(points, self.low, self.high, strict=True):
            outside |= coordinate <= low[:, None]
            outside |= coordinate > high[:, None]
        return ~outside
