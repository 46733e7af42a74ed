"""Columns of durations, and calendar dates that are stored as numbers."""

import re
from datetime import date

import numpy as np

from app.core.arrays import Floats
from app.readers.delimited.column import Column
from app.readers.errors import quote_text

# The spreadsheet day number of 1970-01-01, and those of 1955 to 2064 and of 1990 to 2039.
_SERIAL_EPOCH = 25_569
_SERIAL_RANGE = (20_000, 60_000)
_RECENT_SERIAL_RANGE = (32_874, 51_135)
_MIN_UNLABELLED_SERIAL_COUNT = 4
_DATE_HEADING = re.compile(r"(?i:(?<![a-z])(date|datum|fecha|dt|dob)|(?<!up)(date|datum)(?![a-z]))|[A-Z]DT$|[ _.]on$")
_UNIT_HEADING = re.compile(
    r"(?i)hour|minute|second|cycle|mile|kilomet|odometer|revolution|duration|"
    r"(?<![a-z])(h|hrs?|mins?|s|secs?|ms|km|mi|revs?)(?![a-z])"
)


def parse_elapsed_times(column: Column) -> Floats:
    """Parse non-negative durations, with NaN for missing values. Raise if the numbers are calendar dates."""
    times = column.parse_numbers()
    if (times < 0).any():
        index = int((times < 0).argmax())
        detail = f"{quote_text(column.get_cell(index))} is negative. Give a time of 0 or more, or leave the row out."
        raise column.make_error(index, detail)
    days = _convert_numeric_dates(times, column.name)
    if days is not None:
        index = int(np.isfinite(days).argmax())
        calendar_date = np.datetime64(int(days[index]), "D")
        detail = (
            f"{quote_text(column.get_cell(index))} looks like the calendar date {calendar_date}, not a duration. "
            "Write dates as 2024-01-31; if these are durations, name their unit in the heading, such as hours."
        )
        raise column.make_error(index, detail)
    return times


def parse_calendar_days(column: Column) -> Floats | None:
    """Parse dates written as text, as 20211004 or as spreadsheet day numbers, or return None if they are not dates.

    Returns:
        Days since 1970-01-01, with NaN for missing values.
    """
    if column.contains_dates():
        return column.parse_dates()
    return _convert_numeric_dates(column.parse_numbers(), column.name)


def _convert_numeric_dates(values: Floats, heading: str) -> Floats | None:
    """Convert numbers to days since 1970 if every one is a date, unless `heading` names a unit of duration.

    Day numbers need a heading that says "date", or several values that all fall within 1990 to 2039.
    """
    distinct, inverse = np.unique(values[~np.isnan(values)], return_inverse=True)
    has_date_heading = bool(_DATE_HEADING.search(heading))
    if not distinct.size or (_UNIT_HEADING.search(heading) and not has_date_heading):
        return None
    if (compact_days := convert_compact_dates(distinct)) is not None:
        days = values.copy()
        days[~np.isnan(values)] = compact_days[inverse]
        return days
    lower_bound, upper_bound = _SERIAL_RANGE if has_date_heading else _RECENT_SERIAL_RANGE
    has_evidence = has_date_heading or distinct.size >= _MIN_UNLABELLED_SERIAL_COUNT
    return (
        values - _SERIAL_EPOCH if has_evidence and lower_bound <= distinct[0] <= distinct[-1] <= upper_bound else None
    )


def convert_compact_dates(sorted_values: Floats) -> Floats | None:
    """Convert numbers such as 20211004 to days since 1970-01-01, or return None unless every one is such a date."""
    if sorted_values[0] < 1900_01_01 or sorted_values[-1] > 2100_12_31 or (sorted_values % 1).any():
        return None
    try:
        ordinals = [date.fromisoformat(f"{value:.0f}").toordinal() for value in sorted_values]
    except ValueError:
        return None
    return np.asarray(np.array(ordinals, float) - date(1970, 1, 1).toordinal())
