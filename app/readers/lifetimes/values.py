"""Times, counts, groups and covariates, with the rules for their missing values and missing-value codes."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from app.core.arrays import Array, Bools, Floats, Ints
from app.core.errors import TableParseError
from app.engine.data.missing_codes import find_codes_in_measurements, is_missing_code
from app.readers import Column
from app.readers.errors import attach_remedies, quote_list, quote_text
from app.readers.lifetimes.filters import depends_on_outcome, is_unknown, make_missing_value_error
from app.readers.lifetimes.vocabulary import SUMMARY_PATTERN
from app.readers.spelling import resolve_spelling_variants
from app.readers.times import parse_calendar_days, parse_elapsed_times
from app.readers.values.cells import match_pattern
from app.readers.values.dates import DATE
from app.readers.values.decimals import is_number, parse_kept_numbers

# A column of more distinct numbers than this is numeric, even if some cells are text.
_MAX_NUMERIC_LEVELS = 5
_SAMPLE_SIZE = 1000
_MAX_SUMMARY_ROWS = 4


def is_missing_code_row(time: Column, events: Column) -> Bools:
    """Test which rows have a code such as 9999 or −999 as both their event and their time, and so observe nothing."""
    is_code = is_missing_code(events.parse_numbers_or_nan())
    is_code[is_code] = is_missing_code(time[is_code].parse_numbers_or_nan())
    return is_code


def is_summary_row(time: Column, events: Column, first_column: Column) -> Bools:
    """Test which rows at the foot of the table summarize the others: by their label, or as their sums."""
    is_summary = np.zeros(len(time), bool)
    if len(time) <= _MAX_SUMMARY_ROWS:
        return is_summary
    footer = slice(len(time) - _MAX_SUMMARY_ROWS, None)
    has_label = match_pattern(first_column[footer].cells, SUMMARY_PATTERN)
    is_summary[footer] = np.logical_and.accumulate(has_label[::-1])[::-1]
    if is_summary.any():
        # A label that recurs names a group, such as total mastectomy.
        labels = first_column[match_pattern(first_column.cells, SUMMARY_PATTERN)].cells
        return is_summary & (len(pc.unique(labels)) == len(labels))
    if events[-1:].parse_numbers_or_nan()[0] > 2:
        totals = [column.parse_numbers_or_nan() for column in (time, events)]
        is_summary[-1] = all(np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3) for values in totals)
    return is_summary


def coalesce_columns(columns: Sequence[Column]) -> Column:
    """Return, for each row, the cell of the first column that has a value."""
    result = columns[0]
    for column in columns[1:]:
        is_replaced = is_unknown(result) & ~is_unknown(column)
        cells = pc.if_else(is_replaced, column.cells, result.cells)
        indices = np.where(is_replaced, column.column_indices, result.column_indices)
        result = replace(result, cells=cells, column_indices=indices)
    return result


def find_missing_time(
    time: Column, statuses: Ints, unread: Sequence[Column], time_names: Sequence[str]
) -> TableParseError | None:
    """Report a row with no time, and any unread column that holds the times of such rows.

    `time_names` are the values that the form has for `time_column`.
    """
    is_missing = is_unknown(time)
    if not is_missing.any():
        return None
    filled = [column for column in unread if _is_time_like(column[is_missing][:_SAMPLE_SIZE]).mean() > 0.8]
    for column in filled:
        others = column[~is_missing][:_SAMPLE_SIZE]
        is_equal = np.asarray(pc.equal(others.cells, time[~is_missing][:_SAMPLE_SIZE].cells))
        if 2 * np.count_nonzero(is_unknown(others) | is_equal) > len(others):
            detail = (
                f"this row has no time, and such rows have one in {quote_text(column.name)}. If its unit is the same, "
                "repeat time_column with it: each row takes the first that is not blank."
            )
            remedy = {"time_column": [column.name] if time_names else [time.name, column.name]}
            return attach_remedies(time.make_error(int(is_missing.argmax()), detail), remedy)
    can_exclude = len(time_names) < 2 and not depends_on_outcome(is_missing, statuses, is_time_missing=True)
    advice = ""
    if filled and not can_exclude:
        advice = f"If one of {quote_list([column.name for column in filled], 10)} has their times, repeat time_column."
    if len(time_names) > 1 and not advice:
        return time.make_error(int(is_missing.argmax()), "no time column has a value. Fill one in, or delete the row.")
    return make_missing_value_error(time, is_missing, can_exclude=can_exclude, advice=advice)


def find_missing_value(column: Column, statuses: Ints, is_missing: Bools) -> TableParseError | None:
    """Report the first of the cells that are missing, in a column other than the time and the event."""
    if not is_missing.any():
        return None
    can_exclude = not depends_on_outcome(is_missing, statuses, is_time_missing=False)
    return make_missing_value_error(column, is_missing, can_exclude=can_exclude)


def find_missing_code(
    column: Column, values: Floats, statuses: Ints, kept: Collection[str], *, is_time: bool = False
) -> TableParseError | None:
    """Report a value such as 9999 or −999 that lies far outside the column's other values, unless it is `kept`."""
    is_code = find_codes_in_measurements(values) & ~np.isin(values, parse_kept_numbers(kept))
    if not is_code.any():
        return None
    index = int(is_code.argmax())
    is_code = values == values[index]
    advice = "" if is_time and values[index] < 0 else f"If it is a real value, send keep={column.get_cell(index)}."
    can_exclude = not depends_on_outcome(is_code, statuses, is_time_missing=is_time)
    return make_missing_value_error(column, is_code, can_exclude=can_exclude, advice=advice)


