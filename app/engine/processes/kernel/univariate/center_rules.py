"""Composite Gauss rules over continuous centres in one dimension, with panel edges at every kink of the integrand."""

import numpy as np

from app.core.arrays import Floats
from app.core.chunks import iterate_chunks
from app.engine.numerics.quadrature import QuadratureRule, bisect_intervals, insert_breakpoints
from app.engine.processes.base_measure.univariate import BREAKPOINT_STEP, MAX_TAIL_DEPTH, UnivariateDistribution
from app.engine.processes.kernel.decay_rules import TAIL_DEPTH, get_decay_breakpoints, make_doubling_grid
from app.engine.processes.kernel.integral import ROUNDING_ERROR
from app.engine.processes.kernel.kernel import KernelShape

# A Gauss rule of each order integrates exp(−x) to 1e-9 on a panel up to the corresponding length.
_ORDERS = (2, 4, 8)
_MAX_PANEL_LENGTHS = (0.045, 1.0, np.inf)
# Panel edges in length scales. The product of two gaussian kernels underflows unless within 20 of each.
_EXPONENTIAL_OFFSETS = 2.0 ** np.arange(6)
_GAUSSIAN_OFFSETS = np.arange(-20, 21)
# Seen from a distant covariate, a gaussian kernel falls steeply within a fraction of its length scale.
_GAUSSIAN_BOUNDARY_OFFSETS = 2.0 ** np.arange(-7, 6)
_PANELS_PER_CHUNK = 8192


def get_center_breakpoints(centers: UnivariateDistribution, covariates: Floats, resolution: float) -> Floats:
    """Return the breakpoints of H, extended `TAIL_DEPTH` beyond the covariate that lies deepest in a tail."""
    min_tail = min(float(np.min(tail)) for tail in centers.compute_cdf_and_sf(covariates))
    depth = TAIL_DEPTH - np.log(max(min_tail, 1e-300))
    return centers.get_breakpoints(resolution, min(depth, MAX_TAIL_DEPTH))


def make_center_rule(
    centers: UnivariateDistribution, shape: KernelShape, covariates: Floats, decay: float, level: int
) -> QuadratureRule:
    """Return a rule for H with ascending nodes, for powers and products of kernels with one `decay`.

    Args:
        covariates: Sorted, of shape (covariates,).
        level: The number of times that each panel is halved. The rule for a box is exact at every level.
    """
    length_scale = shape.compute_length_scale(decay)
    breakpoints = get_center_breakpoints(centers, covariates, 1e-11 * length_scale)
    if not shape.is_smooth:
        box_edges = np.append(covariates - length_scale, covariates + length_scale)
        edges = insert_breakpoints(breakpoints[[0, -1]], box_edges)
        return QuadratureRule((edges[:-1] + edges[1:]) / 2, centers.compute_interval_probability(edges[:-1], edges[1:]))

    kernel_edges = _make_kernel_edges(shape, covariates, length_scale)
    # For a covariate outside the support, the integrand is concentrated in a boundary layer.
    upward_jumps, downward_jumps = _find_density_jumps(centers, breakpoints)
    offsets = length_scale * (_EXPONENTIAL_OFFSETS if shape.power == 1 else _GAUSSIAN_BOUNDARY_OFFSETS)
    boundary_edges = [upward_jumps[:, None] + offsets, downward_jumps[:, None] - offsets]
    edges = insert_breakpoints(breakpoints, np.concatenate([kernel_edges, *boundary_edges], axis=None))
    edges = bisect_intervals(edges, level)
    low, high = edges[:-1], edges[1:]

    # Bound the variation of the log integrand on each panel. The gaussian slope is unbounded, so it gets a large value.
    kernel_slope = (4 if shape.power == 1 else 200) / length_scale
    density_slope = 2 * BREAKPOINT_STEP / np.diff(breakpoints)[breakpoints.searchsorted(high) - 1]
    log_variation = (high - low) * (kernel_slope + density_slope)
    order_indices = np.searchsorted(_MAX_PANEL_LENGTHS, log_variation * 2**level)
    rules = []
    for index, order in enumerate(_ORDERS):
        panels = np.flatnonzero(order_indices == index)
        for chunk in iterate_chunks(len(panels), _PANELS_PER_CHUNK):
            rules.append(centers.make_panel_rule(low[panels[chunk]], high[panels[chunk]], order))
    nodes = np.concatenate([rule.nodes for rule in rules], axis=None)
    weights = np.concatenate([rule.weights for rule in rules], axis=None)
    ascending = nodes.argsort(kind="stable")
    return QuadratureRule(nodes[ascending], weights[ascending])


def _make_kernel_edges(shape: KernelShape, covariates: Floats, length_scale: float) -> Floats:
    """Return unsorted panel edges that resolve a smooth kernel around each covariate."""
    if shape.power == 2:
        lattice_indices = np.unique(np.round(covariates / length_scale))
        return np.asarray(length_scale * (lattice_indices[:, None] + _GAUSSIAN_OFFSETS).ravel())
    # Edges are graded away from the cusp at each covariate, up to half of the distance to its neighbour.
    offsets = length_scale * _EXPONENTIAL_OFFSETS
    half_gaps = np.diff(covariates, prepend=-np.inf, append=np.inf)[:, None] / 2
    left = (covariates[:, None] - offsets)[offsets < half_gaps[:-1]]
    right = (covariates[:, None] + offsets)[offsets < half_gaps[1:]]
    return np.concatenate([covariates, left, right])


def _find_density_jumps(centers: UnivariateDistribution, breakpoints: Floats) -> tuple[Floats, Floats]:
    """Return the points at which the density jumps up and those at which it jumps down, including the two ends."""
    interior = breakpoints[1:-1]
    log_jumps = centers.log_density(np.nextafter(interior, np.inf)) - centers.log_density(interior)
    upward = np.append(breakpoints[0], interior[log_jumps > BREAKPOINT_STEP])
    downward = np.append(interior[log_jumps < -BREAKPOINT_STEP], breakpoints[-1])
    return upward, downward


def compute_box_radii(decays: UnivariateDistribution, max_distance: float) -> Floats:
    """Return sorted distances d below `max_distance` between which P(ψd ≤ 1) is smooth."""
    breakpoints = get_decay_breakpoints(decays, 1 / max_distance)
    radii = 1 / breakpoints[breakpoints * max_distance > 1]
    return np.union1d(radii, make_doubling_grid(1 / breakpoints[-1], max_distance))


def estimate_node_rounding_error(covariates: Floats, length_scale: float) -> float:
    """Bound the relative error from rounding the nodes to float64, which grows as |covariate| / `length_scale`."""
    return ROUNDING_ERROR + min(1e-14 * float(np.abs(covariates).max()) / length_scale, 1)
