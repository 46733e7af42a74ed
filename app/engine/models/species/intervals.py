"""Intervals from draws, and for Poisson counts whose means are drawn."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammainccinv, ndtri

from app.core.arrays import Floats
from app.core.cancellation import checkpoint
from app.engine.summaries.estimate import Estimate

_MIN_TAIL_PROBABILITY = 1e-15
# The draws do not resolve smaller tail probabilities, so these bounds are extrapolated as for a normal distribution.
_MIN_RESOLVED_TAIL_PROBABILITY = 0.005
# Values are clipped to exp(±690), which keeps their logs and their distances finite.
_MAX_LOG = 690.0
# Geometric bisection resolves any float64 bracket in fewer steps.
_MAX_BISECTIONS = 70


@dataclass(frozen=True)
class LogInterval:
    """Equal-tailed intervals for the logs of non-negative quantities.

    Attributes:
        median: Shape (quantities,).
        distances: From the median down to the lower bound, and up to the upper bound; shape (2, quantities).
        tail_probability: The probability beyond each bound.
    """

    median: Floats
    distances: Floats
    tail_probability: float

    @classmethod
    def from_draws(cls, draws: Floats, level: float) -> Self:
        """Summarize `draws` of the quantities themselves, of shape (quantities, draws)."""
        tail = max((1 - level) / 2, _MIN_TAIL_PROBABILITY)
        resolved_tail = max(tail, _MIN_RESOLVED_TAIL_PROBABILITY)
        indices = (np.array([0.5, resolved_tail, 1 - resolved_tail]) * draws.shape[1]).astype(int)
        quantiles = np.sort(draws, axis=1)[:, indices].T
        logs = np.log(np.clip(quantiles, np.exp(-_MAX_LOG), np.exp(_MAX_LOG)))
        stretch = ndtri(tail) / ndtri(resolved_tail) if tail < resolved_tail else 1
        return cls(logs[0], stretch * abs(logs[1:] - logs[0]), tail)

    @classmethod
    def concatenate(cls, intervals: list[Self]) -> Self:
        """Join intervals of one level."""
        return cls(
            np.hstack([interval.median for interval in intervals]),
            np.hstack([interval.distances for interval in intervals]),
            intervals[0].tail_probability,
        )

    @property
    def bounds(self) -> Floats:
        """The logs of the lower and upper bounds; shape (2, quantities)."""
        return np.asarray(self.median + np.array([[-1], [1]]) * self.distances)

    def compute_poisson_quantiles(self) -> Estimate:
        """Return the intervals of Poisson counts whose means have these intervals.

        A count is at least k when its mean exceeds the k-th arrival time, which is Gamma(k). The log distances of the
        mean and of the arrival time are added in squares (Zou and Donner 2008), which is exact for a known mean.
        """
        signs = np.c_[[0, -1, 1]]
        probabilities = np.c_[[0.5, self.tail_probability, 1 - self.tail_probability]]
        distances = np.vstack([np.zeros_like(self.median), self.distances])
        max_mean = np.exp(np.minimum(self.bounds[1], _MAX_LOG))
        low = np.zeros_like(distances)
        high = low + np.ceil(max_mean + 10 * np.sqrt(max_mean) + 40)
        for _ in range(_MAX_BISECTIONS):
            checkpoint()
            middle = np.floor(np.sqrt(low + 1) * np.sqrt(high))
            middle = np.maximum(np.minimum(middle, high - 1), low + 1)
            is_active = (low < middle) & (middle < high)
            if not is_active.any():
                break
            arrival_median = np.log(gammainccinv(middle, 0.5))
            arrival_distance = np.log(gammainccinv(middle, probabilities)) - arrival_median
            is_reached = self.median + signs * np.hypot(distances, arrival_distance) >= arrival_median
            low, high = np.where(is_active & is_reached, middle, low), np.where(is_active & ~is_reached, middle, high)
        return Estimate(low[0], low.min(axis=0), low.max(axis=0))
