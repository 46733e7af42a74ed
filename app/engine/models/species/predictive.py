"""The posterior predictive distribution of further sampling, from which every forecast interval is derived."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from app.core.arrays import Bools, Floats, Ints, Real
from app.core.chunks import iterate_chunks
from app.engine.models.species.intervals import LogInterval
from app.engine.models.species.unseen_features import Remainder, UnseenFeatures
from app.engine.models.species.variates import get_variates, transform_to_gamma
from app.engine.numerics.root_finding import find_monotone_threshold
from app.engine.numerics.special import TINY
from app.engine.summaries.estimate import Estimate

# Each size needs a few arrays of twelve numbers for each draw.
_CHUNK_SIZE = 8
# A larger sample size is not an exact integer in float64, and is reported as infinite.
MAX_SAMPLE_SIZE = 2**52
# Replaces a mass of 0. It is negligible for any process, and its square is still a safe divisor.
_MIN_MASS = 1e-120
# Above this squared coefficient of variation, every draw of a gamma variate is 0.
_MAX_SQUARED_CV = 1e6


class CountPrediction(NamedTuple):
    """A predicted count: the posterior median of its expected value, and its own median and prediction interval."""

    mean: Floats
    quantiles: Estimate


@dataclass(frozen=True)
class PosteriorPredictive[Unseen: UnseenFeatures]:
    """Joint draws of the unseen features and of the observed features' total weight.

    Arrays have shape (draws,), or (1,) for a known process. A mass is a sum of weights: the expected number of those
    features in one unit.

    Attributes:
        unseen: The features that the sample does not contain.
        observed_mass: The conditional mean of the mass of the observed features.
        observed_variance: Its conditional variance.
        sample_size: The number of units in the sample.
        probability_finite: The probability that the beta process has finitely many features.
        point_draws: Selects the draws whose median is a point estimate. Intervals use all draws.
        is_abundance: Whether each unit has exactly one feature.
        squared_cv: The squared coefficient of variation of the units' rates of new features.
        max_unseen_count: A known upper bound on the number of unseen features.
    """

    unseen: Unseen
    observed_mass: Floats
    observed_variance: Floats
    sample_size: int
    probability_finite: float
    point_draws: Bools | slice = slice(None)
    is_abundance: bool = False
    squared_cv: float = 0.0
    max_unseen_count: float = np.inf

    def predict_new_features(self, sizes: Ints, level: float) -> CountPrediction:
        """Predict the number of unseen features that occur in each number of further units."""
        means, interval = self._summarize_means(
            lambda chunk: self.unseen.compute_new_count(sizes[chunk, None]), sizes, level
        )
        return self._predict_counts(means, interval, np.where(sizes > 0, sizes if self.is_abundance else np.inf, 0))

    def predict_spectrum(self, sizes: Ints, frequencies: Ints, level: float) -> CountPrediction:
        """Predict the number of unseen features that occur in exactly `frequencies[i]` of `sizes[i]` further units."""
        valid_sizes = np.maximum(sizes, frequencies)
        means, interval = self._summarize_means(
            lambda chunk: self.unseen.compute_spectrum(valid_sizes[chunk, None], frequencies[chunk, None]), sizes, level
        )
        max_counts = sizes // frequencies if self.is_abundance else np.where(sizes < frequencies, 0, np.inf)
        return self._predict_counts(means, interval, max_counts)

    def predict_unseen_count(self, level: float) -> Estimate:
        """Predict the total number of unseen features, over the draws in which it is finite."""
        counts = self._current_remainder.feature_count
        quantiles = LogInterval.from_draws(counts[np.isfinite(counts)][None], level).compute_poisson_quantiles()
        return Estimate(*np.minimum(np.ravel(quantiles), self.max_unseen_count))

    def predict_coverage(self, sizes: Ints, level: float) -> Estimate:
        """Predict the sample coverage after each number of further units: observed mass over total mass."""
        chunks = iterate_chunks(len(sizes), _CHUNK_SIZE)
        median, low, high = np.hstack([self._compute_log_odds(sizes[chunk], level) for chunk in chunks])
        has_observed_features = (sizes > 0) | self.observed_mass.any()
        return Estimate(*expit(-np.array([median, high, low])) * has_observed_features)

    def predict_effort(self, target_coverage: float, level: float) -> Estimate:
        """Return the fewest further units at which the coverage and each of its bounds reach `target_coverage`."""
        # The coverage deficit is nearly a power of the total sample size, so the search is over that.
        current_size = max(self.sample_size, 1)

        @cache
        def compute_deficits(size: float) -> Floats:
            return np.asarray(expit(self._compute_log_odds(np.array([int(size) - current_size]), level)[:, 0]))

        def compute_deficit(row: int, size: float) -> float:
            return float(compute_deficits(size)[row])

        efforts = []
        for row in range(3):
            # A geometric scan, whose values the rows share, brackets the root before the search.
            lower = upper = current_size
            while upper < MAX_SAMPLE_SIZE and compute_deficit(row, upper) > 1 - target_coverage:
                lower, upper = upper, min(4 * upper, MAX_SAMPLE_SIZE)
            size = find_monotone_threshold(
                partial(compute_deficit, row), 1 - target_coverage, upper, lower, is_integer=True
            )
            efforts.append(np.inf if size is None else float(size - current_size))
        low, median, high = sorted(efforts)
        return Estimate(median, low, high)

    def compute_point_estimates(self, draws: Floats) -> Floats:
        """Return the median of the `point_draws` along the last axis."""
        return np.asarray(np.median(draws[..., self.point_draws], axis=-1))

    @cached_property
    def _current_remainder(self) -> Remainder:
        return self.unseen.compute_remainder(0)

    def _summarize_means(
        self, compute_means: Callable[[slice], Floats], sizes: Ints, level: float
    ) -> tuple[Floats, LogInterval]:
        """Return the medians of expected counts, and their intervals given the random richness of the future units."""
        medians, intervals = [], []
        for chunk in iterate_chunks(len(sizes), _CHUNK_SIZE):
            means = compute_means(chunk)
            medians.append(self.compute_point_estimates(means))
            variance = np.log1p(self.squared_cv / np.maximum(sizes[chunk, None], 1))
            multipliers = np.exp(np.sqrt(variance) * get_variates().future_student - variance / 2)
            intervals.append(LogInterval.from_draws(means * multipliers, level))
        return np.hstack(medians), LogInterval.concatenate(intervals)

    def _predict_counts(self, means: Floats, interval: LogInterval, max_counts: Real) -> CountPrediction:
        max_counts = np.minimum(max_counts, self.max_unseen_count)
        quantiles = Estimate(*np.minimum(interval.compute_poisson_quantiles(), max_counts))
        return CountPrediction(np.minimum(means, max_counts), quantiles)

    def _compute_log_odds(self, sizes: Ints, level: float) -> Floats:
        """Return the estimate, lower bound and upper bound of log(unseen mass / observed mass); shape (3, sizes).

        The estimate is the median of the ratio of conditional means. The bounds include the randomness of the weights.
        """
        variates = get_variates()
        current, remainder = self._current_remainder, self.unseen.compute_remainder(sizes[:, None])
        observed_mean = np.maximum(self.observed_mass + (current.mass - remainder.mass), _MIN_MASS)
        observed_variance = self.observed_variance + np.maximum(current.mass_variance - remainder.mass_variance, 0)
        observed = transform_to_gamma(
            variates.observed_mass_normal,
            observed_mean,
            np.minimum(observed_variance / observed_mean**2, _MAX_SQUARED_CV),
        )
        unseen = _sample_total_weight(variates.unseen_mass_uniform, remainder)
        low, high = LogInterval.from_draws(unseen / np.maximum(observed, _MIN_MASS), level).bounds
        estimate = np.log(np.maximum(self.compute_point_estimates(remainder.mass / observed_mean), TINY))
        return np.array([estimate, np.minimum(low, estimate), np.maximum(high, estimate)])


def _sample_total_weight(uniforms: Floats, remainder: Remainder) -> Floats:
    """Return sums of a Poisson number of weights: 0 if there is none, and otherwise gamma with the right moments."""
    probability_positive = np.maximum(-np.expm1(-remainder.feature_count), _MIN_MASS)
    mean = np.maximum(remainder.mass, _MIN_MASS)
    squared_cv = np.clip(probability_positive * (remainder.mass_variance / mean**2 + 1) - 1, 0, _MAX_SQUARED_CV)
    normals = -ndtri(np.clip((1 - uniforms) / probability_positive, 1e-9, 1 - 1e-9))
    is_positive = 1 - uniforms < probability_positive
    return np.asarray(is_positive * transform_to_gamma(normals, mean / probability_positive, squared_cv))
