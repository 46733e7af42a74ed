"""Predictive intervals for missing counts.

A missing count is negative binomial with the fitted mean μ, and variance μ + α (c μ + μ² / r) + β s², where s² is
the variational variance of μ. Mean-field inference understates that variance, so α and β are estimated from observed
entries that are held out of a refit.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import nbdtrik

from app.core.arrays import Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.engine.models.factorization.counts.dispersion import compute_log_likelihood
from app.engine.models.factorization.counts.plan import MAX_CALIBRATION_ROWS
from app.engine.models.factorization.counts.search import FactorSearch
from app.engine.models.factorization.counts.storage import DenseCounts, gather_product
from app.engine.models.factorization.counts.variational import LOADING_PRIOR_SHAPE, VariationalState
from app.engine.summaries.estimate import get_central_probabilities

_HELD_OUT_FRACTION = 0.1
_MAX_HELD_OUT_ENTRIES = 20_000
_MAX_DONORS = 300


class _Moments(NamedTuple):
    """The mean μ of some entries, and the two terms of Var x / μ − 1: c + μ / r, and s² / μ. Each is (entries,)."""

    means: Floats
    excess: Floats
    uncertainty: Floats

    def compute_sizes(self, multipliers: Floats) -> Floats:
        """Return the negative binomial sizes at `multipliers` = (α, β)."""
        return np.asarray(self.means / (multipliers[0] * self.excess + multipliers[1] * self.uncertainty))


def predict_counts(
    search: FactorSearch, state: VariationalState, rows: Ints, columns: Ints, level: float, *, fixed_loadings: bool
) -> Floats:
    """Return the median, the two bounds and the mean of entries (`rows`, `columns`) of the counts, (4, entries)."""
    moments = _compute_moments(state, rows, columns, fixed_loadings=fixed_loadings)
    sizes = moments.compute_sizes(_calibrate_variance(search, state, fixed_loadings=fixed_loadings))
    quantiles = [_compute_quantiles(p, moments.means, sizes) for p in get_central_probabilities(level)]
    return np.array([*quantiles, moments.means])


def _compute_quantiles(probability: float, means: Floats, sizes: Floats) -> Floats:
    """Return negative binomial quantiles, as `scipy.stats.nbinom` does, whose import takes half a second."""
    quantiles = np.empty(len(means))
    for chunk in iterate_chunks(len(means), 4000):
        quantiles[chunk] = nbdtrik(probability, sizes[chunk], sizes[chunk] / (sizes[chunk] + means[chunk]))
    return np.ceil(quantiles)


def _compute_moments(state: VariationalState, rows: Ints, columns: Ints, *, fixed_loadings: bool) -> _Moments:
    """Return the moments of these entries. A gamma variable's variance is its squared mean over its shape."""
    scores, loadings = state.scores.mean.astype(float), state.loadings.mean.astype(float)
    means = np.maximum(gather_product(scores, loadings, rows, columns), 1e-9)
    variances = gather_product(scores**2 / (state.scores.counts + state.shapes), loadings**2, rows, columns)
    if not fixed_loadings:
        loading_shapes = state.loadings.counts + LOADING_PRIOR_SHAPE
        variances += gather_product(scores**2, loadings**2 / loading_shapes, rows, columns)
    return _Moments(means, state.dispersion.compute_excess(means), variances / means)


def _calibrate_variance(search: FactorSearch, state: VariationalState, *, fixed_loadings: bool) -> Floats:
    """Return α and β at their posterior mode, under standard normal priors on log α and log β."""
    rng, row_count = search.rng, search.counts.shape[0]
    rows = rng.permutation(row_count)[:MAX_CALIBRATION_ROWS]
    values, is_observed = search.counts.get_dense_rows(rows), search.counts.get_observed_mask(rows)
    is_held_out = is_observed & (rng.random(values.shape) < _HELD_OUT_FRACTION)
    # Every observation must keep a positive total.
    is_held_out[~(values * ~is_held_out).any(axis=1)] = False
    training = replace(search, counts=DenseCounts(values * ~is_held_out, is_observed & ~is_held_out))
    refit = training.fit_scores(state.loadings.mean, state.dispersion)
    if not fixed_loadings:
        refit = training.refine_loadings(refit)
    refit = training.refine_scores(refit)

    rows, columns = (indices[:_MAX_HELD_OUT_ENTRIES] for indices in is_held_out.nonzero())
    counts = values[rows, columns].astype(float)
    moments = _compute_moments(
        replace(refit, dispersion=state.dispersion), rows, columns, fixed_loadings=fixed_loadings
    )

    def compute_loss(log_multipliers: Floats) -> float:
        checkpoint()
        sizes = moments.compute_sizes(np.exp(log_multipliers))
        log_likelihood = compute_log_likelihood(counts, moments.means, sizes).sum()
        return float(log_multipliers @ log_multipliers / 2 - log_likelihood)

    options = {"xatol": 0.02, "fatol": 0.05, "initial_simplex": [[0, 0], [1, 0], [0, 1]]}
    optimum = minimize(compute_loss, np.zeros(2), method="Nelder-Mead", options=options)  # type: ignore[call-overload]
    return np.asarray(np.exp(optimum.x))


def predict_from_donors(donors: Floats, is_missing: Bools, level: float) -> Floats:
    """Predict the missing entries of observations with no positive count, whose totals cannot be extrapolated.

    Each entry has the distribution of its feature among the `donors`, weighted by the Poisson probability that a
    donor would have no count in the observed features. A wholly missing row thus gets the marginal distribution.

    Args:
        donors: Completed observations, (observations, features).
        is_missing: (observations to predict, features).

    Returns:
        The median, the two bounds and the mean of each missing entry in row-major order, (4, entries).
    """
    donors = donors[np.linspace(0, len(donors) - 1, min(len(donors), _MAX_DONORS)).astype(int)]
    probabilities = get_central_probabilities(level)
    patterns, pattern_indices = np.unique(is_missing, axis=0, return_inverse=True)
    predictions = []
    for pattern in patterns:
        checkpoint()
        observed_totals = donors[:, ~pattern].sum(axis=1)
        weights = np.exp(observed_totals.min() - observed_totals)
        quantiles = np.quantile(donors[:, pattern], probabilities, axis=0, weights=weights, method="inverted_cdf")
        predictions.append(np.vstack([quantiles, np.average(donors[:, pattern], axis=0, weights=weights)]))
    return np.hstack([predictions[index] for index in pattern_indices])
