"""The weight of the chapter, how soon it can be read on a slow line, and whether it moves as it comes alive.

    python benchmarks/page_load.py [--mbit 10]

The server gzips as a static host does, and Chromium's cache is empty. The first view is everything that the
page asks for except the runtime. Layout shift is the browser's own score, summed over the whole load, and
from the moment that the fonts are in until the engine has taken over.
"""

import argparse
import json
import sys
from pathlib import Path
from urllib.parse import urlsplit

from harness import DESKTOP, WATCH_LIVE, GzipHandler, built_site, gzipped, launch, report, serving, throttle
from playwright.sync_api import Browser, sync_playwright

from shardwise_site.paths import OFFLINE_FILE

FIRST_VIEW_KB, TOTAL_MB, OFFLINE_MB = 300, 4.1, 9
MOST_SHIFT = 0.02
PHONE = {"width": 360, "height": 740}

WATCH = """
self.shifts = [];
new PerformanceObserver((list) => shifts.push(...list.getEntries())).observe({ type: "layout-shift" });
addEventListener("DOMContentLoaded", () => document.fonts.ready.then(() => requestAnimationFrame(() =>
  requestAnimationFrame(() => { self.fontsAt = performance.now(); }))));
"""
RESULT = """() => ({
  readable: performance.getEntriesByName("first-contentful-paint")[0].startTime / 1000,
  live: liveAt / 1000,
  shift: shifts.filter((one) => one.startTime > fontsAt).reduce((sum, one) => sum + one.value, 0),
  allShift: shifts.reduce((sum, one) => sum + one.value, 0),
})"""


def load(browser: Browser, folder: Path, site: str, viewport: dict[str, int], mbit: float) -> list[bool]:
    page = browser.new_page(viewport=viewport, service_workers="block")
    throttle(page, mbit)
    asked: set[str] = set()
    page.on("request", lambda request: asked.add(request.url))
    page.add_init_script(WATCH_LIVE + WATCH)
    page.goto(f"{site}index.html", wait_until="commit")
    page.wait_for_function("self.liveAt && performance.now() > liveAt + 1500", timeout=180_000, polling=250)

    sizes = {
        path: len(gzipped(folder / path))
        for path in (urlsplit(url).path[1:] for url in asked if url.startswith(site))
    }
    runtime = {script["url"] for script in json.loads(page.text_content("#sw-data") or "")["scripts"]}
    first_view = sum(size for path, size in sizes.items() if path not in runtime)
    result = page.evaluate(RESULT)
    print(f"{viewport['width']} px at {mbit:g} Mbit/s: readable in {result['readable']:.2f} s, ", end="")
    print(f"live in {result['live']:.1f} s")
    return [
        report("  first view", first_view / 1e3, FIRST_VIEW_KB, "kB"),
        report("  in all", sum(sizes.values()) / 1e6, TOTAL_MB, "MB"),
        report("  layout shift as the engine takes over", result["shift"], 0, ""),
        report("  layout shift over the whole load", result["allShift"], MOST_SHIFT, ""),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mbit", type=float, default=10)
    mbit = parser.parse_args().mbit
    with built_site() as folder, serving(folder, GzipHandler) as site, sync_playwright() as playwright:
        for path in folder.rglob("*.*"):
            gzipped(path)  # A host has these ready.
        browser = launch(playwright)
        met = [met for viewport in (DESKTOP, PHONE) for met in load(browser, folder, site, viewport, mbit)]
        met.append(report(OFFLINE_FILE, (folder / OFFLINE_FILE).stat().st_size / 1e6, OFFLINE_MB, "MB"))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
