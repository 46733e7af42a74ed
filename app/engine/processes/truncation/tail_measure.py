"""The tail Lévy measure Λ of an entire process as a function of x = log(hazard), by spectral integration."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial.legendre import legint, legvander

from app.core.arrays import Array, Floats, Real
from app.engine.numerics.quadrature import QuadratureRule, make_legendre_rule
from app.engine.numerics.special import TINY, log1p_ratio, power_integral
from app.engine.processes.base_measure.measure import BaseMeasure, integrate_in_chunks
from app.engine.processes.laws.law import Law

_ORDER = 16
# The maximum changes within a panel in x, in the log density and in the square root of Λ.
_MAX_PANEL_WIDTH, _MAX_LOG_DENSITY_CHANGE, _MAX_SQRT_COUNT_CHANGE = 1.5, 4.0, 0.7
# This far below the smallest log hazard scale the density is a power law, and 1e9 · hazard is negligible.
_POWER_LAW_DEPTH = 56
# Atoms below this log hazard contribute nothing that float64 can represent.
_MIN_LOG_HAZARD = -650
_MAX_REFINEMENTS = 8


@dataclass(frozen=True, eq=False)
class TailMeasure:
    """The Lévy measure, integrated over locations, on Gauss–Legendre panels between `edges`.

    Arrays of node values have shape (n_panels, n_nodes). Below the first edge, the density is a power of the hazard.
    """

    law: Law
    base: BaseMeasure
    edges: Floats

    @classmethod
    def from_count_range(cls, law: Law, base: BaseMeasure, min_count: float, max_count: float) -> TailMeasure:
        """Build panels that are finest where Λ, the expected number of larger atoms, is in the given range."""
        discount = law.discount
        extremes = (base.parameter_function.minimum, base.parameter_function.maximum)
        scales = [law.compute_hazard_scale(parameter) for parameter in extremes]
        amplitude = max(law.cumulant(1, parameter) / law.compute_hazard_scale(parameter) for parameter in extremes)
        upper = math.log(max(scales) * (3 * (20 - discount) + math.log1p(base.mass * amplitude)))
        lower = math.log(min(*scales, 1)) - _POWER_LAW_DEPTH / max(1, -discount)
        tail = cls(law, base, _make_uniform_edges(lower, upper))._refine_panels(min_count, max_count)
        # With a negative discount Λ is bounded, and may never reach max_count.
        extended_lower = max(tail.invert_count(max_count), _MIN_LOG_HAZARD, lower + 40 / min(discount, -1e-9))
        if discount <= -1 or extended_lower >= lower:
            return tail
        edges = np.append(_make_uniform_edges(extended_lower, lower)[:-1], tail.edges)
        return cls(law, base, edges)._refine_panels(min_count, max_count)

    def _refine_panels(self, min_count: float, max_count: float) -> TailMeasure:
        tail = self
        for _ in range(_MAX_REFINEMENTS):
            variation = np.ptp(np.log(np.maximum(tail.density, 1e-290)), axis=1)
            sqrt_counts = np.sqrt(np.clip(tail._edge_counts, min_count, max_count))
            density_splits = variation / _MAX_LOG_DENSITY_CHANGE
            count_splits = -np.diff(sqrt_counts) / _MAX_SQRT_COUNT_CHANGE
            split_counts = np.ceil(np.maximum(density_splits, count_splits).clip(min=1))
            if split_counts.max() == 1:
                break
            ends = np.append(0, split_counts.cumsum())
            tail = TailMeasure(self.law, self.base, np.interp(np.arange(ends[-1] + 1), ends, tail.edges))
        return tail

    @cached_property
    def rule(self) -> QuadratureRule:
        return make_legendre_rule(self.edges[:-1], self.edges[1:], _ORDER)

    @cached_property
    def density(self) -> Floats:
        """The expected number of atoms per unit of x."""
        return self._evaluate_density(self.rule.nodes)

    def _evaluate_density(self, log_hazards: Floats) -> Floats:
        base = self.base
        if base.parameter_function.varies:
            rule = base.parameter_rule
        else:
            rule = QuadratureRule(np.array([base.parameter_function.minimum]), np.ones(1))
        hazards = np.exp(log_hazards[..., None])
        log_factor = log_hazards[..., None] + math.log(base.mass)

        def compute_density(parameter: Floats) -> Array:
            return np.asarray(np.exp(self.law.log_hazard_density(hazards, parameter) + log_factor))

        return np.asarray(integrate_in_chunks(rule, compute_density, log_hazards.size))

    @cached_property
    def _first_edge_density(self) -> float:
        return float(self._evaluate_density(self.edges[:1])[0])

    @cached_property
    def _edge_counts(self) -> Floats:
        return _compute_suffix_sums((self.density * self.rule.weights).sum(axis=1))

    @property
    def first_edge_count(self) -> float:
        """Λ at the first edge."""
        return float(self._edge_counts[0])

    @cached_property
    def counts(self) -> Floats:
        """Λ at each node."""
        return np.maximum(self.sum_above(1.0), TINY)

    def sum_above(self, values: Real) -> Floats:
        """Return the expected sum of a function over the atoms above each node, given its node `values`."""
        terms = values * self.density * self.rule.weights
        return np.asarray(_compute_suffix_sums(terms.sum(axis=1))[1:, None] + terms @ (1 - _get_integration_matrix().T))

    def sum_below(self, values: Floats, power: int) -> Floats:
        """Return the expected sum over the atoms below each node, for `values` ∝ hazard^power near 0."""
        terms = values * self.density * self.rule.weights
        first_edge_value = values[0, 0] * math.exp(power * (self.edges[0] - self.rule.nodes[0, 0]))
        power_law_sum = first_edge_value * self._first_edge_density / (power - self.law.discount)
        prefix_sums = np.append(power_law_sum, terms.sum(axis=1)[:-1]).cumsum()
        return np.asarray(prefix_sums[:, None] + terms @ _get_integration_matrix().T)

    def count_above(self, log_hazards: Floats) -> Floats:
        """Return Λ at arbitrary log hazards, shape (n_points,)."""
        clipped = np.clip(log_hazards, self.edges[0], self.edges[-1])
        panel_index = self.edges[1:].searchsorted(clipped)
        fractions = (clipped - self.edges[panel_index]) / np.diff(self.edges)[panel_index]
        node_counts = (self.density * self.rule.weights)[panel_index]
        partial_counts = (node_counts * (1 - _compute_partial_weights(fractions))).sum(axis=1)
        depth = np.maximum(self.edges[0] - log_hazards, 0)
        with np.errstate(over="ignore"):
            power_law_sum = self._first_edge_density * power_integral(self.law.discount, depth)
        return np.asarray(np.maximum(self._edge_counts[panel_index + 1] + partial_counts + power_law_sum, 0))

    def invert_count(self, count: float) -> float:
        """Return approximately the log hazard at which Λ equals `count`.

        If the process has fewer expected atoms in total, return a value below all of them.
        """
        discount, excess_count = self.law.discount, count - self.first_edge_count
        if excess_count <= 0:
            return float(np.interp(-count, -self.counts.ravel(), self.rule.nodes.ravel()))
        if self._first_edge_density <= -discount * excess_count * (1 + 1e-9):
            return float(self.edges[0] + 1000 / discount)
        depth = excess_count / self._first_edge_density
        return float(self.edges[0] - depth * log1p_ratio(discount * depth))


def _make_uniform_edges(low: float, high: float) -> Floats:
    return np.linspace(low, high, 1 + math.ceil((high - low) / _MAX_PANEL_WIDTH))


def _compute_suffix_sums(terms: Floats) -> Floats:
    return np.append(terms[::-1].cumsum()[::-1], 0)


def _compute_partial_weights(fractions: Floats) -> Floats:
    """Return the factors on a panel's Gauss weights that integrate its interpolant up to each point.

    Args:
        fractions: Positions within a panel, on [0, 1], shape (n_points,).

    Returns:
        Shape (n_points, n_nodes).
    """
    nodes = make_legendre_rule(-1.0, 1.0, _ORDER).nodes
    coefficients = (np.arange(_ORDER) + 0.5)[:, None] * legvander(nodes, _ORDER - 1).T
    return np.asarray(legvander(2 * fractions - 1, _ORDER) @ legint(coefficients, lbnd=-1))


@cache
def _get_integration_matrix() -> Floats:
    return _compute_partial_weights(make_legendre_rule(0.0, 1.0, _ORDER).nodes)
