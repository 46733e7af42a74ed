"""Reads a table with a row for each reading, and asks about an unread column that may distinguish series."""

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.errors import InvalidInputError
from app.readers import Column, Table
from app.readers.errors import attach_remedies, quote_text
from app.readers.inspections.records import (
    InspectionsForm,
    Records,
    find_columns,
    list_other_columns,
    parse_times,
    parse_unit_names,
    require_filled,
)
from app.readers.values.cells import factorize_cells

# A column distinguishes series if grouping by it leaves less than this fraction of the increments' variance.
_MAX_VARIANCE_RATIO = 0.3
# Readings that reverse in more than this fraction of the intervals may belong to a different unit each.
_MAX_REVERSAL_FRACTION = 0.2
_MAX_EXAMINED_COLUMNS = 50


def read_long_table(table: Table, form: InspectionsForm) -> Records:
    """Read the named columns. With no unit column, the table must have a single series."""
    header = table.header
    unit_name = form.unit_column or ("unit" if table.has_column("unit") else None)
    names = {"time_column": form.time_column, "reading_column": form.reading_column, "unit_column": unit_name}
    indices = [header.find_column(name, field) for field, name in names.items() if name]
    indices += find_columns(table, form.stress_column, "stress_column")
    if len(set(indices)) < len(indices):
        label = quote_text(header.get_label(max(indices, key=indices.count)))
        raise InvalidInputError("/file", f"Column {label} is named by two fields. Give each field a different column.")
    ignored = find_columns(table, form.ignore, "ignore")
    unread = list_other_columns(table, indices + ignored)
    columns = table.read_columns_by_index(indices, unread[:_MAX_EXAMINED_COLUMNS])

    time_column, reading_column, *key_columns = columns[: len(indices)]
    is_incomplete = np.any([column.is_missing() for column in (time_column, *key_columns)], axis=0)
    is_used = ~(reading_column.is_missing() & is_incomplete)
    if not is_used.any():
        raise InvalidInputError("/reading_column", "Every reading is blank. Name the column of readings.")
    time_column, reading_column, *other_columns = (column[is_used] for column in columns)
    unit_column = other_columns.pop(0) if unit_name else None
    stress_count = len(form.stress_column)
    records = Records(
        unit=None if unit_column is None else parse_unit_names(unit_column),
        time=parse_times(time_column.require_values()),
        reading=reading_column.parse_numbers(),
        stress={
            name: require_filled(column).parse_numbers()
            for name, column in zip(form.stress_column, other_columns[:stress_count], strict=True)
        },
        row_numbers=time_column.row_numbers,
        ignored_columns=[header.get_label(index) for index in sorted(unread + ignored)[:_MAX_EXAMINED_COLUMNS]],
    )
    if not form.single_unit and (error := _find_pooled_series(records, unit_column, other_columns[stress_count:])):
        raise error
    return records


def _find_pooled_series(records: Records, unit_column: Column | None, unread: list[Column]) -> InvalidInputError | None:
    """Return an error if readings of several series would be taken for one unit's."""
    has_reading = ~np.isnan(records.reading)
    time, reading = records.time[has_reading].astype(float), records.reading[has_reading]
    unit = np.zeros(len(time), dtype=np.int64) if unit_column is None else unit_column.encode_labels()[0][has_reading]
    has_repeated_times = unit_column is None and len(np.unique(time)) < len(time)
    pooled_variance = _compute_increment_variance(unit, time, reading) if unread else np.nan
    for column in unread:
        codes = factorize_cells(column[has_reading].cells)[0].astype(np.int64)
        split_variance = _compute_increment_variance(unit * (codes.max(initial=0) + 1) + codes, time, reading)
        if split_variance < _MAX_VARIANCE_RATIO * pooled_variance or (
            unit_column is None and _may_name_single_readings(column[has_reading], codes, time, reading)
        ):
            return _make_series_error(column, has_units=unit_column is not None)
    if has_repeated_times:
        detail = (
            "Times repeat, so these may be several units. Set unit_column to a column that names them, or set "
            "single_unit to true if they are replicate readings of one unit."
        )
        return attach_remedies(InvalidInputError("/unit_column", detail), {"single_unit": True})
    return None


def _compute_increment_variance(series: Ints, time: Floats, reading: Floats) -> float:
    """Return the mean square of the increments about each series' mean rate, or NaN if too few rows contribute."""
    order = np.lexsort((time, series))
    is_pair = np.diff(series[order]) == 0
    groups = np.unique(series[order][1:][is_pair], return_inverse=True)[1]
    degrees_of_freedom = len(groups) - (groups.max(initial=-1) + 1)
    if degrees_of_freedom < max(len(series) / 4, 2):
        return np.nan
    durations, increments = np.diff(time[order])[is_pair], np.diff(reading[order])[is_pair]
    spans = np.bincount(groups, durations)
    rates = np.bincount(groups, increments) / np.where(spans > 0, spans, np.inf)
    return float(((increments - rates[groups] * durations) ** 2).sum() / degrees_of_freedom)


def _may_name_single_readings(column: Column, codes: Ints, time: Floats, reading: Floats) -> bool:
    """Test for mostly distinct text labels, beside readings that do not form one monotone history."""
    if 2 * len(np.unique(codes)) <= len(codes) or column.is_missing().any() or column.contains_dates():
        return False
    increments = np.diff(reading[np.argsort(time, kind="stable")])
    reversal_count = min((increments < 0).sum(), (increments > 0).sum())
    is_text = np.isnan(column.parse_numbers_or_nan()).all()
    return bool(is_text and reversal_count > _MAX_REVERSAL_FRACTION * len(increments))


def _make_series_error(column: Column, *, has_units: bool) -> InvalidInputError:
    name = column.name
    if has_units:
        detail = (
            f"Column {quote_text(name)} divides a unit's readings into separate series, such as positions or parts. "
            f"Select one with where={name}=VALUE, give each series its own unit name, or set ignore to pool them."
        )
        remedy: dict[str, object] = {"where": [f"{name}={column.get_cell(int(column.is_missing().argmin()))}"]}
        return attach_remedies(InvalidInputError("/where", detail), remedy)
    detail = (
        f"Column {quote_text(name)} may distinguish several units. Set unit_column to it, or set single_unit to true "
        "if all rows are one unit's."
    )
    return attach_remedies(InvalidInputError("/unit_column", detail), {"unit_column": name}, {"single_unit": True})
