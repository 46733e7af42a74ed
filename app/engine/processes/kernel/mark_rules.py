"""Quadrature rules over the marks H × Q, and the sums of kernel powers and products that they give."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats
from app.core.budget import Budget, BudgetExceededError
from app.core.chunks import iterate_chunks
from app.engine.numerics.quadrature import QuadratureRule, bisect_intervals, insert_breakpoints
from app.engine.processes.base_measure.distributions import Choice, Independent
from app.engine.processes.base_measure.univariate import UnivariateDistribution
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, NODE_COST, PRODUCTS_PER_VALUE, RULE_COST, STEP_COST
from app.engine.processes.kernel.decay_rules import compute_max_separation
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.marks import Marks
from app.engine.processes.kernel.univariate.center_rules import (
    compute_box_radii,
    get_center_breakpoints,
    make_center_rule,
)

# exp(−746) is 0 in float64.
_UNDERFLOW_EXPONENT = 746


@dataclass(frozen=True, eq=False)
class WeightedMarks(Marks):
    """A quadrature rule, or part of one: Σ weights · f(centre, decay) approximates E[f] over H × Q."""

    weights: Floats

    @classmethod
    def from_common_decay(cls, centers: Floats, decay: float, weights: Floats) -> WeightedMarks:
        """Pair each of `centers`, of shape (dimension, marks), with the same `decay`."""
        return cls(centers, np.broadcast_to(decay, weights.shape), weights)

    def sort_by_center(self) -> WeightedMarks:
        """Return the marks sorted by their first coordinate, so that each chunk has few covariates in its support."""
        return self[self.centers[0].argsort()]

    def find_support(self, kernel: Kernel) -> slice:
        """Return a range of the sorted covariates outside which the kernel of every mark is 0 in float64."""
        max_exponent = _UNDERFLOW_EXPONENT if kernel.shape.is_smooth else 2
        radius = kernel.shape.compute_length_scale(np.min(self.decays) / max_exponent)
        centers, covariates = self.centers[0], kernel.covariates[0]
        start = covariates.searchsorted(centers.min() - radius)
        stop = covariates.searchsorted(centers.max() + radius, side="right")
        return slice(start, stop)

    def evaluate_kernel(self, kernel: Kernel, budget: Budget) -> tuple[slice, Floats]:
        """Return `find_support`, and K in shape (covariates in the support, marks)."""
        support = self.find_support(kernel)
        restricted = kernel.select_covariates(support)
        budget.spend(STEP_COST / 2 + len(restricted) * len(self) * kernel.evaluation_cost)
        return support, kernel.shape.evaluate(restricted.compute_separations(self.centers), self.decays)


def integrate_powers(kernel: Kernel, rules: Iterable[WeightedMarks], budget: Budget) -> Floats:
    """Return Σ weight · Kₓʲ over all `rules`, in shape (4, covariates). The covariates must be sorted."""
    powers = np.zeros((4, len(kernel)))
    for marks in rules:
        for chunk in iterate_chunks(len(marks), max(8, CHUNK_SIZE // len(kernel))):
            support, values = marks[chunk].evaluate_kernel(kernel, budget)
            budget.spend(values.size)
            powers[:, support] += sum_weighted_powers(values, marks.weights[chunk])
    return powers


def integrate_products(kernel: Kernel, rules: Iterable[WeightedMarks], budget: Budget) -> Floats:
    """Return Σ weight · Kₓ Kₓ′ over all `rules`, in shape (covariates, covariates). The covariates must be sorted."""
    products = np.zeros((len(kernel), len(kernel)))
    for marks in rules:
        for chunk in iterate_chunks(len(marks), max(512, CHUNK_SIZE // len(kernel))):
            support, values = marks[chunk].evaluate_kernel(kernel, budget)
            products[support, support] += compute_gram_matrix(values, marks.weights[chunk], budget)
    return products


def sum_weighted_powers(values: Floats, weights: Floats) -> Floats:
    """Return valuesʲ @ weights, with j = 1..4 on a new first axis."""
    squares = values * values
    return np.stack([values @ weights, squares @ weights, (squares * values) @ weights, (squares * squares) @ weights])


def compute_gram_matrix(values: Floats, weights: Floats, budget: Budget) -> Floats:
    """Return values · diag(weights) · valuesᵀ. `values` has shape (rows, marks), and is overwritten."""
    budget.spend(len(values) ** 2 * (1 + values.shape[1] / PRODUCTS_PER_VALUE))
    # Subnormal products are a hundred times slower than normal ones, so scale up and flush the remaining ones to 0.
    values *= np.sqrt(weights) * 1e140
    values[values < 1e-154] = 0
    return np.asarray((values @ values.T) * 1e-280)


def get_univariate_centers(kernel: Kernel) -> UnivariateDistribution:
    """Return H as a continuous distribution on the line.

    Raises:
        BudgetExceededError: For any other H, because a product rule in several dimensions costs too much.
    """
    if not isinstance(kernel.centers, Independent) or kernel.centers.dimension > 1:
        raise BudgetExceededError
    return kernel.centers.coordinates[0]


def get_continuous_box_decays(kernel: Kernel) -> UnivariateDistribution | None:
    """Return Q if the kernel is a box with a continuous decay, for which no single rule over Q suits every centre."""
    if not kernel.shape.is_smooth and isinstance(kernel.decays, Independent):
        return kernel.decays.coordinates[0]
    return None


def iterate_gauss_rules(kernel: Kernel, decays: QuadratureRule, level: int, budget: Budget) -> Iterator[WeightedMarks]:
    """Yield, for each node of `decays`, a rule over the centres adapted to it. Each `level` halves the panels."""
    covariates = np.unique(kernel.covariates[0])
    for decay, decay_weight in zip(*decays, strict=True):
        if isinstance(kernel.centers, Choice):
            centers, weights = kernel.centers.points, kernel.centers.probabilities
        else:
            nodes, weights = make_center_rule(get_univariate_centers(kernel), kernel.shape, covariates, decay, level)
            budget.spend(RULE_COST + NODE_COST * (2 * len(nodes) + len(kernel)))
            centers = nodes[None]
        yield WeightedMarks.from_common_decay(centers, decay, decay_weight * weights)


def iterate_box_rules(
    kernel: Kernel, decays: UnivariateDistribution, level: int, budget: Budget
) -> Iterator[WeightedMarks]:
    """Yield, in chunks, a rule for a box kernel that is exact in the continuous decay.

    Given the centre, the set of covariates inside the box is a step function of ψ. Each step gets one node.
    """
    centers, center_weights = _make_box_center_rule(kernel, decays, level, budget)
    for chunk in iterate_chunks(len(center_weights), 1 + CHUNK_SIZE // len(kernel)):
        budget.spend(50 * len(kernel) * len(center_weights[chunk]))
        steps = np.sort(1 / np.maximum(kernel.compute_separations(centers[:, chunk]).T, 1e-200))
        low = np.pad(steps, ((0, 0), (1, 0)))
        high = np.pad(steps, ((0, 0), (0, 1)), constant_values=2e200)
        weights = center_weights[chunk, None] * decays.compute_interval_probability(low, high)
        midpoints = (low + high) / 2
        yield WeightedMarks(centers[:, chunk].repeat(len(kernel) + 1, axis=1), midpoints.ravel(), weights.ravel())


def _make_box_center_rule(
    kernel: Kernel, decays: UnivariateDistribution, level: int, budget: Budget
) -> tuple[Floats, Floats]:
    """Return centres of shape (dimension, nodes) and their weights, for `iterate_box_rules`."""
    if isinstance(kernel.centers, Choice):
        return kernel.centers.points, kernel.centers.probabilities
    budget.spend(RULE_COST + 100 * len(kernel) ** 3 * 2**level)
    centers, x = get_univariate_centers(kernel), kernel.covariates[0][:, None]
    radii = compute_box_radii(decays, compute_max_separation(kernel))
    # The order of two covariates by distance changes at their midpoint.
    kinks = np.concatenate([(x + x.T) / 2, x - radii, x + radii], axis=None)
    breakpoints = get_center_breakpoints(centers, x, 1e-11 * radii.min(initial=np.inf))
    edges = bisect_intervals(insert_breakpoints(breakpoints, kinks), level)
    nodes, weights = centers.make_panel_rule(edges[:-1], edges[1:], 8)
    return nodes.reshape(1, -1), weights.ravel()
