"""The planner page, driven as a reader would drive it."""

import json
import re
import tomllib
from pathlib import Path
from urllib.parse import unquote

import pytest
from accessibility import serious_findings
from planner_parts import current, finished, first_screen, held_search, part, send, step_time, text
from playwright.sync_api import expect
from reader import BROKEN, CLIPBOARD, PHONE

from shardwise import estimate, plan
from shardwise.planner.causes import SECTIONS

CONFIG = Path(__file__).resolve().parents[1] / "tests" / "planner" / "dense_32b.json"
SCRIPT = CONFIG.with_name("mixtral_run.sh")
SMALL = "model=llama-3-8b&hardware=h100&chips=16&B=262144&T=4096&tokens=1000000000"
HOSTILE = '<img src=x onerror="document.title=`owned`">&amp;\'$(id)'


@pytest.fixture
def reader(planner_at):
    return planner_at("mode=plan")


def ask(reader, model=None, hardware=None, **numbers):
    for name, choice in (("model", model), ("hardware", hardware)):
        if choice:
            reader.control(name).select_option(label=choice)
    for name, typed in numbers.items():
        reader.type(name, typed)


def test_the_opening_plan_is_there_without_scripts(open_reader, site):
    page = open_reader(f"{site}planner.html", wait=False, java_script_enabled=False).page
    job = {"model": "Qwen/Qwen3-8B", "finetune": "qlora", "hardware": "rtx-4090", "chips": 1, "seq_len": 2048}
    expected = plan(job | {"global_batch": 16, "samples": 50_000, "mean_seq_len": 512})
    assert expected.answer.startswith(page.locator(".headline").text_content())
    assert page.locator(".ranking tbody tr").count() == len(expected.plans)
    assert page.locator("figure svg").locator("visible=true").count() >= 5
    assert "Qwen/Qwen3-8B" in page.locator("pre").text_content()


def test_llama_3_70b_on_1024_h100(reader):
    ask(reader, hardware="H100", chips="1024", B="4M", T="8k")
    job = {"model": "llama-3-70b", "hardware": "h100", "chips": 1024, "seq_len": 8192, "global_batch": 512}
    assert step_time(reader) == pytest.approx(plan(job).best.step_time_s, rel=1e-12)
    assert 3.3 < step_time(reader) < 5.3  # 55% to 35% MFU
    assert "512 whole sequences, or 4.19M tokens" in text(reader, "job")
    assert text(reader, "layouts").count("simplest") == 1
    assert not BROKEN.search(reader.page.locator("main").inner_text())


def test_an_moe_on_nine_nodes_is_offered_eight_of_them(reader):
    job = "model=mixtral-8x7b&hardware=h100&chips=72&B=1048576&T=4096&framework=megatron"
    reader.visit(f"{job}&routing_imbalance=1&pin_tp=2")
    offer = part(reader, "advice").get_by_role("button", name="Plan for 64 chips")
    offer.click()
    assert re.search(r"Use .*EP \d+", text(reader, "answer"))
    assert "chips=64" in reader.fragment()
    reader.page.get_by_role("button", name="70B on 512 TPU v5p").click()
    reader.settle()
    job = "model=llama-3-70b&hardware=tpu-v5p&chips=512&T=8192&B=4194304&tokens=2000000000000"
    assert reader.fragment() == f"#mode=plan&{job}"


def test_a_32b_config_at_128k_on_256_h100_travels_in_the_link_and_to_the_chapter(reader, open_reader):
    requests = []
    reader.page.on("request", lambda request: requests.append(request.url))
    with reader.page.expect_file_chooser() as chooser:
        reader.page.get_by_role("button", name="Choose files").click()
    chooser.value.set_files(CONFIG)
    expect(reader.page.locator("#sw-imported")).to_contain_text("Read dense-32b: 32.8B parameters")
    ask(reader, hardware="H100", chips="256", T="128k", B="4M")
    assert re.search(r"Use (TP|CP) \d+", text(reader, "answer"))  # 32 sequences cannot go round 256 chips
    assert "32 whole sequences" in text(reader, "job")
    assert '"hidden":5120' in unquote(reader.fragment())
    assert [url for url in requests if "/assets/icon-" not in url] == []

    link = part(reader, "detail").locator("a[data-with]")
    chapter = open_reader(link.evaluate("link => link.href"))
    chapter.settle()
    expect(chapter.out("words.model")).to_have_text("dense-32b")
    expect(chapter.page.locator(f"#{link.get_attribute('data-carry')}")).to_be_in_viewport()
    back = unquote(chapter.page.get_by_role("navigation").get_by_text("Planner").get_attribute("href"))
    assert all(entry in back for entry in ('"hidden":5120', "hardware=h100", "B=4194304", "T=131072"))


