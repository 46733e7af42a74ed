"""The Gauss transform G(x, t) = E[exp(−t |x − x*|²)] of H, which is a product over its independent coordinates."""

import numpy as np
from scipy.special import erfc

from app.core.arrays import Bools, Floats
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.base_measure.univariate import Normal, Uniform, UnivariateDistribution
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, NODE_COST, RULE_COST, STEP_COST
from app.engine.processes.kernel.decay_rules import make_doubling_grid
from app.engine.processes.kernel.integral import UNDERFLOW, Integral
from app.engine.processes.kernel.univariate.center_rules import get_center_breakpoints

# A bound on the relative rounding error of the closed form of one coordinate.
CLOSED_FORM_ERROR = 1e-10


def estimate_transform_cost(centers: Independent) -> float:
    """Return the cost of one value of G in kernel evaluations, assuming a typical rule where one is needed."""
    return sum({Normal: 3, Uniform: 12}.get(type(axis), 500) for axis in centers.coordinates)


def has_closed_form(centers: Independent) -> bool:
    """Return whether G needs no quadrature."""
    return all(isinstance(axis, Normal | Uniform) for axis in centers.coordinates)


def compute_gauss_transform(
    centers: Independent, points: Floats, rates: Floats, length_scale: float, level: int, budget: Budget
) -> Integral:
    """Return G in shape (points, rates).

    Args:
        points: x, of shape (dimension, points).
        rates: t, of shape (rates,) or (points, rates).
        length_scale: The smallest length scale that the quadrature rules must resolve.
        level: Raises the order of those rules.
    """
    rates = np.broadcast_to(rates, (points.shape[1], rates.shape[-1]))
    value, relative_error = np.ones(rates.shape), np.zeros(rates.shape)
    for axis, x in zip(centers.coordinates, points, strict=True):
        if isinstance(axis, Normal):
            budget.spend(STEP_COST / 5 + 3 * rates.size)
            value *= _transform_normal(axis, x[:, None], rates)
        elif isinstance(axis, Uniform):
            budget.spend(STEP_COST / 2 + 12 * rates.size)
            value *= _transform_uniform(axis, x[:, None], rates)
        else:
            fine, coarse = _transform_by_quadrature(axis, x, rates, length_scale, 6 + 2 * min(level, 4), budget)
            value *= fine
            relative_error += 2 * np.abs(fine - coarse) / np.maximum(np.maximum(fine, coarse), UNDERFLOW)
    return Integral(value, value * relative_error)


def _transform_normal(axis: Normal, x: Floats, rates: Floats) -> Floats:
    """Return exp(−t (x − μ)² / (1 + 2σ²t)) / √(1 + 2σ²t)."""
    shrinkage = 1 / (1 + 2 * axis.std**2 * rates)
    return np.asarray(np.exp(-((x - axis.mean) ** 2) * (rates * shrinkage)) * np.sqrt(shrinkage))


def _transform_uniform(axis: Uniform, x: Floats, rates: Floats) -> Floats:
    """Return the mean of exp(−y²) over the support in y = √t (x* − x), reflected to minimize cancellation in erfc."""
    sqrt_rates = np.sqrt(rates)
    start: Floats = sqrt_rates * np.maximum(axis.low - x, x - axis.high)
    length: Floats = sqrt_rates * (axis.high - axis.low)
    value: Floats = (erfc(start) - erfc(start + length)) * (np.pi**0.5 / 2) / np.maximum(length, UNDERFLOW)
    # On a short interval the difference still cancels, so use the midpoint rule with its second-order term.
    is_short: Bools = length * (1 + np.abs(start)) < 3e-3
    midpoint = np.asarray(np.abs(start[is_short] + 0.5 * length[is_short]), dtype=float).clip(max=30)
    value[is_short] = np.exp(-(midpoint**2)) * (1 + (2 * midpoint**2 - 1) * length[is_short] ** 2 / 12)
    return value


def _transform_by_quadrature(
    axis: UnivariateDistribution, x: Floats, rates: Floats, length_scale: float, order: int, budget: Budget
) -> Floats:
    """Return shape (2, points, rates), from Gauss rules of `order` + 2 and `order` on panels graded around each x."""
    breakpoints = get_center_breakpoints(axis, x, 1e-9 * length_scale)
    low, high = breakpoints[0], breakpoints[-1]
    radii = make_doubling_grid(length_scale / 128, high - low)
    offsets = np.concatenate([-radii, [0], radii])
    estimates = np.zeros((2, *rates.shape))
    for chunk in iterate_chunks(len(x), 1 + CHUNK_SIZE // (order * (len(breakpoints) + len(offsets)))):
        points = x[chunk]
        graded_edges = np.clip(points[:, None].clip(low, high) + offsets, low, high)
        edges = np.sort(np.hstack([graded_edges, np.broadcast_to(breakpoints, (len(points), len(breakpoints)))]))
        rows, panels = np.nonzero(edges[:, :-1] < edges[:, 1:])
        for estimate, rule_order in zip(estimates, (order + 2, order), strict=True):
            budget.spend(RULE_COST + len(rows) * (100 + NODE_COST * rule_order))
            centers, weights = axis.make_panel_rule(edges[rows, panels], edges[rows, panels + 1], rule_order)
            negative_squares = -((centers - points[rows, None]) ** 2)
            for column, rate in enumerate(rates[chunk].T):
                budget.spend(STEP_COST / 8 + weights.size)
                terms = np.exp(np.maximum(negative_squares * rate[rows, None], -700))
                estimate[chunk, column] = np.bincount(rows, np.einsum("ij,ij->i", terms, weights), len(points))
    return estimates
