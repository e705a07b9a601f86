"""The examples on their authors' own Python: with no JavaScript, live, offline, and embedded in MkDocs."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

import pytest
from frames import fits
from playwright.sync_api import expect
from reader import held_runtime, serving

from shardwise_site.cli import main

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"


class Example(NamedTuple):
    value: str
    opens_at: str
    change: tuple[str, str]
    becomes: str
    mark: str  # is in the drawing after the change


CASES = {
    # A pendulum's period is 2π·√(L / g) times 1.0174 at 30°, and times 1.1803 at 90°.
    "pendulum": Example("T", "2.04 s", ("theta", "90"), "2.37 s", 'circle[cx="100.0"]'),
    # The usual tables give $5.996 a month for each $1,000 at 6% over 30 years, and $8.439 over 15.
    "loan": Example("monthly", "$1,199", ("term", "15"), "$1,688", 'text:text-is("year 15")'),
    # The readings scatter round 20 + 70·exp(−0.04 t), which is 55 at 17.3 and 40 at 31.3.
    "cooling": Example("wait", "17.3 minutes", ("ideal", "40"), "31.3 minutes", 'text:text-is("40 °C")'),
}
DRAWING = '[data-figure="drawing"] [data-layout="wide"] > svg'


@pytest.fixture(scope="module")
def built(web_root, tmp_path_factory):
    def build(name):
        if not (web_root / name).exists():
            folder = EXAMPLES / name
            if name == "pendulum":
                assert main(["new", str(folder := tmp_path_factory.mktemp("new"))]) == 0
            assert main(["build", str(folder), "--out", str(web_root / name), "--strict"]) == 0
        return web_root / name

    return build


@pytest.fixture(params=CASES)
def name(request, built):
    built(request.param)
    return request.param


def follows_the_change(reader, example):
    reader.type(*example.change, "main")
    reader.shows(example.value, example.becomes)
    expect(reader.figure("drawing").locator(f'[data-layout="wide"] {example.mark}')).to_be_attached()


def test_it_is_whole_with_no_javascript(name, open_reader, web):
    reader = open_reader(f"{web}{name}/", wait=False, java_script_enabled=False)
    reader.shows(CASES[name].value, CASES[name].opens_at)
    expect(reader.page.locator(DRAWING)).to_be_visible()
    expect(reader.page.locator('[data-figure="plot"] [data-layout="wide"] > svg')).to_be_visible()


def test_it_answers_before_python_starts_and_is_then_live_from_its_own_host(name, open_reader, web):
    reader, asked = open_reader(), []
    reader.page.on("request", lambda request: asked.append(request.url))
    release = held_runtime(reader)
    reader.page.goto(f"{web}{name}/", wait_until="domcontentloaded")
    follows_the_change(reader, CASES[name])
    release()
    reader.ready().page.get_by_role("button", name="Reset").click()
    reader.shows(CASES[name].value, CASES[name].opens_at)
    follows_the_change(reader, CASES[name])
    assert [url for url in asked if not url.startswith((web, "data:", "blob:"))] == []
    assert any("/packages-" in url for url in asked) == (name == "cooling")

    reader.page.reload()
    reader.ready().shows(CASES[name].value, CASES[name].becomes)


def test_the_offline_file_is_live(name, built, open_reader):
    reader = open_reader((built(name) / "shardwise-offline.html").as_uri(), offline=True)
    follows_the_change(reader, CASES[name])


def test_its_figure_is_live_in_mkdocs(name, open_reader, web, tmp_path):
    example, reader = CASES[name], open_reader(f"{web}{name}/")
    reader.figure("drawing").get_by_role("button", name="Embed").click()
    expect(reader.page.locator("#sw-embed")).to_have_attribute("data-state", "ready")
    (tmp_path / "docs").mkdir()
    snippet = reader.page.locator("#sw-snippet").input_value()
    (tmp_path / "docs" / "index.md").write_text(f"# Notes\n\n{snippet}\n", encoding="utf-8")
    # The theme would fetch its highlighter from another host.
    (tmp_path / "mkdocs.yml").write_text("site_name: Notes\ntheme: {name: mkdocs, highlightjs: false}\n")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q", "--strict"], cwd=tmp_path, check=True)
    with serving(tmp_path / "site") as host:
        reader.page.goto(host)
        frame = fits(reader.page)
        frame.locator(f'[data-var="{example.change[0]}"]').click()
        reader.page.keyboard.type(example.change[1])
        reader.page.keyboard.press("Enter")
        expect(frame.locator(f"{DRAWING} {example.mark}")).to_be_attached()


def test_a_docstring_is_the_tooltip_and_a_symbol_has_the_authors_meaning(built, open_reader, web):
    built("pendulum")
    reader = open_reader(f"{web}pendulum/")
    reader.out("T").hover()
    expect(reader.page.locator("#sw-tip")).to_contain_text("The time of one swing there and back")
    expect(reader.page.locator("#sw-tip")).to_contain_text("period(L, θ)= period(1 metre, 30 degrees)")
    reader.page.keyboard.press("Escape")
    reader.page.locator('math [data-sym="L"]').hover()
    expect(reader.page.locator("#sw-tip")).to_have_text("L: length")


def test_a_readers_text_stays_text_in_the_figure_and_in_the_saved_one(built, open_reader, web):
    built("loan")
    typed = """</text><circle r="99" onclick='x()'/><img src=x> R&D &lt;"""
    reader = open_reader(f"{web}loan/#purpose={quote(typed)}")
    figure = reader.figure("drawing")
    expect(reader.page.locator(f"{DRAWING} text").first).to_have_text(f"The loan for the {typed}")
    assert figure.locator("circle, img").count() == 0
    figure.get_by_role("button", name="Embed").click()
    with reader.page.expect_download() as download:
        reader.page.get_by_text("save it as an SVG").click()
    saved = ElementTree.parse(download.value.path()).getroot()
    assert f"The loan for the {typed}" in [node.text for node in saved.iter()]
    bars = [node.get("fill") for node in saved.iter() if node.get("width") == "13.6"]
    # The light theme's two fills, #3b7dcc and #e07a26.
    assert bars == ["rgb(59, 125, 204)", "rgb(224, 122, 38)"] * 30
