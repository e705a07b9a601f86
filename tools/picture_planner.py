"""Saves the first screen of the planner page as docs/planner.png, for the README.

python tools/picture_planner.py
"""

import tempfile
from pathlib import Path

from chromium import find_chromium
from playwright.sync_api import sync_playwright

from shardwise_site.output.builder import build
from shardwise_site.paths import CHAPTER
from shardwise_site.training import training_site

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "planner.png"
PATIENCE_MS = 300_000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        build(CHAPTER, training_site, Path(folder))
        browser = playwright.chromium.launch(executable_path=find_chromium())
        page = browser.new_page(viewport={"width": 1440, "height": 900}, color_scheme="light")
        page.set_default_timeout(PATIENCE_MS)
        page.goto((Path(folder) / "planner.html").as_uri())
        page.wait_for_selector("html[data-plan=done]", state="attached")
        page.get_by_label("Pre-train").check()
        page.wait_for_selector("html[data-plan=done] .ranking tbody tr + tr", state="attached")
        page.mouse.move(0, 0)
        page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
