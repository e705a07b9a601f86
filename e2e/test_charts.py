"""The charts' crosshairs and markers, by mouse, finger and keyboard, with the real engine."""

import re

import pytest
from accessibility import serious_findings
from figure_checks import faults_on
from playwright.sync_api import expect
from reader import PHONE

CHARTS = (
    "scaling",
    "roofline",
    "overlap",
    "memory",
    "tp-limit",
    "split",
    "batch-sweep",
    "map",
    "expert-cost",
)
PAGE = "---\ntitle: Charts\ncases:\n  other: {DP: 64}\n---\n" + "".join(
    f":::{{figure}} {name}\n:::\n\n" for name in (*CHARTS, "other.roofline")
)
MOE = "model=deepseek-v3&hardware=h100"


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
def reader(desktop):
    return desktop.start_afresh()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tick(reader, name, text, anchor="middle"):
    """Where a tick's label stands on the screen."""
    return centre(reader.drawing(name).locator(f"text.{anchor}", has_text=re.compile(f"^{text}$")).last)


def drag_to(reader, name, x=None, y=None):
    mouse, start = reader.page.mouse, centre(reader.in_figure(name, ".handle"))
    mouse.move(*start)
    mouse.down()
    mouse.move(x or start[0], y or start[1], steps=5)
    mouse.up()
    reader.settle()


def has(reader, **values):
    for name, value in values.items():
        expect(reader.control(name)).to_have_attribute("data-value", str(value))


def test_hovering_reads_the_values_under_the_pointer(reader):
    x, _ = tick(reader, "roofline", "1k")
    reader.page.mouse.move(x, centre(reader.in_figure("roofline", ".crosshair"))[1])
    readout = reader.page.locator(".readout")
    expect(readout).to_contain_text("1,000 tokens a chip")
    expect(readout).to_contain_text("share of peak39.2%")  # 1,000 / 2,550
    assert centre(reader.page.locator(".crosshair-dot"))[0] == pytest.approx(x, abs=1.5)
    reader.page.mouse.move(0, 0)
    expect(readout).to_have_count(0)


@pytest.mark.parametrize("name", CHARTS)
def test_every_chart_can_be_read_by_keyboard(reader, name):
    reader.visit(MOE)
    crosshair, headings = reader.in_figure(name, ".crosshair"), []
    crosshair.focus()
    for key in ("Home", "ArrowRight", "End"):
        reader.page.keyboard.press(key)
        headings.append(crosshair.locator(".readout strong").text_content())
        assert crosshair.get_attribute("aria-valuetext").startswith(headings[-1] + ": ")
    assert len(set(headings)) == 3
    reader.page.keyboard.press("Escape")
    expect(reader.page.locator(".readout")).to_have_count(0)


def test_an_open_readout_follows_the_state(reader):
    crosshair = reader.in_figure("memory", ".crosshair")
    crosshair.focus()
    expect(crosshair).to_contain_text("gradients0\xa0B")
    reader.visit("param_bytes=16")
    expect(crosshair).to_contain_text("gradients141\xa0GB")
    expect(crosshair).to_be_focused()


@pytest.mark.parametrize(
    ("name", "link", "label", "values"),
    [
        ("scaling", "", "1k", {"DP": 1024}),
        ("roofline", "DP=1000", "100", {"B": 100_000, "DP": 1000}),
        ("tp-limit", "", "32", {"TP": 32}),
        ("split", "", "2", {"DP": 2048, "TP": 2}),
        ("split", "DP=100&TP=3", "4", {"DP": 75, "TP": 4}),
        ("batch-sweep", "", "100M", {"B": 100_000_000}),
        ("expert-cost", MOE, "64", {"EP": 64}),
    ],
)
def test_a_marker_dragged_to_a_tick_sets_that_value(reader, name, link, label, values):
    reader.visit(link)
    x, _ = tick(reader, name, label)
    drag_to(reader, name, x)
    has(reader, **values)
    assert centre(reader.in_figure(name, ".grip"))[0] == pytest.approx(x, abs=3)
    assert centre(reader.in_figure(name, ".handle")) == pytest.approx(
        centre(reader.in_figure(name, ".grip")), abs=1
    )


