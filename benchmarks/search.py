"""Time to a plan, in CPython and on the planner page, and how it grows with the chips.

    python benchmarks/search.py [--runs 5] [--no-browser]

CPython's figure is the CPU time of `shardwise.plan`, advice included. The browser's runs from a change of
the link to the answer on the page, in headless Chromium; meanwhile a control is stepped, to time its reply.
No run can reuse another's search. The exit status is 1 if a median misses its target.
"""

import argparse
import sys
from statistics import median, quantiles
from time import process_time
from typing import NamedTuple

from harness import built_site, launch, open_live, report, serving
from playwright.sync_api import sync_playwright

from shardwise import plan
from shardwise.frameworks import REAL_FRAMEWORKS

NAMED_S, ANY_FRAMEWORK_S, DEADLINE_S, BROWSER_S, GROWTH, CONTROL_MS = 0.5, 1, 3, 1.5, 3, 100


class Case(NamedTuple):
    model: str
    hardware: str
    chips: int
    seq_len: int
    global_batch: int


CASES = (Case("llama-3-405b", "h100", 16_384, 8192, 2048), Case("deepseek-v3", "h800", 2048, 4096, 15_360))

TIME_TO_ANSWER = """async (hash) => {
  const until = (holds) => new Promise((resolve) => {
    const observer = new MutationObserver(() => holds() && (observer.disconnect(), resolve()));
    observer.observe(document.documentElement, {attributes: true, subtree: true});
  });
  const root = document.documentElement, start = performance.now();
  const asked = until(() => root.dataset.plan === "asked");
  location.hash = hash;
  await asked;
  const answer = document.querySelector("div[data-part=answer]");
  await until(() => root.dataset.plan !== "asked" && !answer.hasAttribute("data-waiting"));
  const answerMs = performance.now() - start, controlMs = [];
  const control = document.querySelector("[data-var=tokens]");
  for (const key of Array(5).fill(["ArrowUp", "ArrowDown"]).flat()) {
    const replied = until(() => !document.body.hasAttribute("aria-busy")), pressed = performance.now();
    control.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    await replied;
    controlMs.push(performance.now() - pressed);
  }
  control.dispatchEvent(new KeyboardEvent("keyup", {bubbles: true}));
  return [answerMs, controlMs];
}"""


def cpython_s(case: Case, runs: int, **keys: object) -> float:
    taken = []
    for _ in range(runs):
        start = process_time()
        plan(case._asdict() | keys)
        taken.append(process_time() - start)
    return median(taken)


def in_cpython(runs: int) -> list[bool]:
    met = []
    for case in CASES:
        base_s, more = cpython_s(case, runs), case._replace(chips=10 * case.chips)
        met.append(report(f"{case.model} on {case.chips:,}, CPython", base_s, ANY_FRAMEWORK_S, "s"))
        for key in REAL_FRAMEWORKS:
            met.append(report(f"  for {key}", cpython_s(case, runs, framework=key), NAMED_S, "s"))
        deadline_s = cpython_s(case, runs, chips=None, tokens=15e12, days=60)
        met.append(report("  the chips for 15T tokens in 60 days", deadline_s, DEADLINE_S, "s"))
        for batch, times in (("the same batch", 1), ("ten times the batch", 10)):
            grown_s = cpython_s(more._replace(global_batch=times * case.global_batch), runs)
            met.append(report(f"  ten times the chips, {batch}", grown_s / base_s, GROWTH, "×"))
    return met


def in_browser(runs: int) -> list[bool]:
    met, controls_ms = [], []
    with built_site() as folder, serving(folder) as site, sync_playwright() as playwright:
        page = open_live(launch(playwright), f"{site}planner.html")
        for model, hardware, chips, seq_len, batch in CASES:
            link = f"model={model}&hardware={hardware}&chips={chips}&T={seq_len}&B={batch * seq_len}"
            # A byte more of memory makes it a new job for the page's cache.
            timings = [page.evaluate(TIME_TO_ANSWER, f"{link}&HBM={80 * 10**9 + run}") for run in range(runs)]
            answer_s = median(answer_ms for answer_ms, _ in timings) / 1000
            controls_ms += [taken for _, presses in timings for taken in presses]
            met.append(report(f"{model} on {chips:,}, browser", answer_s, BROWSER_S, "s"))
    slow_ms = quantiles(controls_ms, n=10)[-1]
    return [*met, report("a control during a search, 90th percentile", slow_ms, CONTROL_MS, "ms")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--no-browser", action="store_true")
    args = parser.parse_args()
    return int(not all(in_cpython(args.runs) + ([] if args.no_browser else in_browser(args.runs))))


if __name__ == "__main__":
    sys.exit(main())
