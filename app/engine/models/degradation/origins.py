"""The origin of each service cycle: the time and the reading at which its wear was 0."""

from typing import NamedTuple

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.errors import InvalidInputError, NonIdentifiableError
from app.engine.models.degradation.cycles import Cycles

# Wear that grows as a power of time outside this range did not begin at the assumed origin.
EXPONENT_RANGE = (0.15, 8)
# Noise may put a first reading this fraction of the last one behind a start of 0.
_MAX_NEGATIVE_FRACTION = 0.25


class Origins(NamedTuple):
    """Each array has an entry for each cycle, and a last one for a new unit.

    Attributes:
        time: 0, the effective time of the renewal, or minus the virtual age of a unit that was worn at time 0.
        start: The reading then.
        noise_ratio: The variance of a measured start, over the noise variance.
        variance: The variance of a start that is taken from other units.
        is_free: Whether the start is extrapolated from the cycle's readings, which must then not be conditioned on it.
        has_virtual_age: Whether `time` was estimated from the wear at the cycle's first reading.
        has_unknown_age: Whether the unit may have been in service, and worn, before `time`.
        is_assumed: Whether a start of 0 was assumed.
        is_estimated: Whether a new unit's start was extrapolated.
    """

    time: Floats
    start: Floats
    noise_ratio: Floats
    variance: Floats
    is_free: Bools
    has_virtual_age: Bools
    has_unknown_age: Bools
    is_assumed: bool
    is_estimated: bool


def locate_origins(cycles: Cycles, direction: float, limit: float, start: float | None) -> Origins:
    """Take each start from a reading at time 0, or else from `start`, from the other units or by extrapolation.

    Raises:
        InvalidInputError: The times are not ages, or the limit is not in the direction of wear from the start.
    """
    if not cycles.time.any():
        raise NonIdentifiableError("time", "Every reading is at time 0. Add readings at later times.")
    first, is_original = cycles.first_entries, ~cycles.is_renewed
    is_measured = is_original & (cycles.time[first] == 0)
    starts = np.where(is_measured, cycles.reading[first], np.nan)
    is_assumed = is_estimated = False
    variance = 0.0
    if start is None:
        if 2 * is_measured.sum() <= is_original.sum():
            is_assumed = _grows_from_zero(cycles, direction, is_original & ~is_measured)
            is_estimated = not is_assumed
        if is_estimated:
            starts = np.where(is_measured, starts, _extrapolate_starts(cycles))
        if not is_assumed and np.isnan(starts).all():
            raise InvalidInputError(
                "start",
                "The readings do not grow from 0, and no unit was read twice. Set start to a new unit's reading.",
            )
        start = 0.0 if is_assumed else float(np.nanmedian(starts))
        variance = 0.0 if is_assumed else float(np.nanmedian(np.abs(starts - start)) * np.pi / 2) ** 2
    is_known = ~np.isnan(starts)
    origins = Origins(
        time=np.zeros(len(first) + 1),
        start=np.append(np.where(is_known, starts, start), start),
        noise_ratio=np.append(_compute_noise_ratios(cycles, is_measured), 0),
        variance=variance * np.append(~is_known, is_estimated),
        is_free=np.append(is_known & ~is_measured, False),
        has_virtual_age=np.zeros(len(first) + 1, dtype=bool),
        has_unknown_age=np.zeros(len(first) + 1, dtype=bool),
        is_assumed=is_assumed,
        is_estimated=is_estimated,
    )
    _validate_ages(cycles, origins, direction)
    _validate_limit(origins.start[:-1][is_original], start, direction, limit)
    return origins


def locate_renewals(cycles: Cycles, origins: Origins, direction: float) -> None:
    """Set the origins of the renewed cycles in place, from those of the units' first cycles."""
    for cycle in np.flatnonzero(cycles.is_renewed):
        _locate_renewal(cycles, origins, direction, int(cycle))


def _get_end_points(cycles: Cycles, wear: Floats, is_selected: Bools) -> tuple[Floats, Floats]:
    """Return the times and the wear at the first and last positive times of the selected cycles, each (2, cycles).

    If no cycle has two such times, they are the ends of the least-squares line through all of them.
    """
    entries = np.flatnonzero(is_selected[cycles.cycle] & (cycles.time > 0))
    cycle = cycles.cycle[entries]
    ends = np.array([entries[np.diff(cycle, prepend=-1) != 0], entries[np.diff(cycle, append=-1) != 0]])
    ends = ends[:, ends[0] < ends[1]]
    time = cycles.time[entries]
    if ends.size or len(np.unique(time)) < 2:
        return cycles.time[ends], wear[ends]
    end_times = np.array([[time.min()], [time.max()]])
    return end_times, np.polynomial.Polynomial.fit(time, wear[entries], 1)(end_times)


