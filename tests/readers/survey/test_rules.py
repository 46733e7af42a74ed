"""What counts as a name, a number, an observation and a feature."""

import numpy as np
import pytest

from app.core.errors import InvalidInputError, TableParseError
from tests.support.tables import read_totals, tally_table


@pytest.mark.parametrize(
    ("table", "options", "labels"),
    [
        (",a\n1,1\n2,1\n", {}, ["a"]),
        ("x,a\n1,1\n2b,1\n", {}, ["a"]),
        ("x,a\nNA,1\nB,1\n", {}, ["a"]),
        ("x,a\n1,1\n1,1\n", {}, ["x", "a"]),
        ("x,a\n1.5,1\n2,1\n", {}, ["x", "a"]),
        ("x,a\n1,1\n2,1\n", {"first_column_is_names": True}, ["a"]),
        ("x,a\n1,1\n2,1\n", {"first_column_is_names": False}, ["x", "a"]),
        ("x,a\n1,1\n2,1\n", {"ignore": ["X"]}, ["a"]),
        ("x,name,a\n1,A,1\n2,B,1\n", {"ignore": ["x"]}, ["a"]),
        ("site,1,2\nA,1,1\n", {}, ["1", "2"]),
        ("A,1,2\nB,1,1\n", {"header_row": 1}, ["1", "2"]),
        ("a,b,c\nx,d,e\nA,1,1\n", {"header_row": 2}, ["d", "e"]),
    ],
)
def test_which_columns_are_features(table, options, labels):
    assert tally_table(table, **options)["labels"] == labels


def test_features_without_names_are_numbered():
    assert read_totals("a,b\n0,0\n0,2\n1,1\n", "observations_in_columns") == (2, {"2": (1, 2), "3": (2, 2)})


@pytest.mark.parametrize(
    ("cells", "mark", "total"),
    [
        (["1,234", "0,5"], None, 1.734),
        (["1,234", "0.5"], None, 1234.5),
        (["1.234", "0,5"], None, 1234.5),
        (["1,234", "1,000,000"], None, 1_001_234),
        (["1.234,5", "1\u202f000"], None, 2234.5),
        (["1,234"], ",", 1.234),
        (["1,234"], ".", 1234),
        (["1e+05", "2,5E-1", "+1"], None, 100_001.25),
    ],
)
def test_decimal_marks(cells, mark, total):
    table = "plot;a\n" + "".join(f"p{row};{cell}\n" for row, cell in enumerate(cells))
    assert tally_table(table, decimal_mark=mark)["totals"].tolist() == [pytest.approx(total)]


def test_a_point_is_decimal_between_commas():
    assert read_totals("plot,a\nA,1.234\n") == (1, {"a": (1, 1.234)})


@pytest.mark.parametrize(("cell", "kind"), [("2.0", np.int64), ("2.5", np.float64), ("1e30", np.float64)])
def test_integral_totals_are_integers(cell, kind):
    totals = tally_table(f"plot,a\nA,{cell}\n")["totals"]
    assert (totals.dtype, totals[0]) == (kind, float(cell))


def test_long_rows_repeat_and_may_lack_a_feature():
    table = "Survey\nN, Species ,PLOT\n2,oak,A\n3, oak,A\n0,oak,B\nNA,,C\n1,NA,A\n0,ash,D\n"
    assert read_totals(table, "long", value_column="n") == (4, {"oak": (1, 5)})
    assert read_totals(table, "long") == (4, {"oak": (1, 5)})
    assert read_totals(table, "long", ignore="n") == (4, {"oak": (2, 3), "ash": (1, 1)})
    source = tally_table(table, "long")["source"]
    assert (source["rows_without_feature"], source["value_column"]) == (2, "N")


def test_counts_carry_across_batches():
    rows = "".join(f"p{row % 7},s{row % 2}\n" for row in range(1_100_000))
    assert read_totals("plot,species\n" + rows, "long") == (7, {"s0": (7, 550_000), "s1": (7, 550_000)})
    assert read_totals("a,b\n" + "1,0\n" * 60_000 + '0,"0,5"\n') == (60_001, {"a": (60_000, 60_000), "b": (1, 0.5)})


@pytest.mark.parametrize(
    ("table", "layout", "message"),
    [
        ("plot,species,cover,biomass\nA,oak,3,9\nB,oak,2,7\n", "long", "Totals are omitted"),
        ("species,p1,p2\noak,1,0\n", "observations_in_rows", "read as observations"),
    ],
)
def test_warnings(table, layout, message):
    [warning] = tally_table(table, layout)["source"]["warnings"]
    assert message in warning


