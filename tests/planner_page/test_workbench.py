"""The planner page's ways in, its links, and what belongs to one job only."""

import json
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest
from planner_page.page_states import Visit, words

import shardwise
from shardwise.explorable.scope import MAIN
from shardwise.job.job import JOB_KEYS
from shardwise.parallel.layout import KEYS
from shardwise.planner_page.subject import PLANNING
from shardwise_site.output.builder import read_pages
from shardwise_site.training import training_site

OPENING = [("mode", "finetune"), ("model", "Qwen/Qwen3-8B"), ("finetune", "qlora"), ("hardware", "rtx-4090")]
OPENING += [("chips", "1"), ("T", "2048"), ("global_batch", "16"), ("samples", "50000")]
NODE = {"model": "llama-3-8b", "hardware": "h100", "chips": 8, "T": 4096, "B": 131_072, "tokens": 1e10}
RUN = NODE | {"mode": "check", "pick": "yours", "framework": "megatron", "pin_tp": 8, "measured_step": 2.0}


def bench(**link):
    return Visit(opening=OPENING, **link)


def test_only_an_address_with_no_values_opens_on_the_example():
    bare, released = bench(), bench(days=30)
    assert (bare.link, bare.question.job.model.hub_id, bare.question.job.chips) == ({}, "Qwen/Qwen3-8B", 1)
    job = released.question.job
    assert (job.model.name, job.hardware.name, job.chips, job.finetune) == (
        "LLaMA-3 70B",
        "TPU v5p",
        512,
        None,
    )
    assert (job.global_batch, job.seq_len, released.question.budget.tokens) == (256, 8192, 15e12)


def test_a_link_states_its_job_even_at_the_defaults():
    stated = {"mode": "plan", "model": "llama-3-70b", "hardware": "tpu-v5p", "chips": "512", "T": "8192"}
    assert bench(days=30).link == stated | {"B": "2000000", "tokens": "15000000000000", "days": "30"}
    page = bench()
    page.set(chips=2)
    assert page.link == dict(OPENING) | {"chips": "2"}
    assert Visit(**page.link).question == page.question


def test_a_released_qlora_link_keeps_its_batch_and_gets_no_pre_training_budget():
    page = bench(model="llama-3-8b", hardware="rtx-4090", chips=1, B=32_768, T=2048, finetune="qlora")
    assert (page.link["mode"], page.link["global_batch"]) == ("finetune", "16")
    assert not re.search(r"days|DP 1|ZeRO", page.text("answer"))
    page.set(samples=1000, epochs=2)
    assert "2 epochs of 1,000 samples" in page.text("answer")


def test_the_verdict_says_whether_it_fits_and_then_its_speed_and_cost():
    page = bench(**NODE, price_per_chip_hour=3)
    job = {"model": "llama-3-8b", "hardware": "h100", "chips": 8, "seq_len": 4096, "global_batch": 32}
    hours = 1e10 / 131_072 * shardwise.plan(job, top=1).best.step_time_s / 3600
    answer = page.part("answer")
    assert words(answer).startswith("It fits")
    assert [words(term) for term in answer.iter("dt")][:3] == ["A step", "The run", "Cost"]
    assert float(list(answer.iter("dd"))[2].text.replace(",", "")) == pytest.approx(8 * 3 * hours, abs=1)


def test_a_verdict_names_the_offloading_that_it_rests_on():
    page = bench(model="llama-3-70b", hardware="h100", chips=8, B=131_072)
    assert "offload" in page.text("answer")


@pytest.mark.parametrize("change", [{"chips": 16}, {"model": "llama-2-13b"}, {"pin_tp": 4}, {"T": 2048}])
def test_a_measurement_ends_with_its_run(change):
    page = bench(**RUN)
    page.set(days=3, price_per_chip_hour=2, tokens=2e10, export="csv")
    assert page.question.measured.step_time_s == 2
    page.set(**change)
    assert page.question.measured.step_time_s is None
    assert "cleared" in page.remarks[0]


def test_a_measurement_and_a_price_come_back_from_another_page_only_to_their_own_job():
    page = bench(**RUN, price_per_chip_hour=2)
    carried = page.link | dict(page.reply["abroad"])
    assert bench(**carried).link == page.link
    other = bench(**carried | {"hardware": "a100"})
    assert (other.question.measured.step_time_s, other.question.budget.price_per_chip_hour) == (None, None)