def test_the_maps_marker_moves_both_ways_as_one_step_of_history(reader):
    entries = reader.page.evaluate("history.length")
    drag_to(reader, "map", tick(reader, "map", "1k")[0], tick(reader, "map", "100M", "end")[1])
    has(reader, DP=128, TP=8, B=100_000_000)
    expect(reader.drawing("map")).to_have_attribute("aria-label", re.compile("FSDP alone is enough"))
    reader.page.wait_for_function("location.hash.includes('DP=128')")
    assert reader.page.evaluate("history.length") <= entries + 1
    reader.page.go_back()
    has(reader, DP=512, B=2_000_000)


def test_a_click_on_a_marker_changes_nothing(reader):
    reader.visit("B=2100000")
    reader.in_figure("roofline", ".handle").click()
    reader.settle()
    has(reader, B=2_100_000)


def test_quick_key_presses_all_count(reader):
    handle = reader.in_figure("map", ".handle")
    handle.evaluate(
        """(handle, keys) => { for (const key of keys) for (const type of ["keydown", "keyup"])
            handle.dispatchEvent(new KeyboardEvent(type, {key, bubbles: true})); }""",
        ["ArrowLeft", "ArrowUp", "ArrowLeft", "ArrowUp", "ArrowUp"],
    )
    has(reader, DP=128, B=4_000_000)
    expect(handle).to_have_attribute("aria-valuetext", re.compile("4M tokens on 1,024 chips"))


def test_a_marker_keeps_the_focus_and_stops_at_the_ends(reader):
    handle = reader.in_figure("split", ".handle")
    handle.focus()
    for key, dp, tp in (
        ("ArrowRight", 256, 16),
        ("Home", 4096, 1),
        ("ArrowLeft", 4096, 1),
        ("ArrowUp", 2048, 2),
    ):
        reader.page.keyboard.press(key)
        reader.settle()
        has(reader, DP=dp, TP=tp)
    expect(handle).to_be_focused()


def test_a_cases_marker_moves_only_its_case(reader):
    reader.page.locator('[data-case="other"] .handle').locator("visible=true").press("ArrowRight")
    has(reader, **{"other.B": 2_500_000, "B": 2_000_000})


def test_controls_come_and_go_with_a_charts_meaning(reader):
    expect(reader.in_figure("expert-cost", "[role=slider]")).to_have_count(0)
    reader.visit(MOE)
    expect(reader.in_figure("expert-cost", "[role=slider]")).to_have_count(2)
    reader.visit("")
    expect(reader.in_figure("expert-cost", "[role=slider]")).to_have_count(0)


def test_the_timelines_tabs_choose_the_scheme(reader):
    reader.figure("overlap").get_by_role("radio", name="TP", exact=True).check()
    expect(reader.drawing("overlap")).to_contain_text("activations of layer n+1")


def test_axe_finds_nothing(reader):
    reader.visit(MOE, figures=True)
    reader.in_figure("split", ".crosshair").focus()
    assert serious_findings(reader.page) == []


def test_a_finger_drags_a_marker_without_scrolling(phone):
    phone.visit("", figures=True)
    target = tick(phone, "map", "100")[0], tick(phone, "map", "100M", "end")[1]
    start, figure = centre(phone.in_figure("map", ".handle")), phone.figure("map")
    # `scrollY` would change whenever a figure further up is redrawn to another height.
    top = figure.bounding_box()["y"]
    touch = phone.page.context.new_cdp_session(phone.page)
    for kind, share in (("touchStart", 0), ("touchMove", 0.3), ("touchMove", 0.7), ("touchMove", 1)):
        x, y = (a + share * (b - a) for a, b in zip(start, target, strict=True))
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    has(phone, DP=16, B=100_000_000)
    phone.settle(figures=True)
    assert figure.bounding_box()["y"] == pytest.approx(top, abs=1)


def test_a_tap_opens_a_readout_that_fits_a_phone(phone):
    phone.visit(MOE, figures=True)
    assert faults_on(phone.page) == []
    for name in CHARTS:
        plot = phone.in_figure(name, ".crosshair")
        box = plot.bounding_box()
        for share in (0.05, 0.55, 0.97):
            phone.page.touchscreen.tap(box["x"] + box["width"] * share, box["y"] + 6)
            shown = plot.locator(".readout").bounding_box()
            assert 0 <= shown["x"] <= 360 - shown["width"], name
        assert phone.page.evaluate("document.documentElement.scrollWidth") == 360
