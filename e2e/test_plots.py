"""An author's site in a browser: plots, formulas, and values that follow links."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from figure_checks import faults_on
from playwright.sync_api import expect
from reader import PHONE

from shardwise_site.output.builder import build
from shardwise_site.training import training_site

FIRST = """---
site:
  variables:
    price: {default: 2.5, min: 1, max: 10, step: 0.5, unit: dollars, label: price of a chip-hour}
  formulas:
    day: {value: 24 * price * DP, unit: dollars, label: cost of a day}
variables:
  x: {default: 2, min: -5, max: 5, label: a variable whose label is so long that it fits no phone in one line}
---
A day costs {live}`day`. The critical batch is {slider}`B_crit`. [On](two.md)

:::{plot} day, 50000 over price
:name: day
:::
:::{plot} 1 / (x - 1), sqrt(x), -ceil(x) over x
:labels: Donaudampfschifffahrtsgesellschaftskapitaen; 一つの非常に長いラベルがここに続いています; steps
:::
:::{plot} B / DP, fsdp.floor over DP
:::
"""
SECOND = """---
page: two
variables:
  B_crit: {default: 3, min: 1, max: 9}
---
{live}`day`, {live}`B_crit` and {live}`builtin_B_crit`. [Back](one.md)
"""


@pytest.fixture(scope="module")
def address(web_root, web, tmp_path_factory):
    notes = tmp_path_factory.mktemp("plots")
    (notes / "one.md").write_text(FIRST, encoding="utf-8")
    (notes / "two.md").write_text(SECOND, encoding="utf-8")
    build(notes, training_site, web_root / "plots")
    return f"{web}plots/"


def test_a_plot_is_dragged_stepped_saved_and_embedded(open_reader, address):
    reader = open_reader(address)
    page, figure = reader.page, reader.figure("plot")
    handle = figure.locator(".handle").locator("visible=true")
    reader.drag(handle, 1000)
    reader.shows("day", "$122,880")
    handle.press("ArrowLeft")
    reader.shows("day", "$116,736")
    expect(handle).to_have_attribute("aria-valuetext", re.compile(r"price = \$9\.50"))
    reader.type("DP", "1024", within="figure")
    expect(reader.drawing("plot")).to_contain_text("cross at $2.03")
    reader.out("day").hover()
    expect(page.locator("#sw-tip")).to_contain_text("24 · $9.50 · 1,024")

    figure.get_by_role("button", name="Embed").click()
    with page.expect_download() as saved:
        page.locator("#sw-embed a[download]").click()
    assert "cross at $2.03" in "".join(ElementTree.parse(Path(saved.value.path())).getroot().itertext())
    source = re.search(r'src="(.*?)"', page.locator("#sw-embed textarea").input_value())[1]
    page.goto(source.replace("&amp;", "&"))
    expect(reader.ready().drawing("plot")).to_contain_text("cost of a day: $233,472")


@pytest.mark.sweep
def test_plots_fit_a_phone_and_shared_values_follow_links(open_reader, address):
    reader = open_reader(f"{address}#price=4&B_crit=1M", **PHONE)
    page = reader.page
    page.add_style_tag(content="* { content-visibility: visible !important }")
    reader.settle(figures=True)
    assert faults_on(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.get_by_role("link", name="On", exact=True).click()
    page.wait_for_url("**/two.html*")
    expect(reader.ready().page.locator("main")).to_contain_text("$49,152, 3 and 1M.")
    page.get_by_role("link", name="Back").click()
    page.wait_for_url("**/index.html*")
    expect(reader.ready().page.locator("main")).to_contain_text(
        "A day costs $49,152. The critical batch is 1M."
    )
