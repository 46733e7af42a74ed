"""The marks of a kernel beta process: each atom has a centre x* ~ H and a decay ψ ~ Q."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from app.core.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Marks:
    """Points of H × Q. A subclass may add further arrays that have one entry per mark on their last axis.

    Attributes:
        centers: Shape (dimension, marks).
        decays: Shape (marks,).
    """

    centers: Floats
    decays: Floats

    @staticmethod
    def from_rows(rows: Floats) -> Marks:
        """Wrap an array of shape (dimension + 1, marks) whose last row is the decay, without copying it."""
        return Marks(rows[:-1], rows[-1])

    def to_rows(self) -> Floats:
        """Return a new array in the layout of `from_rows`."""
        return np.vstack([self.centers, self.decays])

    def __len__(self) -> int:
        return len(self.decays)

    def __getitem__(self, index: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[..., index] for field in fields(self)))