@pytest.mark.parametrize(
    ("table", "row", "column", "message"),
    [
        ("Title\n\nplot,a,b\n\nA,1,NA\n", 5, "b", "not a number"),
        ("plot,a,b\nA,1,nan\n", 2, "b", "not a number"),
        ("plot,a,b\nA,1_0,1\n", 2, "a", "not a number"),
        ("a,b\n0,1\n0,1\nNA,1\n", 4, "a", "not a number"),
        ("plot,a,b\nA,-1,0\n", 2, "a", "negative"),
        ("plot,a,b\nA,1,1e999\n", 2, "b", "larger unit"),
        ("plot,a\nA,1e50\nB,1e50\n", None, None, "larger unit"),
        ('plot,a,b\nA,1,2\nB,"1,234",0\n', 3, "a", "decimal_mark"),
        ("plot;a;b\nA;1;1.234\n", 2, "b", "decimal_mark"),
        ("plot;a;b\nA;1.5;2,5\n", 2, "b", "one mark"),
        ("b,a\n1,0\n2,1\n", 1, "b", "first_column_is_names"),
        ("A,1,2\nB,0,1\n", 1, "A", "header_row"),
        ("A,NA,2\nB,0,1\n", 1, "A", "header_row"),
        ("0,1,2\n0,0,1\n", 1, "0", "header_row"),
        ("plot,a,b, a\nA,1,1,1\n", 1, "a", "twice"),
        ("plot,a\nA,1\nB,1\nA ,2\n", 4, "plot", "twice"),
        ("plot,a\nA,1\n,1\n", 3, "plot", "no name"),
        ("plot,a,,b\nA,1,,1\nB,1,2,1\n", 1, "3", "no name"),
        (f"plot,a\n{'x' * 1001},1\n", 2, "plot", "Shorten"),
        ("plot,a,b\nA,1,2\nB,1", 3, "b", "Complete"),
        ("plot,a,b\nA,1,2\nB,1,2,5\nC,0,0\n", 3, "4", "beyond the header"),
        ("plot,a,b\nSpring,,\n\nA,0,2\n", 2, "plot", "note"),
        ("a,b,c\n1,2,0\n1,0,3\n0,1,1\n2,3,4\n", 5, "a", "totals"),
        ("plot,a\n", 1, None, "no row of data"),
        ("plot\nA\n", 1, None, "no column of data"),
        (" \n\n", None, None, "no table"),
        (b"%PDF-1.4 \x00\x01", None, None, "UTF-8"),
    ],
)
def test_wide_errors_give_position_and_remedy(table, row, column, message):
    with pytest.raises(TableParseError, match=message) as error:
        tally_table(table)
    assert (error.value.row, error.value.column) == (row, column)


@pytest.mark.parametrize(
    ("rows", "row", "column", "message"),
    [
        ("A,,\nA,oak,many\n", 3, "n", "not a number"),
        ("A,,1\nB,NA,1\n", 2, "species", "no row names a feature"),
        ("A,oak,1\n,ash,1\n", 3, "plot", "no name"),
        ("A,oak,1\nTotal,,1\n", 3, "plot", "totals"),
        ("A,oak,1\nA,total,1\nB,ash,2\nB,total,2\n", 3, "species", "totals"),
        ("A,oak,1,5\nA,ash,2,5\n", 2, "4", "beyond the header"),
    ],
)
def test_long_errors_give_position_and_remedy(rows, row, column, message):
    with pytest.raises(TableParseError, match=message) as error:
        tally_table("plot,species,n\n" + rows, "long", value_column="n")
    assert (error.value.row, error.value.column) == (row, column)


@pytest.mark.parametrize(
    ("options", "pointer"),
    [
        ({"ignore": ["depth"], "layout": "long"}, "/ignore"),
        ({"value_column": "n"}, "/value_column"),
        ({"sheet": "Data"}, "/sheet"),
        ({"header_row": 2}, "/header_row"),
        ({"layout": "long", "feature_column": None}, "/feature_column"),
        ({"layout": "long", "feature_column": "taxon"}, "/feature_column"),
        ({"layout": "long", "feature_column": "Plot"}, "/feature_column"),
    ],
)
def test_an_invalid_field_is_named_by_its_pointer(options, pointer):
    with pytest.raises(InvalidInputError) as error:
        tally_table("plot,species,n\n\nA,oak,1\n", **options)
    assert error.value.field == pointer
