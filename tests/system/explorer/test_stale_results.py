"""A stale result cannot be downloaded, copied or mistaken for a current one, and no click is lost."""

import re

import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import PLOTS

pytestmark = pytest.mark.slow

DIAGNOSTICS_CARD = "Truncation diagnostics"


def test_download_and_copy_commit_pending_input(explorer):
    page = explorer.open("truncate?goal=risk").page
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    explorer.get_field("Observations").fill("10,000")
    expect(page.locator("#results")).to_have_class("stale")
    [row] = explorer.download_rows(DIAGNOSTICS_CARD)
    assert row["observations"] == "10000"
    expect(explorer.get_card(DIAGNOSTICS_CARD)).to_contain_text(f"{int(row['rounds']):,} rounds")
    expect(explorer.get_card(DIAGNOSTICS_CARD).get_by_role("button")).to_be_focused()

    explorer.get_field("Exact risk").fill("2%")
    explorer.expand_details()
    copy = page.get_by_role("button", name="Copy: Truncation diagnostics")
    copy.click()
    expect(copy).to_have_text("Copied")
    assert '"risk":0.02,' in page.evaluate("navigator.clipboard.readText()")

    explorer.get_field("Mass").fill("11")
    explorer.get_field("Mass").fill("10")
    explorer.wait_until_idle().expect_result()


def test_error_removes_downloads_and_commands(explorer_allowing_422, tmp_path):
    explorer = explorer_allowing_422.open("forecast").upload(PLOTS).click("One per row")
    page, saved = explorer.page, []
    page.once("download", saved.append)
    explorer.get_field("Interval level").fill("95")
    explorer.get_card("Sample coverage").get_by_role("button", name="CSV").click()
    explorer.expect_field_error("Interval level", "below 100%")
    expect(page.get_by_role("region")).to_have_count(1)

    explorer.type("Interval level", "90%").expect_result()
    assert saved == []
    assert "counts=" in page.url
    explorer.expand_details().type("Header row", "999")
    assert "counts=" not in page.url

    (path := tmp_path / "empty.csv").write_text("\n")
    explorer.run_and_wait(page.go_back).expect_result().upload(path).expect_field_error(
        "Choose or drop a file", "no table"
    )
    expect(page.locator("main")).not_to_contain_text(PLOTS.name)
    expect(page.get_by_role("button", name=re.compile("Download|Copy"))).to_have_count(0)


def test_slow_click_survives_a_render(explorer_allowing_422):
    explorer = explorer_allowing_422.open("draw?draws=100&mass=-1")
    explorer.get_field("Mass").fill("3")
    # The error above this button is removed once the new mass is applied, which would move it.
    explorer.run_and_wait(lambda: explorer.page.get_by_role("button", name="Draw again").click(delay=300))
    assert [explorer.get_field(label).input_value() for label in ("Mass", "Seed")] == ["3", "2"]


def test_tabs_keep_their_settings_and_share_the_process(explorer):
    explorer.load("draw?draws=100").get_field("Mass").fill("3")
    explorer.open_view("Truncate").select_option("Kind", "Gamma process")
    expect(explorer.get_field("Mass")).to_have_value("3")
    fragment = explorer.page.url
    explorer.page.get_by_role("link", name="Truncate").click()
    assert explorer.page.url == fragment

    explorer.open_view("Draw")
    assert [explorer.get_field(label).input_value() for label in ("Kind", "Mass", "Draws")] == ["gamma", "3", "100"]
