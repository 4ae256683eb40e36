"""One sign-in for every page of a tab, in a browser whose back/forward cache is on."""

from contextlib import suppress

import pytest

from .visiting import TOKEN, visiting

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

COUNT_REVIVALS = """addEventListener("pageshow", (event) => {
    if (event.persisted) sessionStorage.revivals = Number(sessionStorage.revivals ?? 0) + 1;
})"""


@pytest.fixture
def visit(browser_with_page_cache, guarded):
    with browser_with_page_cache.new_page() as page, visiting(page, guarded) as started:
        page.add_init_script(COUNT_REVIVALS)
        started.expected_statuses = {401}
        started.go("/#/capabilities/shop.echo")
        started.field("Token").fill(TOKEN)
        started.press("Sign in")
        started.press("plain")
        assert started.run()["name"] == "Ada"
        page.get_by_role("link", name="API docs").click()
        expect(page.locator(".info")).to_contain_text("OAS 3.1")
        yield started


def go_back(visit, steps):
    """Playwright loses sight of a revived page, so the browser is asked what that page holds."""
    browser = visit.page.context.new_cdp_session(visit.page)

    def evaluate(expression):
        return browser.send("Runtime.evaluate", {"expression": expression})["result"].get("value")

    evaluate(f"setTimeout(() => history.go({-steps}))")
    return evaluate


def until(visit, evaluate, condition):
    for _ in range(300):
        # While one document replaces another, there is none to ask.
        with suppress(playwright.Error):
            if evaluate(condition):
                return
        visit.page.wait_for_timeout(100)
    pytest.fail(f"never true: {condition}\n{evaluate('document.body.innerText')}")


ASKS_FOR_A_TOKEN = "sessionStorage.revivals == 1 && !!document.querySelector('.sign-in form')"


@pytest.mark.parametrize(
    ("steps", "address", "width"), [(1, "/docs", 1280), (2, "/#/capabilities/shop.echo", 360)]
)
def test_back_does_not_undo_sign_out(visit, steps, address, width):
    visit.page.set_viewport_size({"width": width, "height": 800})
    visit.page.get_by_role("link", name="Capabilities").click()
    visit.press("Sign out")
    expect(visit.field("Token")).to_be_visible()
    evaluate = go_back(visit, steps)
    until(visit, evaluate, ASKS_FOR_A_TOKEN)
    assert evaluate("location.href") == visit.url + address
    assert "Ada" not in evaluate("document.body.innerText")
    assert "Ada" not in evaluate("JSON.stringify(sessionStorage)")


def test_logout_in_the_api_docs_ends_the_one_sign_in(visit):
    visit.page.locator(".auth-wrapper .authorize.locked").click()
    visit.page.locator(".auth-btn-wrapper").get_by_text("Logout").click()
    expect(visit.field("Token")).to_be_visible()
    until(visit, go_back(visit, 1), ASKS_FOR_A_TOKEN)


def test_the_api_docs_offer_sign_out_too(visit):
    visit.press("Sign out")
    expect(visit.field("Token")).to_be_visible()


def test_while_signed_in_back_finds_the_page_as_it_was(visit):
    evaluate = go_back(visit, 1)
    until(visit, evaluate, "sessionStorage.revivals == 1")
    assert "The call has ended" in evaluate("document.body.textContent")
