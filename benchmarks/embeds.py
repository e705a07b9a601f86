"""What six embeds on one page download, on a first visit and on a second.

    python benchmarks/embeds.py

The host page is on another port, and holds six sandboxed frames, each with a state to compute, and embed.js.
The server compresses nothing and lets assets be cached for ever. Each frame is scrolled to in turn, until its
engine runs. The server counts what it sends.
"""

import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness import DESKTOP, QuietHandler, built_site, launch, report, serving
from playwright.sync_api import Page, expect, sync_playwright

FIGURES = ("meter-dp", "meter-fsdp", "meter-tp", "meter-ep", "board", "ring")

asked: Counter[str] = Counter()


class CountingHandler(QuietHandler):
    def end_headers(self) -> None:
        asked[self.path.partition("?")[0].removeprefix("/")] += 1
        is_asset = self.path.startswith("/assets/")
        self.send_header("Cache-Control", "max-age=31536000, immutable" if is_asset else "no-store")
        super().end_headers()


def host_page(site: str) -> str:
    snippets = (
        f'<iframe data-shardwise src="{site}embed/{name}.html#B=4M" sandbox="allow-scripts" loading="lazy" '
        f'width="100%" height="300"></iframe><script src="{site}embed.js"></script>'
        for name in FIGURES
    )
    return "<!doctype html>" + '<div style="height: 600px"></div>'.join(snippets)


def scroll_past_all(page: Page, address: str) -> None:
    page.goto("about:blank")
    asked.clear()
    page.goto(address)
    for frame in page.locator("iframe").all():
        frame.scroll_into_view_if_needed()
        expect(frame.content_frame.locator("html")).to_have_attribute("data-engine", "ready", timeout=90_000)


def runtime_of(frame: Path) -> list[str]:
    (manifest,) = re.findall(r'id="sw-data">(.*?)</script>', frame.read_text(encoding="utf-8"))
    return [script["url"].removeprefix("../") for script in json.loads(manifest)["scripts"]]


def main() -> int:
    with (
        built_site() as folder,
        tempfile.TemporaryDirectory() as blog,
        serving(folder, CountingHandler) as site,
        serving(Path(blog)) as address,
        sync_playwright() as playwright,
    ):
        Path(blog, "index.html").write_text(host_page(site), encoding="utf-8")
        runtime = runtime_of(folder / "embed" / f"{FIGURES[0]}.html")
        page = launch(playwright).new_page(viewport=DESKTOP)
        met = []
        for visit, target in (("first", 1), ("second", 0)):
            scroll_past_all(page, address)
            sent = sum(count * (folder / path).stat().st_size for path, count in asked.items())
            print(f"{visit} visit: {sent / 1e6:.1f} MB in all")
            met.append(report("  downloads of the runtime", max(asked[path] for path in runtime), target, ""))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
