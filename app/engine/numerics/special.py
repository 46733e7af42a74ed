"""Special functions, in forms that avoid the cancellation in differences of `gammaln` or `digamma`."""

import numpy as np
from scipy.special import exprel, gammaln

from app.core.arrays import Real

TINY = float(np.finfo(np.float64).tiny)
NEGLIGIBLE_EXPONENT = 1e-150
_HALF_LOG_TWO_PI = 0.5 * np.log(2 * np.pi)
# From this argument on, the truncated Stirling series has an error below 1e-12.
_ASYMPTOTIC_THRESHOLD = 12


def log1p_ratio(x: Real) -> Real:
    """Return log(1 + x) / x, which is 1 at 0."""
    x = x + TINY * (x == 0)
    return np.log1p(x) / x


def softplus(x: Real) -> Real:
    """Return log(1 + e^x), several times as fast as np.logaddexp."""
    return np.maximum(np.log1p(np.exp(np.minimum(x, 40))), x)


def power_integral(exponent: Real, log_upper: Real) -> Real:
    """Return ∫ s^(exponent − 1) ds from 1 to e^log_upper, continuous through exponent 0."""
    if isinstance(exponent, int | float):
        # SciPy's exprel takes ten times as long.
        return log_upper if abs(exponent) < NEGLIGIBLE_EXPONENT else np.expm1(exponent * log_upper) / exponent
    return log_upper * exprel(exponent * log_upper)


def stirling_error(x: Real) -> Real:
    """Return log Γ(x) minus Stirling's approximation, (x − ½) log x − x + ½ log 2π."""
    large = np.maximum(x, _ASYMPTOTIC_THRESHOLD)
    square = (1 / large) ** 2
    series = (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680 - square / 1188)))) / large
    errors, is_small = np.asarray(series), np.less(x, _ASYMPTOTIC_THRESHOLD)
    small = np.asarray(x)[is_small]
    errors[is_small] = gammaln(small) - (small - 0.5) * np.log(small) + small - _HALF_LOG_TWO_PI
    return errors


def log_pochhammer(x: Real, n: Real) -> Real:
    """Return log Γ(x + n) − log Γ(x), the log of the rising factorial (x)ₙ, for x > 0 and real n ≥ 0."""
    return (x - 0.5) * np.log1p(n / x) + n * (np.log(x + n) - 1) + stirling_error(x + n) - stirling_error(x)


def log_pochhammer_slope(x: Real, shift: Real, n: Real) -> Real:
    """Return log[(x + shift)ₙ / (x)ₙ] / shift = Σ_(j<n) log(1 + shift/(x + j)) / shift.

    For x > 0, shift ≥ 0 and integer n. Unlike `log_pochhammer_ratio`, it keeps its relative precision as
    shift → 0, where it is ψ(x + n) − ψ(x). The leading terms are summed, and Euler–Maclaurin gives the tail.
    """
    term_count = _ASYMPTOTIC_THRESHOLD - int(np.min(x, initial=_ASYMPTOTIC_THRESHOLD))
    term_indices = np.arange(term_count)
    leading = np.add.outer(x, term_indices)
    head = np.vecdot(log1p_ratio(np.asarray(shift)[..., None] / leading) / leading, np.greater.outer(n, term_indices))
    start, length = x + term_count, np.maximum(n - term_count, 0)
    end = start + length
    fraction = length / (end + shift)
    integral = (
        length / end * log1p_ratio(shift / end)
        + np.log1p(length / (start + shift))
        - fraction * log1p_ratio(shift * fraction / start)
    )
    return head + integral + (_compute_end_correction(start, shift) - _compute_end_correction(end, shift))


def _compute_end_correction(x: Real, shift: Real) -> Real:
    """Return the Euler–Maclaurin boundary terms of `log_pochhammer_slope` at `x`."""
    p, q = 1 / x, 1 / (x + shift)
    # hₙ = (pⁿ⁺¹ − qⁿ⁺¹)/(p − q) gives the odd derivatives of the summand without a difference.
    p_squared, q_squared, cross_terms = p * p, q * q, q * (p + q)
    h2 = p_squared + cross_terms
    h4 = p_squared * h2 + q_squared * cross_terms
    h6 = p_squared * h4 + q_squared * q_squared * cross_terms
    return p * log1p_ratio(shift * p) / 2 + p * q * (1 / 12 - h2 / 360 + h4 / 1260 - h6 / 1680)


def log_gamma_kernel(shape: Real, x: Real) -> Real:
    """Return log[x^shape e^(−x) / Γ(shape)], in the saddle-point form that is accurate for large shapes."""
    excess = (x - shape) / shape
    with np.errstate(divide="ignore"):
        log_ratio = np.where(excess < -0.5, np.log(x) - np.log(shape), np.log1p(np.maximum(excess, -0.5)))
    return shape * log_ratio - (x - shape) + 0.5 * np.log(shape) - _HALF_LOG_TWO_PI - stirling_error(shape)


def log_pochhammer_ratio(x: Real, shift: Real, n: Real) -> Real:
    """Return log[(x + shift)ₙ / (x)ₙ], for x > 0, shift ≥ 0 and n ≥ 0.

    The ratio is symmetric in `shift` and `n`. Using the smaller as the length minimizes cancellation.
    """
    smaller, larger = np.minimum(shift, n), np.maximum(shift, n)
    return log_pochhammer(x + larger, smaller) - log_pochhammer(x, smaller)
