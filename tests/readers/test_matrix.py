"""A numeric matrix keeps what a table of presences drops: signs, missing values, and empty rows and columns."""

import numpy as np
import pytest

from app.core.errors import LevyError
from app.readers.matrix import read_matrix
from app.schemas.common.table_form import Names, repeated
from app.schemas.species.tally import TallyForm

ROWS = {"layout": "observations_in_rows"}
LONG = {"observation_column": "plot", "feature_column": "gene"}
LABELS = ["Depth", "pH", "zero", "Total phosphorus"]
MATRIX = [[12, -1.5, 0, 3], [np.nan, 0.25, 0, np.nan], [0, 0, 0, 0]]
WIDE = "plot,Depth,pH,zero,Total phosphorus\nA,12,-1.5,0,3\nB,NA,0.25,0,\nC,0,0,0,0\n"


class MatrixForm(TallyForm):
    covariate_column: Names = repeated()


def read_text(table, **fields):
    return read_matrix(MatrixForm(file=table.encode(), **fields), 1 << 20)


@pytest.mark.parametrize(
    ("table", "fields"),
    [
        (WIDE, ROWS),
        (WIDE + "Total,12,-1.25,0,3\n", ROWS),
        (WIDE.replace("NA", "-999").replace(",\n", ",.\n"), ROWS),
        (WIDE + "D,-999,-999,-999,-999\n", ROWS),
        (
            "x,A,B,C\nDepth,12,,0\npH,-1.5,0.25,0\nzero,0,0,0\nTotal phosphorus,3,NaN,0\n",
            {"layout": "observations_in_columns"},
        ),
        (
            "plot,gene,level\nA,Depth,12\nA,pH,-1.5\nB,Depth,NA\nB,pH,0.25\nC,zero,0\n"
            "A,Total phosphorus,3\nB,Total phosphorus,\n",
            LONG,
        ),
    ],
)
def test_every_layout_gives_the_same_matrix(table, fields):
    data = read_text(table, **fields)
    assert (data["observation_names"], data["labels"]) == (["A", "B", "C"], LABELS)
    np.testing.assert_array_equal(data["matrix"], MATRIX)


def test_a_long_table_with_no_missing_value_stays_sparse():
    matrix = read_text("plot,gene,count\nA,x,2\nB,y,5\nA,x,1\n", **LONG)["matrix"]
    assert (matrix.format, matrix.toarray().tolist()) == ("csr", [[3, 0], [0, 5]])


def test_a_covariate_is_not_a_feature():
    data = read_text(WIDE, **ROWS, covariate_column="pH")
    assert (data["covariates"].tolist(), data["labels"]) == ([-1.5, 0.25, 0], ["Depth", "zero", "Total phosphorus"])


@pytest.mark.parametrize("fields", [ROWS, LONG])
def test_a_code_is_judged_within_its_own_feature(fields):
    rows = [("A", 6.5, 700), ("B", 999, 2400), ("C", 7.1, 999), ("D", 5.9, -9)]
    wide = "plot,pH,height\n" + "".join("{},{},{}\n".format(*row) for row in rows)
    long = "plot,gene,level\n" + "".join("{0},pH,{1}\n{0},height,{2}\n".format(*row) for row in rows)
    data = read_text(wide if fields is ROWS else long, **fields)
    np.testing.assert_array_equal(data["matrix"], [[6.5, 700], [np.nan, 2400], [7.1, 999], [5.9, np.nan]])
    assert [warning.split()[0] for warning in data["source"]["warnings"]] == ["-9", "999"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("#DIV/0!", "clear the cell"),
        ("(1.5)", "leading minus"),
        ("1.5-", "leading minus"),
        ("inf", "finite"),
        ("５", "ASCII"),
    ],
)
def test_no_remedy_replaces_a_measurement_by_a_mark(cell, message):
    with pytest.raises(LevyError, match=message) as error:
        read_text(WIDE.replace("-1.5", cell), **ROWS)
    assert "remedies" not in error.value.members


def test_blanks_can_be_declared_zero():
    np.testing.assert_array_equal(read_text(WIDE, **ROWS, absence_mark="NA")["matrix"], np.nan_to_num(MATRIX))


def test_a_missing_value_in_the_first_column_does_not_make_it_names():
    np.testing.assert_array_equal(
        read_text("a,b\n1.5,1\nNA,2\n2.5,2\n", **ROWS)["matrix"], [[1.5, 1], [np.nan, 2], [2.5, 2]]
    )


@pytest.mark.parametrize(
    ("table", "fields", "message"),
    [
        (WIDE.replace("0.25", "<0.5"), ROWS, "Row 3, column 'pH'"),
        (WIDE + "Total,50,9,0,7\n", ROWS, "may be a summary"),
        ("plot,gene,a,b\nA,x,1,2\n", LONG, "Set value_column"),
        ("species,n\noak,1\n", {"layout": "abundances"}, "one observation"),
    ],
)
def test_an_ambiguous_table_is_rejected(table, fields, message):
    with pytest.raises(LevyError, match=message):
        read_text(table, **fields)
