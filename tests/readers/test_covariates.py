"""Covariates in the main table and in a second file."""

import pytest

from app.core.errors import LevyError
from app.readers import read_presences
from app.schemas.species.tally import TallyForm

ROWS = {"layout": "observations_in_rows"}
LONG = {"layout": "long", "observation_column": "plot", "feature_column": "species"}
WIDE = "plot,oak,fir,ash\nA,2,0,0\nB,1,0,3\nC,0,0,0\n"
SIX_PLOTS = "plot,oak,ash\nA,2,0\nB,1,3\nC,0,1\nD,1,0\nE,0,2\nF,4,1\n"


def read_survey(table, fields, names=(), covariates_file=None):
    form = TallyForm(file=table.encode(), **fields)
    return read_presences(form, 1 << 28, names, covariates_file and covariates_file.encode())


def read_values(cells):
    """Read one covariate of `SIX_PLOTS` from its comma-separated cells."""
    rows = "".join(f"{name},{cell}\n" for name, cell in zip("ABCDEF", cells.split(","), strict=True))
    return read_survey(SIX_PLOTS, ROWS, covariates_file=f"plot,value\n{rows}").covariates[:, 0].tolist()


@pytest.mark.parametrize(
    ("table", "fields", "covariates_file"),
    [
        ("plot,oak,heat,ash\nA,2,-1.5,0\nB,1,0,3\nC,0,4,0\nTotal,3,,3\n", ROWS, None),
        ("species,A,B,C\nHeat,-1.5,0,4\noak,2,1,0\nash,0,3,0\n", {"layout": "observations_in_columns"}, None),
        ("plot,species,heat\nA,oak,-1.5\nB,oak,\nB,ash,0\nC,,4\n", LONG, None),
        (WIDE, ROWS, "site;soil;heat\nc;clay;4\nZ;sand;\nA;loam;-1,5\nB;peat;0\n"),
        (WIDE, ROWS, "surveyed,Plot,heat\n2024-06-01,C,4\n2024-06-02,A,-1.5\n2024-06-03,B,0\n"),
        (WIDE, ROWS, "heat,observer,site\n4,Ann,C\n-1.5,Ann,A\n0,Bo,B\n"),
    ],
)
def test_every_layout_gives_the_same_covariates(table, fields, covariates_file):
    survey = read_survey(table, fields, ["heat"], covariates_file)
    assert (survey.observation_names, survey.labels) == (["A", "B", "C"], ["oak", "ash"])
    assert (survey.row.tolist(), survey.column.tolist()) == ([0, 1, 1], [0, 0, 1])
    assert survey.covariates.tolist() == [[-1.5], [0], [4]]


@pytest.mark.parametrize(
    ("table", "fields", "covariates_file"),
    [
        ("plot,oak,soil,ash\nA,2,clay,0\nB,1,peat,3\nC,0,clay,0\n", ROWS, None),
        ("species,A,B,C\nsoil,clay,peat,clay\noak,2,1,0\nash,0,3,0\n", {"layout": "observations_in_columns"}, None),
        ("plot,species,soil\nA,oak,clay\nB,oak,\nB,ash,peat\nC,,Clay\n", LONG, None),
        (WIDE, ROWS, "plot,soil\nA,clay\nB,peat\nC,CLAY \n"),
        (WIDE, ROWS, "plot,soil\nA,clay\nB,peat\nC,ｃｌａｙ.\n"),
    ],
)
def test_text_is_categorical_in_every_layout(table, fields, covariates_file):
    survey = read_survey(table, fields, ["soil"], covariates_file)
    assert (survey.labels, survey.covariates.tolist()) == (["oak", "ash"], [["clay"], ["peat"], ["clay"]])


def test_a_second_file_gives_all_its_columns_unless_some_are_named():
    survey = read_survey(WIDE, ROWS, (), "plot,x,day,soil\nA,1,1970-01-03,a\nB,2,1970-01-02,b\nC,3,1970-01-01,a\n")
    assert survey.covariates.tolist() == [[1, 2, "a"], [2, 1, "b"], [3, 0, "a"]]
    assert survey.source["covariate_columns"] == ["x", "day", "soil"]
    assert survey.source["date_covariates"] == ["day"]


def test_a_column_without_a_heading_is_rejected_unless_it_is_empty():
    assert read_survey(WIDE, ROWS, (), "plot,x,\nA,1,\nB,2,\nC,3,\n").covariates.tolist() == [[1], [2], [3]]
    with pytest.raises(LevyError, match="no heading"):
        read_survey(WIDE, ROWS, (), "plot,x,\nA,1,7\nB,2,8\nC,3,9\n")


RECORDS = "plot,species\nA,oak\nB,oak\nB,ash\n"
HEATS = "plot,heat\nA,1\nC,3\nB,2\n"


def test_a_plot_that_only_the_second_file_lists_is_asked_about():
    with pytest.raises(LevyError, match="lists 'C', for which the table has no row") as error:
        read_survey(RECORDS, LONG, (), HEATS)
    empty, unsurveyed = (read_survey(RECORDS, LONG | remedy, (), HEATS) for remedy in error.value.members["remedies"])
    assert (empty.matrix.toarray().tolist(), empty.covariates.tolist()) == ([[1, 0], [1, 1], [0, 0]], [[1], [2], [3]])
    assert unsurveyed.observation_names == ["A", "B"]


