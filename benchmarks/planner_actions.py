"""The time that each action on the planner page takes, in headless Chromium.

    python benchmarks/planner_actions.py

For each action it prints the seconds to the verdict, to the ranked list, and until every part is current, and
the longest that the engine kept a control waiting. The exit status is 1 if a verdict misses its target.
"""

import sys
from typing import NamedTuple

from harness import built_site, launch, open_live, serving
from playwright.sync_api import Page, sync_playwright

DENSE_S, DEEPSEEK_S = 0.3, 0.7


class Action(NamedTuple):
    name: str
    settings: str  # as in a link
    target_s: float | None = None
    is_new_job: bool = False


def job(name: str, settings: str, target_s: float | None = None) -> Action:
    return Action(name, settings, target_s, is_new_job=True)


TUNING = "model=Qwen/Qwen3-8B&finetune=qlora&hardware=rtx-4090&chips=1&global_batch=16&samples=50000"
ACTIONS = (
    job("the first change, which loads the search", f"{TUNING}&T=4096"),
    Action("another length", "T=3072", DENSE_S),
    Action("another card", "hardware=l40s", DENSE_S),
    Action("another price", "price_per_chip_hour=1"),
    job("70B LoRA on 8 H100", "finetune=lora&hardware=h100&chips=8&global_batch=32&samples=9000", DENSE_S),
    job("the first pre-training job", "model=llama-3-8b&hardware=h100&chips=64&B=4194304"),
    job("70B on 1,024 H100", "hardware=h100&chips=1024&B=4194304", DENSE_S),
    Action("another row", "pick=2"),
    Action("another export", "export=megatron"),
    Action("another deadline", "days=30"),
    Action("a pin", "pin_tp=8"),
    Action("a second chip", "hardware_2=b200"),
    job("405B on 16,384 H100", "model=llama-3-405b&hardware=h100&chips=16384&B=16777216", DENSE_S),
    job("70B on 512 TPU v5p", "chips=512&B=4194304", DENSE_S),
    job("405B on one node", "model=llama-3-405b&hardware=h100&chips=8", DENSE_S),
    job(
        "DeepSeek-V3 on 2,048 H800",
        "model=deepseek-v3&hardware=h800&chips=2048&T=4096&B=62914560",
        DEEPSEEK_S,
    ),
    job(
        "a run to check", "mode=check&pick=yours&hardware=h100&chips=64&B=2097152&pin_tp=8&pin_recompute=full"
    ),
)

TIMED = """async (hash) => {
  const root = document.documentElement, start = performance.now(), times = {};
  const post = Worker.prototype.postMessage;
  let sent = start, longest = 0;
  Worker.prototype.postMessage = function (...message) {
    longest = Math.max(longest, performance.now() - sent);
    sent = performance.now();
    post.apply(this, message);
  };
  const isCurrent = (part) => !document.querySelector(`div[data-part=${part}]`).hasAttribute("data-waiting");
  await new Promise((resolve) => {
    let asked = false;
    const observer = new MutationObserver(() => {
      asked ||= root.dataset.plan === "asked";
      if (!asked || root.dataset.plan === "asked") return;
      for (const part of ["answer", "layouts"])
        if (isCurrent(part)) times[part] ??= performance.now() - start;
      if (root.dataset.plan === "done") resolve(observer.disconnect());
    });
    observer.observe(root, {attributes: true, subtree: true});
    location.hash = hash;
  });
  Worker.prototype.postMessage = post;
  return [times.answer, times.layouts, performance.now() - start, longest].map((ms) => ms / 1000);
}"""


def timed(page: Page, action: Action) -> bool:
    before = "" if action.is_new_job else f"{page.url.partition('#')[2]}&"
    verdict_s, *others = page.evaluate(TIMED, before + action.settings)
    met = action.target_s is None or verdict_s <= action.target_s
    figures = "".join(f"{taken:9.2f}" for taken in (verdict_s, *others))
    print(f"{action.name:42}{figures}{'' if met else f'  MISSED {action.target_s}'}")
    return met


def main() -> int:
    with built_site() as folder, serving(folder) as site, sync_playwright() as playwright:
        page = open_live(launch(playwright), f"{site}planner.html")
        print(f"{'':42}  verdict     list      all  longest")
        met = [timed(page, action) for action in ACTIONS]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
