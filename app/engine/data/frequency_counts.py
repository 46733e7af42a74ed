"""Frequency counts: the number of features f_r that were observed exactly r times."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from app.core.arrays import Array, Floats, Ints
from app.core.errors import InvalidInputError
from app.engine.numerics.quadrature import QuadratureRule, compute_gauss_rules
from app.engine.numerics.special import log_pochhammer_slope

# Bin widths for `compress`, in log odds. Smooth sums keep about six significant digits and four, respectively.
FINE_BIN_WIDTH, COARSE_BIN_WIDTH = 0.15, 0.45
# Counts with at most this number of distinct frequencies, divided by the bin width, are not compressed.
_COMPRESSION_THRESHOLD = 12
# 1 − exp(−x) rounds to 1 above this x.
_MAX_DETECTION_EXPONENT = 40


@dataclass(frozen=True)
class FrequencyCounts:
    """The frequency spectrum of a sample, which is sufficient for a beta process.

    Attributes:
        sample_size: M, the number of sampling units (observations or individuals).
        frequencies: Distinct values r in increasing order, 1 ≤ r ≤ M; shape (K,). Fractional after `compress`.
        feature_counts: f_r ≥ 0 for each frequency; shape (K,). Fractional after `compress` or weighting.
    """

    sample_size: int
    frequencies: Array
    feature_counts: Array

    def __post_init__(self) -> None:
        frequencies, feature_counts = self.frequencies, self.feature_counts
        if self.sample_size < 0:
            raise InvalidInputError("observations", f"sample_size is {self.sample_size}. It must be at least 0.")
        if frequencies.ndim != 1 or frequencies.shape != feature_counts.shape:
            raise InvalidInputError(
                "feature_counts",
                f"frequencies has shape {frequencies.shape} and feature_counts has shape {feature_counts.shape}. "
                "They must be vectors of equal length.",
            )
        if not np.all((frequencies >= 1) & (frequencies <= self.sample_size)) or np.any(np.diff(frequencies) <= 0):
            raise InvalidInputError(
                "frequencies", f"frequencies must increase strictly and lie between 1 and {self.sample_size}."
            )
        if not np.all(np.isfinite(feature_counts) & (feature_counts >= 0)):
            raise InvalidInputError("feature_counts", "feature_counts must be finite and non-negative.")

    @classmethod
    def from_frequencies(cls, sample_size: int, frequencies: Array) -> Self:
        """Tabulate `frequencies`, which has one positive integer for each observed feature."""
        return cls(sample_size, *np.unique(np.asarray(frequencies, dtype=np.int64), return_counts=True))

    @property
    def feature_count(self) -> int:
        """The number of observed features, Σ f_r."""
        return round(float(self.feature_counts.sum()))

    @property
    def occurrence_count(self) -> float:
        """The total number of presences or individuals, Σ r f_r."""
        return float(self.frequencies.astype(float) @ self.feature_counts)

    @property
    def singleton_count(self) -> float:
        """f₁, the number of features observed exactly once."""
        return float(self.feature_counts[self.frequencies == 1].sum())

    def get_rare_counts(self, max_frequency: int) -> Floats:
        """Return f₁, ..., f_k for k = `max_frequency`. `FINE_BIN_WIDTH` leaves them exact up to k = 12."""
        is_rare = self.frequencies <= max_frequency
        indices = self.frequencies[is_rare].astype(np.int64) - 1
        return np.bincount(indices, self.feature_counts[is_rare], max_frequency).astype(float)

    def compress(self, bin_width: float) -> FrequencyCounts:
        """Return at most 84 / `bin_width` frequencies that give nearly the same sums of smooth functions.

        The frequencies in each bin of log(r / (M + 1 − r)) are replaced by their two-point Gauss rule.
        """
        if self.frequencies.size <= _COMPRESSION_THRESHOLD / bin_width:
            return self
        max_log_odds = np.log(self.sample_size)
        edges = (self.sample_size + 1) * expit(np.arange(-max_log_odds, max_log_odds, bin_width))
        is_present = self.feature_counts > 0
        measure = QuadratureRule(self.frequencies[is_present].astype(float), self.feature_counts[is_present] * 1.0)
        _, bin_indices, bin_sizes = np.unique(
            np.searchsorted(np.ceil(edges), measure.nodes, side="right"), return_inverse=True, return_counts=True
        )
        # A bin of one or two frequencies is copied, so that they remain exact integers.
        is_merged = (bin_sizes > 2)[bin_indices]
        merged = compute_gauss_rules(
            QuadratureRule(measure.nodes[is_merged], measure.weights[is_merged]), bin_sizes[bin_sizes > 2], order=2
        )
        nodes = np.r_[measure.nodes[~is_merged], merged.nodes.ravel()]
        weights = np.r_[measure.weights[~is_merged], merged.weights.ravel()]
        frequencies, inverse_indices = np.unique(nodes[weights > 0], return_inverse=True)
        return FrequencyCounts(self.sample_size, frequencies, np.bincount(inverse_indices, weights[weights > 0]))

    def compute_detection_probabilities(self, subsample_sizes: Ints) -> Floats:
        """Return 1 − C(M − r, t) / C(M, t), the probability that a feature occurs in a random subsample of size t.

        Frequencies below 12 must be integers, as `FINE_BIN_WIDTH` leaves them.

        Args:
            subsample_sizes: Values of t, 0 ≤ t ≤ M; shape (T,).

        Returns:
            Probabilities of shape (T, K).
        """
        size, frequency = np.broadcast_arrays(subsample_sizes[:, None].astype(float), self.frequencies)
        remainder = self.sample_size + 1 - size - frequency
        # The probability of non-detection is below exp(−t r / M).
        is_uncertain = (remainder > 0) & (size * frequency < _MAX_DETECTION_EXPONENT * self.sample_size)
        size, remainder, frequency = size[is_uncertain], remainder[is_uncertain], frequency[is_uncertain]
        probabilities = np.ones(is_uncertain.shape)
        probabilities[is_uncertain] = -np.expm1(-size * log_pochhammer_slope(remainder, size, frequency))
        return probabilities
