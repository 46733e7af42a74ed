import datetime
import sys

import pytest

from app.core.errors import LimitExceededError, TableParseError
from tests.support.tables import make_workbook, make_zip, read_totals, tally_table

TABLE = [["plot", "Chêne", 2020], ["A", 1.234, True], ["B", None, "2"]]
EXPECTED = (2, {"Chêne": (1, 1.234), "2020": (2, 3)})


def test_empty_hidden_and_readme_sheets_are_skipped():
    assert (
        read_totals(make_workbook(Empty=[], Readme=[["x"]], Data=[["Survey"], [], *TABLE], hidden=[["x"]])) == EXPECTED
    )


def test_several_sheets_require_sheet():
    content = make_workbook(Sites=[["x"]], Data=TABLE)
    for sheet in (None, "Other"):
        with pytest.raises(TableParseError, match="'Sites', 'Data'") as error:
            tally_table(content, sheet=sheet)
        assert error.value.field == "/sheet"
    assert read_totals(content, sheet="data") == EXPECTED


@pytest.mark.parametrize("cell", ["#DIV/0!", datetime.date(2020, 1, 2)])
def test_errors_give_the_row_number_in_the_sheet(cell):
    with pytest.raises(TableParseError, match="not a number") as error:
        tally_table(make_workbook(Data={"C4": "plot", "D4": "oak", "C6": "A", "D6": cell}))
    assert (error.value.row, error.value.column) == (6, "oak")


def test_a_formula_without_result_is_not_zero():
    with pytest.raises(TableParseError, match="B4"):
        tally_table(make_workbook(Data=[*TABLE, ["C", "=1+1", 0]]))


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
@pytest.mark.parametrize("reference", ["XFD1048576", "Z1000000"])
def test_a_distant_cell_is_rejected(reference):
    with pytest.raises((LimitExceededError, TableParseError), match="stray cell"):
        tally_table(make_workbook(Data={"A1": "plot", reference: 1}))


def test_a_workbook_that_expands_too_far_is_rejected():
    with pytest.raises(LimitExceededError, match="expands"):
        tally_table(make_workbook(Data=[["x" * 30_000]]), max_bytes=30_000)


def test_a_workbook_that_is_truncated_is_rejected():
    with pytest.raises(TableParseError, match="cut short"):
        tally_table(make_workbook(Data=TABLE)[:-100])


def test_a_converter_that_fails_is_an_internal_error(monkeypatch, tmp_path):
    (script := tmp_path / "broken.py").write_text("import a_library_that_is_missing")
    monkeypatch.setattr("app.readers.containers.workbook._CONVERTER", script)
    with pytest.raises(RuntimeError, match="a_library_that_is_missing"):
        tally_table(make_workbook(Data=TABLE))


def test_ods():
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = [text("plot") + text("oak"), text("A") + '<table:table-cell office:value-type="float" office:value="2"/>']
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="Data">{body}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    members = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    assert read_totals(make_zip(members | {"content.xml": content})) == (1, {"oak": (1, 2)})


def test_a_formula_on_another_sheet_does_not_matter():
    content = make_workbook(Summary=[["total", "=1+1"]], Data=TABLE)
    assert read_totals(content, sheet="Data") == EXPECTED
    with pytest.raises(TableParseError, match="B1"):
        tally_table(content, sheet="Summary")
