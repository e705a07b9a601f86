"""What the planner page's controls and buttons lead to."""

import json
import re
import tomllib

import pytest
from planner.sample_jobs import TINY
from planner_page.page_states import SMALL, Visit, words

import shardwise
from shardwise.planner_page.question import question_of
from shardwise.reports.figures.scaling import fall_behind

NODE = {"model": "llama-3-8b", "hardware": "h100", "chips": 8, "T": 4096, "B": 131_072, "tokens": 1e10}
MEGATRON = NODE | {"framework": "megatron"}
LARGE = {"hardware": "h100", "chips": 1024, "B": 4_194_304}
WHOLE_MESH = {"pin_tp": 2, "pin_cp": 1, "pin_dp": 4, "pin_pp": 1, "pins": "hold"}


def test_a_choice_of_row_ends_with_its_job_and_the_export_names_its_layout():
    page = Visit(**MEGATRON)
    page.set(pick=2)
    page.set(days=3, export="csv")
    assert page.text("export").startswith("Layout 2 is")
    page.set(chips=16)
    assert "pick" not in page.link
    assert page.text("export").startswith("The best layout is")


def test_no_other_layout_stands_in_for_yours():
    page = Visit(**MEGATRON, pin_tp=4, pick="yours")
    assert page.text("export").startswith("Your layout is TP 4")
    page.set(pin_pp=3)
    assert page.text("export") == "There is nothing to export until your layout runs and fits."
    assert page.text("detail") == "Your layout cannot run."


@pytest.mark.parametrize("action", [{"reset": True}, {"set": [(key, str(NODE[key])) for key in NODE]}])
def test_reset_and_a_whole_job_leave_no_pin(action):
    page = Visit(pin_zero=3, pin_schedule="zbv", pin_offload="weights", pins="hold", pick="yours")
    assert page.reply["canReset"]
    page.act(action)
    assert not [name for name in page.link if name.startswith(("pin", "pick"))]


def test_a_price_ends_with_its_chip():
    page = Visit(hardware="h100", price_per_chip_hour=2, price_2=3)
    page.set(hardware_2="b200")
    assert [offer.price_per_chip_hour for offer in page.question.offers] == [2, 3]
    page.set(hardware="a100")
    assert [offer.price_per_chip_hour for offer in page.question.offers] == [None, 3]


@pytest.mark.parametrize(
    ("pins", "cause"),
    [
        ({"tp": 8, "cp": 1, "dp": 16, "pp": 4}, "TP·PP·DP·CP is 512, but the job has 1,024 chips"),
        ({"dp": 32, "microbatch": 3}, "microbatch 3 does not divide a rank's 16 sequences"),
        ({"schedule": "1f1b", "virtual_stages": 4}, "chunks 4 needs the interleaved schedule, not 1F1B"),
        ({"tp": 16, "pp": 3}, "PP is 3, which does not divide the 1,024 chips"),
        ({"tp": 3}, "TP 3 does not divide the model's 64 attention heads"),
    ],
)
def test_pins_that_cannot_run_are_told_why_in_the_page_s_labels(pins, cause):
    page = Visit(**LARGE, pins="hold", **{f"pin_{key}": value for key, value in pins.items()})
    assert cause in page.text("answer")


def test_advice_sets_the_value_that_it_names():
    page = Visit(**MEGATRON | WHOLE_MESH | {"pin_dp": 2})
    assert "With DP 4 in place of 2" in page.text("advice")
    offers = [json.loads(one.get("data-set")) for one in page.part("advice").iter("button")]
    assert [["pin_dp", "4"]] in offers


def test_dp_grows_to_meet_a_deadline_when_the_pins_fix_the_chips():
    page = Visit(**MEGATRON, **WHOLE_MESH, days=1)
    assert "The pins fix the number of chips, so DP goes from 4 to" in page.text("deadline")
    page.press("deadline", "Plan for")
    assert int(page.link["chips"]) == 2 * int(page.link["pin_dp"]) > 8
    assert "Use TP 2" in page.text("answer")

    job = {"model": "llama-3-8b", "hardware": "h100", "seq_len": 4096, "global_batch": 32, "tokens": 1e10}
    mesh = {"tp": 2, "cp": 1, "dp": 4, "pp": 1}
    best = shardwise.plan(job | {"framework": "megatron", "layout": mesh, "days": 1}).best
    assert best.job.chips == int(page.link["chips"])
    assert best.days <= 1


def test_the_curve_marks_the_deadline_and_its_answer():
    page = Visit(**MEGATRON, days=1)
    chips = re.search(r"calls for (\d+ chips)", page.text("deadline"))[1]
    curve = page.part("scaling")
    assert f"{chips}: " in words(curve)
    assert curve.find(".//*[@data-mark='deadline']") is not None


def test_a_count_that_is_slower_than_a_smaller_one_is_off_the_curve():
    job = {"model": "llama-3-8b", "hardware": "h100", "seq_len": 4096, "global_batch": 32}
    slow, fast = (shardwise.estimate(job | {"chips": chips}) for chips in (8, 16))
    assert fall_behind({4: None, 8: slow, 16: fast, 18: slow, 32: fast}) == {18}


