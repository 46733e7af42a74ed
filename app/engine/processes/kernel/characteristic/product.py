"""The characteristic function as a product of one factor per group of atoms, each refined to its error tolerance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from app.core.arrays import Array, Floats, Ints
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.numerics.sobol import REPLICATE_COUNT
from app.engine.processes.base_measure.distributions import Choice
from app.engine.processes.kernel.characteristic.exponent_table import SPLINE_ERROR, ExponentTable, Factor
from app.engine.processes.kernel.characteristic.gauss_estimates import iterate_gauss_estimates
from app.engine.processes.kernel.characteristic.integrand import CharacteristicIntegrand, estimate_mark_cost
from app.engine.processes.kernel.characteristic.qmc_estimates import MIN_POINT_COUNT, QmcEstimator
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, make_integration_budget
from app.engine.processes.kernel.fixed_marks import DeterministicMarks, FixedMarks
from app.engine.processes.kernel.integral import MAX_RELATIVE_ERROR
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.mark_rules import get_continuous_box_decays

# Optional refinement stops at this absolute error.
_OPTIONAL_TOLERANCE = 1e-9
# Gauss rules for a box with a continuous decay cost O(covariates³), so above this count QMC is tried first.
_MAX_GAUSS_BOX_COVARIATES = 12


def estimate_min_work(kernel: Kernel, argument_count: int, function_count: int, marks: FixedMarks) -> float:
    """Return the work of the coarsest estimates, in kernel evaluations."""
    mark_cost = estimate_mark_cost(argument_count, function_count, len(kernel)) + len(kernel)
    deterministic_cost = argument_count * (100 + len(kernel) / 50) + len(kernel) * kernel.evaluation_cost
    return (
        REPLICATE_COUNT * MIN_POINT_COUNT * mark_cost
        + len(marks.deterministic) * deterministic_cost
        + 1e6 * (marks.group_count - 1)
    )


def compute_kernel_characteristic(
    kernel: Kernel, u: Floats, table: ExponentTable, marks: FixedMarks, function_indices: Ints
) -> tuple[Array, Floats]:
    """Return E[exp(i Σₓ uₓ Bₓ)] and its absolute error, each of shape (arguments,). The caller must check the error.

    Args:
        u: Shape (arguments, covariates).
        function_indices: For each fixed atom, the index of its function in `table`.
    """
    budget = make_integration_budget()
    value = _multiply_deterministic_factors(kernel, u, table, marks.deterministic, function_indices)
    error = np.full(len(u), SPLINE_ERROR * len(marks.deterministic))
    for index in range(marks.group_count):
        group_kernel, atom_indices = marks.get_group(kernel, index)
        # Group 0 contains the diffuse part, and gets half of the tolerance if there are other groups.
        group_table = table.select_atoms(function_indices[atom_indices], table.mass if index == 0 else 0.0)
        error_fraction = 1.0
        if marks.group_count > 1:
            error_fraction = 0.5 if index == 0 else 0.5 / (marks.group_count - 1)
        tolerance = 0.9 * MAX_RELATIVE_ERROR * error_fraction / max(np.abs(value).max(), 1e-6)
        factor = _compute_factor(
            CharacteristicIntegrand.from_arguments(group_kernel, u, group_table, budget), tolerance
        )
        error = error * np.minimum(np.abs(factor.value) + factor.error, 1) + np.abs(value) * factor.error
        value = value * factor.value
    return value, error


def _multiply_deterministic_factors(
    kernel: Kernel, u: Floats, table: ExponentTable, marks: DeterministicMarks, function_indices: Ints
) -> Array:
    value = np.ones(len(u), dtype=complex)
    for chunk in iterate_chunks(len(marks), 1 + CHUNK_SIZE // (4 * len(u) + len(kernel))):
        t = u @ marks[chunk].evaluate_kernel(kernel)
        value *= np.prod(1 + table.evaluate_columns(t, function_indices[marks.atom_indices[chunk]]), axis=1)
    return value


@dataclass
class _Method:
    """A sequence of increasingly accurate estimates.

    Attributes:
        work: The work of the last estimate: 0 before the first, and inf once the method is exhausted.
        error: The maximum `unclipped_error` of the last estimate.
    """

    estimates: Iterator[Factor]
    work: float = 0.0
    error: float = 0.0

    @property
    def error_work_product(self) -> float:
        """error · √work, which is constant for Monte Carlo estimates. The lowest is the most efficient."""
        return self.error * math.sqrt(self.work)


def _compute_factor(integrand: CharacteristicIntegrand, tolerance: float) -> Factor:
    """Run the stages of `_iterate_stages` until the absolute error is within `tolerance`."""
    argument_count = len(integrand.u)
    best = Factor(np.zeros(argument_count, dtype=complex), np.ones(argument_count), np.ones(argument_count))
    for sequences, budget_fraction in _iterate_stages(integrand):
        with integrand.budget.attempt(budget_fraction):
            best = _refine_best_method(
                [_Method(estimates) for estimates in sequences], best, tolerance, integrand.budget
            )
        if best.error.max() <= tolerance:
            break
    return best


def _iterate_stages(integrand: CharacteristicIntegrand) -> Iterator[tuple[list[Iterator[Factor]], float]]:
    """Yield the competing methods of each stage, with its fraction of the remaining budget."""
    kernel, qmc = integrand.kernel, QmcEstimator(integrand)
    is_discrete = isinstance(kernel.centers, Choice)
    if is_discrete or kernel.centers.dimension == 1:
        if not is_discrete and get_continuous_box_decays(kernel) and len(kernel) > _MAX_GAUSS_BOX_COVARIATES:
            yield qmc.make_methods(), 0.1
        yield [iterate_gauss_estimates(integrand)], 0.6
    yield qmc.make_methods(), 1.0


def _refine_best_method(methods: list[_Method], best: Factor, tolerance: float, budget: Budget) -> Factor:
    """Run each method once and then the most efficient, until `tolerance` is met and the optional work is spent.

    Returns:
        For each argument, the estimate with the smallest error, including `best`.
    """
    while methods := [method for method in methods if 2 * method.work < budget.remaining]:
        is_optional = best.error.max() <= tolerance
        # Optional work starts no new method.
        candidates = [method for method in methods if method.work] if is_optional else methods
        if not candidates:
            break
        method = min(candidates, key=lambda candidate: candidate.error_work_product)
        if is_optional and (best.error.max() <= _OPTIONAL_TOLERANCE or not budget.reserve_optional(4 * method.work)):
            break
        initial_work, factor = budget.remaining, None
        with budget.attempt():
            factor = next(method.estimates, None)
        if factor is None:
            method.work = np.inf
            continue
        error = float(factor.unclipped_error.max())
        # An unchanged error is rounding error, which more work cannot reduce.
        has_stalled = math.isclose(error, method.error, rel_tol=1e-6)
        method.work = np.inf if has_stalled else initial_work - budget.remaining + 1
        method.error = error
        is_better = factor.error <= best.error
        best = Factor(*(np.where(is_better, new, old) for new, old in zip(factor, best, strict=True)))
    return best
