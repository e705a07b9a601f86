"""What fits: each limit is checked by planning the job at it and just past it."""

import json

import pytest

from shardwise import InputError, compare, fit, plan
from shardwise.job.load import load_job
from shardwise.planner.fit.limits import LENGTHS, MICROBATCHES, SAVINGS, grid
from shardwise.planner.steps import finish
from shardwise_site.cli import main

QLORA = {"model": "llama-3-8b", "finetune": "qlora", "hardware": "rtx-4090", "seq_len": 2048}
LORA = {"model": "llama-3-70b", "finetune": "lora", "hardware": "h100", "chips": 4, "seq_len": 4096}
FULL = {"model": "llama-3-8b", "hardware": "a100", "chips": 4, "seq_len": 4096, "framework": "megatron"}


def is_sure_to_fit(job, seq_len, **layout):
    chips = job.get("chips", 1)
    sizes = {"chips": chips, "seq_len": seq_len, "global_batch": 2 * chips * layout["microbatch"]}
    best = plan({**job, **sizes, "layout": layout}, top=1).best
    return bool(best and best.fits_is_sure)


@pytest.mark.parametrize("job", [QLORA, LORA, FULL], ids=["qlora", "lora", "full"])
def test_each_limit_fits_and_the_next_value_does_not(job):
    result = fit(job)
    mesh = {axis: getattr(result.best.layout, axis) for axis in ("tp", "cp", "pp")}
    assert [row.saving for row in result.limits] == list(SAVINGS)
    for saving, longest, largest in result.limits:
        pins, length, size = SAVINGS[saving], longest.value, largest.value if largest else 0
        assert is_sure_to_fit(job, length, microbatch=1, **pins)
        assert not is_sure_to_fit(job, LENGTHS[LENGTHS.index(length) + 1], microbatch=1, **pins)
        larger = next(one for one in MICROBATCHES if one > size)
        assert not size or is_sure_to_fit(job, job["seq_len"], microbatch=size, **mesh, **pins)
        assert not is_sure_to_fit(job, job["seq_len"], microbatch=larger, **mesh, **pins)


def test_a_limit_says_that_it_allows_for_accumulation_where_fsdp_then_keeps_whole_gradients():
    """Those of 70B weights are 141 GB, so only a step of one microbatch fits."""
    layout = {"sharding": "fsdp2", "zero": 3, "tp": 1, "cp": 1, "sync_each_batch": False}
    job = {"model": "llama-3-70b", "hardware": "h100", "chips": 32, "seq_len": 1024, "layout": layout}
    job |= {"framework": "transformers", "global_batch": 32}
    assert plan(job).best.fits_is_sure
    said = "Not even a short sequence is sure to fit on 32 × H100 with gradient accumulation."
    assert fit(job).sentences[0] == said


def test_the_grid_names_the_least_saving_for_each_cell():
    lengths, sizes = (256, 2048, 8192, 65536), (1, 4, 32)
    found = finish(grid(load_job({**QLORA, "chips": 1, "global_batch": 8}), None, lengths, sizes))
    for length in lengths:
        for size in sizes:
            enough = (
                name
                for name, pins in SAVINGS.items()
                if is_sure_to_fit(QLORA, length, microbatch=size, **pins)
            )
            assert found.cells.get((length, size)) == next(enough, None)
    assert len(set(found.cells.values())) > 1


def test_a_pin_closes_the_savings_that_it_rules_out():
    result = fit({**QLORA, "layout": {"recompute": "full", "offload": "none"}})
    assert [row.saving for row in result.limits] == ["checkpointing"]


def test_the_fewest_cards_fit_and_one_fewer_does_not():
    job = {"model": "llama-3-70b", "finetune": "lora", "seq_len": 2048}
    rows = fit(job, on=["h100", "h200", "b200"]).cards
    # The frozen weights alone take 141 GB.
    assert [row.plan.job.chips * row.hardware.HBM > 141e9 for row in rows] == [True] * 3
    assert rows[0].plan.job.chips > rows[2].plan.job.chips == 1
    for name, row in zip(["h100", "h200"], rows, strict=False):
        fewer = {**job, "hardware": name, "chips": row.plan.job.chips - 1}
        assert row.plan.fits_is_sure
        assert not is_sure_to_fit(fewer, 2048, microbatch=1, offload=())


def test_a_plan_or_a_comparison_without_chips_takes_the_fewest():
    job = {"model": "llama-3-70b", "finetune": "qlora", "seq_len": 2048, "global_batch": 16}
    needed = [row.plan.job.chips for row in fit(job, on=["rtx-4090", "h100"]).cards]
    assert needed[0] > needed[1] == 1
    assert [row.plan.job.chips for row in compare(job, ["rtx-4090", "h100"]).rows] == needed
    assert plan({**job, "hardware": "rtx-4090"}).job.chips == needed[0]


def test_the_command_needs_only_a_model_and_a_length(capsys):
    assert main(["fit", "--model", "llama-3-8b", "--finetune", "qlora", "--seq-len", "1k", "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["answer"].startswith("It needs as few as 1 card.")
    assert {row["hardware"]: row["chips"] for row in answer["cards"]}["RTX 4090"] == 1


def test_a_job_that_cannot_fit_says_so():
    result = fit({"model": "llama-3-405b", "hardware": "rtx-4090"})
    assert result.answer == "Not even a short sequence is sure to fit on 1 × RTX 4090."


@pytest.mark.parametrize(
    ("job", "on", "cause"),
    [
        ({"model": "llama-3-8b"}, None, "needs hardware"),
        ({"model": "llama-3-8b"}, ["h100"], "needs seq_len"),
        ({"model": "llama-3-8b", "seq_len": 512, "chips": 2}, None, "chips needs hardware"),
        ({"model": "llama-3-8b", "seq_len": 512}, "h100", "must be a list"),
        ({"seq_len": 512}, None, "needs model"),
    ],
)
def test_a_question_that_lacks_something_names_it(job, on, cause):
    with pytest.raises(InputError, match=cause):
        fit(job, on)
