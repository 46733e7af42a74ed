"""The Wear view on wide, dated, irregular and accelerated inspection tables."""

from datetime import date, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import SOURCE_CARD

pytestmark = pytest.mark.slow

SUMMARY_CARD, UNITS_CARD = "Life summary", "Units by remaining life"


@pytest.fixture
def explorer(explorer_allowing_422):
    return explorer_allowing_422


def simulate_paths(unit_count, inspection_count=8):
    """Return gamma paths, (unit, inspection), that start at 0 and gain 1 between inspections on average."""
    increments = np.random.default_rng(1).gamma(20, 0.05, (unit_count, inspection_count))
    increments[:, 0] = 0
    return increments.cumsum(axis=1).round(2)


def test_wide_table_asks_for_its_layout(explorer, write_table):
    paths = simulate_paths(3)
    rows = [[100 * index, *readings] for index, readings in enumerate(paths.T)]
    explorer.open("wear").upload(write_table("wide.csv", "hours,A,B,C", rows))
    explorer.click("Column per unit").type("Failure threshold", "12").expect_result()
    assert {row[0] for row in explorer.get_rows(UNITS_CARD)[1:]} == {"A", "B", "C"}
    expect(explorer.get_card(SUMMARY_CARD)).to_contain_text("at age 700 hours")


def test_column_questions_offer_the_wide_layouts(explorer, write_table):
    rows = [[f"u{unit}", *readings] for unit, readings in enumerate(simulate_paths(3))]
    header = ",".join(["part", *(str(100 * index) for index in range(8))])
    explorer.open("wear").upload(write_table("wide.csv", header, rows)).click("Row per reading")
    explorer.click("None: each column is an inspection time").answer("12")
    assert {row[0] for row in explorer.get_rows(UNITS_CARD)[1:]} == {"u0", "u1", "u2"}


def test_table_can_be_declared_one_unit(explorer, write_table):
    # The wear is faster on one side, so the reader asks whether "side" names units.
    rows = [[index, index * (1 + index % 2) + 0.1 * (index % 3), "LR"[index % 2]] for index in range(1, 13)]
    explorer.open("wear").upload(write_table("single.csv", "time,reading,side", rows))
    explorer.click("It is all one unit").type("Failure threshold", "60").expect_result()
    expect(explorer.get_card(SOURCE_CARD)).to_contain_text("All rows are one unit")


def test_repeated_times_can_be_declared_one_unit(explorer, write_table):
    rows = [[index // 2, index // 2 + 0.1 * (index % 3)] for index in range(2, 18)]
    explorer.open("wear").upload(write_table("replicates.csv", "time,reading", rows))
    explorer.click("It is all one unit").answer("20")
    expect(explorer.get_card(SOURCE_CARD)).to_contain_text("All rows are one unit")


def test_accelerated_test_is_set_up_by_questions(explorer, tmp_path):
    explorer.open("wear").click("Accelerated test").save_simulated_table(tmp_path)
    explorer.upload(tmp_path / "simulated-resistors.csv").click("hours").click("drift").click("resistor").answer("5")
    explorer.click("Use “celsius” as an accelerating stress").click("Arrhenius").answer("60")
    [response] = explorer.type("Extra B-life", "0.1%").fetch_responses(tmp_path)
    energy = response["acceleration"][0]["coefficient"]["estimate"]
    assert f"{energy:.3g} eV" in explorer.get_values(SUMMARY_CARD)
    lives = response["life_quantiles"]
    assert explorer.get_rows("B-lives")[1] == [
        "B0.1 life",
        "0.1%",
        *(f"{lives[0][key]:,.0f}" for key in ("estimate", "low", "high")),
    ]
    assert f"{lives[3]['estimate']:,.0f} hours" == explorer.get_values(SUMMARY_CARD)[0]

    # The page's own Arrhenius curve must pass through the server's estimates for the tested units.
    curve, failed, *_ = explorer.get_traces("Life against stress")
    assert (curve["x"][0], curve["x"][-1], curve["y"][0]) == (60, 125, response["life"]["estimate"])
    assert min(failed["y"]) < curve["y"][-1] < max(failed["y"])


def test_failed_units_exclusions_and_deadline(explorer, write_table, tmp_path):
    paths = simulate_paths(18)
    paths[3, 3] = 400
    limit = np.sort(paths[:, -1])[-2]
    rows = [[f"u{unit}", 100 * index, value] for (unit, index), value in np.ndenumerate(paths)]
    explorer.open("wear").upload(write_table("fleet.csv", "unit,time,reading", rows)).type(
        "Failure threshold", str(limit)
    )
    failed_names = {f"u{unit}" for unit in np.flatnonzero(paths[:, -1] >= limit)}
    assert {row[0] for row in explorer.get_rows("Failed units")[1:]} == failed_names
    expect(explorer.get_card(UNITS_CARD)).to_contain_text("Outlier excluded at 300")
    expect(explorer.get_card(UNITS_CARD)).to_contain_text("Scroll the table to see all 16 rows")
    expect(explorer.get_card(SUMMARY_CARD).locator(".warning")).to_have_count(1)

    [response] = explorer.type("Fails by", "777").fetch_responses(tmp_path)
    index = response["times"].index(777)
    expected = {unit["unit"]: unit["failure_probability"][index] for unit in response["units"]}
    rows = explorer.download_rows(UNITS_CARD)
    assert {row["unit"]: float(row["probability_by_deadline"]) for row in rows} == pytest.approx(expected)
    expect(explorer.get_card(SUMMARY_CARD)).to_contain_text("failures by age 777")


def test_dates_give_days_and_calendar_dates(explorer, write_table, tmp_path):
    first_dates = [date(2020, 1, 1), date(2021, 1, 1)]
    rows = [
        [f"u{unit}", first_dates[unit] + timedelta(300 * index), value]
        for (unit, index), value in np.ndenumerate(simulate_paths(2))
    ]
    explorer.open("wear").upload(write_table("dated.csv", "unit,time,reading", rows)).type("Failure threshold", "40")
    [response] = explorer.type("Fails by", "2053-01-01").fetch_responses(tmp_path)
    assert {(date(2053, 1, 1) - first).days for first in first_dates} <= set(response["times"])
    expect(explorer.get_card(SUMMARY_CARD).locator(".value").first).to_contain_text(" days")
    expect(explorer.get_card(UNITS_CARD)).to_contain_text(response["units"][0]["failure_date"]["estimate"])
    assert "10,000" in explorer.get_card("Degradation paths").locator(".xtick").all_text_contents()
