"""The Lévy density of the weights, integrated over locations: exact, and under a truncation method."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Real
from app.core.cost import Cost
from app.core.errors import LimitExceededError
from app.engine.processes.base_measure.measure import integrate_in_chunks
from app.engine.processes.truncation.method import TruncationMethod


class Densities(NamedTuple):
    """Densities at each weight. `approximate` is None for a method without a closed-form density."""

    exact: Floats
    approximate: Floats | None


def estimate_densities_cost(method: TruncationMethod, weight_count: int) -> Cost:
    """Estimate the cost of `compute_densities`."""
    node_count = len(method.base.parameter_rule.nodes)
    return Cost(work=3 * weight_count * node_count, memory=100 * weight_count, value_count=2 * weight_count)


def compute_densities(method: TruncationMethod, weights: Floats) -> Densities:
    """Evaluate the exact and the retained Lévy density at `weights`, shape (n_weights,).

    Raises:
        LimitExceededError: A density overflows float64.
    """
    base = method.base

    def integrate_over_locations(density: Callable[[Real, Real], Real]) -> Floats:
        with np.errstate(over="ignore"):
            mean_density = integrate_in_chunks(base.parameter_rule, partial(density, weights[:, None]), len(weights))
            values: Floats = base.mass * mean_density
        if np.isinf(values).any():
            index = values.argmax()
            raise LimitExceededError(
                f"weights/{index}", f"The density at weight {weights[index]:g} overflows float64. Give a larger weight."
            )
        return values

    exact = integrate_over_locations(method.law.density)
    if not method.has_density:
        return Densities(exact, None)
    return Densities(exact, integrate_over_locations(method.density) * method.compute_rank_factor(weights))
