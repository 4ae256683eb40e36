"""A person at the cockpit."""

import re
from contextlib import contextmanager

HOSTILE_NAME = "<img src=x onerror=alert(1)>.py"
TOKEN = "-".join(["a", "token", "for", "tests"])


@contextmanager
def visiting(page, url, width=1280, scheme="light"):
    """A visit fails if the page logs an error, opens an alert or asks another server."""
    visit = Visit(page, url)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    for event, listener in visit.listeners.items():
        page.on(event, listener)
    try:
        yield visit
        assert visit.complaints == []
    finally:
        for event, listener in visit.listeners.items():
            page.remove_listener(event, listener)
        page.goto("about:blank")


class Visit:
    def __init__(self, page, url):
        self.page = page
        self.url = url
        self.complaints = []
        # Chromium logs every answer with an error status, so a test names those that it provokes.
        self.expected_statuses = set()
        self.answer = page.get_by_role("region", name="Result")
        self.listeners = {
            "console": self._on_console,
            "pageerror": lambda error: self.complaints.append(error.stack),
            "dialog": self._on_dialog,
            "request": self._on_request,
        }

    def _on_console(self, message):
        status = re.search(r"responded with a status of (\d+)", message.text)
        is_expected = status and int(status[1]) in self.expected_statuses
        if message.type in ("error", "warning") and not is_expected:
            self.complaints.append(message.text)

    def _on_dialog(self, dialog):
        self.complaints.append(f"an alert: {dialog.message}")
        dialog.dismiss()

    def _on_request(self, request):
        if not request.url.startswith((self.url, "data:")):
            self.complaints.append(f"a request to {request.url}")

    def go(self, path):
        self.page.goto(self.url + path)

    def open(self, capability):
        self.go(f"/#/capabilities/{capability}")
        self.page.get_by_role("heading", name=capability, exact=True).wait_for()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def field(self, name):
        return self.page.get_by_label(name, exact=True)

    def more_fields(self):
        self.page.get_by_text("More fields").click()

    def run(self):
        """The JSON that the server gave the page."""
        with self.page.expect_response(re.compile("/api/")) as answered:
            self.press("Run")
        return answered.value.json()

    def fact(self, label):
        term = self.page.get_by_text(label, exact=True)
        return self.page.locator(".facts > div").filter(has=term).locator("dd")

    def snippet(self, tab):
        self.page.get_by_role("tab", name=tab).click()
        return self.page.locator(".calls pre").text_content()