def test_an_export_that_misses_the_deadline_says_so_and_offers_chips_that_meet_it():
    page = Visit(**NODE, price_per_chip_hour=2)
    job = {"model": "llama-3-8b", "hardware": "h100", "chips": 8, "seq_len": 4096, "global_batch": 32}
    days = {
        name: shardwise.plan(job | {"tokens": 1e10, "framework": name}, top=1).best.days
        for name in ("megatron", "torchtitan", "maxtext")
    }
    slowest = max(days, key=days.get)
    page.set(export=slowest, days=0.999 * days[slowest])
    assert "That misses your deadline." in page.text("export")
    page.press("export", "Plan for")
    assert page.link["framework"] == slowest
    assert "misses" not in page.text("export")
    assert "at 2 a chip-hour" in page.text("export")


def test_the_page_and_its_exports_give_one_verdict_on_memory():
    job = {"model": "llama-3-8b", "hardware": "h100", "chips": 8, "seq_len": 4096, "global_batch": 32}
    layout = {"tp": 1, "pp": 1, "cp": 1, "zero": 1, "microbatch": 1}
    peak = shardwise.estimate(job | {"layout": layout}).peak_memory_bytes
    # The tensors fit the chip, but not beside the runtime's reserve.
    pins = {f"pin_{key}": value for key, value in layout.items()}
    page = Visit(**NODE, **pins, HBM=1.002 * peak, mode="check", pick="yours", export="markdown")
    assert "does not fit" in page.text("detail")
    assert "nothing to export" in page.text("export")


def test_an_mfu_says_which_peak_it_is_of():
    page = Visit(**MEGATRON, precision="fp8")
    said = " ".join(page.part("answer").itertext()) + page.text("reasons")
    narrow, wide = map(float, re.findall(r"([\d.]+)% (?:MFU|of the bf16)", said)[:2])
    assert "MFU of the fp8 peak" in page.text("answer")
    assert "of fp8 peak" in page.text("layouts")
    assert wide == pytest.approx(2 * narrow, abs=0.2)  # an H100's fp8 rate is twice its bf16 rate


def test_assumptions_that_are_folded_away_are_named():
    assert "assumes" not in Visit().text("job")
    said = Visit(precision="fp8", overlap="off", optimizer="muon", finetune="lora", lora_rank=8).text("job")
    assert (
        "LoRA of rank 8, on every linear layer. It assumes precision fp8, overlap off and optimizer muon."
        in said
    )


def test_a_model_s_warnings_come_with_its_link_and_its_export():
    page = Visit(**SMALL | {"model": json.dumps(TINY | {"warnings": ["The vision tower is left out."]})})
    assert "The vision tower is left out." in page.text("job")
    assert tomllib.loads(words(page.part("export").find(".//pre")))["model"]["warnings"]


def test_three_chips_are_priced_side_by_side():
    page = Visit(
        **MEGATRON, price_per_chip_hour=2, hardware_2="b200", price_2=100, hardware_3="a100", price_3=0.1
    )
    rows = [words(row) for row in page.part("hardware").find("table/tbody")]
    assert [("fastest" in row, "cheapest" in row) for row in rows] == [
        (False, False),
        (True, False),
        (False, True),
    ]
    page.set(compare_on="deadline", days=2)
    counts = [int(re.match(r"\d+", words(row[1]))[0]) for row in page.part("hardware").find("table/tbody")]
    assert counts[1] < counts[0] < counts[2]


def test_goodput_stands_apart_and_takes_the_reader_s_figures():
    page = Visit(**MEGATRON, failures_per_chip_day=0.125, checkpoint_s=50)
    assert "without interruptions" in page.text("reasons").lower()
    assert re.search(r"fails every (24 h|1 day)", words(page.part("reasons").find("p[@data-goodput]")))


def test_a_typed_run_is_reviewed_and_its_changes_can_be_applied():
    page = Visit(**MEGATRON)
    page.set(mode="check")
    assert "Drop your run’s files" in page.text("answer")
    page.set(pin_tp=8, pin_recompute="full", measured_step=2.4)
    assert "measured at 2.4 s" in page.text("answer")
    assert page.text("detail").startswith("Your layout is TP 8")
    review = page.part("review")
    assert any("--recompute-granularity full" in words(line) for line in review.iter("del"))
    assert ["TP", "8"] in json.loads(page.part("reasons").find("ul/li//a").get("data-with"))
    promised = re.search(r"A step then takes ([\d.]+ m?s)", words(review))[1]
    page.press("review", "Apply it")
    assert f"A step{promised}" in page.text("answer")
    page.set(mode="plan")
    assert page.text("detail").startswith("The best layout")


def test_a_run_keeps_its_batch_however_badly_it_divides():
    assert Visit(**NODE | {"B": 31 * 4096}, mode="check").question.job.global_batch == 31
    assert Visit(**NODE | {"B": 31 * 4096}).question.job.global_batch == 32


def test_the_page_refuses_what_the_command_refuses():
    page = Visit(**NODE | {"hardware": "a100", "precision": "fp8"})
    with pytest.raises(shardwise.InputError, match=r"^the A100 has no fp8$"):
        question_of(page.state)
