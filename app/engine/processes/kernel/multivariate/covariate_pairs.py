"""The pairs of covariates, and an initial estimate of all their products E[Kₓ Kₓ′] from shared Sobol points."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.budget import Budget
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.engine.numerics.sobol import MISSED_POINT_COUNT, REPLICATE_COUNT, estimate_replicate_error
from app.engine.processes.base_measure.distributions import Choice
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, PRODUCTS_PER_VALUE, STEP_COST
from app.engine.processes.kernel.discrete_centers import PAIRWISE_MINIMUM_COST, compute_discrete_products
from app.engine.processes.kernel.integral import RELATIVE_FLOOR, Integral
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.marginal_kernel import MarginalKernel
from app.engine.processes.kernel.mark_rules import integrate_products
from app.engine.processes.kernel.qmc_marks import estimate_quantile_cost, sample_marks_qmc

_POINT_COUNTS = [4**exponent for exponent in range(5, 10)]


@dataclass(frozen=True, eq=False)
class CovariatePairs:
    """The pairs of covariates in the strict upper triangle, in row order.

    Attributes:
        separations: d^power between the two covariates of each pair.
        second_moments: E[Kₓ²], of shape (covariates,).
        floor: For each pair, the product at which its correlation is `RELATIVE_FLOOR`.
        products: The current estimate of E[Kₓ Kₓ′] for each pair. It is refined in place.
    """

    kernel: Kernel
    first_indices: Ints
    second_indices: Ints
    separations: Floats
    second_moments: Floats
    floor: Floats
    products: Integral

    @classmethod
    def from_kernel(cls, kernel: Kernel, second_moments: Floats) -> CovariatePairs:
        """List the pairs, with each product estimated as 0 and its error as twice the Cauchy–Schwarz bound."""
        first, second = np.triu_indices(len(kernel), 1)
        indices = np.arange(len(kernel))
        separations = np.concatenate(
            [
                kernel.compute_separations(kernel.covariates[:, rows]).T[indices > indices[rows, None]]
                for rows in iterate_chunks(len(kernel), 64)
            ]
        )
        norms = np.sqrt(second_moments)
        floor = RELATIVE_FLOOR * norms[first] * norms[second]
        checkpoint()
        products = Integral(np.zeros(len(floor)), 2 * floor / RELATIVE_FLOOR)
        return cls(kernel, first, second, separations, second_moments, floor, products)

    def __len__(self) -> int:
        return len(self.separations)

    def get_points(self, entries: Ints) -> tuple[Floats, Floats]:
        """Return the first and second covariates of the pairs `entries`, each of shape (dimension, entries)."""
        covariates = self.kernel.covariates
        return covariates[:, self.first_indices[entries]], covariates[:, self.second_indices[entries]]

    def compute_upper_bounds(self, marginal_kernel: MarginalKernel, fraction: float, budget: Budget) -> Floats:
        """Bound E[Kₓ Kₓ′ | x*] over all centres by the marginal kernel at `fraction` of each pair's separation."""
        bounds = np.empty(len(self))
        for chunk in iterate_chunks(len(self), CHUNK_SIZE):
            budget.spend(min(CHUNK_SIZE, len(self)) * marginal_kernel.cost)
            bounds[chunk] = marginal_kernel.evaluate(fraction * self.separations[chunk])
        return bounds

    def build_matrix(self, values: Floats, diagonal: Floats) -> Floats:
        """Return the symmetric matrix with one of `values` for each pair."""
        matrix = np.diag(diagonal)
        matrix[self.first_indices, self.second_indices] = matrix[self.second_indices, self.first_indices] = values
        return matrix


def estimate_products_qmc(
    marginal_kernel: MarginalKernel,
    pairs: CovariatePairs,
    upper_bounds: Floats,
    pair_cost: float,
    tolerance: float,
    budget: Budget,
) -> None:
    """Update `pairs.products` from growing Sobol samples, while that is cheaper than integrating pairs separately.

    Args:
        upper_bounds: The result of `pairs.compute_upper_bounds`.
        pair_cost: The work of integrating one pair separately.
        tolerance: The relative error at which a pair needs no separate integration.
    """
    kernel, covariate_count = pairs.kernel, len(pairs.kernel)
    pairs.products.update_entries(slice(None), Integral(np.zeros(len(pairs)), upper_bounds))
    if _has_random_box_size(marginal_kernel):
        covariate_cost = kernel.evaluation_cost + marginal_kernel.cost + covariate_count * PAIRWISE_MINIMUM_COST / 2
    else:
        covariate_cost = kernel.evaluation_cost + covariate_count / PRODUCTS_PER_VALUE + 1
    sampling_cost = estimate_quantile_cost(kernel.centers) + estimate_quantile_cost(kernel.decays)
    point_cost = covariate_count * covariate_cost + sampling_cost
    for point_count in _POINT_COUNTS:
        work = REPLICATE_COUNT * (point_count * point_cost + 4 * STEP_COST + 4 * len(pairs))
        separate_work = pair_cost * pairs.products.exceeds_tolerance(tolerance, pairs.floor).sum()
        is_cheaper = work < min(separate_work / 2, 0.8 * budget.remaining)
        # Optional work is better spent on the separate integrals if it covers all of them.
        prefers_separate = pair_cost * len(pairs) < budget.optional / 4
        if not is_cheaper and (prefers_separate or not budget.reserve_optional(work)):
            return
        value, error = _sample_products(marginal_kernel, pairs, point_count, budget)
        # Replicates that all miss a narrow kernel agree, so add a bound on what they could have missed.
        missed_bound = MISSED_POINT_COUNT * upper_bounds / (REPLICATE_COUNT * point_count)
        pairs.products.update_entries(slice(None), Integral(value, error + missed_bound))


def _has_random_box_size(marginal_kernel: MarginalKernel) -> bool:
    """Return whether the decay must be integrated exactly, because only rare large boxes contain a distant pair."""
    return not marginal_kernel.kernel.shape.is_smooth and len(marginal_kernel.decays.nodes) != 1


def _sample_products(
    marginal_kernel: MarginalKernel, pairs: CovariatePairs, point_count: int, budget: Budget
) -> Integral:
    estimates = np.zeros((REPLICATE_COUNT, len(pairs)))
    flat_indices = pairs.first_indices * len(pairs.kernel) + pairs.second_indices
    for replicates in sample_marks_qmc(pairs.kernel, point_count, budget):
        for estimate, marks in zip(estimates, replicates, strict=True):
            budget.spend(2 * len(pairs))
            if _has_random_box_size(marginal_kernel):
                products = compute_discrete_products(marginal_kernel, Choice(marks.centers, marks.weights), budget)
            else:
                products = integrate_products(pairs.kernel, [marks.sort_by_center()], budget)
            estimate += products.take(flat_indices)
    # Unlike `average_replicates`, this loop needs no temporary array the size of `estimates`.
    mean = np.full(REPLICATE_COUNT, 1 / REPLICATE_COUNT) @ estimates
    relative_squares = np.zeros(len(pairs))
    for estimate in estimates:
        budget.spend(len(pairs))
        relative_squares += (estimate / np.where(mean > 0, mean, 1) - 1) ** 2
    return Integral(mean, estimate_replicate_error(mean * np.sqrt(relative_squares / (REPLICATE_COUNT - 1))))
