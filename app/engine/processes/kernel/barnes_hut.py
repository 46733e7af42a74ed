"""E[Kₓʲ] over many discrete centres, by a tree code (Barnes and Hut 1986).

A cluster of centres across which the kernel varies little is replaced by sigma points with the same mean and
covariance. The error estimate is the difference from the same replacement applied to its two children.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from app.core.arrays import Bools, Floats, Ints
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.processes.base_measure.distributions import Choice
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, STEP_COST
from app.engine.processes.kernel.integral import POWER_TOLERANCE, UNDERFLOW, Integral, RefinementScheme, refine_integral
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.marginal_kernel import MarginalKernel
from app.engine.processes.kernel.mark_rules import get_continuous_box_decays

MAX_TREE_DIMENSION = 6
_CENTERS_PER_LEAF = 16
_COVARIATES_PER_GROUP = 128
# A cluster is replaced by the midpoint of its bounds if they differ by less than this fraction of the sum.
_NEGLIGIBLE_FRACTION = 1e-6


class _TreeLevel(NamedTuple):
    """The clusters at one depth. The children of cluster i are 2i and 2i + 1.

    Attributes:
        low: The lower corners of the bounding boxes, of shape (dimension, clusters). `high` has the upper corners.
        weights: The probability of each cluster.
        sigma_points: Equally weighted points, of shape (dimension, clusters, 2 · dimension).
    """

    low: Floats
    high: Floats
    weights: Floats
    sigma_points: Floats

    @classmethod
    def from_members(cls, points: Floats, weights: Floats) -> _TreeLevel:
        """Summarize `points` of shape (dimension, clusters, members) with `weights` of shape (clusters, members)."""
        totals = weights.sum(axis=1)
        fractions = weights / totals[:, None]
        means = (points * fractions).sum(axis=2, keepdims=True)
        deviations = (points - means).swapaxes(0, 1)
        covariances = (deviations * fractions[:, None]) @ deviations.swapaxes(1, 2)
        eigenvalues, eigenvectors = np.linalg.eigh(covariances)
        offsets = (eigenvectors * np.sqrt(len(points) * np.maximum(eigenvalues, 0))[:, None]).swapaxes(0, 1)
        sigma_points = means + np.concatenate([offsets, -offsets], axis=2)
        return cls(points.min(axis=2), points.max(axis=2), totals, sigma_points)


def compute_tree_powers(marginal_kernel: MarginalKernel, centers: Choice, budget: Budget) -> Integral:
    """Compute E[Kₓʲ] in shape (4, covariates), halving the opening tolerance of each group until it converges."""
    kernel = marginal_kernel.kernel
    tree = _CenterTree.from_centers(marginal_kernel, centers, budget)
    groups = _partition_points(kernel.covariates, _COVARIATES_PER_GROUP, budget)

    def estimate_group(entries: Ints, level: int) -> Integral:
        value, error = tree.compute_powers(kernel.select_covariates(groups[entries[0]]), 0.5**level)
        return Integral(value[..., None], error[..., None])

    group_powers = Integral.from_shape(4, *groups.T.shape)
    scheme = RefinementScheme(estimate_group, node_count=CHUNK_SIZE, growth=2, level_count=6)
    refine_integral(group_powers, scheme, budget, POWER_TOLERANCE)
    powers = Integral.from_shape(4, len(kernel))
    powers.value[:, groups.T], powers.error[:, groups.T] = group_powers
    return powers


def _partition_points(points: Floats, max_size: int, budget: Budget) -> Ints:
    """Split `points` recursively at the median of the widest coordinate.

    Returns:
        Indices of shape (2^depth, size). A few indices are repeated so that all rows have the same length.
    """
    point_count = points.shape[1]
    depth = ((point_count - 1) // max_size).bit_length()
    padded_count = math.ceil(point_count / 2**depth) * 2**depth
    rows = np.resize(np.arange(point_count), (1, padded_count))
    for _ in range(depth):
        budget.spend(10 * points.size)
        members = points[:, rows]
        widest_coordinate = members[np.ptp(members, axis=2).argmax(axis=0), np.arange(len(rows))]
        order = widest_coordinate.argpartition(rows.shape[1] // 2)
        rows = np.take_along_axis(rows, order, axis=1).reshape(2 * len(rows), -1)
    return rows


@dataclass(frozen=True, eq=False)
class _CenterTree:
    """A balanced binary tree over the centres.

    Attributes:
        leaf_points: Shape (dimension, leaves, members).
        leaf_weights: Shape (leaves, members).
        neighbor_index: Finds the nearest centre, as an index into `probabilities`.
    """

    marginal_kernel: MarginalKernel
    levels: list[_TreeLevel]
    leaf_points: Floats
    leaf_weights: Floats
    neighbor_index: KDTree
    probabilities: Floats
    budget: Budget

    @classmethod
    def from_centers(cls, marginal_kernel: MarginalKernel, centers: Choice, budget: Budget) -> _CenterTree:
        leaves = _partition_points(centers.points, _CENTERS_PER_LEAF, budget)
        points = centers.points[:, leaves]
        # A centre that was repeated as padding divides its probability among its copies.
        weights = (centers.probabilities / np.bincount(leaves.ravel()))[leaves]
        levels = []
        for depth in range(len(leaves).bit_length()):
            budget.spend(10 * points.size)
            members = points.reshape(len(points), 2**depth, -1)
            levels.append(_TreeLevel.from_members(members, weights.reshape(2**depth, -1)))
        return cls(marginal_kernel, levels, points, weights, KDTree(centers.points.T), centers.probabilities, budget)

    def compute_powers(self, group: Kernel, opening_tolerance: float) -> Integral:
        """Traverse the tree breadth first for a `group` of nearby covariates.

        Args:
            opening_tolerance: Scales the permitted variation of log K across a cluster that is replaced.
        """
        distances, nearest = self.neighbor_index.query(group.covariates.T)
        nearest_terms = self._evaluate_powers(np.multiply(distances, 1 + 1e-15)) * self.probabilities[nearest]
        # A lower bound on each power, over all covariates of the group.
        min_powers = nearest_terms.min(axis=1, keepdims=True)
        group_low, group_high = group.covariates.min(axis=1, keepdims=True), group.covariates.max(axis=1, keepdims=True)
        is_continuous = group.shape.is_smooth or get_continuous_box_decays(group) is not None
        powers = Integral(np.zeros((4, len(group))), np.zeros((4, len(group))))
        pending = np.zeros(1, dtype=np.int64)
        for depth, level in enumerate(self.levels):
            self.budget.spend(STEP_COST * (1 + self.marginal_kernel.cost / 4))
            low, high = level.low[:, pending], level.high[:, pending]
            min_distance = np.linalg.norm(np.maximum(np.maximum(low - group_high, group_low - high), 0), axis=0)
            max_distance = np.linalg.norm(np.maximum(high - group_low, group_high - low), axis=0)
            bounds = self._evaluate_powers(np.stack([min_distance, max_distance])).swapaxes(0, 1)
            upper, lower = bounds * level.weights[pending]
            min_powers = np.maximum(min_powers, lower.sum(axis=1, keepdims=True))
            # The sum for a step function stays exact: only clusters with equal bounds are pruned.
            max_gap = _NEGLIGIBLE_FRACTION * opening_tolerance**4 * min_powers * is_continuous
            is_pruned: Bools = np.asarray((upper - lower <= max_gap).all(axis=0))
            powers.value[...] += (upper + lower)[:, is_pruned].sum(axis=1, keepdims=True) / 2
            powers.error[...] += (upper - lower)[:, is_pruned].sum(axis=1, keepdims=True) / 2
            pending = pending[~is_pruned]
            if depth + 1 == len(self.levels):
                break
            if is_continuous:
                diameter = np.linalg.norm(high - low, axis=0)
                log_ratio = np.log((upper + UNDERFLOW) / (lower + UNDERFLOW))
                variation = log_ratio * diameter / np.maximum(max_distance - min_distance, 1e-140)
                # The error is of fourth order in the variation, so a small contribution may vary more.
                error_scale = upper * np.minimum(variation, 10) ** 4
                is_accurate = (error_scale <= opening_tolerance**4 * min_powers / 4).all(axis=0)
                is_accurate &= variation[0] <= 4 * opening_tolerance
                # A function of d, unlike one of d², has a cusp at 0.
                avoids_cusp = (2 * opening_tolerance * min_distance >= diameter) | (group.shape.power == 2)
                is_replaced = (is_accurate & avoids_cusp)[~is_pruned]
                self._add_sigma_points(group, depth, pending[is_replaced], powers)
                pending = pending[~is_replaced]
            pending = np.concatenate([2 * pending, 2 * pending + 1])
        self._add_leaves(group, pending, powers)
        return powers

    def _add_sigma_points(self, group: Kernel, depth: int, clusters: Ints, powers: Integral) -> None:
        """Add to `powers` the sums over the sigma points of the children of `clusters`."""
        parents, children = self.levels[depth], self.levels[depth + 1]
        point_count = parents.sigma_points.shape[2]
        for chunk in iterate_chunks(len(clusters), 1 + CHUNK_SIZE // (3 * point_count * len(group))):
            parent = clusters[chunk]
            family = [(parents, parent), (children, 2 * parent), (children, 2 * parent + 1)]
            points = np.stack([level.sigma_points[:, index] for level, index in family], axis=1)
            weights = np.stack([level.weights[index] for level, index in family])
            separations = self._compute_separations(group, points).reshape(-1, point_count)
            means = self.marginal_kernel.sum_powers(separations, np.ones(point_count) / point_count)
            coarse, left, right = np.moveaxis(means.reshape(4, len(group), 3, -1) * weights, 2, 0)
            powers.value[...] += (left + right).sum(axis=2)
            powers.error[...] += np.abs(left + right - coarse).sum(axis=2)

    def _add_leaves(self, group: Kernel, leaves: Ints, powers: Integral) -> None:
        """Add to `powers` the exact sums over the centres in `leaves`."""
        for chunk in iterate_chunks(len(leaves), CHUNK_SIZE // (_CENTERS_PER_LEAF * len(group))):
            separations = self._compute_separations(group, self.leaf_points[:, leaves[chunk]])
            powers.value[...] += self.marginal_kernel.sum_powers(separations, self.leaf_weights[leaves[chunk]].ravel())

    def _compute_separations(self, group: Kernel, centers: Floats) -> Floats:
        """Return the separations from the flattened `centers`, and charge the budget for evaluating them."""
        work = len(group) * centers[0].size * self.marginal_kernel.evaluation_cost
        self.budget.spend(1.3 * work + STEP_COST / 5 * self.marginal_kernel.cost)
        return group.compute_separations(centers.reshape(len(centers), -1))

    def _evaluate_powers(self, distances: Floats) -> Floats:
        """Return E[Kʲ] over the decay at `distances`, with j = 1..4 on a new first axis."""
        shape = self.marginal_kernel.kernel.shape
        # Kʲ is a smooth kernel at j times the separation. Every power of a box is the box itself.
        multiples = np.arange(1.0, 5) if shape.is_smooth else np.ones(4)
        return self.marginal_kernel.evaluate(np.multiply.outer(multiples, distances**shape.power))