def _grows_from_zero(cycles: Cycles, direction: float, is_selected: Bools) -> bool:
    """Return whether at least half of the selected cycles move away from 0 at least as fast as a small power."""
    wear = direction * cycles.reading
    time, (early, late) = _get_end_points(cycles, wear, is_selected)
    if not len(early):
        return bool(np.median(wear) >= 0)
    is_plausible = (-_MAX_NEGATIVE_FRACTION * late <= early) & (
        early <= late * (time[0] / time[1]) ** EXPONENT_RANGE[0]
    )
    # Stalled or noisy readings that are small beside the others' are consistent with a start of 0.
    is_plausible |= np.abs(early) < _MAX_NEGATIVE_FRACTION * np.median(late)
    return bool(is_plausible.mean() >= 0.5)


def _extrapolate_starts(cycles: Cycles) -> Floats:
    """Return the intercept of the line through each cycle's first and middle readings, or NaN if it has only one."""
    first = cycles.first_entries
    middle = (first + cycles.last_entries + 1) // 2
    duration = np.where((middle > first) & ~cycles.is_renewed, cycles.time[middle] - cycles.time[first], np.nan)
    slope = (cycles.reading[middle] - cycles.reading[first]) / duration
    return np.asarray(cycles.reading[first] - slope * cycles.time[first])


def _compute_noise_ratios(cycles: Cycles, is_measured: Bools) -> Floats:
    """Return 1/replicates for readings at time 0, or 0 if they are all equal, and so are nominal values."""
    entries = cycles.first_entries[is_measured]
    starts = cycles.reading[entries]
    is_nominal = not cycles.replicate_sum_squares[entries].any() and (
        not starts.any() or (len(starts) > 1 and np.ptp(starts) == 0)
    )
    return np.asarray((is_measured & (not is_nominal)) / cycles.replicate_count[cycles.first_entries])


def _validate_ages(cycles: Cycles, origins: Origins, direction: float) -> None:
    """Reject times that are all far from 0, unless the wear at the first of them agrees with such an age."""
    times = cycles.time[cycles.time > 0]
    if 2 * times.min() <= times.max():
        return
    wear = direction * (cycles.reading - origins.start[cycles.cycle])
    time, (early, late) = _get_end_points(cycles, wear, ~cycles.is_renewed)
    is_too_steep = early < late * (time[0] / time[1]) ** EXPONENT_RANGE[1]
    if origins.is_estimated or 2 * is_too_steep.sum() > len(early):
        remedy = " If they are ages, set start to a new unit's reading." if origins.is_estimated else ""
        raise InvalidInputError(
            "time",
            f"The times run from {times.min():.10g} to {times.max():.10g}, and the readings show no wear since time "
            "0. If these are calendar years, spreadsheet day numbers or timestamps, give ages or ISO dates such as "
            f"2024-01-31.{remedy}",
        )


def _validate_limit(starts: Floats, new_start: float, direction: float, limit: float) -> None:
    median_start = np.median(starts)
    if limit == median_start:
        raise InvalidInputError("limit", f"The units start at {limit:g} too. Give the reading at which a unit fails.")
    if direction * (limit - median_start) < 0:
        raise NonIdentifiableError(
            "data",
            f"The readings {'increase' if direction > 0 else 'decrease'} with time, so they do not move from their "
            f"start, {median_start:g}, toward the limit, {limit:g}. Check start, limit and any rows at time 0.",
        )
    if direction * (limit - new_start) <= 0:
        raise InvalidInputError(
            "start",
            f"Units start near {median_start:g} and fail at {limit:g}, so one that starts at {new_start:g} has failed "
            "already. Set start to the reading of a new unit.",
        )


def _locate_renewal(cycles: Cycles, origins: Origins, direction: float, cycle: int) -> None:
    """Set the origin of a renewed cycle in place, by its virtual age (Kijima 1989).

    That is the age at which the unit's previous cycle had the wear of this cycle's first reading.
    """
    previous = slice(cycles.first_entries[cycle - 1], cycles.first_entries[cycle])
    start, first = origins.start[cycle - 1], cycles.first_entries[cycle]
    previous_wear = np.maximum.accumulate(np.append(0, direction * (cycles.reading[previous] - start)))
    previous_ages = np.append(0, cycles.time[previous] - origins.time[cycle - 1])
    wear = direction * (cycles.reading[first] - start)
    age = np.interp(wear, previous_wear, previous_ages) if wear > 0 else 0
    origins.time[cycle] = cycles.time[first] - age
    origins.start[cycle] = start if age > 0 else cycles.reading[first]
    # The age was derived from the first reading, so that reading is no evidence of the rate.
    origins.is_free[cycle] = origins.has_virtual_age[cycle] = age > 0
    origins.has_unknown_age[cycle] = age > 0 and origins.has_unknown_age[cycle - 1]
    origins.noise_ratio[cycle] = age == 0 and origins.noise_ratio.any()
    origins.variance[cycle] = 0
