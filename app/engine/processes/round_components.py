"""The contribution of each round, or each term of a gamma round, to the diffuse mass (Wang and Carin 2012)."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats, Ints, Real
from app.core.cost import Cost
from app.engine.numerics.quadrature import QuadratureRule
from app.engine.processes.base_measure.measure import integrate_in_chunks
from app.engine.processes.truncation.gamma_terms import GammaTerms
from app.engine.processes.truncation.rounds import Component, Rounds


@dataclass(frozen=True, eq=False)
class Decomposition:
    """The components of the diffuse mass on one region.

    Attributes:
        round_index: The round k of Wang and Carin (2012) for each component, shape (n_components,).
        term_index: The term h of each component, or None if the components are entire rounds.
        components: Each component's expected atom count, mean and variance, as arrays of shape (n_components,).
        remainder_mean: The mean of the mass in all other components.
        remainder_variance: Its variance.
    """

    round_index: Ints
    term_index: Ints | None
    components: Component
    remainder_mean: float
    remainder_variance: float


def estimate_decomposition_cost(component_count: int, rule: QuadratureRule) -> Cost:
    """Estimate the cost of `compute_decomposition`."""
    work = 10 * component_count * len(rule.nodes)
    return Cost(work=work, memory=600 * component_count, value_count=5 * component_count)


def compute_decomposition(method: Rounds, rule: QuadratureRule) -> Decomposition:
    """Compute every component that `method` retains.

    Args:
        method: The rounds, and optionally terms, to list.
        rule: The distribution of the parameter on the region, from `BaseMeasure.make_parameter_rule`.
    """
    mass, round_count = method.base.mass, int(method.size)
    round_index = method.first_round + np.arange(round_count)
    term_index = None
    if isinstance(method, GammaTerms):
        round_index = round_index.repeat(method.term_count)
        term_index = np.tile(np.arange(1, method.term_count + 1), round_count)

    def compute_components(parameter: Floats) -> Floats:
        if isinstance(method, GammaTerms) and term_index is not None:
            return np.stack(method.compute_term_component(round_index[:, None], term_index[:, None], parameter))
        return np.stack(method.compute_component(round_index[:, None], parameter))

    def compute_remainder(order: int) -> float:
        def compute_missing_cumulant(parameter: Floats) -> Real:
            return method.compute_missing_fraction(order, parameter) * method.law.cumulant(order, parameter)

        return mass * float(integrate_in_chunks(rule, compute_missing_cumulant, values_per_node=16))

    # An empty region has no nodes, and its integral is the scalar 0.
    totals = np.zeros((3, len(round_index)))
    totals += mass * integrate_in_chunks(rule, compute_components, values_per_node=len(round_index))
    return Decomposition(round_index, term_index, Component(*totals), compute_remainder(1), compute_remainder(2))
