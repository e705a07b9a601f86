"""Drives WebKitGTK, the engine of Safari, through its WebDriver, on a virtual screen."""

import base64
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

import pytest
from reader import FONTS_ARE_IN, PATIENCE_MS, SCROLL_TO

PATIENCE_S = PATIENCE_MS / 1000
ENTER, RIGHT = "\ue007", "\ue014"


class WebKit:
    def __init__(self, port):
        self._port, self._session = port, ""
        deadline = time.monotonic() + PATIENCE_S
        while not self._session:
            try:
                wanted = {"timeouts": {"script": PATIENCE_MS, "implicit": PATIENCE_MS}}
                self._session = "/" + self.send("", capabilities={"alwaysMatch": wanted})["sessionId"]
            except ConnectionRefusedError:
                assert time.monotonic() < deadline, "the driver never listened"
                time.sleep(0.1)

    def send(self, command, method="POST", **body):
        connection = HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE_S + 30)
        try:
            path = f"/session{self._session}/{command}".rstrip("/")
            connection.request(method, path, json.dumps(body) if method == "POST" else None)
            answer = connection.getresponse()
            value = json.load(answer)["value"]
        finally:
            connection.close()
        assert answer.status == 200, value
        return value

    def open(self, address):
        self.send("url", url="about:blank")
        self.send("url", url=address)

    def run(self, expression):
        """`$` finds an element, and a promise is waited for."""
        script = f"const $ = (selector) => document.querySelector(selector); return {expression};"
        return self.send("execute/sync", script=script, args=[])

    def until(self, expression):
        pause = "await new Promise((done) => setTimeout(done, 50))"
        return self.run(f"(async () => {{ while (!({expression})) {pause}; return {expression}; }})()")

    def until_live(self):
        self.until("['ready', 'failed'].includes($('html').dataset.engine)")
        assert self.run("$('html').dataset.engine") == "ready", self.run("$('.notices').textContent")

    def find(self, selector):
        return self.send("element", using="css selector", value=selector)

    def point(self, selector, drag_px=0):
        """Clicks the element, or drags it."""
        self.until(FONTS_ARE_IN)
        self.run(f"({SCROLL_TO})($({selector!r}))")
        steps = [
            {"type": "pointerMove", "origin": self.find(selector), "x": 0, "y": 0},
            {"type": "pointerDown", "button": 0},
            *([{"type": "pointerMove", "origin": "pointer", "x": drag_px, "y": 0}] if drag_px else []),
            {"type": "pointerUp", "button": 0},
        ]
        self.send("actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def type(self, text):
        steps = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.send("actions", actions=[{"type": "key", "id": "keyboard", "actions": steps}])

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("screenshot", "GET")))


@contextmanager
def webkit(folder):
    """`folder` takes whatever the browser stores."""
    if not (shutil.which("WebKitWebDriver") and shutil.which("xvfb-run")):
        pytest.skip("needs WebKitWebDriver and xvfb-run on PATH")
    # The driver can take a port that is bound but not listening, and the system gives it to no other.
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    reserved.bind(("127.0.0.1", 0))
    port = reserved.getsockname()[1]
    homes = {f"XDG_{kind}_HOME": str(folder) for kind in ("CACHE", "CONFIG", "DATA")}
    command = ["xvfb-run", "-a", "-s", "-screen 0 1500x1100x24", "WebKitWebDriver", f"--port={port}"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        reserved,
        subprocess.Popen(command, env=os.environ | homes, start_new_session=True, **quiet) as process,
    ):
        try:
            browser = WebKit(port)
            yield browser
            with suppress(AssertionError):
                browser.send("", "DELETE")
        finally:
            os.killpg(process.pid, signal.SIGTERM)
