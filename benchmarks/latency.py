"""Time from a key press or a drag step to the painted result, at every section of the chapter.

    python benchmarks/latency.py [--steps 24] [--link 'model=deepseek-v3&hardware=h100']

At each section the page is scrolled to its first figure, and the batch, which most of the page depends on,
is stepped up and down: half the steps by key, half by pointer. A key is held for 40 ms after its result,
and the next comes 40 ms later. The clock starts at the input event's own
time stamp. It stops after the frame that holds the engine's answer, so it includes the wait for that frame.
"""

import argparse
import statistics
import sys
from collections.abc import Iterator
from itertools import pairwise

from harness import built_site, launch, open_live, report, serving
from playwright.sync_api import Page, sync_playwright

MEDIAN_MS, P95_MS = 25, 50
PIXELS_PER_STOP = 10

STOPWATCH = """() => {
  let start = 0;
  for (const type of ["keydown", "pointerrawupdate", "pointermove"])
    addEventListener(type, (event) => { start = event.timeStamp; }, true);
  window.arm = () => {
    window.painted = new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (document.body.hasAttribute("aria-busy")) return;
        observer.disconnect();
        const afterPaint = new MessageChannel();
        afterPaint.port1.onmessage = () => resolve(performance.now() - start);
        requestAnimationFrame(() => afterPaint.port2.postMessage(0));
      });
      observer.observe(document.body, { attributeFilter: ["aria-busy"] });
    });
  };
}"""
SHOW = """async (section) => {
  for (let i = 0; i < 3; i++) {
    const figure = [...section.querySelectorAll("figure")].find((one) => !one.closest("[hidden]"));
    (figure ?? section).scrollIntoView({ block: figure ? "center" : "start" });
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  }
}"""


def levels_of(steps: int) -> list[int]:
    """Stops above the start: up six, and down again."""
    return [6 - abs(6 - step % 12) for step in range(steps + 1)]


def _inputs(page: Page, steps: int) -> Iterator[None]:
    """Yields before each input, and makes it when resumed."""
    batch, levels = page.locator('.bar [data-var="B"]'), levels_of(steps // 2)
    batch.focus()
    for before, after in pairwise(levels):
        yield
        key = "ArrowUp" if after > before else "ArrowDown"
        page.keyboard.down(key)
        page.evaluate("painted.then(() => new Promise((done) => setTimeout(done, 40)))")
        page.keyboard.up(key)
        page.wait_for_timeout(40)
    box = batch.bounding_box()
    assert box
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    for level in levels[1:]:
        yield
        page.mouse.move(x + level * PIXELS_PER_STOP, y)
    page.mouse.up()


def measure(page: Page, steps: int) -> list[float]:
    inputs, times_ms = _inputs(page, steps), []
    next(inputs)
    for _ in range(steps // 2 * 2):
        page.evaluate("arm()")
        next(inputs, None)
        times_ms.append(page.evaluate("painted"))
    return times_ms


def p95(values: list[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=24, help="at each section; a multiple of 24")
    parser.add_argument("--link", default="", help="the state, as in the page's address")
    args = parser.parse_args()
    times_ms: dict[str, list[float]] = {}
    with built_site() as folder, serving(folder) as site, sync_playwright() as playwright:
        page = open_live(launch(playwright), f"{site}#{args.link}")
        page.evaluate(STOPWATCH)
        for section in page.locator("main > section").all():
            section.evaluate(SHOW)
            page.wait_for_function("!document.querySelector('[data-outdated]')")
            name = section.evaluate("section => section.querySelector('h2')?.id ?? 'opening'")
            taken = times_ms[name] = measure(page, args.steps)
            print(f"{name:22} median {statistics.median(taken):5.1f} ms   95th {p95(taken):5.1f} ms")
    everything = [time for taken in times_ms.values() for time in taken]
    met = [
        report("median", statistics.median(everything), MEDIAN_MS, "ms"),
        report("95th percentile", p95(everything), P95_MS, "ms"),
        report("slowest section's median", max(map(statistics.median, times_ms.values())), MEDIAN_MS, "ms"),
        report("slowest section's 95th percentile", max(map(p95, times_ms.values())), P95_MS, "ms"),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
