"""The memory figures, against counts made on paper and against the planner's estimate of the same job."""

import json
import re

import pytest
from chapter.figures.diagram_tools import drawn
from chapter.rooflines.sample_states import setups
from sweeps import sampled

import shardwise
from shardwise.chapter.estimated.jobs import memory_limit, workload
from shardwise.chapter.estimated.remedies import steps
from shardwise.estimator.validity import problem
from shardwise.explorable.quantity import NotApplicable
from shardwise.reports.figures.peak_memory import memory_figure

# LLaMA-3 70B: its width, its MLP's width, its keys and values together, its heads, and one sequence.
D, F, KV, HEADS, T = 8192, 28_672, 2048, 64, 8192
# The input, two norms and a residual sum; then queries, keys and values, attention, gate and up, activation.
ON_THE_RESIDUAL, SPLIT_BY_TP = 4 * D, 2 * D + KV + 3 * F
MATMULS = 2 * D * D + D * KV + 3 * D * F
ATTENTION = T * D  # multiply-adds: two for each of T/2 earlier tokens and each channel
DEEPSEEK = "model=deepseek-v3&hardware=h800&T=4096&DP=128&TP=1&PP=16&EP=64"


def numbers(drawing, key):
    return [float(value) for value in drawing.values(key)]


@pytest.mark.parametrize(
    ("link", "elements", "rerun"),
    [
        ("recomputed=none", (ON_THE_RESIDUAL + SPLIT_BY_TP) / 8, 0),
        ("recomputed=none&norms_split=off", ON_THE_RESIDUAL + SPLIT_BY_TP / 8, 0),
        ("recomputed=cheap", (2 * D + SPLIT_BY_TP - F) / 8, 0),
        ("recomputed=mlp_up,no_such", (ON_THE_RESIDUAL + SPLIT_BY_TP - 2 * F) / 8, 2 * D * F),
        # The sum is made again from the output projection, which was never kept and so runs again too.
        ("recomputed=attn_residual", (3 * D + SPLIT_BY_TP) / 8, D * D),
        # No gradient reads the last matmul's output.
        ("recomputed=all", D / 8, MATMULS - D * F + ATTENTION),
        # Five bytes a score (Korthikanti et al., 2022).
        ("recomputed=none&attention_scores=plain", (ON_THE_RESIDUAL + SPLIT_BY_TP + 2.5 * HEADS * T) / 8, 0),
        ("recomputed=core_attn&attention_scores=plain", (ON_THE_RESIDUAL + SPLIT_BY_TP - D) / 8, ATTENTION),
    ],
)
def test_a_layers_bytes_and_flops(link, elements, rerun):
    layer = drawn("layer-memory", link)
    assert numbers(layer, "total") == [2 * T * elements]
    assert sum(numbers(layer, "kept")) == 2 * T * elements
    assert numbers(layer, "paid") == [pytest.approx(rerun / (3 * (MATMULS + ATTENTION)))]


@pytest.mark.parametrize("model", ["llama-3-70b", "deepseek-v3", "kimi-k3", "gpt-oss-120b"])
@pytest.mark.parametrize(("recompute", "quantity"), [("none", "model"), ("full", "inputs")])
def test_the_layers_keep_what_the_planner_says(model, recompute, quantity):
    layout = {"tp": 4, "expert_tp": 1 if model == "llama-3-70b" else 4, "recompute": recompute}
    job = {"model": model, "hardware": "h100", "chips": 4, "seq_len": 4096, "global_batch": 1}
    held = shardwise.estimate({**job, "framework": "generic", "layout": layout}).memory
    found = shardwise.bounds(model, "h100", TP=4, T=4096)
    assert found[f"activations.{quantity}"] == pytest.approx(held.activations)


def test_the_logits_are_six_bytes_for_each_word_and_token():
    assert shardwise.bounds()["activations.logits"] == 6 * T * 128_256 / 8


@pytest.mark.parametrize(("schedule", "held"), [("1f1b", [4, 3, 2, 1]), ("gpipe", [8, 8, 8, 8])])
def test_the_strip_has_each_stages_activations(schedule, held):
    microbatch = 20 * 2 * T * (ON_THE_RESIDUAL + SPLIT_BY_TP) / 8
    timeline = drawn("pipeline", f"schedule={schedule}")
    assert numbers(timeline, "peak") == [count * microbatch for count in held]
    heights = []
    for strip in timeline.root.iterfind(".//*[@data-strip]"):
        levels = [float(step.partition("V")[2].rstrip("z")) for step in strip.get("d").split("H")[1:]]
        heights.append(levels[-1] - min(levels))
    assert [height / heights[0] for height in heights] == pytest.approx([n / held[0] for n in held], abs=0.01)


