"""Gamma rounds truncated at term H (Wang and Carin 2012)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import exprel, gammainc, gammaincc, gammaln

from app.core.arrays import Floats, Real
from app.engine.numerics.special import log_pochhammer
from app.engine.numerics.variates import sample_zero_truncated_poisson
from app.engine.processes.laws.envelope import Proposal
from app.engine.processes.sampling.atom_sources import AtomSource
from app.engine.processes.sampling.poisson_atoms import PoissonAtomSource
from app.engine.processes.truncation.envelopes import make_tempered_observed_envelope
from app.engine.processes.truncation.rounds import Component, GammaRounds

# The trapezoid rule in log(p/θ) converges geometrically. Dropped terms are negligible outside this range.
_LOG_STEP = 1 / 16
_NODES = np.exp(np.arange(-120, 6, _LOG_STEP))


@dataclass(frozen=True)
class GammaTerms(GammaRounds):
    """The terms h ≤ `term_count` of the first `size` rounds.

    Given an atom's weight p, its term h is Poisson(p/θ) conditional on being positive.
    """

    term_count: int

    @property
    def size_parameters(self) -> dict[str, float]:
        return super().size_parameters | {"terms": self.term_count}

    @cached_property
    def _dropped_atom_counts(self) -> Floats:
        """The expected number of atoms at each node that are in retained rounds but dropped terms, at θ = 1."""
        dropped_probability = gammainc(self.term_count + 1, _NODES) / -np.expm1(-_NODES)
        return np.asarray(_LOG_STEP * _NODES * super().density(_NODES, 1.0) * dropped_probability)

    def compute_expected_atom_count(self) -> float:
        dropped = self.base.compute_mean(self.law.compute_amplitude) * self._dropped_atom_counts.sum()
        return float(super().compute_expected_atom_count() - self.base.mass * dropped)

    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        dropped = self._dropped_atom_counts @ _NODES**order / self.law.cumulant(order, 1.0)
        return super().compute_missing_fraction(order, parameter) + dropped

    def compute_dropped_feature_count(self, observation_count: int, parameter: Real) -> Real:
        presence_probability = -np.expm1(-observation_count * np.multiply.outer(parameter, _NODES))
        in_dropped_terms = self.law.compute_amplitude(parameter) * (presence_probability @ self._dropped_atom_counts)
        return super().compute_dropped_feature_count(observation_count, parameter) + in_dropped_terms

    def density(self, weight: Real, parameter: Real) -> Real:
        x = np.maximum(weight / parameter, 1e-100)
        # P(1 ≤ h ≤ H), from the tail that avoids cancellation. For x < 1 it is already conditional on h ≥ 1.
        retained_probability = np.where(
            x < 1,
            1 - gammainc(self.term_count + 1, x) / (x * exprel(-x)),
            (gammaincc(self.term_count + 1, x) - np.exp(-x)),
        )
        return super().density(weight, parameter) * retained_probability / np.where(x < 1, 1, -np.expm1(-x))

    def compute_term_component(self, round_index: Real, term_index: Real, parameter: Real) -> Component:
        """Return term h of round k.

        It has θ^(−σ) Γ(h−σ) / (Γ(1−σ) h! (k+1)^(h−σ)) expected atoms, of weight Gamma(h−σ, scale θ/(k+1)).
        """
        shape = term_index - self.law.discount
        scale = parameter / (round_index + 1)
        log_coefficient = log_pochhammer(1 - self.law.discount, term_index - 1) - gammaln(term_index + 1)
        log_rate = log_coefficient - shape * np.log1p(round_index)
        rate = self.law.compute_amplitude(parameter) * np.exp(log_rate)
        return Component(rate, rate * shape * scale, rate * shape * (shape + 1) * scale**2)

    def make_source(self) -> AtomSource:
        all_terms = make_tempered_observed_envelope(self.law, self._get_observation_count)

        def propose(rng: Generator, count: int, scale: Real) -> Proposal:
            columns = all_terms.propose(rng, count, scale).columns
            term_index = sample_zero_truncated_poisson(rng, columns["weights"] / scale)
            return Proposal(columns | {"term_index": term_index}, term_index <= self.term_count)

        return PoissonAtomSource([replace(all_terms, propose=propose)], self.base)
