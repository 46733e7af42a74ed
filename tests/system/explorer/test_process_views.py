"""Each view of a process draws what its commands return, and downloads what it draws."""

import csv
import json
import statistics

import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import parse_column

pytestmark = pytest.mark.slow

DIAGNOSTICS_CARD = "Truncation diagnostics"
REQUIREMENTS_CARD = "Methods at this target"


def test_draw(explorer, tmp_path):
    explorer.open("draw?kind=gamma&mass=3&scale=2&draws=300&goal=rounds&rounds=99")
    _, sample, totals, paths, moments = explorer.run_commands(tmp_path)
    totals, [draw] = parse_column(csv.DictReader(totals.splitlines()), "total_mass"), json.loads(sample)["draws"]

    _, heads = explorer.get_traces("Atoms")
    assert sorted(zip(heads["x"], heads["y"], strict=True)) == sorted(zip(draw["atoms"], draw["weights"], strict=True))
    assert parse_column(explorer.download_rows("Atoms"), "weight") == draw["weights"]
    path, _ = explorer.get_traces("Sample path")
    assert path["y"] == json.loads(paths)["draws"][0]["cumulative_mass"]

    bars, mean, std_lines = explorer.get_traces("Total mass")
    assert sum(bars["y"]) == len(totals) == 300
    assert mean["x"][0] == json.loads(moments)["regions"][0]["mean"] == pytest.approx(6)
    assert std_lines["x"][-1] == pytest.approx(6 + 12**0.5)
    assert parse_column(explorer.download_rows("Total mass"), "total_mass") == totals
    expect(explorer.get_card("Total mass")).to_contain_text(f"mean {statistics.mean(totals):.3g}")
    diagnostics = explorer.get_card(DIAGNOSTICS_CARD)
    expect(diagnostics).to_contain_text("the first 99 rounds")
    expect(diagnostics).to_contain_text("Missing mass1%")

    explorer.select_option("Method", "Finite")
    expect(diagnostics).to_contain_text("A fixed number")
    expect(explorer.get_field("Truncate by").locator("..")).to_contain_text("cannot be truncated by “Number of rounds”")


def test_masses_are_unaffected_by_truncation(explorer):
    explorer.open("draw?concentration=100&draws=400")
    expect(explorer.get_card("Atoms")).to_contain_text("61% of the mass")
    # The total has a standard deviation of 0.31, so these bounds lie over six of them away.
    assert statistics.mean(parse_column(explorer.download_rows("Total mass"), "total_mass")) == pytest.approx(
        10, abs=0.1
    )
    assert explorer.get_traces("Sample path")[0]["y"][-1] == pytest.approx(10, abs=2)

    drawn, mean, _ = explorer.open("kernel?concentration=100&covariates=3").get_traces("Local mass")
    assert drawn["y"] == pytest.approx(mean["y"], abs=1.2)


def test_each_method_is_sized_for_the_users_target(explorer_allowing_422):
    explorer = explorer_allowing_422.open("truncate?goal=risk&observations=10000").select_option(
        "Method", "Stick breaking"
    )
    expect(explorer.get_field("Exact risk")).to_have_value("1%")
    needs = {row["method"]: row for row in explorer.download_rows(REQUIREMENTS_CARD)}
    assert sorted(needs, key=lambda method: float(needs[method]["expected_atoms"]))[-1] == "stick_breaking"
    assert all(float(row["risk"] or row["risk_bound"]) <= 0.01 for row in needs.values())
    assert explorer.download_rows(DIAGNOSTICS_CARD) == [needs["stick_breaking"]]
    table = explorer.get_rows(REQUIREMENTS_CARD)
    assert all(cell.endswith("%") or cell == "Not known" for row in table[1:] for cell in row[3:])
    assert explorer.select_option("Method", "Finite").get_rows(REQUIREMENTS_CARD) == table

    explorer.open("truncate?goal=risk&discount=0.5&method=stick_breaking").expect_field_error("Method", "discount 0")
    assert explorer.get_rows(REQUIREMENTS_CARD)[3] == ["Stick breaking", "Needs a beta process with no discount"]


