"""Sums over marks, weighted by the kernel at the prediction points."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from app.core.arrays import Array, Floats, Ints
from app.engine.models.occurrence.posterior.mark_rules import MarkRule, StepRule
from app.engine.models.occurrence.posterior.smooth_likelihood import MIN_FLOAT32_LOG


@dataclass(frozen=True, eq=False)
class DenseKernelOperator:
    """The kernel as a matrix `values` of shape (points, marks)."""

    values: Array

    def sum_marks(self, terms: Floats) -> Floats:
        """Return Σ K · terms with shape (points, rows), from `terms` of shape (rows, marks)."""
        return np.asarray(self.values @ self._cast_terms(terms).T)

    def sum_by_node(self, coefficients: Floats, terms: Floats) -> Floats:
        """Return Σ K · (coefficients @ terms) over the marks of each node, with shape (points, nodes)."""
        products = coefficients.astype(self.values.dtype) @ self._cast_terms(terms)
        return np.asarray(np.multiply(products, self.values, out=products))

    def _cast_terms(self, terms: Floats) -> Array:
        if self.values.dtype == terms.dtype:
            return terms
        return np.where(terms > np.exp(MIN_FLOAT32_LOG), terms, 0).astype(self.values.dtype)


@dataclass(frozen=True, eq=False)
class StepKernelOperator:
    """A box kernel. The steps of a node that cover a point are consecutive, so cumulative sums give their total.

    Attributes:
        step_indices: The step that contains each end of the covering range, shape (points, 2, nodes).
        fractions: The fraction of that step's probability that lies below the end, with the same shape.
    """

    step_indices: Ints
    fractions: Floats

    @classmethod
    def from_rule(cls, rule: StepRule, points: Floats) -> Self:
        bounds = rule.kernel.compute_covering_range(points, rule.nodes, rule.axis)
        ends = np.stack(np.broadcast_arrays(*bounds), axis=1)
        step_indices = np.empty(ends.shape, dtype=np.int64)
        starts = rule.node_starts.tolist()
        for node, (start, stop) in enumerate(zip(starts, [*starts[1:], len(rule)], strict=True)):
            step_indices[:, :, node] = rule.upper_ends[start : stop - 1].searchsorted(ends[:, :, node])
        step_indices += rule.node_starts
        fractions = []
        for side, bound in enumerate(bounds):
            steps = rule.steps[step_indices[: len(bound), side]]
            fractions.append(steps.compute_fraction_below(*steps.distribution.compute_cdf_and_sf(bound)))
        return cls(step_indices, np.stack(np.broadcast_arrays(*fractions), axis=1))

    def sum_marks(self, terms: Floats) -> Floats:
        """See `DenseKernelOperator.sum_marks`."""
        signs = np.array([[-1.0], [1.0]]) * np.ones(self.step_indices.shape)
        indices = self.step_indices.ravel()
        row_starts = np.arange(0, indices.size + 1, self.step_indices[0].size)
        shape = len(self.step_indices), terms.shape[1]
        differences = csr_array((signs.ravel(), indices, row_starts), shape=shape)
        partial_differences = csr_array(((signs * self.fractions).ravel(), indices, row_starts), shape=shape)
        step_terms = np.ascontiguousarray(terms.T)
        preceding_sums = step_terms.cumsum(axis=0) - step_terms
        return np.asarray(np.maximum(differences @ preceding_sums + partial_differences @ step_terms, 0))

    def sum_by_node(self, coefficients: Floats, terms: Floats) -> Floats:
        """See `DenseKernelOperator.sum_by_node`."""
        preceding_sums = (terms.cumsum(axis=1) - terms).take(self.step_indices, axis=1)
        cumulative = preceding_sums + self.fractions * terms.take(self.step_indices, axis=1)
        return np.asarray(np.einsum("pt,tpn->pn", coefficients, cumulative[:, :, 1] - cumulative[:, :, 0]))


def make_kernel_operator(
    rule: MarkRule, points: Floats, *, use_float32: bool
) -> DenseKernelOperator | StepKernelOperator:
    """Return the kernel between `points` (dimension, points) and the marks of `rule`."""
    if isinstance(rule, StepRule):
        return StepKernelOperator.from_rule(rule, points)
    return DenseKernelOperator(_evaluate_float32(rule, points) if use_float32 else rule.evaluate_kernel(points))


def _evaluate_float32(rule: MarkRule, points: Floats) -> Array:
    """Evaluate a smooth kernel in single precision."""
    scales = rule.kernel.scales
    pair = points.T / scales, rule.nodes.centers.T / scales
    exponents = np.asarray(cdist(*pair) if rule.kernel.shape.power == 1 else cdist(*pair, "sqeuclidean"))
    exponents *= -rule.nodes.decays
    values = np.maximum(exponents, MIN_FLOAT32_LOG, out=exponents).astype(np.float32)
    return np.asarray(np.exp(values, out=values))
