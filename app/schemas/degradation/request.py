"""The request for a wear forecast."""

from datetime import UTC, datetime
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from app.core.arrays import Floats, Ints
from app.core.errors import InvalidInputError
from app.engine.data.inspections import MAX_READING_COUNT, MAX_UNIT_COUNT, Inspections
from app.engine.models.degradation.acceleration import AccelerationModel, Stress
from app.engine.models.degradation.model_specs import FixedParameters
from app.engine.models.degradation.options import DEFAULT_LIFE_QUANTILES, DEFAULT_TIME_COUNT, WearOptions
from app.engine.models.degradation.sample_sizes import MAX_LEVEL
from app.schemas.common.base import (
    Count,
    Label,
    NonNegative,
    Number,
    RequestModel,
    make_binary_union,
    one_or_more,
    require_increasing,
)
from app.schemas.common.data_columns import Name, encode_labels, require_equal_lengths
from app.schemas.common.estimate import DEFAULT_LEVEL, Level

MAX_TIME_COUNT = 1000
MAX_STRESS_COUNT = 4
MAX_LIFE_QUANTILE_COUNT = 20
DEFAULT_UNIT_NAME = "1"
_SECONDS_PER_DAY = 86_400

_ROWS = one_or_more(MAX_READING_COUNT)
_Ages = Annotated[list[NonNegative], _ROWS]
_Dates = Annotated[list[Annotated[str, Field(max_length=40)]], _ROWS]
_AGES_OR_DATES = make_binary_union(
    lambda value: isinstance(value[0] if isinstance(value, list) and value else value, str)
)
_Fraction = Annotated[float, Field(ge=1e-6, le=1 - 1e-6)]


class UnitMetadata(NamedTuple):
    """The units' indices in order of first appearance, and, if times are dates, each unit's first as a POSIX time."""

    order: Ints
    first_timestamps: Floats | None


class WearData(RequestModel):
    """Lists with one item for each reading, in any order."""

    unit: Annotated[list[Name], _ROWS] | None = Field(
        None, description=f"The unit that was read. If omitted, there is one unit, named `{DEFAULT_UNIT_NAME}`."
    )
    time: Annotated[_Ages | _Dates, _AGES_OR_DATES] = Field(
        description="The unit's age; or ISO dates, which are converted to days since each unit's first."
    )
    reading: Annotated[list[Number | None], _ROWS] = Field(
        description="The measured value. It may stay flat or reverse, and a unit may be read twice at one time. A row "
        "with null is skipped, but its date can be the unit's first."
    )
    stress: Annotated[dict[Label, Annotated[list[Number], _ROWS]], Field(max_length=MAX_STRESS_COUNT)] | None = Field(
        None, description="Each stress by name, such as a temperature. It is constant within a unit."
    )
    row_number: Annotated[list[Count], _ROWS] | None = Field(
        None, description="The number by which errors refer to each row. An upload uses the file's; otherwise 1, 2, ..."
    )

    def build_inspections(self) -> tuple[Inspections, UnitMetadata]:
        """Return the rows that have a reading. Units are numbered by name, so that row order changes no result."""
        require_equal_lengths(self, "time", "unit", "reading", "row_number")
        row_count = len(self.time)
        for name, values in (self.stress or {}).items():
            if len(values) != row_count:
                detail = f'"{name}" has {len(values)} values. Give {row_count}, as many as `time` has.'
                raise InvalidInputError("/data/stress", detail)
        labels = self.unit or [DEFAULT_UNIT_NAME] * row_count
        names, codes = encode_labels(labels, "unit", MAX_UNIT_COUNT, "Send them in groups.")
        time, first_timestamps = self._compute_ages(codes)
        reading = np.array(self.reading, dtype=float)
        rows = np.flatnonzero(~np.isnan(reading))
        if not len(rows):
            raise InvalidInputError("/data/reading", "Every reading is null. Give the measured values.")

        sorted_codes = np.array(sorted(np.unique(codes[rows]).tolist(), key=names.__getitem__))
        indices = np.full(len(names), -1)
        indices[sorted_codes] = np.arange(len(sorted_codes))
        # A first date with no reading is the unit's entry into service.
        has_unknown_age = ~np.isin(sorted_codes, codes[np.isnan(reading) & (time == 0)])
        inspections = Inspections(
            unit_names=[names[code] for code in sorted_codes],
            unit=indices[codes[rows]],
            time=time[rows],
            reading=reading[rows],
            stress={name: np.array(values)[rows] for name, values in (self.stress or {}).items()},
            row_numbers=rows + 1 if self.row_number is None else np.array(self.row_number)[rows],
            has_unknown_age=None if first_timestamps is None else has_unknown_age,
        )
        first_timestamps = None if first_timestamps is None else first_timestamps[sorted_codes]
        return inspections, UnitMetadata(indices[indices >= 0], first_timestamps)

    def _compute_ages(self, unit: Ints) -> tuple[Floats, Floats | None]:
        """Return the ages, and each unit's first timestamp if the times are dates."""
        if not isinstance(self.time[0], str):
            return np.array(self.time, dtype=float), None
        timestamps = np.array([_parse_timestamp(str(text), row) for row, text in enumerate(self.time)])
        first_timestamps = np.full(unit.max() + 1, np.inf)
        np.minimum.at(first_timestamps, unit, timestamps)
        return np.round(timestamps - first_timestamps[unit], 3) / _SECONDS_PER_DAY, first_timestamps


