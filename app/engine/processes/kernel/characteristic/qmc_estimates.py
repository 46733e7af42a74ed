"""Estimates of a factor by quasi-Monte Carlo: from H × Q directly, or by importance sampling around each covariate."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from app.core.arrays import Array, Floats
from app.core.errors import UnsupportedError
from app.engine.numerics.sobol import (
    MAX_POINT_COUNT,
    MISSED_POINT_COUNT,
    REPLICATE_COUNT,
    average_replicates,
    iterate_sobol_points,
)
from app.engine.processes.base_measure.distributions import Independent
from app.engine.processes.kernel.characteristic.exponent_table import SPLINE_ERROR, Factor
from app.engine.processes.kernel.characteristic.integrand import CharacteristicIntegrand, estimate_mark_cost
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, RULE_COST, STEP_COST
from app.engine.processes.kernel.decay_rules import compute_decay_range, compute_min_length_scale
from app.engine.processes.kernel.integral import Integral, KernelMoments
from app.engine.processes.kernel.kernel_moments import compute_kernel_moments
from app.engine.processes.kernel.mark_rules import WeightedMarks
from app.engine.processes.kernel.multivariate.decay_cells import DecayCells
from app.engine.processes.kernel.multivariate.importance_sampling import TiltedProposal
from app.engine.processes.kernel.qmc_marks import sample_marks_qmc
from app.engine.processes.kernel.univariate.center_rules import estimate_node_rounding_error

# The range of the number of points per replicate in the first estimate.
MIN_POINT_COUNT = 16
_MAX_INITIAL_POINT_COUNT = 1024


@dataclass(frozen=True, eq=False)
class QmcEstimator:
    """Provides the randomized estimates of one factor, with t = ⟨u, K⟩ as a control variate."""

    integrand: CharacteristicIntegrand

    def make_methods(self) -> list[Iterator[Factor]]:
        """Return the applicable methods, each as a sequence of estimates that quadruples the sample size."""
        methods = [self._iterate_direct_estimates()]
        if isinstance(centers := self.integrand.kernel.centers, Independent):
            methods.append(self._iterate_importance_estimates(centers))
        return methods

    def _iterate_direct_estimates(self) -> Iterator[Factor]:
        integrand, kernel = self.integrand, self.integrand.kernel
        mark_cost = len(kernel) + estimate_mark_cost(len(integrand.u), len(integrand.table), len(kernel))
        for point_count in _iterate_point_counts(1e7 / (REPLICATE_COUNT * mark_cost)):
            sums = sum(
                np.concatenate([integrand.sum_over_marks(marks.sort_by_center()) for marks in replicates])
                for replicates in sample_marks_qmc(kernel, point_count, integrand.budget)
            )
            yield self._compute_factor(np.asarray(sums), MISSED_POINT_COUNT / (REPLICATE_COUNT * point_count))

    def _iterate_importance_estimates(self, centers: Independent) -> Iterator[Factor]:
        """Split the integrand by a partition of unity, so that the term of each covariate is bounded by its kernel."""
        integrand, kernel = self.integrand, self.integrand.kernel
        cells = DecayCells.from_kernel(kernel)
        kernel_means = self._kernel_moments.powers[0] if self._kernel_moments else 1
        contributions = integrand.covariate_weights * kernel_means + 1e-300
        # Each covariate gets a power of 2 points, in rough proportion to its contribution.
        allocation = 2 ** np.round(np.log2(contributions / contributions.mean() + 0.25))
        for base_count in _iterate_point_counts(4096 / len(kernel) ** 0.5 / centers.dimension):
            integrand.budget.require(len(kernel) * (2 * RULE_COST + 2 * STEP_COST) * centers.dimension)
            point_counts = np.minimum(base_count * allocation, MAX_POINT_COUNT).astype(int).tolist()
            sums = sum(
                integrand.sum_over_marks(marks, REPLICATE_COUNT, covariate_index)
                for covariate_index, point_count in enumerate(point_counts)
                for marks in self._sample_near_covariate(centers, cells, covariate_index, point_count)
            )
            yield self._compute_factor(np.asarray(sums), 0.0)

    def _sample_near_covariate(
        self, centers: Independent, cells: DecayCells, covariate_index: int, point_count: int
    ) -> Iterator[WeightedMarks]:
        """Yield chunks of importance-weighted marks. In each chunk the replicates are consecutive."""
        shape, budget = self.integrand.kernel.shape, self.integrand.budget
        point = self.integrand.kernel.covariates[:, covariate_index]
        budget.spend(3 * STEP_COST + 1000 * len(cells))
        proposal = TiltedProposal.from_point(centers, point, shape.compute_length_scale(cells.high[-1]), budget)
        log_kernels = shape.log_evaluate(proposal.mean_squares ** (shape.power / 2), cells.low[:, None])
        log_cell_means = np.maximum(logsumexp(log_kernels + proposal.log_masses, axis=1), -700)
        log_probabilities = np.log(cells.probabilities)
        # Allocate half of the points by a cell's contribution to E[K] and half by its probability, because the
        # contributions of wide kernels to t may cancel.
        log_mean = logsumexp(log_probabilities + log_cell_means)
        log_cell_weights = log_probabilities + np.logaddexp(-log_mean, -log_cell_means)
        log_integrand = logsumexp(log_cell_weights[:, None] + log_kernels, axis=0)
        chunk_size = min(4 * CHUNK_SIZE // max(len(point), len(cells)), CHUNK_SIZE // 4) // REPLICATE_COUNT
        for chunk in iterate_sobol_points(len(point) + 2, point_count, chunk_size, seed=covariate_index):
            uniforms = chunk.reshape(len(chunk), -1)
            sampled_centers, weights = proposal.sample_centers(log_integrand, uniforms[:-1], budget)
            budget.spend(STEP_COST + len(weights) * (20 + 8 * len(cells)))
            separations = shape.compute_separation(point[:, None], sampled_centers)
            log_proposal = log_cell_weights + shape.log_evaluate(separations[:, None], cells.low)
            cell_proposal = np.exp(log_proposal - np.maximum(log_proposal.max(axis=1, keepdims=True), -1e300))
            decays, decay_weights = cells.sample_decays(cell_proposal, uniforms[-1:].T)
            weights *= decay_weights[:, 0] / point_count
            # A negligible mark is moved onto the covariate, so that it does not widen the chunk's support.
            contributions = weights * shape.evaluate(separations, decays[:, 0])
            is_negligible = contributions <= 1e-30 * contributions.max()
            sampled_centers = np.where(is_negligible, point[:, None], sampled_centers)
            yield WeightedMarks(sampled_centers, decays[:, 0], np.where(is_negligible, 0, weights))

    def _compute_factor(self, sums: Array, missed_probability: float) -> Factor:
        """Combine the replicates into a factor.

        Args:
            sums: The result of `sum_over_marks`, with one row per replicate.
            missed_probability: A bound on the probability of a set of marks that contains no point.
        """
        integrand, kernel, slopes = self.integrand, self.integrand.kernel, self.integrand.table.slopes
        functions, t = sums[..., :-2], sums[..., -2:-1].real
        # s = ⟨|u|, K⟩ bounds |t|.
        sampled_s, sampled_s_error = average_replicates(sums[..., -1:].real)
        real, real_error = average_replicates(functions.real)
        imag, imag_sampling_error = average_replicates(functions.imag)
        real_missed, imag_missed, residual_missed = missed_probability * self._function_bounds
        imag_error = imag_sampling_error + imag_missed
        if moments := self._kernel_moments:
            # Each function is at most |t| in modulus, and within t²/2 of its tangent at 0, whose mean is known.
            means = moments.powers[0, :, None]
            mean_s = integrand.abs_u @ means
            mean_square_bound = (integrand.abs_u @ np.sqrt(moments.powers[1, :, None])) ** 2
            # A sampled E[s] that differs from the known one by more than their errors reveals missed marks.
            discrepancy = np.abs(sampled_s - mean_s) - sampled_s_error - moments.relative_error * mean_s
            bias_bound = 2 * np.maximum(discrepancy, 0)
            real_missed = np.minimum(real_missed + bias_bound, mean_square_bound)
            residual_missed = np.minimum(residual_missed + bias_bound, mean_square_bound)
            imag_error = imag_sampling_error + np.minimum(imag_missed + bias_bound, 2 * mean_s)
            residual, residual_error = average_replicates(functions.imag - slopes * t)
            controlled_error = residual_error + residual_missed + slopes * moments.relative_error * mean_s
            imag = np.where(controlled_error < imag_error, residual + slopes * (integrand.u @ means), imag)
            imag_error = np.minimum(controlled_error, imag_error)
        relative_rounding = SPLINE_ERROR
        if not missed_probability:
            relative_rounding += estimate_node_rounding_error(kernel.covariates, compute_min_length_scale(kernel))
        error = real_error + real_missed + 1j * imag_error + (1 + 1j) * relative_rounding * sampled_s
        return integrand.table.compute_factor(Integral(real + 1j * imag, error))

    @cached_property
    def _kernel_moments(self) -> KernelMoments | None:
        """E[Kₓʲ] for the control variate, or None if it cannot be computed to 10% with part of the budget."""
        with self.integrand.budget.attempt(0.4), suppress(UnsupportedError):
            moments = compute_kernel_moments(self.integrand.kernel, self.integrand.budget, pairwise=False)
            return moments if moments.relative_error < 0.1 else None
        return None

    @cached_property
    def _function_bounds(self) -> Floats:
        """The approximate maxima over all marks of |Re f|, |Im f| and |Im f − slope · t|: (3, arguments, functions)."""
        integrand, kernel, table = self.integrand, self.integrand.kernel, self.integrand.table
        # |t| is at most a few times the sum of u over a window of the largest length scale.
        max_length_scale = kernel.shape.compute_length_scale(compute_decay_range(kernel.decays)[0])
        window_stops = kernel.covariates[0].searchsorted(kernel.covariates[0] + max_length_scale, side="right")
        bounds = np.zeros((3, len(integrand.u), len(table)))
        for sign in (-1, 1):
            integrand.budget.spend(4 * integrand.u.size)
            cumulative = np.pad(np.maximum(sign * integrand.u, 0).cumsum(axis=1), ((0, 0), (1, 0)))
            max_window_sum = (cumulative[:, window_stops] - cumulative[:, :-1]).max(axis=1)
            extreme_t = sign * np.minimum(4 * max_window_sum, cumulative[:, -1])
            for fraction in np.linspace(0.125, 1, 8):
                integrand.budget.spend(estimate_mark_cost(len(integrand.u), len(table), 0))
                values = table.evaluate(fraction * extreme_t)
                residuals = values.imag - np.outer(fraction * extreme_t, table.slopes)
                bounds = np.maximum(bounds, np.abs([values.real, values.imag, residuals]))
        return bounds


def _iterate_point_counts(initial_count: float) -> Iterator[int]:
    """Yield numbers of points per replicate: a power of 2 near `initial_count`, then four times the previous."""
    point_count = 2 ** int(np.log2(np.clip(initial_count, MIN_POINT_COUNT, _MAX_INITIAL_POINT_COUNT)))
    while point_count <= MAX_POINT_COUNT:
        yield point_count
        point_count *= 4
