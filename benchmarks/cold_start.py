"""Time from navigation to a live chapter, against stock Pyodide loading the same engine on an empty page.

    python benchmarks/cold_start.py [--runs 7]

Our loader on an empty page is timed too. All run in headless Chromium, from loopback, each time in a new
browser so that nothing is cached. They take turns, so a busy machine slows all. Stock Pyodide imports
the chapter's code, and opens no page. It gets its files uncompressed, which on loopback is in its favour.
The exit status is 1 if the chapter misses the target.
"""

import argparse
import json
import shutil
import statistics
import sys
from pathlib import Path

from harness import DESKTOP, built_site, launch, report, serving
from playwright.sync_api import Playwright, sync_playwright

from shardwise_site.output.bundle import bundle
from shardwise_site.paths import TEMPLATES
from shardwise_site.runtime import archive, package_runtime
from shardwise_site.runtime.distribution import pyodide_files
from shardwise_site.training.code import training_code

TARGET_RATIO = 0.6

OUR_MAIN = """
import { startEngine } from "./engine/start.js";
self.loadedAt = startEngine({ scripts: SCRIPTS }).then(() => performance.now());
"""
CHAPTER_WATCH = """
self.loadedAt = new Promise((resolve) => new MutationObserver(() => {
  if (document.documentElement.dataset.engine === "ready") resolve(performance.now());
}).observe(document, { subtree: true, attributeFilter: ["data-engine"] }));
"""
STOCK_MAIN = """
self.loadedAt = new Promise((resolve, reject) => {
  const worker = new Worker("stock-worker.js", { type: "module" });
  worker.onmessage = () => resolve(performance.now());
  worker.onerror = (event) => reject(new Error(event.message));
});
"""
STOCK_WORKER = """
import { loadPyodide } from "./pyodide.mjs";
const engine = fetch("engine.zip").then((response) => response.arrayBuffer());
const pyodide = await loadPyodide();
pyodide.unpackArchive(await engine, "zip");
pyodide.runPython("import shardwise.explorable.worker, shardwise.chapter.subject");
self.postMessage("loaded");
"""


def write_pages(folder: Path) -> None:
    code = training_code()
    scripts_at_start = package_runtime(code).start_scripts
    stock = pyodide_files() | {"engine.zip": archive.pack(code.start)}
    for name, content in (scripts_at_start | stock | {"stock-worker.js": STOCK_WORKER.encode()}).items():
        (folder / name).write_bytes(content)
    shutil.copytree(TEMPLATES / "js" / "engine", folder / "engine")
    scripts = [{"url": name, "bytes": len(content)} for name, content in scripts_at_start.items()]
    (folder / "main.js").write_text(OUR_MAIN.replace("SCRIPTS", json.dumps(scripts)))
    for name, main in {"loader": bundle(folder / "main.js"), "stock": STOCK_MAIN}.items():
        page = f'<!doctype html><meta charset="utf-8"><script>{main}</script>'
        (folder / f"{name}.html").write_text(page, encoding="utf-8")


def start_s(playwright: Playwright, url: str) -> float:
    with launch(playwright) as browser:
        page = browser.new_page(viewport=DESKTOP)
        page.add_init_script(CHAPTER_WATCH)
        page.wait_for_timeout(1000)  # The browser's own start is not part of any figure.
        page.goto(url, wait_until="domcontentloaded")
        return float(page.evaluate("loadedAt")) / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=7)
    runs = parser.parse_args().runs
    pages = {"chapter": "index.html", "loader": "loader.html", "stock": "stock.html"}
    times_s: dict[str, list[float]] = {name: [] for name in pages}
    with built_site() as folder, serving(folder) as site, sync_playwright() as playwright:
        write_pages(folder)
        for _ in range(runs):
            for name, page in pages.items():
                times_s[name].append(start_s(playwright, site + page))
    medians_s = {name: statistics.median(taken) for name, taken in times_s.items()}
    for name, taken in times_s.items():
        print(f"{name:8} median {medians_s[name]:.2f} s  ({min(taken):.2f} to {max(taken):.2f})")
    return int(not report("chapter over stock", medians_s["chapter"] / medians_s["stock"], TARGET_RATIO, ""))


if __name__ == "__main__":
    sys.exit(main())
