"""The whole chapter: on other presets, with its reading aids, and for every reader."""

import re
from itertools import cycle

import pytest
from accessibility import serious_findings
from playwright.sync_api import expect
from reader import BROKEN, PHONE

from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.catalog.model_presets import MODELS
from shardwise.chapter.figures.registry import FIGURES

UNFOLD = """() => {
    const style = document.head.appendChild(document.createElement('style'));
    style.textContent = 'main * { content-visibility: visible !important }';
    for (const details of document.querySelectorAll('details')) details.open = true;
}"""
# What a reader could come to see: no hidden passage, and each figure in one layout. In a crosshair's list,
# null is a point that is off the plot.
READABLE = """() => {
    const shown = selector => [...document.querySelectorAll(selector)].filter(e => !e.closest('[hidden]'));
    const drawings = shown('.drawing[data-layout=wide] > svg');
    return {
        values: shown('[data-out]').map(e => [e.dataset.out, e.textContent]),
        drawings: drawings.map(svg => svg.outerHTML.replace(/(?<=[[,])null(?=[\\],])/g, '')).join(' '),
        unnamed: drawings.filter(svg => (svg.getAttribute('aria-label') ?? '').length < 20).length,
    };
}"""
MOE_ON_GPUS = "model=deepseek-v3&hardware=h100&EP=64"


@pytest.mark.parametrize(("model", "hardware"), list(zip(MODELS, cycle(list(HARDWARE)[::4])))[::2])
def test_the_page_is_whole_on_a_sample_of_the_presets(reader, model, hardware):
    reader.visit(f"model={model}&hardware={hardware}", figures=True)
    page = reader.page.evaluate(READABLE)
    assert len(page["values"]) > 200
    assert dict(page["values"])["words.model"] == MODELS[model].name
    assert [pair for pair in page["values"] if BROKEN.search(pair[1])] == []
    # A value is empty only where its author chose no words.
    assert [source for source, text in page["values"] if not text and "''" not in source] == []
    assert [source for source, text in page["values"] if text == "n/a"] == []
    assert not BROKEN.search(page["drawings"])
    assert not page["unnamed"]


def test_the_chapter_shows_every_figure_but_the_repeated_meters_and_the_board(reader):
    shown = reader.page.locator("figure[data-figure]").evaluate_all("all => all.map(f => f.dataset.figure)")
    meters = {f"meter-{scheme}" for scheme in ("dp", "tp", "mixed", "ep", "pipeline", "pods")}
    assert set(shown) == {*FIGURES, "plot"} - meters - {"board"}


def test_the_words_follow_the_hardware_and_the_model(reader):
    penalty = reader.page.get_by_text("because every expert’s gradient is sent")
    reader.bring(reader.page.locator("#data-parallelism"))
    reader.shows("words.domain", "pod")
    reader.shows("words.link", "ICI")
    expect(penalty).to_be_hidden()
    reader.visit(MOE_ON_GPUS)
    reader.shows("words.domain", "node")
    reader.shows("words.link", "NVLink")
    expect(penalty).to_be_visible()


def test_a_value_opens_to_its_formula_and_a_pinned_one_follows_the_input(reader):
    floor, tip = reader.out("mixed.fsdp_floor"), reader.page.locator("#sw-tip")
    reader.bring(floor)
    floor.hover()
    expect(tip).to_contain_text("α = C / W = 459 TFLOP/s ÷ 540 GB/s = 850")
    reader.page.mouse.move(5, 500)
    expect(tip).to_be_hidden()
    floor.click()
    reader.type("W_ici", "90 GB/s")
    expect(tip).to_contain_text("= 1,700")
    reader.page.keyboard.press("Escape")
    expect(tip).to_be_hidden()
    reader.out("dp.tokens").focus()
    expect(tip).to_contain_text("2M ÷ 512")