@pytest.mark.sweep
def test_the_plan_survives_every_link_of_the_site(open_reader, site):
    own = "chips=16&days=45&precision=fp8&pin_tp=4"
    reader = open_reader(
        f"{site}planner.html#model=llama-3-8b&hardware=h100&B=262144&{own}&index-bubble_goal=0.2"
    )
    page, before = reader.page, step_time(reader)
    menu = page.get_by_role("navigation", name="Pages")
    menu.get_by_text("Planner").click()
    assert step_time(reader) == before

    part(reader, "detail").locator("a[data-with]").click()
    page.wait_for_url(re.compile("index.html"))
    reader.ready().settle()
    expect(page.locator("#sw-link-notice")).to_be_hidden()
    assert reader.control("bubble_goal").get_attribute("data-value") == "0.2"
    assert "TP=" in reader.fragment()
    assert page.locator('script[src*="planner"], script[src*="/late-"], link[href*="planner"]').count() == 0
    assert "/late-" not in json.dumps(json.loads(page.locator("#sw-data").text_content())["scripts"])
    for name in ("Accuracy", "Planner"):
        menu.get_by_text(name).dispatch_event("click")
        page.wait_for_url(re.compile(f"{name.lower()}.html"))
        reader.ready()
    assert step_time(reader) == before
    assert {*own.split("&"), "index-bubble_goal=0.2"} <= set(reader.fragment()[1:].split("&"))


def test_a_link_that_is_copied_at_the_top_opens_at_the_top(reader):
    reader.visit(SMALL)
    first_screen(reader)
    reader.page.evaluate("scrollTo(0, 0)")
    assert "at=" not in reader.copied_by(reader.page.get_by_role("button", name="Copy link"))


def test_llama_2_13b_on_4096_v5p(reader):
    ask(reader, model="LLaMA-2 13B", chips="4,096", B="3M", T="4096")
    assert re.search(r"Use TP [48] × (CP \d+ × )?DP \d+ with", text(reader, "answer"))
    assert 0.22 < step_time(reader) < 0.36  # the chapter finds 0.31 s at 40% MFU
    assert "768 whole sequences" in text(reader, "job")


def test_405b_on_one_node_is_refused_with_what_would_do(reader):
    reader.visit("model=llama-3-405b&hardware=h100&chips=8&framework=megatron")
    assert "It does not fit: weights, gradients and optimizer state alone take 7.31 TB" in text(
        reader, "answer"
    )
    assert "does not fit" in text(reader, "layouts")
    assert "nothing to export" in text(reader, "export")
    part(reader, "advice").get_by_role("button", name=re.compile(r"Plan for \d+ chips")).click()
    assert text(reader, "answer").startswith("It fits")


def test_why_not_tp_16_by_keyboard_alone(reader):
    reader.visit(SMALL)
    best_s, keys = step_time(reader), reader.page.keyboard
    reader.control("pin_tp").focus()
    for _ in range(5):
        keys.press("ArrowUp")
    assert re.search(r"yours is .* slow.*more for TP traffic", text(reader, "comparison"))
    assert step_time(reader) == best_s

    part(reader, "comparison").get_by_role("button", name="Show and export yours").focus()
    keys.press("Enter")
    assert "Your layout is TP 16" in text(reader, "detail")
    assert "tp = 16" in text(reader, "export")
    expect(part(reader, "comparison").locator(":focus")).to_have_attribute("aria-pressed", "true")

    reader.page.get_by_label("Compare only").focus()
    keys.press("ArrowRight")
    assert step_time(reader) > best_s
    assert "held to TP 16" in text(reader, "answer")
    reader.type("pin_tp", "3")
    assert "TP 3 does not divide the model's 32 attention heads" in text(reader, "comparison")
    reader.type("pin_tp", "any")
    assert step_time(reader) == best_s


