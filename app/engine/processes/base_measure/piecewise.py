"""The piecewise uniform (histogram) distribution on the real line."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from app.core.arrays import Floats, Real
from app.engine.numerics.categorical import sample_categorical
from app.engine.numerics.special import TINY
from app.engine.processes.base_measure.univariate import MAX_TAIL_DEPTH, UnivariateDistribution


@dataclass(frozen=True, eq=False)
class Piecewise(UnivariateDistribution):
    """Uniform on each piece edges[i] < X ≤ edges[i + 1]. Only an inner piece may have probability 0."""

    edges: Floats
    probabilities: Floats

    @classmethod
    def from_histogram(cls, edges: Floats, probabilities: Floats) -> Piecewise:
        """Return the distribution without its leading and trailing pieces of probability 0."""
        first, last = np.flatnonzero(probabilities)[[0, -1]]
        return cls(edges[first : last + 2], probabilities[first : last + 1])

    def sample(self, rng: Generator, count: int) -> Floats:
        piece_index = sample_categorical(rng, self.probabilities, count)
        return np.asarray(self.edges[1:][piece_index] - self._widths[piece_index] * rng.random(count))

    def log_density(self, x: Real) -> Real:
        # The floor keeps an empty piece finite, so that quadrature weights on it are 0 and not NaN.
        return (np.log(np.maximum(self.probabilities, TINY)) - np.log(self._widths))[self._find_piece(x)]

    def compute_cdf_and_sf(self, x: Real) -> tuple[Real, Real]:
        cdf = self.compute_interval_probability(np.array(-np.inf), x)
        sf = self.compute_interval_probability(x, np.array(np.inf))
        return cdf, sf

    def quantile(self, probability: Real, *, from_above: bool = False) -> Real:
        direction = -1 if from_above else 1
        edges, probabilities = self.edges[::direction], self.probabilities[::direction]
        cumulative = np.append(0, probabilities[:-1].cumsum())
        piece_index = np.maximum(cumulative.searchsorted(probability) - 1, 0)
        fraction = np.minimum((probability - cumulative[piece_index]) / probabilities[piece_index], 1)
        return edges[piece_index] + fraction * (edges[piece_index + 1] - edges[piece_index])

    def get_breakpoints(self, resolution: float, depth: float = MAX_TAIL_DEPTH) -> Floats:
        return self.edges

    def compute_interval_probability(self, low: Floats, high: Floats) -> Floats:
        high = np.clip(high, self.edges[0], self.edges[-1])
        low = np.clip(low, self.edges[0], high)
        first, last = self._find_piece(low), self._find_piece(high)
        after_first = np.minimum(first + 1, last)
        inner = sum(sums[last] - sums[after_first] for sums in self._cumulative_probabilities)
        start = self._compute_partial_probability(first, np.minimum(high, self.edges[first + 1]) - low)
        end = self._compute_partial_probability(last, high - self.edges[last]) * (first < last)
        return np.asarray(np.clip(start + inner + end, 0, 1))

    def _find_piece(self, x: Real) -> Real:
        return self.edges[1:-1].searchsorted(x)

    def _compute_partial_probability(self, piece_index: Real, length: Real) -> Real:
        return self.probabilities[piece_index] * (length / self._widths[piece_index])

    @cached_property
    def _widths(self) -> Floats:
        return np.diff(self.edges)

    @cached_property
    def _cumulative_probabilities(self) -> tuple[Floats, Floats]:
        """The probability before each piece, as a compensated sum: (rounded sum, rounding error).

        The correction preserves the relative accuracy of pieces of very small probability.
        """
        sums = np.append(0, self.probabilities.cumsum())
        return sums, np.append(0, (self.probabilities - np.diff(sums)).cumsum())
