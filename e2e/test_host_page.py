"""What a frame does to the page round it, and takes from it."""

from collections import Counter

import pytest
from frames import frames_of, heard_out
from playwright.sync_api import expect
from reader import FALLS_SHORT, RUNTIME, QuietHandler, serving, stop_clock, with_header

# A page looks for its section for up to twenty frames.
SOME_FRAMES = "async () => { for (let i = 0; i < 25; i++) await new Promise(requestAnimationFrame); }"


@pytest.fixture
def counted(site_folder):
    """The site's address, and how often each path was asked for."""
    asked = Counter()

    class Handler(QuietHandler):
        def do_GET(self):
            asked[self.path] += 1
            super().do_GET()

    with serving(site_folder, Handler) as site:
        yield site, asked


def snippet(site, page):
    frame = f'data-shardwise sandbox="allow-scripts" width="700" height="220" src="{site}embed/{page}"'
    return f'<iframe {frame}></iframe><script src="{site}embed.js"></script>'


def until_live(page, at=0):
    frame = page.locator("iframe").nth(at).content_frame
    expect(frame.locator("html")).to_have_attribute("data-engine", "ready")
    return frame


def test_frames_share_one_download_and_refuse_a_part_that_is_not_the_sites(open_host, counted):
    site, asked = counted
    # This host page spoils one part on its way to the second frame.
    spoiler = """<script>addEventListener("message", (event) => {
      if (event.source !== frames[1] || !event.data.name?.startsWith("stdlib-1.")) return;
      event.stopImmediatePropagation();
      event.ports[0].postMessage('{"python_stdlib.zip": "AAAA"}');
    })</script>"""
    page = open_host("")
    # A frame waits only a second for the host's offer.
    stop_clock(page)
    page.set_content(spoiler + snippet(site, "meter-fsdp.html#B=1000000") * 2)
    for at in range(2):
        expect(until_live(page, at).locator(".drawing > svg").first).to_have_attribute(
            "aria-label", FALLS_SHORT
        )
    downloads = {path: count for path, count in asked.items() if RUNTIME.match(path)}
    assert len(downloads) > 5
    assert downloads == {path: 2 if "stdlib-1." in path else 1 for path in downloads}


def test_embed_js_loads_nothing_for_a_frame_but_the_runtime(open_host, counted):
    site, asked = counted
    page = open_host(snippet(site, "board.html"))
    borrow = """([folder, name]) => new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => resolve(data);
      parent.postMessage({ shardwise: "borrow", folder, name }, "*", [port2]);
    })"""
    for name in ("../other.0123456789ab.js", "attached-0123456789ab.js", ["other.0123456789ab.js"]):
        assert page.frames[1].evaluate(borrow, [f"{site}assets/", name]) is None
    assert [path for path in asked if "0123456789ab" in path] == []


@pytest.mark.sweep
def test_the_planner_never_scrolls_its_host_but_to_hold_the_control_in_use_still(open_host, site):
    gap = '<div style="height: 1500px"></div>'
    page = open_host(gap + snippet(site, "planner.html#chips=1024&at=export") + gap)
    frame = page.frame_locator("iframe")
    expect(page.locator("iframe")).not_to_have_css("height", "220px")
    page.evaluate(SOME_FRAMES)
    assert page.evaluate("scrollY") == 0

    def done():
        expect(frame.locator("html")).to_have_attribute("data-plan", "done")
        heard_out(page, *frames_of(page))
        assert page.locator("iframe").evaluate("(frame) => frame.clientHeight") == height()

    def height():
        return frame.locator("body").evaluate("(body) => Math.ceil(body.getBoundingClientRect().height)")

    frame.get_by_label("Hold for the whole plan").press("Space")
    control = frame.locator('[data-var="pin_tp"]').last
    control.evaluate("(control) => control.scrollIntoView({block: 'center'})")
    control.focus()
    done()
    on_screen, in_frame = control.bounding_box()["y"], control.evaluate("(c) => c.getBoundingClientRect().y")
    for key in ("ArrowRight", "End"):
        page.keyboard.press(key)
        done()
        assert control.bounding_box()["y"] == pytest.approx(on_screen, abs=2)
    assert abs(control.evaluate("(c) => c.getBoundingClientRect().y") - in_frame) > 100


@pytest.mark.parametrize(("name", "control"), [("ring", ".player input"), ("shards", ".picker")])
def test_a_figure_opens_at_the_step_or_the_choice_of_its_snippet(reader, open_host, name, control):
    reader.visit("B=1000000&hardware=h100")
    figure = reader.figure(name)
    slider = figure.locator(control).first
    opening = slider.get_attribute("aria-valuetext")
    for _ in range(2):
        slider.press("ArrowRight")
    says = slider.get_attribute("aria-valuetext")
    figure.get_by_role("button", name="Embed").click()
    dialog = reader.page.get_by_role("dialog")
    expect(dialog).to_have_attribute("data-state", "ready")
    code = dialog.get_by_role("textbox").input_value()
    reader.page.keyboard.press("Escape")

    frame = until_live(open_host(code))
    assert says != opening
    expect(frame.locator(control).first).to_have_attribute("aria-valuetext", says)


@pytest.fixture
def site_with_cors(site_folder):
    """A whole page in a sandbox, unlike an embed, fetches its math font, which takes this header."""
    with serving(site_folder, with_header("Access-Control-Allow-Origin", "*")) as site:
        yield site


@pytest.mark.parametrize("page_name", ["planner.html#export", "../accuracy.html#B=1&at=runs"])
def test_no_section_in_a_frames_address_scrolls_the_host(site_with_cors, open_host, page_name):
    page = open_host('<div style="height: 1500px"></div>' + snippet(site_with_cors, page_name))
    expect(page.frame_locator("iframe").locator("html")).to_have_attribute("data-opened", "")
    page.frame_locator("iframe").locator("html").evaluate("() => document.fonts.ready.then(() => {})")
    page.evaluate(SOME_FRAMES)
    assert page.evaluate("scrollY") == 0
