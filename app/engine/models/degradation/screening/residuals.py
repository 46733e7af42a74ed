"""The distribution of an increment about the local slope, estimated robustly from the whole table."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln, ndtri

from app.core.arrays import Floats, Real
from app.engine.models.degradation.screening.contamination import OUTLIER_PROBABILITY

_DEGREES_OF_FREEDOM = np.array([2.0, 4.0, 8.0])
# Their log prior on each side. Wear can jump forward but not back, so a heavy negative tail needs strong evidence.
_TAIL_LOG_PRIORS = np.array([[-8.0, -4.0, 0.0], [0.0, 0.0, 0.0]])
_MAX_FITTED_RESIDUALS = 1000
# The quantiles of the increments that measure the noise.
TAIL_PROBABILITIES = (0.03, 0.15)


class TwoPieceT(NamedTuple):
    """Half of a Student t distribution on each side of 0. Each field has the negative side first."""

    scales: Floats
    degrees_of_freedom: Floats

    @classmethod
    def from_residuals(cls, residuals: Floats, multipliers: Floats, min_scale: float) -> Self:
        """Fit each side at its posterior mode on a grid, with a diffuse component for the outliers.

        The scale's prior falls as the square of its ratio to the median residual, so one error cannot set it.

        Args:
            multipliers: The scale of each residual relative to the fitted one.
        """
        stride = -(-len(residuals) // _MAX_FITTED_RESIDUALS)
        residuals, multipliers = residuals[::stride], multipliers[::stride]
        ratios = np.geomspace(1, 16, 13)
        scales = np.maximum(np.median(np.abs(residuals) / multipliers) * ratios, min_scale)
        sides = []
        for side, log_prior in zip((residuals <= 0, residuals >= 0), _TAIL_LOG_PRIORS, strict=True):
            log_densities = compute_t_log_density(
                residuals[side], scales[:, None, None] * multipliers[side], _DEGREES_OF_FREEDOM[:, None]
            )
            diffuse = np.log(4 * OUTLIER_PROBABILITY) + compute_t_log_density(residuals[side], 1, 1)
            log_posteriors = np.logaddexp(log_densities, diffuse).sum(axis=-1) + log_prior - 2 * np.log(ratios[:, None])
            scale_index, tail_index = np.unravel_index(log_posteriors.argmax(), log_posteriors.shape)
            sides.append((scales[scale_index], _DEGREES_OF_FREEDOM[tail_index]))
        return cls(*np.array(sides).T)

    def log_density(self, residuals: Floats, multipliers: Floats) -> Floats:
        negative, positive = (
            compute_t_log_density(residuals, scale * multipliers, degrees)
            for scale, degrees in zip(self.scales, self.degrees_of_freedom, strict=True)
        )
        return np.where(residuals < 0, negative, positive)


def compute_t_log_density(x: Floats, scale: Real, degrees: Real = _DEGREES_OF_FREEDOM[-1]) -> Floats:
    """Return the log density of `scale` times a Student t variable."""
    constant = gammaln((degrees + 1) / 2) - gammaln(degrees / 2) - np.log(np.pi * degrees) / 2
    return np.asarray(constant - np.log(scale) - (degrees + 1) * np.log(np.hypot(1, x / (scale * np.sqrt(degrees)))))


def estimate_location_and_scale(values: Floats) -> tuple[float, float]:
    """Return the median and the normalized median absolute deviation."""
    median = np.median(values)
    return float(median), float(np.median(np.abs(values - median)) / ndtri(0.75))


def estimate_noise_bound(increments: Floats) -> float:
    """Return an upper bound on the standard deviation of the increments' noise, or inf if they are too few.

    Adding independent wear to normal noise can only move its quantiles apart (Lewis and Thompson 1981). The lowest
    increments are those of the slowest units, so this bound is tight where the pooled residual scale is too wide.
    """
    if len(increments) * TAIL_PROBABILITIES[0] < 1:
        return float("inf")
    return float(np.ptp(np.quantile(increments, TAIL_PROBABILITIES)) / np.ptp(ndtri(TAIL_PROBABILITIES)))
