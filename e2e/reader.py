"""Drives a live page as a reader would, and serves folders on loopback."""

import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

DESKTOP = {"viewport": {"width": 1440, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
BROKEN = re.compile(r"\b(nan|NaN|inf|Infinity(?! Fabric)|undefined|null|None|Traceback)\b")
RUNTIME = re.compile(r"/assets/(engine|pyodide|stdlib|wasm)-\d+\.")
START_MS = 90_000
# On a TPU v5p FSDP needs 2,550 tokens a chip. Over 512 chips, 2M clears that and 1M does not.
CLEARS, FALLS_SHORT = re.compile("is compute-bound"), re.compile("is communication-bound")


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def with_header(name, value):
    """A request handler that adds one header to every response."""

    class Handler(QuietHandler):
        def end_headers(self):
            self.send_header(name, value)
            super().end_headers()

    return Handler


@contextmanager
def serving(folder, handler=QuietHandler):
    """Yields the folder's address, with its closing slash."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=str(folder)))
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}/"
    finally:
        server.shutdown()
        server.server_close()


def held_runtime(reader):
    """Keeps the runtime's downloads waiting, until the function returned is called."""
    held, released = [], []
    reader.page.route(RUNTIME, lambda route: route.continue_() if released else held.append(route))

    def release():
        released.append(True)
        for route in held:
            route.continue_()

    return release


class Reader:
    def __init__(self, page):
        self.page = page
        self.errors = []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))

    def ready(self):
        self.page.wait_for_selector("html:not([data-engine=loading])", state="attached", timeout=START_MS)
        status = self.page.locator("#sw-status").text_content()
        assert self.page.locator("html").get_attribute("data-engine") == "ready", status
        return self

    def settle(self, figures=False):
        """Waits until all input is answered; with `figures`, until the distant ones are redrawn too."""
        self.page.wait_for_function(
            "figures => !document.querySelector('[aria-busy=true]' + (figures ? ',[data-outdated]' : ''))",
            arg=figures,
        )

    def visit(self, fragment, figures=False):
        """Opens a link in the page that is already running, which saves starting Python again."""
        self.page.evaluate(
            "hash => { history.pushState({shardwise: true}, '', '#' + hash);"
            " dispatchEvent(new PopStateEvent('popstate', {state: history.state})); }",
            fragment,
        )
        self.settle(figures)

    def control(self, name, within="body"):
        return self.page.locator(f'{within} [data-var="{name}"]').locator("visible=true").first

    def out(self, expression):
        return self.page.locator(f'[data-out="{expression}"]').first

    def shows(self, expression, text):
        expect(self.out(expression)).to_have_text(text)

    def figure(self, name):
        """The figure, scrolled into view and current."""
        figure = self.page.locator(f'figure[data-figure="{name}"]').first
        self.bring(figure)
        expect(figure).not_to_have_attribute("data-outdated", "")
        return figure

    def in_figure(self, name, selector):
        return self.figure(name).locator(selector).locator("visible=true")

    def drawing(self, name):
        return self.in_figure(name, ".drawing > svg")

    def bring(self, locator):
        """Sections take their true height only near the screen, so one scroll may miss."""
        locator.evaluate(
            """async element => { for (let i = 0; i < 3; i++) {
                element.scrollIntoView({block: 'center'});
                await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
            } }"""
        )

    def type(self, name, text, within="body"):
        control = self.control(name, within)
        self.bring(control)
        control.click()
        self.page.keyboard.type(text) if text else self.page.keyboard.press("Backspace")
        self.page.keyboard.press("Enter")

    def drag(self, locator, dx, dy=0):
        self.bring(locator)
        box = locator.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + dx, y + dy, steps=6)
        self.page.mouse.up()

    def fragment(self):
        return self.page.evaluate("location.hash")
