"""The Embed button: its snippet opens the very drawing that the page shows, and its SVG stands alone."""

import html
import re
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import pytest
from accessibility import serious_findings
from frames import planned
from playwright.sync_api import expect
from reader import CLIPBOARD, confirmed_copy, held_runtime, serving

from shardwise.chapter.figures.registry import FIGURES
from shardwise.chapter.variables import VARIABLES

FRONT_MATTER = """---
defaults: {F: 16384, DP: 256}
variables:
  price: {default: 2, min: 1, max: 9}
cases:
  moe: {model: deepseek-v3, hardware: h100, k: 5, EP: 64}
---
"""
NOTES = FRONT_MATTER + "".join(f":::{{figure}} {name}\n:::\n" for name in ("moe.meter-ep", *FIGURES))
LOOKS = """(root) => [...root.querySelectorAll("rect, path, circle, text, tspan")]
  .filter((mark) => {
    while (mark !== root && getComputedStyle(mark).display !== "none") mark = mark.parentNode;
    return mark === root;
  })
  .map((mark) => {
    const style = getComputedStyle(mark);
    const pixel = (self.pixel ??= new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true}));
    const paint = (colour) => {
      pixel.clearRect(0, 0, 1, 1);
      pixel.fillStyle = colour === "none" ? "transparent" : colour;
      pixel.fillRect(0, 0, 1, 1);
      return pixel.getImageData(0, 0, 1, 1).data.join();
    };
    const {x, y} = mark.localName.startsWith("t") ? {} : mark.getBBox();
    const plain = "strokeWidth strokeDasharray strokeLinecap opacity fillOpacity fontSize fontWeight";
    const rest = plain.split(" ").map((key) => style[key]);
    return [mark.localName, x, y, paint(style.fill), paint(style.stroke), style.textAnchor, ...rest].join();
  })"""


@pytest.fixture(scope="module")
def reader(open_shared_reader, site_from):
    return open_shared_reader(site_from(NOTES), **CLIPBOARD)


@pytest.fixture(scope="module")
def embed(open_shared_reader, reader):
    return open_shared_reader(f"{reader.page.url.partition('#')[0]}embed/meter-ep.html#B=1")


def open_dialog(reader, figure):
    reader.page.keyboard.press("Escape")
    reader.bring(figure)
    figure.get_by_role("button", name="Embed").click()
    dialog = reader.page.get_by_role("dialog")
    expect(dialog).to_have_attribute("data-state", "ready")
    return dialog


@pytest.mark.parametrize(
    ("case", "link", "stated"),
    [
        ("", "price=3", "model=llama-3-70b&F=16384&DP=256&B=2000000"),
        ("", "model=mixtral-8x7b&EP=4&moe.EP=16", "model=mixtral-8x7b&EP=4&DP=256"),
        ("moe", "B=5", "model=deepseek-v3&hardware=h100&k=5&DP=512&EP=64"),
        ("moe", "moe.EP=8&moe.F=4096", "model=deepseek-v3&hardware=h100&F=4096&k=5&DP=512&EP=8"),
        ("moe", "moe.model=qwen3-235b", "model=qwen3-235b&hardware=h100&DP=512&EP=64"),
    ],
)
def test_the_snippet_opens_the_drawing_that_the_page_shows(reader, embed, case, link, stated):
    reader.visit(link)
    figure = reader.page.locator('figure[data-figure="meter-ep"]').nth(0 if case else 1)
    snippet = open_dialog(reader, figure).get_by_role("textbox").input_value()
    address = html.unescape(re.search(r'<iframe data-shardwise src="(.*?)"', snippet)[1])
    path, _, fragment = address.partition("#")
    assert path == embed.page.url.partition("#")[0]
    # A preset stands for all that it supplies.
    free = {name for name, variable in VARIABLES.items() if variable.default is not None}
    assert dict(parse_qsl(stated)).items() <= dict(parse_qsl(fragment)).items()
    assert dict(parse_qsl(fragment)).keys() == free | dict(parse_qsl(stated)).keys()
    embed.visit(fragment, figures=True)
    assert embed.drawing("meter-ep").inner_html() == figure.locator(".drawing > svg").first.inner_html()


