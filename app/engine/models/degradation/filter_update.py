"""The update step of the filter: the posterior of a unit's wear and rate after one more reading.

With no noise this is the exact conjugate update. With noise it is an assumed density filter: the new increment keeps
its gamma distribution, the earlier wear is approximated as normal, and the unit's rate parameter as gamma.
"""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.engine.models.degradation.increments import compute_increment_posterior

_MIN_TOTAL_VARIANCE = 1e-200
# The trust region of the expansion about the approximate scale, as a fraction of that scale.
_MAX_SCALE_SHIFT = 0.7
# With noise, the gamma approximation overstates the scale by about this factor × information × variance², and the
# reading's log density by half as much. First-order theory gives 2; 1.5 leaves fits to simulated histories unbiased.
_BIAS_FACTOR = 1.5


class FilterState(NamedTuple):
    """The posterior of each unit. Each field is (units, samples).

    Attributes:
        known_wear, scaled_wear: The mean of G(wear) is known_wear + scaled_wear × the unit's true scale.
        wear_variance: The variance of G(wear).
        scale: The inverse of the mean of the unit's rate parameter.
        rate_variance: 1/δ, where the rate parameter is gamma with shape δ.
        clock: The time of the state on the clock of `rate_dynamics`. It and the rest serve the extended model.
        trend, trend_variance: The mean and variance of the trend in the log scale.
        covariance: The covariance of the trend and the log scale.
    """

    known_wear: Floats
    scaled_wear: Floats
    wear_variance: Floats
    scale: Floats
    rate_variance: Floats
    clock: Floats
    trend: Floats
    trend_variance: Floats
    covariance: Floats


def update_state(state: FilterState, reading: Floats, shape: Floats, error_variance: Floats) -> Floats:
    """Condition `state` on a reading, in place.

    Args:
        reading: G of the observed wear.
        shape: The shape of the increment since the previous reading.
        error_variance: The variance of `reading` about G(wear).

    Returns:
        The reading's log density, without the normalizers of the increment and of the rate's prior and posterior.
    """
    known_wear, scaled_wear, wear_variance, prior_scale, rate_variance = state[:5]
    increase = reading - known_wear
    total_variance = wear_variance + error_variance + _MIN_TOTAL_VARIANCE
    total_shape = scaled_wear + shape

    # Two fixed-point iterations approximate the modal scale as if the increase were normal.
    relative_increase = increase / prior_scale
    scale = np.maximum(prior_scale, increase / total_shape)
    for _ in range(2):
        weight = rate_variance * total_shape / (shape + total_variance / scale**2)
        scale_ratio = (1 + _limit_decrease(weight * relative_increase)) / (1 + weight * total_shape)
        scale = prior_scale * scale_ratio

    # The rest is expanded about that scale, and measured in units of it.
    error_fraction = error_variance / total_variance
    scaled_variance = total_variance / scale**2
    observed = increase / scale - scaled_wear
    log_kernel, increment_mean, increment_variance = compute_increment_posterior(observed, shape, scaled_variance)

    # The likelihood of the rate u is approximated as u^α exp(−βu) by matching two derivatives; β − α = score.
    residual = observed - increment_mean
    leverage = scaled_wear / scaled_variance
    score = increment_mean - shape + leverage * residual
    alpha = shape + leverage * (scaled_wear - 2 * residual) - increment_variance * (1 - leverage) ** 2
    prior_shape = 1 / rate_variance
    posterior_shape = prior_shape * (1 + _limit_decrease(alpha * rate_variance))
    prior_shift = 1 / scale_ratio - 1
    shift = _MAX_SCALE_SHIFT * np.tanh((prior_shape * prior_shift + score) / (_MAX_SCALE_SHIFT * posterior_shape))
    log_kernel += (
        posterior_shape * (shift - np.log1p(shift))
        - prior_shape * (prior_shift - np.log1p(prior_shift))
        - np.log(scale)
    )

    gain = 1 + error_fraction * (increment_variance / scaled_variance - 1)
    information = scaled_variance * (total_shape / (shape + scaled_variance)) ** 2
    bias = _BIAS_FACTOR * information / (posterior_shape + 0.5) ** 2
    scaled_wear[:] = error_fraction * increment_variance + scaled_wear * np.maximum(1 - gain, 0)
    known_wear[:] = reading - scale * (error_fraction * residual + scaled_wear)
    wear_variance[:] = gain * error_variance
    state.scale[:] = scale * (1 + shift) / (1 + bias)
    rate_variance[:] = 1 / posterior_shape
    # The expansion's third-order error is subtracted, so that the optimizer does not seek parameters that inflate it.
    return np.asarray(log_kernel - bias / 2 - information * np.abs(shift) * shift * shift)


def _limit_decrease(change: Floats) -> Floats:
    """Map negative values smoothly into (−½, 0), and leave the others. A kink would stall Newton's method."""
    return np.asarray(change / (1 - 2 * np.minimum(change, 0)))
