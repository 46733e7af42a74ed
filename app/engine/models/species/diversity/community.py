"""An estimate of the sampled community's weights, for extrapolating Hill numbers and for their sampling errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv

from app.core.arrays import Floats, Ints
from app.engine.data.frequency_counts import COARSE_BIN_WIDTH, FrequencyCounts
from app.engine.models.species.diversity.hill_numbers import (
    compute_binomial_terms,
    convert_to_hill_numbers,
    scale_terms,
)
from app.engine.models.species.unseen_features import BetaUnseenFeatures

# The weights of features up to this frequency come from the model. Commoner ones have their relative frequencies.
_MAX_RARE_FREQUENCY = 8
# A rare feature's expected frequency is at most this.
_MAX_RARE_MEAN = 12
_QUANTILE_PROBABILITIES = (np.arange(6) + 0.5) / 6
_MIN_WEIGHT = 1e-30


@dataclass(frozen=True)
class Community:
    """A discrete distribution of the features' weights, including those of unseen features.

    Attributes:
        rare_weights: Probabilities of occurring in one unit; shape (atoms,).
        rare_counts: The number of features with each of those weights, which is fractional.
        common: The compressed frequency counts of the common features.
    """

    rare_weights: Floats
    rare_counts: Floats
    common: FrequencyCounts

    @classmethod
    def from_counts(cls, counts: FrequencyCounts, unseen: BetaUnseenFeatures) -> Self:
        """Distribute the mass of each rare frequency r ≥ 0 over quantiles of Beta(r + 1 − σ, c + σ + M − r).

        That is the size-biased posterior of their weights. The total is scaled to the rare features' occurrences.

        Args:
            unseen: A point estimate of the unseen features' process, with scalar parameters.
        """
        size, is_common = counts.sample_size, counts.frequencies > _MAX_RARE_FREQUENCY
        rare_counts = counts.get_rare_counts(min(_MAX_RARE_FREQUENCY, size))
        frequencies = np.flatnonzero(np.r_[1, rare_counts])
        strengths = np.maximum(unseen.strength - frequencies, 1e-3)
        mean_weights = (frequencies[1:] - unseen.discount) / (frequencies[1:] - unseen.discount + strengths[1:])
        masses = np.r_[unseen.rate, rare_counts[frequencies[1:] - 1] * mean_weights]
        rare_mass = rare_counts @ np.arange(1, rare_counts.size + 1) / size
        # Without rare features, the model's small unseen mass is kept as it is.
        masses *= rare_mass / masses.sum() if rare_mass else 1
        weights = betaincinv((frequencies + 1 - unseen.discount)[:, None], strengths[:, None], _QUANTILE_PROBABILITIES)
        weights = np.clip(weights, _MIN_WEIGHT, min(_MAX_RARE_MEAN / size, 1))
        common = FrequencyCounts(size, counts.frequencies[is_common], counts.feature_counts[is_common])
        atom_counts = masses[:, None] / _QUANTILE_PROBABILITIES.size / weights
        return cls(weights.ravel(), atom_counts.ravel(), common.compress(COARSE_BIN_WIDTH))

    def compute_hill_numbers(self, sizes: Ints, orders: Floats) -> Floats:
        """Return the Hill numbers of new samples from this community; shape (sizes, orders)."""
        weights = np.r_[self.rare_weights, self.common.frequencies / self.common.sample_size]
        feature_counts = np.r_[self.rare_counts, self.common.feature_counts]
        terms = scale_terms(
            compute_binomial_terms(weights, sizes, orders), weights / (weights @ feature_counts), orders
        )
        return convert_to_hill_numbers(np.tensordot(feature_counts, terms, 1), orders)
