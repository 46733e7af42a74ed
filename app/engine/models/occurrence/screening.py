"""Screening for faults in the data that would distort every prediction of the ensemble."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.engine.data.presences import PresenceData

# Longitudes cross the antimeridian if this fraction is nearer to it than to 0, and the gap across it is small.
_MIN_FAR_HEMISPHERE_FRACTION = 0.8
_MAX_ANTIMERIDIAN_GAP = 45
# An outlier is separated from the other values by this multiple of their range.
_OUTLIER_GAP_RATIO = 2
_MAX_OUTLIERS_PER_TAIL = 3
_MIN_INLIER_VALUES = 7
# The range of a normal sample is about this many interquartile ranges.
_NORMAL_RANGE_RATIO = 4
# A covariate with fewer distinct values may be a designed factor, whose extreme level has many observations.
_MIN_CONTINUOUS_VALUES = 30
_MIN_DISTINCT_RECORDS = 10
_MAX_COPY_COUNT = 3


@dataclass(frozen=True, eq=False)
class Screening:
    """The findings of `screen_data`.

    Attributes:
        data: The observations that remain, with unwrapped longitudes.
        unwrapped_axes: The covariates whose negative values were increased by 360.
        outlier_indices: The original indices of the observations that were excluded for an outlying covariate.
        copy_count: The number of times that the whole table was repeated.
    """

    data: PresenceData
    unwrapped_axes: tuple[int, ...] = ()
    outlier_indices: tuple[int, ...] = ()
    copy_count: int = 1


def screen_data(data: PresenceData) -> Screening:
    """Unwrap longitudes, and remove outlying observations and repetitions of the table."""
    axes = tuple(axis for axis in data.numeric_axes if _crosses_antimeridian(data.covariates[axis]))
    data = replace(data, covariates=unwrap_longitudes(data.covariates, axes))
    copy_count, is_kept = _detect_repeated_table(data)
    is_outlier = np.zeros(data.observation_count, dtype=bool)
    is_outlier[is_kept] = detect_outliers(data.covariates[data.numeric_axes][:, is_kept])
    remaining = data.select_observations(np.flatnonzero(is_kept & ~is_outlier))
    return Screening(remaining, axes, tuple(np.flatnonzero(is_outlier).tolist()), copy_count)


def unwrap_longitudes(points: Floats, axes: tuple[int, ...]) -> Floats:
    """Return `points` (dimension, points) with 360 added to the values in [−180, 0) of each of `axes`."""
    points = points.copy()
    for axis in axes:
        points[axis, (points[axis] < 0) & (points[axis] >= -180)] += 360
    return points


def _crosses_antimeridian(values: Floats) -> bool:
    magnitudes = np.abs(values)
    return bool(
        magnitudes.max() <= 180
        and 360 - np.ptp(values) <= _MAX_ANTIMERIDIAN_GAP
        and np.mean(magnitudes > 90) >= _MIN_FAR_HEMISPHERE_FRACTION
        and np.mean(magnitudes < 45) < 0.1
    )


def detect_outliers(covariates: Floats) -> Bools:
    """Return which observations have an isolated extreme value in `covariates` (dimension, observations)."""
    is_outlier = np.zeros(covariates.shape[1], dtype=bool)
    for values in covariates:
        low, high = _find_inlier_range(values)
        is_outlier |= (values < low) | (values > high)
    # In many dimensions, every observation could be extreme in some covariate.
    return is_outlier if is_outlier.mean() < 0.5 else np.zeros_like(is_outlier)


def _find_inlier_range(values: Floats) -> tuple[float, float]:
    """Trim the largest set of extreme values that a wide gap separates from the others, as in Dixon's (1950) test."""
    distinct, counts = np.unique(values, return_counts=True)
    max_outliers = max(1, len(values) * (0.2 if len(distinct) >= _MIN_CONTINUOUS_VALUES else 0.05))
    trims = product(range(_MAX_OUTLIERS_PER_TAIL + 1), repeat=2)
    for low_count, high_count in sorted(trims, key=sum, reverse=True)[:-1]:
        stop = len(distinct) - high_count
        if stop - low_count < _MIN_INLIER_VALUES or len(values) - counts[low_count:stop].sum() > max_outliers:
            continue
        inliers = distinct[low_count:stop]
        span, quartile = inliers[-1] - inliers[0], len(inliers) // 4
        # Wide gaps are common in a heavy tail, so the threshold grows with the weight of the tail.
        tail_weight = max(span / (_NORMAL_RANGE_RATIO * (inliers[-1 - quartile] - inliers[quartile])), 1)
        low_gap = inliers[0] - distinct[low_count - 1] if low_count else np.inf
        high_gap = distinct[stop] - inliers[-1] if high_count else np.inf
        if min(low_gap, high_gap) > _OUTLIER_GAP_RATIO * span * tail_weight:
            return inliers[0], inliers[-1]
    return distinct[0], distinct[-1]


def _detect_repeated_table(data: PresenceData) -> tuple[int, Bools]:
    """Return the greatest common divisor of the records' multiplicities, and a mask that selects one copy."""
    records = _encode_records(data)
    multiplicities = np.bincount(records)
    copy_count = int(np.gcd.reduce(multiplicities))
    if len(multiplicities) < _MIN_DISTINCT_RECORDS or copy_count > _MAX_COPY_COUNT:
        copy_count = 1
    is_kept = np.zeros(len(records), dtype=bool)
    is_kept[records.argsort(kind="stable")[::copy_count]] = True
    return copy_count, is_kept


def _encode_records(data: PresenceData) -> Ints:
    """Return a code for each observation, which is equal where both the covariates and the features are equal."""
    # Sums of these integers are exact in float64, so the hash does not depend on the order of summation.
    feature_hashes = np.random.default_rng(0).integers(2**36, size=data.feature_count).astype(float)
    keys = np.vstack([data.covariates, data.presences @ feature_hashes])
    return np.unique(keys.T, axis=0, return_inverse=True)[1].ravel()
