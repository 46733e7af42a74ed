"""File selection, reader options and per-file settings."""

import csv
import re
import shutil
import subprocess

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import EXAMPLES, PLOTS, SOURCE_CARD

pytestmark = pytest.mark.slow

LAYOUT_QUESTION = "Where are the observations?"
BY_COLUMN = "species,p1,p2,p3\noak,1,0,2\nash,0,1,1\nelm,1,0,0\nyew,0,0,3\n"
BY_ROW = "plot,oak,ash,elm,Zeta\na,1,0,2,7\nb,0,1,1,9\nc,1,0,0,4\nd,0,0,3,4\ne,1,1,0,2\n"


@pytest.fixture
def explorer(explorer_allowing_422):
    """The server reports an ambiguous table with status 422."""
    return explorer_allowing_422


def test_layout_is_requested_and_another_file_resets_settings(explorer, write_file):
    explorer.open("forecast").upload(write_file("first.csv", BY_COLUMN))
    expect(explorer.get_card(LAYOUT_QUESTION)).to_contain_text(
        "One per columnObservations: p1, p2, p3\nFeatures: oak, ash"
    )
    explorer.click("One per column").type("Additional samples", "7")
    expect(explorer.get_card(SOURCE_CARD)).to_contain_text("3 (one per column): p1, p2, p3")

    expect(explorer.upload(write_file("second.csv", BY_ROW)).get_card(LAYOUT_QUESTION)).to_be_visible()
    expect(explorer.get_field("Additional samples")).to_have_value("")
    expect(explorer.click("One per row").get_card(SOURCE_CARD)).to_contain_text("5 (one per row)")

    expect(explorer.upload(write_file("first.csv", BY_COLUMN)).get_card(SOURCE_CARD)).to_contain_text(
        "3 (one per column)"
    )
    expect(explorer.click("Swap").get_card(SOURCE_CARD)).to_contain_text("4 (one per row)")
    # The name alone does not make it the same file.
    expect(explorer.upload(write_file("first.csv", BY_ROW)).get_card(LAYOUT_QUESTION)).to_be_visible()


def test_the_same_file_keeps_its_settings(explorer, write_file):
    explorer.open("forecast").upload(write_file("plots.csv", BY_ROW)).click("One per row").expand_details()
    assert explorer.get_suggestions("Columns to ignore") == ["plot", "oak", "ash", "elm", "Zeta"]
    explorer.select_option("Columns to ignore", "Zeta")
    corrected = write_file("plots.csv", BY_ROW.replace("elm", "fir") + "f,1,0,0,1\n")
    expect(explorer.upload(corrected).get_card(SOURCE_CARD)).to_contain_text("Features3: oak, ash, fir")
    drawn = explorer.get_traces("Accumulation curve")

    assert explorer.reload().get_traces("Accumulation curve") == drawn
    assert "plots" not in explorer.page.url
    for label in ("Layout", "Columns to ignore", "Decimal mark", "Header row"):
        expect(explorer.expand_details().get_field(label)).to_be_disabled()
    expect(explorer.type("Interval level", "80%").get_card("Forecast summary")).to_contain_text("80% interval")

    explorer.upload(write_file("plots.csv", "\n")).expect_field_error("Choose or drop a file", "no table")
    expect(explorer.upload(write_file("plots.csv", BY_ROW)).get_card(SOURCE_CARD)).to_contain_text(
        "Features3: oak, ash, elm"
    )
    expect(explorer.click("Remove Zeta").get_card(SOURCE_CARD)).to_contain_text("Features4")


def test_ambiguous_dropped_table_shows_a_question(explorer, write_file):
    explorer.open("forecast?counts=5_9x").expect_field_error("Choose or drop a file", "damaged")
    explorer.drop_file("main", "ids.csv", "oak,ash,elm\n11,1,0\n12,1,1\n13,0,1\n14,1,0\n").click("One per row")
    expect(explorer.get_card("How should this be read?")).to_contain_text("Set “First column” to “Names” or “Data”.")
    expect(explorer.click("First column: Names").get_card(SOURCE_CARD)).to_contain_text("Column “oak”")

    explorer.upload(write_file("long.csv", "when,what\nx,a\nx,b\ny,a\nz,c\n")).click("Long records")
    explorer.click("when").click("what")
    expect(explorer.get_card(SOURCE_CARD)).to_contain_text("3 (long records, from “when”)")


