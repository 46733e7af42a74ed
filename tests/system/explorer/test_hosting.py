"""The explorer and the API page under a root path and with a key."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from tests.system.explorer.page import API_KEY, PLOTS, ROOT_PATH


def test_the_page_may_run_only_its_own_scripts(client):
    policy = client.get("/").headers["content-security-policy"]
    assert "default-src 'self';" in policy
    assert "script-src" not in policy
    assert client.get("/assets/main.js").headers["content-type"].startswith("text/javascript")
    assert client.get("/assets/missing.js").status_code == 404


def test_root_path_redirects_to_trailing_slash(protected_server):
    response = httpx.get(protected_server.url + ROOT_PATH, follow_redirects=True)
    assert (response.status_code, response.url.path) == (200, f"{ROOT_PATH}/")


@pytest.mark.slow
def test_api_key_is_prompted_for_and_never_displayed(connect_explorer, protected_server):
    explorer = connect_explorer(protected_server.url + ROOT_PATH, statuses=[401, 422])
    page = explorer.page
    page.goto(f"{explorer.url}#kernel?covariates=5")
    key = page.get_by_label("API key", exact=True)
    expect(key).to_be_focused()
    page.keyboard.press("Escape")
    expect(explorer.status).to_contain_text("needs an API key")
    page.get_by_role("button", name="Try again").click()
    key.fill("wrong")
    key.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    key.fill(API_KEY)
    explorer.run_and_wait(key.press, "Enter")
    sample, *_ = explorer.fetch_responses(PLOTS.parent, LEVY_API_KEY=API_KEY)
    assert explorer.get_traces("Local mass")[0]["y"] == pytest.approx(sample["draws"][0]["local_mass"], abs=1e-4)

    explorer.reload().open_view("Forecast").upload(PLOTS).click("One per row")
    tally, response = explorer.fetch_responses(PLOTS.parent, LEVY_API_KEY=API_KEY)
    assert response["seen"] == len(tally["data"]["labels"])
    assert page.get_by_role("link", name="API reference").evaluate("link => link.href") == f"{explorer.url}/docs"
    assert "worth" not in page.url + page.content()


def execute_operation(page, route, fill=lambda block: None):
    block = page.locator(".opblock", has=page.locator(f'[data-path="/v1/{route}"]'))
    block.locator(".opblock-summary-control").click()
    block.locator("button", has_text="Try it out").click()
    fill(block)
    block.locator("button", has_text="Execute").click()
    response = block.locator(".live-responses-table tbody")
    expect(response.locator(".response-col_status")).to_be_visible()
    body = response.locator("pre").first.inner_text()
    assert response.locator(".response-col_status").inner_text() == "200", body
    return json.loads(body)


def fill_in_table(form):
    form.locator("input[type=file]").set_input_files(PLOTS)
    form.locator('[data-property-name="layout"] select').select_option("observations_in_rows")


@pytest.mark.slow
@pytest.mark.parametrize("is_protected", [False, True], ids=["plain", "key and root path"])
def test_try_it_out(connect_explorer, server, protected_server, is_protected):
    explorer = connect_explorer(protected_server.url + ROOT_PATH if is_protected else server.url)
    page = explorer.page
    page.goto(f"{explorer.url}/docs")
    if is_protected:
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".modal-ux input").fill(API_KEY)
        page.locator(".modal-ux .authorize").click()
        page.locator(".modal-ux .btn-done").click()

    assert execute_operation(page, "sample")["draws"][0]["total_mass"] > 0
    assert execute_operation(page, "tally", fill_in_table)["data"]["observations"] == 30
    assert page.get_by_role("link", name="explorer").evaluate("link => link.href") == f"{explorer.url}/"
