"""The page before its engine: stored answers to the first changes, and the hand-over."""

import base64
import gzip
import json
import random
import re
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect
from reader import PHONE, held_runtime

from shardwise.chapter.subject import TRAINING
from shardwise.explorable.session import Session

OPENING = "main > section:first-of-type"
SHOWN = """() => document.documentElement.hasAttribute("data-stale") ? null : Object.fromEntries(
  [...document.querySelectorAll("[data-out]:not([data-stale], [data-stale] *)")]
    .map((value) => [value.dataset.slot, value.textContent]))"""
UNGREYED = """() => [...document.querySelectorAll(".bar [data-var]:not([data-stale])")]
  .map(({dataset}) => [dataset.var, dataset.value])"""


@pytest.fixture
def open_early(open_reader):
    def open_at(address, **options):
        reader = open_reader(**options)
        reader.release = held_runtime(reader)
        reader.page.goto(address, wait_until="domcontentloaded")
        reader.status = reader.page.locator("#sw-status")
        return reader

    return open_at


def is_current(locator, current=True):
    expect(locator).to_have_css("opacity", "1" if current else "0.4")


def test_a_drag_is_answered_an_unlikely_pair_waits_and_the_engine_gets_both(open_early, site):
    reader = open_early(site)
    board = reader.page.locator(f"{OPENING} .drawing[data-layout=wide] svg").first
    later = reader.page.locator('main > section:not(:first-of-type) [data-out="dp.tokens"]').first
    before = board.text_content()
    # Three stops up from 2M is 4M, and 4M over 512 chips is 7,812.5.
    reader.drag(reader.control("B", OPENING), 30)
    expect(reader.out("dp.tokens")).to_have_attribute("data-value", "7812.5")
    is_current(reader.out("dp.tokens"))
    is_current(later, False)
    assert board.text_content() != before
    expect(reader.status).to_contain_text("only the opening")

    reader.page.click("#sw-reset")
    expect(reader.out("dp.tokens")).to_have_attribute("data-value", "3906.25")
    is_current(later)
    assert board.text_content() == before

    reader.control("hardware").select_option("h100")
    expect(reader.control("C", ".bar")).to_have_text("990 TFLOP/s")
    reader.control("DP", OPENING).press("ArrowUp")
    expect(reader.status).to_contain_text("This change has to wait")
    is_current(reader.out("dp.tokens"), False)

    reader.release()
    reader.ready().settle()
    assert reader.fragment() == "#hardware=h100&DP=768"
    reader.shows("dp.tokens", "2,604")
    expect(reader.page.locator("[data-stale]")).to_have_count(0)


def test_a_model_or_a_chip_with_the_batch_both_together_and_reset_are_answered(open_early, site):
    reader = open_early(site)
    batch, rate = reader.control("B", ".bar"), reader.control("C", ".bar")

    def answered(tokens, link):
        expect(reader.out("dp.tokens")).to_have_attribute("data-value", tokens)
        is_current(reader.out("dp.tokens"))
        is_current(rate)
        assert reader.fragment() == link

    reader.control("model").select_option("deepseek-v3")
    reader.drag(batch, 30)
    answered("7812.5", "#model=deepseek-v3&B=4000000")
    expect(reader.control("L", ".bar")).to_have_text("61")

    # Three changes are not stored, so the old chip's rate must not pass for the new one's.
    reader.control("hardware").select_option("h100")
    is_current(reader.out("dp.tokens"), False)
    is_current(rate, False)
    is_current(batch)
    reader.page.click("#sw-reset")
    answered("3906.25", "#model=deepseek-v3&hardware=h100")
    expect(rate).to_have_text("990 TFLOP/s")

    reader.control("model").select_option("llama-3-70b")
    reader.type("B", "3.3M", ".bar")
    batch.press("End")
    answered("1953125", "#hardware=h100&B=1000000000")
    reader.page.go_back(wait_until="commit")
    is_current(reader.out("dp.tokens"), False)
    reader.page.go_back(wait_until="commit")
    answered("3906.25", "#hardware=h100")


def test_a_link_to_a_stored_state_is_answered(open_early, site):
    reader = open_early(f"{site}#B=4e6&hardware=h100")
    expect(reader.out("dp.tokens")).to_have_attribute("data-value", "7812.5")
    is_current(reader.out("dp.tokens"))


def test_a_drag_goes_on_through_the_hand_over(open_early, site):
    reader = open_early(site)
    reader.settle()
    box = reader.control("B", OPENING).bounding_box()
    x, y = box["x"] + 5, box["y"] + 5
    reader.page.mouse.move(x, y)
    reader.page.mouse.down()
    reader.page.mouse.move(x + 30, y, steps=3)
    expect(reader.out("dp.tokens")).to_have_attribute("data-value", "7812.5")
    reader.release()
    reader.ready()
    reader.page.mouse.move(x + 60, y, steps=3)
    reader.page.mouse.up()
    expect(reader.out("dp.tokens")).to_have_attribute("data-value", "15625")
    expect(reader.page).to_have_url(re.compile("#B=8000000$"))


