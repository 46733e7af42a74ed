"""Named columns, as the routes that are not about presences read them."""

import datetime

import numpy as np
import pytest

from app.core.errors import InvalidInputError, TableParseError
from app.readers import estimate_peak_memory, read_table
from app.schemas.common.table_form import TableForm
from tests.support.tables import make_workbook


def open_table(table, headings=(), **fields):
    content = table.encode() if isinstance(table, str) else table
    return read_table(TableForm(file=content, **fields), 1 << 28, headings)


def read_column(table, name="x", **fields):
    return open_table(table, [name], **fields).read_columns(value_column=name)["value_column"]


def to_days(*dates):
    return [(datetime.date.fromisoformat(date) - datetime.date(1970, 1, 1)).days for date in dates]


@pytest.mark.parametrize(
    "table",
    [
        "id,x\na,-1.5\nb,\nc,NA\nd,+2e3\n",
        "Trial 7\n\nid;X \na;−1,5\nb;\nc;NA\n;\nd;2.000\nSource: the ward's book\n",
        '"id" "x"\n"1" "a" -1.5\n"2" "b" NA\n"3" "c" NA\n"4" "d" 2000\n',
        "id     x\n a  -1.5\n b    NA \n c   NaN\n d  2000\n",
        'id,x,note\r\na,-1.5,"wet,\r\ncold"\r\nb,\r\nid,x,note\r\nc,,"12\r\nd, "2,000"',
    ],
)
def test_numbers_keep_signs_and_blanks(table):
    np.testing.assert_array_equal(read_column(table).parse_numbers(), [-1.5, np.nan, np.nan, 2000])


def test_labels_are_normalized_and_encoded_in_order():
    names = read_column("id,x\n1,b  b\n2,\n3,a\n4, b\u00a0b\n5,NA\n")
    assert (names.encode_labels()[0].tolist(), names.encode_labels()[1]) == ([0, -1, 1, 0, -1], ["b b", "a"])


@pytest.mark.parametrize(
    "cells",
    [
        ("2020-01-02", "2020-03-31T00:00Z"),
        ("2020/1/2", "2020/3/31 0:00"),
        ("02.01.2020", "31.03.2020"),
        ("1/2/2020", "3/31/2020"),
        ("2-Jan-2020", "31 March 2020"),
    ],
)
def test_unambiguous_dates(cells):
    dates = read_column("id,x\na,{}\nb,{}\n".format(*cells))
    assert dates.contains_dates()
    assert dates.parse_dates().tolist() == to_days("2020-01-02", "2020-03-31")


def test_workbook_dates():
    rows = [["id", "x"], ["a", datetime.date(2020, 1, 2)], ["b", datetime.datetime(2020, 1, 2, 12)]]
    assert (read_column(make_workbook(Data=rows)).parse_dates() - to_days("2020-01-02")).tolist() == [0, 0.5]
    assert not read_column("id,x\na,20200102\n").contains_dates()


@pytest.mark.parametrize(
    ("cell", "parse", "message"),
    [
        ("3 kg", lambda cells: cells.parse_numbers(), "not a number"),
        ("1e99", lambda cells: cells.parse_numbers(), "larger unit"),
        ("1.234", lambda cells: cells.parse_numbers(), "decimal_mark"),
        ("", lambda cells: cells.require_values(), "blank"),
        ("01/02/2020", lambda cells: cells.parse_dates(), "day or the month"),
        ("13/02/20", lambda cells: cells.parse_dates(), "four digits"),
        ("2020-02-30", lambda cells: cells.parse_dates(), "not a date"),
    ],
)
def test_an_error_gives_the_row_and_column_in_the_file(cell, parse, message):
    with pytest.raises(TableParseError, match=message) as error:
        parse(read_column(f"Title\n\nid;x\nskip;1\n\na;{cell}\n", where="id!=skip"))
    assert (error.value.row, error.value.column) == (6, "x")
    assert error.value.members["table"]["columns"] == ["id", "x"]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (["year=1990"], "ab"),
        (["YEAR != 1990"], "cd"),
        (["year=1990", "year=1991"], "abc"),
        (["year=1990", "x!=A"], "b"),
        (["year!="], "abc"),
    ],
)
def test_where(where, expected):
    assert read_column("x,year\na,1990\nb,1990.0\nc,1991\nd,NA\n", where=where).cells.to_pylist() == list(expected)


