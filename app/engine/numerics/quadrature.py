"""Gauss and Clenshaw–Curtis quadrature rules, and the panels on which they are applied."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.linalg import eigh_tridiagonal

from app.core.arrays import Floats, Ints, Real
from app.core.cancellation import checkpoint

# Relative to the largest node, a Lanczos vector shorter than this is rounding error.
_BREAKDOWN_TOLERANCE = 1e-13
# Smaller values may have lost digits to underflow.
_UNDERFLOW_THRESHOLD = 1e-280


class QuadratureRule(NamedTuple):
    """Approximates the integral of f by Σ weights · f(nodes), over the last axis."""

    nodes: Floats
    weights: Floats


def make_legendre_rule(low: Real, high: Real, order: int) -> QuadratureRule:
    """Return the Gauss–Legendre rule on each panel [`low`, `high`], with shape (*panels, order)."""
    nodes, weights = _make_unit_legendre_rule(order)
    width = np.asarray(high - low)[..., None]
    return QuadratureRule(np.asarray(low)[..., None] + width * nodes, width * weights)


@cache
def _make_unit_legendre_rule(order: int) -> QuadratureRule:
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return QuadratureRule((nodes + 1) / 2, weights / 2)


def make_clenshaw_curtis_nodes(order: int) -> Floats:
    """Return the 2·`order` + 1 Clenshaw–Curtis nodes on [0, 1], which match the degree of a Gauss rule of `order`."""
    return np.sin(np.linspace(0, np.pi / 2, 2 * order + 1)) ** 2


def compute_clenshaw_curtis_weights(a: Real, b: Real, order: int) -> Floats:
    """Return the weights of those nodes under Beta(`a`, `b`), with shape (*parameters, 2·order + 1).

    The nodes do not depend on `a` and `b`, so the weights of a mixture are the sum of its components' weights.
    """
    degree = 2 * order
    shifted_moments = _compute_shifted_chebyshev_moments(np.minimum(a, b), a + b, degree)
    weights = dct(shifted_moments, type=1) / degree
    weights[..., [0, -1]] /= 2
    weights[..., 0] += 1
    is_mirrored = np.asarray(a > b)[..., None]
    return np.where(is_mirrored, weights[..., ::-1], weights)


def _compute_shifted_chebyshev_moments(a: Real, total: Real, degree: int) -> Floats:
    """Return E[Tₖ(1 − 2X)] − 1 for X ~ Beta(a, total − a) and k = 0, …, `degree`.

    The recurrence is in first differences, which keeps its relative precision as X concentrates at 0.
    """
    shape = np.shape(total)
    if np.size(total) == 1:
        # Python floats are ten times as fast as arrays of one element.
        a, total = np.asarray(a).item(), np.asarray(total).item()
    difference = -2 * a / total
    moments = [0 * difference, difference]
    for k in range(1, degree):
        if k % 256 == 0:
            checkpoint()
        difference = ((total - k) * difference - 4 * a * (1 + moments[-1])) / (total + k)
        moments.append(moments[-1] + difference)
    return np.moveaxis(np.reshape(moments, (-1, *shape)), 0, -1)


def solve_golub_welsch(diagonal: Floats, off_diagonal: Floats) -> QuadratureRule:
    """Return the Gauss rule of a probability distribution from its Jacobi matrix (Golub and Welsch 1969)."""
    scale = np.abs(diagonal).max() or 1.0
    nodes, vectors = eigh_tridiagonal(diagonal / scale, off_diagonal / scale)
    return QuadratureRule(nodes * scale, vectors[0] ** 2)


def compute_gauss_rules(measure: QuadratureRule, sizes: Ints, order: int) -> QuadratureRule:
    """Return the Gauss rule of each of several discrete measures, which matches its first 2·`order` moments.

    Args:
        measure: The measures end to end, (sizes.sum(),). Each has ascending nodes and a positive total weight.
        sizes: The number of nodes of each measure, (measures,).

    Returns:
        Nodes and weights, (measures, order). A measure with fewer than `order` distinct nodes is padded with
        trailing weights of 0.
    """
    starts = sizes.cumsum() - sizes
    nodes, weights = np.empty((2, len(sizes), order))
    # Measures within a factor of four in size are padded to one length, and solved as a batch.
    size_classes = np.frexp(sizes)[1] // 2
    for size_class in np.unique(size_classes):
        batch = np.flatnonzero(size_classes == size_class)
        offsets, batch_sizes = np.arange(sizes[batch].max()), sizes[batch, None]
        indices = starts[batch, None] + np.minimum(offsets, batch_sizes - 1)
        padded_weights = np.where(offsets < batch_sizes, measure.weights[indices], 0.0)
        nodes[batch], weights[batch] = _run_lanczos(measure.nodes[indices], padded_weights, order)
    return QuadratureRule(nodes, weights)


def _run_lanczos(nodes: Floats, weights: Floats, order: int) -> QuadratureRule:
    """Return the Gauss rule of each row of (measures, nodes), by Lanczos iteration with full reorthogonalization."""
    lowest, highest = nodes[:, :1], nodes[:, -1:]
    span = np.where(highest > lowest, highest - lowest, 1.0)
    unit_nodes = (nodes - lowest) / span
    min_norm = (_BREAKDOWN_TOLERANCE * np.maximum(np.abs(lowest), np.abs(highest)) / span)[:, 0]
    totals = weights.sum(axis=1, keepdims=True)

    basis = np.zeros((len(nodes), order, nodes.shape[1]))
    basis[:, 0] = np.sqrt(weights / totals)
    jacobi = np.zeros((len(nodes), order, order))
    is_active = np.ones(len(nodes), dtype=bool)
    for k in range(order):
        checkpoint()
        vector = unit_nodes * basis[:, k]
        # After a breakdown the row is decoupled, with an eigenvalue above every node and a weight of 0.
        jacobi[:, k, k] = np.where(is_active, np.vecdot(vector, basis[:, k]), 2.0)
        if k + 1 == order:
            break
        previous = basis[:, : k + 1]
        for _ in range(2):  # One Gram–Schmidt pass leaves rounding errors that grow.
            vector -= np.vecmat(np.matvec(previous, vector), previous)
        norm = np.sqrt(np.vecdot(vector, vector))
        is_active &= norm > min_norm
        jacobi[:, k + 1, k] = norm * is_active
        np.divide(vector, norm[:, None], out=basis[:, k + 1], where=is_active[:, None])
    eigenvalues, eigenvectors = np.linalg.eigh(jacobi)
    return QuadratureRule(np.clip(lowest + span * eigenvalues, lowest, highest), totals * eigenvectors[:, 0] ** 2)


def compress_to_gauss_rules(rule: QuadratureRule, starts: Ints, order: int) -> QuadratureRule:
    """Split a rule at the indices `starts`, and replace each segment of over `order` nodes by its Gauss rule.

    The nodes of `rule` must be ascending, and those of the result are too.
    """
    sizes = np.diff(np.concatenate([[0], starts, [len(rule.nodes)]])).astype(np.int64)
    is_long = sizes > order
    if not is_long.any():
        return rule
    is_replaced = is_long.repeat(sizes)
    long_segments = QuadratureRule(rule.nodes[is_replaced], rule.weights[is_replaced])
    gauss = compute_gauss_rules(long_segments, sizes[is_long], order)
    has_weight = gauss.weights > 0
    nodes = np.concatenate([rule.nodes[~is_replaced], gauss.nodes[has_weight]])
    weights = np.concatenate([rule.weights[~is_replaced], gauss.weights[has_weight]])
    ascending = nodes.argsort(kind="stable")
    return QuadratureRule(nodes[ascending], weights[ascending])


def merge_duplicate_nodes(nodes: Floats, weights: Floats) -> QuadratureRule:
    """Sort the nodes, and sum the weights of equal ones."""
    unique_nodes, inverse_indices = np.unique(nodes, return_inverse=True)
    return QuadratureRule(unique_nodes, np.bincount(inverse_indices, weights).astype(float))


def compute_max_relative_difference(values: Floats, other_values: Floats) -> float:
    """Return max |values − other_values| / |values|, with the denominator bounded away from underflow."""
    scale = np.maximum(np.abs(values), _UNDERFLOW_THRESHOLD)
    return float(np.max(np.abs(values - other_values) / scale, initial=0))


def insert_breakpoints(breakpoints: Floats, candidates: Floats) -> Floats:
    """Return the sorted `breakpoints`, merged with the `candidates` that lie strictly inside their range."""
    return np.union1d(breakpoints, candidates[(candidates > breakpoints[0]) & (candidates < breakpoints[-1])])


def bisect_intervals(breakpoints: Floats, level: int) -> Floats:
    """Return the breakpoints after bisecting every interval `level` times."""
    for _ in range(level):
        breakpoints = np.union1d(breakpoints, (breakpoints[:-1] + breakpoints[1:]) / 2)
    return breakpoints
