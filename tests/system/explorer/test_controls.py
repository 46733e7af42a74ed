"""Behavior shared by all views: URL state, errors, progress, keyboard access and narrow viewports."""

import pytest
from playwright.sync_api import expect

from tests.support.server import wait_until

pytestmark = pytest.mark.slow

VIEWS = ["draw", "truncate", "kernel"] + [
    f"{view}?table=simulated" for view in ("forecast", "diversity", "occurrence", "factors", "survival", "wear")
]


def test_reload_and_history_restore_the_chart(explorer):
    page = explorer.open("draw?draws=100").page
    first = explorer.get_traces("Atoms")
    second = explorer.type("Mass", "3").click("Draw again").get_traces("Atoms")
    assert second != first
    page.reload()
    assert explorer.wait_until_idle().get_traces("Atoms") == second

    explorer.run_and_wait(page.get_by_role("link", name="Forecast").click)
    explorer.run_and_wait(page.get_by_role("link", name="Draw").click)
    assert explorer.get_traces("Atoms") == second
    explorer.run_and_wait(page.evaluate, "history.go(-4)")
    expect(explorer.get_field("Mass")).to_have_value("10")
    assert explorer.get_traces("Atoms") == first


def test_validation_error_is_shown_at_its_field(explorer_allowing_422):
    explorer = explorer_allowing_422.open("draw?draws=100&mass=-1&kind=unknown")
    explorer.expect_field_error("Mass", "Give a number above 0.")
    explorer.type("Mass", "ten").expect_field_error("Mass", "Give a number")
    explorer.type("Mass", "1,5").expect_field_error("Mass", "with a point")
    explorer.type("Mass", "5%").expect_field_error("Mass", "no % sign")
    explorer.type("Mass", "2").type("Discount", "1").expect_field_error("Discount", "below 1")
    expect(explorer.get_field("Mass")).not_to_have_attribute("aria-invalid", "true")

    explorer.type("Discount", "0.5").select_option("Method", "Stick breaking").expect_field_error(
        "Method", "needs discount 0"
    )


def test_suggestion_button_applies_the_suggestion(explorer_allowing_422):
    explorer = explorer_allowing_422.open("draw?draws=100&expected_atoms=2")
    explorer.expect_field_error("Expected atoms", "cannot reduce")
    explorer.click("Use the suggestion")
    expect(explorer.get_field("Number of rounds")).to_have_value("1")
    expect(explorer.status).to_contain_text("up to date")


def test_long_run_shows_progress_and_is_cancellable(explorer):
    page = explorer.open("truncate").page
    pending_routes = []

    def is_finite(request):
        return '"finite"' in (request.post_data or "")

    page.route(
        "**/v1/truncation",
        lambda route: pending_routes.append(route) if is_finite(route.request) else route.continue_(),
    )
    explorer.get_field("Mass").fill("4")
    explorer.get_field("Mass").press("Enter")
    expect(explorer.status).to_contain_text("Finite at each")
    # Playwright runs the route's handler only during a Playwright call.
    wait_until(lambda: page.title() and pending_routes)
    pending_routes.pop().continue_()
    page.wait_for_function("() => document.querySelector('progress').position > 0")
    expect(page.get_by_role("progressbar")).to_be_visible()

    # With a discount there are no finite methods, so this request is not intercepted.
    with page.expect_event("requestfailed") as superseded:
        explorer.type("Discount", "0.2")
    assert "ABORTED" in superseded.value.failure
    assert '"discount":0.2' in explorer.get_commands()[0]

    with page.expect_request(is_finite):
        page.go_back()
    expect(explorer.click("Stop").status).to_have_text("Stopped.")
    page.unroute_all(behavior="ignoreErrors")
    expect(explorer.click("Try again").status).to_contain_text("up to date")


def test_request_is_retried_after_503(connect_explorer, server):
    explorer = connect_explorer(server.url, statuses=[502, 503])
    explorer.page.route("**/v1/moments", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"), times=1)
    explorer.page.route("**/v1/moments", lambda route: route.fulfill(status=503, headers={"Retry-After": "0"}), times=1)
    expect(explorer.open("draw?draws=100").status).to_contain_text("502")
    expect(explorer.click("Try again").get_card("Atoms")).to_be_visible()


def test_slider_is_keyboard_accessible(explorer):
    page = explorer.load("draw?draws=100").page
    page.get_by_role("link", name="API reference").focus()
    for _ in range(3):
        page.keyboard.press("Tab")
    expect(explorer.get_field("Mass slider")).to_be_focused()
    for key in ("ArrowRight", "End"):
        explorer.run_and_wait(page.keyboard.press, key)
    expect(explorer.get_field("Mass slider")).to_be_focused()
    expect(explorer.get_field("Mass slider")).to_have_attribute("aria-valuetext", "100")
    assert '"mass":100,' in explorer.get_commands()[0]
    explorer.run_and_wait(page.go_back)
    expect(explorer.get_field("Mass")).to_have_value("10")


def test_every_view_fits_a_phone_and_labels_its_controls(explorer):
    explorer.page.set_viewport_size({"width": 340, "height": 700})
    page = explorer.load("").page
    links = page.get_by_role("navigation").get_by_role("link").all()
    assert page.locator("#results").get_by_role("link").count() == len(links)
    for link in links:
        expect(link).to_be_in_viewport(ratio=1)
    for view in VIEWS:
        explorer.open(view).expect_result()
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        assert page.evaluate("Math.max(...[...document.querySelectorAll('.main-svg')].map(s => s.clientWidth))") < 340
        for plot_area in page.locator(".chart .draglayer > .xy > .nsewdrag").all():
            assert plot_area.bounding_box()["width"] > 100
        controls = page.locator("input, select, textarea")
        assert controls.evaluate_all("all => all.filter(each => !each.labels.length && !each.ariaLabel).length") == 0
