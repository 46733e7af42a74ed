"""The posterior distribution of the beta process parameters, on weighted quadrature nodes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import softmax

from app.core.arrays import Floats, Real
from app.engine.data.frequency_counts import COARSE_BIN_WIDTH, FINE_BIN_WIDTH, FrequencyCounts
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.likelihood import compute_log_new_feature_rate, sum_log_beta_binomial
from app.engine.models.species.posterior_grid import LogDensity, build_adaptive_grid
from app.engine.processes.laws.ibp_rates import compute_expected_feature_count

# The bounds of log(1−σ) and of log(c+σ).
_BOUNDS = np.array([[-20.0, 9.2], [-30.0, 45.0]])
# A feature's likelihood weight follows its probability of being absent from this fraction of the sample.
_SUBSAMPLE_FRACTION, _ABUNDANCE_SUBSAMPLE_FRACTION = 1 / 10, 1 / 4
_REFERENCE_DOUBLETON_COUNT, _MAX_SUBSAMPLE_FRACTION = 50, 0.7
# A feature's influence grows with its frequency, so the minimum weight is this over M, or over the mean abundance.
_MIN_WEIGHT, _ABUNDANCE_MIN_WEIGHT = 2, 0.01
# The parameters of `_compute_log_prior`.
_POWER_LAW_PROBABILITY, _POWER_LAW_SHAPE_SCALE = 0.1, 0.3
_MAIN_SHAPE_SCALE, _LOG_STRENGTH_STD = 1.5, 2


@dataclass(frozen=True)
class ParameterPosterior:
    """A discrete distribution of (σ, c + σ), with a gamma distribution of the mass γ at each node.

    Attributes:
        weights: The probabilities of the nodes; shape (nodes,), as for the next three.
        discount: σ.
        strength: c + σ.
        mass: The conditional mean of γ.
        mass_squared_cv: The conditional variance of γ over its squared mean, which is equal at all nodes.
    """

    weights: Floats
    discount: Floats
    strength: Floats
    mass: Floats
    mass_squared_cv: float


def compute_weighted_posterior(sample: SpeciesSample) -> ParameterPosterior:
    """Return the posterior under a weighted likelihood that emphasizes rare features, which resemble unseen ones.

    A feature's weight is linear in its probability of being absent from a random subsample, and is 1 for a singleton.
    """
    counts, sample_size = sample.counts.compress(FINE_BIN_WIDTH), sample.counts.sample_size
    fraction, min_weight = _SUBSAMPLE_FRACTION, min(_MIN_WEIGHT / sample_size, 1)
    if sample.unit == "individuals":
        # The more doubletons there are, the less the fit needs the commoner features.
        growth = max(np.cbrt(counts.get_rare_counts(2)[1] / _REFERENCE_DOUBLETON_COUNT), 1)
        fraction = min(_ABUNDANCE_SUBSAMPLE_FRACTION * growth, _MAX_SUBSAMPLE_FRACTION)
        min_weight = _ABUNDANCE_MIN_WEIGHT * counts.feature_count / sample_size
    # The reciprocal of the observed features' mean weight, by Good and Turing's estimate of their total.
    observed_mass = (counts.occurrence_count - counts.singleton_count + 1) / sample_size
    prior_log_strength = np.log(counts.feature_count / observed_mass)
    subsample_size = int(np.ceil(fraction * sample_size)) if sample_size > 2 else 0
    absence_weight = (1 - min_weight) * sample_size / (sample_size - subsample_size)
    absence_probabilities = 1 - counts.compute_detection_probabilities(np.array([subsample_size]))[0]

    def compute_exposure(discount: Real, strength: Real) -> Real:
        all_features = compute_expected_feature_count(discount, strength, sample_size)
        rate = np.exp(compute_log_new_feature_rate(discount, strength, subsample_size))
        horizon = compute_expected_feature_count(discount, strength + subsample_size, sample_size - subsample_size)
        return min_weight * all_features + absence_weight * (rate * horizon)

    weights = min_weight + absence_weight * absence_probabilities
    weighted_counts = replace(counts, feature_counts=counts.feature_counts * weights)
    return _integrate_posterior(weighted_counts, compute_exposure, partial(_compute_log_prior, prior_log_strength))


def _compute_log_prior(center: float, log_shape: Real, log_strength: Real) -> Real:
    """Return the log density of (log(1−σ), log(c+σ)), a mixture in which log(c+σ) is normal with deviation 2.

    In the main component, 1−σ is Gamma(2, scale 1.5), which favors finite richness, and log(c+σ) has mean `center`.
    The other is a power law: 1−σ is exponential with mean 0.3, and log(c+σ) has mean 0. Without it, a small sample
    from a power law could not outweigh the prior.
    """
    shape = np.exp(log_shape)
    main = 2 * (log_shape - np.log(_MAIN_SHAPE_SCALE)) - shape / _MAIN_SHAPE_SCALE
    power_law = log_shape - np.log(_POWER_LAW_SHAPE_SCALE) - shape / _POWER_LAW_SHAPE_SCALE
    return np.logaddexp(
        np.log1p(-_POWER_LAW_PROBABILITY) + main - ((log_strength - center) / _LOG_STRENGTH_STD) ** 2 / 2,
        np.log(_POWER_LAW_PROBABILITY) + power_law - (log_strength / _LOG_STRENGTH_STD) ** 2 / 2,
    )


def compute_tempered_posterior(
    counts: FrequencyCounts, exponent: float, fixed_discount: float | None
) -> ParameterPosterior:
    """Return the posterior under the likelihood to the power `exponent` and a diffuse proper prior."""

    def compute_exposure(discount: Real, strength: Real) -> Real:
        return exponent * compute_expected_feature_count(discount, strength, counts.sample_size)

    def compute_log_prior(log_shape: Real, log_strength: Real) -> Real:
        """log(1−σ) is standard logistic, and log(c+σ) is normal with standard deviation 10."""
        return log_shape - 2 * np.logaddexp(0, log_shape) - (log_strength / 10) ** 2 / 2

    weighted_counts = replace(counts, feature_counts=counts.feature_counts * exponent)
    return _integrate_posterior(weighted_counts, compute_exposure, compute_log_prior, fixed_discount)


def _integrate_posterior(
    weighted_counts: FrequencyCounts,
    compute_exposure: Callable[[Real, Real], Real],
    compute_log_prior: LogDensity,
    fixed_discount: float | None = None,
) -> ParameterPosterior:
    """Integrate γ analytically under the prior 1/γ, and the other two parameters on an adaptive grid.

    Args:
        weighted_counts: Frequency counts, multiplied by their likelihood weights.
        compute_exposure: The expected total weight per unit of mass, as a function of (σ, c + σ).
        compute_log_prior: The log density of (log(1−σ), log(c+σ)).
    """
    total_weight = float(weighted_counts.feature_counts.sum())
    counts = weighted_counts.compress(COARSE_BIN_WIDTH)

    def to_parameters(log_shape: Floats, log_strength: Floats) -> tuple[Floats, Floats]:
        discount = -np.expm1(log_shape) if fixed_discount is None else np.full_like(log_shape, fixed_discount)
        return discount, np.exp(log_strength)

    def log_density(log_shape: Floats, log_strength: Floats) -> Real:
        discount, strength = to_parameters(log_shape, log_strength)
        log_normalizer = total_weight * np.log(compute_exposure(discount, strength))
        log_likelihood = sum_log_beta_binomial(counts, discount, strength) - log_normalizer
        return log_likelihood + compute_log_prior(log_shape, log_strength)

    grid = build_adaptive_grid(log_density, _BOUNDS)
    discount, strength = to_parameters(grid.x, grid.y)
    mass = total_weight / compute_exposure(discount, strength)
    return ParameterPosterior(softmax(grid.log_weights), discount, strength, mass, 1 / total_weight)
