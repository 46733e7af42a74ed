"""The Forecast view on spectra, long tables and nearly complete samples."""

import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import SOURCE_CARD

pytestmark = pytest.mark.slow

SUMMARY_CARD = "Forecast summary"


@pytest.fixture
def explorer(explorer_allowing_422):
    return explorer_allowing_422


def test_spectrum_file_and_its_link(explorer, write_table):
    path = write_table("spectrum.csv", "frequency,features", [[1, 3_000_000], [2, 900_000], [3, 400_000]])
    summary = explorer.open("forecast").upload(path).click("A frequency spectrum").get_card(SUMMARY_CARD)
    expect(summary).to_contain_text("18,000,000 more individuals, beyond the 4,300,000 seen")
    explorer.type("Sample size", "10").reload()
    expect(summary).to_contain_text("30 more observations, beyond the 4,300,000 seen")


def test_long_table_is_asked_for_its_counts(explorer, write_table):
    rows = [[f"s{index % 3}", f"k{index // 2}", 1 + index % 4] for index in range(12)]
    explorer.open("forecast").upload(write_table("long.csv", "site,species,stems", rows)).click("Long records")
    explorer.select_option("Sampling unit", "Individuals").click("stems")
    expect(explorer.get_card(SOURCE_CARD)).to_contain_text("Individuals30")


def test_coverage_near_one_has_distinct_bounds(explorer):
    explorer.open("forecast?counts=2000_1x1_1x2_30x1500").expect_result()
    interval = explorer.get_card(SUMMARY_CARD).locator(".metrics > div", has_text="already seen").locator(".interval")
    low, high = interval.inner_text().removeprefix("95% interval ").split(" to ")
    assert low.startswith("99.9")
    assert low != high


def test_names_that_differ_in_case_are_merged_or_kept(explorer, write_table):
    rows = [["A", "oak"], ["A", "ash"], ["B", "Oak"], ["B", "elm"], ["C", "ash"]]
    explorer.open("forecast").upload(write_table("case.csv", "plot,species", rows)).click("Long records")
    expect(explorer.click("Merge names").get_card(SOURCE_CARD)).to_contain_text("Features3")
    explorer.run_and_wait(explorer.page.go_back).click("Keep the names distinct")
    expect(explorer.get_card(SOURCE_CARD)).to_contain_text("Features4")
