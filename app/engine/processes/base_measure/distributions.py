"""Distributions of points. Arrays of points have shape (dimension, n_points), even in one dimension."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats
from app.engine.numerics.categorical import sample_categorical
from app.engine.processes.base_measure.univariate import UnivariateDistribution


@dataclass(frozen=True)
class Independent:
    """A product of continuous univariate distributions.

    `is_vector_valued` is true if points are serialized as lists, which is possible even in one dimension.
    """

    coordinates: tuple[UnivariateDistribution, ...]
    is_vector_valued: bool = False

    @property
    def dimension(self) -> int:
        return len(self.coordinates)

    def sample(self, rng: Generator, count: int) -> Floats:
        """Sample points, shape (dimension, count)."""
        rows = [coordinate.sample(rng, count) for coordinate in self.coordinates]
        return rows[0][None] if len(rows) == 1 else np.stack(rows)


@dataclass(frozen=True, eq=False)
class Choice:
    """A discrete distribution on `points`, shape (dimension, n_points), with `probabilities`, shape (n_points,)."""

    points: Floats
    probabilities: Floats
    is_vector_valued: bool = False

    @classmethod
    def from_equal_weights(cls, points: Floats, is_vector_valued: bool = False) -> Choice:
        """Return the uniform distribution on `points`."""
        return cls(points, np.full(points.shape[1], 1 / points.shape[1]), is_vector_valued)

    @property
    def dimension(self) -> int:
        return len(self.points)

    def sample(self, rng: Generator, count: int) -> Floats:
        """Sample points, shape (dimension, count)."""
        return self.points.take(sample_categorical(rng, self.probabilities, count), axis=1)


type Distribution = Independent | Choice
