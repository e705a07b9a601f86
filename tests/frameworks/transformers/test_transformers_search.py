"""What is planned under Transformers, what it refuses, and the defaults of unstated keys."""

import random
from itertools import product

import pytest
from planner.sample_jobs import TINY, TINY_MOE, job
from sweeps import sampled

from shardwise import InputError, estimate, plan
from shardwise.estimator.memory.peak import capacity
from shardwise.estimator.time.step_time import step_time
from shardwise.estimator.validity import problem
from shardwise.estimator.workload import Workload
from shardwise.frameworks.transformers import FRAMEWORK
from shardwise.job.load import load_job
from shardwise.parallel.layout import Layout
from shardwise.planner.headroom import estimated_peak, headroom
from shardwise.planner.search.candidates import candidates
from shardwise.planner.search.tree import Tree

LORA, QLORA, PAIRS = {"finetune": "lora"}, {"finetune": "qlora"}, {"objective": "dpo"}
PINS = (
    *({},) * 6, {"zero": 2}, {"zero": 3}, {"sharding": "deepspeed"}, {"sharding": "fsdp1"}, {"tp": 2},
    {"cp": 2}, {"chunked_loss": False}, {"autocast": False}, {"flash_attention": False},
    {"recompute": "none"},
)  # fmt: skip
TASKS = (
    {}, LORA, QLORA, PAIRS, PAIRS | LORA, {"mean_seq_len": 300}, {"software_date": "2024-10"},
    {"optimizer": "paged-adamw-8bit"}, {"finetune": {"method": "lora", "dropout": 0.1}, "packing": True},
)  # fmt: skip


def random_job(seed):
    draw = random.Random(seed)
    model = {**draw.choice([TINY, TINY, TINY_MOE]), "kv_heads": 4, "vocab": 32_000}
    hardware = {"base": "h100", "W_ici": draw.choice([2e10, 4e11])}
    sizes = draw.choice([1, 2, 4]), draw.choice([1024, 4096]), 8
    pins = {key: value for key, value in draw.choice(PINS).items() if sizes[0] > 1 or key not in ("tp", "cp")}
    spec = job(model, hardware, *sizes, framework="transformers", **pins) | TASKS[seed % len(TASKS)]
    hardware["HBM"] = FRAMEWORK.reserve(load_job(spec)).runtime_bytes + draw.choice([1e9, 2e9, 4e9, 80e9])
    return spec


def fitting_layouts(work):
    """Every mix of each variant's menu, listed without the search's own code."""
    task, degrees = work.job, (1, 2, 4, 8)
    for variant in FRAMEWORK.variants(task):
        keys = {**variant, **task.layout}
        menu = FRAMEWORK.menu(task.pinned(**keys))
        options = {"zero": menu.zero, "offload": menu.offload, "recompute": menu.recompute}
        options |= dict.fromkeys(("tp", "dp", "cp", "microbatch", "replicas"), degrees)
        options |= {key: [value] for key, value in task.layout.items() if key in options}
        for values in product(*options.values()):
            layout = Layout(**keys | dict(zip(options, values, strict=True)))
            modules = menu.recompute_modules[0] if layout.recompute == "selective" else ()
            layout = layout._replace(
                recompute_modules=modules, expert_tp=layout.tp if task.model.is_moe else 1
            )
            if layout.chips != task.chips or problem(task, layout) or FRAMEWORK.objection(task, layout):
                continue
            shards = layout.replicas == 1 or layout.dense_shards > 1
            limit = capacity(task, FRAMEWORK).less(headroom(task, layout))
            if shards and limit.holds(*estimated_peak(work, FRAMEWORK, layout)):
                yield layout


def leaves(branch, bound_s=0.0):
    """Each with the highest bound on the way to it."""
    if branch.grow is None:
        yield branch, bound_s
    else:
        for child in branch.grow():
            yield from leaves(child, max(bound_s, branch.bound_s))


@pytest.mark.parametrize("seed", sampled(range(90), every=7))
def test_the_search_reaches_every_layout_that_fits_under_true_bounds(seed):
    work = Workload(load_job(random_job(seed)))
    roots = [root for space in candidates(work).spaces for root in Tree(space).meshes()]
    reached = [pair for root in roots for pair in leaves(root)]
    times, fitting = {leaf.layout: leaf.bound_s for leaf, _ in reached}, set(fitting_layouts(work))
    assert fitting.issuperset(times)
    # A layout is left out only for a quicker one, whose ranks take the same sequences whole.
    for one in fitting.difference(times):
        unsplit = one._replace(cp=1, dp=one.dp * one.cp, microbatch=one.microbatch / one.cp)
        assert times[unsplit] <= step_time(work, FRAMEWORK, one).total
    for leaf, bound_s in reached:
        assert bound_s <= leaf.bound_s * (1 + 1e-9)
        assert leaf.bound_s == step_time(work, FRAMEWORK, leaf.layout).total


@pytest.mark.parametrize("seed", sampled(range(90), every=11))
def test_a_plans_layout_is_estimated_alike_when_it_is_dictated(seed):
    spec = random_job(seed)
    result = plan(spec)
    for one in result.plans or filter(None, [result.closest]):
        again = estimate({**spec, "layout": one.layout.to_dict()})
        assert (again.layout, again.memory, again.step_time_s) == (one.layout, one.memory, one.step_time_s)
        assert min(one.memory) >= 0


@pytest.mark.parametrize("keys", [LORA, PAIRS, {"samples": 1000}, {"optimizer": "adafactor"}])
def test_it_is_the_default_for_fine_tuning(keys):
    spec = job("llama-3-8b", "h100", 8, 2048, 16) | keys
    assert estimate(spec).framework == "transformers"
    assert {one.framework for one in plan(spec).plans} == {"transformers"}


