"""Conversion between the data's units and the sampler's, in which each feature has mean 0 and variance 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.errors import NonIdentifiableError
from app.engine.data.matrix import DataMatrix
from app.engine.models.factorization.gaussian.runs import StandardizedProblem
from app.engine.models.factorization.gaussian.usage import UsagePrior
from app.engine.models.factorization.options import FactorizationOptions
from app.engine.models.factorization.result import Imputation, KernelMarks
from app.engine.summaries.estimate import Estimate

# A chain amplifies rounding errors. On this grid, data in other units give the same standardized values and draws.
_GRID_SPACING = 2.0**-16
# Covariates whose standard deviations are within this ratio are taken to share a unit, as map coordinates do.
_MAX_COMMON_UNIT_RATIO = 4
# A column with this many observed entries may have one, two or three outliers at each end.
_OUTLIER_SAMPLE_SIZES = (10, 50, 200)
# An outlier is this many times the range of the other entries away from them.
_OUTLIER_DISTANCE = 4


@dataclass(frozen=True, eq=False)
class Standardization:
    """Constant features take no part in the fit. They get loadings and noise of 0.

    Attributes:
        means, stds, is_varying: Of each feature, (features,).
        is_outlier: The entries that are left out of the fit, (observations, features).
        covariates: The data's, (coordinates, observations).
    """

    means: Floats
    stds: Floats
    is_varying: Bools
    is_outlier: Bools
    covariates: Floats | None

    @classmethod
    def from_data(cls, data: DataMatrix) -> Self:
        """Compute the moments of the observed entries that are not outliers."""
        is_outlier = find_outliers(data.to_dense())
        values = np.where(is_outlier, np.nan, data.to_dense())
        lowest, highest = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        if not (highest > lowest).any():
            raise NonIdentifiableError("matrix", "Every column is constant. Send a matrix whose observations differ.")
        # Dividing by the range first keeps the squares of tiny values from underflowing.
        ranges = np.where(highest > lowest, highest - lowest, 1.0)
        unit_values = (values - lowest) / ranges
        means = lowest + ranges * np.nanmean(unit_values, axis=0)
        return cls(means, ranges * np.nanstd(unit_values, axis=0), highest > lowest, is_outlier, data.covariates)

    def make_problem(self, data: DataMatrix, options: FactorizationOptions) -> StandardizedProblem:
        """Return the standardized varying features, with their missing entries as the targets."""
        # `compress` keeps the row-major order that the sampler's row chunks need; a boolean index does not.
        values = (data.to_dense() - self.means).compress(self.is_varying, axis=1) / self.stds[self.is_varying]
        is_missing = np.isnan(values)
        is_observed = ~is_missing & ~self.is_outlier.compress(self.is_varying, axis=1)
        covariates = None
        if self.covariates is not None:
            origin, units, length = _compute_covariate_scaling(self.covariates)
            covariates = _round_to_grid((self.covariates - origin) / (units * length))
        loadings = None if options.loadings is None else self.scale_loadings(options.loadings)
        values = _round_to_grid(np.where(is_observed, values, 0))
        return StandardizedProblem(values, is_observed, is_missing, covariates, loadings, options.max_factors)

    def scale_loadings(self, loadings: Floats) -> Floats:
        """Convert loadings from the data's units."""
        return np.asarray(loadings[:, self.is_varying] / self.stds[self.is_varying])

    def restore_loadings(self, loadings: Floats) -> Floats:
        """Convert loadings, or any differences with features on the last axis, to the data's units."""
        restored = np.zeros((*loadings.shape[:-1], len(self.means)))
        restored[..., self.is_varying] = loadings * self.stds[self.is_varying]
        return restored

    def restore_imputation(self, data: DataMatrix, quantiles: Floats) -> Imputation:
        """Convert the estimates and bounds of the targets, (3, targets), and add those of constant features."""
        rows, columns = np.isnan(data.to_dense()).nonzero()
        deviations = np.zeros((3, len(rows)))
        deviations[:, self.is_varying[columns]] = quantiles
        values = self.means[columns] + self.stds[columns] * deviations
        return Imputation(rows, columns, Estimate(*values), means=values[0])

    def restore_marks(self, usage: UsagePrior, factors: Ints) -> KernelMarks | None:
        """Convert the centers and decays of `factors`, if there are covariates."""
        if self.covariates is None:
            return None
        origin, units, length = _compute_covariate_scaling(self.covariates)
        centers = origin + units * length * usage.centers[:, factors]
        return KernelMarks(centers, np.exp(usage.log_decays[factors]) / length**2, units[:, 0])


def find_outliers(values: Floats) -> Bools:
    """Find the few entries of a column that are far outside the range of all its others, as a misplaced decimal is.

    One such entry would be most of its column's variance, and would get a factor of its own.

    Args:
        values: (observations, features), with NaN for missing entries.
    """
    observed_counts = np.count_nonzero(~np.isnan(values), axis=0)
    trimmed_counts = np.digitize(observed_counts, _OUTLIER_SAMPLE_SIZES)
    ranks = np.array([trimmed_counts, observed_counts - 1 - trimmed_counts])
    low, high = np.take_along_axis(np.sort(values, axis=0), ranks, axis=0)
    margins = np.where(high > low, _OUTLIER_DISTANCE * (high - low), np.inf)
    return np.asarray((values < low - margins) | (values > high + margins))


def _compute_covariate_scaling(covariates: Floats) -> tuple[Floats, Floats, float]:
    """Return the mean and the unit of each coordinate, (coordinates, 1), and the total deviation in those units."""
    stds = covariates.std(axis=1, keepdims=True)
    units = np.ones_like(stds) if stds.max() <= _MAX_COMMON_UNIT_RATIO * stds.min() else stds
    return covariates.mean(axis=1, keepdims=True), units, float(np.linalg.norm(stds / units))


def _round_to_grid(values: Floats) -> Floats:
    return np.asarray(np.round(values / _GRID_SPACING) * _GRID_SPACING)
