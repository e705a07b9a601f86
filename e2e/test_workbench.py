"""The planner page as a workbench: its first screen, its ways in, its menus and its map."""

import re
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from accessibility import serious_findings
from planner_parts import finished, first_screen, part, send, text
from playwright.sync_api import expect
from reader import held_runtime

EXAMPLES = Path(__file__).resolve().parents[1] / "docs" / "examples"
SMALL = "model=llama-3-8b&hardware=h100&chips=16&B=262144&T=4096"
JOBS = {
    "QLoRA": "",
    "a large MoE": "model=qwen3-235b&hardware=gb200&chips=256&B=8388608&T=4096",
    "TPUs": "mode=plan",
    "too large": "model=llama-3-405b&hardware=h100&chips=8",
    "a checked run": f"{SMALL}&mode=check&pick=yours&framework=megatron&pin_tp=8&pin_recompute=full",
}


@pytest.fixture
def reader(planner_at):
    return planner_at("")


def link_of(reader):
    reader.settle()
    return dict(parse_qsl(reader.fragment()[1:]))


@pytest.mark.parametrize("job", JOBS)
def test_the_first_screen_has_the_job_the_verdict_the_pictures_the_list_and_the_export(planner_at, job):
    reader = planner_at(JOBS[job])
    page = reader.page
    pictures = page.locator('[data-part="detail"] svg:visible')
    assert pictures.count() == 2
    wanted = [reader.control("model"), reader.control("T"), page.locator(".answer"), *pictures.all()]
    wanted += [page.locator('[data-part="layouts"] table'), part(reader, "export")]
    for element in wanted:
        expect(element).to_be_in_viewport(ratio=1)
    assert text(reader, "answer").startswith(("It fits", "It does not fit"))

    page.set_viewport_size({"width": 390, "height": 844})
    for element in (reader.control("model"), reader.control("T"), part(reader, "answer")):
        expect(element).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_whole_page_is_short(reader):
    for job in ("", f"{SMALL}&pin_pp=4&hardware_2=b200&hardware_3=a100"):
        reader.visit(job)
        finished(reader)
        assert reader.page.evaluate("document.documentElement.scrollHeight") < 2400


def test_each_way_starts_with_its_own_job_and_keeps_the_readers(reader):
    page = reader.page
    assert reader.fragment() == ""
    reader.type("T", "4096")
    page.get_by_label("Pre-train").check()
    assert link_of(reader).items() >= {"mode": "plan", "chips": "1024", "T": "8192"}.items()
    assert not link_of(reader).keys() & {"finetune", "samples", "global_batch"}
    expect(page.locator("[data-way]:has(p:visible)")).to_contain_text("Pre-train")
    page.get_by_label("Check my run").check()
    assert "Change" in text(reader, "review")
    page.get_by_label("Fine-tune", exact=True).check()
    assert link_of(reader).items() >= {"mode": "finetune", "finetune": "qlora", "T": "4096"}.items()
    page.get_by_role("button", name="Reset").click()
    assert link_of(reader)["T"] == "2048"
    expect(page.get_by_role("button", name="Reset")).to_be_disabled()


def test_a_copied_link_states_even_the_opening_job(reader):
    copied = reader.copied_by(reader.page.get_by_role("button", name="Copy link"))
    assert dict(parse_qsl(copied.partition("#")[2])).items() >= {"chips": "1", "finetune": "qlora"}.items()


def test_before_python_starts_a_change_joins_the_opening_job_and_a_released_link_is_not_taken_for_it(
    open_reader, site
):
    reader = open_reader()
    held_runtime(reader)
    reader.page.goto(f"{site}planner.html", wait_until="domcontentloaded")
    expect(reader.page.get_by_role("link", name="Chapter", exact=True)).to_have_attribute(
        "href", "index.html"
    )
    reader.type("chips", "2")
    stated = dict(parse_qsl(reader.fragment()[1:]))
    assert stated.items() >= {"model": "Qwen/Qwen3-8B", "hardware": "rtx-4090", "chips": "2"}.items()
    for released in ("#chips=512", "#layouts"):
        reader.page.goto(f"{site}planner.html?{released[1:4]}{released}", wait_until="domcontentloaded")
        expect(reader.page.locator("html")).to_have_attribute("data-stale", "")


def test_menus_are_searched(reader):
    page = reader.page
    reader.control("model").click()
    page.keyboard.type("llama 3.2 3b inst")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(["Llama-3.2-3B-Instruct"])
    assert serious_findings(page) == []
    page.keyboard.press("Enter")
    expect(reader.control("model")).to_be_focused()
    reader.control("hardware").focus()
    page.keyboard.type("t4")
    page.get_by_role("listbox").get_by_role("option", name="T4").click()
    assert link_of(reader).items() >= {"model": "meta-llama/Llama-3.2-3B-Instruct", "hardware": "t4"}.items()
    assert "fp16" in text(reader, "job")
    assert "planner-hardware=t4" in page.get_by_role("link", name="Chapter", exact=True).get_attribute("href")

    reader.control("model").click()
    page.keyboard.type("nobody/nothing")
    page.keyboard.press("Enter")
    expect(page.locator("#sw-message")).to_contain_text("huggingface.co/nobody/nothing")
    expect(reader.control("model")).to_have_value("meta-llama/Llama-3.2-3B-Instruct")


def test_a_point_of_the_map_selects_its_layout(reader):
    reader.visit(SMALL)
    point = part(reader, "map").locator("circle.hollow:visible").last
    box = point.bounding_box()
    reader.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert text(reader, "detail").startswith("The chosen layout is")
    assert "not fit" in text(reader, "detail")
    assert "nothing to export" in text(reader, "export")

    reader.visit(f"{SMALL}&pick=2")
    part(reader, "map").get_by_role("slider").focus()
    reader.page.keyboard.press("End")
    reader.page.keyboard.press("Enter")
    assert link_of(reader)["pick"] != "2"
    expect(part(reader, "map").get_by_role("slider")).to_be_focused()


@pytest.mark.sweep
def test_the_budget_and_a_log_outlast_a_visit_to_the_chapter(open_reader, site):
    reader = open_reader(f"{site}planner.html#tokens=2e12&days=9")
    for name in ("train.sh", "train.log"):
        send(reader, "drop", (EXAMPLES / name).read_text(encoding="utf-8"), name)
        expect(reader.page.locator("#sw-imported")).to_contain_text(name)
        if name == "train.sh":
            reader.page.locator(".missing [name=hardware]").select_option("h100")
            reader.page.get_by_role("button", name="Use these values").click()
            reader.page.wait_for_url(re.compile("mode=check"))
    reader.type("price_per_chip_hour", "3")
    reader.type("price_2", "$4.50")
    kept = {name: link_of(reader)[name] for name in ("tokens", "days", "price_per_chip_hour", "price_2")}
    kept["calibration"] = link_of(reader)["calibration"]

    first_screen(reader)
    reader.page.get_by_role("link", name="Chapter", exact=True).click()
    reader.page.wait_for_url("**/index.html#*")
    reader.ready()
    back = reader.page.get_by_role("link", name="Open this job in the planner")
    reader.bring(back)
    expect(back).to_have_attribute("href", re.compile("framework=generic"))
    reader.settle(figures=True)
    back.click()
    reader.page.wait_for_url("**/planner.html#*")
    assert link_of(reader.ready()).items() >= (kept | {"framework": "generic"}).items()