def test_truncate(explorer, tmp_path):
    explorer.open("truncate?expected_atoms=200")
    _, _, density, *sweeps = explorer.run_commands(tmp_path)
    responses = [json.loads(line) for sweep in sweeps for line in sweep.splitlines()]
    rows = [row for response in responses for row in [response["diagnostics"], *response["alternatives"]]]

    def get_column(method, name):
        return [row[name] for row in rows if row["method"] == method]

    def get_curves(title):
        return {trace["name"]: trace["y"] for trace in explorer.get_traces(title)}

    assert get_curves("Missing mass") == {
        "Rounds": get_column("rounds", "missing_fraction"),
        "Ranked": get_column("ranked", "missing_fraction"),
        "Stick breaking": get_column("stick_breaking", "missing_fraction"),
    }
    assert get_curves("Error in the variance")["Finite"] == get_column("finite", "missing_variance")
    assert get_curves("Exact risk and its bound")["Rounds, exact"] == get_column("rounds", "risk")
    assert get_curves("Exact risk and its bound")["Rounds, bound"] == get_column("rounds", "risk_bound")
    density = json.loads(density)
    assert get_curves("Lévy density") == {"Exact": density["exact"], "Rounds": density["approximate"]}
    assert parse_column(explorer.download_rows("Missing mass"), "expected_atoms") == [
        row["expected_atoms"] for row in rows
    ]

    explorer.select_option("Method", "Stick breaking")
    assert list(get_curves("Lévy density")) == ["Exact"]
    explorer.select_option("Method", "Ranked").select_option("Truncate by", "Number of atoms").expect_result()
    explorer.type("Discount", "0.4").select_option("Kind", "Gamma process")
    assert list(get_curves("Error in the variance")) == ["Rounds", "Ranked"]


def test_kernel(explorer, tmp_path):
    explorer.open("kernel?covariates=11&shape=exponential&decay=4")
    sample, moments, features = explorer.fetch_responses(tmp_path)
    [draw], [matrix] = sample["draws"], features["draws"]

    heaviest = draw["weights"].index(max(draw["weights"]))
    assert explorer.get_traces("Local weights")[-1]["y"] == [row[heaviest] for row in draw["local_weights"]]
    assert explorer.get_traces("Local mass")[0]["y"] == pytest.approx(draw["local_mass"], abs=1e-4)
    assert explorer.get_traces("Correlation")[0]["z"] == moments["regions"][0]["local"]["correlation"]
    [picture] = explorer.get_traces("Feature matrix")
    assert [sum(row) for row in picture["z"]] == [matrix["row"].count(row) for row in range(11)]
    rows = zip(picture["y"], picture["z"], strict=True)
    drawn = {(y, x) for y, row in rows for x, present in zip(picture["x"], row, strict=True) if present}
    assert {(float(row["covariate"]), int(row["feature"])) for row in explorer.download_rows("Feature matrix")} == drawn
    assert len(explorer.download_rows("Correlation")) == 11 * 11


def test_an_empty_download_has_its_header(explorer):
    explorer.open("kernel?mass=1e-9&covariates=3&expected_atoms=1e-8").expect_result()
    assert explorer.download("Feature matrix").path().read_text() == "covariate,feature,center\n"
    assert explorer.download("Local weights").path().read_text() == "covariate,atom,weight,center,local_weight\n"


def test_draw_reports_the_limit_on_rounds(explorer):
    card = explorer.open("draw?concentration=1&draws=100").get_card(DIAGNOSTICS_CARD)
    expect(card).to_contain_text("stops at the limit of 1e15 rounds")
    explorer.type("Expected atoms", "100")
    expect(card.locator(".warning")).to_have_count(0)