def _parse_timestamp(text: str, row: int) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        detail = "This is not an ISO date. Write one such as 2024-01-31, or give ages as numbers with no quotes."
        raise InvalidInputError(f"/data/time/{row}", detail) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


class WearModel(RequestModel):
    """Parameters to fix at a value. Fixing any excludes the extended model from the forecast."""

    exponent: float | None = Field(None, ge=0.01, le=20, description="Mean wear grows as this power of time.")
    unit_spread: float | None = Field(
        None, ge=0, le=10, description="The coefficient of variation of the rate parameter between units."
    )
    noise: NonNegative | None = Field(None, description="The standard deviation of a reading's error.")


class WearRequest(RequestModel):
    data: WearData = Field(description="The inspections.")
    limit: Number = Field(description="The reading at which a unit fails. Readings may rise or fall toward it.")
    start: Number | None = Field(
        None,
        description="The reading at time 0 of a new unit, and of any that has no reading then. If omitted: the median "
        "of the readings at time 0 if most units have one; else 0 if readings grow from 0; else it is extrapolated.",
    )
    times: Annotated[list[NonNegative], one_or_more(MAX_TIME_COUNT)] | None = Field(
        None, description=f"Increasing ages to forecast. If omitted, {DEFAULT_TIME_COUNT} that span a new unit's life."
    )
    life_quantiles: Annotated[list[_Fraction], one_or_more(MAX_LIFE_QUANTILE_COUNT)] = Field(
        list(DEFAULT_LIFE_QUANTILES), description="Fractions of new units that have failed: 0.1 gives the B10 life."
    )
    acceleration: Annotated[dict[Label, AccelerationModel], Field(max_length=MAX_STRESS_COUNT)] | None = Field(
        None, description="For each stress: `arrhenius` (a temperature in °C), `power` or `log_linear`."
    )
    use_stress: Annotated[dict[Label, Number], Field(max_length=MAX_STRESS_COUNT)] | None = Field(
        None, description="For each stress, its value for the new unit."
    )
    model: WearModel | None = Field(None, description="Parameters that are not fixed here are estimated.")
    screen_readings: bool = Field(
        True, description="Whether to detect outliers and renewals. If false, every reading is taken as wear."
    )
    level: Annotated[Level, Field(le=MAX_LEVEL)] = DEFAULT_LEVEL

    def build_options(self) -> WearOptions:
        require_increasing(self.times or [], "/times")
        return WearOptions(
            limit=self.limit,
            start=self.start,
            times=None if self.times is None else np.array(self.times),
            fixed=FixedParameters(**dict(self.model or {})),
            level=self.level,
            stresses=self._build_stresses(),
            life_quantiles=tuple(self.life_quantiles),
            screen_readings=self.screen_readings,
        )

    def _build_stresses(self) -> dict[str, Stress]:
        names, models, use_values = list(self.data.stress or {}), self.acceleration or {}, self.use_stress or {}
        for field, given, example in (("acceleration", models, '"arrhenius"'), ("use_stress", use_values, "40")):
            if missing := [name for name in names if name not in given]:
                detail = f'The stress "{missing[0]}" has no entry. Give one, such as {{"{missing[0]}": {example}}}.'
                raise InvalidInputError(f"/{field}", detail)
            if unknown := [name for name in given if name not in names]:
                detail = f'"{unknown[0]}" is not a stress. Give its values in data.stress, or name it in stress_column.'
                raise InvalidInputError(f"/{field}", detail)
        return {name: Stress(models[name], use_values[name]) for name in names}
