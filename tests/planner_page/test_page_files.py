"""Files that are dropped on the planner page, and the calibration that follows from them."""

import json
import re
from pathlib import Path

import pytest
import yaml
from planner_page.page_states import Visit, words

import shardwise
from shardwise.planner.steps import finish
from shardwise.planner_page.parts import PARTS
from shardwise.planner_page.searches import chosen

TESTS = Path(__file__).parents[1]
SCRIPT = "run.sh", (TESTS / "planner" / "mixtral_run.sh").read_text(encoding="utf-8")
ANSWERS = {"hardware": "h100", "chips": "32", "model.vocab": "32000"}
NODE = {
    "model": "llama-3-8b",
    "hardware": "h100",
    "chips": 8,
    "T": 4096,
    "B": 131_072,
    "framework": "megatron",
}
CONFIG = {"model_type": "llama", "hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 8}
CONFIG |= {"num_attention_heads": 16, "vocab_size": 1000, "_name_or_path": "lab/small"}
NCCL = (
    """# nThread 1 nGpus 1 minBytes 8 maxBytes 1073741824 step: 2(factor) warmup iters: 5 iters: 20
# Collective test starting: all_reduce_perf
"""
    + "".join(f"#  Rank {n} Group  0 Pid 1 on node{n // 8} device  {n % 8} [0x19] Card\n" for n in range(16))
    + """
#       size   count   type   redop   root   time   algbw   busbw #wrong   time   algbw   busbw #wrong
  1073741824  268435456  float  sum   -1   20133   53.33   100.0     0    20133   53.33   100.0     0
"""
)


def log_of(step_s, batch=256):
    line = " iteration {}/ 1000 | elapsed time per iteration (ms): {:.1f} | global batch size: {} |\n"
    return "run.log", "".join(
        line.format(n, 1000 * step_s * (9 if n == 1 else 1), batch) for n in range(1, 12)
    )


def asked(report):
    return [control.get("name") for control in report.iterfind(".//*[@name]")]


def step_s(page):
    return float(page.part("answer").find("p[@data-step-time]").get("data-step-time"))


@pytest.fixture
def checked():
    page = Visit()
    page.drop(SCRIPT)
    page.answer(ANSWERS)
    return page


def test_a_script_changes_nothing_until_what_it_lacks_is_filled_in():
    page = Visit()
    assert asked(page.drop(SCRIPT)) == list(ANSWERS)
    wrong = page.answer(ANSWERS | {"chips": "many"})
    assert "“many”" in words(wrong)
    assert wrong.find(".//input[@name='model.vocab']").get("value") == "32000"
    assert asked(page.answer(ANSWERS | {"chips": " "})) == ["chips"]
    assert page.link == {}

    report = page.answer({"chips": "32"})
    assert ["PP", "2", "line 16--pipeline-model-parallel-size 2"] in [
        list(map(words, row)) for row in report.iter("tr")
    ]
    assert page.link.items() >= {"mode": "check", "model": "mixtral-8x7b", "pin_tp": "4"}.items()
    whole = shardwise.import_files([(SCRIPT[0], SCRIPT[1].encode())]).filled(ANSWERS).job
    assert step_s(page) == shardwise.estimate(whole).step_time_s


@pytest.mark.parametrize("by_link", [False, True])
def test_a_log_recalibrates_the_run_and_the_link_carries_that(checked, by_link):
    before = step_s(checked)
    page = Visit(**checked.link) if by_link else checked
    page.drop(log_of(1.3 * before))
    assert 1.15 * before < step_s(page) < 1.31 * before
    assert "Calibrated on 1 measurement" in page.text("calibration")
    assert "elapsed" not in json.dumps(page.link)
    assert step_s(Visit(**page.link)) == step_s(page)
    page.press("calibration", "Forget")
    assert step_s(page) == before
    page.press("calibration", "Calibrate on this run")
    assert step_s(page) > 1.15 * before


def test_a_batch_that_follows_from_the_chips_is_not_asked_for():
    command = "python3 -m MaxText.train base.yml model_name=llama3-8b per_device_batch_size=2"
    page = Visit()
    assert asked(page.drop(("pasted text", command))) == ["hardware", "chips"]
    page.answer({"hardware": "tpu-v5p", "chips": "64"})
    assert page.question.job.global_batch == 128


def test_an_absurd_log_is_questioned(checked):
    before = step_s(checked)
    checked.drop(log_of(before / 1000))
    checked.press("calibration", "Calibrate on this run")
    assert "is not used" in checked.text("calibration")
    assert step_s(checked) == before


def test_a_log_that_the_estimate_cannot_explain_gets_no_advice_even_after_calibration(checked):
    before = step_s(checked)
    checked.drop(log_of(2.35 * before))
    assert "calibration" not in checked.link
    said = checked.text("answer")
    assert "data loader" in said
    checked.press("calibration", "Calibrate on this run")
    assert checked.text("answer").replace(" before calibration", "") == said
    assert (step_s(checked), checked.text("review")) == (before, "")


def test_the_page_reads_an_out_of_memory_message_as_the_command_does(checked):
    message = (
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity "
        "of 39.39 GiB of which 0 bytes is free. Of the allocated memory 38.00 GiB is allocated by PyTorch"
    )
    checked.drop(("run.err", message))
    for page in (checked, Visit(**checked.link)):
        assert "cannot explain why this run ran out of memory" in page.text("answer")
        assert "Check the hardware" in page.text("answer")
        assert not any(re.search("to spare|sure to fit|MFU", page.text(part)) for part in PARTS)


def test_a_log_of_another_run_is_not_taken_for_this_one(checked):
    link = checked.link
    assert asked(checked.drop(log_of(5, batch=64)))
    assert checked.link == link


def test_nccl_tests_ask_only_for_the_chip_and_count_for_no_other():
    page = Visit()
    assert asked(page.drop(("all_reduce.txt", NCCL))) == ["hardware"]
    page.answer({"hardware": "h100"})
    assert "Calibrated on 1 measurement" in page.text("calibration")
    page.set(hardware="b200")
    assert "is not used" in page.text("calibration")


@pytest.mark.parametrize("export", ["job", "megatron", "torchtitan", "maxtext"])
def test_an_export_comes_back_as_the_same_run(export):
    framework = "megatron" if export == "job" else export
    first = Visit(**NODE | {"framework": framework}, export=export, price_per_chip_hour=2, HBM=90e9)
    second = Visit(pin_pp=4, precision="fp8")
    report = second.drop(("saved", words(first.part("export").find(".//pre"))))
    assert "no place" not in words(report)
    assert step_s(second) == step_s(first)
    assert second.question.budget == first.question.budget


def test_a_job_file_without_a_layout_is_planned_and_its_fine_tuning_kept():
    job = {"model": "llama-3-8b", "hardware": "rtx-4090", "chips": 1, "seq_len": 2048, "global_batch": 16}
    job["finetune"] = {"method": "qlora", "rank": 8, "targets": ["k_proj", "up_proj"]}
    page = Visit(mode="check", pin_tp=8)
    page.drop(("job.json", json.dumps(job)))
    assert page.link["lora_targets"] == "k_proj,up_proj"
    assert step_s(page) == shardwise.plan(job).best.step_time_s


def test_what_the_page_cannot_hold_is_named():
    job = {"model": "llama-3-8b", "chips": 8, "seq_len": 2048, "global_batch": 16}
    job["hardware"] = {"base": "h100", "W_host": 1e9}
    assert "no place for its W_host" in words(Visit().drop(("job.json", json.dumps(job))))


def test_a_released_copy_of_the_page_takes_a_script_whole():
    (copy,) = (TESTS / "released" / "samples" / "planner-copy").glob("*planner*.md")
    page = Visit(yaml.safe_load(copy.read_text(encoding="utf-8").split("---")[1]))
    page.drop(SCRIPT)
    assert "no place for" not in words(page.answer(ANSWERS))
    assert page.link["framework"] == "megatron"
    assert page.text("detail").startswith("Your layout is TP 4")


def test_a_config_in_utf_16_becomes_the_model_and_nothing_else_changes():
    page = Visit(**NODE, pin_tp=2)
    before = page.link
    assert "136M parameters" in words(page.drop(("config.json", json.dumps(CONFIG).encode("utf-16"))))
    assert page.question.job.model.hidden == 1024
    assert page.link | {"model": "llama-3-8b"} == before


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "is an image. The page reads launch scripts"),
        ((90).to_bytes(8, "little") + b'{"__metadata__":{}}', "in the safetensors format. The page reads"),
        (b"<!doctype html><img src=x>", "web page"),
        (b"", "is empty"),
    ],
)
def test_another_kind_of_file_is_named_and_changes_nothing(content, said):
    page = Visit()
    report = page.drop(("<b>file", content))
    assert said in words(report)
    assert report.find(".//b") is None
    assert page.link == {}


