"""Quadrature over an atom's weight π, for the measure ρ(dπ) = π ν(dπ), which is Beta(1 − σ, b) with b = c + σ."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import expit, gammainccinv, gammaincinv, gammaln, log_expit, logsumexp

from app.core.arrays import Floats, Real
from app.core.chunks import iterate_chunks
from app.engine.numerics.quadrature import QuadratureRule
from app.engine.numerics.special import log_pochhammer

_TAIL_PROBABILITY = 1e-8
# Nodes are about 1 apart in logit π within this distance of the prior's bulk, and spread out geometrically beyond it.
_UNIFORM_HALF_WIDTH = 5.0
# The lower bound of log π and of log(1 − π), which keeps their ratios finite.
_MIN_LOG_WEIGHT = -150.0
_INTERPOLATION_FACTOR = 24


@dataclass(frozen=True, eq=False)
class WeightRule:
    """The trapezoid rule in a variance-stabilizing transform of π, in which all posterior peaks have similar widths.

    Attributes:
        logits: logit π at the nodes.
        log_spacings: The log of the length in logit π that each node represents.
    """

    logits: Floats
    log_spacings: Floats

    @classmethod
    def from_parameter_ranges(
        cls, shapes: Floats, strengths: Floats, observation_count: int, node_density: float = 1
    ) -> Self:
        """Build a rule that is valid for every 1 − σ within `shapes` and every b within `strengths`.

        Args:
            node_density: Scales the number of nodes. At 1, the relative error of an integral is about 1e-6.
        """
        # The logit of a beta variate is the difference of the logs of two gamma variates.
        low = _bound_log_gamma(shapes.min())[0] - _bound_log_gamma(strengths.max() + observation_count)[1]
        high = _bound_log_gamma(shapes.max() + observation_count)[1] - _bound_log_gamma(strengths.min())[0]
        bulk_low, bulk_high = np.log((shapes.max() + 1) / (np.array([strengths.max(), strengths.min()]) + 1))
        midpoint = (bulk_low + bulk_high) / 2
        half_width = _UNIFORM_HALF_WIDTH + (bulk_high - bulk_low) / 2
        root_size = np.sqrt(observation_count + shapes.max() + strengths.max())

        def transform_logits(logits: Floats) -> Floats:
            """Add the arcsine transform of π, for binomial peaks, to an arcsinh of the logit, for the tails."""
            angles = np.arctan2(np.exp(log_expit(logits) / 2), np.exp(log_expit(-logits) / 2))
            tails = half_width * np.arcsinh((logits - midpoint) / half_width)
            return np.asarray(node_density * (1.6 * root_size * angles + tails))

        def differentiate_transform(logits: Floats) -> Floats:
            peaks = 0.8 * root_size * np.sqrt(expit(logits) * expit(-logits))
            return np.asarray(node_density * (peaks + half_width / np.hypot(half_width, logits - midpoint)))

        # Invert the transform at unit steps, by interpolation and then Newton's method.
        table_range = np.arcsinh((np.array([low, high]) - midpoint) / half_width)
        table_logits = midpoint + half_width * np.sinh(np.linspace(table_range[0], table_range[1], 4000))
        table_values = transform_logits(table_logits)
        node_values = np.arange(table_values[0], table_values[-1] + 1)
        logits = np.interp(node_values, table_values, table_logits)
        for _ in range(4):
            logits -= (transform_logits(logits) - node_values) / differentiate_transform(logits)
        return cls(logits, -np.log(differentiate_transform(logits)))

    def __len__(self) -> int:
        return len(self.logits)

    @cached_property
    def log_weights(self) -> Floats:
        """log π at the nodes."""
        return np.asarray(np.maximum(log_expit(self.logits), _MIN_LOG_WEIGHT))

    @cached_property
    def log_complements(self) -> Floats:
        """log(1 − π) at the nodes."""
        return np.asarray(np.maximum(log_expit(-self.logits), _MIN_LOG_WEIGHT))

    def compute_log_prior(self, shape: float, strengths: QuadratureRule) -> Floats:
        """Return the log mass of ρ at each node, for `shape` = 1 − σ and the mixture `strengths` over b."""
        strength = strengths.nodes[:, None]
        log_kernels = shape * log_expit(self.logits) + strength * log_expit(-self.logits)
        log_densities = log_kernels + log_pochhammer(strength, shape) - gammaln(shape)
        return np.asarray(logsumexp(log_densities, b=strengths.weights[:, None], axis=0) + self.log_spacings)

    def compute_quantiles(self, masses: Floats, probabilities: Floats) -> Floats:
        """Return quantiles of π with shape (probabilities, features), by spline interpolation of the log density.

        Args:
            masses: The posterior mass of each node, shape (features, nodes).
        """
        node_indices = np.arange(len(self))
        fine_grid = np.linspace(0, node_indices[-1], _INTERPOLATION_FACTOR * node_indices[-1] + 1)
        degree = min(5, len(self) - 1)
        positions = np.empty((len(probabilities), len(masses)))
        for chunk in iterate_chunks(len(masses), 1e5 / len(fine_grid)):
            log_masses = np.log(np.maximum(masses[chunk], 1e-300))
            log_density = make_interp_spline(node_indices, log_masses, k=degree, axis=1)(fine_grid)
            density = np.exp(log_density - log_density.max(axis=1, keepdims=True))
            cdf = density.cumsum(axis=1) - density / 2
            positions[:, chunk] = invert_cdf(fine_grid, cdf / cdf[:, -1:], probabilities)
        return np.asarray(expit(make_interp_spline(node_indices, self.logits, k=degree)(positions)))


def invert_cdf(grid: Floats, cdf: Floats, probabilities: Floats, *, is_discrete: bool = False) -> Floats:
    """Return quantiles with shape (probabilities, distributions), interpolating linearly unless `is_discrete`.

    Args:
        cdf: The distribution functions on `grid`, shape (distributions, grid).
    """
    upper = np.stack([(cdf < probability).sum(axis=1) for probability in probabilities]).clip(max=len(grid) - 1)
    if is_discrete:
        return np.asarray(grid[upper])
    lower, rows = np.maximum(upper - 1, 0), np.arange(len(cdf))
    increments = np.maximum(cdf[rows, upper] - cdf[rows, lower], 1e-300)
    fractions = np.clip((probabilities[:, None] - cdf[rows, lower]) / increments, 0, 1)
    return np.asarray(grid[lower] + fractions * (grid[upper] - grid[lower]))


def _bound_log_gamma(shape: Real) -> tuple[float, float]:
    """Return bounds on the log of a Gamma(`shape`) variate, each exceeded with probability `_TAIL_PROBABILITY`."""
    low = np.log(gammaincinv(shape, _TAIL_PROBABILITY)) if shape > 0.1 else np.log(_TAIL_PROBABILITY) / shape - 1
    return float(low), float(np.log(gammainccinv(max(shape, 1), _TAIL_PROBABILITY)))
