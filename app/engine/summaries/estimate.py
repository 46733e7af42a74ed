"""Posterior medians with equal-tailed credible intervals, and the representation of undefined values."""

from typing import NamedTuple, Self

import numpy as np

from app.core.arrays import Floats, Real


class Estimate(NamedTuple):
    """A median and an equal-tailed interval: scalars, or arrays of one shape. An unbounded endpoint is infinite."""

    estimate: Real
    low: Real
    high: Real

    @classmethod
    def from_draws(cls, draws: Floats, level: float, axis: int = 0) -> Self:
        """Summarize posterior draws along `axis`, with an interval of probability `level`."""
        # Order statistics, because interpolating next to an infinite draw would give NaN.
        ranks = np.quantile(np.arange(draws.shape[axis]), get_central_probabilities(level), method="inverted_cdf")
        # Sorting is several times as fast as the partitioning in np.quantile.
        return cls(*np.moveaxis(np.sort(draws, axis).take(ranks.astype(int), axis), axis, 0))

    def to_dict(self) -> dict[str, Real]:
        """Return the three fields by name, with infinite values masked."""
        return {name: mask_where(np.isinf(value), value) for name, value in self._asdict().items()}


def get_central_probabilities(level: float) -> Floats:
    """Return the probabilities whose quantiles are the fields of an `Estimate`, in their order."""
    return np.array([0.5, (1 - level) / 2, (1 + level) / 2])


def mask_where(is_undefined: Real, value: Real) -> Real:
    """Return a masked array, or None for an undefined scalar.

    Encoders write both as null, and reject any other NaN or infinity.
    """
    if np.ndim(value) == 0:
        return None if is_undefined else float(value)
    return np.ma.masked_where(is_undefined, value, copy=False) if np.any(is_undefined) else value
