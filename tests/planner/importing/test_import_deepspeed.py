"""DeepSpeed's config, alone and under Megatron-DeepSpeed."""

import json

import pytest
from planner.importing.run_files import chosen, imported

from shardwise import estimate

BASE = {"train_micro_batch_size_per_gpu": 1, "gradient_accumulation_steps": 4, "bf16": {"enabled": True}}
ANSWERS = {"model": "llama-3-70b", "hardware": "h100", "chips": 256, "seq_len": 2048}
LAUNCH = (
    "deepspeed --num_nodes 2 --num_gpus 8 pretrain_gpt.py --num-layers 4 --hidden-size 512 --vocab-size 1024 "
    "--num-attention-heads 8 --seq-length 512 --max-position-embeddings 512 --micro-batch-size 1 --bf16 "
    "--global-batch-size 64 --deepspeed --deepspeed_config ds.json --no-pipeline-parallel"
)


def config(zero, **more):
    return json.dumps(BASE | {"zero_optimization": {"stage": 3} | zero} | more)


def run(zero, **more):
    return imported(config(zero, **more)).filled(ANSWERS | {"layout.recompute": "full"})


def test_a_config_cannot_say_what_is_recomputed():
    assert imported(config({})).filled(ANSWERS).missing == ["layout.recompute"]


def test_mics_shards_within_its_groups():
    result = run({"mics_shard_size": 8})
    assert (chosen(result, "replicas"), result.not_understood) == ((256 // 8,), [])
    # Weights, gradients, master weights and two moments take 2 + 2 + 4 + 8 bytes, over 8 ranks.
    assert estimate(result.job).peak_memory_bytes > 70.5e9 * 16 / 8


@pytest.mark.parametrize(
    ("zero", "more"),
    [
        ({"stage3_max_live_parameters": 1e9, "reduce_bucket_size": "auto", "zero_hpz_partition_size": 1}, {}),
        ({"zero_quantized_weights": False, "offload_param": {"device": "none", "pin_memory": True}}, {}),
        (
            {},
            {
                "optimizer": {"type": "AdamW", "params": {"lr": 1}},
                "data_efficiency": {"enabled": False, "seed": 1},
            },
        ),
        ({}, {"fp16": {"enabled": False, "loss_scale": 0}, "wandb": {"enabled": True, "project": "x"}}),
    ],
)
def test_usual_values_raise_no_doubt(zero, more):
    assert (run(zero, **more).not_understood, run(zero, **more).missing) == ([], [])


@pytest.mark.parametrize(
    ("zero", "more", "name"),
    [
        ({"zero_quantized_weights": True}, {}, "zero_quantized_weights"),
        ({"stage3_param_persistence_threshold": 1e12}, {}, "stage3_param_persistence_threshold"),
        ({"offload_optimizer": {"device": "nvme"}}, {}, "offload_optimizer.device"),
        ({"offload_optimizer": {"device": "cpu", "ratio": 0.3}}, {}, "offload_optimizer.ratio"),
        ({}, {"communication_data_type": "fp32"}, "communication_data_type"),
        ({}, {"compile": {"deepcompile": True}}, "compile.deepcompile"),
        ({}, {"pipeline": {"stages": 4}}, "pipeline.stages"),
    ],
)
def test_what_no_job_holds_is_not_understood(zero, more, name):
    assert [one.removeprefix("zero_optimization.") for one in run(zero, **more).not_understood] == [name]


def test_another_optimizer_is_asked_for():
    assert run({}, optimizer={"type": "Lion"}).missing == ["optimizer"]


def test_weights_are_offloaded_only_at_the_third_stage():
    away = {"offload_param": {"device": "cpu"}}
    assert chosen(run(away), "offload") == (["weights"],)
    assert chosen(run(away | {"stage": 2}), "offload") == (None,)


def test_under_megatron_deepspeed_the_config_decides_the_sharding():
    result = imported(f"cat > ds.json <<EOF\n{config({'stage': 2})}\nEOF\n{LAUNCH}")
    assert (result.missing, result.not_understood) == (["hardware"], [])
    assert chosen(result, "framework", "zero", "grad_dtype", "flash_attention") == (
        "generic",
        2,
        "bf16",
        False,
    )


def test_megatron_deepspeed_without_its_config_promises_no_sharding():
    result = imported(LAUNCH)
    assert ("layout.zero" in result.missing, result.not_understood) == (True, ["--deepspeed_config"])
