"""Exact rejection samplers for the atoms that are observed, or that lie in an interval of hazards.

As a measure in the hazard t, a law with σ > −1 has the tempered stable part amplitude · y^(−1−σ) e^(−y) dy / Γ(1−σ),
where y = t / hazard_scale. This module has the envelopes of that part, and `Law.make_envelopes` adds any remainder.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import rgamma

from app.core.arrays import Real
from app.engine.numerics.special import power_integral
from app.engine.numerics.variates import (
    get_log_weights,
    make_weight_columns,
    sample_bernoulli,
    sample_gamma_weights,
    sample_log_power_law,
)
from app.engine.processes.base_measure.measure import BaseMeasure
from app.engine.processes.laws.envelope import Envelope, Proposal
from app.engine.processes.laws.law import Law
from app.engine.processes.sampling.intensity import Intensity
from app.engine.processes.sampling.poisson_atoms import PoissonAtomSource


def make_observed_atom_source(law: Law, base: BaseMeasure, observation_count: float) -> PoissonAtomSource:
    """Return a sampler of the atoms that occur in n observations: the Lévy measure times 1 − e^(−nt)."""
    tempered = [make_tempered_observed_envelope(law, lambda _: observation_count)]
    retention = partial(_compute_presence_probability, observation_count)
    envelopes = law.make_envelopes(tempered, retention, observation_count)
    return make_observed_source_from_envelopes(law, base, envelopes, lambda _: observation_count)


def make_observed_source_from_envelopes(
    law: Law, base: BaseMeasure, envelopes: list[Envelope], get_observation_count: Callable[[Real], Real]
) -> PoissonAtomSource:
    """Pair the envelopes of the atoms in n = get_observation_count(parameter) observations with their intensity."""

    def compute_retention(hazards: Real, parameter: Real) -> Real:
        return _compute_presence_probability(get_observation_count(parameter), hazards)

    intensity = Intensity(law, base, compute_retention)
    return PoissonAtomSource(envelopes, base, intensity)


def _compute_presence_probability(observation_count: Real, hazards: Real) -> Real:
    return -np.expm1(-observation_count * hazards)


def make_threshold_atom_source(law: Law, base: BaseMeasure, log_hazard: float) -> PoissonAtomSource:
    """Return a sampler of the atoms whose log hazard exceeds `log_hazard`."""
    envelopes = select_interval_envelopes(law, base, log_hazard, math.inf)
    return PoissonAtomSource(envelopes, base, Intensity(law, base, min_hazard=math.exp(log_hazard)))


def make_interval_envelopes(law: Law, log_low: float, log_high: float) -> list[Envelope]:
    """Return envelopes of the atoms with `log_low` ≤ log hazard < `log_high`. The hazards may underflow."""
    low, high = math.exp(log_low), math.exp(log_high)
    tempered = [_make_power_law_envelope(law, log_low, log_high), _make_exponential_envelope(law, low, high)]
    # The lower bound is inclusive because a hazard above it may also have underflowed to 0.
    return law.make_envelopes(tempered, lambda hazards: (hazards >= low) & (hazards < high), np.inf)


def select_interval_envelopes(law: Law, base: BaseMeasure, log_low: float, log_high: float) -> list[Envelope]:
    """Return `make_interval_envelopes` or a single exponential envelope, whichever proposes fewer candidates.

    A law's default envelopes may propose atoms of every size, which is inefficient far in the upper tail.
    """
    default_envelopes = make_interval_envelopes(law, log_low, log_high)
    low = math.exp(log_low)
    parameter = base.parameter_function.minimum
    if base.parameter_function.varies or low == 0:
        return default_envelopes
    decay_rate = law.compute_tail_decay_rate(low, parameter)
    if decay_rate * low < 1:
        return default_envelopes
    log_density_at_low = law.log_hazard_density(low, parameter)
    rate = math.exp(log_density_at_low) / decay_rate

    def propose(rng: Generator, count: int, _: Real) -> Proposal:
        excess = rng.standard_exponential(count)
        hazards = low + excess / decay_rate
        keep = rng.random(count) < np.exp(law.log_hazard_density(hazards, parameter) - log_density_at_low + excess)
        keep &= hazards < math.exp(log_high)
        return Proposal({"weights": law.convert_hazards_to_weights(hazards)}, keep)

    default_rate = sum(envelope.rate(parameter) for envelope in default_envelopes)
    return [Envelope((lambda _: rate,), propose)] if rate < default_rate else default_envelopes


def make_tempered_observed_envelope(law: Law, get_observation_count: Callable[[Real], Real]) -> Envelope:
    """Return the tempered stable atoms in n = get_observation_count(parameter) observations, without thinning.

    With m = n · hazard_scale, e^(−y) (1 − e^(−my)) / y = ∫ e^(−sy) ds over [1, 1+m].
    So s has density ∝ s^(σ−1), and y is Gamma(1−σ) / s.
    """
    discount = law.discount

    def compute_log_upper(parameter: Real) -> Real:
        return np.log1p(get_observation_count(parameter) * law.compute_hazard_scale(parameter))

    def propose(rng: Generator, count: int, parameter: Real) -> Proposal:
        log_scale = sample_log_power_law(rng, discount, compute_log_upper(parameter), count)
        if discount == 0:
            hazards = rng.standard_exponential(count)
            hazards /= np.exp(log_scale, out=log_scale)
            hazards *= law.compute_hazard_scale(parameter)
            return Proposal({"weights": law.convert_hazards_to_weights(hazards)})
        np.subtract(np.log(law.compute_hazard_scale(parameter)), log_scale, out=log_scale)
        # A hazard that underflows equals its weight, so its logarithm is also the log weight.
        hazard_columns = sample_gamma_weights(rng, 1 - discount, log_scale, count)
        weights = law.convert_hazards_to_weights(hazard_columns["weights"])
        return Proposal(make_weight_columns(weights, lambda: get_log_weights(hazard_columns)))

    def compute_rate(parameter: Real) -> Real:
        return power_integral(discount, compute_log_upper(parameter))

    return Envelope((law.compute_amplitude, compute_rate), propose)


def _make_power_law_envelope(law: Law, log_low: float, log_high: float) -> Envelope:
    """Return the envelope y^(−1−σ) of the tempered stable atoms in an interval that have y < 1."""
    discount = law.discount

    def compute_log_range(parameter: Real) -> Real:
        return np.maximum(np.log(law.compute_hazard_scale(parameter)) - log_low, 0)

    def compute_rate(parameter: Real) -> Real:
        return rgamma(1 - discount) * power_integral(discount, compute_log_range(parameter))

    def propose(rng: Generator, count: int, parameter: Real) -> Proposal:
        hazard_scale = law.compute_hazard_scale(parameter)
        log_hazards = sample_log_power_law(rng, discount, compute_log_range(parameter), count)
        np.subtract(np.log(hazard_scale), log_hazards, out=log_hazards)
        hazards = np.exp(log_hazards)
        acceptance = hazards * (-1 / hazard_scale)
        keep = sample_bernoulli(rng, np.exp(acceptance, out=acceptance))
        if log_high < math.inf:
            keep &= log_hazards < log_high
        return Proposal(make_weight_columns(law.convert_hazards_to_weights(hazards), lambda: log_hazards), keep)

    return Envelope((law.compute_amplitude, compute_rate), propose)


def _make_exponential_envelope(law: Law, low: float, high: float) -> Envelope:
    """Return an exponential envelope of the tempered stable atoms in an interval that have y > 1."""
    discount = law.discount

    def compute_lower_bound(parameter: Real) -> Real:
        return np.maximum(low / law.compute_hazard_scale(parameter), 1)

    def compute_rate(parameter: Real) -> Real:
        lower = compute_lower_bound(parameter)
        return rgamma(1 - discount) * lower ** (-1 - discount) * np.exp(-lower)

    def propose(rng: Generator, count: int, parameter: Real) -> Proposal:
        lower = compute_lower_bound(parameter)
        y = lower + rng.standard_exponential(count)
        hazards = y * law.compute_hazard_scale(parameter)
        keep = (rng.random(count) < (lower / y) ** (1 + discount)) & (hazards < high)
        return Proposal({"weights": law.convert_hazards_to_weights(hazards)}, keep)

    return Envelope((law.compute_amplitude, compute_rate), propose)
