"""Feature rates of the three-parameter Indian buffet process (Teh and Görür 2009).

Observation k = 0, 1, ... has Poisson(γ r_k) new features, where r_k = (c+σ)_k / (c+1)_k and γ is the mass. Every
function takes the `discount` σ and the `strength` c + σ > 0, is per unit of mass, and broadcasts over all arguments.
"""

import numpy as np

from app.core.arrays import Real
from app.engine.numerics.special import log_pochhammer_slope, power_integral


def compute_new_feature_rate(discount: Real, strength: Real, index: Real) -> Real:
    """Return r_k at k = `index`. It is also the fraction of the mean mass in rounds k and later."""
    if not np.count_nonzero(discount):
        return strength / (strength + (index - discount))
    rate = strength / (strength + (np.maximum(index, 1) - discount))
    return np.where(index > 0, rate * np.exp(discount * _compute_scaled_log_ratio(discount, strength, index)), 1.0)


def compute_expected_feature_count(discount: Real, strength: Real, count: Real) -> Real:
    """Return Σ r_k over k < `count`, the expected number of features in `count` observations."""
    return (count > 0) + strength * power_integral(discount, _compute_scaled_log_ratio(discount, strength, count))


def compute_expected_new_feature_count(discount: Real, strength: Real, start: Real, count: Real) -> Real:
    """Return Σ r_k over `start` ≤ k < `start` + `count`.

    The rounds from `start` on form a beta process of mass r_start and strength c + σ + `start`.
    """
    remaining_mass = compute_new_feature_rate(discount, strength, start)
    return remaining_mass * compute_expected_feature_count(discount, strength + start, count)


def _compute_scaled_log_ratio(discount: Real, strength: Real, count: Real) -> Real:
    """Return log[(c+σ+1)_(n−1) / (c+1)_(n−1)] / σ at n = `count`.

    This is `log_pochhammer_ratio` divided by σ, in the form that remains accurate as σ tends to 0.
    """
    return log_pochhammer_slope(strength + (1 - np.maximum(discount, 0)), abs(discount), count - 1)
