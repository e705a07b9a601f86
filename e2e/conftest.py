import os
import shutil
from contextlib import nullcontext

import pytest
from chromium import find_chromium
from filelock import FileLock
from no_first_answers import no_first_answers
from planner_parts import first_screen
from playwright.sync_api import expect, sync_playwright
from reader import CLIPBOARD, DESKTOP, PATIENCE_MS, Reader, serving

from shardwise_site.output.builder import build
from shardwise_site.paths import CHAPTER
from shardwise_site.training import training_site

expect.set_options(timeout=PATIENCE_MS)
# V8 would spend a third of each start on optimizing Python's interpreter, which only a long search repays.
_LIGHTER = ["--disable-gpu", "--js-flags=--wasm-tiering-budget=1000000000"]
# Chrome keeps frames apart, in processes and in its cache. The headless shell has to be told.
_AS_CHROME = ["--site-per-process", "--enable-features=SplitCacheByNetworkIsolationKey"]


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="session")
def browser(playwright):
    launched = playwright.chromium.launch(
        executable_path=find_chromium(prefer_shell=True), args=_LIGHTER + _AS_CHROME
    )
    yield launched
    launched.close()


@pytest.fixture(scope="session")
def web_root(tmp_path_factory):
    return tmp_path_factory.mktemp("web")


@pytest.fixture(scope="session")
def web(web_root):
    """The address of `web_root`."""
    with serving(web_root) as address:
        yield address


@pytest.fixture(scope="session")
def site_folder(web_root, tmp_path_factory):
    """The real site. The first process of a run to need it builds it, and each takes a copy."""
    own = tmp_path_factory.getbasetemp()
    built = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "site"
    with FileLock(built.with_suffix(".lock")):
        if not (built / "index.html").exists():
            build(CHAPTER, training_site, built)
    return shutil.copytree(built, web_root / "some" / "path")


@pytest.fixture(scope="session")
def site(site_folder, web):
    """The address of the real site, under a sub-path."""
    return f"{web}some/path/"


@pytest.fixture(scope="session")
def site_from(web_root, web, tmp_path_factory):
    """Builds a site from a string of Markdown, and returns its address."""

    def make(markdown, first_answers=False):
        content = tmp_path_factory.mktemp("content")
        (content / "page.md").write_text(markdown, encoding="utf-8")
        with nullcontext() if first_answers else no_first_answers():
            build(content, training_site, web_root / content.name)
        return f"{web}{content.name}/"

    return make


def _readers(browser):
    opened = []

    def open_reader(address=None, wait=True, **options):
        """Takes the options of a Playwright context. An unexpected console error fails the test."""
        context = browser.new_context(**{"service_workers": "block", **DESKTOP, **options})
        context.set_default_timeout(PATIENCE_MS)
        reader = Reader(context.new_page())
        opened.append(reader)
        if address:
            reader.page.goto(address)
        return reader.ready() if address and wait else reader

    yield open_reader
    for reader in opened:
        reader.page.context.close()
    assert [error for reader in opened for error in reader.errors] == []


@pytest.fixture
def open_reader(browser):
    yield from _readers(browser)


@pytest.fixture(scope="module")
def open_shared_reader(browser):
    """For a page that a module's tests share, each starting with `start_afresh`."""
    yield from _readers(browser)


@pytest.fixture
def open_host(open_reader, tmp_path):
    """Opens a page of someone else's site, on another origin, given its body."""
    with serving(tmp_path) as origin:

        def open_page(body, **options):
            page = f'<!doctype html><link rel="icon" href="data:,">{body}'
            (tmp_path / "index.html").write_text(page, encoding="utf-8")
            return open_reader(origin, wait=False, **options).page

        yield open_page


@pytest.fixture(scope="module")
def chapter(open_shared_reader, site):
    return open_shared_reader(site)


@pytest.fixture
def reader(chapter):
    """The module's chapter, back at its defaults. A module about another page overrides this."""
    return chapter.start_afresh()


@pytest.fixture(scope="module")
def planner_page(open_shared_reader, site):
    return open_shared_reader(f"{site}planner.html", **CLIPBOARD)


@pytest.fixture
def planner_at(planner_page):
    """Takes the module's planner page to a link, and waits for its first screen."""

    def visit(fragment):
        planner_page.page.set_viewport_size(DESKTOP["viewport"])
        first_screen(planner_page.start_afresh(fragment))
        return planner_page

    return visit
