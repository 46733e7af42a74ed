"""Coordinate ascent on the evidence lower bound (ELBO), with gamma factors for scores and loadings."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import digamma, gammaln

from app.core.arrays import Array, Real
from app.core.chunks import iterate_chunks
from app.engine.models.factorization.counts.dispersion import Dispersion, DispersionLikelihood
from app.engine.models.factorization.counts.storage import CountMatrix, EntrySample

# Updates between two computations of the weights and the shapes.
EPOCH_UPDATES = 10
# The shape of the gamma prior of a loading. Larger values blur similar factors, and smaller ones overfit surveys.
LOADING_PRIOR_SHAPE = 0.5
_MIN_SHAPE = 1e-4
_MAX_TOTAL_SHAPE = 1e3
_CORRECTION_ENTRIES = 30_000
# Real loadings are far from independent draws, so the prior overstates the cost of a factor. At full weight, it deletes
# factors of a few observations that every restart recovers accurately.
_LOADING_DIVERGENCE_WEIGHT = 0.5


class GammaFactor(NamedTuple):
    """Independent gamma distributions, by E z, exp E log z and the allocated counts, which have one array shape."""

    mean: Array
    geometric_mean: Array
    counts: Array

    @classmethod
    def from_point(cls, values: Array) -> Self:
        """Return a starting value."""
        values = values.astype(np.float32)
        return cls(values, values, values)

    @classmethod
    def from_counts(cls, counts: Array, prior_shape: Real, rate: Array) -> Self:
        """Return Gamma(`prior_shape` + `counts`, `rate`)."""
        shape = counts + prior_shape
        return cls(shape / rate, _exp_digamma(shape) / rate, counts)

    def scale(self, multiplier: Array) -> GammaFactor:
        """Return the distribution of `multiplier` · z."""
        return GammaFactor(self.mean * multiplier, self.geometric_mean * multiplier, self.counts)

    def take(self, indices: Array, axis: int) -> GammaFactor:
        """Select along an axis."""
        return GammaFactor(*(array.take(indices, axis) for array in self))

    def compute_divergence(self, prior_shape: Real, prior_rate: Real) -> float:
        """Return the total Kullback–Leibler divergence from the prior with which `from_counts` was called."""
        shape = self.counts.astype(float) + prior_shape
        scaled_mean = self.mean.astype(float) * prior_rate
        log_normalizers = gammaln(prior_shape) - gammaln(shape) - prior_shape * np.log(scaled_mean / shape)
        return float(np.sum(self.counts * digamma(shape) + log_normalizers + scaled_mean - shape))


def _exp_digamma(x: Array) -> Array:
    """Return exp ψ(x) within 0.1%, several times as fast as SciPy.

    It uses ψ(x) = ψ(x + 1) − 1/x and the asymptotic series of exp ψ(x + 1). The lower bound on the exponent keeps
    subnormal numbers, which are slow, out of the matrix products.
    """
    values = np.exp(np.maximum(-1 / x, np.float32(-25)))
    values *= x + np.float32(0.5) + 1 / (24 * x + np.float32(16.2))
    return np.asarray(values)


@dataclass(frozen=True, eq=False)
class VariationalState:
    """The approximate posterior and the hyperparameters.

    Attributes:
        scores: θ, (observations, factors).
        loadings: φ, (factors, features). Each row of the mean sums to 1.
        shapes: The prior shapes aₖ of the scores, (factors,).
        dispersion: The parameters of the variance function.
        previous: The means of θ and φ before the last update, for the momentum. None after a change of factors.
    """

    scores: GammaFactor
    loadings: GammaFactor
    shapes: Array
    dispersion: Dispersion
    previous: tuple[Array, Array] | None = None

    @classmethod
    def from_loadings(cls, counts: CountMatrix, loadings: Array, dispersion: Dispersion) -> Self:
        """Start with every observation divided equally among the factors."""
        factor_count = len(loadings)
        scores = GammaFactor.from_point(np.tile(counts.totals / factor_count, factor_count))
        normalized = GammaFactor.from_point(loadings / loadings.sum(axis=1, keepdims=True))
        return cls(scores, normalized, np.ones(factor_count, np.float32), dispersion)

    @property
    def factor_count(self) -> int:
        return len(self.shapes)

    def select_factors(self, factors: Array) -> VariationalState:
        """Keep the factors with these indices."""
        scores, loadings = self.scores.take(factors, axis=1), self.loadings.take(factors, axis=0)
        return VariationalState(scores, loadings, self.shapes[factors], self.dispersion)


def run_epoch(
    counts: CountMatrix, state: VariationalState, momentum: float, *, fixed_loadings: bool = False
) -> VariationalState:
    """Compute the weights, then update scores and loadings `EPOCH_UPDATES` times.

    Args:
        momentum: The heavy-ball coefficient on the log scale (Polyak 1964). Plain updates need thousands of
            iterations to separate similar factors. With 0, the result is a valid argument of `compute_elbo`.
    """
    scores, loadings, previous = state.scores, state.loadings, state.previous
    weighted = counts.reweight(scores.mean, loadings.mean, state.dispersion)
    score_prior_rates = state.shapes.sum() / counts.totals
    loading_prior_rates = LOADING_PRIOR_SHAPE / counts.loading_prior_means
    for _ in range(EPOCH_UPDATES):
        score_counts, loading_counts = weighted.allocate(scores.geometric_mean, loadings.geometric_mean)
        current = scores.mean, loadings.mean
        score_rates = weighted.compute_score_exposure(loadings.mean) + score_prior_rates
        scores = GammaFactor.from_counts(score_counts, state.shapes, score_rates)
        if not fixed_loadings:
            loading_rates = weighted.compute_loading_exposure(scores.mean) + loading_prior_rates
            loadings = GammaFactor.from_counts(loading_counts, LOADING_PRIOR_SHAPE, loading_rates)
            loadings = loadings.scale(1 / loadings.mean.sum(axis=1, keepdims=True))
        if momentum and previous is not None:
            scores = scores.scale(_compute_momentum(current[0], previous[0], momentum))
            loadings = loadings.scale(_compute_momentum(current[1], previous[1], momentum))
        previous = current
    return replace(state, scores=scores, loadings=loadings, previous=previous)


def _compute_momentum(current: Array, previous: Array, momentum: float) -> Array:
    ratios = np.clip(current / previous, 0.5, 2)
    return np.asarray(np.exp(np.log(ratios, out=ratios) * np.float32(momentum), out=ratios))


def estimate_shapes(state: VariationalState, total: float | None) -> Array:
    """Take fixed-point steps toward the Dirichlet-multinomial maximum likelihood of the shapes (Minka 2000).

    Args:
        total: The sum A to which the shapes are scaled. If None, it is estimated too.
    """
    factor_counts = state.scores.counts
    row_counts = factor_counts.sum(axis=1).astype(float)
    shapes = state.shapes.astype(float)
    for _ in range(1 if total else 3):
        table_counts = shapes * (digamma(shapes + factor_counts) - digamma(shapes)).sum(axis=0)
        exposure = np.sum(digamma(shapes.sum() + row_counts) - digamma(shapes.sum()))
        shapes = np.maximum(table_counts / exposure, _MIN_SHAPE)
    return np.asarray(shapes * ((total or min(shapes.sum(), _MAX_TOTAL_SHAPE)) / shapes.sum()), np.float32)


def make_dispersion_likelihood(
    counts: CountMatrix, state: VariationalState, sample: EntrySample
) -> DispersionLikelihood:
    """Return the ELBO as a function of the dispersion, estimated from a `sample` of `counts`."""
    means = sample.compute_product(state.scores.mean, state.loadings.mean)
    geometric_means = sample.compute_product(state.scores.geometric_mean, state.loadings.geometric_mean)
    uncertainty_losses = sample.counts * np.log(means / geometric_means)
    weights = sample.multiplicities / sample.multiplicities.max()
    return DispersionLikelihood(sample.counts, means, uncertainty_losses, weights, counts.mean_count)


def compute_elbo(counts: CountMatrix, state: VariationalState) -> float:
    """Return the ELBO without the constant −Σ log x!, so that fits with any dispersion can be compared.

    It is the negative binomial log likelihood at the posterior mean, plus the weighted Poisson bound's loss from
    posterior uncertainty, minus the divergences from the priors.
    """
    scores, loadings, dispersion = state.scores, state.loadings, state.dispersion
    elbo = dispersion.compute_log_prior(counts.mean_count)
    for rows in counts.iterate_row_chunks():
        means = scores.mean[rows] @ loadings.mean
        excess = dispersion.compute_excess(means)
        elbo -= (means * (np.log1p(excess) / excess)).sum(dtype=float, where=counts.get_observed_mask(rows))

    values, means = counts.gather_positive_entries(scores.mean, loadings.mean)
    _, geometric_means = counts.gather_positive_entries(scores.geometric_mean, loadings.geometric_mean)
    excess = dispersion.compute_excess(means)
    sizes = means / excess
    elbo += np.sum(gammaln(values + sizes) - gammaln(sizes)) - values @ np.log1p(1 / excess)
    elbo -= values @ (np.log(means / geometric_means) / (1 + excess))

    elbo -= scores.compute_divergence(state.shapes.astype(float), state.shapes.sum() / counts.totals)
    loading_prior_rates = LOADING_PRIOR_SHAPE / counts.loading_prior_means
    loading_divergence = loadings.compute_divergence(LOADING_PRIOR_SHAPE, loading_prior_rates)
    return float(elbo - _LOADING_DIVERGENCE_WEIGHT * loading_divergence)


def compute_correlation_correction(counts: CountMatrix, state: VariationalState) -> float:
    """Return the Laplace estimate of the log evidence that the ELBO loses by taking scores as independent.

    It is ½ Σᵢ [log det diag(nᵢ + a) − log det(Σⱼ vᵢⱼxᵢⱼ pᵢⱼpᵢⱼᵀ + diag a)], the complete-data information about
    log θᵢ against the observed, where pᵢⱼ holds the allocation probabilities. The sum is estimated from evenly
    spaced observations. With dense scores it grows with each factor, so that the ELBO alone deletes real ones.
    """
    row_count, column_count = counts.shape
    sample_size = min(row_count, max(30, _CORRECTION_ENTRIES // column_count))
    rows = np.linspace(0, row_count - 1, sample_size).astype(int)
    weights = state.dispersion.compute_weights(state.scores.mean[rows] @ state.loadings.mean)
    root_counts = np.sqrt(weights * counts.get_dense_rows(rows), dtype=float)
    correction = 0.0
    for chunk in iterate_chunks(sample_size, _CORRECTION_ENTRIES / state.loadings.mean.size):
        probabilities = state.scores.geometric_mean[rows[chunk], :, None].astype(float) * state.loadings.geometric_mean
        probabilities *= root_counts[chunk, None] / probabilities.sum(axis=1, keepdims=True)
        information = probabilities @ probabilities.mT + np.diag(state.shapes)
        correction += np.log(information.sum(axis=2)).sum() - np.linalg.slogdet(information)[1].sum()
    return float(correction / 2 * row_count / sample_size)
