"""Time from a key press or a drag step to the painted result, at every section and figure of the chapter.

    python benchmarks/latency.py [--steps 24] [--link 'model=deepseek-v3&hardware=h100']

The page is scrolled to each figure, each section that has none, and the checklist's answer. The batch, which
most of the page depends on, is stepped up and down: half the steps by key, half by pointer. A figure with
other numbers and no batch has its first stepped. A key is held for 40 ms after its result, and the next comes
40 ms later. The clock starts at the input event's own time stamp. It stops after the frame that holds the
engine's answer, so it includes the wait for that frame.
"""

import argparse
import statistics
import sys
from collections.abc import Iterator
from itertools import pairwise

from harness import built_site, launch, open_live, report, serving
from playwright.sync_api import Locator, Page, sync_playwright

MEDIAN_MS, P95_MS = 25, 50
PIXELS_PER_STOP = 10
REACH = 6  # stops
LOOK_MS = 300  # before the first input, as a reader does
PLACES = "main > section:not(:has(figure:visible)), figure:has(.drawing):visible, #checklist ~ .takeaway"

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
SHOW = """async (place) => {
  for (let i = 0; i < 3; i++) {
    const figures = place.matches("figure") ? [place] : [...place.querySelectorAll("figure")];
    const figure = figures.find((one) => !one.closest("[hidden]"));
    (figure ?? place).scrollIntoView({ block: figure ? "center" : "start" });
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  }
}"""
IS_IDLE = "!document.querySelector('[data-outdated], body[aria-busy], #sw-late-code:not([hidden])')"
NAME = (
    "place => place.dataset.figure ?? place.querySelector('h2')?.id ?? place.classList[0] ?? place.localName"
)
# How many stops lie ahead of a number on its roomier side. Downward, the count is negative.
ROOM = """({ dataset }) => {
  const { stops } = JSON.parse(document.getElementById("sw-data").textContent);
  const sides = stops[dataset.var.split(".").pop()].map(([stop]) => Math.sign(stop - dataset.value));
  const [above, below] = [1, -1].map((way) => sides.filter((side) => side === way).length);
  return above >= Math.min(below, 6) ? above : -below;
}"""


def levels_of(steps: int, room: int = REACH) -> list[int]:
    """Stops from the start: out by six or as far as there is room, and back again."""
    reach, way = min(abs(room), REACH), 1 if room > 0 else -1
    return [way * (reach - abs(reach - step % (2 * reach))) for step in range(steps + 1)]


def _inputs(page: Page, number: Locator, steps: int) -> Iterator[None]:
    """Yields before each input, and makes it when resumed."""
    levels = levels_of(steps // 2, number.evaluate(ROOM))
    number.focus()
    for before, after in pairwise(levels):
        yield
        key = "ArrowUp" if after > before else "ArrowDown"
        page.keyboard.down(key)
        page.evaluate("painted.then(() => new Promise((done) => setTimeout(done, 40)))")
        page.keyboard.up(key)
        page.wait_for_timeout(40)
    levels = levels_of(steps // 2, number.evaluate(ROOM))
    box = number.bounding_box()
    assert box
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    for level in levels[1:]:
        yield
        page.mouse.move(x + level * PIXELS_PER_STOP, y)
    page.mouse.up()


def number_for(place: Locator) -> Locator:
    own = place.locator(":scope:is(figure) .scrub:visible")
    if own.count() and not place.locator('.scrub[data-var="B"]').count():
        return own.first
    return place.page.locator('.bar [data-var="B"]')


def measure(page: Page, number: Locator, steps: int) -> list[float]:
    inputs, times_ms = _inputs(page, number, steps), []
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
    parser.add_argument("--steps", type=int, default=24, help="at each place; a multiple of 24")
    parser.add_argument("--link", default="", help="the state, as in the page's address")
    args = parser.parse_args()
    times_ms: list[list[float]] = []
    with built_site() as folder, serving(folder) as site, sync_playwright() as playwright:
        page = open_live(launch(playwright), f"{site}#{args.link}")
        page.evaluate(STOPWATCH)
        for place in page.locator(PLACES).all():
            place.evaluate(SHOW)
            page.wait_for_function(IS_IDLE)
            page.wait_for_timeout(LOOK_MS)
            number = number_for(place)
            name = f"{place.evaluate(NAME)}, {number.get_attribute('data-var')}"
            times_ms.append(taken := measure(page, number, args.steps))
            print(f"{name:34} median {statistics.median(taken):5.1f} ms   95th {p95(taken):5.1f} ms")
    everything = [time for taken in times_ms for time in taken]
    met = [
        report("median", statistics.median(everything), MEDIAN_MS, "ms"),
        report("95th percentile", p95(everything), P95_MS, "ms"),
        report("slowest place's median", max(map(statistics.median, times_ms)), MEDIAN_MS, "ms"),
        report("slowest place's 95th percentile", max(map(p95, times_ms)), P95_MS, "ms"),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
