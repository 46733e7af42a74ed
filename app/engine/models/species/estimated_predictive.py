"""The posterior predictive distribution when the parameters are estimated from the sample.

The data identify the total weight of the unseen features well, their mean weight less well, and the distribution of
their weights hardly at all. So the draws are a mixture of two models for that distribution: a beta process with a
random truncation, and equal weights, which give the fewest features that are consistent with the data.
"""

from dataclasses import replace

import numpy as np
from scipy.special import gammaincinv

from app.core.arrays import Bools, Floats
from app.engine.data.frequency_counts import FrequencyCounts
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.likelihood import compute_log_new_feature_rate
from app.engine.models.species.pool_size import limit_homogeneous_count, limit_horizon
from app.engine.models.species.posterior import ParameterPosterior, compute_weighted_posterior
from app.engine.models.species.predictive import PosteriorPredictive
from app.engine.models.species.rate_error import RateError
from app.engine.models.species.unseen_features import BetaUnseenFeatures, TruncatedUnseenFeatures
from app.engine.models.species.variates import get_variates

type EstimatedPredictive = PosteriorPredictive[TruncatedUnseenFeatures]

# The probability of the homogeneous model. Where it alone is right, a 95% interval misses in 2.5% / (1/3) of samples.
_HOMOGENEOUS_PROBABILITY = 1 / 3
# Beta distributions with this first shape parameter stand for equal weights.
_HOMOGENEOUS_SHAPE = 1e3
# Without singletons the rate's gamma shape would be 0, and the odds of a weight infinite.
_MIN_SINGLETON_SHAPE, _MAX_WEIGHT_ODDS = 0.05, 100
# The scale of the error in log(1−σ) between the rare observed features and the unseen ones.
_SHAPE_ERROR_SCALE = 0.7
# The truncation horizon is log-logistic with shape 1, and its median is this multiple of c + σ + M.
_MEDIAN_HORIZON_MULTIPLE, _MAX_HORIZON = 100, 1e15


def build_estimated_predictive(sample: SpeciesSample, pool_size: int | None = None) -> EstimatedPredictive:
    """Draw the parameters, the model errors and the truncation horizon, given an identifiable `sample`.

    Args:
        pool_size: An upper bound on the total number of features, which is at least the number observed.
    """
    counts, variates, is_abundance = sample.counts, get_variates(), sample.unit == "individuals"
    posterior = compute_weighted_posterior(sample)
    rate_error = RateError.from_sample(sample, posterior)

    is_beta_process = variates.model_uniform >= _HOMOGENEOUS_PROBABILITY
    parameters = np.empty((3, is_beta_process.size))
    parameters[:, is_beta_process] = _sample_beta_model(posterior, counts.sample_size, is_beta_process)
    parameters[:, ~is_beta_process] = _sample_homogeneous_model(counts, ~is_beta_process)
    rate, shape, strength = parameters
    process = BetaUnseenFeatures(rate * rate_error.transform(variates.rate_student), 1 - shape, strength)
    # The weights of all features sum to 1 if each unit is one individual.
    total_mass = process.rate + _compute_observed_mass(counts, process)[0] if is_abundance else 1
    process = replace(process, rate=process.rate / total_mass)

    horizon_odds = np.maximum(variates.model_uniform - _HOMOGENEOUS_PROBABILITY, 0) / (1 - variates.model_uniform)
    horizon = np.minimum(_MEDIAN_HORIZON_MULTIPLE * horizon_odds * strength, _MAX_HORIZON).round()
    max_unseen_count = np.inf if pool_size is None else pool_size - counts.feature_count
    if pool_size is not None:
        process = limit_homogeneous_count(process, max_unseen_count)
        horizon = limit_horizon(process, horizon, max_unseen_count)
    observed_mass, observed_variance = _compute_observed_mass(counts, process)
    probability_finite = min(float(posterior.weights[posterior.discount < 0].sum()), 1.0)
    return PosteriorPredictive(
        unseen=TruncatedUnseenFeatures(process, horizon),
        observed_mass=observed_mass / total_mass,
        observed_variance=observed_variance / total_mass**2,
        sample_size=counts.sample_size,
        probability_finite=probability_finite if pool_size is None else 1.0,
        point_draws=is_beta_process,
        is_abundance=is_abundance,
        squared_cv=rate_error.squared_cv,
        max_unseen_count=max_unseen_count,
    )


