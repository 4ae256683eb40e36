"""Firefox, driven by its own Marionette protocol. Playwright drives only a patched build of it."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

_PATIENCE_SECONDS = 60
_PREFERENCES = {
    "marionette.port": 0,
    "app.update.disabledForTesting": True,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
}


@contextmanager
def firefox_in(profile, program):
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            with socket.create_connection(("127.0.0.1", _port(profile)), 120) as connection:
                yield Firefox(connection.makefile("rwb"))
        finally:
            process.terminate()


def _port(profile):
    file, deadline = profile / "MarionetteActivePort", time.monotonic() + _PATIENCE_SECONDS
    while not (file.exists() and file.read_text()):
        assert time.monotonic() < deadline, "Firefox did not start"
        time.sleep(0.05)
    return int(file.read_text())


class Firefox:
    """A search for an element waits for it to appear."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.ask("NewSession", timeouts={"implicit": _PATIENCE_SECONDS * 1000})

    def ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, answer = self._receive()
        assert error is None, f"{command} {parameters}: {error['message']}"
        return answer.get("value") if isinstance(answer, dict) else answer

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)) not in (b":", b""):
            length += byte
        return json.loads(self._stream.read(int(length)))

    def find(self, selector):
        """By XPath if the selector starts with a slash, and by CSS otherwise."""
        using = "xpath" if selector.startswith("/") else "css selector"
        (id,) = self.ask("FindElement", using=using, value=selector).values()
        return id

    def go(self, url):
        self.ask("Navigate", url=url)

    def click(self, selector):
        self.ask("ElementClick", id=self.find(selector))

    def type(self, selector, text):
        id = self.find(selector)
        self.ask("ElementClear", id=id)
        self.ask("ElementSendKeys", id=id, text=text)

    def text(self, selector):
        return self.ask("GetElementText", id=self.find(selector))
