"""Intervals of a continuous distribution, parameterized by the nearer tail to keep relative precision."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from app.core.arrays import Bools, Floats, Real
from app.engine.numerics.special import TINY

# The quantile function cannot resolve an interval whose probability is below this fraction of the adjacent tail.
_QUANTILE_RESOLUTION = 1e-9


class ContinuousDistribution(Protocol):
    """A distribution on the real line whose two tails both have full relative precision."""

    def compute_cdf_and_sf(self, x: Real) -> tuple[Real, Real]: ...

    def compute_interval_probability(self, low: Floats, high: Floats) -> Floats: ...

    def quantile(self, probability: Real, *, from_above: bool = False) -> Real: ...


@dataclass(frozen=True, eq=False)
class Intervals:
    """An array of intervals in the tail coordinate P(X ≤ x)^(1/power), or −P(X > x)^(1/power) where `is_upper`.

    A power above 1 makes integrands smooth in an unbounded tail.

    Attributes:
        is_upper: Whether each interval is nearer to the upper end of the distribution.
        start: The tail coordinate of each lower end.
        end: The tail coordinate of each upper end.
        length: `end - start`. With power 1 it is the probability of the interval.
        bounds: The lower and upper ends on the scale of X. Only `from_bounds` sets them.
    """

    distribution: ContinuousDistribution
    power: int
    is_upper: Bools
    start: Floats
    end: Floats
    length: Floats
    bounds: tuple[Floats, Floats] | None = None

    @classmethod
    def from_breakpoints(cls, distribution: ContinuousDistribution, breakpoints: Floats, power: int = 1) -> Intervals:
        """Build the intervals between consecutive `breakpoints` along the last axis. The ends may be infinite."""
        cdf, sf = (tail ** (1 / power) for tail in distribution.compute_cdf_and_sf(breakpoints))
        is_upper = sf[..., :-1] + sf[..., 1:] < cdf[..., :-1] + cdf[..., 1:]
        start = np.where(is_upper, -sf[..., :-1], cdf[..., :-1])
        end = np.where(is_upper, -sf[..., 1:], cdf[..., 1:])
        return cls(distribution, power, is_upper, start, end, end - start)

    @classmethod
    def from_bounds(cls, distribution: ContinuousDistribution, low: Floats, high: Floats) -> Intervals:
        """Build the finite intervals (low, high] with power 1. They keep relative precision however short they are."""
        cdf = distribution.compute_cdf_and_sf(low)[0]
        sf = distribution.compute_cdf_and_sf(high)[1]
        probability = distribution.compute_interval_probability(low, high)
        is_upper = sf < cdf
        start = np.where(is_upper, -(sf + probability), cdf)
        end = np.where(is_upper, -sf, cdf + probability)
        return cls(distribution, 1, is_upper, start, end, probability, (low, high))

    def __getitem__(self, index: Real) -> Intervals:
        bounds = None if self.bounds is None else (self.bounds[0][index], self.bounds[1][index])
        arrays = (self.is_upper[index], self.start[index], self.end[index], self.length[index])
        return Intervals(self.distribution, self.power, *arrays, bounds)

    def quantile(self, fraction: Real) -> Floats:
        """Return the point with `fraction` of each interval's length below it. `fraction` broadcasts."""
        tail = np.clip(np.abs(self.start + fraction * self.length) ** self.power, TINY, 1 - 2**-53)
        if self.bounds is None:
            return self._invert_tails(tail, np.ones_like(self.is_upper), np.empty(tail.shape))
        low, high = self.bounds
        is_resolved = self.length > _QUANTILE_RESOLUTION * np.where(self.is_upper, -self.end, self.start)
        # The density is constant across an unresolved interval, so linear interpolation applies there.
        points = self._invert_tails(tail, is_resolved, low + (high - low) * fraction)
        return np.clip(points, low, high)

    def _invert_tails(self, tail: Floats, mask: Bools, out: Floats) -> Floats:
        """Write the quantiles of `tail` into `out`, for the intervals in `mask`."""
        for from_above in (False, True):
            selected = mask & (self.is_upper == from_above)
            # Selecting whole rows is faster than selecting elements.
            is_column = tail.ndim == 2 and selected.shape == (len(tail), 1)
            selected = selected[:, 0] if is_column else np.broadcast_to(selected, tail.shape)
            out[selected] = self.distribution.quantile(tail[selected], from_above=from_above)
        return out

    def log_density(self, fraction: Real) -> Floats:
        """Return log(dP/d fraction), the log Jacobian of the substitution x = quantile(fraction)."""
        slope = self.power * np.abs(self.start + fraction * self.length) ** (self.power - 1)
        return np.asarray(np.log(slope) + np.log(self.length))

    def compute_fraction_below(self, cdf: Floats, sf: Floats) -> Floats:
        """Invert `quantile` for points given by their two tail probabilities, clipping to [0, 1]."""
        offset = np.where(self.is_upper, -(sf ** (1 / self.power)), cdf ** (1 / self.power)) - self.start
        return np.asarray(np.clip(offset, 0, self.length, out=offset) / self.length)

    def bisect(self, is_second: Bools, mask: Bools) -> Intervals:
        """Replace each interval in `mask` by its second half where `is_second`, and otherwise by its first half.

        With a power above 1, an interval at an end of the support is split closer to that end, which grades the mesh.
        """
        is_outermost = (self.power > 1) & (np.where(self.is_upper, self.end, self.start) == 0)
        split_point = (self.start + self.end) * np.where(is_outermost, np.clip(self.length, 1e-3, 1 / 3), 0.5)
        start = np.where(mask & is_second, split_point, self.start)
        end = np.where(mask & ~is_second, split_point, self.end)
        return replace(self, start=start, end=end, length=end - start, bounds=None)
