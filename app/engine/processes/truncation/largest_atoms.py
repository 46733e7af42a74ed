"""Method `ranked` with an atom count: the N largest atoms.

Let Λ(w) be the expected number of atoms above w. Then Λ at the Nth largest weight is Gamma(N) (Ferguson and Klass
1972). Given that weight, the N − 1 larger atoms are independent, and the smaller ones are a Poisson process.
"""

import math
from functools import cached_property, partial

import numpy as np
from scipy.special import gammaincc

from app.core.arrays import Floats, Real
from app.core.chunks import iterate_chunks
from app.core.errors import LimitExceededError
from app.engine.numerics.special import log_gamma_kernel
from app.engine.processes.sampling.atom_sources import AtomSource
from app.engine.processes.sampling.intensity import Intensity
from app.engine.processes.sampling.poisson_atoms import PoissonAtomSource
from app.engine.processes.sampling.ranked_atoms import LargestAtomSource
from app.engine.processes.truncation.envelopes import make_threshold_atom_source, select_interval_envelopes
from app.engine.processes.truncation.method import SizeRange, TruncationMethod
from app.engine.processes.truncation.tail_measure import TailMeasure

# Above this count, float64 cannot resolve the distribution of the Nth weight well enough for the diagnostics.
MAX_RANKED_ATOM_COUNT = 10**9


class LargestAtoms(TruncationMethod):
    """The `size` largest atoms, sorted by descending weight. Each diagnostic is an integral over the last weight."""

    name = "ranked"
    size_range = SizeRange("atom_count", 1, MAX_RANKED_ATOM_COUNT, is_integer=True)
    is_ordered = True
    has_fixed_count = True
    supports_normalization = True

    def validate_size(self) -> None:
        if self.size > MAX_RANKED_ATOM_COUNT:
            raise LimitExceededError(
                "atom_count",
                f"atom_count is {self.size:,.0f}, and method ranked keeps at most {MAX_RANKED_ATOM_COUNT:,} atoms. "
                "Give fewer.",
                {"atom_count": MAX_RANKED_ATOM_COUNT},
            )

    @property
    def _sufficient_mean(self) -> float:
        """A Poisson mean for which P(count < N) < 1e-21, which is below the resolution of a float64 uniform."""
        return (math.sqrt(self.size) + 7) ** 2

    @cached_property
    def _tail(self) -> TailMeasure:
        min_count = max(math.sqrt(self.size) - 20, 0) ** 2
        return TailMeasure.from_count_range(self.law, self.base, min_count, self._sufficient_mean)

    @cached_property
    def _last_atom_probabilities(self) -> Floats:
        """The distribution of the Nth largest atom over the nodes of `_tail`."""
        tail = self._tail
        gamma_density = np.exp(log_gamma_kernel(self.size, tail.counts) - np.log(tail.counts))
        return np.asarray(gamma_density * tail.density * tail.rule.weights)

    @cached_property
    def _missing_fractions(self) -> tuple[float, float]:
        """The lost fractions of the mean and variance. The lost variance is Var(dropped) + 2 Cov(kept, dropped)."""
        tail, probabilities, count = self._tail, self._last_atom_probabilities, self.size
        weights = self.law.convert_hazards_to_weights(np.exp(tail.rule.nodes))
        mean = self.base.mass * self.base.compute_mean(partial(self.law.cumulant, 1))
        variance = self.base.mass * self.base.compute_mean(partial(self.law.cumulant, 2))
        mass_below, mass_above = tail.sum_below(weights, 1), tail.sum_above(weights)

        # If the process has fewer than N atoms, nothing is dropped.
        shortfall_probability = gammaincc(count, tail.first_edge_count)
        shortfall_mass = mean * gammaincc(count - 1, tail.first_edge_count)
        dropped_mean = np.vdot(probabilities, mass_below)
        kept_mean = np.vdot(probabilities, mass_above) + shortfall_probability * mean

        # E[dropped | Nth weight] − E[dropped]. The two forms are equal, and the smaller terms cancel less.
        deviations = mass_below - dropped_mean if dropped_mean < kept_mean else kept_mean - mass_above
        conditional_kept_mean = weights + (count - 1) * (mass_above / tail.counts)
        dropped_variance = np.vdot(probabilities, tail.sum_below(weights**2, 2) + deviations**2)
        dropped_variance += shortfall_probability * dropped_mean**2
        covariance = np.vdot(probabilities, (conditional_kept_mean - kept_mean) * deviations)
        covariance += dropped_mean * (kept_mean * shortfall_probability - shortfall_mass)
        return min(float(dropped_mean / mean), 1), float(np.clip((dropped_variance + 2 * covariance) / variance, 0, 1))

    def compute_expected_atom_count(self) -> float:
        return float(self.size)

    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        """Return the fraction for the entire space, regardless of `parameter`: ranks are taken over all locations."""
        return self._missing_fractions[order - 1]

    def compute_risk(self, observation_count: int) -> float:
        presence_probability = -np.expm1(-observation_count * np.exp(self._tail.rule.nodes))
        dropped_feature_count = self._tail.sum_below(presence_probability, 1)
        return min(float(np.vdot(self._last_atom_probabilities, -np.expm1(-dropped_feature_count))), 1)

    def density(self, weight: Real, parameter: Real) -> Real:
        return self.law.density(weight, parameter)

    def compute_rank_factor(self, weights: Floats) -> Real:
        """Return P(Poisson(Λ(w)) < N), the probability that an atom of weight w is retained."""
        log_hazards = np.log(self.law.compute_hazard(weights))
        counts = [self._tail.count_above(log_hazards[chunk]) for chunk in iterate_chunks(len(weights), 4096)]
        return gammaincc(self.size, np.concatenate(counts))

    def make_source(self) -> AtomSource:
        upper_threshold = self._tail.invert_count(self.size + 2.5 * math.sqrt(self.size) + 2)
        lower_threshold = self._tail.invert_count(self._sufficient_mean)
        upper = make_threshold_atom_source(self.law, self.base, upper_threshold)
        lower = None
        if lower_threshold < upper_threshold:
            envelopes = select_interval_envelopes(self.law, self.base, lower_threshold, upper_threshold)
            lower = PoissonAtomSource(envelopes, self.base)
        intensity = None
        # With a negative discount, the process may have too few atoms to reach that mean.
        if self._tail.count_above(np.array([lower_threshold]))[0] > self._sufficient_mean - 1:
            intensity = Intensity(self.law, self.base, min_hazard=math.exp(lower_threshold))
        return LargestAtomSource(int(self.size), upper, lower, intensity)