TRL = """\
model_name_or_path: Qwen/Qwen2.5-7B
dataset_name: mine
loss_type: nll
max_length: 2048
per_device_train_batch_size: 2
gradient_accumulation_steps: 4
bf16: true
packing: false
use_peft: true
lora_r: 32
lora_dropout: 0.1
lora_target_modules: all-linear
deepspeed: configs/zero2.json
"""
ZERO_2 = {
    "zero_optimization": {"stage": 2},
    "bf16": {"enabled": "auto"},
    "data_types": {"grad_accum_dtype": "fp32"},
    "train_micro_batch_size_per_gpu": "auto",
}


@pytest.mark.parametrize("second_name", ["zero2.json", "pasted text"])
def test_a_config_asks_for_the_file_that_it_names_and_is_then_read_as_the_library_reads_it(second_name):
    page, cluster = Visit(), {"hardware": "a100", "chips": "4"}
    assert "zero2.json too" in words(page.drop(("sft.yaml", TRL)))
    assert asked(page.drop((second_name, json.dumps(ZERO_2)))) == list(cluster)
    page.answer(cluster)
    assert page.link.items() >= {"model": "Qwen/Qwen2.5-7B", "lora_dropout": "0.1", "pin_zero": "2"}.items()
    files = [("sft.yaml", TRL.encode()), ("zero2.json", json.dumps(ZERO_2).encode())]
    expected = shardwise.estimate(shardwise.import_files(files, cluster).job)
    shown = finish(chosen(Visit(**page.link).question)).result
    assert (shown.layout, shown.memory, shown.time) == (expected.layout, expected.memory, expected.time)
