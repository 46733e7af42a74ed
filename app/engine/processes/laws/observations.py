"""Observation models: the distribution of one observation of an atom, given the atom's weight.

The *hazard* t of an atom is defined by P(the observation is 0) = e^(−t). Its *odds* map the weights onto (0, ∞): π /
(1−π) for a probability π, and the weight itself for an unbounded weight.
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats, Ints, Real
from app.core.errors import LimitExceededError
from app.engine.numerics.variates import MAX_POISSON_RATE, AtomColumns, sample_zero_truncated_poisson


class ObservationModel(ABC):
    """A likelihood, with conversions between weight, hazard and odds."""

    # The supremum of the weights.
    weight_bound: ClassVar[float]
    # The name of the per-feature sufficient statistic.
    statistic: ClassVar[str]
    # The columns that `sample_entry_values` returns.
    entry_fields: ClassVar[tuple[str, ...]]
    # The sample paths that are defined for a one-dimensional base measure.
    paths: ClassVar[tuple[str, ...]]

    @abstractmethod
    def compute_hazard(self, weight: Real) -> Real: ...

    @abstractmethod
    def convert_hazards_to_weights(self, hazards: Floats) -> Floats:
        """Invert `compute_hazard`. The argument may be overwritten."""

    @abstractmethod
    def compute_log_hazard_derivative(self, hazard: Real) -> Real:
        """Return log(d hazard / d weight)."""

    @abstractmethod
    def convert_hazard_to_odds(self, hazard: float) -> float:
        """Return the odds of an atom with this hazard."""

    @abstractmethod
    def convert_odds_to_hazards(self, odds: Floats) -> Floats: ...

    @abstractmethod
    def convert_odds_to_weights(self, odds: Floats) -> Floats:
        """Return the weights with these odds. The argument may be overwritten."""

    @abstractmethod
    def sample_entry_values(self, rng: Generator, weights: Floats, feature_index: Ints) -> AtomColumns:
        """Sample the values of matrix entries, conditional on being nonzero.

        Args:
            rng: The random generator.
            weights: The weight of each feature, shape (n_features,).
            feature_index: The feature of each entry, shape (n_entries,).
        """

    def validate_max_weight(self, weight: float, parameter_name: str) -> None:  # noqa: B027
        """Raise `LimitExceededError` if `weight` is too large for `sample_entry_values`."""


class Bernoulli(ObservationModel):
    """An observation contains an atom with probability equal to its weight."""

    weight_bound = 1.0
    statistic = "incidences"
    entry_fields = ()
    paths = ("cumulative_mass", "survival")

    def compute_hazard(self, weight: Real) -> Real:
        with np.errstate(divide="ignore"):
            return -np.log1p(-weight)

    def convert_hazards_to_weights(self, hazards: Floats) -> Floats:
        np.expm1(np.negative(hazards, out=hazards), out=hazards)
        return np.negative(hazards, out=hazards)

    def compute_log_hazard_derivative(self, hazard: Real) -> Real:
        return hazard

    def convert_hazard_to_odds(self, hazard: float) -> float:
        return math.expm1(min(hazard, 700))

    def convert_odds_to_hazards(self, odds: Floats) -> Floats:
        return np.log1p(odds)

    def convert_odds_to_weights(self, odds: Floats) -> Floats:
        return np.divide(odds, odds + 1, out=odds)

    def sample_entry_values(self, rng: Generator, weights: Floats, feature_index: Ints) -> AtomColumns:
        return {}


class Poisson(ObservationModel):
    """An observation counts an atom Poisson(weight) times."""

    weight_bound = math.inf
    statistic = "totals"
    entry_fields = ("value",)
    paths = ("cumulative_mass",)

    def compute_hazard(self, weight: Real) -> Real:
        return weight

    def convert_hazards_to_weights(self, hazards: Floats) -> Floats:
        return hazards

    def compute_log_hazard_derivative(self, hazard: Real) -> Real:
        return 0.0

    def convert_hazard_to_odds(self, hazard: float) -> float:
        return hazard

    def convert_odds_to_hazards(self, odds: Floats) -> Floats:
        return odds

    def convert_odds_to_weights(self, odds: Floats) -> Floats:
        return odds

    def sample_entry_values(self, rng: Generator, weights: Floats, feature_index: Ints) -> AtomColumns:
        return {"value": sample_zero_truncated_poisson(rng, weights[feature_index])}

    def validate_max_weight(self, weight: float, parameter_name: str) -> None:
        if weight > MAX_POISSON_RATE:
            raise LimitExceededError(
                parameter_name,
                f"Counts could reach {weight:.3g}, and they are exact only up to the limit of {MAX_POISSON_RATE:g}. "
                f"Change the {parameter_name} to make weights smaller, or lower the mass of the heaviest fixed atom.",
            )
