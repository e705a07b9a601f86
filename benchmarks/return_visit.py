"""Time from navigation to a live page on a return visit, against a first visit.

    python benchmarks/return_visit.py [--runs 5] [--page index.html]

Both are from loopback. Each run has a new browser profile. The first visit lasts a few seconds past the
engine's start; then the browser is closed, so that the return finds only what is on the disk.
"""

import argparse
import statistics
import sys
import tempfile

from harness import DESKTOP, WATCH_LIVE, built_site, chromium_path, report, serving
from playwright.sync_api import Playwright, sync_playwright

TARGET_RATIO = 0.5
STAY_MS = 3000


def visit_s(playwright: Playwright, profile: str, url: str) -> float:
    with playwright.chromium.launch_persistent_context(
        profile, executable_path=chromium_path(), viewport=DESKTOP
    ) as browser:
        page = browser.new_page()
        page.add_init_script(WATCH_LIVE)
        page.wait_for_timeout(1500)  # The browser's own start is not part of any figure.
        page.goto(url, wait_until="commit")
        page.wait_for_function("self.liveAt", timeout=90_000, polling=250)
        page.wait_for_timeout(STAY_MS)
        return float(page.evaluate("liveAt")) / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--page", default="index.html")
    options = parser.parse_args()
    times_s: dict[str, list[float]] = {"first": [], "return": []}
    with built_site() as folder, serving(folder) as site, sync_playwright() as playwright:
        for _ in range(options.runs):
            with tempfile.TemporaryDirectory() as profile:
                for taken in times_s.values():
                    taken.append(visit_s(playwright, profile, site + options.page))
    medians_s = {name: statistics.median(taken) for name, taken in times_s.items()}
    for name, taken in times_s.items():
        print(f"{name:8} median {medians_s[name]:.2f} s  ({min(taken):.2f} to {max(taken):.2f})")
    return int(not report("return over first", medians_s["return"] / medians_s["first"], TARGET_RATIO, ""))


if __name__ == "__main__":
    sys.exit(main())