def test_a_typed_value_and_an_unlikely_pair_with_a_link_wait(open_early, site):
    reader = open_early(site)
    reader.type("B", "3.3M", OPENING)
    expect(reader.status).to_contain_text("This change has to wait")
    is_current(reader.out("dp.tokens"), False)

    reader = open_early(f"{site}#DP=64")
    is_current(reader.out("dp.tokens"))
    reader.control("B", OPENING).press("ArrowUp")
    expect(reader.status).to_contain_text("This change has to wait")
    is_current(reader.out("dp.tokens"), False)


def test_answers_that_do_not_arrive_leave_the_change_waiting(open_early, site):
    reader = open_early(site)
    reader.page.route(re.compile("answers"), lambda route: route.fulfill(body=""))
    with reader.page.expect_response(re.compile("answers")):
        reader.control("B", OPENING).press("ArrowUp")
    is_current(reader.out("dp.tokens"), False)


def test_whatever_is_shown_as_current_is_what_the_engine_gives(open_early, site):
    """Seeded runs of input, among them refused values and menus that change other variables."""
    page = open_early(site).page
    manifest = json.loads(page.text_content("#sw-data"))
    settings = {
        "B": ["2000000", "4000000"],
        "k": ["1", "4"],
        "E": ["1", "8"],
        "TP": ["8", "2"],
        "hardware": ["tpu-v5p", "tpu-v5e", "h100"],
        "model": ["llama-3-70b", "deepseek-v3"],
    }
    act = """([name, text]) => {
      if (!name) return document.getElementById("sw-reset").click();
      const button = document.body.appendChild(document.createElement("button"));
      button.dataset.set = JSON.stringify([[name, text]]);
      button.click();
    }"""
    go_back = """() => {
      history.replaceState({shardwise: true}, "", "#");
      dispatchEvent(new PopStateEvent("popstate", {state: history.state}));
    }"""
    for name, texts in settings.items():
        for text in texts:
            page.evaluate(go_back)
            page.evaluate(act, [name, text])
            page.wait_for_function(SHOWN)
    expect(page.locator('script[src*="answers"]')).to_have_count(0)
    session, draw, answered = Session(TRAINING, manifest["engine"]), random.Random(1), 0
    values, views = {}, {}
    for _ in range(40):
        page.evaluate(go_back)
        actions, entered = [{"load": []}], set()
        for name in draw.choices([*draw.sample(list(settings), 3), ""], [3, 2, 1, 1], k=4):
            entry = [name, draw.choice(settings.get(name, [""]))]
            page.evaluate(act, entry)
            actions.append({"set": [entry]} if name else {"reset": True})
            entered.add(name)
            shown = page.evaluate(SHOWN) or {}
            reply = session.update({"actions": actions, "values": list(map(int, shown))})
            values, views = values | reply["values"], views | reply["controls"]
            assert shown == {slot: values[int(slot)][0] for slot in shown}, actions
            # A control that waits shows what was entered into it.
            for control, value in page.evaluate(UNGREYED):
                assert value == views[control]["value"] or (not shown and control in entered), actions
            answered += bool(shown)
    assert 80 < answered < 160


def test_an_authors_page_is_answered_on_a_phone(open_early, site_from):
    front = "---\nvariables:\n  price: {default: 2, min: 1, max: 9}\n---\n"
    text = "At {slider}`price`, {live}`price * 7`. {scenario}`Dear <price=9>`\n\n:::{figure} board\n:::\n"
    reader = open_early(site_from(front + text, first_answers=True), **PHONE)
    reader.page.get_by_role("button", name="Dear").tap()
    reader.shows("price * 7", "63")
    is_current(reader.out("price * 7"))
    expect(reader.control("price")).to_have_text("9")


def test_two_of_an_authors_numbers_are_answered_together(open_early, site_from):
    front = "---\nvariables:\n  w: {default: 2, min: 1, max: 12}\n  h: {default: 3, min: 1, max: 12}\n---\n"
    reader = open_early(site_from(front + "{slider}`w` by {slider}`h` is {live}`w * h`.", first_answers=True))
    reader.drag(reader.control("h", "main"), 20)
    reader.drag(reader.control("w", "main"), 50)
    reader.shows("w * h", "35")
    is_current(reader.out("w * h"))


@pytest.mark.sweep
def test_every_stored_answer_is_what_the_browsers_engine_shows(open_reader, site, site_folder):
    reader = open_reader(site)
    listed = json.loads(reader.page.text_content("#sw-data"))["firstAnswers"]["scripts"]
    for [script] in listed.values():
        piece = re.search(r'json":"(.*?)"', (site_folder / script["url"]).read_text())[1]
        file = json.loads(gzip.decompress(base64.b64decode(piece)))
        for answer in file["answers"]:
            reader.visit(urlencode([tuple(entry) for entry in answer["change"]], quote_via=quote))
            shown, stored = reader.page.evaluate(SHOWN), file["defaults"]["values"] | answer["values"]
            both = shown.keys() & stored.keys()
            assert both and all(shown[slot] == stored[slot][0] for slot in both), answer["change"]
            for slot, svg in (file["defaults"]["wide"] | answer["wide"]).items():
                drawn = reader.page.locator(f'[data-figure-slot="{slot}"] [data-layout=wide] > svg').first
                assert drawn.text_content() == "".join(ElementTree.fromstring(svg).itertext()), answer[
                    "change"
                ]