def test_a_workbook_saved_by_libreoffice(explorer, tmp_path):
    soffice = shutil.which("soffice") or pytest.skip("LibreOffice is not installed.")
    book = openpyxl.Workbook()
    for sheet, text in ((book.create_sheet("Spring"), BY_ROW), (book.create_sheet("Autumn"), BY_COLUMN)):
        for row in csv.reader(text.splitlines()):
            sheet.append([f"={cell}+0" if cell.isdigit() else cell for cell in row])
    book.save(tmp_path / "survey.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [soffice, profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved", "survey.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    explorer.open("forecast").upload(tmp_path / "saved" / "survey.xlsx").click("Spring").click("One per row")
    expect(explorer.get_card(SOURCE_CARD)).to_contain_text("5 (one per row)")
    assert {"Spring", "Autumn"} <= set(explorer.get_suggestions("Sheet"))
    # Selecting another sheet resets the settings.
    explorer.select_option("Sheet", "Autumn").click("One per column")
    assert [row["total"] for row in explorer.download_rows("Most frequent features")] == ["3", "2", "1", "3"]


def test_a_file_is_not_sent_again_for_a_new_level(explorer):
    for view in ("forecast", "occurrence", "survival", "wear"):
        explorer.open(view).click("Simulate a table").expect_result()
        explorer.page.route("**/v1/*", abort_multipart_requests)
        expect(explorer.type("Interval level", "80%").expect_result().page.locator("main")).to_contain_text("80% int")
        explorer.page.unroute_all()


def abort_multipart_requests(route):
    return route.abort() if "multipart" in route.request.headers["content-type"] else route.continue_()


def test_a_link_without_its_file_asks_for_it(explorer):
    explorer.open("survival").upload(EXAMPLES / "trial.csv").click("weeks").click("relapsed").reload()
    expect(explorer.get_card("Choose the file again")).to_be_visible()
    expect(explorer.page.locator("#settings :is(select, [type=text], [type=range]):enabled:visible")).to_have_count(0)
    explorer.upload(EXAMPLES / "trial.csv").expect_result()


def test_messages_use_the_labels_of_the_page(explorer, write_file):
    explorer.open("forecast").upload(PLOTS).click("One per row").expand_details().type("Only rows where", "it's_x=1")
    explorer.expect_field_error("Only rows where", "no column “it's_x”")
    expect(explorer.status).to_contain_text("set “Header row” if")

    messages = {
        "draw?expected_atoms=2": "Raise “Expected atoms”",
        "draw?concentration=0": "above 0",
        "draw?method=finite&mass=900": "“Finite IBP”",
        "draw?discount=0.9&goal=risk": "reduce “Exact risk” to 1%",
    }
    for fragment, expected in messages.items():
        text = explorer.open(fragment).page.locator(".field-error:visible").inner_text()
        assert expected in text
        assert not re.search(r"[a-z]_[a-z]|/v1/|1e-50|ethod complete", text), text


def test_user_names_are_escaped(explorer, tmp_path):
    names = ["<img src=x>", "<a href='/x'>go</a>", "=1+1", "&amp; %{x} <br>", 'é "b", c', "2024-01-01"]
    ignored = "@<i>it's</i>;$(touch ran)"
    path = tmp_path / '<b>it\'s "a";b,$(touch ran)\\.csv'
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [[f"p{row}", 1, *(int(row <= column) for column in range(6))] for row in range(6)]
        csv.writer(file).writerows([["<u>plot</u>", ignored, *names], *rows])
    explorer.open("forecast").upload(path).click("One per row").expand_details().select_option(
        "Columns to ignore", ignored
    )

    for text in (path.name, ignored, "<u>plot</u>"):
        expect(explorer.get_card(SOURCE_CARD)).to_contain_text(text)
    chart = explorer.get_card("Most frequent features")
    assert sorted(chart.locator(".ytick text").all_text_contents()) == sorted(names)
    for bar, name in zip(chart.locator(".bars .point").all(), reversed(names), strict=True):
        bar.hover(force=True)
        expect(chart.locator(".hovertext")).to_contain_text(name)
    markup = explorer.page.locator("main").locator("img, a, b, i, u")
    expect(markup).to_have_count(0)

    guarded = [f"'{name}" if name.startswith("=") else name for name in names]
    assert [row["feature"] for row in explorer.download_rows("Most frequent features")] == guarded
    tally, _ = explorer.fetch_responses(tmp_path)
    assert (tally["data"]["labels"], tally["data"]["source"]["ignored_columns"]) == (names, [ignored])
    assert list(tmp_path.iterdir()) == [path]

    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["<b>t</b>", "event", "arm"], *([row + 1, 1, names[row % 4]] for row in range(12))])
    curves = explorer.open("survival").upload(path).click("<b>t</b>").click("Compare by").get_card("Survival curves")
    assert curves.locator(".legendtext, .xtitle").all_text_contents() == [*names[:4], "<b>t</b>"]
    assert list(explorer.download_rows("Numbers at risk")[0]) == ["time", *guarded[:4]]
    expect(markup).to_have_count(0)
