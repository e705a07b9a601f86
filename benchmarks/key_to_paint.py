"""Time from a key press to the painted result, with the presses spread over the frame.

    python benchmarks/key_to_paint.py [--presses 48] [--sections 0 4 8 12 16] [--site FOLDER ...]

latency.py presses a key a fixed time after a frame, so its presses all meet the same wait for the next one.
Here each press is later in the frame than the last. The batch in the bar goes up six stops and down again.
The clock runs from the event's own time stamp to the end of the frame that holds the answer, and its parts
are printed too. Sites that were built before, such as another version's, are measured in turn.
"""

import argparse
import statistics
import sys
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

from harness import built_site, launch, open_live, report, serving
from latency import SHOW, levels_of
from playwright.sync_api import Page, sync_playwright

TARGET_MS = 13
FRAME_MS = 1000 / 60
HOLD_MS, PAUSE_MS = 40, 80
PARTS = ("until the page is patched", "wait for a frame", "layout and paint")

STOPWATCH = """() => {
  let marks = [], finish;
  addEventListener("keydown", (event) => {
    marks = [event.timeStamp];
    window.painted = new Promise((resolve) => { finish = resolve; });
  }, true);
  // The body is busy from the input until the engine's answer is in the page.
  new MutationObserver(() => {
    if (marks.length !== 1 || document.body.hasAttribute("aria-busy")) return;
    marks.push(performance.now());
    const afterPaint = new MessageChannel();
    afterPaint.port1.onmessage = () => finish([...marks, performance.now()]);
    requestAnimationFrame(() => {
      marks.push(performance.now());
      afterPaint.port2.postMessage(0);
    });
  }).observe(document.body, { attributeFilter: ["aria-busy"] });
}"""


def measure(page: Page, presses: int) -> list[list[float]]:
    """The time of each part of each press."""
    page.locator('.bar [data-var="B"]').focus()
    times_ms = []
    for press, (before, after) in enumerate(pairwise(levels_of(presses))):
        key = "ArrowUp" if after > before else "ArrowDown"
        page.keyboard.down(key)
        marks = page.evaluate("painted")
        times_ms.append([end - start for start, end in pairwise(marks)])
        page.wait_for_timeout(HOLD_MS)
        page.keyboard.up(key)
        # Steps of the golden ratio fill the frame evenly, however many there are.
        page.wait_for_timeout(PAUSE_MS + FRAME_MS * (press * 0.618 % 1))
    return times_ms


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--presses", type=int, default=48, help="at each section; a multiple of 12")
    parser.add_argument("--sections", type=int, nargs="+", default=[0, 4, 8, 12, 16])
    parser.add_argument("--site", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    with ExitStack() as stack:
        folders = options.site or [stack.enter_context(built_site())]
        browser = launch(stack.enter_context(sync_playwright()))
        pages = {folder: open_live(browser, stack.enter_context(serving(folder))) for folder in folders}
        times_ms: dict[Path, list[list[float]]] = {folder: [] for folder in folders}
        for page in pages.values():
            page.evaluate(STOPWATCH)
        for section in options.sections:
            for folder, page in pages.items():
                page.locator("main > section").nth(section).evaluate(SHOW)
                page.wait_for_function("!document.querySelector('[data-outdated]')")
                times_ms[folder] += measure(page, options.presses)
    met = []
    for folder, presses in times_ms.items():
        parts = zip(PARTS, map(statistics.median, zip(*presses, strict=True)), strict=True)
        print(f"{folder}, medians: {', '.join(f'{part} {ms:.1f} ms' for part, ms in parts)}")
        met.append(
            report("key press to paint, median", statistics.median(map(sum, presses)), TARGET_MS, "ms")
        )
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
