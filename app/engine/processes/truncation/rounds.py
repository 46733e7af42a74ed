"""The decomposition of Wang and Carin (2012), truncated after n rounds.

Given its weight, an atom's round is geometric, so the first n rounds retain it with probability
1 − e^(−n · round_hazard). Weights are sampled directly from the retained density, and round indices only on request.
"""

from abc import abstractmethod
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats, Ints, Real
from app.engine.numerics.special import power_integral
from app.engine.numerics.variates import sample_truncated_geometric
from app.engine.processes.laws.ibp_rates import compute_expected_new_feature_count, compute_new_feature_rate
from app.engine.processes.sampling.atom_sources import AtomSource
from app.engine.processes.truncation.envelopes import (
    make_observed_atom_source,
    make_observed_source_from_envelopes,
    make_tempered_observed_envelope,
)
from app.engine.processes.truncation.method import ROUND_COUNT_RANGE, TruncationMethod


class Component(NamedTuple):
    """The expected atom count (`rate`) of one round or term, and the mean and variance of its mass."""

    rate: Real
    mean: Real
    variance: Real


class Rounds(TruncationMethod):
    """The first `size` rounds."""

    name = "rounds"
    size_range = ROUND_COUNT_RANGE
    # The index k of the first round, as Wang and Carin (2012) number them.
    first_round: ClassVar[int]

    @abstractmethod
    def compute_round_hazard(self, weight: Real, parameter: Real) -> Real:
        """Return −log P(an atom of this weight is not in round k | it is in no earlier round)."""

    @abstractmethod
    def compute_component(self, round_index: Real, parameter: Real) -> Component:
        """Return the component of round k = `round_index`, where the first round is `first_round`."""

    def density(self, weight: Real, parameter: Real) -> Real:
        retention = -np.expm1(-self.size * self.compute_round_hazard(weight, parameter))
        return self.law.density(weight, parameter) * retention

    def sample_round_index(self, rng: Generator, weights: Floats, parameter: Real) -> Ints:
        """Sample the round of each retained atom, given `weights`, shape (n_atoms,)."""
        hazard = np.minimum(self.compute_round_hazard(weights, parameter), 1e3)
        return self.first_round + sample_truncated_geometric(rng, hazard, int(self.size))


class BetaRounds(Rounds):
    """Round k consists of the atoms that first occur in observation k.

    The dropped atoms form a beta process of mass γ r_n and strength b + n.
    """

    index_columns = ("round_index",)
    first_round = 0

    def compute_round_hazard(self, weight: Real, parameter: Real) -> Real:
        return self.law.compute_hazard(weight)

    def compute_expected_atom_count(self) -> float:
        return self.base.mass * self.base.compute_mean(partial(self.law.compute_feature_count, self.size))

    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        cumulant_ratio = self.law.cumulant(order, parameter + self.size) / self.law.cumulant(order, parameter)
        return compute_new_feature_rate(self.law.discount, parameter, self.size) * cumulant_ratio

    def compute_dropped_feature_count(self, observation_count: int, parameter: Real) -> Real:
        return compute_expected_new_feature_count(self.law.discount, parameter, self.size, observation_count)

    def compute_component(self, round_index: Real, parameter: Real) -> Component:
        """Return round k, which has r_k expected atoms of weight Beta(1−σ, b + k)."""
        rate = compute_new_feature_rate(self.law.discount, parameter, round_index)
        # Moment j of that beta distribution equals cumulant j + 1 of the law with strength b + k.
        first_moment = self.law.cumulant(2, parameter + round_index)
        second_moment = self.law.cumulant(3, parameter + round_index)
        return Component(rate, rate * first_moment, rate * second_moment)

    def make_source(self) -> AtomSource:
        return make_observed_atom_source(self.law, self.base, self.size)


class TemperedRounds(Rounds):
    """Rounds of a law that equals its tempered stable part, with hazard scale θ.

    The dropped atoms form a process of the same law with scale θ/(n+1).
    """

    index_columns: ClassVar[tuple[str, ...]] = ("round_index",)
    first_round = 1

    def _get_observation_count(self, parameter: Real) -> Real:
        """Return n/θ, the number of observations that contain exactly the retained atoms."""
        return self.size / self.law.compute_hazard_scale(parameter)

    def compute_round_hazard(self, weight: Real, parameter: Real) -> Real:
        return weight / self.law.compute_hazard_scale(parameter)

    def compute_expected_atom_count(self) -> float:
        return self.base.mass * self.base.compute_mean(
            lambda parameter: self.law.compute_feature_count(self._get_observation_count(parameter), parameter)
        )

    def compute_missing_fraction(self, order: int, parameter: Real) -> Real:
        """Return (n+1)^(σ−j) at j = `order`."""
        return (self.size + 1.0) ** (self.law.discount - order)

    def compute_dropped_feature_count(self, observation_count: int, parameter: Real) -> Real:
        scale_divisor = self.size + 1.0
        feature_count = self.law.compute_feature_count(observation_count / scale_divisor, parameter)
        return scale_divisor**self.law.discount * feature_count

    def compute_component(self, round_index: Real, parameter: Real) -> Component:
        """Return the difference between the processes with scales θ/k and θ/(k+1)."""
        law, discount = self.law, self.law.discount
        log_scale_ratio = np.log1p(1 / round_index)

        def compute_cumulant(order: int) -> Real:
            exponent = float(discount - order)
            fraction = round_index**exponent * -np.expm1(exponent * log_scale_ratio)
            return law.cumulant(order, parameter) * fraction

        rate = law.compute_amplitude(parameter) * (round_index**discount * power_integral(discount, log_scale_ratio))
        return Component(rate, compute_cumulant(1), compute_cumulant(2))

    def make_source(self) -> AtomSource:
        envelope = make_tempered_observed_envelope(self.law, self._get_observation_count)
        return make_observed_source_from_envelopes(self.law, self.base, [envelope], self._get_observation_count)


class GammaRounds(TemperedRounds):
    """Rounds of a generalized gamma process, which Wang and Carin (2012) divide further into terms."""

    index_columns: ClassVar[tuple[str, ...]] = ("round_index", "term_index")
