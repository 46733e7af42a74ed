"""The form of an inspection table, and the records to which every layout is read."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from app.core.arrays import Array, Floats, Ints
from app.core.errors import InvalidInputError
from app.readers import Column, Table
from app.readers.errors import attach_remedies, quote_text
from app.readers.options import Form
from app.readers.times import parse_calendar_days, parse_elapsed_times
from app.readers.values.cells import match_pattern
from app.readers.vocabulary import PLAIN_TOTAL

_SUMMARY_NAME = f"{PLAIN_TOTAL}|sum|mean|average|avg|median|min|max|minimum|maximum|sd|std|stdev"
_MILLISECONDS_PER_DAY = 86_400_000
# Dates that are written as 20211004 are above this value, and spreadsheet day numbers are below it.
_MIN_COMPACT_DATE = 1e7


class InspectionsForm(Form, Protocol):
    layout: Literal["long", "units_in_columns", "times_in_columns"] | None
    unit_column: str | None
    single_unit: bool
    time_column: str
    reading_column: str
    stress_column: list[str]
    ignore: list[str]


class Records(NamedTuple):
    """Arrays with one entry for each row of a long table, or each cell of a wide one.

    Attributes:
        unit: The units' names, or None if the table has a single unit.
        time: Ages, or `datetime64` dates.
        reading: NaN where the cell is blank.
    """

    unit: Array | None
    time: Array
    reading: Floats
    stress: dict[str, Floats]
    row_numbers: Ints
    ignored_columns: list[str]

    def build_data(self, source: dict[str, Any]) -> dict[str, Any]:
        """Return the request's `data`, with `source`."""
        is_blank, has_dates = np.isnan(self.reading), self.time.dtype.kind == "M"
        if is_blank.all():
            raise InvalidInputError("/reading_column", "Every reading is blank. Name the column of readings.")
        # A date with no reading may be the one on which the unit went into service.
        is_kept = np.ones_like(is_blank) if has_dates else ~is_blank
        data: dict[str, Any] = {
            "time": np.datetime_as_string(self.time, unit="auto") if has_dates else self.time[is_kept],
            "reading": np.where(is_blank, np.array(None), self.reading)[is_kept],
            "row_number": self.row_numbers[is_kept],
        }
        if self.unit is not None:
            data["unit"] = self.unit[is_kept]
        if self.stress:
            data["stress"] = {name: values[is_kept] for name, values in self.stress.items()}
        if is_blank.any():
            source["warnings"] = [*source.get("warnings", []), f"Blank readings were skipped: {is_blank.sum():,}."]
        if self.ignored_columns:
            source["ignored_columns"] = self.ignored_columns
        return data | {"source": source}


def parse_times(column: Column) -> Array:
    """Parse ages, or dates. Spreadsheet day numbers are dates only under a heading that says so."""
    days = parse_calendar_days(column)
    if days is None:
        return parse_elapsed_times(column)
    if column.contains_dates() or "date" in column.name.lower() or column.parse_numbers().min() > _MIN_COMPACT_DATE:
        return np.round(days * _MILLISECONDS_PER_DAY).astype("datetime64[ms]")
    return parse_elapsed_times(column)


def require_filled(column: Column) -> Column:
    """Return the column, or raise for its first blank cell. Filtering out such rows would discard a unit's readings."""
    is_missing = column.is_missing()
    if is_missing.any():
        raise column.make_error(int(is_missing.argmax()), "the cell has no value. Fill in this column in every row.")
    return column


def parse_unit_names(column: Column) -> Array:
    """Return each cell's label, as an object array."""
    is_summary = match_pattern(column.cells, _SUMMARY_NAME)
    if is_summary.any():
        index = int(is_summary.argmax())
        name = column.get_cell(index)
        is_heading = column.row_numbers[index] == column.header.row_number
        field, value = ("ignore", name) if is_heading else ("where", f"{column.name}!={name}")
        detail = f"{quote_text(name)} names a summary. Exclude it with {field}={value}, or rename the unit."
        raise attach_remedies(column.make_error(index, detail), {field: [value]})
    codes, names = require_filled(column).encode_labels()
    return np.asarray(np.array(names, dtype=object)[codes])


def find_columns(table: Table, names: Sequence[str], field: str) -> list[int]:
    """Return the indices of the columns that a repeated form field names."""
    return [table.header.find_column(name, field) for name in names]


def list_other_columns(table: Table, used_indices: Sequence[int]) -> list[int]:
    """Return the indices of the columns that are neither used nor prescribed by `where`."""
    excluded = {*used_indices, *table.fixed_columns}
    return [index for index in range(table.header.first_column, len(table.column_names)) if index not in excluded]
