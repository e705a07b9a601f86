"""The diagrams that answer to a pointer, a finger and the keyboard, driven in a page with the real engine."""

import re

import pytest
from accessibility import AXE
from figure_checks import faults_on
from playwright.sync_api import expect
from reader import PHONE, never_giving_up, stop_clock

NAMES = ("layer", "shards", "explorer", "ring", "routing", "pipeline", "pods", "nodes")
PAGE = "---\ntitle: Diagrams\n---\n" + "".join(f":::{{figure}} {name}\n:::\n" for name in NAMES)
DEEPSEEK = "model=deepseek-v3&hardware=h100&EP=64"


@pytest.fixture(scope="module")
def address(site_from):
    return site_from(PAGE)


@pytest.fixture(scope="module")
def desktop(open_shared_reader, address):
    return open_shared_reader(address)


@pytest.fixture(scope="module")
def phone(open_shared_reader, address):
    return open_shared_reader(address, **PHONE)


@pytest.fixture
def unpowered(open_reader, address):
    """Opens the page with an engine that never starts."""

    def open_page(**options):
        reader = open_reader(**options)
        never_giving_up(reader.page)
        reader.page.add_init_script("window.Worker = class extends EventTarget { postMessage() {} }")
        reader.page.goto(address)
        return reader

    return open_page


def lit(drawing):
    return drawing.locator("[data-key].on").evaluate_all("marks => marks.map(mark => mark.dataset.key)")


def letters_on_chips(drawing):
    return drawing.locator("[data-during]:not([data-says]) text").locator("visible=true")


def test_pointing_at_a_chip_lights_its_shards_and_a_click_keeps_them(desktop):
    desktop.start_afresh()
    drawing = desktop.drawing("shards")
    chips = drawing.locator(".chip")
    chips.nth(5).hover()
    assert lit(drawing) == ["whole", "DP2", "TP1", "DP2TP1"]
    expect(drawing).to_contain_text("Chip 5 (DP rank 2, TP rank 1)")
    fills = drawing.locator("[data-key=DP2], [data-key=DP1]").evaluate_all(
        "marks => marks.map(mark => getComputedStyle(mark).fill)"
    )
    assert fills[0] != fills[1]
    desktop.page.mouse.move(0, 400)
    assert lit(drawing) == ["whole", "DP0", "TP0", "DP0TP0"]
    chips.nth(6).click()
    desktop.type("B", "4M", within='[data-figure="shards"]')
    expect(drawing).to_contain_text("4M × 8,192")
    assert lit(drawing) == ["whole", "DP3", "TP0", "DP3TP0"]


def test_the_explorer_follows_its_tabs_and_the_keyboard(desktop):
    desktop.start_afresh()
    desktop.figure("explorer").get_by_role("radio", name="FSDP + TP").check()
    drawing = desktop.drawing("explorer")
    expect(drawing).to_have_attribute("aria-label", re.compile(r"W_in\[D_DP, F_TP\]"))
    picker = desktop.figure("explorer").get_by_role("slider", name="Choose a chip")
    picker.press("End")
    picker.press("ArrowLeft")
    assert lit(drawing) == ["DP3TP0"] * 4
    expect(picker).to_have_attribute("aria-valuetext", re.compile("Chip 6 "))
    # The chosen chip is not in TP's smaller mesh, and the control keeps the focus through the redraw.
    desktop.visit("scheme=tp")
    expect(picker).to_have_attribute("aria-valuemax", "3")
    expect(picker).to_be_focused()
    assert lit(drawing) == ["TP0"] * 4


def test_pointing_at_a_gpu_lights_its_groups(desktop):
    desktop.start_afresh(DEEPSEEK)
    drawing = desktop.drawing("nodes")
    drawing.locator(".rank").nth(11).hover(position={"x": 8, "y": 8})
    assert lit(drawing) == ["TP8", "DP3", "EP0"]
    expect(drawing).to_contain_text("GPU 4 in node 2")


def test_a_microbatch_can_be_followed_through_each_schedule(desktop):
    desktop.start_afresh()
    desktop.figure("pipeline").get_by_role("radio", name="Zero-bubble").check()
    drawing = desktop.drawing("pipeline")
    expect(drawing).to_contain_text("bubble as drawn 11.1%")
    flights = drawing.locator(".flight")
    flights.nth(2).locator("text").first.hover()
    expect(flights.nth(2)).to_have_css("opacity", "1")
    expect(flights.nth(0)).to_have_css("opacity", "0.25")
    desktop.page.mouse.move(0, 400)
    expect(flights.nth(0)).to_have_css("opacity", "1")
    desktop.visit("L=1024&PP=256&microbatches=4096&schedule=interleaved")
    expect(drawing).to_contain_text("Drawn smaller")


