"""The posterior of a gamma increment that is observed with a normal error.

Its density and moments are ratios of f(a, z) = ∫ x^(a−1) exp(zx − x²/2) dx, a parabolic cylinder function. Laplace's
method gives them exactly when the error is 0, and a spline table corrects it elsewhere.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d, spline_filter1d

from app.core.arrays import Floats, Ints, Real
from app.engine.numerics.special import stirling_error

_NEGLIGIBLE_VARIANCE = 1e-100
# The table's rows are log[a / (a + _SHAPE_OFFSET)] and its columns asinh z. Laplace is exact at the last of each.
_SHAPE_OFFSET = 10
_ROW_GRID = np.linspace(-15, 0, 101)
_COLUMN_GRID = np.linspace(-7, 4, 111)
# Maps three adjacent coefficients of a quadratic B-spline to the coefficients of 1, x and x².
_SPLINE_TO_POLYNOMIAL = np.array([[1, 6, 1], [-4, 0, 4], [4, -8, 4]]) / 8


class IncrementPosterior(NamedTuple):
    """The observation's log density is `log_kernel` + `compute_log_normalizer(shape)`."""

    log_kernel: Floats
    mean: Floats
    variance: Floats


def compute_increment_posterior(observed: Floats, shape: Floats, error_variance: Floats) -> IncrementPosterior:
    """Return the posterior of X ~ Gamma(shape), given observed = X + Normal(0, error_variance), elementwise."""
    laplace = _approximate_posterior(observed, shape, error_variance)
    if error_variance.max() < _NEGLIGIBLE_VARIANCE:
        return laplace
    row, row_offset = _locate_on_grid(-np.log1p(_SHAPE_OFFSET / shape), _ROW_GRID)
    z = (observed - error_variance) / np.sqrt(error_variance)
    column, column_offset = _locate_on_grid(np.arcsinh(z), _COLUMN_GRID)
    coefficients = _CORRECTIONS.take(row * len(_COLUMN_GRID) + column, axis=-1)
    log_corrections = _evaluate_quadratic(_evaluate_quadratic(coefficients, row_offset), column_offset)
    return IncrementPosterior(
        laplace.log_kernel + log_corrections[0],
        laplace.mean * np.exp(log_corrections[1]),
        laplace.variance * np.exp(log_corrections[2]),
    )


def compute_log_normalizer(shape: Floats) -> Floats:
    """Return log[aᵃ e⁻ᵃ / Γ(a)] for a = `shape`, without cancellation."""
    return np.asarray(np.log(shape / (2 * np.pi)) / 2 - stirling_error(shape))


def compute_normalizer_ratio(prior_variance: Floats, posterior_variance: Floats) -> Floats:
    """Return the log of the prior's normalizer over the posterior's, for gamma shapes of 1/variance."""
    variances = np.array([prior_variance, posterior_variance])
    # This is the filter's inner loop, and most variances are small enough for three terms of Stirling's series.
    errors = variances * (1 / 12 - variances**2 * (1 / 360 - variances**2 / 1260))
    if (is_large := variances > 0.1).any():
        errors[is_large] = stirling_error(1 / variances[is_large])
    return np.asarray(np.log(posterior_variance / prior_variance) / 2 - errors[0] + errors[1])


def _approximate_posterior(observed: Floats, shape: Floats, error_variance: Real) -> IncrementPosterior:
    # A shape of at least 1 smooths the kink at z = 0, which the table could not interpolate.
    smoothed_shape = shape + 1 / (1 + shape)
    linear, constant = observed - error_variance, smoothed_shape * error_variance
    # The mode is the positive root of x² − linear · x − constant, in the form that does not cancel.
    larger_root = (np.abs(linear) + np.sqrt(linear * linear + 4 * constant)) / 2
    mode = np.where(linear > 0, larger_root, constant / larger_root)
    squared_mode = mode * mode
    curvature = constant + squared_mode
    deviance = error_variance * (1 - smoothed_shape / mode) ** 2 + np.log(curvature)
    log_kernel = shape * np.log(mode / shape) + (shape - mode) - deviance / 2
    return IncrementPosterior(log_kernel, mode, error_variance * squared_mode / curvature)


def _locate_on_grid(values: Floats, grid: Floats) -> tuple[Ints, Floats]:
    """Return the nearest node's index, and the offset from it in grid steps. NaN maps to the first node."""
    position = np.fmin(np.fmax((values - grid[0]) * (1 / (grid[1] - grid[0])), 0), len(grid) - 1)
    nearest = np.rint(position)
    return nearest.astype(np.int64), position - nearest


def _evaluate_quadratic(coefficients: Floats, x: Floats) -> Floats:
    return np.asarray(coefficients[0] + x * (coefficients[1] + x * coefficients[2]))


def _build_corrections() -> Floats:
    """Return log(exact / Laplace) as a biquadratic spline, (row power, column power, field, cell).

    Linear interpolation would not suffice, because the optimizer takes second differences of the result.
    """
    shape, z = _SHAPE_OFFSET / np.expm1(-_ROW_GRID[:-1, None]), np.sinh(_COLUMN_GRID[:-1])
    log_f, log_first_moment, log_second_moment = (_integrate_log_f(shape + order, z) for order in range(3))
    mean = np.exp(log_first_moment - log_f)
    variance = np.exp(log_second_moment - log_f) - mean**2
    log_kernel = log_f - (z + 1) ** 2 / 2 - np.log(2 * np.pi) / 2 + shape * (1 - np.log(shape))
    laplace = _approximate_posterior(z + 1, shape, 1)
    log_ratios = [log_kernel - laplace.log_kernel, np.log(mean / laplace.mean), np.log(variance / laplace.variance)]
    taper = np.sin(np.pi / 2 * np.minimum(_COLUMN_GRID[-1] - _COLUMN_GRID, 1)) ** 2
    table = np.pad(log_ratios, [(0, 0), (0, 1), (0, 1)]) * taper
    for axis in (-1, -2):
        spline = spline_filter1d(table, order=2, axis=axis, mode="mirror")
        table = np.array([correlate1d(spline, weights, axis=axis, mode="mirror") for weights in _SPLINE_TO_POLYNOMIAL])
    return np.asarray(table.reshape(3, 3, 3, -1))


def _integrate_log_f(shape: Floats, z: Floats) -> Floats:
    """Return log f by the trapezoid rule in log x. SciPy's `pbdv` has the wrong sign in parts of this range."""
    log_x, step = np.linspace(-25, 3.7, 1000, retstep=True)
    powers, x = np.exp(shape * log_x), np.exp(log_x)[:, None]
    # The first node includes the geometric series of all nodes below it, where the integrand is a power of x.
    powers[:, :1] /= -np.expm1(-shape * step)
    return np.asarray(np.log(step * powers @ np.exp(z * x - x * x / 2)))


# Built on import, so that no request waits for it.
_CORRECTIONS = _build_corrections()
