"""Drives an ordinary Firefox over Marionette, its own protocol. Playwright needs a build of its own."""

import json
import socket
import subprocess
from contextlib import contextmanager

from tests.support.server import wait_until

BACKSPACE, ENTER = "\ue003", "\ue007"
_PREFERENCES = {
    "marionette.port": 0,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    # The server is at a loopback address, and nothing else is to be reached.
    "network.dns.disabled": True,
    "dom.events.testing.asyncClipboard": True,
    "focusmanager.testmode": True,
}


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result.get("value", result) if isinstance(result, dict) else result

    def evaluate(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])

    def find(self, xpath):
        [element, *_] = wait_until(lambda: self.send("FindElements", using="xpath", value=xpath))
        [reference] = element.values()
        return reference

    def click(self, xpath):
        self.send("ElementClick", id=self.find(xpath))

    def type(self, xpath, text):
        self.send("ElementSendKeys", id=self.find(xpath), text=text)


@contextmanager
def run_firefox(path, directory):
    """Start Firefox, with downloads saved to `directory`."""
    (profile := directory / "profile").mkdir()
    preferences = _PREFERENCES | {"browser.download.dir": str(directory)}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [path, "--headless", "--marionette", "--no-remote", "--profile", profile]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        port = profile / "MarionetteActivePort"
        address = ("127.0.0.1", int(wait_until(lambda: port.exists() and port.read_text(), 120)))
        with socket.create_connection(address, timeout=120) as connection, connection.makefile("rwb") as stream:
            yield Firefox(stream)
    finally:
        process.terminate()
        process.wait(60)
