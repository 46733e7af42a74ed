"""The integrand of the characteristic function, f(⟨u, K⟩) for each tabulated f, and its weighted sums over marks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Array, Floats
from app.core.budget import Budget
from app.core.chunks import iterate_chunks
from app.engine.processes.kernel.characteristic.exponent_table import SPLINE_COST, ExponentTable
from app.engine.processes.kernel.cost_model import CHUNK_SIZE, STEP_COST
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.mark_rules import WeightedMarks


def estimate_mark_cost(argument_count: int, function_count: int, covariate_count: int) -> float:
    """Return the cost of the integrand at one mark, in kernel evaluations, excluding that of the kernel itself."""
    return argument_count * (SPLINE_COST * (1 + function_count / 3) + covariate_count / 40)


@dataclass(frozen=True, eq=False)
class CharacteristicIntegrand:
    """The integrand for `u` of shape (arguments, covariates). The covariates are sorted by their first coordinate."""

    kernel: Kernel
    u: Floats
    table: ExponentTable
    budget: Budget

    @classmethod
    def from_arguments(cls, kernel: Kernel, u: Floats, table: ExponentTable, budget: Budget) -> CharacteristicIntegrand:
        """Sort the covariates, and drop those at which every argument is 0, keeping at least one."""
        indices = np.flatnonzero(u.any(axis=0)) if u.any() else np.zeros(1, dtype=np.int64)
        indices = indices[kernel.covariates[0, indices].argsort()]
        return cls(kernel.select_covariates(indices), u[:, indices], table, budget)

    @cached_property
    def abs_u(self) -> Floats:
        return np.abs(self.u)

    @cached_property
    def covariate_weights(self) -> Floats:
        """wₓ: the maximum of |uₓ| over the arguments."""
        return np.asarray(self.abs_u.max(axis=0))

    def sum_over_marks(
        self, marks: WeightedMarks, replicate_count: int = 1, covariate_index: int | None = None
    ) -> Array:
        """Return weighted sums of the integrand.

        Args:
            replicate_count: The marks consist of this many consecutive blocks of equal size, summed separately.
            covariate_index: If given, multiply the integrand by wₓ Kₓ / ⟨w, K⟩ for this covariate x.

        Returns:
            Shape (replicates, arguments, functions + 2). The last two columns are t = ⟨u, K⟩ and ⟨|u|, K⟩.
        """
        argument_count, function_count = len(self.u), len(self.table)
        sums = np.zeros((replicate_count, argument_count, function_count + 2), dtype=complex)
        full_support = marks.find_support(self.kernel)
        elements_per_mark = argument_count * (function_count + 2) + (full_support.stop - full_support.start) // 2
        for chunk in iterate_chunks(len(marks), max(8, 2 * CHUNK_SIZE // elements_per_mark)):
            support, values = marks[chunk].evaluate_kernel(self.kernel, self.budget)
            weights = marks.weights[chunk]
            self.budget.spend(
                STEP_COST + len(weights) * estimate_mark_cost(argument_count, function_count, len(values))
            )
            if covariate_index is not None:
                weights = self._apply_partition_of_unity(weights, support, values, covariate_index)
            replicates = np.arange(chunk.start, chunk.stop) // (len(marks) // replicate_count)
            first, stop = replicates[0], replicates[-1] + 1
            replicate_weights = weights * (replicates == np.arange(first, stop)[:, None])
            t = self.u[:, support] @ values
            sums[first:stop, :, :-2] += (replicate_weights @ self.table.evaluate(t)).swapaxes(0, 1)
            sums[first:stop, :, -2] += replicate_weights @ t.T
            sums[first:stop, :, -1] += (replicate_weights @ values.T) @ self.abs_u[:, support].T
        return sums

    def _apply_partition_of_unity(
        self, weights: Floats, support: slice, values: Floats, covariate_index: int
    ) -> Floats:
        """Multiply `weights` by wₓ Kₓ / ⟨w, K⟩, where `values` is K at the covariates in `support`."""
        if not support.start <= covariate_index < support.stop:
            return np.zeros(len(weights))
        numerator = self.covariate_weights[covariate_index] * values[covariate_index - support.start]
        return np.asarray(weights * numerator / np.maximum(self.covariate_weights[support] @ values, 1e-300))
