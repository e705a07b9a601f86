"""Pages and frames whose files are gone, missing or stalled."""

import re

import pytest
from deployments import static_host
from playwright.sync_api import expect
from reader import FALLS_SHORT, RUNTIME, held, serving, stop_clock


@pytest.fixture
def host(tmp_path):
    with static_host(tmp_path) as running:
        running.cache_control = "max-age=600"
        running.deploy("book", 1)
        yield running


@pytest.mark.sweep
def test_a_frame_outlives_new_deployments_both_in_the_cache_and_on_the_screen(open_reader, host, tmp_path):
    (tmp_path / "blog").mkdir()
    (tmp_path / "blog" / "index.html").write_text(
        f'<!doctype html><iframe data-shardwise sandbox="allow-scripts" width="700" '
        f'src="{host.origin}book/embed/meter-fsdp.html"></iframe>'
        f'<script src="{host.origin}book/embed.js"></script>'
    )
    reader = open_reader()
    page, frame = reader.page, reader.page.frame_locator("iframe")
    with serving(tmp_path / "blog") as blog:
        page.goto(blog)
        first = frame.locator("html[data-opened]").get_attribute("data-deployment")
        host.deploy("book", 2, new_scripts=True)
        page.goto("about:blank")
        page.goto(blog)
        expect(frame.locator("html[data-opened]")).not_to_have_attribute("data-deployment", first)
        expect(frame.locator("html")).to_have_css("background-color", "rgb(253, 252, 250)")

        page.goto("about:blank")
        page.goto(blog)
        expect(frame.locator("html[data-opened]")).to_have_attribute("data-engine", "idle")
        host.deploy("book", 2, new_scripts=True, new_engine=True)
        page.evaluate("shardwise.set(document.querySelector('iframe'), {B: '1M'})")
        expect(frame.locator("html")).to_have_attribute("data-engine", "ready")
        expect(frame.locator(".drawing > svg").first).to_have_attribute("aria-label", FALLS_SHORT)

        page.reload()
        expect(frame.locator("html[data-opened]")).to_have_attribute("data-engine", "idle")
        host.deploy("book", 3, new_scripts=True, new_engine=True)
        frame.locator('[data-var="B"]').click()
        expect(frame.locator("html")).to_have_attribute("data-engine", "ready")
        expect(frame.locator('[data-var="B"]')).to_be_focused()
    reader.expects_error("404")


@pytest.mark.parametrize(
    ("missing", "words"),
    [("main-*.js", "did not load, so its numbers are the defaults"), ("site-*.css", "Part of this page")],
)
def test_a_page_that_lacks_a_file_says_so_and_offers_a_reload(open_reader, host, missing, words):
    (file,) = host.folder.glob(f"web/book/assets/{missing}")
    aside = file.rename(host.folder / "aside")
    host.cache_control = "no-store"
    reader = open_reader(f"{host.origin}book/index.html#B=4M", wait=False)
    notice = reader.page.locator("#sw-unloaded")
    expect(notice).to_contain_text(words)
    expect(notice).to_be_in_viewport()
    assert host.asked.count("/book/index.html") == 1

    aside.rename(file)
    with reader.page.expect_navigation():
        notice.get_by_role("button", name="Reload").click()
    expect(reader.control("B")).to_have_text("4M")
    expect(notice).to_have_count(0)
    reader.expects_error("404")


def test_retry_does_not_join_a_download_that_has_stalled(host, open_reader):
    host.stalls.append("wasm-3.")
    reader = open_reader()
    page = reader.page
    stop_clock(page)
    *_, last = host.runtime.start_scripts
    with page.expect_request(re.compile(last)):
        page.goto(f"{host.origin}book/index.html#axes=3", wait_until="commit")
    # A script leaves the page on arrival, and any arrival ends the silence.
    under_way = "(runtime) => [...document.scripts].filter(({src}) => src.match(runtime)).length === 1"
    page.wait_for_function(under_way, arg=RUNTIME.pattern)
    page.clock.run_for(30_000)
    expect(page.locator("#sw-status")).to_contain_text("is taking too long")
    page.get_by_role("button", name="Retry").click()
    reader.ready().shows("fsdp.floor", "850")
    assert sum("wasm-1." in path for path in host.asked) == 1, "what had arrived is kept"


def test_a_download_that_arrives_after_its_silence_needs_no_retry(open_reader, site):
    reader = open_reader()
    release = held(reader.page, RUNTIME)
    stop_clock(reader.page)
    with reader.page.expect_request(RUNTIME):
        reader.page.goto(site, wait_until="domcontentloaded")
    reader.page.clock.run_for(30_000)
    expect(reader.page.get_by_role("button", name="Retry")).to_be_visible()
    release()
    expect(reader.page.locator("html")).to_have_attribute("data-engine", "ready")


def test_a_second_frame_does_not_wait_for_a_download_that_has_stalled(host, open_host):
    host.stalls.append("pyodide-1.")
    frame = f'<iframe data-shardwise sandbox="allow-scripts" src="{host.origin}book/embed/meter-fsdp.html">'
    page = open_host("")
    page.clock.install()
    page.set_content(f'{frame}</iframe>{frame}</iframe><script src="{host.origin}book/embed.js"></script>')
    first, second = (page.frame_locator(f"iframe >> nth={at}") for at in (0, 1))
    for opened in (first, second):
        expect(opened.locator("html")).to_have_attribute("data-opened", "")
    with page.expect_request(re.compile(r"pyodide-1\.")):
        first.locator('[data-var="B"]').click()
    page.clock.run_for(30_000)
    expect(first.get_by_role("button", name="Retry")).to_be_visible()
    second.locator('[data-var="B"]').click()
    expect(second.locator("html")).to_have_attribute("data-engine", "ready")


def test_a_frame_that_lacks_its_script_says_so(open_reader, host):
    (file,) = host.folder.glob("web/book/assets/frame-*.js")
    file.unlink()
    reader = open_reader(f"{host.origin}book/embed/board.html#B=4M", wait=False)
    expect(reader.page.get_by_text("This page did not load")).to_be_in_viewport()
    reader.expects_error("404")
