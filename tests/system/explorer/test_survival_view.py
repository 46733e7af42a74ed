"""The Survival view: reference groups, left truncation, regression, competing risks and the reader's questions."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import SOURCE_CARD, parse_column

pytestmark = pytest.mark.slow

SUMMARY_CARD = "Survival summary"


@pytest.fixture
def explorer(explorer_allowing_422):
    return explorer_allowing_422


def test_reference_group_legend_and_censoring_marks(explorer, write_table):
    arms = [f"Standard of care plus the drug at {dose} mg" for dose in (10, 20)]
    rows = [[index + 1, int(index % 5 > 0), arms[index % 2]] for index in range(20)]
    explorer.open("survival").upload(write_table("arms.csv", "time,event,Treatment arm", rows))
    explorer.click("Compare by “Treatment arm”").select_option("Reference group", arms[1])
    expect(explorer.get_card(SUMMARY_CARD)).to_contain_text(f"“{arms[0]}” versus “{arms[1]}”")
    assert explorer.get_legend("Survival curves") == arms
    marks = [trace["x"] for trace in explorer.get_traces("Survival curves") if trace["name"] == "Censored"]
    assert marks == [[1, 11], [6, 16]]


def test_too_early_a_start_withholds_every_result_and_offers_one_start(explorer, write_table):
    # The first subject of group a has the event before the others enter.
    rows = [[50, 55, 1, "a"]] + [[60 + index % 4, 70 + index, index % 3 % 2, "ab"[index % 2]] for index in range(30)]
    explorer.open("survival").upload(write_table("home.csv", "entry,time,event,group", rows))
    explorer.click("Entry column: “entry”").click("Compare by")
    values = explorer.get_values(SUMMARY_CARD)
    assert values[0] == "No clear difference"
    expect(explorer.get_card(SUMMARY_CARD).locator(".warning")).to_have_count(1)

    explorer.type("Start from", "0")
    assert explorer.get_card_titles() == ["Choose a later start", SOURCE_CARD]
    expect(explorer.page.get_by_role("button", name="Start from")).to_have_count(1)
    assert explorer.click("Start from").get_values(SUMMARY_CARD) == values


def test_source_card_names_the_event_code(explorer, write_table):
    rows = [[index + 1, "Alive" if index % 3 else "Dead"] for index in range(12)]
    explorer.open("survival").upload(write_table("status.csv", "time,event", rows))
    expect(explorer.get_card(SOURCE_CARD)).to_contain_text(
        "Events4, where “event” is “Dead”Censored8, where “event” is “Alive”"
    )
    assert explorer.get_values(SUMMARY_CARD)[1].endswith(" time units")
    assert explorer.type("Time unit", "days").get_values(SUMMARY_CARD)[1].endswith(" days")


def test_forest_plot_and_adjusted_curves(explorer, tmp_path):
    explorer.open("survival").click("Cohort with covariates").save_simulated_table(tmp_path)
    explorer.select_option("Reference levels", "stage: II").select_option("Reference levels", "stage: III")
    assert explorer.get_selected_names("Reference levels") == ["smoker: no", "stage: III"]
    [response] = explorer.fetch_responses(tmp_path)
    regression = response["regression"]
    assert regression["reference_levels"]["stage"] == "III"

    [forest] = explorer.get_traces("Forest plot")
    ratios = [coefficient["hazard_ratio"] for coefficient in regression["coefficients"]]
    assert forest["x"] == [ratio["estimate"] for ratio in ratios]
    assert np.subtract(forest["x"], forest["error_x"]["arrayminus"]) == pytest.approx(
        [ratio["low"] for ratio in ratios]
    )
    assert np.add(forest["x"], forest["error_x"]["array"]) == pytest.approx([ratio["high"] for ratio in ratios])
    labels = explorer.get_card("Forest plot").locator(".ytick").all_text_contents()
    assert labels == ["therapy: new vs standard", "age", "stage: I vs III", "stage: II vs III", "smoker: yes vs no"]
    p_values = parse_column(explorer.download_rows("Cox regression"), "proportional_hazards_p_value")
    assert p_values == [test["p_value"] for test in regression["proportional_hazards"]]
    curve = explorer.get_traces("Adjusted survival curves")[-1]
    assert curve["y"] == response["groups"][-1]["adjusted"]["survival"]["estimate"]

    # The reference level of a removed covariate must not cause an error.
    assert [row[0] for row in explorer.click("Remove stage from Covariates").get_rows("Cox regression")[1:]] == [
        "therapy: new",
        "age",
        "smoker: yes",
    ]


def test_another_group_column_resets_the_examples_reference(explorer):
    explorer.open("survival?table=simulated&example=cohort&covariate_column=&group_column=smoker").expect_result()
    expect(explorer.get_field("Reference group")).to_have_value("")


def test_cumulative_incidence_by_group(explorer, tmp_path):
    explorer.open("survival").click("Competing risks").save_simulated_table(tmp_path)
    [response] = explorer.click("death").fetch_responses(tmp_path)
    for curve, group in zip(explorer.get_traces("Cumulative incidence")[2:], response["groups"], strict=True):
        [cause] = [cause for cause in group["causes"] if cause["name"] == "death"]
        assert curve["name"] == group["name"]
        assert curve["y"] == cause["cumulative_incidence"]["estimate"][: len(curve["x"])]


def test_count_column_is_read_or_ignored(explorer, write_table):
    rows = [[1, 1, 5], [2, 0, 7], [3, 1, 4], [4, 0, 9]]
    explorer.open("survival").upload(write_table("life.csv", "time,event,count", rows)).click("Count column")
    assert explorer.get_rows("Numbers at risk")[1][1] == "25"
    explorer.run_and_wait(explorer.page.go_back).click("No: ignore “count”")
    assert explorer.get_rows("Numbers at risk")[1][1] == "4"


def test_competing_causes(explorer, write_table):
    rows = [[index + 1, index % 3] for index in range(18)]
    explorer.open("survival").upload(write_table("causes.csv", "time,event", rows)).click("Censored: “0”")
    expect(explorer.get_card(SOURCE_CARD)).to_contain_text(
        "Events12, where “event” is “1”, “2”Censored6, where “event” is “0”"
    )
    expect(explorer.get_card("Survival curves")).to_contain_text("no event of any cause")
    assert explorer.get_legend("Cumulative incidence") == ["1", "2"]


def test_times_in_two_columns(explorer, write_table):
    rows = [[index, "", 1] if index % 2 else ["", index, 0] for index in range(1, 13)]
    explorer.open("survival").upload(write_table("split.csv", "days_to_death,days_to_last_follow_up,event", rows))
    explorer.click("days_to_death").click("days_to_last_follow_up")
    expect(explorer.get_card(SUMMARY_CARD)).to_contain_text("Events6 in 12 subjects")
    assert explorer.get_values(SUMMARY_CARD)[0].endswith(" days")
