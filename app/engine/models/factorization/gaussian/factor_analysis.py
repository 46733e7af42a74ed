"""Classical factor analysis, whose likelihood ratio detects the weak factors of a small table.

With few features, the noise variances absorb most of an omitted factor, so a test of the residuals misses it.
"""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.cancellation import checkpoint
from app.engine.models.factorization.gaussian.sampler import NOISE_PRIOR

_EM_ITERATIONS = 50
_INITIAL_NOISE_VARIANCE = 0.3
# Fits are skipped where one iteration would take more multiplications than this: about 1 ms.
_MAX_ITERATION_WORK = 3e5
_ROW_OVERHEAD = 300
# A factor needs odds of 20 to 1 by the BIC.
_MIN_LOG_BAYES_FACTOR = 3


class FactorAnalysis(NamedTuple):
    """A fit of x = s @ loadings + noise, with standard normal s.

    Attributes:
        scores: The posterior means of s, (observations, factors).
        loadings: (factors, features).
        noise_variances: (features,).
        log_likelihood: With s integrated out, up to a constant.
    """

    scores: Floats
    loadings: Floats
    noise_variances: Floats
    log_likelihood: float


def fit_factor_analysis(values: Floats, is_observed: Bools, factor_count: int) -> FactorAnalysis:
    """Maximize the likelihood by EM (Rubin and Thayer 1982), from the principal components.

    Args:
        values: Standardized data with 0 for missing entries, (observations, features).
    """
    row_count, column_count = values.shape
    _, singular_values, components = np.linalg.svd(values, full_matrices=False)
    loadings = (components * singular_values[:, None])[:factor_count] / np.sqrt(row_count)
    variances = np.full(column_count, _INITIAL_NOISE_VARIANCE)
    observed_counts, square_sums = is_observed.sum(axis=0), np.sum(values**2, axis=0)
    for _ in range(_EM_ITERATIONS):
        checkpoint()
        weighted = loadings / variances
        covariances = np.linalg.inv(np.eye(factor_count) + (weighted * is_observed[:, None]) @ loadings.T)
        shifts = values @ weighted.T
        scores = np.matvec(covariances, shifts)
        deviance = observed_counts @ np.log(variances) + np.sum(square_sums / variances) - np.sum(scores * shifts)
        fit = FactorAnalysis(scores, loadings, variances, (np.linalg.slogdet(covariances)[1].sum() - deviance) / 2)

        grams = np.tensordot(is_observed.T, covariances + scores[:, :, None] * scores[:, None], 1)
        projections = values.T @ scores
        loadings = np.linalg.solve(grams, projections[..., None])[..., 0].T
        residual_sums = square_sums - np.sum(loadings.T * projections, axis=1)
        variances = (residual_sums + 2 * NOISE_PRIOR[1]) / (observed_counts + 2 * NOISE_PRIOR[0])
    return fit


def find_larger_fit(values: Floats, is_observed: Bools, factor_count: int, max_factors: int) -> FactorAnalysis | None:
    """Add factors to `factor_count` while the BIC clearly improves. Return the last fit, or None if none was added."""
    row_count, column_count = values.shape
    current, larger_fit = None, None
    for count in range(factor_count + 1, min(max_factors, row_count // 2, column_count - 1) + 1):
        if row_count * (_ROW_OVERHEAD + count**2 * (column_count + count)) > _MAX_ITERATION_WORK:
            break
        current = current or fit_factor_analysis(values, is_observed, factor_count)
        candidate = fit_factor_analysis(values, is_observed, count)
        penalty = (column_count - count + 1) / 2 * np.log(row_count)
        if candidate.log_likelihood - current.log_likelihood - penalty < _MIN_LOG_BAYES_FACTOR:
            break
        current = larger_fit = candidate
    return larger_fit
