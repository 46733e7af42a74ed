"""The explorer's page object, which locates elements by label, card title and visible text."""

import csv
import io
import json
import os
import subprocess
from pathlib import Path

from playwright.sync_api import expect

EXAMPLES = Path(__file__).parents[3] / "examples"
PLOTS = EXAMPLES / "plots.csv"
SOURCE_CARD = "How the table was read"
API_KEY = "a key's $worth"
ROOT_PATH = "/tools/levy"

# Counts completed renders, so that a wait cannot be satisfied by the state before an action.
RENDER_COUNTER_SCRIPT = """
window.renderCount = 0;
new MutationObserver((changes) => (window.renderCount += changes.some(({target}) => target.ariaBusy === "false")))
  .observe(document, {subtree: true, attributeFilter: ["aria-busy"]});
"""


class Explorer:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.status = page.get_by_role("status")

    def load(self, fragment):
        """Load a new document, without any view's stored settings."""
        self.page.goto("about:blank")
        self.page.goto(f"{self.url}/#{fragment}")
        return self.wait_until_idle()

    def open(self, fragment):
        """Navigate within the loaded document, since loading one takes longer than most tests."""
        if not self.page.url.startswith(f"{self.url}/#"):
            return self.load(fragment)
        return self.run_and_wait(self.page.evaluate, "fragment => { location.hash = fragment }", fragment)

    def reload(self):
        self.page.reload()
        return self.wait_until_idle()

    def open_view(self, view):
        return self.run_and_wait(self.page.get_by_role("navigation").get_by_role("link", name=view, exact=True).click)

    def wait_until_idle(self):
        expect(self.page.locator("#results")).to_have_attribute("aria-busy", "false")
        return self

    def run_and_wait(self, action, *arguments):
        """Call `action`, and wait for the render that it triggers."""
        render_count = self.page.evaluate("renderCount")
        action(*arguments)
        self.page.wait_for_function("before => renderCount > before", arg=render_count)
        return self.wait_until_idle()

    def get_field(self, label):
        return self.page.locator("#settings").get_by_label(label, exact=True).locator("visible=true")

    def type(self, label, text):
        self.get_field(label).fill(text)
        return self.run_and_wait(self.get_field(label).press, "Tab")

    def answer(self, text):
        """Type `text` in the question card's input, and submit it."""
        text_box = self.page.locator("#results").get_by_role("textbox")
        text_box.fill(text)
        return self.run_and_wait(text_box.press, "Enter")

    def select_option(self, label, option):
        return self.run_and_wait(self.get_field(label).select_option, option)

    def click(self, name):
        return self.run_and_wait(self.page.get_by_role("button", name=name).first.click)

    def upload(self, path, label="Choose or drop a file"):
        return self.run_and_wait(self.get_field(label).set_input_files, path)

    def drop_file(self, selector, name, text):
        script = "([name, text]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d; }"
        transfer = self.page.evaluate_handle(script, [name, text])
        return self.run_and_wait(self.page.locator(selector).dispatch_event, "drop", {"dataTransfer": transfer})

    def expand_details(self):
        self.page.locator("details").evaluate_all("all => { for (const details of all) details.open = true }")
        return self

    def get_suggestions(self, label):
        return self.get_field(label).locator("option").all_text_contents()[1:-1]

    def get_selected_names(self, label):
        return self.get_field(label).locator("..").locator(".chips button").all_text_contents()

    def expect_result(self):
        assert "up to date" in self.status.text_content(), self.page.locator("#results").inner_text()
        return self

    def expect_field_error(self, label, text):
        field = self.get_field(label)
        expect(field).to_have_attribute("aria-invalid", "true")
        expect(field.locator("..").locator(".field-error")).to_contain_text(text)
        expect(self.status).to_contain_text(text)

    def get_card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def get_card_titles(self):
        return self.page.get_by_role("region").locator("h2").all_text_contents()

    def get_values(self, title):
        """Return the card's headline numbers, with their units."""
        return self.get_card(title).locator(".value").all_text_contents()

    def get_legend(self, title):
        return self.get_card(title).locator(".legendtext").all_text_contents()

    def get_rows(self, title):
        return (
            self.get_card(title).locator("tr").evaluate_all("all => all.map(r => [...r.cells].map(c => c.textContent))")
        )

    def get_traces(self, title):
        return self.get_card(title).locator(".chart").evaluate("chart => chart.data")

    def download(self, title, file_format="CSV"):
        with self.page.expect_download() as pending:
            self.get_card(title).get_by_role("button", name=f"Download {file_format}").click()
        return pending.value

    def download_rows(self, title):
        return list(csv.DictReader(io.StringIO(self.download(title).path().read_text("utf-8"))))

    def save_simulated_table(self, directory):
        download = self.download(SOURCE_CARD)
        download.save_as(directory / download.suggested_filename)
        return self

    def get_commands(self):
        return self.page.locator("pre").all_text_contents()

    def run_commands(self, directory, **variables):
        """Run each displayed command in a shell, and return the outputs."""
        environment = {"PATH": os.environ["PATH"], **variables}
        return [
            subprocess.check_output(["sh"], input=command, cwd=directory, env=environment, encoding="utf-8")
            for command in self.get_commands()
        ]

    def fetch_responses(self, directory, **variables):
        return [json.loads(output) for output in self.run_commands(directory, **variables)]


def parse_column(rows, name):
    return [float(row[name]) for row in rows]