def test_the_chips_that_are_offered_to_a_checked_run_meet_the_deadline():
    page = bench(**RUN, pin_recompute="full", days=1)
    page.press("deadline", "Plan for")
    assert (page.question.measured, page.question.yours) == (None, None)
    assert re.search(r"The run([\d.]+ h|1 day)", page.text("answer"))


def test_one_price_makes_no_chip_the_cheapest():
    page = bench(**NODE, hardware_2="b200", hardware_3="a100", price_2=5)
    assert "cheapest" not in page.text("hardware")


@pytest.mark.parametrize("typed", ["$4.50", "4.50 €", "£4.5/h", "USD 4.5"])
def test_a_price_may_have_its_currency(typed):
    assert bench(price_2=typed).link["price_2"] == "4.5"


def test_a_refusal_names_the_control_by_its_label():
    reply = bench().session.update({"actions": [{"set": [["price_2", "dear"]]}]})
    assert reply["remarks"][0]["text"] == "second price: “dear” is not a number"


def exported_by(page):
    return words(page.part("export").find(".//pre")).replace(
        "planner.html", f"planner.html#{urlencode(page.link)}"
    )


@pytest.mark.parametrize("export", ["job", "markdown", "settings"])
def test_an_export_opens_as_it_was(export):
    first = bench(**NODE, days=9, hardware_2="b200", price_2=5, pick=2, export=export)
    second = bench(**RUN)
    second.drop(("saved", exported_by(first).replace("\n", "\r\n")))
    assert second.link == first.link


def test_an_export_that_was_edited_is_checked_and_keeps_its_deadline():
    first, second = bench(**NODE, days=9, hardware_2="b200"), bench()
    second.drop(("job.toml", exported_by(first).replace("seq_len = 4096", "seq_len = 2048")))
    assert second.link.items() >= {"mode": "check", "T": "2048", "days": "9", "hardware_2": "b200"}.items()


def points_of(page, part):
    drawing = page.part(part).find(".//div[@data-width]")
    return [dict(json.loads(point.get("data-picks"))) for point in drawing.iterfind(".//*[@data-picks]")]


@pytest.mark.parametrize("more", [{}, {"samples": 1000, "chips": 4}], ids=["pre-training", "fine-tuning"])
def test_each_point_of_the_map_selects_its_own_layout(more):
    page = bench(**NODE | more, pin_tp=4)
    drawing = page.part("map").find(".//div[@data-width]")
    rows = json.loads(drawing.find(".//*[@data-readout]").get("data-readout"))["rows"]
    assert {mark.get("data-mark") for mark in drawing.iter()} >= {"HBM", "headroom", "chosen"}
    assert "yours" in words(drawing)
    assert {"does not fit" in row[3][1] for row in rows} == {True, False}
    for point in drawing.findall(".//*[@data-picks]")[::7]:
        step, memory = rows[int(point.get("data-point"))][3]
        page.set(**dict(json.loads(point.get("data-picks"))))
        shown = "".join(page.part("detail").itertext())
        assert f"Time of a step {step}" in shown
        assert f"Memory at its peak {memory.partition(', ')[0]}" in shown


def test_a_pick_that_is_no_layout_falls_back_on_the_best():
    for pick in ('{"tp":3}', '{"tp":', "{}x", "99"):
        assert bench(**NODE, pick=pick).text("detail").startswith("The best layout")


def test_each_cell_that_is_said_to_fit_leads_to_a_plan_that_fits():
    cells = points_of(bench(), "fits")
    assert len(cells) > 10
    for settings in cells[::5]:
        page = bench()
        page.set(**settings)
        assert page.text("answer").startswith("It fits"), settings


def test_the_timeline_has_a_row_for_each_stage_and_ends_with_the_step():
    page = bench(**NODE, pin_pp=4, pin_tp=2, pin_schedule="1f1b", pins="hold")
    drawing = page.part("timeline").find(".//div[@data-width='990']")
    assert re.findall(r"stage (\d)", " ".join(drawing.itertext())) == ["1", "2", "3", "4"]
    assert {mark.get("data-kind") for mark in drawing.iter()} >= {"forward", "compute", "tp", "bubble"}
    end = words(drawing.find(".//*[@data-mark='end']"))
    assert f"A step{end}" in page.text("answer")


