"""The reader's input outlives a slow start, a visit to another page, and the author's next deployment."""

import html
import re

import pytest
from playwright.sync_api import expect
from reader import CLIPBOARD, RUNTIME, held_runtime

from shardwise_site.output.builder import build
from shardwise_site.training import training_site

PATHS = "paths => paths.map((path) => path.getAttribute('d'))"
RENT = """---
variables:
  price: {default: 2, min: 1, max: 9}
  hours: {default: 10, min: 1, max: 99}
  unread: {default: 5, min: 1, max: 9}
---
At {slider}`price` for {slider}`hours`, it is {live}`price * hours`.

:::{plot} price * hours over hours
:name: rent
:::

:::{plot} price + hours over hours
:::
"""


@pytest.fixture
def deploy(web_root, web, tmp_path):
    """Builds these files, each time to the same address."""

    def deployed(files):
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        build(tmp_path, training_site, web_root / tmp_path.name)
        return f"{web}{tmp_path.name}/"

    return deployed


def embed_dialog(reader, at):
    reader.page.keyboard.press("Escape")
    reader.page.get_by_role("button", name="Embed").nth(at).click()
    return reader.page.get_by_role("dialog")


def test_input_before_the_engine_is_in_the_address_the_links_and_the_history(open_reader, site):
    reader = open_reader()
    page, release = reader.page, held_runtime(reader)
    page.goto(site, wait_until="domcontentloaded")
    links = page.locator('a[href^="planner.html"]')
    built = links.evaluate_all("links => links.map((link) => link.href)")
    reader.drag(reader.control("B", ".bar"), 30)
    assert reader.fragment() == "#B=4000000"
    reader.control("hardware").select_option("h100")
    assert reader.fragment() == "#B=4000000&hardware=h100"
    assert page.locator("a[data-slot]").count() > 0
    for address in links.evaluate_all("links => links.map((link) => link.href)"):
        assert "#B=4000000&hardware=h100" in address

    page.go_back(wait_until="commit")
    assert reader.fragment() == "#B=4000000"
    page.click("#sw-reset")
    assert reader.fragment() == ""
    assert links.evaluate_all("links => links.map((link) => link.href)") == built

    reader.type("B", "3.3M", ".bar")
    page.goto(f"{site}NOTICES.txt")
    page.go_back(wait_until="domcontentloaded")
    entries = page.evaluate("history.length")
    release()
    reader.ready()
    expect(page).to_have_url(f"{site}#B=3300000")
    assert page.evaluate("history.length") == entries
    reader.expects_error("404")  # The notices name no icon.


def test_a_shared_value_that_is_another_pages_default_comes_back(open_reader, deploy):
    text = "{slider}`B` is {live}`B / 1000000`."
    site = deploy({"index.md": text, "other.md": f"---\npage: other\ndefaults: {{B: 4M}}\n---\n{text}"})
    reader = open_reader(site)

    def go_to(at):
        reader.page.get_by_role("navigation", name="Pages").get_by_role("link").nth(at).click()
        reader.page.wait_for_url(re.compile(["index", "other"][at] + r"\.html"))
        reader.ready().settle()

    reader.type("B", "4M", "main")
    go_to(1)
    reader.page.reload()
    go_to(0)
    reader.shows("B / 1000000", "4")
    reader.type("B", "2M", "main")
    go_to(1)
    reader.shows("B / 1000000", "2")
    reader.page.click("#sw-reset")
    reader.shows("B / 1000000", "4")
    go_to(0)
    reader.shows("B / 1000000", "2")


def test_a_snippet_and_a_link_outlive_new_defaults_and_new_curves(open_reader, deploy):
    site = deploy({"index.md": RENT})
    reader = open_reader(site, **CLIPBOARD)
    link = reader.copied_by(reader.page.locator("#sw-copy"))
    assert link == f"{site}#price=2&hours=10"
    snippet = embed_dialog(reader, 0).get_by_role("textbox").input_value()
    address = html.unescape(re.search(r'src="(.*?)"', snippet)[1])
    assert address == f"{site}embed/plot-index--rent.html#price=2&hours=10"

    # While the defaults stand, stating them costs the embed's reader nothing.
    embed, asked = open_reader(), []
    embed.page.on("request", lambda request: asked.append(request.url))
    embed.page.goto(address)
    expect(embed.page.locator("html")).not_to_have_attribute("data-stale", "")
    expect(embed.page.locator("html")).to_have_attribute("data-engine", "idle")
    assert not any(map(RUNTIME.search, asked))
    drawn = embed.page.locator(".drawing > svg").first.locator("path").evaluate_all(PATHS)

    edited = RENT.replace("default: 2", "default: 7").replace("{plot} price * hours", "{plot} hours * price")
    deploy({"index.md": edited})
    open_reader(link).shows("price * hours", "20")
    embed = open_reader(address)
    embed.settle(figures=True)
    expect(embed.control("price")).to_have_text("2")
    assert drawn and embed.page.locator(".drawing > svg").first.locator("path").evaluate_all(PATHS) == drawn


def test_a_plot_with_no_name_offers_no_snippet_and_keeps_its_released_address(open_reader, deploy):
    site = deploy({"index.md": RENT})
    reader = open_reader(site)
    dialog = embed_dialog(reader, 1)
    expect(dialog.get_by_text(":name: price-hours-over-hours")).to_be_visible()
    expect(dialog.get_by_role("textbox")).to_have_count(0)
    expect(dialog.get_by_role("link", name="save it as an SVG")).to_be_focused()
    assert reader.page.request.get(f"{site}embed/plot-index--price-hours-over-hours.html").ok


def test_space_leaves_a_focused_number_as_it_is(open_reader, deploy):
    reader = open_reader(deploy({"index.md": RENT}) + "#hours=40")
    hours = reader.control("hours", "main")
    hours.press("Space")
    expect(hours).to_have_text("40")
    hours.press("Tab")
    reader.settle()
    reader.shows("price * hours", "80")


def test_a_page_on_another_subject_passes_the_state_on_unread(open_reader, deploy):
    own = "---\npage: other\nsubject: none\nvariables:\n  B: {default: 3, min: 1, max: 9}\n---\n{live}`B * 2`"
    site = deploy({"index.md": "{slider}`B` {slider}`DP` {live}`B / DP`", "other.md": own})
    reader = open_reader(f"{site}#B=8&DP=4")
    for name in ("other", "index"):
        reader.page.locator(f'nav a[href^="{name}.html"]').click()
        reader.page.wait_for_url(re.compile(rf"{name}\.html"))
        reader.ready().settle()
        expect(reader.page.locator("#sw-link-notice")).to_be_hidden()
        reader.shows(*{"other": ("B * 2", "6"), "index": ("B / DP", "2")}[name])
