"""State in the address, and the page before, without and after its engine."""

import re

from playwright.sync_api import expect
from reader import CLIPBOARD, RUNTIME, confirmed_copy, held_runtime


def has_fragment(reader, fragment):
    expect(reader.page).to_have_url(re.compile(f"/{re.escape(fragment)}$"))


def test_the_address_follows_gestures_and_back_undoes_them(open_reader, site):
    reader = open_reader(site)
    reader.type("B", "4,194,304")
    has_fragment(reader, "#B=4194304")
    reader.drag(reader.control("DP"), 40)
    has_fragment(reader, "#B=4194304&DP=2048")

    reader.page.locator('.contents a[href="#pipelining"]').click()
    has_fragment(reader, "#B=4194304&DP=2048&at=pipelining")
    expect(reader.page.locator("#pipelining")).to_be_in_viewport()
    reader.shows("dp.tokens", "2,048")

    for _ in range(2):
        reader.page.go_back()
    reader.shows("dp.tokens", "8,192")
    reader.page.go_back()
    reader.shows("dp.tokens", "3,906")
    reader.page.go_forward()
    reader.shows("dp.tokens", "8,192")


def test_a_link_marks_the_defaults_as_stale_and_keeps_early_input(open_reader, site):
    reader = open_reader()
    release = held_runtime(reader)
    reader.page.goto(f"{site}#hardware=h100&model=gpt-oss-120b&at=fsdp", wait_until="domcontentloaded")
    expect(reader.page.locator("#sw-status")).to_contain_text("not yet current")
    expect(reader.page.locator("#sw-status progress")).to_be_visible()
    expect(reader.out("fsdp.floor")).to_have_css("opacity", "0.4")
    expect(reader.page.locator("#fsdp")).to_be_in_viewport()
    reader.type("B", "512k")

    release()
    reader.ready()
    reader.shows("fsdp.floor", "79,200")
    reader.shows("dp.tokens", "1,000")
    expect(reader.out("fsdp.floor")).to_have_css("opacity", "1")
    has_fragment(reader, "#model=gpt-oss-120b&hardware=h100&B=512000&at=fsdp")


def test_a_damaged_link_keeps_its_good_values_and_its_text_stays_text(open_reader, site):
    reader = open_reader(f"{site}#axes=3&DP=%3Cimg%20src%3Dx%3E&Bee=1&model=%E0%A4%A&TP=")
    reader.shows("fsdp.floor", "850")
    notice = reader.page.locator("#sw-link-notice")
    for dropped in ("DP: “<img src=x>” is not a number", "unknown variable “Bee”", "unknown model"):
        expect(notice).to_contain_text(dropped)
    expect(notice.locator("img")).to_have_count(0)
    has_fragment(reader, "#axes=3")


def test_a_failed_engine_leaves_a_readable_page_and_a_retry(open_reader, site):
    reader = open_reader()
    reader.page.route(RUNTIME, lambda route: route.abort())
    reader.page.goto(site)
    expect(reader.page.locator("html")).to_have_attribute("data-engine", "failed")
    expect(reader.page.locator("#sw-status")).to_contain_text("The engine failed")
    reader.shows("fsdp.floor", "2,550")
    reader.type("W_ici", "90 GB/s")
    reader.expects_error("ERR_FAILED")

    reader.page.unroute(RUNTIME)
    reader.page.get_by_role("button", name="Retry").click()
    expect(reader.page.locator("html")).to_have_attribute("data-engine", "ready")
    reader.shows("fsdp.floor", "5,100")


def test_the_page_is_whole_without_scripts(open_reader, site):
    reader = open_reader(site, wait=False, java_script_enabled=False)
    reader.shows("fsdp.floor", "2,550")
    reader.shows("mixed.floor", "113")
    reader.shows("pods.floor", "73,440")
    figures = reader.page.locator("figure[data-figure]")
    assert figures.count() >= 20
    expect(figures.locator('.drawing[data-layout="wide"] > svg')).to_have_count(figures.count())
    expect(reader.page.locator("[data-out]:empty:not(.words)")).to_have_count(0)
    # A menu that could change would name a state that the numbers are not in.
    assert reader.page.locator("select[data-var]").count() and reader.page.locator(".tabs input").count()
    expect(reader.page.locator("select:enabled, .tabs input:enabled")).to_have_count(0)


def test_the_page_asks_nothing_of_another_host_and_copies_its_link(open_reader, site):
    reader = open_reader(**CLIPBOARD)
    asked = []
    reader.page.context.on("request", lambda request: asked.append(request.url))
    reader.page.goto(f"{site}#B=3000001&at=mixed")
    reader.ready()
    expect(reader.page.locator(".contents [aria-current]")).to_have_attribute("href", "#mixed")
    assert reader.copied_by(reader.page.locator("#sw-copy")) == f"{site}#B=3000001&at=mixed"
    assert any(RUNTIME.search(url) for url in asked)
    assert [url for url in asked if not url.startswith((site, "data:", "blob:"))] == []


def test_a_link_holds_a_value_that_is_still_being_typed(open_reader, site_from):
    site = site_from("{slider}`B` {live}`fsdp.floor`", first_answers=True)
    reader = open_reader(**CLIPBOARD)
    release = held_runtime(reader)
    reader.page.goto(f"{site}#model=deepseek-v3&F=4096", wait_until="domcontentloaded")

    def copied_after_typing(text):
        reader.control("B").click()
        reader.page.keyboard.type(text)
        # As a touch does on an iPhone, this leaves the focus where it is.
        with confirmed_copy(reader.page.locator("#sw-copy")):
            reader.page.locator("#sw-copy").dispatch_event("click")
        return reader.clipboard().removeprefix(site)

    # Another model brings its own F.
    reader.control("model").select_option("llama-3-8b")
    assert copied_after_typing("4M") == "#model=llama-3-8b&B=4M"
    release()
    reader.ready()
    assert copied_after_typing("8M") == "#model=llama-3-8b&B=8000000"


def test_a_link_to_another_page_carries_input_that_is_not_yet_answered(open_reader, site):
    reader = open_reader()
    held_runtime(reader)
    reader.page.goto(site, wait_until="domcontentloaded")
    reader.control("B").click()
    reader.page.keyboard.type("4M")
    reader.page.get_by_role("navigation", name="Pages").get_by_text("Accuracy").dispatch_event("click")
    expect(reader.page).to_have_url(f"{site}accuracy.html#B=4M")
    reader.page.unroute_all(behavior="ignoreErrors")


def test_a_second_copy_is_confirmed_for_as_long_as_the_first(open_reader, site_from):
    reader = open_reader(**CLIPBOARD)
    page = reader.page
    page.clock.install(time=0)
    page.goto(site_from("{slider}`B` {live}`fsdp.floor`"))
    reader.ready()
    page.clock.pause_at(3600)
    button = page.locator("#sw-copy")
    for _ in range(2):
        button.evaluate("(button) => { button.textContent = 'Copy link'; button.click(); }")
        expect(button).to_have_text("Copied")
        page.clock.run_for(1000)
    assert button.text_content() == "Copied"
    page.clock.run_for(1000)
    assert button.text_content() == "Copy link"