def test_a_formula_opened_by_keyboard_stays_while_the_page_moves_under_a_resting_pointer(reader):
    value = reader.out("mixed.fsdp_floor")
    reader.bring(value)
    value.focus()
    # A browser sends this after a scroll, and the tip of a hovered value would close 120 ms later.
    value.evaluate(
        """(value) => {
          value.closest("section").dispatchEvent(new PointerEvent("pointerover", {bubbles: true}));
          return new Promise((done) => setTimeout(done, 121));
        }"""
    )
    expect(reader.page.locator("#sw-tip")).to_be_visible()


def test_a_symbol_is_defined_and_lights_up_in_text_and_figures(reader):
    symbol = reader.page.locator('p math [data-sym="F"]').first
    reader.bring(symbol)
    symbol.hover()
    expect(reader.page.locator("#sw-tip")).to_contain_text("The width of the MLP")
    in_figure = reader.page.locator('[data-figure="layer"] tspan[data-sym="F"]').first
    expect(in_figure).to_have_class(re.compile("lit"))
    expect(reader.page.locator('.lit:not([data-sym="F"])')).to_have_count(0)


def test_a_scenario_button_sets_several_values(reader):
    button = reader.page.get_by_role("button", name="in a GB200 rack")
    reader.bring(button)
    button.click()
    expect(reader.control("model")).to_have_value("deepseek-v3")
    reader.type("B", "62,914,560")
    reader.shows("ep.comms_time", "237 ms")


def test_a_problems_answer_is_hidden_and_follows_its_own_givens(reader):
    reader.bring(reader.control("p3.DP"))
    expect(reader.out("p3.run.days")).to_be_hidden()
    reader.page.locator('details:has([data-out="p3.run.days"]) summary').click()
    expect(reader.out("p3.run.days")).to_be_visible()
    # 6 × 70.55e9 × 15e12 FLOPs, at 4,096 × 990e12 × 0.45 a second.
    reader.shows("p3.run.days", "40.3 days")
    reader.type("p3.DP", "2048")
    reader.shows("p3.run.days", "80.6 days")
    reader.shows("DP", "512")


@pytest.mark.parametrize(
    ("link", "advice"),
    [
        ("DP=64", "Yes. Each chip has 3,906 tokens and needs 850"),
        ("", "Yes. Its limit is 11.2, and TP = 4 is the narrowest"),
        ("", "With a batch of 256 sequences, expect an MFU"),
        ("hardware=h100", "only a pipeline gives a chip more"),
        ("model=deepseek-v3&hardware=gb200&DP=64&TP=1&B=1M", "For the weights, yes."),
        ("model=llama-3-405b&DP=1&hardware=h100", "No layout of ours fits"),
    ],
)
def test_the_checklist_follows_the_state(reader, link, advice):
    reader.visit(link)
    checklist = reader.page.locator("section:has(#checklist)")
    reader.bring(checklist)
    expect(checklist.locator("[data-postponed]")).to_have_count(0)
    shown = checklist.locator("p").evaluate_all(
        "all => all.filter(p => !p.closest('[hidden]')).map(p => p.textContent).join('')"
    )
    text = re.sub(r"\s+", "", shown)
    assert advice.replace(" ", "") in text


def test_the_table_of_models_sorts_and_loads_a_row(open_reader, site):
    reader = open_reader(f"{site}tables.html")
    table = reader.page.locator('table[data-loads="model"]')
    reader.bring(table)
    for _ in range(2):
        table.get_by_role("button", name="Published").click()
    expect(table.locator("tbody th").first).to_have_text("Kimi K3")
    table.get_by_role("button", name="Mixtral").click()
    expect(reader.control("F")).to_have_text("14,336")
    expect(table.locator("tr[aria-current] th")).to_contain_text("Mixtral")