def summarize_process(predictive: EstimatedPredictive) -> BetaUnseenFeatures:
    """Return the beta process with the point estimates of the unseen features' rate, discount and mean weight."""
    process = predictive.unseen.process
    rate, discount, weight = predictive.compute_point_estimates(
        np.array([process.rate, process.discount, process.mean_weight])
    )
    return BetaUnseenFeatures(rate, discount, (1 - discount) * (1 / weight - 1))


def _sample_beta_model(posterior: ParameterPosterior, sample_size: int, draws: Bools) -> Floats:
    """Return the rows (rate, shape, strength) of the unseen features' beta process, for the selected `draws`.

    The quadrature nodes are resampled by their weights. The shape error leaves the mean weight unchanged.
    """
    variates = get_variates()
    nodes = np.searchsorted(posterior.weights.cumsum(), variates.weight_uniform[draws])
    discount, strength = posterior.discount[nodes], posterior.strength[nodes]
    mass_shape = 1 / posterior.mass_squared_cv
    mass = posterior.mass[nodes] * gammaincinv(mass_shape, variates.rate_uniform[draws]) / mass_shape
    rate = mass * np.exp(compute_log_new_feature_rate(discount, strength, sample_size))
    shape_error = np.exp(_SHAPE_ERROR_SCALE * variates.shape_student[draws])
    return np.array([rate, (1 - discount) * shape_error, (strength + sample_size) * shape_error])


def _sample_homogeneous_model(counts: FrequencyCounts, draws: Bools) -> Floats:
    """Return the rows (rate, shape, strength) if the unseen features, singletons and doubletons have one weight w.

    Then w/(1−w) = 2 E f₂ / ((M−1) E f₁) (Chao 1987). E f₁ is Gamma(f₁) and E f₂ is Gamma(f₂ + 1).
    """
    variates, size = get_variates(), counts.sample_size
    singletons, doubletons = counts.get_rare_counts(2)
    singleton_mean = gammaincinv(max(singletons, _MIN_SINGLETON_SHAPE), variates.rate_uniform[draws])
    doubleton_mean = gammaincinv(doubletons + 1, variates.weight_uniform[draws])
    odds = np.minimum(2 * doubleton_mean / ((size - 1) * singleton_mean), _MAX_WEIGHT_ODDS)
    rate = singleton_mean / size / (1 + odds)
    return np.array([rate, np.full_like(rate, _HOMOGENEOUS_SHAPE), _HOMOGENEOUS_SHAPE / odds])


def _compute_observed_mass(counts: FrequencyCounts, process: BetaUnseenFeatures) -> tuple[Floats, Floats]:
    """Return the mean and variance of the observed features' total weight.

    A feature of frequency r ≤ 2 has the model's posterior mean weight, w_r = (r − σ)/(c + M). The model is not fitted
    to commoner features, so their total is the Good–Turing estimate, (Σ_(r≥4) r f_r + 3 f₃ w₃)/M.
    """
    frequencies, rare_counts, size = np.arange(1, 4), counts.get_rare_counts(3), counts.sample_size
    scale = np.maximum(process.strength - process.discount, 1)
    weights = np.minimum((frequencies[:, None] - process.discount) / scale, 1)
    rare_mass = rare_counts[:2] @ weights[:2]
    common_mass = (counts.occurrence_count - frequencies @ rare_counts + 3 * rare_counts[2] * weights[2]) / size
    return rare_mass + common_mass, rare_mass / (scale + 1) + common_mass / size
