"""Time from navigation to a loaded engine: our loader against stock Pyodide with the same engine.

    python benchmarks/cold_start.py [--runs 7]

Both run in a worker in headless Chromium, from loopback, each time in a new browser so that nothing is
cached. The two alternate, so a busy machine slows both. Stock Pyodide gets its files uncompressed, which on
loopback is in its favour. The exit status is 1 if the ratio of the medians misses the target.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from harness import launch, serving
from playwright.sync_api import Playwright, sync_playwright

from shardwise_site.bundle import bundle
from shardwise_site.paths import TEMPLATES
from shardwise_site.runtime import ENGINE, archive, package_runtime
from shardwise_site.runtime.distribution import pyodide_files
from shardwise_site.runtime.engine import engine_files

TARGET_RATIO = 0.6

OUR_MAIN = """
import { startEngine } from "./engine/start.js";
self.loadedAt = startEngine({ scripts: SCRIPTS }).then(() => performance.now());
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
pyodide.runPython("import shardwise.live.worker");
self.postMessage("loaded");
"""


def write_pages(folder: Path) -> None:
    runtime = package_runtime()
    for note in runtime.notes:
        print(note)
    stock = pyodide_files() | {"engine.zip": archive.pack(engine_files(ENGINE))}
    for name, content in (runtime.scripts | stock | {"stock-worker.js": STOCK_WORKER.encode()}).items():
        (folder / name).write_bytes(content)
    shutil.copytree(TEMPLATES / "js" / "engine", folder / "engine")
    scripts = [{"url": name, "bytes": len(content)} for name, content in runtime.scripts.items()]
    (folder / "main.js").write_text(OUR_MAIN.replace("SCRIPTS", json.dumps(scripts)))
    for name, main in {"shardwise": bundle(folder / "main.js"), "stock": STOCK_MAIN}.items():
        page = f'<!doctype html><meta charset="utf-8"><script>{main}</script>'
        (folder / f"{name}.html").write_text(page, encoding="utf-8")


def start_s(playwright: Playwright, url: str) -> float:
    with launch(playwright) as browser:
        page = browser.new_page()
        page.wait_for_timeout(1000)  # The browser's own start is not part of either figure.
        page.goto(url, wait_until="domcontentloaded")
        return float(page.evaluate("loadedAt")) / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=7)
    runs = parser.parse_args().runs
    times_s: dict[str, list[float]] = {"shardwise": [], "stock": []}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_pages(Path(folder))
        with serving(Path(folder)) as site:
            for _ in range(runs):
                for name, taken in times_s.items():
                    taken.append(start_s(playwright, f"{site}{name}.html"))
    for name, taken in times_s.items():
        print(f"{name:9}  median {statistics.median(taken):.2f} s  ({min(taken):.2f} to {max(taken):.2f})")
    ratio = statistics.median(times_s["shardwise"]) / statistics.median(times_s["stock"])
    print(f"ratio      {ratio:.2f} over {runs} runs each (target: at most {TARGET_RATIO})")
    return int(ratio > TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
