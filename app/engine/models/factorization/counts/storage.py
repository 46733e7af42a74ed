"""The sums over a count matrix that variational inference needs, for dense and for sparse storage.

`scores` is (observations, factors) and `loadings` is (factors, features). Matrix products are in float32.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from app.core.arrays import Array, Floats, Ints
from app.core.chunks import iterate_chunks
from app.engine.models.factorization.counts.dispersion import Dispersion

# Entries in one step, which keeps its temporary arrays in the processor's cache.
_CHUNK_ENTRIES = 1 << 17
# Below this fraction of non-zero entries, gathering them is faster than a dense matrix product.
_MAX_SPARSE_DENSITY = 0.05
_TINY = np.float32(1e-20)


class EntrySample(NamedTuple):
    """Observed entries, (entries,). Each stands for `multiplicities` entries of the matrix."""

    rows: Ints
    columns: Ints
    counts: Floats
    multiplicities: Floats

    def compute_product(self, scores: Array, loadings: Array) -> Floats:
        """Return `scores @ loadings` at these entries, kept above 0."""
        return np.asarray(gather_product(scores, loadings, self.rows, self.columns).astype(float) + _TINY)


def gather_product(scores: Array, loadings: Array, rows: Array, columns: Array) -> Array:
    """Return (scores @ loadings)[rows, columns], without forming the product."""
    transposed = np.ascontiguousarray(loadings.T)
    values = np.empty(len(rows), scores.dtype)
    for chunk in iterate_chunks(len(rows), _CHUNK_ENTRIES / len(loadings)):
        values[chunk] = np.einsum("nk,nk->n", scores.take(rows[chunk], 0), transposed.take(columns[chunk], 0))
    return values


class WeightedCounts(ABC):
    """Counts x with fixed weights v = μ / Var x, which are 0 at missing entries."""

    @abstractmethod
    def allocate(self, scores: Array, loadings: Array) -> tuple[Array, Array]:
        """Split each vᵢⱼxᵢⱼ among factors in proportion to θᵢₖφₖⱼ. Return the sums over j and over i."""

    @abstractmethod
    def compute_score_exposure(self, loadings: Array) -> Array:
        """Return Σⱼ vᵢⱼφₖⱼ, (observations, factors)."""

    @abstractmethod
    def compute_loading_exposure(self, scores: Array) -> Array:
        """Return Σᵢ vᵢⱼθᵢₖ, (factors, features)."""


class CountMatrix(ABC):
    """A matrix of counts in which every observation has a positive total."""

    values: Array | csr_array
    # The total Lᵢ of each observation, (observations, 1), extrapolated to its missing entries.
    totals: Array

    @staticmethod
    def from_values(values: Floats | csr_array) -> CountMatrix:
        """Choose the faster storage. `values` is dense with NaN for missing entries, or sparse."""
        if isinstance(values, csr_array):
            if is_sparse_faster(values.nnz, values.shape):
                return SparseCounts(values.astype(np.float32))
            return DenseCounts(values.astype(np.float32).toarray(), None)
        is_missing = np.isnan(values)
        if is_missing.any():
            return DenseCounts(np.where(is_missing, 0, values).astype(np.float32), ~is_missing)
        if is_sparse_faster(np.count_nonzero(values), values.shape):
            return SparseCounts(csr_array(values.astype(np.float32), shape=(len(values), values.shape[1])))
        return DenseCounts(values.astype(np.float32), None)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.values.shape[0]), int(self.values.shape[1])

    @cached_property
    def mean_profile(self) -> Floats:
        """The mean of x / L over the observed entries, smoothed so that it is positive and sums to 1, (features,)."""
        sums = np.asarray(self.values.T @ (1 / self.totals[:, 0]), dtype=float)
        observed_counts = np.atleast_2d(self.get_observed_mask(np.s_[:])).sum(axis=0)
        profile = (sums + 1 / self.shape[1]) / (observed_counts + 1)
        return np.asarray(profile / profile.sum())

    @cached_property
    def mean_count(self) -> float:
        """The mean of the positive counts."""
        return float(self.values.sum(dtype=float) / (self.values != 0).sum())

    @cached_property
    def loading_prior_means(self) -> Array:
        """The prior mean b of a factor: the geometric mean of `mean_profile` and the uniform profile, (features,).

        A uniform b shrinks the dominant features of a survey severalfold. `mean_profile` itself leaves too little
        probability for a rare factor of otherwise rare features.
        """
        roots = np.sqrt(self.mean_profile)
        return np.asarray(roots / roots.sum(), np.float32)

    def scale_loadings(self, loadings: Array) -> Floats:
        """Divide by √`mean_profile`, as the χ² distance does, so that one dominant feature decides no similarity."""
        return np.asarray(loadings / np.sqrt(self.mean_profile))

    @abstractmethod
    def replace_values(self, values: Any) -> CountMatrix:
        """Return a matrix with these `values`, in the same storage and with the same missing entries."""

    @abstractmethod
    def estimate_iteration_work(self, factor_count: int) -> float:
        """Return the work of one variational update, in units of `Cost.work`."""

    @abstractmethod
    def select_rows(self, rows: Array) -> CountMatrix:
        """Return these observations, in the same storage."""

    @abstractmethod
    def get_dense_rows(self, rows: Array | slice) -> Array:
        """Return these observations' counts, with 0 for missing entries."""

    @abstractmethod
    def gather_positive_entries(self, scores: Array, loadings: Array) -> tuple[Floats, Floats]:
        """Return the positive counts, and `scores @ loadings` at them."""

    def get_observed_mask(self, index: Any) -> Array | bool:
        """Return whether the entries `values[index]` are observed."""
        return True

    @abstractmethod
    def reweight(self, scores: Array, loadings: Array, dispersion: Dispersion) -> WeightedCounts:
        """Compute the weights at μ = scores @ loadings."""

    def iterate_row_chunks(self) -> Iterator[slice]:
        """Yield slices of observations whose dense counts fit the cache."""
        return iterate_chunks(self.shape[0], max(16, _CHUNK_ENTRIES / self.shape[1]))

    def sample_entries(self, rng: Generator, size: int) -> EntrySample:
        """Sample up to `size` non-zero entries and about as many zeros, so that sparsity wastes none of the sample."""
        rows, columns = self.values.nonzero()
        chosen = rng.choice(len(rows), min(size, len(rows)), replace=False)
        rows, columns = rows[chosen], columns[chosen]
        nonzero_count = int((self.values != 0).sum())

        entry_count = self.shape[0] * self.shape[1]
        candidates = rng.choice(entry_count, min(size, entry_count), replace=False)
        zero_rows, zero_columns = np.divmod(candidates, self.shape[1])
        is_zero = (self.values[zero_rows, zero_columns] == 0) & self.get_observed_mask((zero_rows, zero_columns))
        zero_count = int(is_zero.sum())
        return EntrySample(
            np.concatenate([rows, zero_rows[is_zero]]),
            np.concatenate([columns, zero_columns[is_zero]]),
            np.concatenate([self.values[rows, columns], np.zeros(zero_count)]),
            np.repeat([nonzero_count / len(rows), entry_count / len(candidates)], [len(rows), zero_count]),
        )


