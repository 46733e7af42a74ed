"""The characteristic function E[e^(j⟨u, B(A)⟩)] of a process on a region A, by the Lévy–Khintchine formula.

For a kernel beta process (Theorem 1 of Ren, Wang, Dunson and Carin 2011), the exponent and each fixed atom's factor are
those of the beta process at t = ⟨u, K⟩, averaged over the kernel's centre and decay.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.arrays import Array, Floats, Ints
from app.core.cost import Cost
from app.core.errors import LimitExceededError, UnsupportedError
from app.engine.numerics.quadrature import QuadratureRule
from app.engine.processes.base_measure.measure import CHECK_ORDER
from app.engine.processes.base_measure.regions import Regions
from app.engine.processes.kernel.characteristic.exponent_table import ExponentTable, make_argument_grid
from app.engine.processes.kernel.characteristic.product import compute_kernel_characteristic, estimate_min_work
from app.engine.processes.kernel.cost_model import VALUES_PER_WORK
from app.engine.processes.kernel.fixed_marks import FixedMarks
from app.engine.processes.kernel.integral import MAX_RELATIVE_ERROR
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.kernel_moments import estimate_expectation_memory
from app.engine.processes.process import Process


class CharacteristicValues(NamedTuple):
    """Complex `values`, shape (n_arguments,), and an estimate of their maximum absolute `error`."""

    values: Array
    error: float


@dataclass(frozen=True, eq=False)
class Characteristic:
    """A planned evaluation of the characteristic function.

    Attributes:
        process: The process.
        region: A single region.
        u: The arguments, shape (n_arguments, n_covariates) with a kernel and (n_arguments, 1) without.
    """

    process: Process
    region: Regions
    u: Floats

    def __post_init__(self) -> None:
        limit = self.process.law.max_frequency
        norms = np.abs(self.u).sum(axis=1)
        if norms.max() > limit:
            valid_arguments = (self.u if self.process.kernel else self.u[:, 0])[norms <= limit].tolist()
            raise LimitExceededError(
                f"u/{norms.argmax()}",
                f"|u|, summed over any covariates, is {norms.max():g} and the limit is {limit:g}. Leave this u out.",
                {"u": valid_arguments} if valid_arguments else None,
            )

    @cached_property
    def _rule(self) -> QuadratureRule:
        return self.process.base.make_parameter_rule(self.region)

    @cached_property
    def _fixed_indices(self) -> Ints:
        """The indices of the fixed atoms in the region."""
        return np.flatnonzero(self.region.contains(self.process.fixed.locations)[0])

    @cached_property
    def _distinct_atoms(self) -> tuple[Array, Ints, Ints]:
        """The distinct values of mass + j · parameter among those atoms, with inverse indices and counts."""
        fixed = self.process.fixed
        keys = (fixed.masses + 1j * fixed.parameters)[self._fixed_indices]
        return np.unique(keys, return_inverse=True, return_counts=True)

    @cached_property
    def _arguments(self) -> Floats:
        """The scalar arguments at which the functions of the process without its kernel are evaluated."""
        return make_argument_grid(self.u) if self.process.kernel else self.u[:, 0]

    @property
    def cost(self) -> Cost:
        """The estimated cost. For kernel averages this is the minimum work; their budget bounds the excess."""
        function_count = 1 + len(self._distinct_atoms[0])
        parameter_count = len(self._rule.nodes) + function_count - 1
        work = 2 * self.process.law.estimate_characteristic_work(self._arguments, parameter_count)
        memory = 100 * len(self._arguments) * function_count + 100 * len(self.process.fixed)
        if not (kernel := self.process.kernel):
            return Cost(work, 8e6 + memory, 2 * len(self.u))
        work += estimate_min_work(kernel, len(self.u), function_count, self._make_fixed_marks(kernel)) / VALUES_PER_WORK
        memory += 1600 * len(self.u) * (function_count + 2) + 64 * self.u.size
        return Cost(work, memory + estimate_expectation_memory(kernel, 0), 2 * len(self.u))

    def compute(self) -> CharacteristicValues:
        """Evaluate the characteristic function at every argument.

        Raises:
            UnsupportedError: The estimated error of a value exceeds `MAX_RELATIVE_ERROR`.
        """
        kernel = self.process.kernel
        values, integration_errors = self._compute_with_kernel(kernel) if kernel else self._compute_without_kernel()
        rounding_errors = self._estimate_rounding_error(values)
        errors = integration_errors + rounding_errors
        index = int(np.argmax(errors))
        error = float(errors[index])
        if not error <= MAX_RELATIVE_ERROR:  # The negated comparison also catches NaN.
            if rounding_errors[index] > integration_errors[index] or not kernel:
                cause = "float64 cannot represent its phase, which is u times the mean mass. Give a smaller u."
            else:
                cause = (
                    "the average over the kernels exceeds the work limit. Give fewer or smaller u, use fewer "
                    "covariates, or estimate the value from draws."
                )
            raise UnsupportedError(
                f"u/{index}", f"The value at this u cannot be computed to within {MAX_RELATIVE_ERROR:g}: {cause}"
            )
        is_closed_form = self.process.law.max_frequency == np.inf and not self.process.base.needs_quadrature
        return CharacteristicValues(values, 0.0 if is_closed_form and error < 1e-10 else error)

    def _compute_without_kernel(self) -> tuple[Array, Floats]:
        """Return the values, and their absolute differences from a coarser quadrature."""
        values = self._multiply_factors(self._tabulate_factors(self._rule, 1))
        coarse_rule = self.process.base.make_parameter_rule(self.region, CHECK_ORDER)
        return values, np.abs(values - self._multiply_factors(self._tabulate_factors(coarse_rule, 0)))

    def _compute_with_kernel(self, kernel: Kernel) -> tuple[Array, Floats]:
        _, distinct_index, counts = self._distinct_atoms
        factors = self._tabulate_factors(self._rule, refinement=1)
        table = ExponentTable.from_values(self._arguments, factors, self.process.base.mass, counts)
        return compute_kernel_characteristic(kernel, self.u, table, self._make_fixed_marks(kernel), 1 + distinct_index)

    def _make_fixed_marks(self, kernel: Kernel) -> FixedMarks:
        fixed, indices = self.process.fixed, self._fixed_indices
        return FixedMarks.from_atoms(kernel, fixed.centers[:, indices], fixed.decays[indices])

    def _tabulate_factors(self, rule: QuadratureRule, refinement: int) -> Array:
        """Tabulate the factors at each scalar argument t, shape (n_arguments, 1 + n_distinct_atoms).

        Column 0 is the Lévy exponent per unit of mass, divided by t. Each other column is a fixed atom's characteristic
        function minus 1.
        """
        law, t = self.process.law, self._arguments
        slope = law.compute_exponent_slope(t, rule, refinement)
        masses, parameters = self._distinct_atoms[0].real, self._distinct_atoms[0].imag
        return np.column_stack([slope, law.compute_fixed_characteristic(t, masses, parameters, refinement) - 1])

    def _multiply_factors(self, table: Array) -> Array:
        """Return exp(exponent) times the fixed atoms' factors, from the table of `_tabulate_factors`."""
        slope = table[:, 0] * self._arguments
        exponent = self.process.base.mass * (np.minimum(slope.real, 0) + 1j * slope.imag)
        return np.asarray(np.exp(exponent) * np.prod((1 + table[:, 1:]) ** self._distinct_atoms[2], axis=1))

    def _estimate_rounding_error(self, values: Array) -> Floats:
        """Bound the rounding error. The phase is about u times the mean mass, and has 16 significant digits."""
        process, phase = self.process, np.full(len(self.u), float(len(self.process.fixed)))
        # Kernel averages include their own rounding error, based on the kernel-weighted mass.
        if not process.kernel:
            mean = process.base.mass * self._rule.weights @ process.law.cumulant(1, self._rule.nodes)
            mean += process.law.compute_fixed_cumulants(process.fixed.masses, process.fixed.parameters)[0].sum()
            phase += np.abs(self.u[:, 0]) * mean
        return np.asarray(np.abs(values) * np.minimum(1e-15 * phase, 2) + 1e-14)
