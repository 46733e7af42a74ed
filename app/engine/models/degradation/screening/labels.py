"""The initial labels of the readings, and the errors for readings that no label explains."""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.engine.data.inspections import Inspections
from app.engine.data.missing_codes import find_codes_in_measurements
from app.engine.models.degradation.screening.contamination import OutlierDistribution
from app.engine.models.degradation.screening.markov_chain import MarkovChain, States

# A reading or a rate that no neighbor can check is rejected if it differs from the others by more than this factor.
_MAX_UNCHECKED_RATIO = 8


class Screening(NamedTuple):
    """Masks over the rows of the inspections, and `order`, which sorts them by unit, time and decreasing wear."""

    order: Ints
    is_outlier: Bools
    is_renewal: Bools


def screen_readings(data: Inspections, direction: float, limit: float, *, enabled: bool = True) -> Screening:
    """Label the readings. Of several identical rows, all are outliers or none is, and only the first is a renewal.

    Args:
        direction: 1 if readings increase with wear, and −1 if they decrease.
        limit: The reading at which a unit fails.
        enabled: If false, every reading is valid.

    Raises:
        InvalidInputError: A reading is best explained as a level shift, or is suspect and cannot be checked.
    """
    order = np.lexsort((-direction * data.reading, data.time, data.unit))
    is_outlier, is_renewal = np.zeros((2, len(order)), dtype=bool)
    if not enabled:
        return Screening(order, is_outlier, is_renewal)
    is_distinct = np.diff([data.unit[order], data.time[order], data.reading[order]], prepend=-1).any(axis=0)
    rows = order[is_distinct]
    outliers = OutlierDistribution.from_readings(data.reading[rows])
    wear = direction * (data.reading[rows] - outliers.center) / outliers.scale
    if chain := MarkovChain.from_readings(data.unit[rows], data.time[rows], wear):
        states = chain.decode_states(outliers.log_density(data.reading[rows]) + np.log(outliers.scale))
        _reject_level_shifts(data, rows, states)
        is_outlier[order], is_renewal[rows] = ~states.is_valid[np.cumsum(is_distinct) - 1], states.is_renewal
    else:
        _reject_unchecked_steps(data, rows, direction, limit)
    _reject_isolated_extremes(data, rows[~is_outlier[rows]], wear[~is_outlier[rows]])
    return Screening(order, is_outlier, is_renewal)


def reject_possible_failures(data: Inspections, screening: Screening, start: float, limit: float) -> None:
    """Reject a unit's last reading if it is an outlier that is plausible as a sudden failure.

    No later reading can decide between the two, and omitting it would report a failed unit as working.
    """
    last_rows = screening.order[np.diff(data.unit[screening.order], append=-1) != 0]
    relative_wear = (data.reading[last_rows] - start) / (limit - start)
    is_ambiguous = screening.is_outlier[last_rows] & (relative_wear >= 1) & (relative_wear < 2)
    for row in last_rows[is_ambiguous]:
        rows = np.flatnonzero((data.unit == data.unit[row]) & ~screening.is_outlier)
        if (data.reading[rows[data.time[rows].argmax()]] - start) / (limit - start) < 1:
            raise data.make_row_error(
                row,
                "This last reading is past the limit and far from the unit's trend, so it is either an error or a "
                "sudden failure. Correct or remove the row, or set screen_readings to false if it is real wear.",
            )


def _reject_level_shifts(data: Inspections, rows: Ints, states: States) -> None:
    if not states.is_shift.any():
        return
    # The shift began with any outliers of the same unit that directly precede it.
    index = int(states.is_shift.argmax())
    while not states.is_valid[index - 1]:
        index -= 1
    raise data.make_row_error(
        rows[index],
        "The readings move to another level here, which is neither gradual wear nor a renewal. Correct or remove this "
        "row and the unit's later rows, or give them another unit name and count their ages from the replacement. If "
        "the step is real wear, set screen_readings to false.",
    )


def _reject_unchecked_steps(data: Inspections, rows: Ints, direction: float, limit: float) -> None:
    """Reject a missing-value code, or a step far from the others' rate, in a table too small for the Markov chain."""
    readings, times = data.reading[rows], data.time[rows]
    ends = np.flatnonzero((np.diff(data.unit[rows]) == 0) & (np.diff(times) > 0)) + 1
    is_suspect = find_codes_in_measurements(np.append(readings, limit))[:-1] & (len(ends) > 0)
    steps, durations = direction * (readings[ends] - readings[ends - 1]), times[ends] - times[ends - 1]
    # A flat step shows rounding, which can make any other step look like a jump.
    if len(ends) > 1 and steps.all() and not is_suspect.any():
        expected = durations * [np.median(np.delete(steps / durations, index)) for index in range(len(ends))]
        departures = np.abs(steps - expected)
        is_similar = (expected < _MAX_UNCHECKED_RATIO * steps) & (steps < _MAX_UNCHECKED_RATIO * expected)
        departures[is_similar] = 0
        # A departure that is small beside the distance to the limit may be noise.
        min_departure = max(np.ptp(readings), abs(limit - np.median(readings)) / _MAX_UNCHECKED_RATIO) / 2
        is_suspect[ends[departures.argmax()]] = departures.max() > min_departure
    if is_suspect.any():
        raise data.make_row_error(
            rows[is_suspect.argmax()],
            "This reading is far from the trend of the others, or the previous one is, and the table has too few "
            "readings to tell an error from a renewal or from wear. Correct or remove the wrong row, or set "
            "screen_readings to false if both are right.",
        )


def _reject_isolated_extremes(data: Inspections, valid_rows: Ints, wear: Floats) -> None:
    """Reject a unit's only valid reading if it is extreme. It has no neighbor that could show it to be an outlier."""
    unit = data.unit[valid_rows]
    is_extreme = (np.bincount(unit)[unit] == 1) & (np.abs(wear) > _MAX_UNCHECKED_RATIO)
    if is_extreme.any():
        raise data.make_row_error(
            valid_rows[is_extreme.argmax()],
            "This is the unit's only reading, and it is far from all the others. Correct or remove the row, or set "
            "screen_readings to false if it is right.",
        )
