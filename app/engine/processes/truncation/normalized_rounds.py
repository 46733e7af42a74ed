"""Gamma rounds counted from a draw's first atom, so that the truncation error is small relative to each draw's total.

Let an atom of weight p arrive at an exponential time of rate p/θ. The first n rounds are the atoms that arrive by time
n. At a small mass, a draw's total is often so small that none does. This method instead conditions on the first
arrival time τ, the latent variable of James, Lijoi and Prünster (2009). With λ = ∫ θ^(−σ) dα and S = 1/(1 + τ):

- λ ((1 + τ)^σ − 1) / σ is a standard exponential variate E;
- the first atom has weight S θ · Gamma(1−σ), at a location with distribution ∝ θ^(−σ) dα;
- the other atoms form a generalized gamma process with scale S θ, of which n rounds are retained.

The decomposition is exact, and S is a common factor that cancels in the normalized weights.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats, Real
from app.engine.numerics.categorical import sample_categorical
from app.engine.numerics.special import log1p_ratio, power_integral
from app.engine.numerics.variates import get_log_weights, sample_bernoulli, sample_gamma_weights, sample_log_power_law
from app.engine.processes.sampling.atom_sources import AtomSource
from app.engine.processes.sampling.batch import Batch
from app.engine.processes.sampling.normalization import compute_softmax
from app.engine.processes.truncation.rounds import GammaRounds

# The step of the trapezoid rule in log E, which converges geometrically.
_LOG_STEP = 1 / 4
# With a discount, a draw's atom count is linear in E. Costs assume this value, exceeded with probability 0.25%.
_ARRIVAL_QUANTILE = 6


class NormalizedGammaRounds(GammaRounds):
    """The first atom to arrive, and `size` rounds of the process conditional on its arrival time.

    It drops fewer atoms than `GammaRounds`, so the inherited risk is an upper bound.
    """

    index_columns = ()
    has_density = False
    supports_normalization = True

    @cached_property
    def arrival_rate(self) -> float:
        """λ, the total rate of arrivals at time 0."""
        return self.base.mass * self.base.compute_mean(self.law.compute_amplitude)

    def compute_conditional_count(self, exponential: Real) -> Real:
        """Return the expected number of retained atoms after the first, given E = `exponential`."""
        discount = self.law.discount
        return (self.arrival_rate + discount * exponential) * power_integral(discount, math.log1p(self.size))

    def compute_log_scale_factor(self, exponential: Floats) -> Floats:
        """Return log S, given E = `exponential`."""
        ratio = exponential / self.arrival_rate
        return np.asarray(-ratio * log1p_ratio(self.law.discount * ratio))

    def compute_expected_atom_count(self) -> float:
        return float(1 + self.compute_conditional_count(1.0))

    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        """Return the exact lost fraction of the variance, or an upper bound for the mean.

        The bound, (n+1)^(σ−1) · max θ / min θ, also holds for the expected normalized weight of the dropped atoms.
        """
        if order == 2:
            return self._missing_variance_fraction
        scale = self.base.parameter_function
        return min(super().compute_missing_fraction(1, parameter) * (scale.maximum / scale.minimum), 1.0)

    @cached_property
    def _missing_variance_fraction(self) -> float:
        """1 − Var(kept) / Var(total), by the law of total variance given S."""
        law, base, rate = self.law, self.base, self.arrival_rate
        exponential = np.exp(np.arange(math.log(min(rate, 1)) - 40, 4, _LOG_STEP))
        probabilities = _LOG_STEP * exponential * np.exp(-exponential)
        log_factor = self.compute_log_scale_factor(exponential)

        def compute_centered_power(exponent: float) -> Floats:
            # S is near 1 for a large rate, and near 0 for a small one.
            values = np.expm1(exponent * log_factor) if rate > 1 else np.exp(exponent * log_factor)
            return np.asarray(values - probabilities @ values)

        # Means given S, centred and relative to the process's mean.
        others_mean = compute_centered_power(1 - law.discount)
        total_mean = others_mean + (1 - law.discount) / rate * compute_centered_power(1)
        dropped_mean = (self.size + 1.0) ** (law.discount - 1) * others_mean
        mean = base.mass * base.compute_mean(partial(law.cumulant, 1))
        variance = base.mass * base.compute_mean(partial(law.cumulant, 2))
        between = mean / variance * mean * (probabilities @ ((2 * total_mean - dropped_mean) * dropped_mean))
        within = (self.size + 1.0) ** (law.discount - 2) * (probabilities @ np.exp((2 - law.discount) * log_factor))
        return float(within + between)

    def make_source(self) -> AtomSource:
        return _NormalizedAtomSource(self)


@dataclass(frozen=True)
class _NormalizedAtomSource:
    """Samples at least one atom per draw, with `normalized_weights` computed before scaling by S."""

    method: NormalizedGammaRounds

    @property
    def candidate_count(self) -> float:
        return float(1 + self.method.compute_conditional_count(_ARRIVAL_QUANTILE))

    def sample(self, rng: Generator, draw_count: int, location_rng: Generator | None) -> list[Batch]:
        method, discount = self.method, self.method.law.discount
        exponential = rng.standard_exponential(draw_count)
        expected_counts: Floats = method.compute_conditional_count(exponential)
        atoms = Batch(1 + rng.poisson(expected_counts, draw_count), {})
        scale: Real = method.base.parameter_function.minimum
        if method.base.parameter_function.varies:
            locations, scale = self._sample_locations(rng, atoms.item_count)
            atoms = atoms.assign_columns(atoms=locations)
        # As in `make_tempered_observed_envelope`, a weight is θ · Gamma(1−σ) / s. The first atom has s = 1.
        log_divisors = sample_log_power_law(rng, discount, math.log1p(method.size), atoms.item_count)
        log_divisors[atoms.offsets[:-1]] = 0
        unscaled = sample_gamma_weights(rng, 1 - discount, np.log(scale) - log_divisors, atoms.item_count)
        log_weights = get_log_weights(unscaled)
        normalized_weights, _ = compute_softmax(atoms, log_weights)
        log_weights += method.compute_log_scale_factor(exponential).repeat(atoms.counts)
        return [
            atoms.assign_columns(
                weights=np.exp(log_weights), log_weights=log_weights, normalized_weights=normalized_weights
            )
        ]

    def _sample_locations(self, rng: Generator, count: int) -> tuple[Floats, Floats]:
        """Sample locations with distribution ∝ θ^(−σ) dα by rejection within cells, and return θ at each."""
        cells, law = self.method.base.cells, self.method.law
        max_amplitudes = law.compute_amplitude(cells.min_parameter)
        cell_index = sample_categorical(rng, cells.probabilities * max_amplitudes, count)
        locations, scale = cells.sample_locations(rng, cell_index)
        is_accepted = sample_bernoulli(rng, law.compute_amplitude(scale) / max_amplitudes[cell_index])
        rejected = np.flatnonzero(~is_accepted)
        if len(rejected):
            locations[:, rejected], scale[rejected] = self._sample_locations(rng, len(rejected))
        return locations, scale
