"""A meaning is accepted only on evidence. Otherwise the sender is asked, and the remedies lead to the right counts."""

import numpy as np
import pytest

from app.core.errors import LevyError
from tests.support.tables import follow_remedies, read_incidences, read_totals, tally_table

ROWS = {"layout": "observations_in_rows"}
COLUMNS = {"layout": "observations_in_columns"}
LONG = {"observation_column": "plot", "feature_column": "species"}
BINOMIALS = ["Alba una", "Bruna duo", "Cana tres", "Dura quater", "Erna quinque"]
COUNTS = np.array(
    [[3, 0, 0, 1, 0], [2, 4, 0, 0, 1], [0, 0, 2, 0, 5], [0, 1, 6, 0, 0], [1, 2, 1, 0, 0], [0, 0, 0, 2, 1]]
)
INCIDENCES = [3, 3, 3, 2, 3]


def format_table(names, counts, fields=ROWS):
    rows = [["", *names], *([f"p{index}", *row] for index, row in enumerate(np.asarray(counts).tolist()))]
    rows = rows if fields is ROWS else zip(*rows, strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "placeholder", ["None", "unassigned", "Unknown", "not identified", "No_hit", "no birds", "__no_feature", "-", "?"]
)
def test_a_placeholder_is_no_feature(placeholder):
    records = f"plot,species\nA,oak\nB,{placeholder}\nC,oak\nC,{placeholder}\n"
    assert read_incidences(records, **LONG) == (3, {"oak": 2})
    assert read_incidences(records, **LONG, keep=placeholder) == (3, {"oak": 2, placeholder: 2})
    wide = f"plot,oak,{placeholder},Total\nA,1,0,1\nB,0,5,5\nC,2,1,3\n"
    assert read_incidences(wide, **ROWS) == (3, {"oak": 2})
    assert read_incidences(f"species,n\noak,3\n{placeholder},9\n", layout="abundances") == (1, {"oak": 1})


@pytest.mark.parametrize("code", [9999, -999, -9, "NA"])
@pytest.mark.parametrize("fields", [ROWS, COLUMNS])
def test_an_observation_of_missing_codes_is_left_out(code, fields):
    table = format_table(BINOMIALS, np.array([*COUNTS.tolist(), [code] * 5], object), fields)
    assert read_incidences(table, **fields) == (6, dict(zip(BINOMIALS, INCIDENCES, strict=True)))
    assert tally_table(table, **fields)["source"]["left_out"] == [{"name": "p6", "reason": "missing"}]


def test_a_long_row_of_missing_codes_is_no_observation():
    assert read_totals("plot,species,n\nA,oak,2\n9999,9999,9999\nB,oak,1\n", "long", value_column="n") == (
        2,
        {"oak": (2, 3)},
    )


def test_one_outlying_code_is_asked_about():
    results = follow_remedies("plot,oak,ash\nA,1,9999\nB,2,1\nC,0,3\n", "code for a missing value", **ROWS)
    assert results == [(2, {"oak": 1, "ash": 2}), (3, {"oak": 2, "ash": 2}), *[(3, {"oak": 2, "ash": 3})] * 2]
    assert read_incidences("plot,oak,ash\nA,1,9999\nB,2,4000\n", **ROWS) == (2, {"oak": 2, "ash": 2})


@pytest.mark.parametrize(
    ("names", "variable", "values"),
    [
        (BINOMIALS, "Manure", [4, 2, 0, 0, 1, 2]),
        (BINOMIALS, "grazing_level", [1, 0, 1, 0, 1, 1]),
        ([f"sp{number}" for number in range(5)], "shade", [3, 0, 2, 1, 0, 4]),
        (["DM", "DO", "PF", "OT", "NL"], "Burrows", [3, 0, 2, 1, 0, 4]),
        (["oak", "birch", "hazel", "elm", "rowan"], "shade", [70, 0, 55, 80, 90, 65]),
        (["oak", "birch", "hazel", "elm", "rowan"], "shade", [0.5, 0, 0, 1.5, 2.25, 0]),
    ],
)
@pytest.mark.parametrize("fields", [ROWS, COLUMNS])
@pytest.mark.parametrize("position", [0, 5])
def test_a_lone_variable_with_an_unknown_name_is_asked_about(names, variable, values, fields, position):
    counts = np.insert(COUNTS.astype(object), position, values, axis=1)
    table = format_table([*names[:position], variable, *names[position:]], counts, fields)
    ignored, _ = follow_remedies(table, f"'{variable}' may be a variable", **fields)
    assert ignored == (6, dict(zip(names, INCIDENCES, strict=True)))


