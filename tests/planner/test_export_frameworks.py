"""Each export is read back by the framework's own arithmetic, and must describe the plan."""

import ast
import random
import re
import shlex
from collections import defaultdict
from contextlib import suppress
from functools import cache
from math import prod
from types import SimpleNamespace

import pytest
import yaml
from planner.sample_jobs import TINY, TINY_MOE, run
from shardwise.planner.export.translation import layers_per_chunk

from shardwise.errors import InputError
from shardwise.estimator.stages import layers_per_stage
from shardwise.notation import seconds
from shardwise.planner.export import export

REFUSAL = "CANNOT EXPRESS THIS PLAN"


@cache
def varied_plans():
    pick, plans = random.Random(5).choice, []
    while len(plans) < 400:
        tp, pp, dp, cp = pick([1, 2, 4]), pick([1, 1, 2, 3, 4]), pick([1, 2, 6, 8, 49]), pick([1, 1, 2])
        model = {**pick([TINY, TINY_MOE]), "layers": pick([5, 12, 13, 61])}
        chunks, microbatch = pick([1, 2, 4]), pick([1, 2])
        with suppress(InputError):
            plans.append(
                run(
                    model, pick(["h100", "gb200", "tpu-v5p"]), tp * pp * dp * cp, 4096,
                    dp * microbatch * pick([1, 3, 10, 12]), tp=tp, pp=pp, cp=cp, ep=pick([1, 1, 2, 4, 8]),
                    expert_tp=pick([1, 1, 1, 2]), zero=pick([0, 1, 2, 3]), replicas=pick([1, 1, 2]),
                    microbatch=microbatch, virtual_stages=chunks,
                    schedule="interleaved" if chunks > 1 else pick(["1f1b", "zero-bubble"]),
                    recompute=pick(["none", "selective", "full"]), precision=pick(["bf16", "fp16", "fp8"]),
                    grad_dtype=pick(["fp32", "bf16"]), sequence_parallel=pick([True, True, False]),
                    flash_attention=pick([True, True, False]), overlap=pick([True, True, False]),
                )
            )  # fmt: skip
    return plans


def expressible(key):
    plans = [plan for plan in varied_plans() if REFUSAL not in export(key, [plan])]
    assert len(plans) > 100
    return plans


def remarks(key, plan):
    return " ".join(line.lstrip("# ") for line in export(key, [plan]).splitlines() if line.startswith("#"))


def megatron(plan):
    lines = export("megatron", [plan]).split("PARALLELISM_ARGS=(\n")[1].splitlines()[:-1]
    return {flag.removeprefix("--"): " ".join(values) for flag, *values in map(shlex.split, lines)}


def torchtitan(plan):
    module = ast.parse(export("torchtitan", [plan]))
    imported = [node.names[0].name for node in module.body if isinstance(node, ast.ImportFrom)]
    module.body = [node for node in module.body if not isinstance(node, ast.ImportFrom)]
    scope = {name: type(name, (SimpleNamespace,), {"Config": dict}) for name in imported}
    exec(compile(module, "plan", "exec"), scope)
    return scope["parallelism"], scope["training"], scope["activation_remat"]


def maxtext(plan):
    return yaml.safe_load(export("maxtext", [plan]))


def held_by_rank(chunks, pp):
    return [sum(chunks[rank::pp]) for rank in range(pp)]


def test_chunks_leave_room_for_the_embedding_and_the_head():
    assert layers_per_chunk(126, 16, 8) == [0, *[1] * 126, 0]  # Llama 3's published split


