"""Determines whether readings increase or decrease with wear."""

import numpy as np

from app.engine.data.inspections import Inspections

# A trend with a smaller z score does not determine the direction.
_MIN_Z_SCORE = 2


def infer_direction(data: Inspections, limit: float, start: float | None) -> float:
    """Return 1 if readings increase with wear, and −1 if they decrease.

    A significant trend within units decides. Otherwise the direction is from the start toward the limit.
    """
    z_score = _compute_trend_score(data)
    if abs(z_score) > _MIN_Z_SCORE:
        return float(np.sign(z_score))
    if (data.time == 0).any():
        start = float(np.median(data.reading[data.time == 0]))
    if start is not None:
        return float(np.sign(limit - start)) or 1.0
    if not data.reading.min() <= limit <= data.reading.max():
        return float(np.sign(limit - data.reading[0]))
    covariance = np.dot(data.time - data.time.mean(), data.reading - data.reading.mean())
    return float(np.sign(z_score or covariance or limit)) or 1.0


def _compute_trend_score(data: Inspections) -> float:
    """Return the sign statistic of Mann and Kendall over pairs of a unit's readings that are 1, 2, 4, ... apart."""
    order = np.lexsort((data.reading, data.time, data.unit))
    unit, time, reading = data.unit[order], data.time[order], data.reading[order]
    total, pair_count = 0.0, 0
    for lag in 2 ** np.arange(int(np.bincount(unit).max() - 1).bit_length()):
        is_pair = (unit[lag:] == unit[:-lag]) & (time[lag:] > time[:-lag])
        signs = np.sign(reading[lag:] - reading[:-lag])[is_pair]
        total += signs.sum()
        pair_count += int(np.count_nonzero(signs))
    return float(total / np.sqrt(max(pair_count, 1)))