@pytest.mark.parametrize(
    "names",
    [
        ["TP53", "KRAS", "BRAF", "EGFR", "PTEN"],
        ["oak", "ash", "elm", "yew", "birch"],
        ["Poa annua", "Carex", "Juncus", "Salix", "Rubus"],
        ["Alba una", "Bruna duo", "Carex", "Dura quater", "Erna sp."],
    ],
)
def test_ordinary_mixtures_of_names_need_no_field(names):
    assert read_incidences(format_table(names, COUNTS), **ROWS) == (6, dict(zip(names, INCIDENCES, strict=True)))


@pytest.mark.parametrize(("variable", "step"), [("Mo", 9), ("Humdepth", 1)])
def test_a_column_with_no_zero_is_asked_about_if_its_name_or_its_evenness_stands_out(variable, step):
    names = ["Callvulg", "Empenigr", "Dicrsp", "Rhodtome", "Vaccmyrt", "Vaccviti", "Pinusylv", "Descflex", "Betupube"]
    counts = np.tile(COUNTS, (2, 2))
    values = [4 + row % 2 * step for row in range(12)]
    table = format_table([variable, *names, "Vacculig"], np.column_stack([values, counts]))
    assert len(follow_remedies(table, f"'{variable}' may be a variable", **ROWS)[0][1]) == 10


def test_a_convention_with_exceptions_is_no_evidence():
    names = ["Brachy", *(f"C{letter}" for letter in "ABCDE"), "Protopl", *(f"D{letter}" for letter in "ABCDEFGH")]
    assert len(read_incidences(format_table(names, np.tile(COUNTS, 3)), **ROWS)[1]) == 15


def test_verified_summaries_beside_a_variable_need_no_field():
    counts = np.column_stack([[7, 30, 12, 9, 8, 21], COUNTS, COUNTS.sum(axis=1)])
    table = format_table(["Depth", *BINOMIALS, "all"], counts)
    assert read_incidences(table, **ROWS) == (6, dict(zip(BINOMIALS, INCIDENCES, strict=True)))


def test_an_unlabelled_attribute_is_not_an_observation_but_a_control_is():
    table = format_table(BINOMIALS, COUNTS, COLUMNS)
    assert read_incidences(table.replace("p0", "control"), **COLUMNS)[0] == 6
    lines = table.splitlines()
    table = "".join(f"{line},{value}\n" for line, value in zip(lines, ["wingspan", 110, 95, 230, 180, 75], strict=True))
    assert follow_remedies(table, "'wingspan' may be a property", **COLUMNS)[0][0] == 6


@pytest.mark.parametrize(
    ("first_name", "wood", "fen"),
    [
        ("nights", [12, 3, 9, 0, 1, 1, 2, 5, 1, 1], [20, 4, 0, 11, 1, 0, 2, 1, 7, 1]),
        ("sp0", [12, 3, 9, 0, 1, 1, 2, 5, 1, 1], [20, 4, 0, 11, 1, 9, 2, 1, 7, 1]),
        ("sp0", [12, 9, 5, 3, 2, 2, 1, 1, 1, 1], [20, 11, 7, 4, 2, 1, 1, 1, 0, 0]),
    ],
)
def test_several_frequency_lists_are_not_taken_for_observations(first_name, wood, fen):
    names = [first_name, *(f"sp{number}" for number in range(1, 10))]
    results = follow_remedies(format_table(names, [wood, fen], COLUMNS), "set layout to frequencies", **COLUMNS)
    assert [result[0] for result in results] == [12, 20, 2]


def test_a_dominant_first_species_needs_no_field():
    table = format_table(BINOMIALS, [[9, 0, 3, 1, 0], [7, 2, 0, 1, 1]], COLUMNS)
    assert read_incidences(table, **COLUMNS)[0] == 2


def test_features_in_order_of_abundance_are_no_lists():
    counts = [[90, 40, 55, 9, 20, 3, 0, 4, 1, 0], [70, 61, 12, 30, 2, 8, 5, 0, 0, 1]]
    assert read_incidences(format_table([f"otu{number}" for number in range(10)], counts, COLUMNS), **COLUMNS)[0] == 2


def test_a_constant_column_names_no_features():
    expected = (1, {"oak": 1, "ash": 1})
    assert read_incidences("file,reads,taxid,label\nrun,5,31,oak\nrun,2,47,ash\n", layout="abundances") == expected
    table = "run,reads,latin_text,label\nx1,5,Quercus,oak\nx1,2,Fraxinus,ash\n"
    assert follow_remedies(table, "feature_column", layout="abundances")[1] == expected


def test_the_groups_of_stacked_lists_are_not_features():
    table = "habitat,species,count\nwood,oak,5\nwood,ash,1\nfen,ash,2\nfen,elm,1\n"
    assert follow_remedies(table, "feature_column", layout="abundances") == [(1, {"oak": 1, "ash": 1, "elm": 1})]