def test_megatron_flags_describe_the_plan():
    for plan in expressible("megatron"):
        flags, layout, job = megatron(plan), plan.layout, plan.job
        tp, pp, cp = (
            int(flags[f"{axis}-parallel-size"]) for axis in ("tensor-model", "pipeline-model", "context")
        )
        dp = job.chips // (tp * pp * cp)
        assert (tp, pp, cp, dp) == (layout.tp, layout.pp, layout.cp, layout.dp)
        assert int(flags["global-batch-size"]) == int(flags["micro-batch-size"]) * dp * plan.microbatches
        # Megatron's defaults: experts follow tp, and layers are split evenly.
        assert not job.model.is_moe or int(flags.get("expert-tensor-parallel-size", tp)) == layout.expert_tp
        stages = pp * int(flags.get("num-virtual-stages-per-pipeline-rank", 1))
        chunks = [job.model.layers / stages] * stages
        if written := flags.get("pipeline-model-parallel-layout"):
            assert "num-virtual-stages-per-pipeline-rank" not in flags
            for repeat in (r"\((.*?)\)\*(\d+)", r"(t)\*(\d+)"):
                written = re.sub(repeat, lambda found: found[1] * int(found[2]), written)
            assert re.fullmatch(r"E[t|,]*L", written)
            chunks = [chunk.count("t") for chunk in written.split("|")]
        assert held_by_rank(chunks, pp) == layers_per_stage(job.model.layers, pp)
        assert len(chunks) == pp * (layout.virtual_stages if plan.microbatches >= pp else 1)
        if len(chunks) > pp:
            group = int(flags.get("microbatch-group-size-per-virtual-pipeline-stage", pp))
            assert pp <= group <= plan.microbatches
            assert plan.microbatches % group not in range(1, pp)
        assert tp > 1 or "sequence-parallel" not in flags
        assert "sequence-parallel" in flags or not (
            "tp-comm-overlap" in flags or (job.model.is_moe and tp > 1)
        )
        assert "use-distributed-optimizer" in flags or "overlap-param-gather" not in flags


@pytest.mark.parametrize(
    ("zero", "pp", "optimizer", "strategy"),
    [(0, 1, False, None), (1, 1, True, None), (2, 1, True, "optim_grads"), (2, 2, True, None),
     (3, 1, True, "optim_grads_params")],
)  # fmt: skip
def test_megatron_spells_each_zero_stage(zero, pp, optimizer, strategy):
    plan = run(tp=2, pp=pp, zero=zero, replicas=4)
    flags = megatron(plan)
    assert ("use-distributed-optimizer" in flags) == optimizer
    assert flags.get("num-distributed-optimizer-instances") == ("4" if optimizer else None)
    assert flags.get("data-parallel-sharding-strategy") == strategy
    assert ("CUDA_DEVICE_MAX_CONNECTIONS=1" in export("megatron", [plan])) == (strategy is None)


def test_torchtitan_settings_describe_the_plan():
    for plan in expressible("torchtitan"):
        (degrees, training, remat), layout, job = torchtitan(plan), plan.layout, plan.job
        dp = degrees.data_parallel_replicate_degree * degrees.data_parallel_shard_degree
        tp, cp, pp = (
            degrees.tensor_parallel_degree,
            degrees.context_parallel_degree,
            degrees.pipeline_parallel_degree,
        )
        assert (dp, tp, cp, pp, degrees.expert_parallel_degree) == (
            layout.dp,
            layout.tp,
            layout.cp,
            layout.pp,
            layout.ep,
        )
        assert degrees.data_parallel_shard_degree * cp * tp % layout.ep == 0
        assert not layout.zero or degrees.data_parallel_replicate_degree == layout.replicas
        assert (degrees.fsdp_reshard_after_forward == "always") == (layout.zero == 3)
        assert training.num_tokens_per_train_step == job.global_batch * 4096
        microbatches = training.num_tokens_per_train_step / (
            training.num_tokens_per_microbatch_per_dp_rank * dp
        )
        assert microbatches == plan.microbatches
        assert (remat is None, "Full" in type(remat).__name__) == (
            layout.recompute == "none",
            layout.recompute == "full",
        )
        if pp > 1:
            assert degrees.num_pp_microbatches == microbatches
            parts = degrees.pipeline_parallel_module_fqns_per_model_part
            layers = [f"layers.{index}" for index in range(job.model.layers)]
            assert [name for part in parts for name in part] == ["tok_embeddings", *layers, "norm", "lm_head"]
            chunks = [len(set(part) & set(layers)) for part in parts]
            assert held_by_rank(chunks, pp) == layers_per_stage(job.model.layers, pp)
            assert (degrees.pipeline_parallel_schedule == "1F1B") == (len(parts) == pp)


