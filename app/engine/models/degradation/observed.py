"""What the readings show directly: each unit's past, and when a failed unit reached the limit."""

import numpy as np

from app.core.arrays import Floats, Ints
from app.engine.models.degradation.cycles import Cycles
from app.engine.models.degradation.origins import Origins


def interpolate_readings(cycles: Cycles, starts: Floats, times: Floats) -> Floats:
    """Return the linear interpolant of each unit's readings, and the lower and higher of the two adjacent readings.

    Args:
        starts: The reading at time 0 of each unit and of a new one.

    Returns:
        (3, units + 1, times). Values after a unit's last reading are arbitrary.
    """
    units, is_later = np.arange(len(starts)), cycles.time > 0
    # Complex numbers sort lexicographically: here by unit, and then by time.
    keys = np.concatenate([units + 0j, (cycles.unit[cycles.cycle] + 1j * cycles.time)[is_later]])
    order = np.argsort(keys, kind="stable")
    keys, values = keys[order], np.concatenate([starts, cycles.reading[is_later]])[order]
    queries = units[:, None] + 1j * times
    before = np.searchsorted(keys, queries, side="right") - 1
    after = np.clip(np.searchsorted(keys, queries), before, len(keys) - 1)
    gap = keys.imag[after] - keys.imag[before]
    fraction = np.divide(times - keys.imag[before], gap, out=np.zeros(gap.shape), where=gap > 0)
    left, right = values[before], values[after]
    return np.array([left + fraction * (right - left), np.minimum(left, right), np.maximum(left, right)])


def interpolate_failure_times(cycles: Cycles, origins: Origins, failed: Ints, direction: float, limit: float) -> Floats:
    """Return when the `failed` cycles last crossed the limit, and the inspections on either side, (3, failed)."""
    is_working = direction * (limit - cycles.reading) > 0
    before = np.maximum.accumulate(np.where(is_working, np.arange(len(is_working)), -1))[cycles.last_entries[failed]]
    has_reading_before = before >= cycles.first_entries[failed]
    after = np.where(has_reading_before, before + 1, cycles.first_entries[failed])
    low = np.where(has_reading_before, cycles.time[before], np.maximum(origins.time[failed], 0))
    reading_before = np.where(has_reading_before, cycles.reading[before], origins.start[failed])
    change = cycles.reading[after] - reading_before
    fraction = np.divide(limit - reading_before, change, out=np.zeros(len(failed)), where=change != 0)
    high = cycles.time[after]
    return np.array([low + np.clip(fraction, 0, 1) * (high - low), low, high])
