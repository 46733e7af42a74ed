"""Maximum-likelihood estimation of a beta process. The mass is profiled out as J / Σ_(k<M) r_k."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from app.core.arrays import Floats, Real
from app.core.cancellation import checkpoint
from app.core.errors import NonIdentifiableError
from app.core.limits import MIN_DISCOUNT
from app.engine.data.frequency_counts import FINE_BIN_WIDTH, FrequencyCounts
from app.engine.data.species_sample import SpeciesSample
from app.engine.models.species.fit_uncertainty import compute_credible_intervals, compute_error_covariance
from app.engine.models.species.likelihood import BetaParameters, compute_log_likelihood, sum_log_beta_binomial
from app.engine.models.species.posterior import compute_tempered_posterior
from app.engine.processes.laws.ibp_rates import compute_expected_feature_count
from app.engine.summaries.estimate import Estimate

# The bounds of log(1−σ) and log((c+σ)/(1−σ)). They contain every interior maximum for data within the limits.
_BOUNDS = [(-25.0, float(np.log1p(-MIN_DISCOUNT))), (-70.0, 50.0)]
_DIFFERENCE_STEP = 1e-4
_CENTRAL_STENCIL = _DIFFERENCE_STEP * np.array([[0, 1, 0, -1, 0], [0, 0, 1, 0, -1]])
# Below this discount the likelihood is so flat that the optimizer can stop before it reaches the boundary.
_FLAT_LIKELIHOOD_DISCOUNT = -30
# The relative tolerance with which an estimate that was rounded to four digits is recognized.
_ROUNDING_TOLERANCE = 1e-3
_FORECAST_HINT = "Add observations, or request a forecast, which needs no point estimate."


@dataclass(frozen=True)
class FitOptions:
    """The `level` of the intervals, and the value at which the discount is fixed, if any."""

    level: float
    fixed_discount: float | None = None


@dataclass(frozen=True)
class BetaProcessFit:
    """A maximum-likelihood estimate.

    Attributes:
        intervals: A credible interval for each field of `parameters`.
        covariance: The second moments of the errors in (log γ, log(1−σ), log(c+σ)); shape (3, 3).
    """

    parameters: BetaParameters
    log_likelihood: float
    intervals: dict[str, Estimate]
    covariance: Floats


class _ProfileMaximum(NamedTuple):
    discount: float
    strength: float
    # Up to a constant that depends only on the data.
    log_likelihood: float


def fit_beta_process(sample: SpeciesSample, options: FitOptions) -> BetaProcessFit:
    """Maximize the likelihood, starting from the posterior mode.

    Raises:
        NonIdentifiableError: The likelihood has no interior maximum.
    """
    _validate_identifiability(sample.counts, options.fixed_discount)
    counts = sample.counts.compress(FINE_BIN_WIDTH)
    posterior = compute_tempered_posterior(counts, 1 / _estimate_dispersion(sample), options.fixed_discount)
    mode = posterior.weights.argmax()
    parameters = _find_interior_maximum(
        counts, posterior.discount[mode], posterior.strength[mode], is_discount_fixed=options.fixed_discount is not None
    )
    return BetaProcessFit(
        parameters=parameters,
        log_likelihood=compute_log_likelihood(sample.counts, parameters),
        intervals=compute_credible_intervals(parameters, posterior, options.level),
        covariance=compute_error_covariance(parameters, posterior),
    )


def is_maximum_likelihood_estimate(counts: FrequencyCounts, parameters: BetaParameters) -> bool:
    """Return whether the mass and concentration maximize the likelihood of `counts` at the given discount."""
    discount, strength = parameters.discount, parameters.strength
    expected_count = parameters.mass * compute_expected_feature_count(discount, strength, counts.sample_size)
    count_error = abs(expected_count - counts.feature_count)
    if counts.sample_size < 3 or count_error >= _ROUNDING_TOLERANCE * counts.feature_count:
        return False
    maximum = _maximize_profile(counts.compress(FINE_BIN_WIDTH), discount, strength, is_discount_fixed=True)
    return abs(maximum.strength - strength) < _ROUNDING_TOLERANCE * (strength + abs(discount))


def _estimate_dispersion(sample: SpeciesSample) -> float:
    """Return the variance-to-mean ratio of the number of uniques in an observation, as in quasi-likelihood."""
    if sample.by_observation is None:
        return 1
    return 1 + sample.by_observation.uniques_squared_cv * sample.counts.singleton_count / sample.counts.sample_size


def _validate_identifiability(counts: FrequencyCounts, fixed_discount: float | None) -> None:
    if counts.sample_size < 3:
        raise NonIdentifiableError(
            "observations",
            f"A fit needs three observations, and observations is {counts.sample_size}. {_FORECAST_HINT}",
        )
    is_singleton, is_ubiquitous = counts.frequencies == 1, counts.frequencies == counts.sample_size
    if counts.feature_count == 0:
        cause = "No feature was observed, so the likelihood is maximal at mass 0."
    elif is_singleton.all():
        cause = "Every feature was seen once, so the likelihood increases without a maximum in the concentration."
    elif is_ubiquitous.all():
        cause = "Every feature is in every observation, so the likelihood is maximal at concentration + discount = 0."
    elif fixed_discount is None and (is_singleton | is_ubiquitous).all():
        cause = (
            "Every feature was seen once or always, so the likelihood is maximal at discount 1. "
            "A fixed `discount` avoids that."
        )
    else:
        return
    raise NonIdentifiableError("incidences", f"{cause} {_FORECAST_HINT}")


def _find_interior_maximum(
    counts: FrequencyCounts, initial_discount: float, initial_strength: float, *, is_discount_fixed: bool
) -> BetaParameters:
    discount, strength, log_likelihood = _maximize_profile(
        counts, initial_discount, initial_strength, is_discount_fixed=is_discount_fixed
    )
    if not is_discount_fixed and discount < _FLAT_LIKELIHOOD_DISCOUNT:
        boundary = _maximize_profile(counts, MIN_DISCOUNT, strength * MIN_DISCOUNT / discount, is_discount_fixed=True)
        if boundary.log_likelihood >= log_likelihood - 1e-8 * counts.feature_count:
            raise NonIdentifiableError(
                "incidences",
                "The features are about equally common, so the likelihood increases as the discount decreases to "
                f"{MIN_DISCOUNT:g}. Give a fixed `discount`, or request a forecast, which needs no point estimate.",
            )
    concentration = strength - discount
    if not np.isclose(concentration + discount, strength, rtol=1e-3, atol=0):
        raise NonIdentifiableError(
            "discount",
            f"At discount {discount:g}, the estimated concentration equals its lower bound, −discount, to within "
            "rounding error. Give a discount nearer to 0.",
        )
    mass = counts.feature_count / float(compute_expected_feature_count(discount, strength, counts.sample_size))
    return BetaParameters(mass, concentration, discount)


def _maximize_profile(
    counts: FrequencyCounts, initial_discount: float, initial_strength: float, *, is_discount_fixed: bool
) -> _ProfileMaximum:
    """Maximize the profile likelihood of (σ, c + σ) by L-BFGS-B, with batched central differences."""

    def to_parameters(log_shape: Real, log_ratio: Real) -> tuple[Real, Real]:
        if is_discount_fixed:
            return initial_discount, (1 - initial_discount) * np.exp(log_ratio)
        return -np.expm1(log_shape), np.exp(log_shape + log_ratio)

    def compute_loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        checkpoint()
        discount, strength = to_parameters(*(point[:, None] + _CENTRAL_STENCIL))
        exposure = compute_expected_feature_count(discount, strength, counts.sample_size)
        losses = counts.feature_count * np.log(exposure) - sum_log_beta_binomial(counts, discount, strength)
        return losses[0], (losses[1:3] - losses[3:]) / (2 * _DIFFERENCE_STEP)

    result = minimize(
        compute_loss_and_gradient,
        np.log([1 - initial_discount, initial_strength / (1 - initial_discount)]),
        jac=True,
        method="L-BFGS-B",
        bounds=_BOUNDS,
        options={"ftol": 1e-13, "maxls": 10},
    )
    discount, strength = to_parameters(*result.x)
    return _ProfileMaximum(float(discount), float(strength), -float(result.fun))
