"""Reads tables that have a column for each unit or for each time, and recognizes them when no layout is given."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa

from app.core.arrays import Array, Floats
from app.core.errors import InvalidInputError, LimitExceededError, TableParseError
from app.engine.data.inspections import MAX_READING_COUNT, MAX_UNIT_COUNT
from app.readers import Column, Table
from app.readers.errors import attach_remedies
from app.readers.inspections.records import (
    InspectionsForm,
    Records,
    find_columns,
    list_other_columns,
    parse_times,
    parse_unit_names,
    require_filled,
)
from app.readers.values.cells import make_cells, match_pattern
from app.readers.values.dates import DATE
from app.readers.values.decimals import is_number

# Two columns may be two units if each has at least this correlation with time, and their ranges overlap.
_MIN_CORRELATION = 0.7
_MIN_OVERLAP = 0.1
_MAX_EXAMINED_COLUMNS = 12
_TIME_HEADING = r"(?:.*[ _])?(?:time|date|age|hour|day|week|month|year|cycle|km|mile)s?(?:[ _(].*)?"
_TIME_UNIT = r"(?:time|age|hour|day|week|month|year|cycle|mile|hr|min|wk|yr)s?|km"
# A single letter before a number, as in T1, usually names a unit.
_LABELED_TIME = re.compile(
    rf"(?P<prefix>{_TIME_UNIT}|t ?=|)[ _=]*(?P<number>\d+(?:[.,]\d+)?)[ _]*(?P<suffix>{_TIME_UNIT}|[hds]|)",
    re.IGNORECASE,
)


def find_wide_layout(table: Table, form: InspectionsForm) -> InvalidInputError | None:
    """Return an error that asks for `layout` if the table looks wide."""
    if table.has_column("reading") and table.has_column(form.time_column):
        return None
    names = make_cells(table.column_names[table.header.first_column + 1 :])
    is_time = is_number(_strip_common_label(names)) | match_pattern(names, DATE)
    has_time_headings = table.header.row_number > 0 and is_time.sum() >= max(2, len(names) / 2)
    if has_time_headings:
        evidence = "Most headings are dates or numbers"
    elif _has_parallel_series(table, form):
        evidence = "Several columns look like the readings of different units"
    else:
        return None
    error = InvalidInputError(
        "/layout",
        f"{evidence}. Set layout to times_in_columns if each column is an inspection time, to units_in_columns if each "
        "is a unit, or to long to read only the named columns.",
    )
    layouts = ["times_in_columns"] if has_time_headings else []
    if not match_pattern(names, DATE).any():
        layouts.append("units_in_columns")
    return attach_remedies(error, *({"layout": layout} for layout in layouts))


def read_units_in_columns(table: Table, form: InspectionsForm) -> Records:
    """Read a column of times, by default the first, and a column of readings for each unit."""
    if form.stress_column:
        raise InvalidInputError("/stress_column", "This layout has no place for a unit's stress. Use another layout.")
    time_index = _find_key_column(table, None if form.time_column == "time" else form.time_column, "time")
    (time_column,), names, readings = _read_grid(table, form, [time_index])
    is_used = ~(time_column.is_missing() & np.isnan(readings).all(axis=0))
    time_column, readings = time_column[is_used], readings[:, is_used]
    time = parse_times(time_column.require_values())
    is_named = form.time_column != "time" or match_pattern(make_cells([time_column.name]), _TIME_HEADING)[0]
    if not is_named and (match_pattern(names.cells, _TIME_HEADING).any() or (time[1:] < time[:-1]).any()):
        raise InvalidInputError(
            "/time_column", "The first column may not be the times. Set time_column to the column of ages or dates."
        )
    columns, rows = np.nonzero(~np.isnan(readings))
    unit = _parse_distinct_names(names)[columns]
    return Records(unit, time[rows], readings[columns, rows], {}, time_column.row_numbers[rows], form.ignore)


def read_times_in_columns(table: Table, form: InspectionsForm) -> Records:
    """Read a column of unit names, by default the first, any stresses, and a column of readings for each time."""
    indices = [_find_key_column(table, form.unit_column, "unit")]
    indices += find_columns(table, form.stress_column, "stress_column")
    key_columns, headings, readings = _read_grid(table, form, indices)
    headings = replace(headings, cells=_strip_common_label(headings.cells))
    is_time = ~np.isnan(headings.parse_numbers_or_nan()) | match_pattern(headings.cells, DATE)
    if not is_time.all():
        detail = "this heading is neither a number nor a date. Write the time alone, or name the column in ignore."
        raise _make_ignore_error(headings, int(is_time.argmin()), detail)
    has_readings = ~np.isnan(readings).all(axis=0)
    unit_column, *stress_columns = (column[has_readings] for column in key_columns)
    readings, unit = readings[:, has_readings], _parse_distinct_names(unit_column)
    rows, columns = np.nonzero(~np.isnan(readings.T))
    stress = {
        name: require_filled(column).parse_numbers()[rows]
        for name, column in zip(form.stress_column, stress_columns, strict=True)
    }
    time = parse_times(headings)[columns]
    return Records(unit[rows], time, readings[columns, rows], stress, unit_column.row_numbers[rows], form.ignore)


def _strip_common_label(headings: pa.Array) -> pa.Array:
    """Reduce headings such as "250 h", "Week 4" or "t=500" to their numbers, if all have the same unit of time."""
    matches = [_LABELED_TIME.fullmatch(heading or "") for heading in headings.to_pylist()]
    labels = {match and (match["prefix"].lower(), match["suffix"].lower()) for match in matches}
    if len(labels) != 1 or labels & {None, ("", "")}:
        return headings
    return make_cells([match["number"] for match in matches if match])


def _parse_distinct_names(column: Column) -> Array:
    codes = require_filled(column).encode_labels()[0]
    # Codes are in order of first appearance, so they equal the indices up to the first repetition.
    is_repeated = codes != np.arange(len(codes))
    if is_repeated.any():
        raise column.make_error(int(is_repeated.argmax()), "this unit name is repeated. Give each series its own name.")
    return parse_unit_names(column)


def _make_ignore_error(headings: Column, index: int, detail: str) -> TableParseError:
    label = headings.header.get_label(int(headings.column_indices[index]))
    return attach_remedies(headings.make_error(index, detail), {"ignore": [label]})


def _find_key_column(table: Table, name: str | None, default: str) -> int:
    if name or table.has_column(default):
        return table.header.find_column(name or default, f"{default}_column")
    return table.header.first_column


def _read_grid(table: Table, form: InspectionsForm, key_indices: list[int]) -> tuple[list[Column], Column, Floats]:
    """Return the key columns, the headings of the other columns, and their readings, (columns, rows)."""
    header = table.header
    indices = list_other_columns(table, key_indices + find_columns(table, form.ignore, "ignore"))
    if not indices:
        raise InvalidInputError("/layout", "No column is left for readings. Check layout and ignore.")
    if len(indices) > MAX_UNIT_COUNT:
        raise LimitExceededError("/file", f"The table has over {MAX_UNIT_COUNT:,} columns. Use the long layout.")
    cell_count = 0
    for rows in table.iterate_batches():
        if (cell_count := cell_count + len(rows) * len(indices)) > MAX_READING_COUNT:
            raise LimitExceededError("/file", f"The table has over {MAX_READING_COUNT:,} cells. Send it in parts.")
    columns = table.read_columns_by_index(key_indices, indices)
    key_columns, first = columns[: len(key_indices)], columns[0]
    cells = replace(
        first,
        cells=pa.concat_arrays([column.cells for column in columns[len(key_indices) :]]),
        row_numbers=np.tile(first.row_numbers, len(indices)),
        column_indices=np.repeat(indices, len(first)),
    )
    headings = replace(
        first,
        name="headings",
        cells=make_cells([header.names[index] for index in indices]),
        row_numbers=np.full(len(indices), header.row_number),
        column_indices=np.array(indices),
    )
    is_filled = ~cells.is_missing().reshape(len(indices), -1).all(axis=1)
    is_text = is_filled & np.isnan(cells.parse_numbers_or_nan()).reshape(len(indices), -1).all(axis=1)
    if is_text.any():
        raise _make_ignore_error(headings, int(is_text.argmax()), "this column has no numbers. Name it in ignore.")
    readings = cells.parse_numbers().reshape(len(indices), -1)
    if not is_filled.any():
        raise InvalidInputError("/file", "Every reading is blank. Send a table with readings.")
    return key_columns, headings[is_filled], readings[is_filled]


def _has_parallel_series(table: Table, form: InspectionsForm) -> bool:
    """Test whether the first rows have distinct times, and two numeric columns that follow time over similar values."""
    time_index = [*table.header.match_columns(form.time_column), table.header.first_column][0]
    time_cells = table.head.get_cells(time_index)
    if len(time_cells.unique()) < len(time_cells):
        return False
    ignored = find_columns(table, form.ignore, "ignore")
    series = []
    for index in list_other_columns(table, [time_index, *ignored])[:_MAX_EXAMINED_COLUMNS]:
        values = table.get_batch_column(table.head, index).parse_numbers_or_nan()
        values = values[np.isfinite(values)]
        if len(values) > 2 and values.min() < values.max():
            ranks = np.unique(values, return_inverse=True)[1]
            correlation = np.corrcoef(np.arange(len(values)), ranks)[0, 1]
            if abs(correlation) > _MIN_CORRELATION:
                series.append((np.sign(correlation), values.min(), values.max()))
    return any(
        sign == other_sign
        and min(high, other_high) - max(low, other_low) > _MIN_OVERLAP * max(high - low, other_high - other_low)
        for (sign, low, high), (other_sign, other_low, other_high) in combinations(series, 2)
    )
