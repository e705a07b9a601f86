"""What the benchmarks share: the built site, a server on loopback, and a browser."""

import gzip
import runpy
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Browser, Page, Playwright

from shardwise_site.output.builder import build
from shardwise_site.paths import CHAPTER
from shardwise_site.training import training_site

ROOT = Path(__file__).resolve().parents[1]
DESKTOP = {"width": 1440, "height": 900}
LATENCY_MS = 40
WATCH_LIVE = """
new MutationObserver(() => {
  if (document.documentElement.dataset.engine === "ready") self.liveAt ??= performance.now();
}).observe(document, { subtree: true, attributeFilter: ["data-engine"] });
"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@cache
def gzipped(path: Path) -> bytes:
    return gzip.compress(path.read_bytes(), compresslevel=6)


class GzipHandler(QuietHandler):
    """Compresses as a static host does."""

    def do_GET(self) -> None:
        path = Path(self.translate_path(self.path))
        if not path.is_file():
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", self.guess_type(path))
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(gzipped(path))))
        self.end_headers()
        self.wfile.write(gzipped(path))
        return None


@contextmanager
def serving(folder: Path, handler: type[QuietHandler] = QuietHandler) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def built_site() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for note in build(CHAPTER, training_site, Path(folder)):
            print(note)
        yield Path(folder)


def chromium_path() -> str | None:
    found: str | None = runpy.run_path(str(ROOT / "tools" / "chromium.py"))["find_chromium"]()
    return found


def launch(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(executable_path=chromium_path())


def throttle(page: Page, mbit: float) -> None:
    rate = mbit * 1e6 / 8
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    network.send(
        "Network.emulateNetworkConditions",
        {"offline": False, "latency": LATENCY_MS, "downloadThroughput": rate, "uploadThroughput": rate},
    )


def open_live(browser: Browser, url: str) -> Page:
    page = browser.new_page(viewport=DESKTOP, service_workers="block")
    page.goto(url)
    page.wait_for_selector("html[data-engine=ready]", state="attached", timeout=90_000)
    return page


def report(what: str, value: float, target: float, unit: str) -> bool:
    """Prints a figure beside its target, and returns whether it meets it."""
    met = value <= target
    print(f"{what:44} {value:8.3g} {unit:3} (at most {target:g}){'' if met else '  MISSED'}")
    return met
