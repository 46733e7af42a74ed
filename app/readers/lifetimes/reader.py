"""Reads a table of survival times into the `data` of a request."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

import numpy as np

from app.core.arrays import Floats
from app.core.errors import LimitExceededError, TableParseError
from app.engine.data.design_matrix import MAX_TERMS
from app.engine.data.lifetimes import MAX_ROWS
from app.readers import Column, Table, read_table
from app.readers.errors import attach_table_outline
from app.readers.lifetimes import values, vocabulary
from app.readers.lifetimes.events import parse_events
from app.readers.lifetimes.filters import encode_statuses, find_outcome_dependent_filter, is_unknown
from app.readers.lifetimes.repeated_subjects import find_repeated_subject
from app.readers.lifetimes.unread_column import Outcomes, UnreadColumn
from app.readers.lifetimes.unread_counts import find_unread_count
from app.readers.lifetimes.unread_entries import find_unread_entry
from app.readers.limits import MAX_LISTED
from app.readers.options import Form
from app.readers.values.cells import factorize_cells, make_cells

# In a wider table, the unread columns whose headings suggest a role are examined first.
_MAX_EXAMINED_COLUMNS = 60
_ROLE_TOKENS = vocabulary.COUNT_TOKENS | vocabulary.ENTRY_TOKENS | vocabulary.SUBJECT_TOKENS | vocabulary.UNIT_TOKENS
_TIME_TOKENS = frozenset({"time", "days", "months", "years", "date", "follow", "paramcd"})

# The columns that each field of the form names.
type ColumnsByField = dict[str, list[Column]]


class LifetimesForm(Form, Protocol):
    """The fields of `SurvivalForm`, which documents them."""

    time_column: list[str]
    event_column: str
    event_value: list[str]
    censored_value: list[str]
    entry_column: str | None
    start_date_column: str | None
    group_column: str | None
    count_column: str | None
    subject_column: str | None
    covariate_column: list[str]
    ignore: list[str]
    keep: list[str]
    exact_groups: bool | None


def read_lifetimes(form: LifetimesForm, max_bytes: int) -> dict[str, Any]:
    """Return the members of `data`, as arrays, and `source`. `max_bytes` limits the decompressed file."""
    if len(form.covariate_column) > MAX_TERMS:
        raise LimitExceededError("/covariate_column", f"The limit is {MAX_TERMS} covariates. Send fewer.")
    names = {"time_column": form.time_column or ["time"], "covariate_column": form.covariate_column}
    for role in ("event", "entry", "start_date", "group", "count", "subject"):
        name = getattr(form, f"{role}_column")
        names[f"{role}_column"] = [name] if name else []
    table = read_table(form, max_bytes, [name for each in names.values() for name in each], MAX_ROWS)
    with attach_table_outline(table.header.outline):
        columns, unread = _read_columns(table, names, form.ignore)
        data, source = _parse_columns(form, columns, unread)
        if error := _find_unread_role(data, columns, unread):
            raise error
    return data | {"source": table.describe_source() | source}


def _read_columns(
    table: Table, names: dict[str, list[str]], ignored: Sequence[str]
) -> tuple[ColumnsByField, list[Column]]:
    """Return the named columns and the unread ones, without summary rows and rows of missing-value codes."""
    header = table.header
    fields_by_index = header.assign_columns(names)
    time_indices = [index for index, field in fields_by_index.items() if field == "time_column"]
    event_index = header.find_column(names["event_column"][0], "event_column")
    if error := find_outcome_dependent_filter(table, time_indices, event_index):
        raise error

    excluded = {*fields_by_index, *(header.find_column(name, "ignore") for name in ignored)}
    all_columns = table.read_columns_by_index(list(fields_by_index), _select_unread_indices(table, excluded))
    time, events = all_columns[0], all_columns[list(fields_by_index).index(event_index)]
    first_column = min(all_columns, key=lambda column: column.column_indices[0])
    is_skipped = values.is_missing_code_row(time, events) | values.is_summary_row(time, events, first_column)
    if is_skipped.any() and not is_skipped.all():
        for index in np.flatnonzero(is_skipped)[:MAX_LISTED].tolist():
            text = f"{time.get_cell(index)} {events.get_cell(index)}"
            table.scanner.record_skipped_row(time.row_numbers[index], text)
        all_columns = [column[~is_skipped] for column in all_columns]
    columns: ColumnsByField = {field: [] for field in names}
    for field, column in zip(fields_by_index.values(), all_columns, strict=False):
        columns[field].append(column)
    return columns, all_columns[len(fields_by_index) :]


def _select_unread_indices(table: Table, excluded: Collection[int]) -> list[int]:
    indices = [index for index in range(table.header.first_column, len(table.column_names)) if index not in excluded]
    if len(indices) > _MAX_EXAMINED_COLUMNS:
        tokens = _ROLE_TOKENS | _TIME_TOKENS
        indices = indices[: 200 * _MAX_EXAMINED_COLUMNS]
        indices.sort(key=lambda index: not vocabulary.split_heading(table.column_names[index]) & tokens)
    return sorted(indices[:_MAX_EXAMINED_COLUMNS])


def _parse_columns(
    form: LifetimesForm, columns: ColumnsByField, unread: list[Column]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the members of `data`, and those of `source` that depend on the columns."""
    [event_column], time_column = columns["event_column"], values.coalesce_columns(columns["time_column"])
    statuses = encode_statuses(event_column)
    events = parse_events(event_column, statuses, form.event_value, form.censored_value)
    if error := values.find_missing_time(time_column, statuses, unread, form.time_column):
        raise error
    for column in columns["entry_column"] + columns["start_date_column"]:
        if error := values.find_missing_value(column, statuses, is_unknown(column)):
            raise error

    def parse_times(column: Column) -> Floats:
        if columns["start_date_column"]:
            return values.parse_days_since(column, *columns["start_date_column"])
        return values.parse_durations(column, statuses, form.keep)

    data: dict[str, Any] = {"time": parse_times(time_column), "event": events.is_event}
    if events.causes is not None:
        data["cause"] = events.causes
    for column in columns["entry_column"]:
        data["entry"] = parse_times(column)
    for column in columns["group_column"]:
        data["group"] = values.parse_labels(column, statuses, is_exact=form.exact_groups)
    for column in columns["count_column"]:
        data["count"] = values.parse_counts(column)
    for column in columns["subject_column"]:
        data["subject"] = values.parse_labels(column, statuses, is_exact=True)
    for name, column in zip(form.covariate_column, columns["covariate_column"], strict=True):
        # The request refers to a covariate as the form spells it, unless the form gives the column's number.
        key = name if name.casefold() == column.name.casefold() else column.name
        covariate = values.parse_covariate(column, statuses, form.keep, is_exact=form.exact_groups)
        data.setdefault("covariates", {})[key] = covariate
    return data, {
        "rows": len(data["time"]),
        "event_values": events.event_labels[:MAX_LISTED],
        "censored_values": events.censored_labels[:MAX_LISTED],
        "warnings": events.warnings,
    }


def _find_unread_role(data: dict[str, Any], columns: ColumnsByField, unread: list[Column]) -> TableParseError | None:
    """Report an unread column that seems to have a role that the form gives to none."""
    has_entries, has_subjects = "entry" in data, "subject" in data
    # A subject has one row unless rows have entries, so without them a named ID is examined like an unread one.
    subject_columns = [] if has_entries else columns["subject_column"]
    if not unread and not subject_columns:
        return None
    group_indices = np.zeros(len(data["time"]), np.int64)
    if "group" in data:
        group_indices[:] = factorize_cells(make_cells(data["group"]))[0]
    outcomes = Outcomes(columns["time_column"][0].name, data["time"], data.get("entry"), data["event"], group_indices)
    candidates = list(map(UnreadColumn, unread))
    if not has_entries and (error := find_unread_entry(candidates, outcomes)):
        return error
    if "count" not in data and not has_subjects and (error := find_unread_count(candidates, outcomes)):
        return error
    if has_entries and has_subjects:
        return None
    return find_repeated_subject([*map(UnreadColumn, subject_columns), *candidates], outcomes)
