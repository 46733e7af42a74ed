"""The interface by which a law samples masses without sampling their atoms."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats, Ints


class BaseMeasureComponents(NamedTuple):
    """Summands of the base measure that each have a constant parameter, sorted by cell.

    Attributes:
        cell_indices: The cell of each component. Only sums over whole cells are ever reported.
    """

    cell_indices: Ints
    masses: Floats
    parameters: Floats

    @classmethod
    def from_chunks(cls, chunks: list[BaseMeasureComponents]) -> BaseMeasureComponents:
        """Concatenate `chunks`."""
        return cls(*map(np.concatenate, zip(*chunks, strict=True)))

    def take(self, indices: Ints) -> BaseMeasureComponents:
        """Return the components at `indices`."""
        return BaseMeasureComponents(self.cell_indices[indices], self.masses[indices], self.parameters[indices])


class MassDraws(NamedTuple):
    """Sums over the atoms, of shape (components, draws): Σπ and, if requested, the hazard Σ −log(1 − π)."""

    weights: Floats
    hazards: Floats | None = None


class MassSampler(Protocol):
    """A sampler of independent masses, one for each component of the base measure."""

    @property
    def variate_count(self) -> float:
        """The expected number of random variates in one draw."""

    def sample_masses(self, rng: Generator, draw_count: int) -> MassDraws:
        """Return `draw_count` independent draws of every component's mass."""
