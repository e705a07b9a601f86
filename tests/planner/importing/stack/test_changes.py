"""A review's changes in each tool's keys, which must read back as what was advised."""

import json
import shlex
from itertools import permutations

import pytest
import yaml
from planner.importing.stack.samples import (
    ACCELERATE,
    AXOLOTL,
    LLAMA_FACTORY,
    LLAMA_FACTORY_V1,
    SWIFT,
    TRAINER,
    TRL,
    read,
    with_keys,
)

from shardwise import estimate, export, review
from shardwise.frameworks import framework_named
from shardwise.frameworks.transformers.changes import tool_changes
from shardwise.frameworks.transformers.changes.lines import ACCELERATE_FILE
from shardwise.frameworks.transformers.features import uses_deepspeed, uses_fsdp
from shardwise.job.load import load_job
from shardwise.planner.review.stack_moves import StackMoves
from shardwise.planner.review.stack_words import new_phrases

QLORA = {"adapter": "qlora", "load_in_4bit": True, "lora_r": 8, "lora_target_linear": True}
ZERO_2 = {"zero_optimization": {"stage": 2}}
SMALL = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}
RUNS = {
    "trl": [with_keys(TRL, dtype="bfloat16", nproc_per_node=4, **SMALL)],
    "older trl": [with_keys(TRL, torch_dtype="bfloat16", gradient_checkpointing=True, nproc_per_node=4)],
    "trl under accelerate": [
        with_keys(TRL, **SMALL),
        ACCELERATE.replace("16\n", "4\n").replace("bf4", "bf16"),
    ],
    "trainer": [f"{TRAINER} --dtype bfloat16"],
    "axolotl": [with_keys(AXOLOTL, micro_batch_size=4)],
    "axolotl qlora": [with_keys(AXOLOTL, **QLORA, gradient_checkpointing=True)],
    "axolotl dpo": [with_keys(AXOLOTL, rl="dpo", deepspeed=ZERO_2)],
    "llama-factory": [with_keys(LLAMA_FACTORY, finetuning_type="full", **SMALL)],
    "llama-factory v1": [with_keys(LLAMA_FACTORY_V1, dist_config={"name": "fsdp2"}, global_batch_size=16)],
    "ms-swift": [f"{SWIFT.replace('=2', '=4')} --deepspeed zero2"],
}
SHARDING = ("fsdp", "fsdp_config", "deepspeed", "dist_config")


def job_of(texts, **answers):
    result = read(*texts, **{"hardware": "a100", "chips": 4} | answers)
    assert (result.missing, result.not_understood) == ([], [])
    return result.job


def rewritten(texts, changes, layout):
    """The run's files, with all that the tool would be told to write for the layout."""
    settings = changes.written(layout)
    launch = settings.pop(ACCELERATE_FILE, None)
    if changes.takes_flags:
        words = (
            f"--{key} {shlex.quote(one if isinstance(one, str) else json.dumps(one))}"
            for key, one in settings.items()
        )
        return [" ".join([texts[0].partition(" --deepspeed")[0], *words])]
    kept = {key: value for key, value in yaml.safe_load(texts[0]).items() if key not in SHARDING}
    return [
        yaml.safe_dump(kept | settings),
        *([yaml.safe_dump(launch | {"num_processes": 4})] if launch else []),
    ]


def what_counts(layout):
    is_fsdp, is_deepspeed = uses_fsdp(layout), uses_deepspeed(layout)
    return layout._replace(
        sharding=layout.sharding if is_fsdp or is_deepspeed else "",
        overlap=layout.overlap and (is_deepspeed or (is_fsdp and layout.sharding == "fsdp1")),
        bucket_size=layout.bucket_size if is_deepspeed else 0,
        sync_each_batch=is_fsdp and layout.sync_each_batch,
        loss_kernel=layout.loss_kernel if layout.chunked_loss else "",
    )