@pytest.mark.parametrize(("where", "message"), [("year", "no condition"), ("day=1", "no column"), ("year=3", "'1990'")])
def test_an_invalid_condition_points_to_where(where, message):
    with pytest.raises(InvalidInputError, match=message) as error:
        read_column("x,year\na,1990\n", where=where)
    assert error.value.field == "/where"


def test_a_small_file_has_a_small_memory_estimate():
    for content in (b"time,event\n" + b"12.5,1\n" * 10_000, make_workbook(Data=[["time", "event"], [1, 1]])):
        assert estimate_peak_memory(content, 1 << 28) < 12 << 20


DATED = "x,age,day,C>A\na,9,2020-01-31,1\nb,10,2020-02-01 15:00,2\nc,10.5,2020-02-02,3\nd,NA,,4\n"


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (["age<10"], "a"),
        (["age <= 10"], "ab"),
        (["age>10"], "c"),
        (["age>=9.5", "age<10.5"], "b"),
        (["day<=2020-02-01"], "ab"),
        (["day>2020-02-01"], "c"),
        (["C>A>2"], "cd"),
        (["C>A=2"], "b"),
    ],
)
def test_comparisons_are_numeric_and_exclude_missing_values(where, expected):
    assert read_column(DATED, where=where).cells.to_pylist() == list(expected)


def test_a_value_may_begin_with_an_operator():
    assert read_column("x,size\na,<=20\nb,>50\n", where="size=>50").cells.to_pylist() == ["b"]


def test_a_cell_that_cannot_be_compared_is_rejected():
    table = "x,age\na,90+\nb,70\n"
    with pytest.raises(TableParseError, match=r"'90\+' is not a number") as error:
        read_column(table, where="age>60")
    assert read_column(table, where=["age>60", *error.value.members["remedies"][0]["where"]]).get_cell(0) == "b"


@pytest.mark.parametrize(
    "table", ["13.5 0\n21 1\n26.5 1\n", "3,1,a\n1,2,b\n2,1,a\n", "2020-01-01,4\n2020-02-01,5\n2020-03-01,5\n"]
)
def test_a_first_row_of_data_is_not_taken_for_a_header(table):
    with pytest.raises(TableParseError, match="header_row") as error:
        read_column(table, "2")
    assert len(read_column(table, "2", **error.value.members["remedies"][0])) == 3


@pytest.mark.parametrize(("table", "name"), [("weeks,died\n3,1\n", "2"), ("id,2020,2021\na,1,2\n", "2020")])
def test_a_column_number_or_a_year_needs_no_header_row_under_a_real_header(table, name):
    assert read_column(table, name).get_cell(0) == "1"


@pytest.mark.parametrize(
    "table", ["id  kind        x\n1   under 5 km  12\n2   far         3\n", "id  kind  x\n 1  a b   12\n 2  c d    3\n"]
)
def test_aligned_columns_may_contain_spaces(table):
    column = open_table(table).read_columns(x="x", id="id")
    assert (column["x"].cells.to_pylist(), column["id"].cells.to_pylist()) == (["12", "3"], ["1", "2"])


def test_a_blank_between_spaces_does_not_shift_its_row():
    with pytest.raises(TableParseError, match=r"Row 3.*spaces"):
        read_column("id x y\n1 5 7\n2 8\n3 4 4\n")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a,b\n" + "1,2\n" * 9 + "id,x\n1,2\n", "10 full rows above"),
        ("id,x\na,1\n" + "*b:2\n" * 9, "discarded as notes"),
    ],
)
def test_a_reading_that_discards_most_rows_is_rejected(table, message):
    with pytest.raises(TableParseError, match=message):
        read_column(table)
