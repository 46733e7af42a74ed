"""Converts the degradation model's result to the JSON document of `WearResponse`."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from app.core.arrays import Bools
from app.core.cancellation import checkpoint
from app.core.errors import InvalidInputError
from app.core.limits import MAX_MAGNITUDE, MIN_MAGNITUDE
from app.engine.data.inspections import Inspections
from app.engine.models.degradation.model import WearResult
from app.engine.models.degradation.options import WearOptions
from app.engine.summaries.estimate import Estimate
from app.schemas.degradation.request import UnitMetadata

# Wear of this shape varies by 0.14%. A larger one has too many atoms to sample, so the scale absorbs the excess.
_MAX_PROCESS_MASS = 5e5
_MAX_LISTED_ROWS = 10
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def serialize_wear(result: WearResult, data: Inspections, options: WearOptions, units: UnitMetadata) -> dict[str, Any]:
    """Return the response document."""
    failure_probability = result.failure_probability[-1]
    return {
        "times": result.times,
        "start": float(result.starts[-1]),
        "limit": options.limit,
        "level": options.level,
        "fit": result.fit._asdict(),
        "evidence": result.inclusion._asdict(),
        "acceleration": [
            {"name": name, "model": stress.model, "coefficient": _select_estimate(result.stress_coefficients, index)}
            for index, (name, stress) in enumerate(options.stresses.items())
        ],
        "process": _serialize_process(result),
        "life": _select_estimate(result.remaining_life, -1),
        "life_quantiles": [
            {"probability": probability} | _select_estimate(result.life_quantiles, index)
            for index, probability in enumerate(options.life_quantiles)
        ],
        "reading": _select_readings(result, -1),
        "failure_probability": failure_probability,
        # Far in a tail, the posterior mean of the fraction can lie outside its central interval.
        "failure_probability_low": np.minimum(result.failure_fraction.low, failure_probability),
        "failure_probability_high": np.maximum(result.failure_fraction.high, failure_probability),
        "units": _serialize_units(result, data, units),
        "warnings": _list_warnings(result, data),
    }


def _serialize_units(result: WearResult, data: Inspections, metadata: UnitMetadata) -> list[dict[str, Any]]:
    cycles, screening = result.data.cycles, result.data.screening
    boundaries = cycles.last_entries[cycles.current_cycles][:-1] + 1
    times, readings = np.split(cycles.time, boundaries), np.split(cycles.reading, boundaries)
    renewals, outliers = _group_times(data, screening.is_renewal), _group_times(data, screening.is_outlier)
    documents = []
    for unit in metadata.order.tolist():
        checkpoint()
        document: dict[str, Any] = {
            "unit": data.unit_names[unit],
            "start": float(result.starts[unit]),
            "last_time": float(times[unit][-1]),
            "last_reading": float(readings[unit][-1]),
            "failed": bool(result.failed[unit]),
            "atypical": bool(result.atypical[unit]),
            "renewals": sorted(renewals[unit]),
            "outliers": sorted(outliers[unit]),
            "remaining_life": _select_estimate(result.remaining_life, unit),
            "failure_time": _select_estimate(result.failure_time, unit),
            "reading": _select_readings(result, unit),
            "failure_probability": result.failure_probability[unit],
            "history": {"time": times[unit], "reading": readings[unit]},
        }
        if metadata.first_timestamps is not None:
            document["failure_date"] = {
                name: _format_date(metadata.first_timestamps[unit], days)
                for name, days in document["failure_time"].items()
            }
        documents.append(document)
    return documents


def _select_estimate(estimates: Estimate, index: int) -> dict[str, Any]:
    return Estimate(*(values[index] for values in estimates)).to_dict()


def _select_readings(result: WearResult, unit: int) -> dict[str, Any]:
    return {name: values[unit] for name, values in result.reading._asdict().items()}


def _group_times(data: Inspections, is_selected: Bools) -> defaultdict[int, set[float]]:
    times = defaultdict(set)
    for unit, time in zip(data.unit[is_selected].tolist(), data.time[is_selected].tolist(), strict=True):
        times[unit].add(time)
    return times


def _format_date(timestamp: float, days: float | None) -> str | None:
    if days is None:
        return None
    try:
        return (_EPOCH + timedelta(days=days, seconds=timestamp)).date().isoformat()
    except OverflowError:
        return None


def _list_warnings(result: WearResult, data: Inspections) -> list[str]:
    screening, warnings = result.data.screening, []
    for is_selected, message in (
        (screening.is_outlier, "Readings were excluded as outliers"),
        (screening.is_renewal, "Units were taken as replaced or repaired before the readings"),
    ):
        if is_selected.any():
            numbers = np.flatnonzero(is_selected) + 1 if data.row_numbers is None else data.row_numbers[is_selected]
            listed = ", ".join(map(str, numbers[:_MAX_LISTED_ROWS]))
            rest = f" and {len(numbers) - _MAX_LISTED_ROWS:,} more" if len(numbers) > _MAX_LISTED_ROWS else ""
            warnings.append(f"{message} in row{'s' * (len(numbers) > 1)} {listed}{rest}.")
    if len(delayed := np.flatnonzero(result.data.entry_ages > 0)):
        listed = ", ".join(f'"{data.unit_names[int(unit)]}"' for unit in delayed[:_MAX_LISTED_ROWS])
        rest = f" and {len(delayed) - _MAX_LISTED_ROWS:,} more" if len(delayed) > _MAX_LISTED_ROWS else ""
        warnings.append(
            f"Ages were estimated from the wear of units that were not new at their first date: {listed}{rest}. Add a "
            "row with a blank reading for the date of entry into service if it is known."
        )
    if result.data.origins.is_estimated:
        warnings.append(
            f"A new unit's start, {result.starts[-1]:g}, was extrapolated from the first readings. Set start if it is "
            "known."
        )
    if result.data.origins.has_unknown_age[-1]:
        warnings.append(
            f"Units may not have been new at their first date. start, {result.starts[-1]:g}, is their median reading "
            "then, and life and life_quantiles count from that reading. Set start to a new unit's reading."
        )
    return warnings


def _serialize_process(result: WearResult) -> dict[str, Any]:
    fit = result.fit
    end = float(result.times[-1] or result.data.scaled.time_units[-1])
    log_mass = np.log(fit.mass) + fit.exponent * np.log(end)
    log_excess = max(log_mass - np.log(_MAX_PROCESS_MASS), 0)
    if log_mass < np.log(MIN_MAGNITUDE) or np.log(fit.scale) + log_excess > np.log(MAX_MAGNITUDE):
        raise InvalidInputError(
            "times", f"Wear by time {end:g} is out of range. Request times nearer to those of the readings."
        )
    return {
        "kind": "gamma",
        "mass": float(np.exp(log_mass - log_excess)),
        "scale": fit.scale * float(np.exp(log_excess)),
        "base": {"kind": "power", "high": end, "exponent": fit.exponent},
    }
