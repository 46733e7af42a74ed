"""The event stream client and the progress bar. A scripted `fetch` controls when each chunk arrives."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

SCRIPTED_FETCH_SCRIPT = """() => {
  const originalFetch = window.fetch;
  window.scripted = undefined;
  window.fetch = async (url, { headers, signal }) => {
    window.fetch = originalFetch;
    const body = new ReadableStream({ start: (controller) => (window.scripted = { controller, headers, signal }) });
    signal.onabort = () => window.scripted.controller.error(signal.reason);
    return new Response(body);
  };
}"""
PROGRESS_EVENT = b'event: progress\ndata: {"stage":"curves","fraction":0.425}\n\n'


@pytest.fixture
def waiting_explorer(explorer):
    """The Survival view, while it waits for the first chunk of its response."""
    page = explorer.open("survival").page
    page.evaluate(SCRIPTED_FETCH_SCRIPT)
    page.evaluate("location.hash = `survival?table=simulated&seed=${renderCount}`")
    page.wait_for_function("() => window.scripted")
    return explorer


def send_bytewise(page, content):
    page.evaluate("bytes => bytes.forEach(byte => scripted.controller.enqueue(Uint8Array.of(byte)))", list(content))


def test_progress_is_shown_and_stop_aborts_the_request(waiting_explorer):
    page = waiting_explorer.page
    assert page.evaluate("scripted.headers.Accept") == "text/event-stream"
    send_bytewise(page, PROGRESS_EVENT)
    expect(page.get_by_role("progressbar", name="Computing the curves")).to_have_attribute("value", "0.425")
    expect(page.locator("#percentage")).to_have_text("42%")
    expect(waiting_explorer.status).not_to_contain_text("%")

    waiting_explorer.click("Stop")
    assert page.evaluate("scripted.signal.aborted")
    expect(page.locator("#percentage")).to_be_hidden()
    waiting_explorer.click("Try again").expect_result()


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ('event: error\ndata: {"status":500,"detail":"Größe"}\n\n'.encode(), "Größe"),
        (b'event: result\ndata: {"groups":[', "The connection closed before the result arrived."),
    ],
    ids=["error event", "truncated result"],
)
def test_stream_without_a_result_is_an_error(waiting_explorer, content, expected_message):
    send_bytewise(waiting_explorer.page, PROGRESS_EVENT + content)
    waiting_explorer.run_and_wait(waiting_explorer.page.evaluate, "scripted.controller.close()")
    expect(waiting_explorer.status).to_have_text(expected_message)
