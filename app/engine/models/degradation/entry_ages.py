"""The ages of units that may have been in service before their first dated inspection (delayed entry).

A unit that is clearly more worn than the others gets a virtual age from its wear. Units that are about equally worn
share an entry age, which is a parameter of the model and is estimated from the curvature of their wear.
"""

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.errors import InvalidInputError
from app.engine.data.inspections import Inspections
from app.engine.models.degradation.cycles import Cycles
from app.engine.models.degradation.options import WearOptions
from app.engine.models.degradation.origins import EXPONENT_RANGE, Origins

# New units differ by less than this fraction of the distance from the start to the limit. A difference below the same
# fraction of the observed wear is ignored.
_MIN_WEAR_FRACTION = 0.1
_SERVICE_DATE_REMEDY = "add a row with a blank reading for each unit's date of entry into service, or give ages"


def locate_delayed_entries(
    data: Inspections, cycles: Cycles, origins: Origins, direction: float, options: WearOptions
) -> None:
    """Set, in place, which units have a virtual age and which share an unknown entry age.

    Raises:
        InvalidInputError: The readings determine no start of a new unit, or no exponent.
    """
    if data.has_unknown_age is None:
        return
    first, start = cycles.first_entries, origins.start[-1]
    is_unknown = data.has_unknown_age[cycles.unit] & ~cycles.is_renewed & (cycles.time[first] == 0)
    if not is_unknown.any():
        return
    wear = direction * (cycles.reading - start) / abs(options.limit - start)
    first_wear = wear[first]
    if options.start is None and (is_less_worn := is_unknown & (first_wear < -_MIN_WEAR_FRACTION)).any():
        cycle = int(is_less_worn.argmax())
        raise InvalidInputError(
            "start",
            f'Unit "{data.unit_names[cycles.unit[cycle]]}" first reads {cycles.reading[first[cycle]]:g} and the median '
            f"unit {start:g}, so some units may not have been new at their first date. Set start to a new unit's "
            f"reading, {_SERVICE_DATE_REMEDY}.",
        )
    observed_wear = np.clip(np.median(wear[cycles.last_entries] - first_wear), 0, 1)
    is_worn = is_unknown & (first_wear > _MIN_WEAR_FRACTION * observed_wear)
    # Six median absolute deviations are four standard deviations.
    is_delayed = is_worn & (first_wear > min(6 * np.median(np.abs(first_wear[is_unknown])), _MIN_WEAR_FRACTION))
    other_wear = first_wear[is_unknown & ~is_delayed]
    if options.start is not None:
        origins.has_unknown_age[:-1] = is_worn & ~is_delayed
    elif len(other_wear) < 2 or np.ptp(other_wear) > 0:
        # First readings that are all equal are the nominal value of a new unit. Any others may follow some wear.
        origins.has_unknown_age[:] = np.append(is_unknown, 2 * is_unknown.sum() > data.unit_count)
    if is_delayed.any():
        _assign_virtual_ages(data, cycles, origins, wear, is_delayed, options)


def _assign_virtual_ages(
    data: Inspections, cycles: Cycles, origins: Origins, wear: Floats, is_delayed: Bools, options: WearOptions
) -> None:
    """Move each delayed origin back by the age at which a power law from the start reaches the first reading.

    The exponent comes from the other units, and the rate from the unit's later readings if they change enough.

    Args:
        wear: Each entry's wear since a new unit's start, as a fraction of the distance to the limit.
    """
    first, last, start = cycles.first_entries, cycles.last_entries, origins.start[-1]
    cycle_wear = (cycles.reading - origins.start[cycles.cycle]) / (options.limit - start)
    exponent = options.fixed.exponent or _estimate_exponent(cycles, cycle_wear, ~is_delayed & ~cycles.is_renewed)
    # Under the power law, this transform of the wear is proportional to age.
    linear_wear = np.maximum(wear, 0) ** (1 / (exponent or 1))
    increases, durations = linear_wear[last] - linear_wear[first], cycles.time[last] - cycles.time[first]
    is_increasing = increases > 0
    if exponent is None or not is_increasing.any():
        cycle = int(is_delayed.argmax())
        raise InvalidInputError(
            "time",
            f'Unit "{data.unit_names[cycles.unit[cycle]]}" reads {cycles.reading[first[cycle]]:g} at its first date, '
            f"and a new unit {start:g}, so its age is unknown. No unit of known age shows how wear grows with age. "
            f"Fix exponent in model (1 for steady wear), {_SERVICE_DATE_REMEDY}.",
        )
    rates = increases / np.where(is_increasing, durations, 1)
    has_rate = wear[last] - wear[first] > _MIN_WEAR_FRACTION * wear[first]
    delayed = np.flatnonzero(is_delayed)
    origins.time[delayed] = (
        -linear_wear[first[delayed]] / np.where(has_rate, rates, np.median(rates[is_increasing]))[delayed]
    )
    origins.start[delayed] = start
    # The age was derived from the first reading, so that reading is no evidence of the rate.
    origins.is_free[delayed] = origins.has_virtual_age[delayed] = True
    origins.noise_ratio[delayed] = 0


def _estimate_exponent(cycles: Cycles, wear: Floats, is_selected: Bools) -> float | None:
    """Return the slope of log wear on log age within the selected cycles, or None if none has two usable readings.

    The weights are proportional to the wear, which is the inverse variance of its log in a gamma process.
    """
    entries = np.flatnonzero(is_selected[cycles.cycle] & (cycles.time > 0) & (wear > 0))
    cycle = np.unique(cycles.cycle[entries], return_inverse=True)[1]
    if len(entries) == len(np.unique(cycle)):
        return None
    weights, log_ages = wear[entries], np.log(cycles.time[entries])
    centered = log_ages - (np.bincount(cycle, weights * log_ages) / np.bincount(cycle, weights))[cycle]
    slope = (weights * centered) @ np.log(wear[entries]) / ((weights * centered) @ centered)
    return float(np.clip(slope, *EXPONENT_RANGE))
