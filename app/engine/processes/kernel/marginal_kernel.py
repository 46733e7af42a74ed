"""The marginal kernel E[K | x*]: the kernel averaged over the decay, as a function of the separation d^power."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats
from app.core.budget import Budget
from app.engine.numerics.quadrature import QuadratureRule
from app.engine.processes.kernel.decay_rules import compute_max_separation, make_decay_rule
from app.engine.processes.kernel.integral import UNDERFLOW
from app.engine.processes.kernel.kernel import Kernel
from app.engine.processes.kernel.mark_rules import get_continuous_box_decays, sum_weighted_powers

# The cost of interpolating four powers from a table, in kernel evaluations.
TABLE_LOOKUP_COST = 7
_TABLE_STEP_COUNT = 32768


@dataclass(frozen=True, eq=False)
class MarginalKernel:
    """A kernel with a quadrature rule for its decay.

    Attributes:
        decays: The rule for Q. It is empty for a box with a continuous decay, whose marginal is P(ψ ≤ 1/d).
        relative_error: The error bound of that rule.
    """

    kernel: Kernel
    decays: QuadratureRule
    relative_error: float

    @classmethod
    def from_kernel(cls, kernel: Kernel, budget: Budget) -> MarginalKernel:
        """Construct the rule for the decays of `kernel`."""
        if get_continuous_box_decays(kernel):
            return cls(kernel, QuadratureRule(np.empty(0), np.empty(0)), 0.0)
        return cls(kernel, *make_decay_rule(kernel, budget))

    @property
    def cost(self) -> float:
        """The cost of one value at a given separation, in kernel evaluations."""
        node_count = len(self.decays.nodes)
        if self.kernel.shape.is_smooth or node_count == 1:
            return node_count
        # A box takes a binary search among discrete decays, or the CDF of continuous ones.
        return 8 if node_count else 30

    @property
    def evaluation_cost(self) -> float:
        """`cost` plus that of computing the separation."""
        return self.kernel.evaluation_cost - 1 + self.cost

    def evaluate(self, separation: Floats) -> Floats:
        """Return E[K] over the decay, in the shape of `separation`."""
        return sum((weight * values for weight, values in self._iterate_terms(separation)), np.zeros(separation.shape))

    def sum_powers(self, separation: Floats, weights: Floats) -> Floats:
        """Return E[Kʲ] @ `weights` for j = 1..4, in shape (4, rows), for `separation` of shape (rows, centres)."""
        terms = self._iterate_terms(separation)
        if not self.kernel.shape.is_smooth:
            _, means = next(terms)
            return np.stack([means @ weights] * 4)
        return np.asarray(sum(weight * sum_weighted_powers(values, weights) for weight, values in terms))

    def _iterate_terms(self, separation: Floats) -> Iterator[tuple[float, Floats]]:
        """Yield the weights and values whose weighted sum is E[K]. A box has exactly one term."""
        shape = self.kernel.shape
        nodes, weights = self.decays
        if decays := get_continuous_box_decays(self.kernel):
            yield 1.0, decays.cdf(1 / np.maximum(separation, 1e-200))
        elif shape.is_smooth or len(nodes) == 1:
            for decay, weight in zip(nodes, weights, strict=True):
                yield weight, shape.evaluate(separation, decay)
        else:
            # ψ ≤ 1/d and ψd ≤ 1 can differ by rounding, so the kernel itself decides the largest candidate decay.
            max_decay = (1 + 1e-15) / np.maximum(separation, 1e-200)
            candidate = np.maximum(nodes.searchsorted(max_decay, side="right") - 1, 0)
            covering_count = candidate + (shape.evaluate(separation, nodes[candidate]) > 0)
            yield 1.0, np.append(0, weights.cumsum())[covering_count]


@dataclass(frozen=True, eq=False)
class TabulatedMarginalKernel(MarginalKernel):
    """A smooth marginal kernel with many decay nodes, interpolated linearly on a log-log scale.

    Attributes:
        log_values: log E[K] at the log separations `log_start` + i · `log_step`.
    """

    log_start: float
    log_step: float
    log_values: Floats

    @classmethod
    def from_marginal_kernel(cls, exact: MarginalKernel, budget: Budget) -> TabulatedMarginalKernel:
        """Tabulate `exact` over all separations that its first four powers need."""
        min_separation = 1e-7 / max(exact.decays.nodes.max(), 1e-100)
        max_separation = max(8 * compute_max_separation(exact.kernel), 2 * min_separation)
        log_start, log_stop = np.log(min_separation), np.log(max_separation)
        budget.spend(2 * _TABLE_STEP_COUNT * exact.cost)
        log_values = np.log(exact.evaluate(np.exp(np.linspace(log_start, log_stop, _TABLE_STEP_COUNT + 1))) + 1e-300)
        # The error of linear interpolation is an eighth of the second difference. The bound doubles that.
        second_differences = np.abs(np.diff(log_values, 2))[log_values[2:] > np.log(UNDERFLOW)]
        error = 1e-6 + second_differences.max(initial=0) / 4
        log_step = (log_stop - log_start) / _TABLE_STEP_COUNT
        return cls(exact.kernel, exact.decays, exact.relative_error + error, log_start, log_step, log_values)

    @property
    def cost(self) -> float:
        return TABLE_LOOKUP_COST

    def evaluate(self, separation: Floats) -> Floats:
        return self._interpolate_table(self._compute_positions(separation))

    def sum_powers(self, separation: Floats, weights: Floats) -> Floats:
        positions = self._compute_positions(separation)
        # Kʲ is the kernel at j times the separation.
        return np.stack([self._interpolate_table(positions + np.log(j) / self.log_step) @ weights for j in range(1, 5)])

    def _compute_positions(self, separation: Floats) -> Floats:
        """Return fractional indices into `log_values`."""
        return np.asarray((np.log(separation + 1e-300) - self.log_start) / self.log_step)

    def _interpolate_table(self, positions: Floats) -> Floats:
        positions = positions.clip(0, _TABLE_STEP_COUNT - 1)
        indices = positions.astype(np.int64)
        left, right = self.log_values.take(indices), self.log_values[1:].take(indices)
        return np.asarray(np.exp(left + (right - left) * (positions - indices)))
