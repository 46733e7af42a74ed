"""Quadrature rules for the distribution Q of decays, and the scales of distance that the kernel spans."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.budget import Budget
from app.engine.numerics.quadrature import (
    QuadratureRule,
    bisect_intervals,
    compress_to_gauss_rules,
    merge_duplicate_nodes,
)
from app.engine.processes.base_measure.distributions import Choice, Distribution
from app.engine.processes.base_measure.univariate import UnivariateDistribution
from app.engine.processes.kernel.cost_model import RULE_COST
from app.engine.processes.kernel.integral import UNDERFLOW
from app.engine.processes.kernel.kernel import Kernel

# A tail of probability exp(−TAIL_DEPTH) is below the rounding error of float64.
TAIL_DEPTH = 40.0
# The (panel count, order) of the compressed rules, in the order in which they are tried.
_RULE_SIZES = [
    *((1, order) for order in (4, 6, 8, 12, 16, 24, 32)),
    *((panel_count, 12) for panel_count in (4, 6, 8, 12, 16, 32, 64)),
]
_COMPRESSION_TOLERANCE = 2e-8
# A discrete distribution with more values is compressed like a continuous one.
_MAX_EXACT_NODES = 100
_MAX_REFERENCE_NODES = 2000


def make_decay_rule(kernel: Kernel, budget: Budget) -> tuple[QuadratureRule, float]:
    """Return a small rule for Q, and its maximum relative error on E[exp(−ψs)] over the relevant separations s.

    Every moment of a smooth kernel is a mixture of those Laplace transforms, so the error bound applies to it.
    """
    return next(iterate_decay_rules(kernel, budget))


def iterate_decay_rules(kernel: Kernel, budget: Budget) -> Iterator[tuple[QuadratureRule, float]]:
    """Yield the result of `make_decay_rule`, then rules that each double the nodes, for oscillatory integrands."""
    exact_rule = None
    if isinstance(kernel.decays, Choice):
        exact_rule = merge_duplicate_nodes(kernel.decays.points[0], kernel.decays.probabilities)
    rule_size = None
    for level in count():
        if exact_rule and (len(exact_rule.nodes) <= _MAX_EXACT_NODES * 4**level or not kernel.shape.is_smooth):
            yield exact_rule, 0.0
            continue
        compressor = _RuleCompressor.from_kernel(kernel, level, budget)
        if rule_size is None:
            rule_size, rule, error = compressor.find_smallest_rule()
        else:
            panel_count, order = rule_size
            rule = compressor.compress_rule(panel_count * 2**level, order)
        yield rule, error


class _RuleCompressor(NamedTuple):
    """Compresses a fine rule for Q into composite Gauss rules.

    Attributes:
        reference: The fine rule in the variable log(1 + (ψ − min_decay) · max_separation). In that variable,
            exp(−ψs) has the same shape, up to a shift, for every s up to `max_separation`.
        test_separations: The values of s at which a compressed rule is checked.
        laplace_transform: E[exp(−ψs)] at `test_separations`, by the fine rule.
        error_scale: The denominators of the relative errors.
    """

    reference: QuadratureRule
    min_decay: float
    max_separation: float
    test_separations: Floats
    laplace_transform: Floats
    error_scale: Floats
    budget: Budget

    @classmethod
    def from_kernel(cls, kernel: Kernel, level: int, budget: Budget) -> _RuleCompressor:
        # The fourth power of the kernel has four times the separation.
        max_separation = 4 * compute_max_separation(kernel)
        bulk_separation = 4 * compute_max_separation(kernel, tail=0.25 / kernel.centers.dimension)
        nodes, weights = _make_reference_rule(kernel.decays, max_separation, level, budget)
        separations = np.geomspace(min(1e-9 * bulk_separation, 1e-3 / nodes.max()), max_separation, 200)
        terms = np.exp(-np.outer(separations, nodes)) * weights
        transform = terms.sum(axis=1)
        # Half of the centres lie within `bulk_separation`, so much smaller values need no relative accuracy.
        error_scale = np.maximum(transform, np.exp(-bulk_separation * nodes) @ weights / 2 + UNDERFLOW)
        is_significant = (terms > 1e-14 * error_scale[:, None]).any(axis=0) | (weights > 1e-14)
        log_nodes = np.log1p((nodes[is_significant] - nodes.min()) * max_separation)
        reference = QuadratureRule(log_nodes, weights[is_significant])
        return cls(reference, nodes.min(), max_separation, separations, transform, error_scale, budget)

    def compress_rule(self, panel_count: int, order: int) -> QuadratureRule:
        """Return a rule in ψ with a Gauss rule of `order` nodes on each of `panel_count` equal panels."""
        log_nodes = self.reference.nodes
        self.budget.spend(panel_count * order * 3000 + order**2 * len(log_nodes) / 5)
        starts = log_nodes.searchsorted(np.linspace(log_nodes[0], log_nodes[-1], panel_count + 1)[1:-1])
        nodes, weights = compress_to_gauss_rules(self.reference, starts, order)
        return QuadratureRule(self.min_decay + np.expm1(np.maximum(nodes, 0)) / self.max_separation, weights)

    def find_smallest_rule(self) -> tuple[tuple[int, int], QuadratureRule, float]:
        """Return the first of `_RULE_SIZES` that meets the tolerance (or else the last), its rule and its error."""
        for rule_size in _RULE_SIZES:
            rule = self.compress_rule(*rule_size)
            transform = np.exp(-np.outer(self.test_separations, rule.nodes)) @ rule.weights
            error = 2 * float(np.max(np.abs(transform - self.laplace_transform) / self.error_scale))
            if error < _COMPRESSION_TOLERANCE:
                break
        return rule_size, rule, error + 1e-10


def _make_reference_rule(decays: Distribution, max_separation: float, level: int, budget: Budget) -> QuadratureRule:
    """Return a fine rule for Q with ascending nodes. Each `level` halves its panels."""
    if isinstance(decays, Choice):
        nodes, weights = merge_duplicate_nodes(decays.points[0], decays.probabilities)
    else:
        (distribution,) = decays.coordinates
        breakpoints = get_decay_breakpoints(distribution, 1e-11 / max_separation)
        offsets = make_doubling_grid(1 / max_separation, breakpoints[-1] - breakpoints[0])
        edges = np.union1d(breakpoints, breakpoints[0] + offsets)
        order = 4 if len(edges) > _MAX_REFERENCE_NODES else 12
        edges = bisect_intervals(edges, level)
        budget.require(200 * order * len(edges))
        nodes, weights = (array.ravel() for array in distribution.make_panel_rule(edges[:-1], edges[1:], order))
    budget.spend(2 * RULE_COST + 200 * len(nodes))
    rule = QuadratureRule(nodes[weights > 0], weights[weights > 0] / weights.sum())
    if len(rule.nodes) <= _MAX_REFERENCE_NODES * 2**level:
        return rule
    bins = np.log1p((rule.nodes - rule.nodes[0]) * max_separation) // (0.5 / 2**level)
    budget.spend(2 * RULE_COST * len(np.unique(bins)))
    return compress_to_gauss_rules(rule, np.flatnonzero(np.diff(bins)) + 1, 12)


def get_decay_breakpoints(decays: UnivariateDistribution, resolution: float) -> Floats:
    """Return the breakpoints of Q, truncated at `TAIL_DEPTH` in the upper tail only.

    The lower tail is kept whole, because a rare small decay may dominate the kernel at a distant covariate.
    """
    breakpoints = decays.get_breakpoints(resolution)
    last_index = int(breakpoints.searchsorted(decays.quantile(np.exp(-TAIL_DEPTH), from_above=True)))
    return breakpoints[: max(last_index, 1) + 1]


def compute_decay_range(decays: Distribution) -> tuple[float, float]:
    """Return the minimum decay, and the maximum excluding a tail of probability 1e-18."""
    if isinstance(decays, Choice):
        return float(decays.points.min()), float(decays.points.max())
    (distribution,) = decays.coordinates
    return float(distribution.quantile(0.0)), float(distribution.quantile(1e-18, from_above=True))


def compute_min_length_scale(kernel: Kernel) -> float:
    """Return the length scale of the maximum decay."""
    return kernel.shape.compute_length_scale(compute_decay_range(kernel.decays)[1])


def compute_max_separation(kernel: Kernel, tail: float = 1e-18) -> float:
    """Bound d^power between any covariate and any centre, excluding probability `tail` at each end of each axis."""
    if isinstance(kernel.centers, Choice):
        center_range = np.stack([kernel.centers.points.min(axis=1), kernel.centers.points.max(axis=1)], axis=1)
    else:
        center_range = np.array(
            [[axis.quantile(tail), axis.quantile(tail, from_above=True)] for axis in kernel.centers.coordinates]
        )
    extremes = np.column_stack([center_range, kernel.covariates.min(axis=1), kernel.covariates.max(axis=1)])
    diameter = float(np.linalg.norm(np.ptp(extremes, axis=1)))
    return max(diameter**kernel.shape.power, 1e-120)


def make_doubling_grid(start: float, stop: float) -> Floats:
    """Return start, 2 · start, 4 · start, ... below `stop`."""
    return np.asarray(np.exp2(np.arange(np.log2(start), np.log2(max(stop, start)))))
