"""WebKit, which is Safari's engine, on the virtual screen and under its own WebDriver."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tests.desk import Desk
from tests.online.scripted import request

DRIVER = "WebKitWebDriver"
_PATIENCE_SECONDS = 90


def _eventually(attempt: Callable[[], Any]) -> Any:
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < give_up:
        with suppress(ConnectionRefusedError):  # the driver is still starting
            if outcome := attempt():
                return outcome
        time.sleep(0.05)
    raise TimeoutError("WebKit did not get there.")


class WebKit:
    def __init__(self, desk: Desk, port: int) -> None:
        self._desk, self._port, self._path = desk, port, "/session"
        session = _eventually(lambda: self._send("", capabilities={}))
        self._path += f"/{session['sessionId']}"

    def goto(self, url: str) -> None:
        self._send("/url", url=url)
        self._desk.focus_dialog()

    def evaluate(self, expression: str) -> Any:
        return self._send("/execute/sync", script=f"return {expression}", args=[])

    def awaits(self, *states: str) -> str:
        """Until the player waits for one of these. Gives which."""
        waits = "document.body.dataset.waits"
        return str(_eventually(lambda: self.evaluate(f"{list(states)}.find(s => s === {waits})")))

    def press(self, key: str) -> None:
        """As on a real keyboard, by X's name for the key."""
        self.evaluate("delete document.body.dataset.waits")
        self._desk.key(key)

    def click(self, selector: str) -> None:
        self.evaluate("delete document.body.dataset.waits")
        [element] = self._send("/element", using="css selector", value=selector).values()
        self._send(f"/element/{element}/click")

    def _send(self, command: str, **content: Any) -> Any:
        status, reply = request(self._port, self._path + command, json.dumps(content).encode())
        assert status == 200, reply
        return json.loads(reply)["value"]


@contextmanager
def webkit(desk: Desk) -> Iterator[WebKit]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # The virtual screen has no graphics card, and no desktop with services to ask.
    plain = {"WEBKIT_DISABLE_COMPOSITING_MODE": "1", "NO_AT_BRIDGE": "1"}
    with subprocess.Popen(
        [DRIVER, f"--port={port}"],
        env=os.environ | desk.environment | plain,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as driver:
        try:
            yield WebKit(desk, port)
        finally:
            os.killpg(driver.pid, signal.SIGKILL)
