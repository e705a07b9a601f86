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
CLIPBOARD = {"permissions": ["clipboard-read", "clipboard-write"]}
# Only a failing test waits this long, so the limit leaves room for a busy machine.
PATIENCE_MS = 180_000
# On a TPU v5p FSDP needs 2,550 tokens a chip. Over 512 chips, 2M clears that and 1M does not.
CLEARS, FALLS_SHORT = re.compile("is compute-bound"), re.compile("is communication-bound")

# Sections take their true height only near the screen, so one scroll may miss.
SCROLL_TO = """async (element) => { for (let i = 0; i < 3; i++) {
  element.scrollIntoView({block: "center"});
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
} }"""
FONTS_ARE_IN = """!document.documentElement.matches(".awaiting-fonts")
  && [...document.fonts].every((face) => face.status !== "loading")"""
# The page redraws a figure once it is on the screen, and fetches late code for a block that is near it.
_IS_CURRENT = """(everyFigure) => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const isWithin = (reach, element) => {
    if (!element.checkVisibility({contentVisibilityAuto: true})) return false;
    const {top, bottom} = element.getBoundingClientRect();
    return bottom > -reach && top < innerHeight + reach;
  };
  const blockOf = (element) =>
    element.closest("main > section > :not([data-when], [data-unless]), main > section, body");
  return !document.querySelector("[aria-busy=true]")
    && !all("[data-outdated]").some((figure) => everyFigure || isWithin(0, figure))
    && !all("[data-postponed]").some((element) => isWithin(innerHeight / 2 - 1, blockOf(element)));
}"""
_NOTE_THE_CONFIRMATION = """(button) => {
  button.hasConfirmed = false;
  const note = () => { button.hasConfirmed ||= button.textContent === "Copied"; };
  new MutationObserver(note).observe(button, {childList: true});
}"""


class _Server(ThreadingHTTPServer):
    # A connection that overflows the queue is tried again only a second later.
    request_queue_size = 128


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
    server = _Server(("127.0.0.1", 0), partial(handler, directory=str(folder)))
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}/"
    finally:
        server.shutdown()
        server.server_close()


def held(page, pattern):
    """Keeps these downloads waiting, until the function returned is called."""
    waiting, released = [], []
    page.route(pattern, lambda route: route.continue_() if released else waiting.append(route))

    def release():
        released.append(True)
        for route in waiting:
            route.continue_()

    return release


def never_giving_up(page):
    """Stops the watchdogs of the documents to come, so that a slow test is not taken for a dead line."""
    page.add_init_script("self.setInterval = () => 0")


def held_runtime(reader):
    never_giving_up(reader.page)
    return held(reader.page, RUNTIME)


def stop_clock(page):
    """From now on, time passes in the page only by `page.clock.run_for`."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)


@contextmanager
def confirmed_copy(button):
    """Waits for a press of the button to copy. It says so too briefly for a poll to be sure of seeing it."""
    handle = button.element_handle()
    handle.evaluate(_NOTE_THE_CONFIRMATION)
    yield
    handle.owner_frame().wait_for_function("(button) => button.hasConfirmed", arg=handle)


class Reader:
    def __init__(self, page):
        self.page = page
        self._errors, self._expected = [], []
        page.on("pageerror", lambda error: self._errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self._errors.append(message.text))

    def expects_error(self, words):
        """Excuses the console errors with these words, whenever they arrive."""
        self._expected.append(words)

    @property
    def errors(self):
        return [error for error in self._errors if not any(words in error for words in self._expected)]

    def ready(self):
        """Waits for the engine. A frame's is idle at first, even if it is about to start."""
        self.page.wait_for_selector("html:is([data-engine=ready], [data-engine=failed])", state="attached")
        assert self.page.locator("[data-engine=failed] #sw-status").all_text_contents() == []
        self.page.wait_for_function(f"() => {FONTS_ARE_IN}")
        return self

    def settle(self, figures=False):
        """Waits until the screen shows the answer to all input; with `figures`, the distant ones too."""
        self.page.wait_for_function(f"(figures) => {FONTS_ARE_IN} && ({_IS_CURRENT})(figures)", arg=figures)

    def visit(self, fragment, figures=False):
        """Opens a link in the page that is already running, which saves starting Python again."""
        self.page.evaluate(
            "hash => { history.pushState({shardwise: true}, '', '#' + hash);"
            " dispatchEvent(new PopStateEvent('popstate', {state: history.state})); }",
            fragment,
        )
        self.settle(figures)

    def start_afresh(self, fragment=""):
        """Leaves a shared page none of the last test's popovers, pointer, focus, state or scrolling."""
        self.page.keyboard.press("Escape")
        self.page.mouse.move(0, 0)
        self.page.evaluate("() => { document.activeElement.blur(); scrollTo(0, 0); }")
        self.visit(fragment)
        return self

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
        """Scrolls to it, and waits for the redrawing that this starts, which may move it."""
        locator.evaluate(SCROLL_TO)
        self.settle()

    def type(self, name, text, within="body"):
        control = self.control(name, within)
        self.bring(control)
        control.click()
        self.page.keyboard.type(text) if text else self.page.keyboard.press("Backspace")
        self.page.keyboard.press("Enter")

    def drag(self, locator, dx, dy=0):
        self.bring(locator)
        locator.hover()
        box = locator.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + dx, y + dy, steps=6)
        self.page.mouse.up()

    def fragment(self):
        return self.page.evaluate("location.hash")

    def copied_by(self, button):
        with confirmed_copy(button):
            button.click()
        return self.clipboard()

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")