def test_a_table_that_is_mostly_text_is_not_reduced_to_its_numbers():
    header = "marker,score," + ",".join(f"s{number}" for number in range(12))
    table = header + "".join(f"\nrs{row},{row + 5}," + ",".join(["AA", "AG"] * 6) for row in range(3))
    assert follow_remedies(table, "most of the table would be discarded", **COLUMNS) == []
    assert read_incidences(table, **COLUMNS, ignore="score", presence_mark="AG", absence_mark="AA")[1]["rs0"] == 6


@pytest.mark.parametrize("second_header", ["plot,ash,oak", "\nsite,elm,yew"])
def test_a_second_table_with_other_columns_is_not_appended(second_header):
    table = f"plot,oak,ash\nA,1,0\nB,0,2\n{second_header}\nC,1,1\nD,0,3\n"
    assert follow_remedies(table, "header of a table with other columns", **ROWS) == []


def test_percentages_beside_counts_are_no_observations():
    table = "taxon,a,a_pct,b,b_pct\noak,6,66.7,0,0\nash,2,22.2,5,62.5\nelm,1,11.1,3,37.5\n"
    results = follow_remedies(table, "'a_pct', 'b_pct' may be the adjacent counts", **COLUMNS)
    assert results[0] == (2, {"oak": 1, "ash": 2, "elm": 2})


def test_counts_may_precede_the_names():
    expected = (1, {"oak": (1, 5), "ash": (1, 2)})
    assert read_totals("count,name\n5,oak\n2,ash\n", "abundances") == expected
    assert read_totals("count,name\n5,oak\n2,ash\n", "abundances", value_column="count") == expected
    results = follow_remedies("5 oak\n1 ash\n1 elm\n", "header_row", layout="abundances")
    assert results[0] == (1, {"oak": 1, "ash": 1, "elm": 1})


def test_taxonomy_columns_may_outnumber_the_samples():
    table = "otu,Kingdom,Phylum,Class,Order,a,b\no1,Fungi,Asco,Sord,Hypo,1,0\no2,Fungi,Basi,Agar,Bole,2,3\n"
    assert read_incidences(table, **COLUMNS) == (2, {"o1": 1, "o2": 2})


def test_a_long_table_in_which_most_rows_have_no_observation_is_asked_about():
    table = "plot,species\nA,oak\nNA,ash\nNA,elm\n"
    assert follow_remedies(table, "2 of 3 rows name no observation", **LONG) == [(1, {"oak": 1})]


@pytest.mark.parametrize(
    ("table", "fields", "distinct"),
    [
        ("plot,species\nA,oak\nB,Oak\nB,ash\n", LONG, (2, {"oak": 1, "Oak": 1, "ash": 1})),
        ("plot,species\nA,oak\nB,oak.\nB,ash\n", LONG, (2, {"oak": 1, "oak.": 1, "ash": 1})),
        ("plot,species\nA,oak\nB,oak\nb,ash\n", LONG, (3, {"oak": 2, "ash": 1})),
        ("plot,oak,ash,Oak\nA,1,0,0\nB,0,1,2\n", ROWS, (2, {"oak": 1, "ash": 1, "Oak": 1})),
        ("species,A,B\noak,1,0\nash,0,1\nOAK,0,2\n", COLUMNS, (2, {"oak": 1, "ash": 1, "OAK": 1})),
    ],
)
def test_names_that_differ_only_in_spelling_are_asked_about(table, fields, distinct):
    assert follow_remedies(table, "only in how it is written", **fields) == [(2, {"oak": 2, "ash": 1}), distinct]


def test_merged_names_take_their_most_frequent_spelling():
    assert read_incidences("plot,species\nA,OAK\nB,oak\nC,oak\n", **LONG, exact_names=False) == (3, {"oak": 3})


def test_a_layout_that_the_names_contradict_is_asked_about():
    table = "species" + format_table(BINOMIALS, COUNTS, COLUMNS)
    transposed, confirmed = follow_remedies(table, "wrong way round", **ROWS)
    assert (transposed, confirmed[0]) == ((6, dict(zip(BINOMIALS, INCIDENCES, strict=True))), 5)
    # This corner cell describes the header.
    assert read_incidences(table.replace("species", "plot"), **COLUMNS) == transposed


def test_a_long_table_with_no_header_loses_no_row():
    results = follow_remedies("A,oak\nA,ash\nB,oak\n", "header_row", observation_column="1", feature_column="2")
    assert results[0] == (2, {"oak": 2, "ash": 1})


def test_keep_empty_observations_is_rejected_where_it_cannot_apply():
    with pytest.raises(LevyError, match="where selects observations"):
        read_incidences("plot,oak\nA,1\n", **ROWS, keep_empty_observations=True)
