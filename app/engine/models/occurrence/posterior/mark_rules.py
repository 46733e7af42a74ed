"""Quadrature rules for H × Q, the distribution of an atom's center and decay."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from app.core.arrays import Floats, Ints
from app.engine.models.occurrence.posterior.anisotropic_kernel import AnisotropicKernel
from app.engine.numerics.intervals import Intervals
from app.engine.processes.base_measure.univariate import UnivariateDistribution
from app.engine.processes.kernel.marks import Marks


class StepAxis(NamedTuple):
    """The continuous mark axis along which a box kernel is integrated exactly, and its prior distribution."""

    axis: int
    distribution: UnivariateDistribution


@dataclass(frozen=True, eq=False)
class MarkRule:
    """Weighted marks that approximate H × Q. In this base class, each mark is one of the mesh's `nodes`.

    Attributes:
        log_weights: The log probability of each mark, shape (marks,).
    """

    kernel: AnisotropicKernel
    nodes: Marks
    log_weights: Floats

    def __len__(self) -> int:
        return len(self.log_weights)

    def evaluate_kernel(self, points: Floats) -> Floats:
        """Return the kernel with shape (points, nodes)."""
        return self.kernel.evaluate(points, self.nodes)

    def sum_by_node(self, terms: Floats) -> Floats:
        """Reduce shape (quantities, marks) to (quantities, nodes)."""
        return terms


@dataclass(frozen=True, eq=False)
class StepRule(MarkRule):
    """A rule for a box kernel, whose likelihood is a step function of `axis`.

    Each node has one mark per step, so the integral along `axis` is exact.

    Attributes:
        node_indices: The node of each mark, in ascending order.
        steps: The interval of `axis` that each mark represents.
        upper_ends: The value of `axis` at which each step ends.
    """

    axis: int
    node_indices: Ints
    steps: Intervals
    upper_ends: Floats

    @classmethod
    def from_rule(cls, rule: MarkRule, step_axis: StepAxis, locations: Floats) -> Self:
        """Split each node of `rule` wherever the box starts or stops covering one of `locations`."""
        infinity = np.full((1, len(rule)), np.inf)
        edges = rule.kernel.compute_covering_range(locations, rule.nodes, step_axis.axis)
        breakpoints = np.sort(np.vstack([-infinity, *edges, infinity]).T)
        all_steps = Intervals.from_breakpoints(step_axis.distribution, breakpoints)
        node_indices, step_indices = np.nonzero(all_steps.length > 1e-300)
        steps = all_steps[node_indices, step_indices]
        log_weights = rule.log_weights[node_indices] + np.log(steps.length)
        upper_ends = breakpoints[node_indices, step_indices + 1]
        return cls(rule.kernel, rule.nodes, log_weights, step_axis.axis, node_indices, steps, upper_ends)

    @cached_property
    def node_starts(self) -> Ints:
        """The index of the first mark of each node."""
        return self.node_indices.searchsorted(np.arange(len(self.nodes)))

    def sum_by_node(self, terms: Floats) -> Floats:
        return np.asarray(np.add.reduceat(terms, self.node_starts, axis=1))

    def evaluate_kernel(self, points: Floats) -> Floats:
        """Return 0 or 1 with shape (points, marks). `points` must be among the locations given to `from_rule`."""
        step_counts = np.diff(self.node_starts, append=len(self))
        bounds = self.kernel.compute_covering_range(points, self.nodes, self.axis)
        low, high = (bound.repeat(step_counts, axis=1) for bound in bounds)
        return np.asarray((low < self.upper_ends) & (self.upper_ends <= high), dtype=float)
