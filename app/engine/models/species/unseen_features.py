"""The random measure of the features that a sample does not contain, and its expectations under further sampling.

Parameters are arrays of shape (draws,). Methods broadcast, so sizes of shape (sizes, 1) give (sizes, draws).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from app.core.arrays import Bools, Floats, Real
from app.engine.models.species.likelihood import compute_log_expected_spectrum, compute_log_new_feature_rate
from app.engine.numerics.special import log_pochhammer_ratio
from app.engine.processes.laws.ibp_rates import compute_expected_feature_count


class Remainder(NamedTuple):
    """The features that are still unseen after m further units.

    Attributes:
        feature_count: ∫ (1−w)^m ν(dw), their expected number.
        mass: ∫ w (1−w)^m ν(dw), the mean of their total weight.
        mass_variance: ∫ w² (1−w)^m ν(dw), its variance.
    """

    feature_count: Floats
    mass: Floats
    mass_variance: Floats


class UnseenFeatures(Protocol):
    """A Poisson process of weights w with intensity ν(dw). A unit contains each feature with probability w."""

    def compute_remainder(self, size: Real) -> Remainder:
        """Return the moments of the features that do not occur in m = `size` units."""

    def compute_mass(self, size: Real) -> Floats:
        """Return the `mass` of `compute_remainder` alone."""

    def compute_new_count(self, size: Real) -> Floats:
        """Return ∫ [1 − (1−w)^m] ν(dw), the expected number of features that occur in m units."""

    def compute_spectrum(self, size: Real, frequency: Real) -> Floats:
        """Return ∫ C(m, r) w^r (1−w)^(m−r) ν(dw), the expected number that occur exactly r ≤ m times."""


@dataclass(frozen=True)
class BetaUnseenFeatures:
    """A beta process: w ν(dw) is `rate` times the Beta(1 − `discount`, `strength`) distribution.

    The features that M observations of a beta process do not contain have this form, with rate γ r_M and strength
    c + σ + M.
    """

    rate: Floats
    discount: Floats
    strength: Floats

    @property
    def mean_weight(self) -> Floats:
        """The mean of the size-biased weights, which is the relative decrease of `rate` after one more unit."""
        return np.asarray((1 - self.discount) / (1 - self.discount + self.strength))

    def __getitem__(self, draws: Bools) -> BetaUnseenFeatures:
        return BetaUnseenFeatures(self.rate[draws], self.discount[draws], self.strength[draws])

    def advance(self, size: Real) -> BetaUnseenFeatures:
        """Return the process of the features that `size` further units do not contain."""
        rate = self.rate * np.exp(compute_log_new_feature_rate(self.discount, self.strength, size))
        return BetaUnseenFeatures(rate, self.discount, self.strength + size)

    def compute_remainder(self, size: Real) -> Remainder:
        process, is_finite = self.advance(size), self.discount < 0
        count = process.rate * (1 + process.strength / np.where(is_finite, -self.discount, 1))
        return Remainder(np.where(is_finite, count, np.inf), process.rate, process.rate * process.mean_weight)

    def compute_mass(self, size: Real) -> Floats:
        return self.advance(size).rate

    def compute_new_count(self, size: Real) -> Floats:
        return np.asarray(self.rate * compute_expected_feature_count(self.discount, self.strength, size))

    def compute_spectrum(self, size: Real, frequency: Real) -> Floats:
        log_spectrum = compute_log_expected_spectrum(self.discount, self.strength, 0, size, frequency)
        return np.asarray(self.rate * np.exp(log_spectrum))


@dataclass(frozen=True)
class TruncatedUnseenFeatures:
    """A beta process whose tail of ever rarer features is replaced by finitely many features of equal weight.

    The tail is the set of features that `horizon` = T further units would not contain. Its replacement has the same
    total and mean weight, so the expected numbers of singletons and doubletons do not change. T = 0 gives the
    homogeneous model of Chao's extrapolation and lower bound, and T → ∞ gives the beta process.
    """

    process: BetaUnseenFeatures
    horizon: Floats

    def compute_remainder(self, size: Real) -> Remainder:
        process, tail, horizon = self._head
        process, tail = process.advance(size), tail.advance(size)
        head_variance = process.rate * process.mean_weight - tail.rate * tail.mean_weight
        homogeneous_mass, weight = self._compute_homogeneous_mass(size), self._tail.mean_weight
        return Remainder(
            feature_count=self._add_head(homogeneous_mass / weight, process.compute_new_count(horizon)),
            mass_variance=self._add_head(homogeneous_mass * weight, head_variance),
            mass=self._add_head(homogeneous_mass, process.rate - tail.rate),
        )

    def compute_mass(self, size: Real) -> Floats:
        process, tail, _ = self._head
        head_mass = process.compute_mass(size) - tail.compute_mass(size)
        return self._add_head(self._compute_homogeneous_mass(size), head_mass)

    def compute_new_count(self, size: Real) -> Floats:
        process, _, horizon = self._head
        # The count of features in both m units and T other units is symmetric, and this order cancels least.
        smaller, larger = np.minimum(size, horizon), np.maximum(size, horizon)
        head_count = process.compute_new_count(smaller) - process.advance(larger).compute_new_count(smaller)
        weight = self._tail.mean_weight
        return self._add_head(-self._tail.rate / weight * np.expm1(size * np.log1p(-weight)), head_count)

    def compute_spectrum(self, size: Real, frequency: Real) -> Floats:
        process, tail, _ = self._head
        head_count = process.compute_spectrum(size, frequency) - tail.compute_spectrum(size, frequency)
        weight = self._tail.mean_weight
        log_binomial = log_pochhammer_ratio(1.0, size - frequency, frequency)
        log_homogeneous = log_binomial + (frequency - 1) * np.log(weight) + (size - frequency) * np.log1p(-weight)
        return self._add_head(self._tail.rate * np.exp(log_homogeneous), head_count)

    @cached_property
    def _tail(self) -> BetaUnseenFeatures:
        return self.process.advance(self.horizon)

    @cached_property
    def _head(self) -> tuple[BetaUnseenFeatures, BetaUnseenFeatures, Floats]:
        """The process, its tail and the horizon, for the draws with T > 0. The head is the process minus its tail."""
        has_head = self.horizon > 0
        return self.process[has_head], self._tail[has_head], self.horizon[has_head]

    def _add_head(self, homogeneous_values: Floats, head_values: Floats) -> Floats:
        """Return the sum for all draws. `head_values` is a difference, which rounding may make negative."""
        totals = homogeneous_values.copy()
        totals[..., self.horizon > 0] += np.maximum(head_values, 0)
        return totals

    def _compute_homogeneous_mass(self, size: Real) -> Floats:
        return np.asarray(self._tail.rate * np.exp(size * np.log1p(-self._tail.mean_weight)))
