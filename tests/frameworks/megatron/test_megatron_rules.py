"""The jobs and layouts that Megatron-LM refuses, by the checks in its source and Transformer Engine's."""

import pytest

from shardwise import plan
from shardwise.frameworks.megatron import FRAMEWORK
from shardwise.job.load import load_job
from shardwise.parallel.layout import Layout

DENSE = {"layers": 8, "hidden": 1024, "ffn": 4096, "heads": 16, "kv_heads": 4, "vocab": 1024}
EXPERTS = {**DENSE, "experts": 48, "top_k": 2, "expert_ffn": 512}
BIASES = {"qkv_bias": True, "out_bias": True, "mlp_bias": True}
WINDOW = {**DENSE, "sliding_window": 128, "sliding_layers": 4}
LINEAR = {
    **DENSE,
    "attention_pattern": "LLLA",
    "linear": {"key_heads": 16, "value_heads": 32, "key_dim": 128, "value_dim": 128},
}
MAMBA = {
    **DENSE,
    "attention_pattern": "MMMA",
    "mamba": {"heads": 48, "head_dim": 64, "state": 128, "groups": 8},
}
WIDE_HEADS = {**DENSE, "head_dim": 256}
DEEPEP = {"dp": 16, "dispatcher": "deepep"}
INTERLEAVED = {"pp": 2, "schedule": "interleaved", "virtual_stages": 2}
ACTIVATIONS = {"offload": ("activations",)}


def job_of(model, hardware="h100", chips=8, seq_len=4096, global_batch=16, **more):
    sizes = {"chips": chips, "seq_len": seq_len, "global_batch": global_batch}
    return load_job({"model": model, "hardware": hardware, **sizes, **more})


def objection(model, choices, **job):
    layout = Layout(**choices)
    return FRAMEWORK.objection(job_of(model, chips=layout.chips, **job), layout)


def selective(*modules):
    return {"recompute": "selective", "recompute_modules": modules}