def is_sparse_faster(nonzero_count: int | np.integer, shape: tuple[int, ...]) -> bool:
    """Return whether sparse storage is faster for a complete matrix."""
    return bool(nonzero_count < _MAX_SPARSE_DENSITY * shape[0] * shape[1])


def estimate_iteration_work(shape: tuple[int, int], nonzero_count: int | None, factor_count: int) -> float:
    """Return the work of one update. `nonzero_count` is None for dense storage. The coefficients are measured."""
    entry_count = shape[0] * shape[1]
    dense_nanoseconds = entry_count * (1.5 + 0.13 * factor_count)
    if nonzero_count is None:
        product_nanoseconds = dense_nanoseconds
    else:
        # The weights need a dense pass, once in ten updates.
        product_nanoseconds = nonzero_count * (15 + 1.0 * factor_count) + dense_nanoseconds / 10
    return (product_nanoseconds + 16 * factor_count * sum(shape) + 1e5) / 20


class DenseCounts(CountMatrix):
    """Dense counts. `is_observed` is None if no entry is missing."""

    values: Array

    def __init__(self, values: Array, is_observed: Array | None) -> None:
        self.values, self.is_observed = values, is_observed
        self.totals = values.sum(axis=1, keepdims=True)
        if is_observed is not None:
            feature_means = (values.sum(axis=0) + 0.5) / (is_observed.sum(axis=0) + 1)
            observed_fractions = is_observed @ (feature_means / feature_means.sum())
            self.totals = (self.totals / observed_fractions[:, None]).astype(np.float32)

    def estimate_iteration_work(self, factor_count: int) -> float:
        return estimate_iteration_work(self.shape, None, factor_count)

    def replace_values(self, values: Any) -> DenseCounts:
        return DenseCounts(values, self.is_observed)

    def select_rows(self, rows: Array) -> DenseCounts:
        return DenseCounts(self.values[rows], None if self.is_observed is None else self.is_observed[rows])

    def get_dense_rows(self, rows: Array | slice) -> Array:
        return self.values[rows]

    def gather_positive_entries(self, scores: Array, loadings: Array) -> tuple[Floats, Floats]:
        is_positive = self.values > 0
        return self.values[is_positive].astype(float), (scores @ loadings)[is_positive].astype(float) + _TINY

    def get_observed_mask(self, index: Any) -> Array | bool:
        return True if self.is_observed is None else self.is_observed[index]

    def reweight(self, scores: Array, loadings: Array, dispersion: Dispersion) -> WeightedCounts:
        weights = dispersion.compute_weights(scores @ loadings)
        if self.is_observed is not None:
            weights *= self.is_observed
        return _DenseWeightedCounts(self, weights)


