"""Tests of focus, file and clipboard handling, which differ in Firefox."""

import csv
import shutil

import pytest

from tests.support.server import wait_until
from tests.system.explorer.firefox import BACKSPACE, ENTER, run_firefox
from tests.system.explorer.page import EXAMPLES, PLOTS, SOURCE_CARD

pytestmark = pytest.mark.slow

FILE = "//input[@id='field-table']"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("firefox")


@pytest.fixture(scope="module")
def firefox(directory, server):
    path = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("Firefox is not installed.")
    with run_firefox(path, directory) as instance:
        instance.send("Navigate", url=server.url)
        yield instance


def wait_for_card(firefox, title, text=""):
    """Wait for an up-to-date card that contains `text`."""
    firefox.find(f'//*[@aria-busy="false"]/section[@aria-label="{title}"][contains(., "{text}")]')


def navigate(firefox, fragment):
    firefox.evaluate(f"location.hash = '{fragment}'")


def replace_text(firefox, name, text):
    firefox.type(f"//input[@id='field-{name}']", 8 * BACKSPACE + text)
    assert firefox.evaluate(f"document.querySelector('#field-{name}').value") == text.removesuffix(ENTER)


def click_button(firefox, text):
    firefox.click(f'//button[contains(., "{text}") or @aria-label="{text}"]')


def test_download_and_copy_commit_pending_input(firefox, directory):
    navigate(firefox, "truncate?goal=rounds")
    wait_for_card(firefox, "Truncation diagnostics", "first 100 rounds")
    replace_text(firefox, "rounds", "10,000")
    click_button(firefox, "Download CSV: Truncation diagnostics")
    saved = directory / "diagnostics.csv"
    [row] = csv.DictReader(wait_until(lambda: saved.exists() and saved.read_text()).splitlines())
    assert row["rounds"] == "10000"

    firefox.click("//summary[contains(., 'curl')]")
    replace_text(firefox, "rounds", "77")
    click_button(firefox, "Copy: Truncation diagnostics")
    firefox.find("//button[.='Copied']")
    assert '"rounds":77' in firefox.evaluate("navigator.clipboard.readText()")

    replace_text(firefox, "mass", f"0{ENTER}")
    wait_for_card(firefox, "No result", "above 0")
    assert firefox.evaluate("document.querySelectorAll('.download:not([hidden]), pre').length") == 0


def test_settings_are_stored_per_file(firefox):
    navigate(firefox, "forecast")
    wait_for_card(firefox, "Start with a table")
    firefox.type(FILE, str(PLOTS))
    click_button(firefox, "One per row")
    wait_for_card(firefox, SOURCE_CARD, "30 (one per row)")

    firefox.send("Refresh")
    wait_for_card(firefox, SOURCE_CARD, "counts in the link")
    assert firefox.evaluate("document.querySelector('#field-layout').disabled")
    firefox.type(FILE, str(PLOTS))
    wait_for_card(firefox, SOURCE_CARD, "30 (one per row)")
    firefox.type(FILE, str(EXAMPLES / "moor.csv"))
    wait_for_card(firefox, "Where are the observations?", "east")


@pytest.mark.parametrize(
    ("fragment", "title"),
    [
        ("draw?draws=100", "Total mass"),
        ("kernel?covariates=5", "Feature matrix"),
        ("occurrence?table=simulated", "Occurrence probability"),
        ("survival?table=simulated", "Survival curves"),
        ("wear?table=simulated", "Degradation paths"),
    ],
)
def test_other_views_render_charts(firefox, fragment, title):
    navigate(firefox, fragment)
    wait_for_card(firefox, title)
    firefox.find(f"//section[@aria-label='{title}']//*[@class='main-svg']")
