"""An adaptive quadrature grid for a unimodal density of two variables, however concentrated it is."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.cancellation import checkpoint
from app.engine.numerics.quadrature import make_legendre_rule

type LogDensity = Callable[[Floats, Floats], Floats]

# Nodes whose log density is more than this below the maximum are dropped.
_LOG_DENSITY_RANGE = 12
_SEARCH_GRID_SIDE = 21
_MIN_RETAINED_NODES = 24
_MAX_ITERATIONS = 20
_LEGENDRE_ORDER = 24
_COLUMN_COUNT = 40
# A sheared grid needs a sum over the data at every node, so it is evaluated in strips to bound the memory.
_STRIP_COUNT = 4
_MIN_SQUARED_CORRELATION_TO_SHEAR = 0.8


class QuadratureGrid(NamedTuple):
    """Nodes (x, y) with unnormalized log weights, which include the density. Each has shape (nodes,)."""

    x: Floats
    y: Floats
    log_weights: Floats


def build_adaptive_grid(log_density: LogDensity, bounds: Floats) -> QuadratureGrid:
    """Return a Gauss–Legendre (in x) by trapezoid (in y) rule over the region that contains the probability.

    No panel straddles x = 0, so the probability that x is positive is accurate too.

    Args:
        log_density: An unnormalized log density, which broadcasts over x and y.
        bounds: The rows (min x, max x) and (min y, max y).
    """
    (min_x, max_x), offset_range, slope = _find_support(log_density, bounds)
    edges = np.array([min_x, 0 if min_x < 0 < max_x else (min_x + max_x) / 2, max_x])
    x, x_weights = (array.ravel() for array in make_legendre_rule(edges[:-1], edges[1:], _LEGENDRE_ORDER))
    offsets = np.linspace(offset_range[0], offset_range[1], _COLUMN_COUNT)
    strips = np.split(x, _STRIP_COUNT if slope else 1)
    y, log_densities = np.hstack([_evaluate_grid(log_density, bounds, strip, offsets, slope) for strip in strips])
    is_retained = log_densities >= log_densities.max() - _LOG_DENSITY_RANGE
    rows = is_retained.nonzero()[0]
    return QuadratureGrid(x[rows], y[is_retained], log_densities[is_retained] + np.log(x_weights[rows]))


def _find_support(log_density: LogDensity, bounds: Floats) -> tuple[Floats, Floats, float]:
    """Return the ranges of x and of the offset y − slope · x, and the slope, by iterated grid refinement."""
    x_range, offset_range, slope = bounds[0], bounds[1], 0.0
    for _ in range(_MAX_ITERATIONS):
        x, offsets = (np.linspace(low, high, _SEARCH_GRID_SIDE) for low, high in (x_range, offset_range))
        _, log_densities = _evaluate_grid(log_density, bounds, x, offsets, slope)
        density_cutoff = log_densities.max() - _LOG_DENSITY_RANGE
        rank_cutoff = np.sort(log_densities, axis=None)[-_MIN_RETAINED_NODES]
        rows, columns = np.nonzero(log_densities >= min(density_cutoff, rank_cutoff))
        # If retained nodes lie on the boundary, the mode may be outside the grid, so the margin is doubled.
        is_on_boundary = np.isin([rows, columns], (0, _SEARCH_GRID_SIDE - 1)).any(axis=1)
        spacings = np.array([x[1] - x[0], offsets[1] - offsets[0]])
        margins = np.outer(spacings * (1 + is_on_boundary), [-1, 1])
        x, offsets = x[rows], offsets[columns]
        # A sheared grid is much slower than a product grid, so it is used only for a ridge.
        (x_variance, covariance), (_, offset_variance) = np.cov(x, offsets)
        is_ridge = covariance**2 > _MIN_SQUARED_CORRELATION_TO_SHEAR * x_variance * offset_variance
        slope_change = covariance / x_variance if is_ridge else 0.0
        slope, offsets = slope + slope_change, offsets - slope_change * x
        x_range = np.clip(margins[0] + [x.min(), x.max()], *bounds[0])
        offset_range = margins[1] + [offsets.min(), offsets.max()]
        if density_cutoff <= rank_cutoff and not is_on_boundary.any():
            break
    return x_range, offset_range, slope


def _evaluate_grid(
    log_density: LogDensity, bounds: Floats, x: Floats, offsets: Floats, slope: float
) -> tuple[Floats, Floats]:
    """Return y and the log density, each of shape (x, offsets). Outside the bounds of y the density decays."""
    checkpoint()
    unclipped_y = offsets + slope * x[:, None] if slope else offsets
    y = np.clip(unclipped_y, *bounds[1])
    log_densities = log_density(x[:, None], y) - _LOG_DENSITY_RANGE * abs(unclipped_y - y)
    return np.broadcast_to(y, log_densities.shape), log_densities
