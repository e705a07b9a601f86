"""Whether xz earns its place: the time to a live chapter with the runtime in xz, and with all of it in gzip.

    python benchmarks/packing.py [--runs 5]

xz is fewer bytes and more work. It stays only while the start is faster at 10 Mbit/s, and no more than 0.3 s
slower on loopback. The two sites take turns, each time in a new browser, and the server gzips as a host does.
"""

import argparse
import statistics
import sys
from contextlib import ExitStack
from unittest.mock import patch

from harness import DESKTOP, WATCH_LIVE, GzipHandler, built_site, gzipped, launch, report, serving, throttle
from playwright.sync_api import Playwright, sync_playwright

from shardwise_site.runtime import payload

MOST_SLOWER_S = {10: 0, None: 0.3}  # by the line's Mbit/s


def live_s(playwright: Playwright, site: str, mbit: float | None) -> float:
    with launch(playwright) as browser:
        page = browser.new_page(viewport=DESKTOP, service_workers="block")
        if mbit:
            throttle(page, mbit)
        page.add_init_script(WATCH_LIVE)
        page.wait_for_timeout(1000)  # The browser's own start is not part of any figure.
        page.goto(f"{site}index.html", wait_until="commit")
        page.wait_for_function("self.liveAt", timeout=180_000, polling=250)
        return float(page.evaluate("liveAt")) / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    runs, met = parser.parse_args().runs, []
    with ExitStack() as stack:
        folders = [stack.enter_context(built_site())]
        with patch.object(payload, "xz", payload.gzip):
            folders.append(stack.enter_context(built_site()))
        for path in (path for folder in folders for path in folder.rglob("*.*")):
            gzipped(path)  # A host has these ready.
        sites = [stack.enter_context(serving(folder, GzipHandler)) for folder in folders]
        playwright = stack.enter_context(sync_playwright())
        for mbit, most_s in MOST_SLOWER_S.items():
            pairs = [[live_s(playwright, site, mbit) for site in sites] for _ in range(runs)]
            xz_s, gzip_s = map(statistics.median, zip(*pairs, strict=True))
            line = f"at {mbit} Mbit/s" if mbit else "on loopback"
            print(f"{line}, medians: live in {xz_s:.2f} s with xz, and {gzip_s:.2f} s with gzip")
            slower_s = statistics.median(with_xz - with_gzip for with_xz, with_gzip in pairs)
            met.append(report(f"  xz's extra time {line}", slower_s, most_s, "s"))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
