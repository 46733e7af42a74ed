"""The estimated sample coverage of a group as a function of the sample size, and its inverse."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.limits import MAX_OBSERVATIONS
from app.engine.data.frequency_counts import FINE_BIN_WIDTH, FrequencyCounts
from app.engine.models.species.diversity.interpolation import compute_deficit_terms
from app.engine.models.species.estimated_predictive import EstimatedPredictive
from app.engine.models.species.richness import compute_chao_bound
from app.engine.numerics.root_finding import find_monotone_threshold
from app.engine.numerics.special import TINY

MAX_STANDARDIZED_SIZE = 2 * MAX_OBSERVATIONS


@dataclass(frozen=True)
class CoverageCurve:
    """The coverage deficit, 1 − coverage.

    Below the sample size it is the unbiased estimate, and at it Chao and Jost's (2012). Above it, that estimate decays
    as the forecast's unseen mass does.
    """

    counts: FrequencyCounts
    predictive: EstimatedPredictive

    @cached_property
    def current_deficit(self) -> float:
        """(f₁/U) M f₀ / (M f₀ + f₁), where f₀ is Chao's estimate of the number of unseen features."""
        counts, singletons = self.counts, self.counts.singleton_count
        scaled_unseen_count = counts.sample_size * (compute_chao_bound(counts) - counts.feature_count)
        return singletons / counts.occurrence_count * scaled_unseen_count / max(scaled_unseen_count + singletons, TINY)

    def compute_deficits(self, sizes: Ints) -> Floats:
        """Return the deficit at each of `sizes`, which are at least 1."""
        deficits = np.full(sizes.shape, self.current_deficit)
        is_smaller, is_larger = sizes < self.counts.sample_size, sizes > self.counts.sample_size
        if is_smaller.any():
            terms = compute_deficit_terms(self._compressed.frequencies, self.counts, sizes[is_smaller])
            deficits[is_smaller] = np.minimum(self._compressed.feature_counts @ terms, 1)
        if is_larger.any():
            deficits[is_larger] *= self.predictive.compute_point_estimates(self.compute_decay(sizes[is_larger]))
        return deficits

    def compute_decay(self, sizes: Ints) -> Floats:
        """Return draws of the unseen mass at each size above M, relative to that at M; shape (sizes, draws)."""
        return self.predictive.unseen.compute_mass(sizes[:, None] - self.counts.sample_size) / self._current_mass

    def find_size(self, deficit: float) -> float | None:
        """Return the size with this deficit, interpolated linearly between integers, or None if it is too large.

        The result is 1 if one unit already has a smaller deficit, and the sample size if both deficits are 0.
        """

        @cache
        def compute_deficit(size: float) -> float:
            return float(self.compute_deficits(np.array([int(size)]))[0])

        lower, upper = 1, self.counts.sample_size
        if deficit == self.current_deficit:
            return upper
        while compute_deficit(upper) > deficit:
            if upper == MAX_STANDARDIZED_SIZE:
                return None
            lower, upper = upper, min(2 * upper, MAX_STANDARDIZED_SIZE)
        size = find_monotone_threshold(compute_deficit, deficit, upper, lower, is_integer=True)
        if size is None or size == 1:
            return size
        return size - (deficit - compute_deficit(size)) / (compute_deficit(size - 1) - compute_deficit(size))

    @cached_property
    def _compressed(self) -> FrequencyCounts:
        return self.counts.compress(FINE_BIN_WIDTH)

    @cached_property
    def _current_mass(self) -> Floats:
        return np.maximum(self.predictive.unseen.compute_mass(0), TINY)
