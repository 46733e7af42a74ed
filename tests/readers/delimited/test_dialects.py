"""A table gives the same counts in every delimiter, encoding and line ending."""

import csv
import gzip
import io
import unicodedata

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.tables import read_totals, tally_table

CLEAN = "plot,Chêne,Poa annua,Bär,absent\nA,1.5,0,3,0\nB,0,2,1,0\nC,0,0,0,0\n"
EXPECTED = (3, {"Chêne": (1, 1.5), "Poa annua": (1, 2), "Bär": (2, 4)})
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FROM_R = '"Chêne" "Poa annua" "Bär" "absent"\n"1" 1.5 0 3 0\n"2" 0 2 1 0\n"a \\"3\\"" 0 0 0 0\n'
DIALECTS = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "write.table": FROM_R,
    "write.table with decimal commas": FROM_R.replace(".", ","),
    "short header": CLEAN.removeprefix("plot,"),
    "empty corner": CLEAN.removeprefix("plot"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "title": "Survey, spring 2020\n\n" + CLEAN,
    "padded title": "Survey, spring;;;;\nBy:;me;;;\n;;;;\n" + GERMAN,
    "comments": "# made by a, b, c\n" + CLEAN + "# end, of, file\n",
    "footnote": CLEAN + ",,,,\nSource: field notes,,,,\n",
    "declared delimiter": "sep=;\n" + GERMAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing delimiter below the header": CLEAN.replace("0\n", "0,\n"),
    "margin": "".join(f",,{line}\n" for line in CLEAN.splitlines()),
    "padding": CLEAN.replace(",", " ,\u00a0").replace("Poa ", "Poa  "),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "blank zeros": CLEAN.replace(",0", ","),
    "booleans": CLEAN.replace(",0", ",False").replace("2,1", "2,TRUE"),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
    "gzip in members": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
} | {name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")}


@pytest.mark.parametrize("form", DIALECTS)
def test_all_dialects_give_the_same_counts(form):
    assert read_totals(DIALECTS[form]) == EXPECTED


@pytest.mark.parametrize("name", ["Forêt", "Größe", "Año", "Blåbær", "µg °C", "Müller’s", "Quercus × rosacea"])
@pytest.mark.parametrize("rows", [1, 30_000])
def test_one_windows_name_is_read_wherever_it_comes(name, rows):
    table = "plot,species\n" + "A,oak\n" * rows + f"B,{name}\n"
    assert tally_table(table.encode("cp1252"), "long")["labels"] == ["oak", name]


def test_delimiters_inside_names_do_not_split():
    table = "taxon,s1,s2\nBacteria;Firmicutes,1,2\nBacteria;Chlorobi,0,3\n"
    expected = {"Bacteria;Firmicutes": (2, 3), "Bacteria;Chlorobi": (1, 3)}
    assert read_totals(table, "observations_in_columns") == (2, expected)


def test_source_reports_what_was_read_and_skipped():
    assert tally_table(gzip.compress(f"Survey\n\n{GERMAN}* not checked\n".encode("cp1252")), ignore=["BÄR"])[
        "source"
    ] == {
        "format": "gzip",
        "encoding": "cp1252",
        "delimiter": ";",
        "layout": "observations_in_rows",
        "decimal_mark": ",",
        "header_row": 3,
        "name_column": "plot",
        "rows": 3,
        "blank_rows": 1,
        "skipped_rows": [{"row": 1, "text": "Survey"}, {"row": 7, "text": "* not checked"}],
        "ignored_columns": ["Bär"],
        "left_out": [],
        "columns": ["plot", "Chêne", "Poa annua", "Bär", "absent"],
        "row_names": ["A", "B", "C", "* not checked"],
        "first_observations": ["A", "B", "C"],
        "first_features": ["Chêne", "Poa annua"],
        "absent_features": 1,
        "warnings": [],
    }


@st.composite
def draw_matrix(draw):
    width = draw(st.integers(1, 3))
    row = st.lists(st.sampled_from([0, 0, 1, 7, 0.25, 1200]), min_size=width, max_size=width)
    return draw(st.lists(row, min_size=1, max_size=3))


@settings(derandomize=True, deadline=None, max_examples=60, database=None, phases=[Phase.generate])
@given(draw_matrix(), st.sampled_from(",;\t"), st.sampled_from(["oak", 'a "b", c; d', "NA "]), st.booleans())
def test_the_three_layouts_agree_with_the_matrix(matrix, delimiter, stem, quote_all):
    def to_text(rows):
        file = io.StringIO()
        csv.writer(file, delimiter=delimiter, quoting=int(quote_all)).writerows(rows)
        return file.getvalue()

    plots = [f"p{index}" for index in range(len(matrix))]
    columns = {f"{stem}{index}": column for index, column in enumerate(zip(*matrix, strict=True))}
    counts = {name: (sum(map(bool, column)), sum(column)) for name, column in columns.items() if any(column)}
    in_rows = [["plot", *columns], *([plot, *row] for plot, row in zip(plots, matrix, strict=True))]
    records = [(plot, name, column[row]) for name, column in columns.items() for row, plot in enumerate(plots)]
    expected = len(matrix), counts
    assert read_totals(to_text(in_rows)) == expected
    assert read_totals(to_text(zip(*in_rows, strict=True)), "observations_in_columns") == expected
    assert read_totals(to_text([("plot", "species", "n"), *records]), "long", value_column="n") == expected
