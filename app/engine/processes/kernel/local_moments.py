"""Moments of the mass at each covariate, Bₓ = Σ πᵢ Kₓᵢ. Groups of atoms are independent, so their cumulants add."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Real
from app.core.budget import Budget
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.core.cost import Cost
from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.kernel.cost_model import (
    CHUNK_SIZE,
    MAX_WORK,
    PRODUCTS_PER_VALUE,
    VALUES_PER_WORK,
    make_integration_budget,
)
from app.engine.processes.kernel.cumulants import (
    WeightSums,
    compute_cumulant_products,
    compute_local_covariance,
    compute_local_cumulants,
    estimate_covariance_errors,
    estimate_cumulant_errors,
)
from app.engine.processes.kernel.fixed_marks import DeterministicMarks, FixedMarks
from app.engine.processes.kernel.integral import MAX_RELATIVE_ERROR, RELATIVE_FLOOR, UNDERFLOW, Integral, KernelMoments
from app.engine.processes.kernel.kernel import Kernel, normalize_covariance
from app.engine.processes.kernel.kernel_moments import (
    compute_kernel_moments,
    estimate_expectation_memory,
    estimate_expectation_work,
    make_accuracy_error,
)
from app.engine.processes.kernel.mark_rules import compute_gram_matrix
from app.engine.processes.kernel.multivariate.moments import refine_products
from app.engine.processes.process import FixedAtoms
from app.engine.summaries.estimate import mask_where
from app.engine.summaries.standardized_moments import compute_skewness_kurtosis, summarize_cumulants

# The rounding error of a finite sum is reported as 0 below this.
_MIN_REPORTED_ERROR = 1e-9
_MAX_REFINEMENT_PASSES = 3


def estimate_local_moments_cost(kernel: Kernel, fixed: FixedAtoms, region_count: int, pairwise: bool) -> Cost:
    """Estimate the cost of `LocalMoments`. The integrals count at their typical work, and their budget bounds them."""
    marks = FixedMarks.from_atoms(kernel, fixed.centers, fixed.decays)
    covariate_count, group_count = len(kernel), marks.group_count
    pair_count = covariate_count**2 if pairwise else 0
    work_per_atom = covariate_count * (2 + kernel.evaluation_cost) + pair_count / PRODUCTS_PER_VALUE
    work_per_group: float = 8 * covariate_count + 2 * pair_count
    if len(marks.random_indices):
        # Error propagation then evaluates each region a second time.
        work_per_group += 1e5 + 80 * covariate_count + 10 * pair_count
    work_per_region = group_count * work_per_group + 2 * len(marks.deterministic) * work_per_atom
    work = region_count * work_per_region + (group_count - 1) * (1e6 + len(fixed))
    memory_per_group = 16 * pair_count + 32 * covariate_count + 100 * region_count
    return Cost(
        work / VALUES_PER_WORK + estimate_expectation_work(kernel, pair_count),
        estimate_expectation_memory(kernel, pair_count) + group_count * memory_per_group,
        region_count * (4 * covariate_count + 2 * pair_count),
    )


class _AtomGroup(NamedTuple):
    """Atoms with i.i.d. marks. `sums` has shape (11, regions): the flattened `WeightSums` of each region."""

    kernel: Kernel
    moments: KernelMoments
    sums: Floats

    def get_weight_sums(self, region: int) -> WeightSums:
        return WeightSums(self.sums[:4, region], *self.sums[4:, region])


class _RelativeErrors(NamedTuple):
    """The maximum relative errors of the moments at each covariate, and of the covariance and correlation."""

    marginal: float
    pairwise: float


@dataclass(frozen=True, eq=False)
class LocalMoments:
    """The moments of Bₓ on each region. They are assembled one region at a time, which bounds the memory."""

    kernel: Kernel
    regions: Regions
    groups: list[_AtomGroup]
    deterministic: DeterministicMarks
    fixed_locations: Floats
    fixed_cumulants: Floats
    pairwise: bool

    @classmethod
    def from_cumulants(
        cls,
        kernel: Kernel,
        fixed: FixedAtoms,
        regions: Regions,
        diffuse_cumulants: Floats,
        fixed_cumulants: Floats,
        pairwise: bool,
    ) -> LocalMoments:
        """Integrate the kernel over the marks of each group of atoms.

        Args:
            diffuse_cumulants: κ₁..κ₄ of each region's diffuse mass, of shape (4, regions).
            fixed_cumulants: κ₁..κ₄ of each fixed atom's weight, of shape (4, atoms).
            pairwise: Whether to compute the covariance and correlation matrices.
        """
        marks = FixedMarks.from_atoms(kernel, fixed.centers, fixed.decays)
        budget = make_integration_budget()
        groups = []
        for index in range(marks.group_count):
            if len(marks.random_indices):
                # The cumulants of such atoms are differences of kernel moments, which need more precision.
                budget.optional = MAX_WORK / 4 / marks.group_count
            group_kernel, atom_indices = marks.get_group(kernel, index)
            sums = np.zeros((11, len(regions)))
            if index == 0:
                sums[:4] = diffuse_cumulants
            for chunk in iterate_chunks(len(atom_indices), 1024):
                cumulants = fixed_cumulants[:, atom_indices[chunk]]
                terms = np.vstack([cumulants, compute_cumulant_products(cumulants)])
                sums += terms @ regions.contains(fixed.locations[:, atom_indices[chunk]]).T
            if sums.any():
                moments = compute_kernel_moments(group_kernel, budget, pairwise=pairwise)
                groups.append(_AtomGroup(group_kernel, moments, sums))
        result = cls(kernel, regions, groups, marks.deterministic, fixed.locations, fixed_cumulants, pairwise)
        for _ in range(_MAX_REFINEMENT_PASSES):
            if result._has_cancellation and result._errors.marginal <= MAX_RELATIVE_ERROR < result._errors.pairwise:
                result = result._refine_covariances(budget)
        return result

    def summarize_region(self, region: int) -> dict[str, Real]:
        """Return the moments of the region with this index as arrays by name. Undefined ratios are masked."""
        cumulants, covariance = self._compute_cumulants(region)
        underflow = self._compute_underflow_levels(region)
        summary = summarize_cumulants(cumulants, underflow[2:])
        if not self.pairwise:
            return summary
        checkpoint()
        correlation = normalize_covariance(covariance)
        has_underflowed = cumulants[1] < underflow[1]
        is_undefined = np.isnan(correlation) | has_underflowed | has_underflowed[:, None]
        return summary | {"covariance": covariance, "correlation": mask_where(is_undefined, correlation)}

    def compute_max_error(self) -> float:
        """Return the maximum relative error over all regions.

        Raises:
            UnsupportedError: If it exceeds `MAX_RELATIVE_ERROR` or is NaN.
        """
        error = float(np.max(self._errors))
        if not error <= MAX_RELATIVE_ERROR:
            raise make_accuracy_error(only_pairwise=self._errors.marginal <= MAX_RELATIVE_ERROR)
        is_finite_sum = not any(group.moments.relative_error for group in self.groups)
        return 0.0 if is_finite_sum and error < _MIN_REPORTED_ERROR else error

    @property
    def _has_cancellation(self) -> bool:
        """Whether some fixed atom has random marks, so that the cumulants contain differences of kernel moments."""
        return any(group.sums[4].any() for group in self.groups)

    @cached_property
    def _errors(self) -> _RelativeErrors:
        if self._has_cancellation:
            errors = [self._compute_region_errors(region) for region in range(len(self.regions))]
        else:
            errors = [_bound_errors_without_cancellation(group.moments) for group in self.groups]
        return _RelativeErrors(*np.max(np.reshape(errors, (-1, 2)), axis=0, initial=0))

    def _compute_region_errors(self, region: int) -> _RelativeErrors:
        marginal, pairwise = self._propagate_errors(region)
        return _RelativeErrors(
            max(map(_compute_floored_error, marginal)), max(map(_compute_floored_error, pairwise), default=0.0)
        )

    def _refine_covariances(self, budget: Budget) -> LocalMoments:
        """Refine E[Kₓ Kₓ′] for the pairs whose covariance nearly cancels."""
        errors = np.zeros((len(self.kernel), len(self.kernel)))
        for region in range(len(self.regions)):
            for value, error in self._propagate_errors(region)[1]:
                scale = np.maximum(np.abs(value), RELATIVE_FLOOR * np.abs(value).max() + UNDERFLOW)
                errors = np.maximum(errors, np.minimum(error, 1e6 * scale) / scale)
        # Aim at half of the limit.
        reductions = MAX_RELATIVE_ERROR / 2 / np.maximum(errors, MAX_RELATIVE_ERROR)
        error_factors = np.where(errors > MAX_RELATIVE_ERROR, reductions, 1)
        budget.optional = 0
        groups = [
            group._replace(moments=refine_products(group.kernel, group.moments, error_factors, budget))
            for group in self.groups
        ]
        return replace(self, groups=groups)

    def _compute_cumulants(self, region: int) -> tuple[Floats, Floats]:
        """Return the cumulants in shape (4, covariates), and the covariance, which is empty unless `pairwise`."""
        covariate_count = len(self.kernel)
        cumulants = np.zeros((4, covariate_count))
        covariance = np.zeros((covariate_count, covariate_count) if self.pairwise else (0, 0))
        for group in self.groups:
            checkpoint()
            sums = group.get_weight_sums(region)
            cumulants += compute_local_cumulants(sums, group.moments)
            if group.moments.products is not None:
                covariance += compute_local_covariance(sums, group.moments, group.moments.products)

        bounds = Regions(self.regions.low[:, [region]], self.regions.high[:, [region]])
        is_inside = bounds.contains(self.fixed_locations[:, self.deterministic.atom_indices])[0]
        marks = self.deterministic[np.flatnonzero(is_inside)]
        for chunk in iterate_chunks(len(marks), max(CHUNK_SIZE // covariate_count, 256 * self.pairwise)):
            values = marks[chunk].evaluate_kernel(self.kernel)
            k1, k2, k3, k4 = self.fixed_cumulants[:, marks.atom_indices[chunk]]
            squares = values * values
            cumulants += [values @ k1, squares @ k2, (squares * values) @ k3, (squares * squares) @ k4]
            if self.pairwise:
                covariance += compute_gram_matrix(values, k2, Budget())
        np.fill_diagonal(covariance, cumulants[1])
        return cumulants, covariance

    def _compute_underflow_levels(self, region: int) -> Floats:
        """Return, in shape (4, 1), the magnitude below which each cumulant has lost precision to underflow."""
        scales = np.abs(self.fixed_cumulants).sum(axis=1)
        for group in self.groups:
            scales = scales + np.abs(group.sums[:4, region])
        return np.asarray(np.maximum(UNDERFLOW * scales, 1e-300)[:, None])

    def _propagate_errors(self, region: int) -> tuple[list[Integral], list[Integral]]:
        """Return [mean, variance, skewness, kurtosis] and [covariance, correlation], with first-order error bounds."""
        cumulants, covariance = self._compute_cumulants(region)
        errors, covariance_errors = np.zeros(cumulants.shape), np.zeros(covariance.shape)
        for group in self.groups:
            checkpoint()
            sums = group.get_weight_sums(region)
            errors += estimate_cumulant_errors(sums, group.moments)
            if group.moments.products is not None:
                covariance_errors += estimate_covariance_errors(sums, group.moments, group.moments.products)
        underflow = self._compute_underflow_levels(region)
        variance = np.where(cumulants[1] >= underflow[1], cumulants[1], np.inf)
        std = np.sqrt(variance)
        variance_error = errors[1] / variance
        skewness, kurtosis = compute_skewness_kurtosis(cumulants, underflow[2:])
        marginal = [
            Integral(cumulants[0], errors[0]),
            Integral(cumulants[1], errors[1]),
            Integral(skewness, errors[2] / variance / std + np.abs(skewness) * variance_error * 1.5),
            Integral(kurtosis, errors[3] / variance / variance + np.abs(kurtosis) * variance_error * 2),
        ]
        if not self.pairwise:
            return marginal, []
        checkpoint()
        np.fill_diagonal(covariance_errors, errors[1])
        correlation = covariance / std / std[:, None]
        correlation_errors = covariance_errors / std / std[:, None]
        correlation_errors += np.abs(correlation) * (variance_error + variance_error[:, None]) / 2
        return marginal, [Integral(covariance, covariance_errors), Integral(correlation, correlation_errors)]


def _bound_errors_without_cancellation(moments: KernelMoments) -> _RelativeErrors:
    """Add relative errors: three powers for a kurtosis, and at most a product and two powers for a correlation."""
    marginal_error = 3 * moments.relative_error
    if moments.products is None or moments.product_errors is None:
        return _RelativeErrors(marginal_error, 0.0)
    checkpoint()
    products = Integral(moments.products, moments.product_errors)
    pairwise_error = 2 * moments.relative_error + products.compute_relative_error()
    if pairwise_error > MAX_RELATIVE_ERROR:
        norms = np.sqrt(moments.powers[1])
        floor = RELATIVE_FLOOR * np.outer(norms, norms)
        pairwise_error = 2 * moments.relative_error + products.compute_relative_error(floor)
    return _RelativeErrors(marginal_error, pairwise_error)


def _compute_floored_error(integral: Integral) -> float:
    """Return the maximum relative error, ignoring NaN values. Apply `RELATIVE_FLOOR` only if it exceeds the limit."""
    checkpoint()
    is_defined = ~np.isnan(integral.value)
    defined = Integral(integral.value[is_defined], integral.error[is_defined])
    error = defined.compute_relative_error()
    if error <= MAX_RELATIVE_ERROR:
        return error
    return defined.compute_relative_error(RELATIVE_FLOOR * np.abs(defined.value).max())
