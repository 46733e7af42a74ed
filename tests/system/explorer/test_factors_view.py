import numpy as np
import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import SOURCE_CARD, parse_column

pytestmark = pytest.mark.slow

KNOWN_FACTORS_FIELD = "Known factors in a second file"


@pytest.fixture
def write_matrix(write_table):
    def write(name, labels, matrix, row_prefix="row "):
        rows = [(f"{row_prefix}{index}", *values) for index, values in enumerate(matrix)]
        return write_table(name, ",".join(["name", *labels]), rows)

    return write


def test_simulated_counts_are_charted_and_switches_send_no_request(explorer):
    page = explorer.open("factors").click("Mutation counts").page
    expect(explorer.get_card("Summary")).to_contain_text("4 factors describe the counts of 96 features in 48 obs")
    loadings = explorer.download_rows("Loadings")
    # The first panel has a trace for each class of substitutions.
    first_panel = [value for trace in explorer.get_traces("Loadings")[:6] for value in trace["y"]]
    assert first_panel == [float(value) for value in list(loadings[0].values())[1:]]
    assert np.sum([trace["y"] for trace in explorer.get_traces("Scores")], axis=0) == pytest.approx(1)

    page.route("**/v1/factorization", lambda route: route.abort())
    explorer.click("Top features").click("Table order")
    explorer.run_and_wait(page.get_by_role("button", name="Counts", exact=True).click).expect_result()
    assert explorer.get_traces("Scores")[1]["y"] == parse_column(explorer.download_rows("Scores"), "factor_1")
    page.unroute_all()
    expect(explorer.reload().page.get_by_role("button", pressed=True)).to_have_text(
        ["Top features", "Table order", "Counts"]
    )
    assert "Factor 3" in explorer.download("Loadings", "SVG").path().read_text("utf-8")


def test_completed_table_keeps_observed_entries_and_loadings_are_standardized(explorer):
    explorer.open("factors").click("Measurements with missing entries")
    original, completed = explorer.download_rows(SOURCE_CARD), explorer.download_rows("Completed table")
    imputed = {
        (row["observation"], row["feature"]): row["estimate"] for row in explorer.download_rows("Imputed entries")
    }
    labels = list(original[0])[1:]
    assert [[row[label] for label in labels] for row in completed] == [
        [row[label] or imputed[row["run"], label] for label in labels] for row in original
    ]
    expect(explorer.get_card("Summary")).to_contain_text(f"{len(imputed)} entries")

    scales = [np.std([float(row[label]) for row in original if row[label]]) for label in labels]
    loadings = np.array([float(value) for value in list(explorer.download_rows("Loadings")[0].values())[1:]])
    assert loadings.min() < 0 < loadings.max()
    assert explorer.get_traces("Loadings")[0]["y"] == pytest.approx(loadings / scales)


def test_truncation_is_a_warning_with_a_button(explorer, write_matrix):
    matrix = np.random.default_rng(0).poisson(np.tile([[60, 30, 1, 1], [1, 1, 40, 50]], (6, 1)))
    explorer.open("factors").upload(write_matrix("two.csv", ["fir", "elm", "oak", "yew"], matrix)).click("One per row")
    explorer.type("Maximum factors", "1")
    expect(explorer.get_card("Summary").locator(".warning")).to_contain_text("“Maximum factors”")
    explorer.click("Allow up to 64 factors")
    expect(explorer.get_card("Summary")).to_contain_text("2 factors describe")
    assert explorer.get_rows("Stability and usage")[0][3] == "Stability"


def test_blank_counts_can_be_zeros_and_counts_have_no_covariates(explorer, write_matrix):
    matrix = [[30 + row, "" if row == 2 else 12, 5 + row % 3, row] for row in range(8)]
    explorer.open("factors").upload(write_matrix("blank.csv", ["fir", "elm", "oak", "yew"], matrix)).click(
        "One per row"
    )
    assert explorer.get_rows("Imputed entries")[1][:2] == ["row 2", "elm"]
    explorer.click("Read blank and NA cells as 0").expect_result()
    expect(explorer.get_card("Imputed entries")).to_have_count(0)
    explorer.select_option("Covariates", "yew").click("Remove the covariates").expect_result()


def test_independent_features_have_no_factor_and_no_chart(explorer, write_matrix):
    matrix = np.random.default_rng(0).normal(size=(40, 5)).round(3)
    explorer.open("factors").upload(write_matrix("noise.csv", list("abcde"), matrix)).click("One per row")
    expect(explorer.get_card("Summary")).to_contain_text("No factor was found")
    expect(explorer.page.locator(".chart:visible")).to_have_count(0)


def test_known_factors_of_a_large_table_are_paged_binned_and_named_as_text(explorer, write_matrix, tmp_path):
    factor_count, feature_count, row_count = 7, 308, 301
    labels = [f"<i>species</i> {index}" for index in range(feature_count)]
    loadings = np.kron(np.eye(factor_count), np.arange(44, 0, -1) / 990)
    # The factors are in descending order of their share.
    scores = np.tile(np.diag(np.arange(factor_count, 0, -1) * 200), (row_count // factor_count, 1))
    counts_path = write_matrix("large.csv", labels, np.random.default_rng(0).poisson(scores @ loadings))
    explorer.open("factors").upload(counts_path)
    explorer.upload(write_matrix("known.csv", labels, loadings, "<b>F"), KNOWN_FACTORS_FIELD).click("One per row")
    expect(explorer.get_card("Summary")).to_contain_text("All 7 known factors are used")
    expect(explorer.get_card("Scores")).to_contain_text("the mean of 3 adjacent observations")
    assert len(explorer.get_traces("Scores")[0]["y"]) == 101
    assert len(explorer.download_rows("Scores")) == row_count

    explorer.run_and_wait(explorer.page.get_by_role("button", name="<b>F6", exact=True).click)
    chart = explorer.get_card("Loadings").locator(".chart")
    expect(chart.locator(".annotation")).to_contain_text(["<b>F6"])
    expect(chart).to_contain_text("<i>species</i> 264")
    [response] = explorer.expand_details().fetch_responses(tmp_path)
    assert response["factors"][6]["name"] == "<b>F6"

    explorer.reload().upload(counts_path)
    expect(explorer.get_card("Choose the second file again")).to_be_visible()