class _DenseWeightedCounts(WeightedCounts):
    def __init__(self, counts: DenseCounts, weights: Array) -> None:
        self._counts, self._weights, self._weighted_values = counts, weights, weights * counts.values

    def allocate(self, scores: Array, loadings: Array) -> tuple[Array, Array]:
        score_sums, loading_sums = np.empty_like(scores), np.zeros_like(loadings)
        for rows in self._counts.iterate_row_chunks():
            ratios = scores[rows] @ loadings
            ratios += _TINY
            np.divide(self._weighted_values[rows], ratios, out=ratios)
            np.matmul(ratios, loadings.T, out=score_sums[rows])
            loading_sums += scores[rows].T @ ratios
        return scores * score_sums, loadings * loading_sums

    def compute_score_exposure(self, loadings: Array) -> Array:
        return np.asarray(self._weights @ loadings.T)

    def compute_loading_exposure(self, scores: Array) -> Array:
        return np.asarray(scores.T @ self._weights)


class SparseCounts(CountMatrix):
    """Sparse counts, with no missing entry."""

    values: csr_array

    def __init__(self, values: csr_array) -> None:
        self.values = values
        self.totals = np.asarray(values.sum(axis=1))[:, None]
        self.rows = np.repeat(np.arange(values.shape[0]), np.diff(values.indptr))

    def estimate_iteration_work(self, factor_count: int) -> float:
        return estimate_iteration_work(self.shape, self.values.nnz, factor_count)

    def replace_values(self, values: Any) -> SparseCounts:
        return SparseCounts(values)

    def select_rows(self, rows: Array) -> SparseCounts:
        return SparseCounts(self.values[rows])

    def get_dense_rows(self, rows: Array | slice) -> Array:
        return self.values[rows].toarray()

    def gather_positive_entries(self, scores: Array, loadings: Array) -> tuple[Floats, Floats]:
        products = gather_product(scores, loadings, self.rows, self.values.indices)
        return self.values.data.astype(float), products.astype(float) + _TINY

    def reweight(self, scores: Array, loadings: Array, dispersion: Dispersion) -> WeightedCounts:
        return _SparseWeightedCounts(self, scores, loadings, dispersion)


class _SparseWeightedCounts(WeightedCounts):
    """Zeros have weights too, so exposures are dense sums. They are stored as mean weights, which change slowly."""

    def __init__(self, counts: SparseCounts, scores: Array, loadings: Array, dispersion: Dispersion) -> None:
        self._counts = counts
        score_exposure, loading_exposure = np.empty_like(scores), np.zeros_like(loadings)
        for rows in counts.iterate_row_chunks():
            weights = dispersion.compute_weights(scores[rows] @ loadings)
            score_exposure[rows] = weights @ loadings.T
            loading_exposure += scores[rows].T @ weights
        self._mean_score_weights = score_exposure / loadings.sum(axis=1)
        self._mean_loading_weights = loading_exposure / scores.sum(axis=0)[:, None]
        means = gather_product(scores, loadings, counts.rows, counts.values.indices)
        self._weighted_values = counts.values.data * dispersion.compute_weights(means)

    def allocate(self, scores: Array, loadings: Array) -> tuple[Array, Array]:
        values = self._counts.values
        means = gather_product(scores, loadings, self._counts.rows, values.indices)
        ratios = csr_array((self._weighted_values / (means + _TINY), values.indices, values.indptr), values.shape)
        return scores * (ratios @ loadings.T), loadings * (ratios.T @ scores).T

    def compute_score_exposure(self, loadings: Array) -> Array:
        return np.asarray(self._mean_score_weights * loadings.sum(axis=1))

    def compute_loading_exposure(self, scores: Array) -> Array:
        return np.asarray(self._mean_loading_weights * scores.sum(axis=0)[:, None])
