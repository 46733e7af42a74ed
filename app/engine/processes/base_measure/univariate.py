"""Continuous univariate distributions, for locations, kernel centres and decays.

They differ from `scipy.stats` in keeping full relative precision for tail intervals and narrow intervals, and in
providing breakpoints for quadrature.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv, ndtr, ndtri

from app.core.arrays import Floats, Ints, Real
from app.engine.numerics.quadrature import QuadratureRule, make_legendre_rule
from app.engine.numerics.special import TINY, log_gamma_kernel

# e^(−700) is about the smallest tail probability that float64 represents.
MAX_TAIL_DEPTH = 700.0
# The approximate maximum change in the log density between consecutive breakpoints.
BREAKPOINT_STEP = 6.0


class UnivariateDistribution(ABC):
    """A continuous distribution on the real line. Methods broadcast over array arguments."""

    @abstractmethod
    def sample(self, rng: Generator, count: int) -> Floats:
        """Sample independent variates, shape (count,)."""

    @abstractmethod
    def log_density(self, x: Real) -> Real:
        """Return the log density. It is valid only inside the support."""

    @abstractmethod
    def compute_cdf_and_sf(self, x: Real) -> tuple[Real, Real]:
        """Return P(X ≤ x) and P(X > x), each to full relative precision."""

    @abstractmethod
    def quantile(self, probability: Real, *, from_above: bool = False) -> Real:
        """Return the inverse CDF or, with `from_above`, the inverse survival function."""

    @abstractmethod
    def get_breakpoints(self, resolution: float, depth: float = MAX_TAIL_DEPTH) -> Floats:
        """Return sorted points between which the density is smooth enough for a Gauss rule.

        Args:
            resolution: The smallest distance from a singularity of the density that must be resolved.
            depth: The points span the support, except for tails of probability e^(−depth).
        """

    def cdf(self, x: Real) -> Real:
        return self.compute_cdf_and_sf(x)[0]

    def compute_interval_probability(self, low: Floats, high: Floats) -> Floats:
        """Return P(low < X ≤ high), subtracting within the smaller tail."""
        (cdf_low, sf_low), (cdf_high, sf_high) = self.compute_cdf_and_sf(low), self.compute_cdf_and_sf(high)
        tail = np.minimum(cdf_high, sf_low)
        probability: Floats = np.maximum(tail - np.where(cdf_high < sf_low, cdf_low, sf_high), 0)
        # In a narrow interval the difference cancels, but the density is nearly constant and easy to integrate.
        is_narrow = (probability < 1e-4 * tail) & self._allows_legendre_rule(low, high)
        if is_narrow.any():
            nodes, weights = make_legendre_rule(low[is_narrow], high[is_narrow], 8)
            probability[is_narrow] = (weights * np.exp(self.log_density(nodes))).sum(axis=-1)
        return probability

    def _allows_legendre_rule(self, low: Floats, high: Floats) -> Real:
        """Return whether each interval is finite and far from any singularity of the density."""
        return np.isfinite(low) & np.isfinite(high)

    def sample_truncated(self, rng: Generator, low: Floats, high: Floats, interval_index: Ints) -> Floats:
        """Sample X conditional on low < X ≤ high, by inverting the smaller tail.

        Args:
            rng: The random generator.
            low: The lower bounds, shape (n_intervals,).
            high: The upper bounds, shape (n_intervals,).
            interval_index: The interval of each variate, shape (n_points,).
        """
        cdf_low, sf_low = self.compute_cdf_and_sf(low)
        _, sf_high = self.compute_cdf_and_sf(high)
        in_upper_tail = sf_low < 0.5
        tail_start = np.where(in_upper_tail, sf_high, cdf_low).take(interval_index)
        probability = self.compute_interval_probability(low, high).take(interval_index)
        points: Floats = tail_start + probability * rng.random(len(interval_index))
        np.clip(points, TINY, 1 - 2**-53, out=points)
        uses_sf = in_upper_tail.take(interval_index)
        # Integer indexing is several times faster than a random Boolean mask.
        for from_above in (False, True):
            (selected,) = (uses_sf == from_above).nonzero()
            points[selected] = self.quantile(points.take(selected), from_above=from_above)
        return np.clip(points, np.nextafter(low, high).take(interval_index), high.take(interval_index), out=points)

    def make_panel_rule(self, low: Floats, high: Floats, order: int) -> QuadratureRule:
        """Return a density-weighted Gauss–Legendre rule on each panel `low`..`high`, shape (n_panels, order).

        A panel must not contain a breakpoint. Its weights are rescaled to sum to its exact probability.
        """
        nodes = make_legendre_rule(low, high, order).nodes
        log_density = self.log_density(nodes)
        weights = make_legendre_rule(0.0, 1.0, order).weights * np.exp(log_density - log_density.max(axis=-1)[:, None])
        scale = self.compute_interval_probability(low, high) / weights.sum(axis=-1)
        return QuadratureRule(nodes, weights * scale[:, None])


@dataclass(frozen=True)
class Uniform(UnivariateDistribution):
    low: float
    high: float

    def sample(self, rng: Generator, count: int) -> Floats:
        # Sample (low, high], because regions are open on the left.
        points = rng.random(count)
        points *= self.low - self.high
        points += self.high
        return points

    def log_density(self, x: Real) -> Real:
        return np.full(np.shape(x), -np.log(self.high - self.low))

    def compute_cdf_and_sf(self, x: Real) -> tuple[Real, Real]:
        cdf = self.compute_interval_probability(np.array(-np.inf), x)
        sf = self.compute_interval_probability(x, np.array(np.inf))
        return cdf, sf

    def quantile(self, probability: Real, *, from_above: bool = False) -> Real:
        length = probability * (self.high - self.low)
        return self.high - length if from_above else self.low + length

    def get_breakpoints(self, resolution: float, depth: float = MAX_TAIL_DEPTH) -> Floats:
        return np.array([self.low, self.high])

    def compute_interval_probability(self, low: Floats, high: Floats) -> Floats:
        overlap: Floats = np.maximum(np.minimum(high, self.high) - np.maximum(low, self.low), 0)
        return overlap / (self.high - self.low)

    def sample_truncated(self, rng: Generator, low: Floats, high: Floats, interval_index: Ints) -> Floats:
        low, high = np.maximum(low, self.low), np.minimum(high, self.high)
        points = rng.random(len(interval_index))
        points *= (low - high).take(interval_index)
        points += high.take(interval_index)
        return points


@dataclass(frozen=True)
class Normal(UnivariateDistribution):
    mean: float
    std: float

    def sample(self, rng: Generator, count: int) -> Floats:
        return rng.normal(self.mean, self.std, count)

    def log_density(self, x: Real) -> Real:
        return -0.5 * ((x - self.mean) / self.std) ** 2 - np.log(self.std * np.sqrt(2 * np.pi))

    def compute_cdf_and_sf(self, x: Real) -> tuple[Real, Real]:
        z = (x - self.mean) / self.std
        return ndtr(z), ndtr(-z)

    def quantile(self, probability: Real, *, from_above: bool = False) -> Real:
        return self.mean + (-self.std if from_above else self.std) * ndtri(probability)

    def get_breakpoints(self, resolution: float, depth: float = MAX_TAIL_DEPTH) -> Floats:
        z_scores = np.append(
            [1.2, 2.4], np.sqrt(2 * np.arange(BREAKPOINT_STEP, depth + BREAKPOINT_STEP, BREAKPOINT_STEP))
        )
        return np.asarray(self.mean + self.std * np.concatenate([-z_scores[::-1], [0], z_scores]))


@dataclass(frozen=True)
class Gamma(UnivariateDistribution):
    shape: float
    scale: float

    def sample(self, rng: Generator, count: int) -> Floats:
        # A small shape underflows to 0, which a region with low = 0 would exclude.
        return rng.gamma(self.shape, self.scale, count).clip(TINY)

    def log_density(self, x: Real) -> Real:
        x = np.maximum(x / self.scale, TINY)
        return log_gamma_kernel(self.shape, x) - np.log(x) - np.log(self.scale)

    def compute_cdf_and_sf(self, x: Real) -> tuple[Real, Real]:
        return self.cdf(x), gammaincc(self.shape, self._standardize(x))

    def cdf(self, x: Real) -> Real:
        """Return P(X ≤ x) without also evaluating the survival function, which would double the cost."""
        return gammainc(self.shape, self._standardize(x))

    def _standardize(self, x: Real) -> Real:
        with np.errstate(over="ignore"):
            return np.maximum(x, 0) / self.scale

    def quantile(self, probability: Real, *, from_above: bool = False) -> Real:
        inverse = gammainccinv if from_above else gammaincinv
        return np.maximum(self.scale * inverse(self.shape, probability), TINY)

    def get_breakpoints(self, resolution: float, depth: float = MAX_TAIL_DEPTH) -> Floats:
        std = np.sqrt(self.shape)
        transition = max(self.shape, 1)
        start = min(max(resolution, self.quantile(np.exp(-MAX_TAIL_DEPTH))) / self.scale + 1e-300, transition / 2)
        end = max(gammainccinv(transition, np.exp(-depth)), transition)
        # The density is approximately a power law below the transition, and exponential above it.
        geometric_points = np.exp(np.arange(np.log(start), np.log(end), 1 / max(std, 1)))
        linear_points = np.arange(transition, end, max(BREAKPOINT_STEP, std))
        return self.scale * np.union1d(np.append(geometric_points, [0, end]), linear_points)

    def _allows_legendre_rule(self, low: Floats, high: Floats) -> Real:
        return (high < 2 * low) & (low > 0)


@dataclass(frozen=True)
class Power(UnivariateDistribution):
    """The power-function distribution: P(X ≤ x) = (x / high)^exponent on [0, high]."""

    high: float
    exponent: float

    def sample(self, rng: Generator, count: int) -> Floats:
        return self._invert_log_cdf(-rng.standard_exponential(count))

    def log_density(self, x: Real) -> Real:
        return np.log(self.exponent / self.high) + (self.exponent - 1) * _compute_log_ratio(
            np.maximum(x, TINY), self.high
        )

    def compute_cdf_and_sf(self, x: Real) -> tuple[Real, Real]:
        log_cdf = self.exponent * _compute_log_ratio(np.clip(x, 0, self.high), self.high)
        return np.exp(log_cdf), 0 - np.expm1(log_cdf)

    def quantile(self, probability: Real, *, from_above: bool = False) -> Real:
        with np.errstate(divide="ignore"):
            return self._invert_log_cdf(np.log1p(-probability) if from_above else np.log(probability))

    def get_breakpoints(self, resolution: float, depth: float = MAX_TAIL_DEPTH) -> Floats:
        step = min(1, BREAKPOINT_STEP / self.exponent)
        log_range = min(depth / self.exponent, np.log(self.high) - np.log(max(resolution, 1e-300)))
        return np.append(0, self.high * np.exp(-step * np.arange(max(np.ceil(log_range / step), 1), -1, -1)))

    def compute_interval_probability(self, low: Floats, high: Floats) -> Floats:
        high = np.clip(high, 0, self.high)
        fraction = -np.expm1(self.exponent * _compute_log_ratio(np.clip(low, 0, high), np.where(high > 0, high, 1)))
        return np.asarray(self.compute_cdf_and_sf(high)[0] * np.abs(fraction))

    def _invert_log_cdf(self, log_cdf: Real) -> Floats:
        # A small exponent underflows to 0, which a region with low = 0 would exclude.
        return np.asarray(np.maximum(self.high * np.exp(log_cdf / self.exponent), TINY))


def _compute_log_ratio(x: Real, end: Real) -> Real:
    """Return log(x / end) for 0 ≤ x ≤ end, to full relative precision at both ends."""
    with np.errstate(divide="ignore"):
        return np.where(2 * x > end, np.log1p((x - end) / end), np.log(x) - np.log(end))
