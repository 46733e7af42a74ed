"""Numbers that are calendar dates are not durations."""

import pytest

from app.core.errors import TableParseError
from app.readers import read_table
from app.readers.times import parse_calendar_days, parse_elapsed_times
from app.schemas.common.table_form import TableForm


def make_column(heading, values):
    content = f"id,{heading}\n" + "".join(f"a,{value}\n" for value in values)
    return read_table(TableForm(file=content.encode()), 1 << 20).read_columns(time=heading)["time"]


@pytest.mark.parametrize(
    ("heading", "values", "first_day"),
    [
        ("time", [20211004, 20220131], 18_904),
        ("visit_date", [44473], 18_904),
        ("ADT", [25570, 30000], 1),
        ("time", [44473, 44500, 44600, 45000], 18_904),
    ],
)
def test_numeric_dates_are_recognized(heading, values, first_day):
    column = make_column(heading, values)
    assert parse_calendar_days(column)[0] == first_day
    with pytest.raises(TableParseError, match="calendar date"):
        parse_elapsed_times(column)


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("hours", [44473, 44500, 44600, 45000]),
        ("time", [900, 44500, 44600, 45000]),
        ("time", [20211004, 20219999]),
        ("days_to_update", [25570, 30000]),
    ],
)
def test_large_durations_are_not_dates(heading, values):
    column = make_column(heading, values)
    assert parse_calendar_days(column) is None
    assert parse_elapsed_times(column).tolist() == values
