import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.server import run_server
from tests.system.explorer.page import API_KEY, RENDER_COUNTER_SCRIPT, ROOT_PATH, Explorer

# An upper bound that only prevents a failing test from hanging.
TIMEOUT_MS = int(os.environ.get("LEVY_TEST_BROWSER_TIMEOUT_MS", "60000"))
BROWSERS = ["chromium", "chromium-browser", "google-chrome"]


@pytest.fixture(scope="session")
def browser_path():
    names = [chosen] if (chosen := os.environ.get("LEVY_TEST_BROWSER")) else BROWSERS
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        abort = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        abort("No browser. Put chromium on PATH, or name one in LEVY_TEST_BROWSER.")
    return path


# Playwright holds an event loop while it is open, so it must not outlive a module: other tests start their own.
@pytest.fixture(scope="module")
def page(browser_path):
    """One tab for a module's tests: opening a window costs more than most of them do."""
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path, args=["--disable-gpu", "--disable-quic"])
        tab = browser.new_page()
        tab.set_default_timeout(TIMEOUT_MS)
        tab.add_init_script(RENDER_COUNTER_SCRIPT)
        yield tab


@pytest.fixture(scope="session")
def protected_server():
    with run_server("--root-path", ROOT_PATH, api_key=API_KEY) as instance:
        yield instance


@pytest.fixture
def connect_explorer(page, server):
    """Return a function that connects the tab to a server.

    The test fails on a console error, or on a request that leaves the server's URL.
    """
    errors, listeners = [], {}

    def connect(url, *, statuses=()):
        """`statuses` are the expected HTTP error statuses, which Chromium logs as errors."""

        def check_message(message):
            status = re.match(r"Failed to load resource: .* status of (\d+)", message.text)
            if message.type == "error" and not (status and int(status[1]) in statuses):
                errors.append(message.text)

        def check_request(request):
            if not f"{request.url.removeprefix('blob:')}/".startswith((f"{url}/", "data:")):
                errors.append(request.url)

        listeners.update(console=check_message, request=check_request, pageerror=lambda error: errors.append(error))
        for event, listener in listeners.items():
            page.on(event, listener)
        return Explorer(page, url)

    page.set_viewport_size({"width": 1280, "height": 720})
    yield connect
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.unroute_all(behavior="ignoreErrors")
    page.evaluate("location.host && sessionStorage.clear()")
    if page.url.startswith(f"{server.url}/#"):
        Explorer(page, server.url).open("start?left")
    assert errors == []


@pytest.fixture
def explorer(connect_explorer, server):
    return connect_explorer(server.url)


@pytest.fixture
def explorer_allowing_422(connect_explorer, server):
    return connect_explorer(server.url, statuses=[422])


@pytest.fixture
def write_file(tmp_path):
    def write(name, text):
        (path := tmp_path / name).write_text(text)
        return path

    return write


@pytest.fixture
def write_table(write_file):
    def write(name, header, rows):
        return write_file(name, "\n".join([header, *(",".join(map(str, row)) for row in rows), ""]))

    return write