@pytest.mark.parametrize("name", RUNS)
def test_every_change_that_is_offered_reads_back(name):
    was = job_of(RUNS[name])
    job, before = load_job(was), estimate(was).layout
    moves = StackMoves(job, before)
    rules = moves.rules(framework_named("transformers"))
    starts = {start for start, _ in (*moves.moves(), *moves.whole_layouts())}
    starts |= {
        start._replace(microbatch=1, recompute=recompute)
        for start in starts
        for recompute in ("none", "full")
    }
    allowed = [one for one in sorted(starts) if not any(rule.check(job, one) for rule in rules)]
    assert len(allowed) > 3
    for layout in allowed[:: 1 + len(allowed) // 40]:
        back = job_of(rewritten(RUNS[name], tool_changes(job), layout))
        assert what_counts(estimate(back).layout) == what_counts(layout)
        assert (back.get("finetune"), back["global_batch"]) == (was.get("finetune"), was["global_batch"])


@pytest.mark.parametrize(
    ("name", "changed", "remove", "add"),
    [
        (
            "axolotl",
            {"microbatch": 2},
            ["micro_batch_size: 4", "gradient_accumulation_steps: 1"],
            ["micro_batch_size: 2", "gradient_accumulation_steps: 2"],
        ),
        ("ms-swift", {"zero": 3, "bucket_size": 0}, ["--deepspeed zero2"], ["--deepspeed zero3"]),
        ("llama-factory", {"liger_kernels": True}, [], ["enable_liger_kernel: true"]),
        (
            "trl under accelerate",
            {"zero": 2},
            ["fsdp_config.fsdp_reshard_after_forward: true  # in Accelerate’s config"],
            ["fsdp_config.fsdp_reshard_after_forward: false  # in Accelerate’s config"],
        ),
        (
            "axolotl dpo",
            {"zero": 1},
            ["zero_optimization.stage: 2  # in DeepSpeed’s config"],
            ["zero_optimization.stage: 1  # in DeepSpeed’s config"],
        ),
    ],
)
def test_the_lines_are_in_the_tools_own_keys(name, changed, remove, add):
    result = estimate(job_of(RUNS[name]))
    assert tool_changes(result.job).lines(result.layout, result.layout._replace(**changed)) == (remove, add)


@pytest.mark.parametrize(("was", "advised"), list(permutations(("none", "selective", "full"), 2)))
def test_a_change_of_checkpointing_takes_effect_in_an_exported_file(was, advised):
    job = {"model": "Qwen/Qwen3-8B", "finetune": "lora", "hardware": "a100", "chips": 1, "seq_len": 512}
    job |= {"global_batch": 4, "layout": {"recompute": was}}
    text = export("transformers", [estimate(job)])
    result = estimate(job_of([text], chips=1))
    remove, add = tool_changes(result.job).lines(result.layout, result.layout._replace(recompute=advised))
    removed = yaml.safe_load("\n".join(remove))
    kept = {key: value for key, value in yaml.safe_load(text).items() if key not in removed}
    edited = "\n".join([yaml.safe_dump(kept), *add])
    assert estimate(job_of([edited], chips=1)).layout.recompute == advised


@pytest.mark.parametrize("name", RUNS)
def test_a_review_gives_lines_for_every_change(name):
    changes = review(job_of(RUNS[name])).changes
    assert changes and all(change.add or change.remove for change in changes)


def test_a_review_offers_only_what_the_tool_has():
    layouts = [change.plan.layout for change in review(job_of(RUNS["llama-factory"], seq_len=16384)).changes]
    assert layouts
    for layout in layouts:
        assert not uses_fsdp(layout) and layout.cp == layout.tp == 1 and layout.recompute != "selective"
        assert not layout.chunked_loss or layout.loss_kernel == "liger"


def test_a_run_that_overflows_on_its_logits_is_told_of_a_fused_loss():
    job = job_of(
        [with_keys(AXOLOTL, **QLORA, gradient_checkpointing=True, sequence_len=16384)],
        hardware="rtx-4090",
        chips=1,
    )
    first = review(job).changes[0]
    assert "cut cross-entropy" in str(first.sentence) and "CutCrossEntropyPlugin" in "".join(first.add)


def test_a_layout_that_the_stack_is_not_priced_for_withholds_the_verdict():
    text = with_keys(AXOLOTL, optimizer="adafactor", fsdp_config={"offload_params": True})
    assert read(text, hardware="h100", chips=8).not_understood == ["unpriced-layout"]


def test_deepspeed_on_one_gpu_comes_with_its_launch():
    result = estimate(job_of(RUNS["llama-factory"], chips=1))
    after = result.layout._replace(sharding="deepspeed", zero=2, offload=("optimizer",))
    assert tool_changes(result.job).lines(result.layout, after)[1][-1].startswith("FORCE_TORCHRUN=1")


def test_adapters_that_fit_are_not_sent_to_the_host_for_speed():
    job = job_of(
        [f"{SWIFT.replace('=2', '=1')} --gradient_accumulation_steps 16"], hardware="rtx-3090", chips=1
    )
    found = review(job)
    assert found.estimate.fits and found.changes
    assert not any(change.plan.layout.offload for change in found.changes)


@pytest.mark.parametrize("text", [TRL, LLAMA_FACTORY])
@pytest.mark.parametrize("model", ["google/gemma-2-9b", "openai/gpt-oss-20b"])
def test_a_model_without_sdpa_has_eager_attention_and_is_not_told_of_sdpa(text, model):
    adapters = {"lora_target": "q_proj"} if text == LLAMA_FACTORY else {"use_peft": True, "dtype": "bfloat16"}
    run = read(with_keys(text, model_name_or_path=model, **adapters), hardware="h100", chips=1)
    assert not run.not_understood and run.job["layout"]["flash_attention"] is False
    result = estimate(run.job)
    assert all(
        one.get("attention_kernel") != "sdpa" for one in tool_changes(result.job).kernels(result.layout)
    )


def test_a_review_says_why_accumulation_overflows_under_fsdp():
    """Whole gradients of 70B weights are 141 GB. Trainer reduces them only after the last microbatch."""
    text = with_keys(
        AXOLOTL,
        base_model="meta-llama/Llama-3.1-70B",
        sequence_len=1024,
        micro_batch_size=1,
        gradient_accumulation_steps=2,
        gradient_checkpointing=True,
        fsdp_version=2,
        fsdp_config={"auto_wrap_policy": "TRANSFORMER_BASED_WRAP", "reshard_after_forward": True},
    )
    job = job_of([text], chips=32)
    before = estimate(job)
    after = estimate(job | {"layout": job["layout"] | {"microbatch": 2}})
    assert not before.fits and "each GPU holds all the gradients" in before.bottleneck.sentence
    assert after.fits and new_phrases(before, after) == ["a batch of 2 per device", "no accumulation"]
    too_few = estimate(job_of([text.replace("steps: 2", "steps: 1")], chips=4))
    assert not too_few.fits and "all the gradients" not in too_few.bottleneck.sentence
