"""Links of format 1 (commit c476e4f) and format 2 (3a81b11). They must always open, so never edit them."""

import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import EXAMPLES, SOURCE_CARD

DIAGNOSTICS_CARD = "Truncation diagnostics"
PROCESS_LINKS = {
    "draw?kind=gamma&scale=2&draws=300&method=ranked&goal=threshold&threshold=0.001&seed=2": (
        "70.2 atomsOn average, from keeping every weight above 0.001",
        {"Kind": "gamma", "Scale": "2", "Draws": "300", "Seed": "2"},
    ),
    "draw?goal=tolerance&method=finite_ibp&atom_count=80": (
        "Error in the mean-1.11",
        {"Truncate by": "atom_count", "Number of atoms": "80"},
    ),
    "truncate?goal=risk&risk=0.05&observations=1000": ("the first 974,282 rounds", {"Exact risk": "0.05"}),
    # That release dropped the target here.
    "truncate?goal=risk&risk=0.05&observations=1000&method=stick_breaking": (
        "occurs in 1,000 observations",
        {"Method": "stick_breaking", "Exact risk": "0.05"},
    ),
    "kernel?shape=box&decay=9&covariates=11": ("in 11 observations", {"Shape": "box", "Decay": "9"}),
}
SIMULATED = "forecast?table=simulated&seed=2&level=0.8"
WIDE_TABLE = (
    "forecast?table=myhbjrzx0&counts=30_14x1_5x2_1x3_3x4_4x6_1x7_1x8_2x10_1x12_1x13_2x14_1x15_1x20_1x29_1x30"
    "&more=50&ignore=Fictus+alpha%0AFictus+beta"
)
LONG_TABLE = (
    "forecast?table=myhbjxwm0&layout=long&observation_column=site&feature_column=kind&counts=10_13x1_3x2_1x3_1x4_1x6"
)


@pytest.mark.slow
def test_format_1_process_links(explorer):
    for link, (text, settings) in PROCESS_LINKS.items():
        expect(explorer.open(link).expect_result().get_card(DIAGNOSTICS_CARD)).to_contain_text(text)
        assert {label: explorer.get_field(label).input_value() for label in settings} == settings


def test_format_1_forecast_links(explorer, tmp_path):
    summary = explorer.open(WIDE_TABLE).get_card("Forecast summary")
    expect(summary).to_contain_text("In 50 more observations, beyond the 39 seen")
    [response] = explorer.fetch_responses(tmp_path)
    assert (response["sample_size"], response["seen"]) == (30, 39)
    assert explorer.expand_details().get_selected_names("Columns to ignore") == ["Fictus alpha", "Fictus beta"]

    explorer.open(LONG_TABLE)
    expect(summary).to_contain_text("In 30 more observations, beyond the 19 seen")
    assert explorer.get_selected_names("Observation column") == ["site"]

    expect(explorer.open(SIMULATED).get_card(SOURCE_CARD)).to_contain_text("30 (one per row)")
    expect(summary).to_contain_text("80% interval")


FORMAT_2_FORECAST = "forecast?table=myhbjrzx0&counts=10_3x1_2x2_1x5&totals=2x1_1x2_2x3_1x9&unit=individuals&level=80%25"
FORMAT_2_SURVIVAL = (
    "survival?table=myhbjrzx1&file=o57y4y&columns=31n.rup.17g.obe"
    "&time_column=weeks&event_column=relapsed&group_column=arm&horizon=30"
)
FORMAT_2_WEAR = "wear?table=myhbjrzx2&file=bttld8&columns=l6r.pgy.qz2&limit=3&unit=van+1"
FORMAT_2_OCCURRENCE = (
    "occurrence?table=myhbjrzx3&file=8seaz4&columns=o1u.1rk.aqe.t0q.x7s.2d7.vmw.7ur"
    "&layout=observations_in_rows&covariate_column=east%0Anorth&feature=heather"
)


def test_format_2_forecast_link(explorer):
    summary = explorer.open(FORMAT_2_FORECAST).get_card("Forecast summary")
    expect(summary).to_contain_text("In 57 more individuals, beyond the 6 seen")
    expect(summary).to_contain_text("80% interval")


@pytest.mark.parametrize(
    ("link", "file_name", "expected_text"),
    [
        (FORMAT_2_SURVIVAL, "trial.csv", "restricted mean survival time up to 30 weeks"),
        pytest.param(FORMAT_2_WEAR, "brake_pads.csv", "Remaining life of “van 1”", marks=pytest.mark.slow),
        pytest.param(FORMAT_2_OCCURRENCE, "moor.csv", "Peak probability of “heather”", marks=pytest.mark.slow),
    ],
    ids=["survival", "wear", "occurrence"],
)
def test_format_2_settings_apply_to_their_file(explorer_allowing_422, link, file_name, expected_text):
    explorer = explorer_allowing_422
    expect(explorer.open(link).get_card("Choose the file again")).to_be_visible()
    explorer.upload(EXAMPLES / file_name).expect_result()
    expect(explorer.page.locator("#results")).to_contain_text(expected_text)
