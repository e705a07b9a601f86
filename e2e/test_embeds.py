"""Figures in sandboxed frames on another origin, with embed.js."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from accessibility import serious_findings
from frames import fits, frames_of, heard_out
from playwright.sync_api import Error, expect
from policy import under_policy
from reader import CLEARS, FALLS_SHORT, PHONE, serving
from sweeps import sampled

from shardwise.chapter.figures.registry import FIGURES

MANUAL = (Path(__file__).parents[1] / "docs" / "embedding.md").read_text(encoding="utf-8")
LISTEN = (
    "<script>heard = []; addEventListener('shardwise:state', (event) => heard.push(event.detail))</script>"
)
OUTLINE = """({
  drawings: [...document.querySelectorAll(".drawing > svg")].filter((svg) => svg.checkVisibility()).length,
  width: document.documentElement.scrollWidth,
  engine: document.documentElement.dataset.engine,
})"""


def frame_html(site, page="meter-fsdp.html"):
    size = 'width="100%" height="50"'
    return f'<iframe data-shardwise sandbox="allow-scripts" {size} src="{site}embed/{page}"></iframe>'


@pytest.fixture
def open_host(open_host, site):
    """With embed.js, and a record of what the frames say."""
    return lambda body, **options: open_host(
        f'{LISTEN}{body}<script src="{site}embed.js"></script>', **options
    )


def shows(frame, verdict):
    expect(frame.locator("html")).to_have_attribute("data-engine", "ready")
    expect(frame.locator(".drawing > svg").locator("visible=true")).to_have_attribute("aria-label", verdict)


def test_ten_frames_show_at_once_and_only_the_one_in_use_starts_python(open_host, site):
    page = open_host(frame_html(site) * 10)
    for at in reversed(range(10)):
        fits(page, at)
    frames = frames_of(page)
    expect(frames[0].locator(".drawing > svg").first).to_have_attribute("aria-label", CLEARS)
    assert frames[0].evaluate("origin") == "null"
    assert (
        frames[0].evaluate("document.fonts.load('1em \"Shardwise Sans\"').then((found) => found.length)") == 1
    )

    frames[1].locator('[data-var="B"]').click()
    page.keyboard.type("1M\n")
    shows(frames[1], FALLS_SHORT)
    engines = [frame.locator("html").get_attribute("data-engine") for frame in frames]
    assert engines == ["idle", "ready", *["idle"] * 8]
    page.wait_for_function("heard.length")
    assert page.evaluate("heard") == [{"state": {"B": "1000000"}, "remarks": [], "byReader": True}]
    assert page.evaluate("history.length") == 2


def test_a_linked_state_is_marked_stale_until_the_frame_is_seen_and_computed(open_host, site):
    page = open_host(f'<div style="height: 4000px"></div>{frame_html(site, "meter-fsdp.html#B=1000000")}')
    (frame,) = frames_of(page)
    expect(frame.get_by_text("Greyed numbers are not yet current.", exact=True)).to_be_visible()
    expect(frame.locator(".drawing").first).to_have_css("opacity", "0.4")
    expect(frame.locator("html")).to_have_attribute("data-engine", "idle")
    fits(page)
    shows(frame, FALLS_SHORT)
    expect(frame.locator(".drawing").first).to_have_css("opacity", "1")


def test_without_scripts_a_frame_says_that_it_shows_the_defaults(open_reader, site):
    page = open_reader(f"{site}embed/meter-fsdp.html#B=1000000", wait=False, java_script_enabled=False).page
    assert "shows the default values" in page.locator("main").inner_text()


def test_the_host_sets_and_hears_state_and_bad_messages_change_nothing(open_host, site):
    early = "<script>shardwise.set(document.querySelector('iframe'), {B: '1M', DP: 512})</script>"
    page = open_host(f'{frame_html(site)}<iframe></iframe><script src="{site}embed.js"></script>{early}')
    frame, stranger = frames_of(page)
    shows(frame, FALLS_SHORT)
    heard_out(page, frame)

    def send(method, state):
        page.evaluate("heard = []")
        page.evaluate(f"(state) => shardwise.{method}(document.querySelector('iframe'), state)", state)
        page.wait_for_function("heard.length")
        heard_out(page, frame)
        return page.evaluate("heard")

    height = page.locator("iframe").first.evaluate("(frame) => frame.style.height")
    stranger.evaluate("parent[0].postMessage({shardwise: 'set', state: {TP: 2}}, '*')")
    stranger.evaluate("parent.postMessage({shardwise: 'state', state: {}, remarks: []}, '*')")
    stranger.evaluate("parent.postMessage({shardwise: 'size', height: 7}, '*')")
    for junk in (
        None,
        "set",
        {"shardwise": "set"},
        {"shardwise": "load", "state": {"B": {}}},
        {"shardwise": []},
    ):
        page.evaluate("(junk) => frames[0].postMessage(junk, '*')", junk)
    for junk in (
        None,
        {"shardwise": "size", "height": "7"},
        {"shardwise": "state", "state": [], "remarks": []},
    ):
        frame.evaluate("(junk) => parent.postMessage(junk, '*')", junk)
    assert send("set", {"axes": 3}) == [
        {"state": {"B": "1000000", "axes": "3"}, "remarks": [], "byReader": False}
    ]
    assert page.locator("iframe").first.evaluate("(frame) => frame.style.height") == height
    shows(frame, CLEARS)

    (answer,) = send("load", {"DP": "1024", "B": "<img src=x>"})
    assert answer["state"] == {"DP": "1024"} and "<img src=x>" in answer["remarks"][0]
    assert frame.locator("img").count() == 0
    with pytest.raises(Error, match=r"TypeError: shardwise\.set needs names"):
        page.evaluate("shardwise.set(document.querySelector('iframe'), {B: NaN})")


def test_every_figures_page_opens_whole_on_a_phone_without_python(open_reader, site):
    page = open_reader(**PHONE).page
    for name in FIGURES:
        page.goto(f"{site}embed/{name}.html")
        assert page.evaluate(OUTLINE) == {"drawings": 1, "width": 360, "engine": "idle"}, name
    assert serious_findings(page) == []


def test_the_planner_is_live_in_a_sandbox(open_host, site):
    page = open_host(frame_html(site, "planner.html"))
    fits(page)
    (frame,) = frames_of(page)
    expect(frame.locator(".answer .headline")).to_be_visible()
    expect(frame.locator("html")).to_have_attribute("data-engine", "idle")
    expect(frame.get_by_role("link", name="likely")).to_have_js_property("href", f"{site}accuracy.html")
    page.evaluate("shardwise.set(document.querySelector('iframe'), {model: 'llama-3-405b', chips: 8})")
    # 405B parameters need terabytes, and eight chips hold 768 GB.
    expect(frame.locator(".answer .headline")).to_contain_text("does not fit")
    page.wait_for_function("heard.length")
    assert page.evaluate("heard[0].state").items() >= {"hardware": "tpu-v5p", "chips": "8"}.items()


def test_a_frame_can_be_held_to_a_theme(open_reader, site):
    page = open_reader(f"{site}embed/board.html?theme=light", wait=False, color_scheme="dark").page
    expect(page.locator("html")).to_have_css("background-color", "rgb(253, 252, 250)")


def test_the_documented_policies_are_enough(open_reader, site_folder, tmp_path):
    with serving(site_folder, under_policy("hosting.md")) as site:
        (tmp_path / "index.html").write_text(documented_snippet(site))
        (tmp_path / "favicon.ico").touch()
        with serving(tmp_path, under_policy("embedding.md", example=site)) as origin:
            page = open_reader(origin, wait=False).page
            fits(page)
            shows(frames_of(page)[0], FALLS_SHORT)


def documented_snippet(site):
    return re.search(r"(?s)```html\n(.*?)```", MANUAL)[1].replace("https://example.org/shardwise/", site)


def mkdocs(folder, snippet):
    (folder / "docs").mkdir()
    (folder / "docs" / "index.md").write_text(f"# Notes\n\nBefore.\n\n{snippet}\nAfter.\n")
    (folder / "mkdocs.yml").write_text("site_name: Notes\ntheme: {name: mkdocs, highlightjs: false}\n")
    return ["mkdocs", "build", "--strict", "--site-dir", "out"]


def sphinx(folder, snippet):
    (folder / "conf.py").write_text('project = "Notes"\n')
    raw = textwrap.indent(snippet, "   ")
    (folder / "index.rst").write_text(f"Notes\n=====\n\nBefore.\n\n.. raw:: html\n\n{raw}\nAfter.\n")
    return ["sphinx", "-W", ".", "out"]


@pytest.mark.parametrize("write_project", sampled([mkdocs, sphinx], every=2))
def test_the_snippet_works_in_a_real_documentation_site(open_reader, site, tmp_path, write_project):
    command = write_project(tmp_path, documented_snippet(site))
    subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, check=True)
    (tmp_path / "out" / "favicon.ico").touch()
    with serving(tmp_path / "out") as origin:
        page = open_reader(origin, wait=False).page
        expect(page.get_by_text("After.")).to_be_visible()
        fits(page)
        (frame,) = frames_of(page)
        shows(frame, FALLS_SHORT)
        frame.locator('[data-var="axes"]').press("End")
        shows(frame, CLEARS)
