"""On a slow line, how soon the first drag is answered, against how soon the engine is live.

    python benchmarks/first_drag.py [--mbit 10] [--runs 3]

The server gzips as a static host does, and Chromium's cache is empty. As soon as the page's script has run,
the mouse drags the opening's batch from 2M to 4M. Both times run from the navigation. The first ends in the
first frame that shows the new tokens per chip, not greyed.
"""

import argparse
import statistics
import sys

from harness import DESKTOP, WATCH_LIVE, GzipHandler, built_site, gzipped, launch, report, serving, throttle
from playwright.sync_api import Browser, sync_playwright

TARGET_RATIO = 0.3
THREE_STOPS_PX = 30

WATCH_ANSWER = """
const look = () => {
  const tokens = document.querySelector('[data-out="mixed.tokens"]');
  const chips = document.querySelector('[data-out="mixed.chips"]');
  const batch = tokens?.dataset.value * chips?.dataset.value;
  const answered = batch === 4e6 && getComputedStyle(tokens).opacity === "1";
  if (answered) self.answeredAt = performance.now();
  else requestAnimationFrame(look);
};
look();
"""


def answered_and_live_s(browser: Browser, site: str, mbit: float) -> list[float]:
    with browser.new_page(viewport=DESKTOP, service_workers="block") as page:
        throttle(page, mbit)
        page.add_init_script(WATCH_LIVE + WATCH_ANSWER)
        page.wait_for_timeout(1000)  # The tab's own start is not part of any figure.
        page.goto(f"{site}index.html", wait_until="domcontentloaded")
        box = page.locator('main .scrub[data-var="B"]').first.bounding_box()
        assert box
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + THREE_STOPS_PX, y, steps=3)
        page.mouse.up()
        page.wait_for_function("self.liveAt && self.answeredAt", timeout=180_000, polling=250)
        return [milliseconds / 1000 for milliseconds in page.evaluate("[answeredAt, liveAt]")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mbit", type=float, default=10)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with built_site() as folder, serving(folder, GzipHandler) as site, sync_playwright() as playwright:
        for path in folder.rglob("*.*"):
            gzipped(path)  # A host has these ready.
        browser = launch(playwright)
        runs = [answered_and_live_s(browser, site, options.mbit) for _ in range(options.runs)]
    answered_s, live_s = map(statistics.median, zip(*runs, strict=True))
    print(f"at {options.mbit:g} Mbit/s, medians: answered in {answered_s:.2f} s, live in {live_s:.2f} s")
    return int(not report("first drag answered, over live", answered_s / live_s, TARGET_RATIO, ""))


if __name__ == "__main__":
    sys.exit(main())
