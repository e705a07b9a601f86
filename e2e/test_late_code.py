"""The bridge needs the estimator, which a page fetches only when the reader comes near."""

import re

import pytest
from playwright.sync_api import expect

ESTIMATOR = re.compile(r"/assets/late-\d+\.")
BRIDGE = 'figure[data-figure="bridge-time"]'


def scroll_to_the_bridge(reader):
    """Returns its drawing, and what that says while it is still the one from the build."""
    drawing = reader.page.locator(f"{BRIDGE} .drawing").locator("visible=true")
    expect(reader.page.locator(f"{BRIDGE} .drawing[data-postponed]")).to_have_count(2)
    built = reader.page.locator(f"{BRIDGE} [data-layout=wide]").text_content()
    reader.bring(reader.page.locator(BRIDGE))
    return drawing, built


def is_redrawn(reader, drawing, built):
    expect(drawing).to_have_css("opacity", "1")
    expect(reader.page.locator("#sw-late-code")).to_be_hidden()
    assert drawing.text_content() != built


def test_it_is_fetched_on_arrival_and_a_failure_offers_a_retry(open_reader, site):
    reader, held = open_reader(), []
    reader.page.route(ESTIMATOR, lambda route: held.append(route), times=1)
    reader.page.goto(f"{site}#B=8M")
    reader.ready().settle(figures=True)
    assert held == []

    drawing, built = scroll_to_the_bridge(reader)
    notice = reader.page.locator("#sw-late-code")
    expect(notice).to_contain_text("Loading the estimator")
    expect(drawing).to_have_css("opacity", "0.4")
    while not held:
        reader.page.evaluate("0")
    held[0].fulfill(body="<!-- a sign-in page")
    expect(notice).to_contain_text("The estimator did not load")
    reader.type("B", "4M", ".bar")
    expect(reader.out("dp.tokens")).to_have_attribute("data-value", "7812.5")

    notice.get_by_role("button", name="Retry").click()
    is_redrawn(reader, drawing, built)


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
