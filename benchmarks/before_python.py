"""What the chapter does with input while Python has not started: which is answered, and which is kept.

    python benchmarks/before_python.py [--mbit 10]

The runtime never arrives. Each run of input is made on a new page, with an empty cache. It counts as answered
when the opening is no longer greyed, and the time runs from the last input. It counts as kept when the
address and every link to the planner hold it as soon as that input has ended.
"""

import argparse
import re
import sys
from collections.abc import Mapping
from urllib.parse import parse_qsl, urlsplit

from harness import DESKTOP, GzipHandler, built_site, launch, report, serving, throttle
from playwright.sync_api import Browser, Page, sync_playwright

RUNTIME = re.compile(r"/assets/(engine|pyodide|stdlib|wasm)-\d+\.")
MODEL, CHIP, BATCH = {"model": "deepseek-v3"}, {"hardware": "h100"}, {"B": "2500000"}
# The input, and the state that it leads to. The batch goes up by one stop.
RUNS = {
    "the batch": (["B"], BATCH),
    "a model, then the batch": (["model", "B"], MODEL | BATCH),
    "a chip, then the batch": (["hardware", "B"], CHIP | BATCH),
    "a model and a chip": (["model", "hardware"], MODEL | CHIP),
    "the batch, then Reset": (["B", "reset"], {}),
    "a model, a chip and the batch, then Reset": (["model", "hardware", "B", "reset"], MODEL | CHIP),
}
WATCH_INPUT = """
for (const type of ["change", "keydown", "click"])
  addEventListener(type, (event) => { self.inputAt = event.timeStamp; }, true);
"""
ANSWERED_MS = """async () => {
  while (document.querySelector("html[data-stale], main > section:first-of-type [data-stale]")) {
    if (performance.now() - inputAt > 5000) return null;
    await new Promise(requestAnimationFrame);
  }
  return performance.now() - inputAt;
}"""
ADDRESSES = """[location, ...document.querySelectorAll('a[href^="planner.html"]')].map(({href}) => href)"""


def _enter(page: Page, name: str) -> None:
    if name == "reset":
        page.click("#sw-reset")
    elif name == "B":
        page.press('.bar [data-var="B"]', "ArrowUp")
    else:
        page.select_option(f'.bar [data-var="{name}"]', (MODEL | CHIP)[name])


def _holds(address: str, state: Mapping[str, str]) -> bool:
    return state.items() <= dict(parse_qsl(urlsplit(address).fragment)).items()


def answered_ms_and_kept(browser: Browser, site: str, mbit: float, run: str) -> tuple[float | None, bool]:
    inputs, state = RUNS[run]
    with browser.new_page(viewport=DESKTOP, service_workers="block") as page:
        throttle(page, mbit)
        page.route(RUNTIME, lambda route: None)
        page.add_init_script(WATCH_INPUT)
        page.goto(f"{site}index.html", wait_until="domcontentloaded")
        for name in inputs:
            _enter(page, name)
        here, *links = page.evaluate(ADDRESSES)
        is_here = dict(parse_qsl(urlsplit(here).fragment)) == state
        return page.evaluate(ANSWERED_MS), is_here and all(_holds(link, state) for link in links)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mbit", type=float, default=10)
    mbit = parser.parse_args().mbit
    with built_site() as folder, serving(folder, GzipHandler) as site, sync_playwright() as playwright:
        browser = launch(playwright)
        results = {run: answered_ms_and_kept(browser, site, mbit, run) for run in RUNS}
    for run, (answered_ms, kept) in results.items():
        answer = "not answered" if answered_ms is None else f"answered in {answered_ms:.0f} ms"
        print(f"{run:44} {answer}, and {'kept' if kept else 'not kept'}")
    met = [
        report("runs that are not answered", sum(ms is None for ms, _ in results.values()), 0, ""),
        report("runs that are not kept", sum(not kept for _, kept in results.values()), 0, ""),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
