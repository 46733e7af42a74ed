"""The Occurrence view: per-feature summaries, covariate types and the second file."""

from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import SOURCE_CARD

pytestmark = pytest.mark.slow

SUMMARY_CARD = "Occurrence summary"
PLOT_COUNT = 40


@pytest.fixture
def explorer(explorer_allowing_422):
    return explorer_allowing_422


@pytest.fixture
def survey(explorer, write_table):
    """Open a table in which only the feature "late" depends on the covariates."""
    header = ",".join(["plot", "year", "date", "habitat", *(f"s{index}" for index in range(20)), "late"])
    rows = [
        [
            f"p{plot}",
            1980 + plot,
            date(2020, 1, 1) + timedelta(7 * plot),
            "bog" if plot < 25 else "<b>fen</b>",
            *(int((plot + index) % (2 + index % 3) != 1) for index in range(20)),
            int(plot >= 28),
        ]
        for plot in range(PLOT_COUNT)
    ]
    explorer.open("occurrence").upload(write_table("survey.csv", header, rows)).click("One per row")
    return explorer.click("year").expect_result()


def test_feature_is_described_by_its_own_curve(survey):
    metric = survey.get_card(SUMMARY_CARD).locator(".metrics > div", has_text="Peak probability of “late”")
    expect(metric).to_contain_text("At year 201")
    expect(survey.get_card("Feature centers").locator(".highlighted")).to_contain_text("late")
    assert survey.page.evaluate("document.querySelector('.scrollable').scrollTop") > 0


def test_date_and_categorical_covariates(survey):
    summary = survey.select_option("Covariates", "date").click("Remove year").get_card(SUMMARY_CARD)
    expect(summary).to_contain_text("At date 2020-")
    survey.select_option("Covariates", "habitat").expect_result()
    assert survey.get_card("Occurrence probability").locator(".hm image").count() == 1
    survey.click("Remove date")
    expect(summary).to_contain_text("At habitat <b>fen</b>")
    assert set(survey.get_card("Occurrence probability").locator(".xtick").all_text_contents()) == {"bog", "<b>fen</b>"}


def test_arrow_key_does_not_add_a_covariate(survey):
    survey.get_field("Covariates").press("ArrowDown")
    survey.page.keyboard.press("Escape")
    assert survey.wait_until_idle().get_selected_names("Covariates") == ["year"]


def test_dropped_second_file_supplies_the_covariates(survey):
    text = "plot,depth\n" + "".join(f"p{plot},{3 * plot}\n" for plot in range(PLOT_COUNT))
    survey.drop_file("label[for=field-covariates_file]", "depths.csv", text).expect_result()
    expect(survey.get_card(SOURCE_CARD)).to_contain_text("Filesurvey.csv")
    expect(survey.get_card(SOURCE_CARD)).to_contain_text("“depth”, with the file “depths.csv”")

    survey.click("Remove the second file")
    with survey.page.expect_file_chooser():
        survey.page.get_by_role("button", name="Choose a file of covariates").click()
