"""The bridge needs the estimator, which a page fetches only when the reader comes near."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect
from reader import SCROLL_TO, held, never_giving_up

ESTIMATOR = re.compile(r"/assets/late-\d+\.")
BRIDGE = 'figure[data-figure="bridge-time"]'


def scroll_to_the_bridge(reader):
    """Returns its drawing, and what that says while it is still the one from the build."""
    drawing = reader.page.locator(f"{BRIDGE} .drawing").locator("visible=true")
    expect(reader.page.locator(f"{BRIDGE} .drawing[data-postponed]")).to_have_count(2)
    built = reader.page.locator(f"{BRIDGE} [data-layout=wide]").text_content()
    reader.page.locator(BRIDGE).evaluate(SCROLL_TO)
    return drawing, built


def is_redrawn(reader, drawing, built):
    expect(drawing).to_have_css("opacity", "1")
    expect(reader.page.locator("#sw-late-code")).to_be_hidden()
    expect(drawing).not_to_have_text(built)


def test_it_is_fetched_on_arrival_and_a_failure_offers_a_retry(open_reader, site):
    reader, asked = open_reader(), []
    never_giving_up(reader.page)
    reader.page.route(ESTIMATOR, lambda route: asked.append(route), times=1)
    reader.page.goto(f"{site}#B=8M")
    reader.ready().settle(figures=True)
    assert asked == []

    drawing, built = scroll_to_the_bridge(reader)
    notice = reader.page.locator("#sw-late-code")
    expect(notice).to_contain_text("Loading the estimator")
    expect(drawing).to_have_css("opacity", "0.4")
    while not asked:
        reader.page.evaluate("0")
    asked[0].fulfill(body="<!-- a sign-in page")
    expect(notice).to_contain_text("The estimator did not load")
    reader.control("B", ".bar").press_sequentially("4M\n")
    expect(reader.out("dp.tokens")).to_have_attribute("data-value", "7812.5")

    reader.page.locator(BRIDGE).get_by_role("button", name="Embed").press("Enter")
    expect(reader.page.get_by_role("dialog")).to_have_attribute("data-state", "failed")
    reader.page.keyboard.press("Escape")

    notice.get_by_role("button", name="Retry").click()
    is_redrawn(reader, drawing, built)


def test_a_figure_is_not_saved_until_it_has_been_drawn_for_the_readers_state(open_reader, site):
    reader = open_reader()
    page, release = reader.page, held(reader.page, ESTIMATOR)
    never_giving_up(page)
    page.goto(f"{site}#B=8M")
    drawing, built = scroll_to_the_bridge(reader.ready())
    page.locator(BRIDGE).get_by_role("button", name="Embed").press("Enter")
    expect(page.get_by_role("dialog")).to_have_attribute("data-state", "waiting")
    release()
    with page.expect_download() as download:
        page.get_by_role("link", name="save it as an SVG").click()
    saved = "".join(ElementTree.parse(download.value.path()).getroot().itertext())
    is_redrawn(reader, drawing, built)
    assert drawing.locator("[data-row]").last.text_content() in saved


@pytest.mark.sweep
def test_the_offline_file_and_a_return_visit_bring_it_in_too(open_reader, site, site_folder):
    reader = open_reader(site)
    reader.page.wait_for_function("Object.keys(localStorage).some((key) => key.includes('snapshot'))")
    for address in (f"{site}index.html", (site_folder / "shardwise-offline.html").as_uri()):
        reader.page.goto(f"{address}#B=8M")
        is_redrawn(reader.ready(), *scroll_to_the_bridge(reader))


@pytest.mark.sweep
def test_the_bridges_embed_brings_it_in(open_reader, site):
    reader = open_reader(f"{site}embed/bridge-time.html", wait=False)
    drawing = reader.page.locator(".drawing").locator("visible=true")
    built = drawing.text_content()
    reader.type("B", "8M")
    expect(drawing).not_to_have_text(built)
    is_redrawn(reader, drawing, built)
