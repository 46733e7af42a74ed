"""Constraining draws of the unseen features to a known upper bound on their number."""

from dataclasses import replace

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.cancellation import checkpoint
from app.engine.models.species.unseen_features import BetaUnseenFeatures, TruncatedUnseenFeatures
from app.engine.numerics.special import TINY

# Geometric bisection of a horizon up to 1e15 then has a relative error below 1e-5.
_BISECTION_COUNT = 22
_MAX_WEIGHT = 0.999


def limit_homogeneous_count(process: BetaUnseenFeatures, max_count: float) -> BetaUnseenFeatures:
    """Return the draws with rate / mean weight ≤ `max_count`. No distribution of the weights has fewer features.

    A draw above the bound moves to it along the regression of log rate on that ratio's log, as conditioning would move
    a normal distribution. So the correction falls on whichever of the two the data determine less precisely.
    """
    log_rate = np.log(np.maximum(process.rate, TINY))
    log_count = log_rate - np.log(process.mean_weight)
    (covariance, variance) = np.cov(log_rate, log_count)[1]
    weight_fraction = 1 - np.clip(covariance / variance, 0, 1)
    excess = np.maximum(log_count - np.log(max(max_count, 1)), 0)
    weight = np.minimum(process.mean_weight * np.exp(weight_fraction * excess), _MAX_WEIGHT)
    strength = np.where(excess > 0, (1 - process.discount) * (1 / weight - 1), process.strength)
    process = replace(process, strength=strength)
    return replace(process, rate=np.minimum(process.rate, max_count * process.mean_weight))


def limit_horizon(process: BetaUnseenFeatures, horizon: Floats, max_count: float) -> Floats:
    """Return the largest horizon, up to each draw's own, at which the expected number of features is ≤ `max_count`."""

    def is_within_bound(candidate: Floats) -> Bools:
        checkpoint()
        return TruncatedUnseenFeatures(process, candidate).compute_remainder(0).feature_count <= max_count

    low, high = np.zeros_like(horizon), horizon
    for _ in range(_BISECTION_COUNT):
        middle = np.round(np.sqrt((low + 1) * (high + 1)) - 1)
        is_valid = is_within_bound(middle)
        low, high = np.where(is_valid, middle, low), np.where(is_valid, high, middle)
    return np.where(is_within_bound(horizon), horizon, low)