def test_microbatches_squeeze_fsdp_and_not_a_pipeline():
    def result(microbatches):
        link = f"hardware=h100&B=4194304&T=4096&DP=32&TP=8&PP=4&microbatches={microbatches}"
        return drawn("squeeze", link).summary

    # 16,384 tokens a chip, against a floor of 2,475: four microbatches leave 4,096, and eight leave 2,048.
    assert "FSDP does not fit" in result(4) and "idles 0%;" in result(4)
    assert "FSDP fits" in result(8) and "idles 17.3%;" in result(8)
    # The pipeline idles only in its bubble, 3 / (32 + 3).
    assert "the pipeline fits" in result(32) and result(32).endswith("idles 8.57%.")
    # A rank of FSDP has 1,024 / 32 sequences.
    assert "FSDP has too few sequences" in result(64)
    assert "divide DP" in drawn("squeeze", "PP=3").summary


def test_the_stakes_tell_slow_runs_apart():
    # FSDP alone waits four times as long as the mix, and both for far longer than they compute.
    chart = drawn("stakes", "model=kimi-k3&hardware=gb200")
    assert "Both: 1,715 days" in chart.summary and chart.styled("break") == []


def test_deepseek_fits_only_after_every_remedy():
    chart = drawn("fit", DEEPSEEK)
    totals = numbers(chart, "total")
    assert totals == sorted(totals, reverse=True) and len(totals) == 6
    assert chart.summary.count("which fits") == 1
    # ZeRO-1 leaves a chip 1/2,048 of the optimizer's twelve bytes for each of 671B parameters.
    assert totals[0] - totals[1] == pytest.approx(12 * 671e9 * 2047 / 2048, rel=1e-3)
    job = {"model": "deepseek-v3", "hardware": "h800", "chips": 2048, "seq_len": 4096, "global_batch": 2048}
    layout = {"pp": 16, "ep": 64, "virtual_stages": 1}
    planned = shardwise.estimate({**job, "framework": "generic", "layout": layout})
    assert totals[3] == pytest.approx(planned.peak_memory_bytes)


def test_the_steppers_pass_over_a_remedy_that_does_not_apply():
    (listed,) = drawn("fit", f"{DEEPSEEK}&remedy=zero").values("buttons")
    targets = {name: value for _, name, value, _ in json.loads(listed)["buttons"]}
    assert (targets["Back"], targets["Next"]) == ("none", "experts")


def test_a_model_that_the_readers_degrees_cannot_hold_is_sharded_further():
    chart = drawn("fit", "model=kimi-k3&hardware=h100&remedy=wider")
    assert "Shard further" in chart.summary and "It fits." in chart.summary
    lone = drawn("fit", "model=kimi-k3&hardware=h100&DP=1&TP=1&PP=1&remedy=wider")
    assert "which fits" not in lone.summary


@pytest.mark.parametrize("part", sampled(range(10), every=10))
def test_every_step_is_a_layout_that_can_run(part):
    outcomes = set()
    for s in setups()[part::10]:
        try:
            taken = steps(s)
        except NotApplicable:
            continue
        for _, layout, _ in taken:
            assert layout.chips == s.DP * s.TP * s.PP
            assert problem(workload(s, layout.chips, s.T, layout.dp * layout.pp).job, layout) is None, s
        outcomes.add(taken[-1].memory.total <= memory_limit(s))
    assert True in outcomes


def test_one_card_is_the_planners_own_answer():
    chart = drawn("one-card", "model=llama-3-8b&hardware=rtx-4090&T=4096")
    job = {"model": "llama-3-8b", "hardware": "rtx-4090", "chips": 1, "seq_len": 4096, "global_batch": 2}
    layout = {"recompute": "full", "microbatch": 1}
    planned = [
        shardwise.estimate({**job, "finetune": {"method": method}, "layout": layout})
        for method in ("lora", "qlora")
    ]
    assert [one.framework for one in planned] == ["transformers"] * 2
    assert numbers(chart, "total")[2:] == pytest.approx([one.peak_memory_bytes for one in planned])
    assert chart.summary.count("which fits") == 2


def test_the_bars_that_nearly_fit_can_be_read_before_the_first_step():
    chart = drawn("fit", DEEPSEEK)
    widths = {
        name: [float(mark.get("width")) for mark in chart.styled("solid") if mark.get("data-part") == name]
        for name in ("weights", "optimizer")
    }
    # The six bars and the legend. The first is broken, and still shows 2 bytes of weights to 12 of optimizer.
    assert len(widths["weights"]) == 7 and min(widths["weights"]) > 3
    assert widths["optimizer"][0] / widths["weights"][0] == pytest.approx(6, rel=0.02)


def test_a_part_of_memory_has_one_colour_in_the_chapter_and_the_planner():
    job = {"model": "llama-3-8b", "hardware": "h100", "chips": 8, "seq_len": 8192, "global_batch": 8}
    planners = str(memory_figure(shardwise.estimate(job)))
    for name in ("memory", "fit", "one-card"):
        marks = {(mark.get("data-part"), mark.get("class")) for mark in drawn(name, "").styled("residual")}
        assert {part for part, _ in marks} == {"weights", "gradients", "optimizer"}
        for part, style in marks:
            assert re.search(f'<rect(?=[^>]*class="{style}")[^>]*data-part="{part}"', planners)