def test_maxtext_settings_describe_the_plan():
    for plan in expressible("maxtext"):
        settings, layout, job = maxtext(plan), plan.layout, plan.job
        axes = defaultdict(lambda: 1)
        for key, degree in settings.items():
            if key.endswith("_parallelism"):
                axes[key.split("_")[1]] *= degree
        assert prod(axes.values()) == job.chips
        assert (
            prod(degree for key, degree in settings.items() if key.startswith("ici_")) <= job.hardware.domain
        )
        assert [axes[axis] for axis in ("tensor", "context", "expert", "pipeline")] == [
            layout.tp, layout.cp, layout.ep, layout.pp
        ]  # fmt: skip
        zero = layout.zero if layout.zero != 2 else 3 if layout.pp == 1 else 1
        assert axes["data"] == layout.replicas if zero == 3 else axes["fsdp"] == 1
        assert settings["shard_optimizer_over_data"] == (zero == 1)
        in_a_pass = int(job.chips * settings["per_device_batch_size"])
        assert in_a_pass * settings["gradient_accumulation_steps"] == job.global_batch
        assert in_a_pass == layout.microbatch * layout.dp * settings.get("num_pipeline_microbatches", 1)
        if layout.pp > 1:
            piped = layout.pp * settings["num_pipeline_repeats"] * settings["num_layers_per_pipeline_stage"]
            assert 0 < piped == settings["pipeline_parallel_layers"] <= job.model.layers
            assert settings["num_pipeline_microbatches"] % layout.pp == 0


def test_maxtext_puts_replicas_between_pods():
    settings = maxtext(run(hardware="tpu-v5e", chips=1024, batch=1024, tp=4, zero=3, replicas=4))
    split = {key: value for key, value in settings.items() if key.endswith("_parallelism") and value > 1}
    assert split == {"ici_tensor_parallelism": 4, "ici_fsdp_parallelism": 64, "dcn_data_parallelism": 4}


def test_maxtext_does_not_lose_a_sequence_to_rounding():
    assert int(49 * (1 / 49)) == 0
    settings = maxtext(run(TINY, "tpu-v5p", chips=49, seq_len=4900, batch=1, cp=49))
    assert int(49 * settings["per_device_batch_size"]) == 1


@pytest.mark.parametrize(
    ("key", "plan", "reason"),
    [
        ("megatron", {"hardware": "tpu-v5p"}, "for TPUs"),
        ("megatron", {"seq_len": 4098, "cp": 2}, "2 × cp"),
        ("torchtitan", {"tp": 16}, "KV heads"),
        ("torchtitan", {"model": "gemma-7b", "pp": 2}, "tied embeddings"),
        ("torchtitan", {"model": TINY_MOE, "tp": 4, "ep": 2}, "at least tp"),
        ("torchtitan", {"model": TINY_MOE, "expert_tp": 2}, "expert_tp 1"),
        ("maxtext", {"tp": 16}, "KV heads"),
        ("maxtext", {"model": TINY_MOE, "tp": 8, "ep": 16}, "data-parallel ranks alone"),
        ("maxtext", {"pp": 4, "batch": 96}, "must divide the microbatches"),
    ],
)
def test_a_plan_that_cannot_be_expressed_gets_the_reason_and_no_settings(key, plan, reason):
    assert all(line.startswith("#") for line in export(key, [run(**plan)]).splitlines())
    assert re.search(f"{REFUSAL}.*{reason}", remarks(key, run(**plan)))


@pytest.mark.parametrize("key", ["megatron", "torchtitan"])
def test_a_substitute_is_named_and_priced(key):
    said = remarks(key, run(tp=8, pp=8, batch=16, schedule="zero-bubble"))
    price = seconds(run(tp=8, pp=8, batch=16).step_time_s).replace("\xa0", " ")
    assert "ONLY NEARLY" in said
    assert f"with schedule 1f1b: {price} a step" in said


@pytest.mark.parametrize(
    ("key", "hardware", "release"),
    [("megatron", "h100", "megatron-core 0.21.0"), ("torchtitan", "h100", "torchtitan 0.4.0"),
     ("maxtext", "tpu-v5p", "maxtext 0.2.7")],
)  # fmt: skip
def test_plain_fsdp_needs_no_apology(key, hardware, release):
    said = remarks(key, run(hardware=hardware, zero=3, recompute="full"))
    assert release in said
    assert not re.search("NEARLY|CANNOT|NOT CHECKED", said)
