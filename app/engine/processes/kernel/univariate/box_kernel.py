"""Moments of the box kernel for continuous centres in one dimension.

Given its centre, a box contains a point with probability P(ψd ≤ 1), and two points if it contains the farther one.
"""

import numpy as np

from app.core.arrays import Floats
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.numerics.quadrature import compute_max_relative_difference, insert_breakpoints
from app.engine.processes.base_measure.univariate import UnivariateDistribution
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, RULE_COST, STEP_COST
from app.engine.processes.kernel.decay_rules import compute_max_separation, make_decay_rule
from app.engine.processes.kernel.integral import KernelMoments
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.mark_rules import get_continuous_box_decays, get_univariate_centers
from app.engine.processes.kernel.univariate.center_rules import (
    compute_box_radii,
    estimate_node_rounding_error,
    get_center_breakpoints,
)


def compute_box_moments(kernel: Kernel, pairwise: bool, budget: Budget) -> KernelMoments:
    """Compute E[Kₓʲ] and, if `pairwise`, E[Kₓ Kₓ′]. The covariates must be sorted."""
    means = np.zeros(len(kernel))
    # Off the diagonal, the products are this matrix plus its transpose.
    partial_products = np.zeros((len(kernel), len(kernel)) if pairwise else (0, 0))
    if decays := get_continuous_box_decays(kernel):
        error = _integrate_continuous_decays(kernel, decays, means, partial_products, budget)
    else:
        error = _sum_discrete_decays(kernel, means, partial_products, budget)
    products = partial_products + partial_products.T
    np.fill_diagonal(products, means)
    return KernelMoments(np.tile(means, (4, 1)), products if pairwise else None, error)


def _sum_discrete_decays(kernel: Kernel, means: Floats, partial_products: Floats, budget: Budget) -> float:
    """Fill `means` and the lower triangle of `partial_products` in place, and return the relative error."""
    centers, x = get_univariate_centers(kernel), kernel.covariates[0]
    rule, _ = make_decay_rule(kernel, budget)
    indices = np.arange(len(x))
    for decay, weight in zip(*rule, strict=True):
        budget.spend(STEP_COST + 40 * len(x) + partial_products.size)
        radius = kernel.shape.compute_length_scale(decay)
        low, high = x - radius, x + radius
        means += weight * centers.compute_interval_probability(low, high)
        if not len(partial_products):
            continue
        # For j < i the product is P(low[i] < x* ≤ high[j]). Summing panels avoids the cancellation in a CDF difference.
        edges = np.union1d(low, high)
        panels = weight * centers.compute_interval_probability(edges[:-1], edges[1:])
        starts, stops = edges.searchsorted(low), edges.searchsorted(high)
        for rows in iterate_chunks(len(x), CHUNK_SIZE // len(x)):
            cumulative = np.where(np.arange(len(panels)) >= starts[rows, None], panels, 0).cumsum(axis=1)
            overlaps = np.pad(cumulative, ((0, 0), (1, 0)))[:, stops]
            partial_products[rows] += np.where(indices < indices[rows, None], overlaps, 0)
    return estimate_node_rounding_error(x, kernel.shape.compute_length_scale(rule.nodes.max()))


def _integrate_continuous_decays(
    kernel: Kernel, decays: UnivariateDistribution, means: Floats, partial_products: Floats, budget: Budget
) -> float:
    """Fill `means` and `partial_products` in place, and return the relative error.

    Entry (i, j) of `partial_products` is the integral over the centres that are farther from covariate i than from j.
    """
    budget.require(len(kernel) * 2 * RULE_COST)
    centers, x = get_univariate_centers(kernel), kernel.covariates[0]
    radii = compute_box_radii(decays, 30 * compute_max_separation(kernel))
    min_radius = radii.min(initial=np.inf)
    breakpoints = get_center_breakpoints(centers, x, 1e-11 * min_radius)

    def integrate_panels(point: float, edges: Floats, order: int) -> Floats:
        budget.spend(2 * STEP_COST + 40 * order * len(edges))
        nodes, weights = centers.make_panel_rule(edges[:-1], edges[1:], order)
        return np.asarray((decays.cdf(1 / np.maximum(np.abs(nodes - point), 1e-200)) * weights).sum(axis=1))

    error = 0.0
    for i, point in enumerate(x):
        edges = insert_breakpoints(breakpoints, np.concatenate([[point], point - radii, point + radii]))
        means[i] = integrate_panels(point, edges, 12).sum()
        midpoints = (point + x[: len(partial_products)]) / 2
        edges = insert_breakpoints(edges, midpoints)
        panels = integrate_panels(point, edges, 8)
        error = max(error, compute_max_relative_difference(means[[i]], panels.sum(keepdims=True)))
        if len(partial_products):
            split_indices = edges.searchsorted(midpoints).clip(max=len(panels))
            below, above = np.append(0, panels.cumsum()), np.append(panels[::-1].cumsum()[::-1], 0)
            partial_products[i] = np.where(np.arange(len(x)) < i, below[split_indices], above[split_indices])
    return error + estimate_node_rounding_error(x, min_radius)