# A layout that runs, the change that stops it, and words of the reason.
@pytest.mark.parametrize(
    ("model", "job", "runs", "change", "words"),
    [
        (DENSE, {}, {"tp": 16}, {"tp": 32}, "16 heads"),
        ({**DENSE, "hidden": 1536, "heads": 24, "ffn": 6144}, {}, {"tp": 8}, {"tp": 6}, "KV heads"),
        ({**DENSE, "ffn": 4100}, {}, {"tp": 4}, {"tp": 8}, "cannot split"),
        ({**DENSE, "ffn": 4160}, {}, {"tp": 4, "precision": "fp8"}, {"tp": 8}, "multiples of 16"),
        (LINEAR, {}, {"tp": 4, "precision": "fp8"}, {"tp": 8}, "1,544"),
        (EXPERTS, {}, {"dp": 64, "expert_tp": 32, "precision": "fp8"}, {"expert_tp": 64}, "multiples of 16"),
        ({**EXPERTS, **BIASES}, {}, {"tp": 2}, {"expert_tp": 2}, "biases"),
        (EXPERTS, {}, {"tp": 2}, {"sequence_parallel": False}, "sequence parallelism"),
        (DENSE, {"seq_len": 1004}, {"cp": 2}, {"cp": 4}, "2 × cp"),
        (
            DENSE,
            {"seq_len": 1004},
            {"tp": 8, "sequence_parallel": False},
            {"sequence_parallel": True},
            "tp × cp",
        ),
        (DENSE, {"seq_len": 1040}, {"precision": "fp8"}, {"tp": 2}, "520 tokens"),
        (LINEAR, {}, {"tp": 4, "cp": 4}, {"cp": 8}, "16 key heads"),
        (DENSE, {}, {"cp": 2}, {"flash_attention": False}, "fused attention"),
        (WINDOW, {}, {"tp": 2, "cp": 2}, {"cp": 4}, "window"),
        (DENSE, {}, {"pp": 2}, {"schedule": "zero-bubble"}, "no zero-bubble"),
        (DENSE, {}, {**INTERLEAVED, "dp": 8}, {"dp": 16}, "rounds"),
        (DENSE, {}, {"pp": 2, "dp": 2}, {"zero": 2}, "FSDP in a pipeline"),
        (DENSE, {"optimizer": "muon"}, {"dp": 4}, {"zero": 3}, "Muon"),
        (DENSE, {"optimizer": "muon"}, {"dp": 4}, {"replicas": 2}, "Muon"),
        (DENSE, {"optimizer": "muon"}, {}, {"precision": "fp16"}, "Muon"),
        (DENSE, {"optimizer": "adamw-8bit"}, {}, {"zero": 0}, "moments"),
        (DENSE, {}, {"grad_dtype": "bf16"}, {"precision": "fp16"}, "weights' type"),
        (DENSE, {}, {"dp": 2, "zero": 3}, {"precision": "fp16"}, "unscale"),
        ({**DENSE, **BIASES}, {}, selective("core_attn"), selective("mlp"), "recompute mlp"),
        ("deepseek-v4-pro", {}, {"dp": 2}, {"zero": 3}, "hyper-connections"),
        ("glm-5.2", {}, {}, {"precision": "fp16"}, "takes bf16"),
        (EXPERTS, {"mtp_layers": 1}, {"dp": 2, "ep": 2, "zero": 3}, {"expert_overlap": True}, "prediction"),
        (DENSE, {}, {}, {"chunked_loss": True}, "logits"),
        (DENSE, {}, selective("mlp"), selective("mlp_act"), "mlp_act"),
        (DENSE, {}, selective("mlp"), selective("mla_up_proj", "mlp"), "mla_up_proj"),
        (DENSE, {}, {}, {"offload": ("weights",)}, "weights"),
        (DENSE, {}, {"offload": ("optimizer",)}, {"zero": 3}, "CPU"),
        (DENSE, {}, {**ACTIVATIONS, "offload_layers": 2}, {"pp": 2}, "pipeline"),
        (DENSE, {}, {**ACTIVATIONS, "offload_layers": 2}, selective("mlp"), "recompute"),
        (DENSE, {}, {**ACTIVATIONS, "offload_layers": 7}, {"offload_layers": 8}, "last layer"),
        (
            EXPERTS,
            {},
            {**ACTIVATIONS, "pp": 2, **selective("moe_act")},
            selective("moe"),
            "nothing to offload",
        ),
        (EXPERTS, {}, ACTIVATIONS, {"offload_layers": 2}, "every layer"),
        (LINEAR, {"hardware": "b200"}, {"tp": 4, "precision": "fp8"}, {"block_scaling": True}, "of 32"),
        (DENSE, {}, {"precision": "fp8", "offload": ("optimizer",)}, {"block_scaling": True}, "fp8 weights"),
        (EXPERTS, {}, {"dp": 2, "ep": 2}, {"fp8_dispatch": True}, "16 bits"),
        (DENSE, {}, {"cuda_graphs": True, **selective("mlp")}, {"recompute": "full"}, "graphs"),
        (DENSE, {"mtp_layers": 1}, {"recompute_layers": 8}, {"pp": 2}, "prediction"),
        (EXPERTS, {}, {"tp": 4, "dp": 12, "ep": 16, "dispatcher": "deepep"}, {"ep": 12}, "flex"),
        (EXPERTS, {"hardware": "a100"}, {"dp": 8, "ep": 8}, {"dispatcher": "deepep"}, "Hopper"),
        (EXPERTS, {"hardware": "h100-pcie"}, {"dp": 8, "ep": 8}, {"dispatcher": "deepep"}, "NVLink"),
        (EXPERTS, {"hardware": "gh200"}, {"dp": 8, "ep": 4, "dispatcher": "deepep"}, {"ep": 8}, "NVLink"),
        ({**EXPERTS, "hidden": 2880, "head_dim": 64}, {}, {**DEEPEP, "ep": 8}, {"ep": 16}, "multiple of 256"),
        ({**EXPERTS, "hidden": 8192, "heads": 64}, {}, {"dp": 8, "ep": 8}, {"dispatcher": "deepep"}, "7,168"),
        ({**EXPERTS, "top_k": 10}, {}, {**DEEPEP, "ep": 2, "expert_tp": 2}, {"expert_tp": 4}, "at most 32"),
        ({**EXPERTS, "experts": 512}, {}, {**DEEPEP, "ep": 4}, {"ep": 2}, "128 experts"),
        ({**EXPERTS, "experts": 1024}, {}, {**DEEPEP, "dp": 32, "ep": 32}, {"ep": 16}, "32 experts"),
        (EXPERTS, {}, {**DEEPEP, "ep": 8}, {"precision": "fp16"}, "fp16"),
        # 144 GPUs fill two racks of 72, which groups of 16 do not tile.
        (EXPERTS, {"hardware": "gb200"}, {**DEEPEP, "dp": 144, "ep": 8}, {"ep": 16}, "whole racks"),
        (EXPERTS, {"hardware": "gb200", "seq_len": 448}, {**DEEPEP, "ep": 8}, {"tp": 2}, "64 tokens"),
        (
            EXPERTS,
            {},
            {"dp": 2, "ep": 2, "expert_overlap": True, **INTERLEAVED, "stage_layers": (0, 4, 4, 0)},
            {"stage_layers": (1, 0, 4, 3)},
            "has a layer",
        ),
        (WIDE_HEADS, {"hardware": "l40s"}, {"flash_attention": False}, {"flash_attention": True}, "of 256"),
        (
            {**WIDE_HEADS, "attention_sinks": True},
            {"hardware": "a100"},
            {"flash_attention": False},
            {"flash_attention": True},
            "no fused attention",
        ),
        (MAMBA, {"seq_len": 6144}, {"tp": 2, "cp": 4}, {"cp": 3}, "8 groups"),
        (MAMBA, {}, {"recompute": "full"}, {"recompute_layers": 2}, "block method"),
        (MAMBA, {}, {}, {**ACTIVATIONS, "offload_layers": 2}, "hybrid"),
        ({**EXPERTS, **MAMBA}, {}, {"dp": 2, "ep": 2}, {"expert_overlap": True}, "hybrid"),
        (DENSE, {"hardware": "l40s"}, {"precision": "fp8"}, {"block_scaling": True}, "by blocks"),
        (EXPERTS, {}, {"dp": 8, "ep": 8, "expert_overlap": True}, {"microbatch": 2}, "second microbatch"),
        (EXPERTS, {}, {"dp": 2, "ep": 2, "expert_overlap": True}, {"pp": 2}, "interleaved"),
        (
            EXPERTS,
            {},
            {"dp": 2, "ep": 2, "expert_overlap": True, **INTERLEAVED},
            selective("moe"),
            "moe module",
        ),
        (EXPERTS, {}, {"dp": 2, "ep": 2, "expert_overlap": True, "recompute": "full"}, {"zero": 3}, "FSDP"),
    ],
)
def test_one_change_stops_a_layout(model, job, runs, change, words):
    assert objection(model, runs, **job) is None
    found = objection(model, runs | change, **job)
    assert words in found.reason
    if found.instead:
        assert objection(model, runs | change | dict(found.instead), **job) is None


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("minimax-m3", "indexer"),
        ({**MAMBA, "attention_pattern": "P"}, "Mamba or softmax"),
        ({**MAMBA, "mamba": {**MAMBA["mamba"], "conv_kernel": 3}}, "four taps"),
        ("inkling", "KV heads"),
        ({**DENSE, "qk_norm": "full"}, "norm over all heads"),
        ({**DENSE, "layer_norms": 4}, "norms"),
        ({**DENSE, "out_bias": True}, "biases"),
        ({**DENSE, "head_bias": True}, "output head"),
        ({**DENSE, "positions": 2048}, "2,048"),
        ({**EXPERTS, **BIASES, "shared_experts": 1}, "shared experts"),
    ],
)
def test_models_that_it_does_not_build(model, words):
    assert words in FRAMEWORK.refusal(job_of(model))


@pytest.mark.parametrize("hardware", ["tpu-v5p", "mi300x", "trainium2"])
def test_it_runs_only_on_nvidia(hardware):
    assert "NVIDIA" in FRAMEWORK.refusal(job_of(DENSE, hardware))


def test_linear_attention_limits_the_search_to_its_key_heads():
    job = {"model": LINEAR, "hardware": "h100", "chips": 64, "seq_len": 131072, "global_batch": 1}
    found = plan({**job, "framework": "megatron"}).best
    # One sequence has to cover 64 GPUs, and only a pipeline can take the rest.
    assert found.framework == "megatron"
    assert found.layout.tp * found.layout.cp <= 16


def test_prediction_layers_take_yarn_only_inside_latent_attention():
    assert "YaRN" in objection("gpt-oss-120b", {}, mtp_layers=1).reason
    assert objection("deepseek-v3", {}, mtp_layers=1) is None
