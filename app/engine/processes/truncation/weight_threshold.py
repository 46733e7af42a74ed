"""Method `ranked` with a threshold: every atom whose weight exceeds ε, sorted by descending weight."""

import math

import numpy as np

from app.core.arrays import Real
from app.core.limits import MAX_MAGNITUDE, MIN_MAGNITUDE
from app.engine.numerics.quadrature import QuadratureRule, make_legendre_rule
from app.engine.processes.sampling.atom_sources import AtomSource
from app.engine.processes.sampling.ranked_atoms import ThresholdAtomSource
from app.engine.processes.truncation.envelopes import make_threshold_atom_source
from app.engine.processes.truncation.method import SizeRange, TruncationMethod

# Panels are graded towards the threshold, where a steep density has nearly all of its integral.
_THRESHOLD_OFFSETS = np.concatenate([sign * 2.0 ** np.arange(-16, 1) for sign in (-1, 1)])
_PEAK_Z_SCORES = np.arange(-10, 11, 2.0)
# Below e^(−30) times the smallest relevant scale, the density is a power law.
_POWER_LAW_DEPTH = 30


class WeightThreshold(TruncationMethod):
    """The atoms with weight above `size`.

    Expected counts are incomplete beta and gamma functions of negative shape, which SciPy lacks, so they are computed
    by quadrature.
    """

    name = "ranked"
    size_range = SizeRange("threshold", MAX_MAGNITUDE, MIN_MAGNITUDE, is_integer=False)
    is_ordered = True

    @property
    def _min_hazard(self) -> float:
        return float(self.law.compute_hazard(self.size))

    def compute_expected_atom_count(self) -> float:
        def compute_count(parameter: Real) -> Real:
            max_hazard = self._min_hazard + self.law.compute_hazard_scale(parameter) * 3 * (20 - self.law.discount)
            return self._make_hazard_rule(np.log(self._min_hazard), np.log(max_hazard), parameter).weights.sum(axis=-1)

        return self.base.mass * self.base.compute_mean(compute_count)

    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        return self.law.compute_cumulant_fraction_below(order, self.size, parameter)

    def compute_dropped_feature_count(self, observation_count: int, parameter: Real) -> Real:
        shape = 1 - self.law.discount
        max_scale = min(1 / observation_count, 1 / shape, self._min_hazard)
        scale = np.minimum(self.law.compute_hazard_scale(parameter), max_scale)
        log_start = np.log(scale) - _POWER_LAW_DEPTH
        hazards, atom_counts = self._make_hazard_rule(log_start, np.log(self._min_hazard), parameter)
        # Below the start, the integrand is M t ν(t) with ν(t) ∝ t^(−1−σ), which has a closed-form integral.
        log_start_density = self.law.log_hazard_density(np.exp(log_start), parameter)
        power_law_count = observation_count / shape * np.exp(log_start_density + 2 * log_start)
        return power_law_count + (atom_counts * -np.expm1(-observation_count * hazards)).sum(axis=-1)

    def _make_hazard_rule(self, log_start: Real, log_end: Real, parameter: Real) -> QuadratureRule:
        """Return a rule for the Lévy measure between two log hazards, along a new last axis.

        The nodes are hazards, and the weights are expected atom counts per unit of mass.
        """
        log_start, log_end, parameter = (
            array[..., None] for array in np.broadcast_arrays(log_start, log_end, parameter)
        )
        # A large shape gives a sharp peak, which is approximately normal in the logit of a beta weight.
        shape = max(1 - self.law.discount, 1)
        scale = np.minimum(self.law.compute_hazard_scale(parameter), 1)
        peak_logits = np.log(shape * scale) + _PEAK_Z_SCORES * np.sqrt(1 / shape + scale)
        peak_edges = np.log(np.logaddexp(0, peak_logits))
        regular_edges = np.arange(log_start.min(), log_end.max() + 1.5, 1.5)
        shared_edges = np.append(regular_edges, np.log(self._min_hazard) + _THRESHOLD_OFFSETS) + 0 * parameter
        edges = np.sort(np.clip(np.concatenate([shared_edges, peak_edges], axis=-1), log_start, log_end))
        panel_rule = make_legendre_rule(edges[..., :-1], edges[..., 1:], 12)
        log_hazards, weights = (array.reshape(*edges.shape[:-1], -1) for array in panel_rule)
        hazards = np.exp(log_hazards)
        return QuadratureRule(hazards, weights * np.exp(self.law.log_hazard_density(hazards, parameter) + log_hazards))

    def density(self, weight: Real, parameter: Real) -> Real:
        return self.law.density(np.maximum(weight, self.size), parameter) * (weight > self.size)

    def make_source(self) -> AtomSource:
        return ThresholdAtomSource(make_threshold_atom_source(self.law, self.base, math.log(self._min_hazard)))


class BoundedWeightThreshold(WeightThreshold):
    """`WeightThreshold` for a law whose weights are below 1."""

    size_range = SizeRange("threshold", 1 - 2**-53, MIN_MAGNITUDE, is_integer=False)