def test_a_link_to_a_table_follows_it_to_its_page_where_the_measured_factors_can_be_adjusted(
    open_reader, site
):
    reader = open_reader(wait=False)
    reader.page.goto(f"{site}#hardware=h100&numbers=measured&at=hardware", wait_until="commit")
    reader.page.wait_for_url(f"{site}tables.html#hardware=h100&numbers=measured&at=hardware")
    expect(reader.ready().page.get_by_role("heading", name="Hardware")).to_be_in_viewport()
    reader.type("eta_C", "85%")
    reader.shows("fsdp.floor", "2,475")


@pytest.mark.parametrize("scripts", [True, False])
def test_a_plain_link_to_the_credits_still_leads_there(open_reader, site, scripts):
    page = open_reader(wait=False, java_script_enabled=scripts).page
    page.goto(f"{site}#credits", wait_until="commit")
    if not scripts:
        link = page.locator("a:has(#credits)")
        expect(link).to_be_in_viewport()
        link.click()
    page.wait_for_url(f"{site}tables.html#credits")


def test_each_entry_of_the_contents_lands_on_its_heading(open_reader, site):
    reader = open_reader(f"{site}#problems")
    landed = "id => Math.abs(document.getElementById(id).getBoundingClientRect().top - 60) < 15"
    reader.page.wait_for_function(landed, arg="problems")
    for section in ("fsdp", "gpus", "collectives", "limits", "pipelining"):
        reader.page.locator(f'.contents a[href="#{section}"]').click()
        expect(reader.page.locator(".contents [aria-current]")).to_have_attribute("href", f"#{section}")
        reader.page.wait_for_function(landed, arg=section)


def test_the_contents_track_the_scroll(reader):
    reader.bring(reader.page.locator('figure[data-figure="meter-cp"][data-case]'))
    expect(reader.page.locator(".contents [aria-current]")).to_have_text("Context parallelism")


@pytest.mark.parametrize(
    ("link", "options"),
    [
        ("", {"color_scheme": "light"}),
        pytest.param(MOE_ON_GPUS, {"color_scheme": "dark", **PHONE}, marks=pytest.mark.sweep),
    ],
    ids=["desktop-light", "phone-dark"],
)
def test_axe_finds_nothing_serious(open_reader, site, link, options):
    reader = open_reader(f"{site}#{link}", **options)
    # Numbers that need the estimator stay grey until the reader comes near one.
    reader.bring(reader.out("activations.layer"))
    expect(reader.page.locator("[data-postponed]")).to_have_count(0)
    expect(reader.page.locator("#sw-late-code")).to_be_hidden()
    reader.settle(figures=True)
    reader.page.evaluate(UNFOLD)
    assert serious_findings(reader.page) == []


def test_nothing_is_cut_off_on_a_phone(open_reader, site):
    """Sections clip what overflows them, so the page's own width would prove nothing."""
    phone = open_reader(site, **PHONE)
    phone.page.evaluate(UNFOLD)
    phone.page.locator(".bar-toggle").tap()
    for link in ("", MOE_ON_GPUS, "model=qwen3.8-2.4t&hardware=gb300&B=1e11&DP=2097152"):
        phone.visit(link, figures=True)
        too_wide = phone.page.evaluate(
            """() => [...document.querySelectorAll('html, .bar *, main :not(.table *, svg *, math *)')]
                .filter(e => e.getBoundingClientRect().right > 360.5
                    || (e.matches('html, .equation') && e.scrollWidth > e.clientWidth + 1))
                .map(e => e.textContent.slice(0, 60))"""
        )
        assert too_wide == [], link


def test_print_has_current_figures_open_answers_and_no_furniture(open_reader, site):
    reader = open_reader(f"{site}#{MOE_ON_GPUS}")
    reader.settle(figures=True)
    reader.page.emulate_media(media="print", color_scheme="dark")
    reader.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(reader.out("p3.run.days")).to_be_visible()
    expect(reader.page.locator(".contents")).to_be_hidden()
    expect(reader.page.locator("html")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(reader.page.locator('[data-figure="pods"]:not([data-case]) [data-layout="wide"]')).to_contain_text(
        "node"
    )
