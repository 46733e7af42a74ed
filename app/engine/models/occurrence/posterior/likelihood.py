"""The likelihood ∏ pₙ^zₙ (1 − pₙ)^(1 − zₙ) with pₙ = π K(xₙ), integrated over π for each feature and each mark.

One factor π of a feature's presences converts ν to the probability measure ρ = πν. For the unseen atoms, that factor
comes from the next observation.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from app.core.arrays import Floats, Ints
from app.engine.models.occurrence.posterior.mark_rules import MarkRule
from app.engine.models.occurrence.posterior.weight_rule import WeightRule

# A dense product is faster for a matrix with up to this many entries, or with more than this fraction of nonzeros.
_MAX_SMALL_SIZE = 20_000
_MAX_SPARSE_FRACTION = 0.08


@dataclass(frozen=True, eq=False)
class PooledCounts:
    """Sufficient statistics: the presences summed over the observations at each distinct point.

    Attributes:
        locations: The distinct points, shape (dimension, locations).
        location_indices: The location of each observation.
        observation_counts: The number of observations at each location.
        presence_counts: A dense or sparse array of shape (rows, locations).
    """

    locations: Floats
    location_indices: Ints
    observation_counts: Floats
    presence_counts: Any

    @classmethod
    def from_presences(cls, presences: csr_array, points: Floats) -> Self:
        """Pool `presences` (observations, features) by `points` (dimension, observations)."""
        locations, inverse_indices = np.unique(points, axis=1, return_inverse=True)
        location_indices, entries = inverse_indices.ravel(), presences.tocoo()
        shape = presences.shape[1] + 1, locations.shape[1]
        counts = csr_array((entries.data, (entries.col, location_indices[entries.row])), shape=shape)
        size = shape[0] * shape[1]
        is_dense = counts.nnz > _MAX_SPARSE_FRACTION * size or size <= _MAX_SMALL_SIZE
        observation_counts = np.bincount(location_indices).astype(float)
        return cls(locations, location_indices, observation_counts, counts.toarray() if is_dense else counts)

    @property
    def location_count(self) -> int:
        return len(self.observation_counts)

    @property
    def observation_count(self) -> int:
        return len(self.location_indices)

    @property
    def is_dense(self) -> bool:
        return isinstance(self.presence_counts, np.ndarray)

    @cached_property
    def incidences(self) -> Floats:
        """The number of presences in each row."""
        return np.asarray(self.presence_counts.sum(axis=1))


class WeightIntegrals(NamedTuple):
    """Integrals over π, with shape (rows, marks).

    Attributes:
        log_likelihoods: The log of the integrated likelihood.
        mean_weights: The conditional mean of π, or 1 for the unseen atoms.
    """

    log_likelihoods: Floats
    mean_weights: Floats


class PosteriorSums(NamedTuple):
    """The contribution of some marks to posterior expectations, with p = πK at the leave-one-out locations.

    Attributes:
        weight_masses: The posterior mass of each node of π, shape (rows, nodes).
        odds: E[p / (1 − p)], shape (locations, rows).
        reciprocals: E[1 / p], shape (locations, rows).
    """

    weight_masses: Floats
    odds: Floats
    reciprocals: Floats


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """The integrated likelihood. `log_prior` is the log mass of ρ at each node of `weight_rule`."""

    counts: PooledCounts
    weight_rule: WeightRule
    log_prior: Floats

    @property
    def row_count(self) -> int:
        return len(self.counts.incidences)

    @abstractmethod
    def integrate_weights(self, rule: MarkRule) -> WeightIntegrals:
        """Integrate over π at each mark of `rule`."""

    @abstractmethod
    def compute_posterior_sums(
        self, rule: MarkRule, log_evidence: Floats, loo_locations: Ints
    ) -> tuple[WeightIntegrals, PosteriorSums]:
        """Integrate over π, and sum the posterior expectations over the marks of `rule`.

        Args:
            log_evidence: The log integral of each row over all marks.
            loo_locations: The indices of the locations at which leave-one-out predictions are needed.
        """

    @property
    @abstractmethod
    def work_per_mark(self) -> float:
        """The work of `integrate_weights`."""

    @property
    @abstractmethod
    def summary_work_per_mark(self) -> float:
        """The work of `compute_posterior_sums`."""

    @property
    def uses_float32(self) -> bool:
        """Whether `integrate_weights` computes in single precision."""
        return False

    @property
    def setup_work(self) -> float:
        """The work that does not depend on the number of marks."""
        return 0

    def compute_log_presence_terms(self, incidences: Floats | Ints) -> Floats:
        """Return log[ρ π^(m − 1)] for each incidence m, with shape (incidences, nodes)."""
        exponents = np.maximum(incidences - 1, 0)
        return np.asarray(np.multiply.outer(exponents, self.weight_rule.log_weights) + self.log_prior)
