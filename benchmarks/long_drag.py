"""Whether memory stays flat over a long drag. It reads /proc, so it needs Linux.

    python benchmarks/long_drag.py [--steps 5000]

The batch is dragged to and fro over 40 stops beside the batch sweep, and each step waits for the engine.
After a warm-up, and after collecting garbage, it samples the page's heap, its DOM nodes, and the private
memory of the whole renderer, which includes the worker and Python.
"""

import argparse
import re
import sys
from pathlib import Path

from harness import built_site, launch, open_live, report, serving
from playwright.sync_api import Browser, Page, sync_playwright

SAMPLES = 5
MOST_GROWTH_PERCENT = 5

GRIP = """addEventListener("pointerdown", ({ pointerId, clientX }) => {
  window.grip = { pointerId, clientX };
  window.step = 20;
})"""
STEP = """async (steps) => {
  const batch = document.querySelector('.bar [data-var="B"]');
  for (let i = 0; i < steps; i++) {
    const level = Math.abs((++window.step % 80) - 40) - 20;
    const answered = new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (!document.body.hasAttribute("aria-busy")) resolve(observer.disconnect());
      });
      observer.observe(document.body, { attributeFilter: ["aria-busy"] });
    });
    batch.dispatchEvent(new PointerEvent("pointermove", { ...window.grip, bubbles: true,
      clientX: window.grip.clientX + level * 10 }));
    await answered;
    await new Promise(requestAnimationFrame);
  }
}"""


def sample(browser: Browser, page: Page) -> dict[str, float]:
    tab = page.context.new_cdp_session(page)
    tab.send("HeapProfiler.collectGarbage")
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    statuses = [Path(f"/proc/{p['id']}/status").read_text() for p in processes if p["type"] == "renderer"]
    private_kb = max(int(found) for status in statuses for found in re.findall(r"RssAnon:\s+(\d+)", status))
    return {
        "renderer MB": private_kb / 1e3,
        "heap MB": tab.send("Runtime.getHeapUsage")["usedSize"] / 1e6,
        "DOM nodes": tab.send("Memory.getDOMCounters")["nodes"],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=5000)
    steps = parser.parse_args().steps
    with built_site() as folder, serving(folder) as site, sync_playwright() as playwright:
        browser = launch(playwright)
        page = open_live(browser, f"{site}#mixed")
        page.locator('[data-figure="batch-sweep"]').scroll_into_view_if_needed()
        page.evaluate(GRIP)
        page.locator('.bar [data-var="B"]').hover()
        page.mouse.down()
        page.evaluate(STEP, steps // SAMPLES)
        samples = [sample(browser, page)]
        for _ in range(SAMPLES):
            page.evaluate(STEP, steps // SAMPLES)
            samples.append(sample(browser, page))
    met = []
    for name, first in samples[0].items():
        print(f"{name:12}", *(f"{one[name]:9.1f}" for one in samples))
        met.append(report("  growth", 100 * (samples[-1][name] / first - 1), MOST_GROWTH_PERCENT, "%"))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
