"""Each view of a table draws what its commands return, and downloads what it draws."""

import csv

import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import EXAMPLES, PLOTS, SOURCE_CARD, parse_column

pytestmark = pytest.mark.slow

SUMMARY_CARD = "Forecast summary"


@pytest.fixture
def explorer(explorer_allowing_422):
    """The server reports an ambiguous table with status 422."""
    return explorer_allowing_422


def index_by_name(traces):
    return {trace["name"]: trace for trace in traces}


def test_forecast(explorer, client):
    explorer.open("forecast").upload(PLOTS).click("One per row").type("Additional samples", "50")
    tally, response = explorer.fetch_responses(EXAMPLES)
    seen, forecast, band = explorer.get_traces("Accumulation curve")
    last = response["forecast"][-1]
    assert seen["y"] == [step["features"] for step in response["rarefaction"]]
    assert (forecast["x"][-1], forecast["y"][-1], max(band["y"])) == (80, last["total_features"], last["total_high"])
    assert [row["feature"] for row in explorer.download_rows("Most frequent features")] == tally["data"]["labels"]

    # The page sends only sufficient statistics, which must give the same forecast as the full tally.
    direct = client.post("/v1/forecast", json=tally | {"more": 50, "target_coverage": 0.99}).json()
    [step], summary = direct["forecast"], {row["quantity"]: row for row in explorer.download_rows(SUMMARY_CARD)}
    ends = ("estimate", "low", "high")
    new = [float(summary["new features in 50 more observations"][end]) for end in ends]
    assert new == pytest.approx([step["new_features"], step["low"], step["high"]])
    assert summary["further observations to coverage 0.99"]["low"] == str(direct["effort"]["low"])
    assert summary["features in all"]["level"] == "0.95"


def test_forecast_of_individuals(explorer, tmp_path):
    explorer.open("forecast?layout=long").click("Simulate a table").save_simulated_table(tmp_path)
    tally, response = explorer.select_option("Sampling unit", "Individuals").fetch_responses(tmp_path)
    assert (response["unit"], response["sample_size"]) == ("individuals", sum(tally["data"]["totals"]))
    expect(explorer.get_card(SUMMARY_CARD)).to_contain_text(f"{3 * response['sample_size']:,} more individuals")

    (path := tmp_path / "counts.csv").write_text("species,count\na,9\nb,4\nc,2\nd,1\ne,1\n")
    expect(explorer.upload(path).click("A list of counts").reload().get_card(SUMMARY_CARD)).to_contain_text(
        "51 more indiv"
    )
    explorer.open("forecast?counts=9_4x1_2x3&unit=individuals").expect_field_error(
        "Sampling unit", "no counts of individuals"
    )


def test_the_command_for_a_wide_table_is_not_too_long_for_a_shell(explorer, tmp_path):
    explorer.open("forecast?counts=20_56000x1_8000x2_2000x15&groups=20x5100x2800x800")
    [response] = explorer.fetch_responses(tmp_path)
    assert response["seen"] == 66_000
    assert explorer.get_commands()[0].startswith("printf")


def test_occurrence(explorer, tmp_path):
    # Ferns grow low and pines high. The code says nothing about either.
    shown = {"fern": range(12), "pine": range(12, 24), "moss": range(0, 24, 3)}
    rows = [f"p{plot}," + ",".join(str(int(plot in plots)) for plots in shown.values()) for plot in range(24)]
    (table := tmp_path / "trees.csv").write_text("\n".join(["plot,fern,pine,moss", *rows]))
    rows = [f"p{plot},{10 * plot},{plot % 2},{plot % 4}" for plot in range(24)]
    (covariates_path := tmp_path / "places.csv").write_text("\n".join(["plot,height,code,lane", *rows]))
    explorer.open("occurrence").upload(table).click("One per row")
    expect(explorer.get_card("Which column is the covariate?")).to_be_visible()

    explorer.upload(covariates_path, "Covariates in a second file").select_option("Feature", "pine")
    expect(explorer.get_card(SOURCE_CARD)).to_contain_text("Fixed in the maps“lane” at 2")
    surface, present, _ = explorer.get_traces("Occurrence probability")
    [response] = explorer.fetch_responses(tmp_path)
    assert surface["z"] == [probabilities[1] for probabilities in response["probabilities"]]
    assert present["x"] == [10 * plot for plot in shown["pine"]]

    verdict = explorer.select_option("Covariates", "height").get_card("Occurrence summary")
    expect(verdict).to_contain_text("Does “height” matter?Yes")
    [response] = explorer.fetch_responses(tmp_path)
    probabilities = [probabilities[1] for probabilities in response["probabilities"]]
    assert explorer.get_traces("Occurrence probability")[0]["y"] == probabilities
    assert parse_column(explorer.download_rows("Occurrence probability"), "probability") == probabilities
    assert explorer.get_traces("Expected new features")[0]["y"] == response["new_features"]

    explorer.select_option("Covariates", "code").click("Remove height")
    expect(verdict).to_contain_text("Does “code” matter?No sign")


