"""The page's layout: chart widths and downloads, collapsed parts, and what a phone shows."""

from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import EXAMPLES

pytestmark = pytest.mark.slow

SVG_TEXT = "{http://www.w3.org/2000/svg}text"


def test_chart_has_the_width_and_the_commands_are_collapsed(explorer):
    page = explorer.open("survival").page
    simulate_button = page.get_by_role("button", name="Simulate a table")
    initial_width = simulate_button.bounding_box()["width"]
    explorer.click("Simulate a table")
    assert simulate_button.bounding_box()["width"] < 0.6 * initial_width
    chart = explorer.get_card("Survival curves").locator(".main-svg").first
    assert chart.bounding_box()["width"] > 0.9 * page.locator("#results").bounding_box()["width"]
    expect(page.locator("pre")).to_be_hidden()
    page.get_by_text("Reproduce with curl").click()
    expect(page.locator("pre")).to_contain_text("curl")
    expect(page.locator("pre")).to_be_visible()


def test_saved_images_keep_names_as_text(explorer, write_table):
    names = ["<script>x</script>", "&amp; &lt; &x; <br>", "<a href='/x'>é</a>", "tab\x0bform"]
    rows = [[index + 1, 1, names[index % 4], index % 5 + 60.5] for index in range(24)]
    explorer.open("survival").upload(write_table("names.csv", "time,event,arm,<i>x</i>", rows)).click("Compare by")
    explorer.select_option("Covariates", "<i>x</i>")
    # XML cannot contain a control character.
    expected_labels = {"Survival curves": {*names[:3], "tab form"}, "Forest plot": {"<i>x</i>"}}
    for title, labels in expected_labels.items():
        image = ElementTree.parse(explorer.download(title, "SVG").path())
        assert labels <= {"".join(node.itertext()) for node in image.iter(SVG_TEXT)}
        assert not {node.tag.rpartition("}")[2] for node in image.iter()} & {"script", "a", "i"}

    download = explorer.download("Survival curves", "PNG")
    content = download.path().read_bytes()
    assert download.suggested_filename == "survival-curves.png"
    assert (content[1:4], int.from_bytes(content[16:20])) == (b"PNG", 1800)


def test_phone_shows_the_result_after_a_file_is_chosen(explorer):
    explorer.page.set_viewport_size({"width": 390, "height": 660})
    explorer.open("survival?table=simulated")
    explorer.page.get_by_role("button", name="Settings").click()
    explorer.get_field("Interval level").scroll_into_view_if_needed()
    explorer.upload(EXAMPLES / "trial.csv")
    expect(explorer.page.get_by_role("button", name="weeks")).to_be_in_viewport()
    explorer.click("weeks").click("relapsed")
    expect(explorer.page.locator(".value").first).to_be_in_viewport(ratio=1)


def test_phone_expands_the_settings_for_an_error(explorer):
    explorer.page.set_viewport_size({"width": 390, "height": 660})
    explorer.open("draw?mass=-1").expect_field_error("Mass", "above 0")
