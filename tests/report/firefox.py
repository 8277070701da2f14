"""Drive an unpatched Firefox through WebDriver BiDi, with the part of Playwright's interface that tests use.

Playwright's own BiDi client sends commands that Firefox ESR does not implement.
"""

import json
import subprocess
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from websockets.sync.client import connect

_TIMEOUT_SECONDS = 120
_KEY_CODES = {"Tab": "\ue004", "Enter": "\ue006", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}
_PREFERENCES = {
    "browser.sessionhistory.max_total_viewers": 0,  # Back reloads the page, as in Playwright's Chromium.
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.push.connection.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
}


@contextmanager
def launch_firefox(executable):
    """Yield a headless Firefox with a temporary profile and background networking off."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = [
            f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in _PREFERENCES.items()
        ]
        Path(profile, "user.js").write_text("\n".join(lines))
        command = [executable, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                url = _wait_for_server_url(Path(profile, "WebDriverBiDiServer.json"))
                with connect(url, proxy=None, max_size=None, open_timeout=_TIMEOUT_SECONDS) as socket:
                    yield Firefox(socket)
            finally:
                process.terminate()


def _wait_for_server_url(path):
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not (path.exists() and path.stat().st_size):
        assert time.monotonic() < deadline, f"Firefox did not write {path.name}"
        time.sleep(0.1)
    return "ws://{ws_host}:{ws_port}/session".format_map(json.loads(path.read_text()))


class Firefox:
    """A BiDi session."""

    def __init__(self, socket):
        self._socket, self._command_ids, self._page = socket, count(), None
        self.send("session.new", capabilities={})

    def send(self, method, **parameters):
        """Return the command's result, and pass the events that precede it to the open page."""
        self._socket.send(json.dumps({"id": next(self._command_ids), "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(_TIMEOUT_SECONDS)))["type"] == "event":
            self._page.dispatch_event(message["params"])
        assert message["type"] == "success", message
        return message["result"]

    @contextmanager
    def new_page(self, viewport):
        context = self.send("browsingContext.create", type="tab")["context"]
        self._page = FirefoxPage(self, context)
        self.send("browsingContext.setViewport", context=context, viewport=viewport)
        self.send(
            "session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"], contexts=[context]
        )
        try:
            yield self._page
        finally:
            self.send("browsingContext.close", context=context)


class FirefoxPage:
    """A tab. Uncaught exceptions arrive as "console" events of type "error"."""

    def __init__(self, browser, context):
        self._browser, self._context, self._handlers = browser, context, {}
        self.keyboard = SimpleNamespace(press=lambda key: self._type(_KEY_CODES[key]), type=self._type)

    def on(self, event, handler):
        self._handlers[event] = handler

    def dispatch_event(self, event):
        if "request" in event:
            self._handlers["request"](SimpleNamespace(url=event["request"]["url"]))
        else:
            self._handlers["console"](SimpleNamespace(type=event["level"], text=event["text"]))

    def add_init_script(self, script):
        self._browser.send(
            "script.addPreloadScript", functionDeclaration=f"() => {{ {script} }}", contexts=[self._context]
        )

    def goto(self, url):
        self._browser.send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def go_back(self):
        self._browser.send("browsingContext.traverseHistory", context=self._context, delta=-1)

    def evaluate(self, function, argument=None):
        """Return the JSON value of the JavaScript `function`, called with `argument`."""
        response = self._browser.send(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await ({function})({json.dumps(argument)}) ?? null))()",
            target={"context": self._context},
            awaitPromise=True,
        )
        assert response["type"] == "success", response
        return json.loads(response["result"]["value"])

    def _type(self, text):
        actions = [{"type": action, "value": key} for key in text for action in ("keyDown", "keyUp")]
        source = {"type": "key", "id": "keyboard", "actions": actions}
        self._browser.send("input.performActions", context=self._context, actions=[source])