def test_a_chosen_row_keeps_the_focus_and_back_undoes_it(reader):
    reader.visit(SMALL)
    second = part(reader, "layouts").get_by_role("button").nth(1)
    second.focus()
    reader.page.keyboard.press("Space")
    assert text(reader, "detail").startswith("Layout 2 is")
    expect(second).to_be_focused()
    expect(second).to_have_attribute("aria-pressed", "true")
    assert "pick=2" in reader.fragment()
    reader.page.go_back()
    expect(part(reader, "detail")).to_contain_text("The best layout is")


def test_a_long_search_shows_progress_lets_controls_answer_and_is_dropped(reader):
    answer = reader.page.locator('div[data-part="answer"]')
    reader.visit(SMALL)
    with held_search(reader):
        reader.visit("model=deepseek-v3&hardware=h800&chips=983040&B=62914560&T=4096")
        expect(reader.page.locator("#sw-searching:visible")).to_contain_text("Searching layouts")
        reader.type("days", "5")
        expect(reader.control("days")).to_have_text("5 days")  # the unit comes from the engine
        assert answer.get_attribute("data-waiting") is not None
        reader.visit(SMALL)
    finished(reader)
    assert "EP" not in text(reader, "answer")
    expect(reader.page.locator("#sw-searching")).to_be_hidden()


def test_the_deadline_s_chips_meet_it(reader):
    reader.visit(f"{SMALL}&tokens=50000000000&days=3")
    part(reader, "deadline").get_by_role("button").click()
    days = re.search(r"The run([\d.]+) days", text(reader, "answer"))[1]
    assert 1.5 < float(days) <= 3
    chart = part(reader, "scaling").get_by_role("slider")
    chart.focus()
    assert chart.get_attribute("aria-valuetext").startswith(f"{reader.control('chips').inner_text()} chips")


def test_exports_are_copied_and_saved_as_they_are_shown(reader):
    reader.visit(SMALL)
    copied = tomllib.loads(reader.copied_by(part(reader, "export").get_by_role("button", name="Copy")))
    assert estimate(copied).step_time_s == pytest.approx(step_time(reader), rel=1e-12)
    for key in ("markdown", "csv", "megatron", "torchtitan", "maxtext"):
        reader.page.keyboard.press("Escape")
        reader.control("export").select_option(key)
        button = part(reader, "export").get_by_role("button", name="Export")
        with reader.page.expect_download() as download:
            button.click()
        assert button.inner_text().endswith(download.value.suggested_filename)
        saved = Path(download.value.path()).read_text(encoding="utf-8")
        shown = part(reader, "export").locator("pre")
        assert saved.splitlines() == shown.text_content().splitlines()
        assert key == "csv" or reader.page.url in saved.splitlines()[-1]
        if not shown.is_visible():
            part(reader, "export").get_by_text("Show the file").click()
        assert shown.evaluate("box => box.scrollWidth <= box.clientWidth")


def test_a_hostile_name_stays_text_and_a_bad_file_changes_nothing(reader):
    reader.visit(f"{SMALL}&export=markdown")
    shape = {"name": HOSTILE, "layers": 8, "hidden": 1024, "ffn": 4096, "heads": 16, "vocab": 1000}
    send(reader, "paste", json.dumps(shape))
    expect(reader.page.locator("#sw-imported")).to_contain_text(f"Read {HOSTILE}")
    finished(reader)
    assert reader.control("model").locator("option:checked").text_content() == HOSTILE
    assert "onerror" in text(reader, "export")
    assert reader.page.locator("main img").count() == 0

    link = reader.fragment()
    send(reader, "drop", "<!doctype html>")
    expect(reader.page.locator("#sw-imported")).to_contain_text("is a web page")
    assert reader.fragment() == link
    send(reader, "drop", CONFIG.read_text(encoding="utf-8"))
    expect(reader.control("model").locator("option:checked")).to_have_text("dense-32b")
    ask(reader, model="LLaMA-3 8B")
    reader.settle()
    ask(reader, model="dense-32b")
    reader.settle()
    assert '"hidden":5120' in unquote(reader.fragment())