def test_survival(explorer, tmp_path):
    explorer.open("survival").upload(EXAMPLES / "trial.csv").click("weeks").click("relapsed")
    expect(explorer.get_card("Survival summary")).to_contain_text("Median survival time")
    [response] = explorer.click("Compare by “arm”").fetch_responses(EXAMPLES)
    control, [comparison] = response["groups"][0], response["comparisons"]
    band, _, curve, *_ = explorer.get_traces("Survival curves")
    assert curve["y"] == control["survival"]["estimate"][: len(curve["x"])]
    assert curve["x"][-1] <= control["last_time"]
    assert set(band["y"]) <= {*control["survival"]["band_low"], *control["survival"]["band_high"]}
    gap = comparison["restricted_mean"]["estimate"]
    expect(explorer.get_card("Survival summary")).to_contain_text(
        f"arm: “treated” versus “control”{gap:.3g} weeks longer"
    )

    with (EXAMPLES / "trial.csv").open() as file:
        weeks = [float(row["weeks"]) for row in csv.DictReader(file) if row["arm"] == "control"]
    at_risk = explorer.download_rows("Numbers at risk")
    assert parse_column(at_risk, "control") == [
        sum(week >= time for week in weeks) for time in parse_column(at_risk, "time")
    ]

    (path := tmp_path / "codes.csv").write_text("time,event,entry\n2,1,0\n4,2,1\n6,2,3\n8,1,5\n")
    explorer.upload(path).click("“2” is the event").click("Entry column")
    expect(explorer.get_card(SOURCE_CARD)).to_contain_text(
        "Events2, where “event” is “2”Censored2, where “event” is “1”"
    )
    assert explorer.get_rows("Numbers at risk")[1] == ["all", "1", "1", "2", "1", "2", "1", "2", "1", "1"]


def test_wear(explorer):
    explorer.open("wear").upload(EXAMPLES / "brake_pads.csv")
    expect(explorer.get_card("At what reading has a unit failed?")).to_be_visible()
    [response] = explorer.answer("3").fetch_responses(EXAMPLES)
    running = [unit for unit in response["units"] if not unit["failed"]]
    running.sort(key=lambda unit: unit["remaining_life"]["estimate"])
    assert [row[0] for row in explorer.get_rows("Units by remaining life")[1:]][: len(running)] == [
        unit["unit"] for unit in running
    ]
    lives = explorer.download_rows("Units by remaining life")[: len(running)]
    assert parse_column(lives, "remaining_life_low") == [unit["remaining_life"]["low"] for unit in running]

    unit = running[-1]
    *_, past, future, fan, limit = explorer.select_option("Selected unit", unit["unit"]).get_traces("Degradation paths")
    assert (past["y"], limit["y"]) == (unit["history"]["reading"], [3, 3])
    assert (future["x"][0], future["y"][-1]) == (unit["last_time"], unit["reading"]["estimate"][-1])
    assert min(fan["y"]) == unit["reading"]["low"][-1]
    curves = index_by_name(explorer.get_traces("Probability of failure by unit"))
    assert curves[unit["unit"]]["y"] == unit["failure_probability"]
    assert curves["A new unit"]["y"] == response["failure_probability"]