@pytest.mark.parametrize(
    ("table", "fields"), [(RECORDS.replace("A,oak", "A,"), {}), (RECORDS + "C,elm\n", {"where": "plot!=C"})]
)
def test_such_a_plot_is_unused_if_the_table_lists_its_empty_plots_or_where_drops_it(table, fields):
    assert read_survey(table, LONG | fields, (), HEATS).observation_names == ["A", "B"]


def test_row_numbers_are_not_mistaken_for_a_numeric_key():
    table = "plot,species\n1,oak\n2,ash\n3,oak\n"
    survey = read_survey(table, LONG, ["heat"], ",plot,heat\n1,3,30\n2,1,10\n3,2,20\n")
    assert survey.covariates.tolist() == [[10], [20], [30]]
    with pytest.raises(LevyError, match="both list every observation"):
        read_survey(table, LONG, ["heat"], "id,site,heat\n1,3,30\n2,1,10\n3,2,20\n")


@pytest.mark.parametrize(
    ("table", "fields", "covariates_file", "field", "message"),
    [
        (WIDE, ROWS, "plot,heat\nA,1\nC,2\n", "/covariates_file", "no row for the observation 'B'"),
        (WIDE, ROWS, "plot,heat\nA,1\nB,NA\nC,2\n", "/covariates_file", "Row 3.*'B' has no 'heat'"),
        ("plot,species,heat\nA,oak,1\nA,ash,2\n", LONG, None, "/file", "Row 3.*'A' has two values"),
        (WIDE, ROWS, None, "/covariate_column", "no column 'heat'"),
    ],
)
def test_an_error_names_the_observation(table, fields, covariates_file, field, message):
    with pytest.raises(LevyError, match=message) as error:
        read_survey(table, fields, ["heat"], covariates_file)
    assert error.value.field == field


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("120,13o,140,150,160,170", "'13o'"),
        ("<0.5,<0.5,<0.5,0.7,0.9,1.4", "'<0.5'"),
        ("120 m,130 m,140 m,150 m,160 m,170 m", "'120 m'"),
        ("wet,dry,steep,mown,burnt,grazed", "6 distinct values"),
        ("20240530,20240531,20240601,20240602,20240701,20240702", "date without separators"),
        (",steep,,,,", "Most others have none either"),
        ("120,-999,2400,150,160,170", "'B' has '-999'.*missing-value code"),
        ("120,9999,240,150,160,170", "missing-value code"),
        ("4.5,5,99.9,6,7,-9999", "missing-value code"),
        ("-3,5,-32768,6,7,8", "missing-value code"),
    ],
)
def test_corrupt_numbers_and_identifiers_are_rejected(cells, message):
    with pytest.raises(LevyError, match=message):
        read_values(cells)


@pytest.mark.parametrize("cells", ["120,999,640,850,160,170", "0,20,99,80,60,5", "-9,-4,0,3,8,12"])
def test_nines_within_the_range_of_the_data_are_values(cells):
    assert read_values(cells) == [float(cell) for cell in cells.split(",")]


def test_keep_confirms_a_value_that_resembles_a_code():
    heats = "plot,heat\nA,1\nB,999\nC,3\n"
    assert read_survey(WIDE, ROWS | {"keep": "999"}, (), heats).covariates.tolist() == [[1], [999], [3]]


@pytest.mark.parametrize("cells", ["AA,Aa,aa,AA,Aa,aa", "0,low,high,low,high,0", "0-5,5-10,0-5,5-10,0-5,5-10"])
def test_short_and_partly_numeric_levels_are_kept(cells):
    assert read_values(cells) == cells.split(",")


def test_excluding_blank_rows_is_not_suggested_if_it_would_drop_valid_records():
    with pytest.raises(LevyError, match="'C' has no 'heat'") as error:
        read_survey("plot,species,heat\nA,oak,1\nA,ash,\nC,oak,\n", LONG, ["heat"])
    assert "remedies" not in error.value.members


@pytest.mark.parametrize("cell", ["", "NA", "-999", "9999.0"])
@pytest.mark.parametrize("is_in_main_table", [False, True])
def test_the_suggested_remedy_excludes_only_the_observation_with_a_missing_value(cell, is_in_main_table):
    covariates_file = f"plot,heat\nA,1\nB,{cell}\nC,3\nD,4\nE,5\nF,6\n"
    table = SIX_PLOTS
    if is_in_main_table:
        rows = zip(SIX_PLOTS.splitlines(), covariates_file.splitlines(), strict=True)
        table, covariates_file = "".join(f"{row},{extra.split(',')[1]}\n" for row, extra in rows), None
    with pytest.raises(LevyError) as error:
        read_survey(table, ROWS, ["heat"], covariates_file)
    survey = read_survey(table, ROWS | error.value.members["remedies"][0], ["heat"], covariates_file)
    assert (survey.observation_names, survey.covariates[:, 0].tolist()) == (list("ACDEF"), [1, 3, 4, 5, 6])