def test_pre_training_comes_to_it_only_on_a_few_gpus():
    assert plan(job("llama-3-8b", "h100", 8, 2048, 16)).best.framework != "transformers"
    from_hub = job("Qwen/Qwen3-8B", "h100", 8, 2048, 16)
    assert plan(from_hub).best.framework == "transformers"
    assert plan(from_hub | {"tokens": "1T"}).best.framework != "transformers"


def test_a_70b_lora_job_is_sharded_and_has_no_pipeline():
    layout = plan(job("llama-3-70b", "h100", 4, 4096, 32) | LORA).best.layout
    assert (layout.pp, layout.zero, layout.chunked_loss) == (1, 3, True)


@pytest.mark.parametrize(
    ("keys", "layout", "expected"),
    [
        ({}, {}, {"weight_dtype": "fp32", "zero": 3, "recompute": "full", "loss_kernel": "trl"}),
        (LORA, {}, {"weight_dtype": "bf16", "zero": 0, "attention_kernel": "sdpa", "chunked_loss": True}),
        (LORA | {"packing": True}, {}, {"attention_kernel": "flash"}),
        (
            LORA | {"hardware": "t4"},
            {},
            {"precision": "fp16", "weight_dtype": "fp16", "attention_kernel": "sdpa"},
        ),
        ({"optimizer": "adamw-bf16"}, {}, {"weight_dtype": "bf16", "autocast": False}),
        ({}, {"zero": 2}, {"sharding": "deepspeed"}),
        ({}, {"offload": ["optimizer"]}, {"sharding": "deepspeed", "zero": 2}),
        ({"software_date": "2024-06"}, {"zero": 3}, {"sharding": "fsdp1", "chunked_loss": False}),
        (
            {"software_date": "2025-03"},
            {"chunked_loss": True},
            {"loss_kernel": "liger", "liger_kernels": True},
        ),
    ],
)
def test_unstated_keys_follow_the_stack_and_its_date(keys, layout, expected):
    found = estimate(job("llama-3-8b", "h100", 8, 2048, 16, framework="transformers", **layout) | keys).layout
    assert {key: getattr(found, key) for key in ("framework", *expected)} == {
        "framework": "transformers",
        **expected,
    }


@pytest.mark.parametrize(
    ("keys", "layout", "said"),
    [
        ({}, {"pp": 2}, "no pipeline"),
        ({}, {"zero": 1, "sharding": "fsdp2"}, "only under DeepSpeed"),
        ({}, {"tp": 2, "zero": 3, "sharding": "deepspeed"}, "up to ZeRO 2"),
        (QLORA, {"tp": 2}, "quantized matrix"),
        ({"finetune": {"method": "qlora", "bits": 8}}, {"zero": 3}, "8-bit"),
        (PAIRS, {"cp": 2}, "DPO trainer"),
        ({"packing": True}, {"cp": 2, "sharding": "fsdp2"}, "packed sequences"),
        ({}, {"precision": "fp8"}, "bf16 and fp16"),
        ({"hardware": "tpu-v5p"}, {}, "only for GPUs"),
        ({"optimizer": "muon"}, {}, "optimizer muon"),
    ],
)
def test_a_layout_that_it_cannot_run_is_still_estimated_with_the_reason(keys, layout, said):
    result = estimate(job("llama-3-8b", "h100", 8, 2048, 16, framework="transformers", **layout) | keys)
    assert result.framework == "generic" and said in result.warnings[0]


@pytest.mark.parametrize("answer", [estimate, plan])
def test_packed_pairs_are_refused_unless_the_tool_packs_them(answer):
    spec = job("llama-3-8b", "h100", 8, 2048, 16) | PAIRS | {"packing": True}
    for tool, title in (("trl", "TRL"), ("axolotl", "Axolotl"), ("llama-factory", "LLaMA-Factory")):
        with pytest.raises(InputError, match=f"{title} does not pack DPO’s pairs"):
            answer(spec | {"tool": tool})
    assert estimate(spec | {"tool": "ms-swift"}).framework == "transformers"


def test_only_its_own_layouts_are_written_with_its_keys():
    spec = job("llama-3-8b", "h100", 8, 2048, 16)
    assert "sharding" not in (*estimate(spec).layout.to_dict(), *estimate(spec).defaulted)
    assert {"weight_dtype", "schedule"} & set(estimate(spec | LORA).defaulted) == {"weight_dtype"}
    assert estimate(spec | {"layout": {"autocast": False}}).layout.to_dict()["framework"] == "transformers"


def test_it_says_where_dropout_is_left_out():
    finetune = {"finetune": {"method": "lora", "dropout": 0.1}}
    for model, keys, cause in (("mixtral-8x7b", {}, "PEFT refuses"), ("llama-3-8b", PAIRS, "TRL turns")):
        assert cause in " ".join(estimate(job(model, "h100", 8, 2048, 16) | finetune | keys).warnings)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"objective": "GRPO"}, "GRPO is not planned"),
        (PAIRS | {"reference": "adapters"}, "needs finetune"),
        ({"finetune": {"method": "lora", "dropout": 2}}, "finetune.dropout"),
        ({"finetune": {"method": "qlora", "bits": 2}}, "finetune.bits"),
        ({"finetune": {"method": "lora", "modules_to_save": ["norm"]}}, "embed_tokens"),
    ],
)
def test_bad_input_is_refused_by_name(keys, said):
    with pytest.raises(InputError, match=said):
        estimate(job("llama-3-8b", "h100", 8, 2048, 16) | keys)
