"""The amounts and absences of a long table whose form names no `value_column`."""

import pytest

from app.core.errors import LevyError
from tests.support.tables import LONG_KEYS, follow_remedies, read_totals, tally_table


def test_absences_under_an_unknown_heading_are_asked_about():
    table = "plot,species,result,weight\nA,oak,present,3\nA,ash,absent,0\nB,ash,present,2\nC,elm,absent,0\n"
    assert follow_remedies(table, "may be absences", **LONG_KEYS)[0] == (3, {"oak": 1, "ash": 1})


def test_a_count_column_gives_the_totals_or_makes_them_unknown():
    assert read_totals("plot,species,count\nA,oak,30\nB,oak,2\n", "long") == (2, {"oak": (2, 32)})
    data = tally_table("plot,species,count\nA,oak,30\nB,oak,many\n", "long")
    assert "totals" not in data
    assert data["source"]["warnings"] == ["Totals are omitted, because row 3 has no valid 'count'."]
    with pytest.raises(LevyError, match="'many' is not a number"):
        tally_table("plot,species,count\nA,oak,30\nA,ash,many\n", "long")


@pytest.mark.parametrize("heading", ["cover", "value", "Number"])
def test_the_only_column_of_amounts_gives_the_totals(heading):
    table = f"plot,species,{heading}\nA,oak,30\nA,ash,1\nB,oak,2\n"
    assert read_totals(table, "long") == (2, {"oak": (2, 32), "ash": (1, 1)})


def test_an_amount_of_each_individual_is_not_added_up_unasked():
    table = "plot,species,biomass\nA,oak,30\nA,oak,12\nA,ash,9\n"
    assert "totals" not in tally_table(table + "B,oak,7\n", "long")
    with pytest.raises(LevyError, match="count of each record") as error:
        tally_table(table, "long")
    assert read_totals(table, "long", **error.value.members["remedies"][1]) == (1, {"oak": (1, 2), "ash": (1, 1)})


@pytest.mark.parametrize("visit_count", [1, 2])
def test_small_counts_under_an_unknown_heading_are_asked_about(visit_count):
    records = "A,oak,1\nA,ash,2\nA,elm,1\nB,oak,3\nB,ash,1\nC,elm,6\n"
    table = "plot,species,yksilöt\n" + records * visit_count
    with pytest.raises(LevyError, match="'yksilöt', which was not read") as error:
        tally_table(table, "long")
    as_counts, as_individuals = (tally_table(table, "long", **remedy) for remedy in error.value.members["remedies"])
    assert (as_counts["totals"] / visit_count).tolist() == [4, 3, 7]
    assert (as_individuals["totals"] / visit_count).tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("girth", [35, 120, 64, 18, 77, 41]),
        ("mass", [1.5, 2, 1, 3, 1, 6]),
        ("guild", [1, 2, 4, 1, 2, 4]),
        ("Species number", [1, 2, 4, 1, 2, 4]),
        ("grazing", [1, 1, 1, 3, 3, 2]),
    ],
)
def test_other_numbers_in_a_long_table_are_no_counts(heading, values):
    pairs = ["A,oak", "A,ash", "A,elm", "B,oak", "B,ash", "C,elm"]
    table = f"plot,species,{heading}\n" + "".join(
        f"{pair},{value}\n" for pair, value in zip(pairs, values, strict=True)
    )
    assert tally_table(table, "long")["totals"].tolist() == [2, 2, 2]
