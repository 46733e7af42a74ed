"""A partition of the weights into intervals, over each of which an intensity is nearly constant and has equal mass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Floats, Ints, Real
from app.engine.processes.sampling.intensity import Intensity, bound_from_three_points


@dataclass(frozen=True, eq=False)
class Slots:
    """Intervals of weight in descending order. Within a slot, the weight is linear in a fraction f from 0 to 1.

    Densities are computed from odds, which remain distinct where beta weights round to 1.

    Attributes:
        intensity: An intensity whose parameter is constant.
        edge_odds: The odds at the edges, shape (n_slots + 1,).
    """

    intensity: Intensity
    edge_odds: Floats

    @cached_property
    def edge_weights(self) -> Floats:
        """The weights at the edges, shape (n_slots + 1,). They do not increase, even by a rounding error."""
        return np.minimum.accumulate(self._convert_to_weights(self.edge_odds))

    def density(self, slot_index: Ints, fractions: Real) -> Floats:
        """Return the density in f at `fractions` of these slots, per unit of base mass."""
        start_odds, end_odds = self.edge_odds.take(slot_index), self.edge_odds.take(slot_index + 1)
        start_ratios, end_ratios = self._edge_ratios.take(slot_index), self._edge_ratios.take(slot_index + 1)
        start_terms, end_terms = start_ratios * (1 - fractions), end_ratios * fractions
        ratios = start_terms + end_terms
        weights = start_odds * start_terms + end_odds * end_terms
        # The Jacobian is |dw/df| / (dw/dx), where x is the log odds and dw/dx = w · ratio.
        jacobian = (start_odds - end_odds) * start_ratios / weights * (end_ratios / ratios)
        parameter = self.intensity.base.parameter_function.minimum
        return np.asarray(np.exp(self.intensity.log_density(weights / ratios, parameter)) * jacobian)

    def compute_density_bounds(self) -> tuple[Floats, Floats]:
        """Return lower and upper bounds on `density` in each slot, shape (n_slots,)."""
        slot_index = np.arange(len(self.edge_odds) - 1)
        return bound_from_three_points(*(self.density(slot_index, fraction) for fraction in (0, 0.5, 1)))

    @cached_property
    def _edge_ratios(self) -> Floats:
        """Weight over odds at the edges: 1 − w for a beta weight, and 1 for a gamma weight. It is linear in w."""
        return self._convert_to_weights(self.edge_odds) / self.edge_odds

    def _convert_to_weights(self, odds: Floats) -> Floats:
        return self.intensity.law.observation.convert_odds_to_weights(odds.copy())


def make_slots(intensity: Intensity, slot_count: int) -> Slots | None:
    """Return `slot_count` slots, or None if the parameter varies, the odds overflow, or the tails need more slots.

    Slots are allocated in proportion to mass, with additional ones where the density in w changes: one per unit of
    log density, and at least one per unit of log odds. These offset the gap between the density and its upper bound,
    which is largest in the tails.
    """
    parameter_function = intensity.base.parameter_function
    if parameter_function.varies or (support := intensity.find_support()) is None:
        return None
    min_x, max_x = support
    x = np.linspace(max_x, min_x, slot_count // 4)
    log_density = intensity.log_density(np.exp(x), parameter_function.minimum)
    log_jacobian = 2 * np.log(intensity.law.observation.convert_odds_to_weights(np.exp(x))) - x
    extra_slots = np.maximum(np.abs(np.diff(log_density - log_jacobian)), x[0] - x[1])
    if extra_slots.sum() > slot_count / 2:
        return None
    density = np.exp(log_density - log_density.max())
    masses = density[:-1] + density[1:]
    slots = extra_slots + (slot_count - extra_slots.sum()) * masses / masses.sum()
    return Slots(intensity, np.exp(np.interp(np.arange(slot_count + 1), np.append(0, slots.cumsum()), x)))