def check_a_script_and_its_log(reader):
    page, report = reader.page, reader.page.locator("#sw-imported")
    page.get_by_label("Check my run").check()
    send(reader, "drop", SCRIPT.read_text(encoding="utf-8"), SCRIPT.name)
    report.get_by_role("combobox", name="chip").select_option(label="H100")
    report.get_by_label("number of chips").fill("32")
    report.get_by_label("vocabulary size").fill("32,000")
    page.keyboard.press("Enter")
    expect(reader.control("model").locator("option:checked")).to_have_text("Mixtral 8x7B")
    first_screen(reader)
    assert "the estimated step from" in text(reader, "answer")
    expect(page.locator(".headline")).to_be_in_viewport(ratio=1)
    assert "--recompute-granularity full" in part(reader, "review").locator("del").all_text_contents()
    report.get_by_text("Where each value came from").click()
    expect(report.get_by_role("row", name=re.compile("^PP 2"))).to_contain_text("line 16")

    estimated_s = step_time(reader)
    line = f"elapsed time per iteration (ms): {1300 * estimated_s:.1f} | global batch size: 256 |"
    send(reader, "drop", "".join(f" iteration {n}/ 900 | {line}\n" for n in range(1, 12)), "run.log")
    expect(report).to_contain_text("run.log")
    assert "Calibrated on 1 measurement" in text(reader, "calibration")
    assert step_time(reader) > 1.15 * estimated_s


def test_a_launch_script_is_reviewed_and_its_log_calibrates_it(reader):
    check_a_script_and_its_log(reader)


@pytest.mark.sweep
def test_from_a_launch_script_to_a_priced_run_in_a_second_browser(open_reader, site):
    reader = open_reader(f"{site}planner.html", **CLIPBOARD)
    page = reader.page
    check_a_script_and_its_log(reader)
    ask(reader, tokens="15T", price_per_chip_hour="2", price_2="5", price_3="1")
    reader.control("hardware_2").select_option(label="B200")
    reader.control("hardware_3").select_option(label="H200")
    current(reader, "hardware").wait_for()
    costs = current(reader, "hardware").locator("tbody td:last-child").all_text_contents()
    assert [bool(re.fullmatch(r"[\d.,]+M?", cost)) for cost in costs] == [True] * 3

    link = reader.copied_by(page.get_by_role("button", name="Copy link"))
    assert "torchrun" not in link
    second = open_reader(link, viewport={"width": 390, "height": 844})
    for name in ("answer", "calibration", "review", "hardware"):
        assert text(second, name) == text(reader, name)
    first_screen(second)
    expect(second.page.locator(".headline")).to_be_in_viewport(ratio=1)


def test_every_link_to_the_chapter_has_its_section(site_folder):
    chapter = (site_folder / "index.html").read_text(encoding="utf-8")
    assert [section for section, _ in SECTIONS.values() if f'id="{section}"' not in chapter] == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious(reader, scheme):
    reader.page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
    reader.visit(f"{SMALL}&pin_pp=4&pick=yours")
    finished(reader)
    reader.page.evaluate(
        "document.querySelectorAll('.job details, .reasons').forEach(one => one.open = true)"
    )
    assert serious_findings(reader.page) == []


def test_a_link_opens_on_a_phone_with_the_answer_in_view_and_nothing_too_wide(open_reader, site):
    name = json.dumps(
        {"name": "W" * 80, "layers": 8, "hidden": 1024, "ffn": 4096, "heads": 16, "vocab": 1000}
    )
    phone = open_reader(
        f"{site}planner.html#{SMALL}&model={name}&pin_pp=4&pin_cp=2&pick=yours&export=csv", **PHONE
    )
    finished(phone)
    expect(phone.page.locator(".headline")).to_be_in_viewport(ratio=1)
    phone.page.get_by_role("button", name="Settings").tap()
    phone.page.get_by_text("Only in Megatron-LM").tap()
    too_wide = """[...document.querySelectorAll("main *:not(svg *, option)")]
        .filter(one => one.checkVisibility() && one.getBoundingClientRect().right > 360)
        .map(one => one.outerHTML.slice(0, 80))"""
    assert phone.page.evaluate(too_wide) == []
    part(phone, "layouts").locator("tbody tr").nth(1).tap()
    assert text(phone, "detail").startswith("Layout 2 is")
    assert serious_findings(phone.page) == []