def test_a_faster_precision_is_offered_and_not_taken():
    page = bench(**NODE | {"model": "llama-3-70b", "chips": 64, "B": 1_048_576})
    assert "precision" not in page.link
    page.press("advice", "Use fp8")
    assert page.link["precision"] == "fp8"


def test_a_hub_id_stays_in_the_link_and_goes_to_other_pages_as_a_shape():
    page = bench(model="qwen/qwen3-8b", hardware="t4", chips=1, finetune="qlora")
    assert page.link["model"] == "Qwen/Qwen3-8B"
    shape = dict(page.reply["abroad"])["model"]
    assert json.loads(shape)["hidden"] == 4096
    assert bench(**page.link | {"model": shape}).link == page.link
    reply = page.session.update({"actions": [{"set": [["model", "nobody/nothing"]]}]})
    assert "huggingface.co/nobody/nothing" in reply["remarks"][0]["text"]


def test_every_key_of_a_job_has_a_control(tmp_path):
    (tmp_path / "a.md").write_text(":::{planner} job\n:::\n", encoding="utf-8")
    (page,) = read_pages(tmp_path, training_site)
    controls = {name.removeprefix("pin_") for name in page.controls}
    in_sentences = {"model", "hardware", "chips", "seq_len", "global_batch", "price_per_chip_hour"}
    from_files = {"calibration", "ignore", "not_understood", "layout", "tool"}
    assert {*JOB_KEYS, *KEYS} - controls - in_sentences - from_files == set()
    assert {name for name in PLANNING.hook_variables if "lora" in name} <= controls
    assert page.scope.states[MAIN].given == {}


def test_a_dropped_file_takes_nothing_from_the_example():
    page = Visit(opening=[*OPENING, ("days", "1"), ("price_per_chip_hour", "0.4")])
    script = Path(__file__).parents[1] / "planner" / "mixtral_run.sh"
    report = page.drop((script.name, script.read_bytes()))
    assert report.find(".//option[@selected]") is None
    assert report.find(".//input[@name='chips']").get("value") == ""
    page.answer({"hardware": "rtx-4090", "chips": "32", "model.vocab": "32000"})
    assert not page.link.keys() & {"days", "price_per_chip_hour", "samples", "finetune"}


@pytest.mark.parametrize(
    "run",
    [
        {"model": "mixtral-8x7b", "chips": 32, "framework": "megatron", "pin_pp": 2, "pin_recompute": "full"},
        {"framework": "transformers", "pin_zero": 3, "pin_microbatch": 4, "pin_chunked_loss": "off"},
    ],
    ids=["Megatron-LM", "Transformers"],
)
def test_a_review_names_keys_by_their_controls_and_its_changes_can_be_applied(run):
    page = bench(**NODE | run, mode="check", pick="yours")
    sentences = [words(one) for one in page.part("review").iterfind("ol/li/p")]
    assert sentences
    assert [key for key in KEYS if "_" in key and key in " ".join(sentences)] == []
    promised = re.search(r"A step then takes ([\d.]+ m?s)", sentences[0])[1]
    page.press("review", "Apply it")
    assert f"A step{promised}" in page.text("answer")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (":::{planner} panel 3\n:::", "spans 4 to 8"),
        (":::{planner} way chips=none\n:::", "chips"),
        (":::{planner} way chips=8\n:::\n\n:::{planner} way chips=4\n:::", "already a way in with mode=plan"),
        (":::{planner} way hardware=a100 precision=fp8\n:::", "the A100 has no fp8"),
    ],
)
def test_a_panel_or_a_way_that_cannot_be_stops_the_build(tmp_path, text, cause):
    (tmp_path / "a.md").write_text(f"{text}\n", encoding="utf-8")
    with pytest.raises(shardwise.InputError, match=cause):
        read_pages(tmp_path, training_site)


def test_the_largest_batch_that_is_named_is_below_one_that_runs_out_of_memory():
    run = {"pin_zero": 3, "pin_microbatch": 4, "pin_recompute": "full", "pin_chunked_loss": "off"}
    job = {"model": "Qwen/Qwen2.5-7B", "hardware": "h100", "chips": 8, "global_batch": 32}
    page = bench(**job, **run, framework="transformers", mode="check", pick="yours")
    assert "does not fit" in page.text("answer")
    assert int(re.search(r"largest batch per device is (\d+)", page.text("fits"))[1]) < 4