def test_the_dialog_copies_closes_and_passes_axe(reader):
    reader.visit("B=1000000")
    figure = reader.page.locator('figure[data-figure="board"]')
    dialog = open_dialog(reader, figure)
    assert serious_findings(reader.page) == []
    reader.page.bring_to_front()
    with confirmed_copy(dialog.get_by_role("button", name="Copy")):
        reader.page.keyboard.press("Enter")
    copied = reader.clipboard()
    assert re.search(r"embed/board.html#\S*;B=1000000&", copied) and 'sandbox="allow-scripts"' in copied
    dialog.get_by_role("button", name="Close").click()
    expect(figure.get_by_role("button", name="Embed")).to_be_focused()


def saved_svg(figure):
    return figure.evaluate(
        """async (figure) => {
          const dialog = document.querySelector("dialog");
          dialog.close();
          figure.querySelector(".embed-button").click();
          while (dialog.dataset.state === "waiting") await new Promise((done) => setTimeout(done));
          return (await fetch(dialog.querySelector("a[download]").href)).text();
        }"""
    )


@pytest.mark.sweep
def test_every_figures_svg_looks_as_it_does_on_the_page_with_no_styles(reader, open_reader, tmp_path):
    reader.visit("model=deepseek-v3&B=1000000", figures=True)
    alone = open_reader().page
    for name in FIGURES:
        figure = reader.page.locator(f'figure[data-figure="{name}"]:not([data-case])')
        reader.page.keyboard.press("Escape")
        reader.bring(figure)
        svg = saved_svg(figure)
        assert not re.search(r"<style|<script| class=| style=|var\(|color\(", svg), name
        assert "DeepSeek-V3 · TPU v5p · spec rates" in "".join(ElementTree.fromstring(svg).itertext()), name
        (tmp_path / f"{name}.svg").write_text(svg, encoding="utf-8")
        alone.goto((tmp_path / f"{name}.svg").as_uri())
        on_page = figure.locator(".drawing > svg").first.evaluate(LOOKS)
        assert on_page and alone.locator("svg > g").evaluate(LOOKS) == on_page, name


def test_the_svg_is_saved_on_light_paper_in_any_theme(reader):
    figure = reader.page.locator('figure[data-figure="board"]')
    light = saved_svg(figure)
    reader.page.emulate_media(color_scheme="dark")
    with reader.page.expect_download() as download:
        open_dialog(reader, figure).get_by_role("link", name="save it as an SVG").click()
    reader.page.emulate_media(color_scheme="light")
    assert (download.value.suggested_filename, download.value.path().read_text("utf-8")) == (
        "board.svg",
        light,
    )


def test_the_planners_snippet_has_its_state_and_lets_it_export(open_reader, site, tmp_path):
    reader = open_reader(permissions=["clipboard-write"])
    page, release = reader.page, held_runtime(reader)
    page.goto(f"{site}planner.html#chips=64&B=1000000", wait_until="domcontentloaded")
    reader.settle()
    page.get_by_role("button", name="Embed the planner").click()
    release()
    job = "mode=plan&model=llama-3-70b&hardware=tpu-v5p&chips=64&T=8192&B=1000000&tokens=15000000000000"
    snippet = re.compile(re.escape(f'src="{site}embed/planner.html#{job.replace("&", "&amp;")}"'))
    expect(page.get_by_role("dialog").get_by_role("textbox")).to_have_value(snippet)

    host = page.get_by_role("dialog").get_by_role("textbox").input_value()
    (tmp_path / "index.html").write_text(f'<!doctype html><link rel="icon" href="data:,">{host}')
    with serving(tmp_path) as origin:
        page.goto(origin)
        frame = planned(page)
        export = frame.locator('[data-part="export"]')
        expect(export).to_contain_text("chips = 64")
        copy = export.get_by_role("button", name="Copy")
        with confirmed_copy(copy):
            copy.click()
        with page.expect_download() as download:
            export.locator('button:not([data-key="copy"])').click()
        assert re.search(r"chips\W+64", download.value.path().read_text("utf-8"))
        with page.expect_popup() as popup:
            frame.get_by_role("link", name="likely").click()
        expect(popup.value).to_have_url(re.compile(r"/accuracy.html#.*planner-chips=64&.*B=1000000"))