def test_a_tap_chooses_a_token_or_a_chip(phone):
    phone.visit(DEEPSEEK)
    routing = phone.drawing("routing")
    routing.locator(".chip").nth(3).tap()
    expect(routing.locator(".route").locator("visible=true")).to_have_attribute("data-key", "token3")
    expect(routing).to_contain_text("Token 4 needs")
    shards = phone.drawing("shards")
    shards.locator(".chip").nth(3).tap()
    assert lit(shards) == ["whole", "DP1", "TP1", "DP1TP1"]
    assert min(shards.locator(".chip").first.bounding_box()[side] for side in ("width", "height")) >= 40


def test_what_a_choice_says_fits_a_phone(phone):
    phone.visit("model=kimi-k3&hardware=gb200&EP=512&scheme=mixed&collective=allreduce", figures=True)
    for slider in phone.page.locator("figure").get_by_role("slider").all():
        slider.press("End")
    expect(phone.drawing("ring").locator("[data-says]:not(.off)")).to_contain_text("Done in 6 hops")
    assert faults_on(phone.page) == []


def test_the_ring_plays_pauses_and_scrubs_without_the_engine(unpowered):
    reader = unpowered()
    drawing, scrubber = reader.drawing("ring"), reader.in_figure("ring", ".player input")
    button, packets = reader.in_figure("ring", ".player button"), drawing.locator("[data-travel]:not(.off)")
    expect(letters_on_chips(drawing)).to_have_text(list("ABCD"))
    stop_clock(reader.page)
    button.click()
    reader.page.clock.run_for(1000)
    expect(packets).to_have_count(4)
    expect(button).to_have_text("Pause")
    button.click()
    place = packets.first.bounding_box()
    reader.page.clock.run_for(1000)
    assert packets.first.bounding_box() == place
    assert place["x"] > letters_on_chips(drawing).first.bounding_box()["x"] + 50
    scrubber.press("ArrowRight")
    expect(letters_on_chips(drawing)).to_have_text(list("ADABBCCD"))
    expect(scrubber).to_have_attribute("aria-valuetext", re.compile("After hop 1 of 3"))
    button.click()
    reader.page.clock.run_for(3200)
    expect(letters_on_chips(drawing)).to_have_text(list("ABCD" * 4))
    expect(button).to_have_text("Replay")
    scrubber.click()
    assert float(scrubber.input_value()) == pytest.approx(1.5, abs=0.05)
    expect(reader.page.locator("html")).to_have_attribute("data-engine", "loading")


def test_with_reduced_motion_the_ring_jumps_from_hop_to_hop(unpowered):
    reader = unpowered(reduced_motion="reduce")
    drawing, button = reader.drawing("ring"), reader.in_figure("ring", ".player button")
    stop_clock(reader.page)
    button.click()
    reader.page.clock.run_for(2400)
    expect(letters_on_chips(drawing)).to_have_count(8)
    expect(drawing.locator("[data-travel]:not(.off)")).to_have_count(0)


def test_another_collective_starts_from_its_beginning(desktop):
    desktop.start_afresh()
    scrubber = desktop.in_figure("ring", ".player input")
    scrubber.press("End")
    desktop.figure("ring").get_by_role("radio", name="AllReduce").check()
    expect(scrubber).to_have_attribute("max", "6")
    expect(scrubber).to_have_value("0")
    for _ in range(3):
        scrubber.press("ArrowRight")
    expect(letters_on_chips(desktop.drawing("ring"))).to_have_text(list("ABCD"))


def test_the_scripts_controls_take_no_room_of_their_own(desktop, open_reader, address):
    desktop.visit("", figures=True)
    plain = open_reader(address, wait=False, java_script_enabled=False)
    for name in NAMES:
        heights = [
            reader.page.locator(f'[data-figure="{name}"] [data-layout=wide]').bounding_box()["height"]
            for reader in (plain, desktop)
        ]
        assert heights[0] == heights[1], name


def test_axe_finds_nothing_in_the_figures(desktop):
    desktop.visit(DEEPSEEK, figures=True)
    desktop.page.evaluate(AXE.read_text(encoding="utf-8"))
    found = desktop.page.evaluate("axe.run('figure', {resultTypes: ['violations']})")
    assert [(one["id"], one["nodes"][0]["html"]) for one in found["violations"]] == []
