"""The distribution of features over observations, which measures heterogeneity and co-occurrence."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from app.core.arrays import Array, Floats, Ints
from app.core.cancellation import checkpoint
from app.core.limits import MAX_FEATURES

MAX_GROUPS = 250
_INITIAL_LOG_BIN_WIDTH = 0.05
_BIN_GROWTH_FACTOR = 1.3
_KEY_SHAPE = (MAX_FEATURES + 1,) * 3
# The squared coefficient of variation is shrunk to a prior value, which weighs as much as this many pairs of uniques.
_PRIOR_SQUARED_CV, _PRIOR_PAIR_COUNT = 1.0, 20


@dataclass(frozen=True)
class ObservationCounts:
    """Per-observation counts, averaged within groups of similar observations. The first four have shape (groups,).

    Attributes:
        observations: The number of observations in each group.
        features: The mean number of features in an observation.
        uniques: The mean number of those that occur in no other observation.
        duplicates: The mean number of those that occur in exactly one other observation.
        class_covariance: The sample covariance, between observations, of the numbers of features in the frequency
            classes of `make_class_bounds`; shape (classes, classes). None if it is unknown.
    """

    observations: Ints
    features: Array
    uniques: Array
    duplicates: Array
    class_covariance: Floats | None = None

    @classmethod
    def from_class_counts(cls, class_counts: csr_array) -> Self:
        """Summarize the number of features by observation and frequency class; shape (observations ≥ 2, classes)."""
        observation_count, totals = class_counts.shape[0], class_counts.sum(axis=0).astype(float)
        products = (class_counts.T.astype(float) @ class_counts).toarray()
        covariance = (products - np.outer(totals, totals) / observation_count) / (observation_count - 1)
        groups = cls.from_counts(class_counts.sum(axis=1), *class_counts[:, :2].toarray().T)
        return replace(groups, class_covariance=covariance)

    @classmethod
    def from_counts(cls, features: Array, uniques: Array, duplicates: Array) -> Self:
        """Group integer counts of shape (observations,): equal ones, and similar ones above `MAX_GROUPS` groups."""
        keys = np.ravel_multi_index((features, uniques, duplicates), _KEY_SHAPE)
        distinct_keys, multiplicities = np.unique(keys, return_counts=True)
        counts = np.array(np.unravel_index(distinct_keys, _KEY_SHAPE))
        if distinct_keys.size <= MAX_GROUPS:
            return cls(multiplicities, *counts)
        group_indices = _assign_log_bins(counts)
        group_sizes = np.bincount(group_indices, multiplicities)
        means = (np.bincount(group_indices, multiplicities * count) / group_sizes for count in counts)
        return cls(group_sizes.astype(np.int64), *means)

    @property
    def uniques_squared_cv(self) -> float:
        """The squared coefficient of variation, between observations, of the rate of uniques."""
        return self._estimate_squared_cv(self.uniques, _PRIOR_PAIR_COUNT)

    @property
    def features_squared_cv(self) -> float:
        """The squared coefficient of variation, between observations, of the rate of all features."""
        return self._estimate_squared_cv(self.features, 1)

    def _estimate_squared_cv(self, counts: Array, prior_pair_count: float) -> float:
        """Return the moment estimate M Σ x(x − 1) / (N(N − 1)) − 1 for mixed Poisson counts x of total N, shrunk."""
        total = float(counts @ self.observations)
        pair_count = total * (total - 1)
        pairs_within_observations = (counts * (counts - 1.0)) @ self.observations
        excess = float(self.observations.sum() * pairs_within_observations - pair_count)
        return max((excess + prior_pair_count * _PRIOR_SQUARED_CV) / (pair_count + prior_pair_count), 0)


def make_class_bounds(observation_count: int) -> Ints:
    """Return the smallest frequency of each class: 1, 2, 3, 4, 6, 8, 12, 16, 24, …, up to `observation_count`."""
    bounds = np.append(1, np.outer(2 ** np.arange(int(observation_count).bit_length()), [2, 3]))
    return np.asarray(bounds[bounds <= observation_count])


def make_class_indicators(frequencies: Array, observation_count: int) -> csr_array:
    """Return a one for the class of each frequency; shape (features, classes). A frequency of 0 counts as 1."""
    bounds, feature_count = make_class_bounds(observation_count), len(frequencies)
    # With 32-bit indices, a product with a presence matrix does not copy that matrix's indices.
    class_indices = bounds[1:].searchsorted(frequencies, "right").astype(np.int32)
    row_starts = np.arange(feature_count + 1, dtype=np.int32)
    return csr_array((np.ones(feature_count, np.int32), class_indices, row_starts), (feature_count, len(bounds)))


def _assign_log_bins(counts: Ints) -> Ints:
    """Return each column's cell in a logarithmic grid, which keeps an extreme observation in its own group."""
    log_counts, bin_width = np.log1p(counts), _INITIAL_LOG_BIN_WIDTH
    while True:
        checkpoint()
        cells = np.ravel_multi_index(tuple(np.ceil(log_counts / bin_width).astype(np.int64)), _KEY_SHAPE)
        distinct_cells = np.unique(cells)
        if distinct_cells.size <= MAX_GROUPS:
            return np.asarray(np.searchsorted(distinct_cells, cells))
        bin_width *= _BIN_GROWTH_FACTOR
