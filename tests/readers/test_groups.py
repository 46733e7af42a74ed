"""Every way of writing two groups gives the same data."""

import pytest

from app.core.errors import LevyError
from app.readers.groups import read_groups
from app.schemas.species.tally import TallyForm

INCIDENCES = {"wood": (2, {"oak": 2, "ash": 1}), "fen": (2, {"ash": 1})}
LONG = {"observation_column": "plot", "feature_column": "species", "group_column": "habitat"}


class GroupsForm(TallyForm):
    group_column: str | None = None


def read_group_counts(table, key="incidences", **fields):
    groups = read_groups(GroupsForm(file=table.encode(), **fields), 1 << 20)["groups"]
    data = {group["name"]: group["data"] for group in groups}
    return {name: (d["observations"], dict(zip(d["labels"], d[key].tolist(), strict=True))) for name, d in data.items()}


@pytest.mark.parametrize(
    ("table", "fields"),
    [
        ("habitat,plot,species\nwood,1,oak\nwood,1,ash\nwood,2,oak\nfen,1,ash\nfen,2,\n", LONG),
        (
            "habitat,plot,oak,ash\nwood,1,3,1\nwood,2,1,0\nfen,1,0,2\nfen,2,0,0\n",
            {"layout": "observations_in_rows", "group_column": "habitat"},
        ),
        (
            "species,a,b,c,d\nkind,wood,wood,fen,fen\noak,3,1,0,0\nash,1,0,2,0\n",
            {"layout": "observations_in_columns", "group_column": "kind"},
        ),
        ("species,wood,fen\nunits,2,2\noak,2,0\nash,1,1\n", {"layout": "frequencies"}),
        (
            "habitat,species,n\nwood,units,2\nwood,oak,2\nwood,ash,1\nfen,units,2\nfen,ash,1\n",
            {"layout": "frequencies", "group_column": "habitat"},
        ),
    ],
)
def test_incidences_by_group(table, fields):
    assert read_group_counts(table, **fields) == INCIDENCES


@pytest.mark.parametrize(
    "table",
    [
        "habitat,species,count\nwood,oak,4\nwood,ash,1\nwood,elm,2\nfen,ash,2\n",
        "count,species,habitat\n4,oak,wood\n1,ash,wood\n2,elm,wood\n2,ash,fen\n",
        "species,wood,fen,Total\noak,4,0,4\nash,1,2,3\nelm,2,,2\n",
    ],
)
def test_each_list_of_abundances_is_a_group(table):
    expected = {"wood": (1, {"oak": 4, "ash": 1, "elm": 2}), "fen": (1, {"ash": 2})}
    assert read_group_counts(table, "totals", layout="abundances") == expected


def test_a_table_without_group_column_is_one_group():
    assert read_group_counts("plot,oak\nA,1\nB,0\n", layout="observations_in_rows") == {"all": (2, {"oak": 1})}


@pytest.mark.parametrize(("row", "message"), [("Total,,7", "may be no group"), ("Fen.,oak,1", "how it is written")])
def test_a_stray_group_is_rejected(row, message):
    with pytest.raises(LevyError, match=f"Row 4.*{message}"):
        read_group_counts(f"habitat,species,count\nwood,oak,4\nfen,oak,2\n{row}\n", layout="abundances")


def get_remedies(table, **fields):
    with pytest.raises(LevyError) as error:
        read_group_counts(table, **fields)
    return error.value.members["remedies"]


@pytest.mark.parametrize("layout", ["abundances", "observations_in_columns"])
def test_lists_of_frequencies_under_another_layout_are_asked_about(layout):
    table = "species,wood,fen\nunits,2,2\noak,2,0\nash,1,1\n"
    assert read_group_counts(table, **get_remedies(table, layout=layout)[0]) == INCIDENCES


@pytest.mark.parametrize("layout", [None, "observations_in_rows", "observations_in_columns"])
def test_stacked_lists_are_recognised_by_their_headings(layout):
    table = "habitat,species,count\nwood,oak,4\nwood,ash,1\nfen,ash,2\n"
    remedy = get_remedies(table, layout=layout)[0]
    assert read_group_counts(table, "totals", **remedy) == {"wood": (1, {"oak": 4, "ash": 1}), "fen": (1, {"ash": 2})}
    source = read_groups(GroupsForm(file=table.encode(), **remedy), 1 << 20)["source"]
    assert (source["group_column"], source["ignored_columns"]) == ("habitat", [])


def test_groups_that_differ_only_in_case_can_be_merged():
    table = "habitat,species,count\nwood,oak,4\nWood,ash,1\nfen,oak,2\n"
    remedy, other_remedy = get_remedies(table, layout="abundances")
    assert list(read_group_counts(table, layout="abundances", **other_remedy)) == ["wood", "Wood", "fen"]
    assert read_group_counts(table, "totals", layout="abundances", **remedy)["wood"] == (1, {"oak": 4, "ash": 1})


def test_stacked_spectra_with_no_header_lose_no_row():
    table, fields = "1,1,5\n1,2,3\n2,1,4\n2,3,1\n", {"layout": "spectrum", "group_column": "1"}
    form = GroupsForm(file=table.encode(), **fields, **get_remedies(table, **fields)[0])
    spectra = [group["data"]["spectrum"]["feature_counts"].tolist() for group in read_groups(form, 1 << 20)["groups"]]
    assert spectra == [[5, 3], [4, 1]]


def test_an_observation_needs_a_group():
    with pytest.raises(LevyError, match="Row 3, column 'habitat'"):
        read_group_counts("habitat,plot,species\nwood,1,oak\n,2,ash\n", **LONG)


def test_a_long_table_with_no_observation_column_has_one_sample_per_group():
    fields = {"layout": "long", "group_column": "habitat", "feature_column": "species"}
    counts = read_group_counts("habitat,species,count\nwood,oak,4\nfen,oak,2\n", "totals", **fields)
    assert counts == {"wood": (1, {"oak": 4}), "fen": (1, {"oak": 2})}