def parse_labels(column: Column, statuses: Ints, *, is_exact: bool | None) -> Array:
    """Return each row's label, as an object array. `is_exact` is the form's `exact_groups`."""
    indices, labels = column.encode_labels()
    if error := find_missing_value(column, statuses, indices < 0):
        raise error
    indices, labels = resolve_spelling_variants(column, indices, labels, is_exact, "exact_groups")
    return np.asarray(np.array(labels, object)[indices])


def parse_durations(column: Column, statuses: Ints, kept: Collection[str]) -> Floats:
    """Return times since each subject's origin, from a column with no missing cell."""
    if column.contains_dates():
        detail = "this is a date. Name the column of each subject's first date as start_date_column, or give durations."
        raise column.make_error(0, detail)
    if error := find_missing_code(column, column.parse_numbers(), statuses, kept, is_time=True):
        raise error
    return parse_elapsed_times(column)


def parse_days_since(column: Column, start_dates: Column) -> Floats:
    """Return the days from `start_dates` to the dates in `column`. Neither has a missing cell."""
    ends, starts = parse_calendar_days(column), parse_calendar_days(start_dates)
    if ends is None and starts is None:
        # Day numbers from any origin.
        ends, starts = column.parse_numbers(), start_dates.parse_numbers()
    if ends is None or starts is None:
        invalid = column if ends is None else start_dates
        raise invalid.make_error(0, "with start_date_column, the times and their start are dates. Write 2024-01-31.")
    if (is_early := ends < starts).any():
        index = int(is_early.argmax())
        detail = f"{quote_text(column.get_cell(index))} is before the start, {quote_text(start_dates.get_cell(index))}."
        raise column.make_error(index, f"{detail} Correct one of them.")
    return ends - starts


def parse_counts(column: Column) -> Floats:
    """Return the number of subjects that each row stands for."""
    counts = column.parse_numbers()
    if (is_invalid := ~(counts >= 0) | (counts != np.floor(counts))).any():
        index = int(is_invalid.argmax())
        raise column.make_error(
            index, f"{quote_text(column.get_cell(index))} is not a whole number of 0 or more. Give a count."
        )
    return counts


def parse_covariate(column: Column, statuses: Ints, kept: Collection[str], *, is_exact: bool | None) -> Array:
    """Return numbers, or an object array of labels if the column is text."""
    values = column.parse_numbers_or_nan()
    is_text = ~np.isfinite(values)
    if is_text.any():
        if column.contains_dates():
            raise column.make_error(0, "a date is not a covariate. Convert it to a number, such as the year.")
        is_numeric = 2 * is_text.sum() < len(column) + column.is_missing().sum()
        is_missing = is_unknown(column) if is_numeric else column.is_missing()
        if error := find_missing_value(column, statuses, is_missing):
            raise error
        # A level such as stage 3A recurs, whereas one cell of text among numbers is a typo.
        if not is_numeric or (is_text.sum() > 1 and len(np.unique(values[~is_text])) <= _MAX_NUMERIC_LEVELS):
            return parse_labels(column, statuses, is_exact=is_exact)
        # Raises for the first cell that is not a number.
        column.parse_numbers()
    if error := find_missing_code(column, values, statuses, kept):
        raise error
    return values


def _is_time_like(column: Column) -> Bools:
    return is_number(column.cells) | match_pattern(column.cells, DATE)
