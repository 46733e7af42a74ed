"""Kernel moments for a discrete distribution of centres: finite sums, approximated where they are too long."""

import numpy as np

from app.core.arrays import Floats
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.processes.base_measure.distributions import Choice
from app.engine.processes.kernel.barnes_hut import MAX_TREE_DIMENSION, compute_tree_powers
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, MAX_WORK, STEP_COST
from app.engine.processes.kernel.integral import ROUNDING_ERROR, KernelMoments
from app.engine.processes.kernel.kernel import KERNEL_SHAPES, Kernel
from app.engine.processes.kernel.marginal_kernel import TABLE_LOOKUP_COST, MarginalKernel, TabulatedMarginalKernel
from app.engine.processes.kernel.mark_rules import compute_gram_matrix
from app.engine.processes.kernel.univariate.exponential_kernel import compute_exponential_powers

# Up to this much work, the sum is evaluated term by term.
_MAX_DIRECT_WORK = MAX_WORK / 10
# The tree code is abandoned unless it is at least this many times as fast as the direct sum.
_MIN_TREE_SPEEDUP = 2
# The cost of `_sum_pairwise_minima` for one pair and one centre, in kernel evaluations.
PAIRWISE_MINIMUM_COST = 0.15


def compute_discrete_powers(marginal_kernel: MarginalKernel, centers: Choice, budget: Budget) -> KernelMoments:
    """Compute E[Kₓʲ] for j = 1..4. The covariates must be sorted by their first coordinate."""
    kernel, center_count = marginal_kernel.kernel, len(centers.probabilities)
    if kernel.shape == KERNEL_SHAPES["exponential"] and centers.dimension == 1 and center_count > 200:
        powers = compute_exponential_powers(kernel, marginal_kernel.decays, 0, budget)
        return KernelMoments(powers, None, _get_sum_error(marginal_kernel))

    term_count = len(kernel) * center_count
    is_expensive = marginal_kernel.cost > TABLE_LOOKUP_COST and term_count * marginal_kernel.cost > _MAX_DIRECT_WORK
    if kernel.shape.is_smooth and is_expensive:
        marginal_kernel = TabulatedMarginalKernel.from_marginal_kernel(marginal_kernel, budget)
    direct_work = term_count * marginal_kernel.evaluation_cost
    if direct_work > _MAX_DIRECT_WORK and centers.dimension <= MAX_TREE_DIMENSION:
        tree_fraction = 1.0
        if direct_work <= budget.remaining:
            # Leave enough work to fall back on the direct sum.
            tree_fraction = min(direct_work / _MIN_TREE_SPEEDUP / budget.remaining, 1 - direct_work / budget.remaining)
        with budget.attempt(tree_fraction):
            integral = compute_tree_powers(marginal_kernel, centers, budget)
            error = marginal_kernel.relative_error + ROUNDING_ERROR + integral.compute_relative_error()
            return KernelMoments(integral.value, None, error)
    budget.require(direct_work)
    return KernelMoments(_sum_powers_directly(marginal_kernel, centers, budget), None, _get_sum_error(marginal_kernel))


def compute_discrete_products(marginal_kernel: MarginalKernel, centers: Choice, budget: Budget) -> Floats:
    """Compute E[Kₓ Kₓ′], of shape (covariates, covariates)."""
    kernel = marginal_kernel.kernel
    products = np.zeros((len(kernel), len(kernel)))
    for chunk in iterate_chunks(len(centers.probabilities), max(512, CHUNK_SIZE // len(kernel))):
        probabilities = centers.probabilities[chunk]
        separations = _compute_separations(marginal_kernel, kernel, centers.points[:, chunk], budget)
        if kernel.shape.is_smooth or 0 < len(marginal_kernel.decays.nodes) < 20:
            for decay, weight in zip(*marginal_kernel.decays, strict=True):
                values = kernel.shape.evaluate(separations, decay)
                products += compute_gram_matrix(values, weight * probabilities, budget)
        else:
            # A box contains two points if it contains the farther one, so E[Kₓ Kₓ′ | x*] = min(E[Kₓ], E[Kₓ′]).
            means = np.vstack([marginal_kernel.evaluate(separations[rows]) for rows in iterate_chunks(len(kernel), 64)])
            products += _sum_pairwise_minima(means * probabilities, budget)
    return products


def _sum_powers_directly(marginal_kernel: MarginalKernel, centers: Choice, budget: Budget) -> Floats:
    kernel, center_count = marginal_kernel.kernel, len(centers.probabilities)
    powers = np.zeros((4, len(kernel)))
    for rows in iterate_chunks(len(kernel), max(128, CHUNK_SIZE // center_count)):
        group = kernel.select_covariates(rows)
        for chunk in iterate_chunks(center_count, 1 + CHUNK_SIZE // len(group)):
            budget.spend(STEP_COST / 10 * marginal_kernel.cost)
            separations = _compute_separations(marginal_kernel, group, centers.points[:, chunk], budget)
            powers[:, rows] += marginal_kernel.sum_powers(separations, centers.probabilities[chunk])
    return powers


def _get_sum_error(marginal_kernel: MarginalKernel) -> float:
    """Return the relative error of a full sum over the centres. It is reported as 0 if the decay rule is exact."""
    return marginal_kernel.relative_error + ROUNDING_ERROR if marginal_kernel.relative_error else 0.0


def _compute_separations(marginal_kernel: MarginalKernel, kernel: Kernel, centers: Floats, budget: Budget) -> Floats:
    """Return the separations of shape (covariates, centres), and charge the budget for evaluating them."""
    budget.spend(len(kernel) * centers.shape[1] * marginal_kernel.evaluation_cost)
    return kernel.compute_separations(centers)


def _sum_pairwise_minima(values: Floats, budget: Budget) -> Floats:
    """Return Σₖ min(values[i, k], values[j, k]) for each pair of rows i and j."""
    row_count = len(values)
    lower = np.zeros((row_count, row_count))
    for chunk in iterate_chunks(row_count, 1 + CHUNK_SIZE // values.shape[1]):
        block = values[chunk]
        budget.spend((row_count - chunk.start) * (STEP_COST / 40 + PAIRWISE_MINIMUM_COST * block.size))
        for row in range(chunk.start + 1, row_count):
            lower[row, chunk] = np.minimum(values[row], block).sum(axis=1)
    lower = np.tril(lower, -1)
    budget.spend(3 * lower.size)
    return np.asarray(lower + lower.T + np.diag(values.sum(axis=1)))
