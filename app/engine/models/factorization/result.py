"""The result of a factorization, for either likelihood."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Ints
from app.engine.models.factorization.counts.dispersion import Dispersion
from app.engine.summaries.estimate import Estimate


class Imputation(NamedTuple):
    """The missing entries in row-major order, with the posterior predictive estimate and mean of each, (entries,)."""

    rows: Ints
    columns: Ints
    values: Estimate
    means: Floats


@dataclass(frozen=True, eq=False)
class Factorization:
    """Factors in descending order of `shares`, or in the order of known loadings.

    Attributes:
        loadings: (factors, features).
        scores: (observations, factors), exactly 0 where a factor is not used.
        shares: The fraction of the data that each factor explains, (factors,).
        stability: The agreement of each factor between restarts, from 0 to 1. None for known loadings.
        outliers: The row and the column of each entry that was left out of the fit, (entries, 2).
    """

    loadings: Floats
    scores: Floats
    shares: Floats
    stability: Floats | None
    imputation: Imputation
    outliers: Ints

    @property
    def usage(self) -> Floats:
        """The fraction of observations that use each factor, (factors,)."""
        fractions: Floats = (self.scores != 0).mean(axis=0)
        return fractions

    def compute_fitted(self) -> Floats:
        """Return the fitted matrix, (observations, features)."""
        return np.asarray(self.scores @ self.loadings)


@dataclass(frozen=True, eq=False)
class CountFactorization(Factorization):
    """A negative binomial factorization.

    Attributes:
        dispersion: The parameters of the variance function, or None if the counts are not overdispersed.
        mass, scale: The gamma process whose atoms are the shapes of the scores. Their product is its mean total.
    """

    dispersion: Dispersion | None
    mass: float
    scale: float


class KernelMarks(NamedTuple):
    """The kernel exp(−decay · Σ ((covariate − center) / scale)²) of each factor.

    Attributes:
        centers: (coordinates, factors).
        decays: (factors,).
        scales: The unit of each coordinate, (coordinates,).
    """

    centers: Floats
    decays: Floats
    scales: Floats


@dataclass(frozen=True, eq=False)
class GaussianFactorization(Factorization):
    """A Gaussian factorization.

    Attributes:
        offsets: Each feature's value in an observation that uses no factor, (features,).
        noise: Each feature's residual standard deviation, (features,).
        mass: The mass of the beta process, whose concentration is 1.
        marks: The kernels, if there are covariates.
    """

    offsets: Floats
    noise: Floats
    mass: float
    marks: KernelMarks | None

    def compute_fitted(self) -> Floats:
        """Return the fitted matrix, (observations, features)."""
        return self.offsets + super().compute_fitted()
