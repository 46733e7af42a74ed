"""The kernel K(x, x*, ψ): the fraction of an atom's weight at the covariate x (Ren, Wang, Dunson and Carin 2011)."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from app.core.arrays import Floats, Ints, Real
from app.engine.numerics.variates import AtomColumns
from app.engine.processes.base_measure.distributions import Distribution


@dataclass(frozen=True)
class KernelShape:
    """The kernel exp(−ψ d^power) if `is_smooth`, and otherwise the indicator of ψ d^power ≤ 1."""

    power: int
    is_smooth: bool

    def compute_separation(self, points: Floats, centers: Floats) -> Floats:
        """Return d^power. The first axis of both arguments is the coordinate, and the other axes broadcast."""
        if len(points) == 1:
            offset = points[0] - centers[0]
            return np.asarray(np.abs(offset, out=offset) if self.power == 1 else np.square(offset, out=offset))
        squares = np.square(points[0] - centers[0])
        for point, center in zip(points[1:], centers[1:], strict=True):
            squares += np.square(point - center)
        return np.asarray(np.sqrt(squares, out=squares) if self.power == 1 else squares)

    def evaluate(self, separation: Floats, decay: Real) -> Floats:
        """Return K. The arguments broadcast."""
        exponent: Floats = separation * -decay
        return np.exp(exponent, out=exponent) if self.is_smooth else (exponent >= -1).astype(float)

    def log_evaluate(self, separation: Floats, decay: Real) -> Floats:
        """Return log K, which is −inf outside a box."""
        exponent: Floats = separation * -decay
        return exponent if self.is_smooth else np.where(exponent >= -1, 0, -np.inf)

    def compute_length_scale(self, decay: float) -> float:
        """Return the distance at which ψ d^power = 1. For ψ = 0 it is finite, but above any permitted distance."""
        return float(max(decay, 1e-140) ** (-1 / self.power))


KERNEL_SHAPES = {
    "exponential": KernelShape(power=1, is_smooth=True),
    "gaussian": KernelShape(power=2, is_smooth=True),
    "box": KernelShape(power=1, is_smooth=False),
}


@dataclass(frozen=True, eq=False)
class Kernel:
    """A kernel, the covariates at which it is evaluated, and the distribution of its marks.

    Attributes:
        covariates: Shape (dimension, covariates). The length of the kernel is the number of covariates.
        centers: H.
        decays: Q.
    """

    shape: KernelShape
    covariates: Floats
    centers: Distribution
    decays: Distribution

    def __len__(self) -> int:
        return int(self.covariates.shape[1])

    @property
    def evaluation_cost(self) -> float:
        """The cost of one evaluation, relative to that in one dimension."""
        dimension = len(self.covariates)
        return 1.0 if dimension == 1 else 1.3 + dimension / 8

    def select_covariates(self, index: Ints | slice) -> Kernel:
        """Return the same kernel at the covariates that `index` selects."""
        return replace(self, covariates=self.covariates[:, index])

    def sample_marks(self, rng: Generator, count: int) -> AtomColumns:
        """Sample `count` independent centres and decays."""
        return {"centers": self.centers.sample(rng, count), "decays": self.decays.sample(rng, count)[0]}

    def compute_separations(self, centers: Floats) -> Floats:
        """Return d^power in shape (covariates, centres), for `centers` of shape (dimension, centres)."""
        if len(centers) > 2:
            squares = np.asarray(cdist(self.covariates.T, centers.T, "sqeuclidean"), dtype=float)
            return np.sqrt(squares, out=squares) if self.shape.power == 1 else squares
        return self.shape.compute_separation(self.covariates[:, :, None], centers[:, None, :])

    def compute_correlation(self, centers: Floats, decays: Floats) -> Floats:
        """Return the cosine similarity Σᵢ Kₓᵢ Kₓ′ᵢ / √(Σᵢ Kₓᵢ² Σᵢ Kₓ′ᵢ²) for each pair of covariates.

        Args:
            centers: Shape (dimension, atoms).
            decays: Shape (atoms,).

        Returns:
            Shape (covariates, covariates), with NaN for a covariate at which every kernel is 0.
        """
        separations = self.compute_separations(centers)
        if self.shape.is_smooth:
            # The cosine is scale invariant, so each row is divided by its maximum to prevent underflow.
            exponents = separations * decays
            values = np.exp(exponents.min(axis=1, keepdims=True, initial=np.inf) - exponents)
        else:
            values = self.shape.evaluate(separations, decays)
        return normalize_covariance(values @ values.T)


def normalize_covariance(covariance: Floats) -> Floats:
    """Return the correlation matrix, with NaN in the row and column of each zero variance."""
    std = np.sqrt(covariance.diagonal())
    std = np.where(std > 0, std, np.nan)
    correlation: Floats = np.clip(covariance / np.outer(std, std), -1, 1)
    np.fill_diagonal(correlation, std / std)
    return correlation
