"""Quantiles of life from its CDF, by the secant method.

The probit of a failure probability is nearly linear in log time, so from a rough guess four or five evaluations
suffice. A method that starts from a bracket needs twice as many, and the evaluations dominate a forecast's cost.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from app.core.arrays import Floats, Ints

# A life above 1e9 typical ages is reported as infinite, and one below 1e-9 as 0.
_MAX_LOG_LIFE = np.log(1e9)
_INITIAL_SLOPE = 4
# The bound on the probit's residual, after which one more step is taken without an evaluation.
_TOLERANCE = 2e-3
# After this many iterations, secant steps alternate with bisections.
_MAX_SECANT_ITERATIONS = 8


def invert_cdf(cdf: Callable[[Ints, Floats], Floats], probabilities: Floats, guesses: Floats) -> Floats:
    """Return the time at which each case's CDF equals its probability; 0 or inf if it never does.

    Args:
        cdf: Maps the indices of some cases, and a time for each, to probabilities.
        probabilities, guesses: (cases,). The guesses are rough medians.
    """
    log_times = np.empty(len(probabilities))
    cases, targets = np.arange(len(probabilities)), ndtri(probabilities)
    low, high = np.full(len(cases), -_MAX_LOG_LIFE - 1), np.full(len(cases), _MAX_LOG_LIFE + 1)
    point = np.clip(np.log(guesses) + targets / _INITIAL_SLOPE, low, high)
    previous_point = previous_residual = point
    iteration = 0
    while len(cases):
        residual = ndtri(np.clip(cdf(cases, np.exp(point)), 1e-16, 1 - 1e-16)) - targets[cases]
        low, high = np.where(residual < 0, point, low), np.where(residual < 0, high, point)
        with np.errstate(divide="ignore", invalid="ignore"):
            slope = (residual - previous_residual) / (point - previous_point) if iteration else _INITIAL_SLOPE
            secant = point - residual / slope
        is_root, is_inside = np.abs(residual) < _TOLERANCE, (low <= secant) & (secant <= high)
        # The asinh scale puts the first bisections among plausible lives.
        midpoint = np.sinh((np.arcsinh(low) + np.arcsinh(high)) / 2)
        uses_secant = is_inside & (is_root | (iteration < _MAX_SECANT_ITERATIONS or iteration % 2 == 1))
        log_times[cases] = np.where(uses_secant, secant, np.where(is_root, point, midpoint))
        is_active = ~is_root & (high - low > 1e-8) & (low <= _MAX_LOG_LIFE) & (high >= -_MAX_LOG_LIFE)
        cases, low, high = cases[is_active], low[is_active], high[is_active]
        previous_point, previous_residual = point[is_active], residual[is_active]
        point = log_times[cases]
        iteration += 1
    return np.where(np.abs(log_times) > _MAX_LOG_LIFE, np.where(log_times > 0, np.inf, 0), np.exp(log_times))
