"""What torchtitan refuses, and what stands in for it."""

import pytest

from shardwise import plan
from shardwise.frameworks.torchtitan import FRAMEWORK
from shardwise.job.load import load_job
from shardwise.parallel.layout import Layout

SHAPE = {"layers": 8, "hidden": 1024, "ffn": 4096, "heads": 16, "kv_heads": 8, "vocab": 32000}
SPLIT = {"pp": 2, "zero": 1, "virtual_stages": 2}
DEEP_EP = {"ep": 8, "dispatcher": "deepep"}


def job(model="llama-3-8b", hardware="h100", seq_len=4096, global_batch=64, **keys):
    sizes = {"chips": 64, "seq_len": seq_len, "global_batch": global_batch}
    return load_job({"model": model, "hardware": hardware, **sizes, **keys})


def objection(task, **layout):
    return FRAMEWORK.objection(task, Layout(**{"zero": 3, **layout}))


@pytest.mark.parametrize(
    ("task", "layout", "words", "instead"),
    [
        (job(), {"tp": 16}, "KV heads", None),
        (job({**SHAPE, "ffn": 4100}), {"tp": 8}, "MLP", None),
        (job("mixtral-8x7b"), {"tp": 2, "ep": 2, "expert_tp": 2}, "routed experts", None),
        (job("mixtral-8x7b"), {"tp": 4, "ep": 2}, "ep to be at least tp", None),
        (job("gemma-7b"), {"pp": 2, "zero": 1}, "tied", None),
        (job(seq_len=4100), {"tp": 8}, "evenly", {"sequence_parallel": False}),
        (job("mixtral-8x7b", seq_len=4100), {"tp": 8, "ep": 8, "sequence_parallel": False}, "evenly", None),
        (job(), {"cp": 64}, "blocks of 128", None),
        (job(seq_len=4100), {"chunked_loss": True}, "chunked loss", {"chunked_loss": False}),
        (job(), {"dp": 8, "zero": 0}, "FSDP", {"zero": 1, "replicas": 8}),
        (job("mixtral-8x7b"), {"dp": 16, "ep": 4, "zero": 0}, "FSDP", {"zero": 1, "replicas": 4}),
        (job(), {"pp": 2}, "whole all step", {"zero": 1}),
        (job(), {"zero": 1}, "asked for", {"zero": 2}),
        (job(), {"pp": 2, "zero": 1, "schedule": "zero-bubble"}, "several chunks", {"schedule": "1f1b"}),
        (job(), {**SPLIT, "schedule": "zbv", "recompute": "full"}, "remat", {"schedule": "interleaved"}),
        (job(global_batch=2), {"pp": 3, "zero": 1}, "1F1B", {"schedule": "gpipe"}),
        (job(global_batch=5), {**SPLIT, "schedule": "interleaved"}, "2 rounds", None),
        (job(), {**SPLIT, "schedule": "interleaved", "stage_layers": (16, 0, 8, 8)}, "without weights", None),
        (job(), {"offload": ("activations",)}, "offloads", {"offload": (), "offload_layers": 0}),
        (
            job(),
            {"offload": ("weights",)},
            "together",
            {"offload": ("optimizer", "weights"), "offload_layers": 0},
        ),
        (job(), {"precision": "fp16"}, "fp16", {"precision": "bf16"}),
        (job(hardware="b200"), {"precision": "fp4"}, "NVFP4", {"precision": "fp8"}),
        (job(), {"precision": "fp8"}, "Blackwell", {"precision": "bf16", "block_scaling": False}),
        (
            job({**SHAPE, "ffn": 4160}, "b200"),
            {"precision": "fp8", "tp": 4},
            "blocks of 32",
            {"precision": "bf16", "block_scaling": False},
        ),
        (job(), {"grad_dtype": "fp16"}, "fp32 or bf16", {"grad_dtype": "bf16"}),
        (job("mixtral-8x7b"), {"ep": 8, "cuda_graphs": True}, "graph", {"cuda_graphs": False}),
        (job(), {"flash_attention": False}, "fused", {"flash_attention": True}),
        (job(), {"overlap": False}, "beside", {"overlap": True}),
        (job("mixtral-8x7b"), {"ep": 8, "expert_overlap": True}, "waits", {"expert_overlap": False}),
        (job("mixtral-8x7b"), {"ep": 8, "fp8_dispatch": True}, "bf16", {"fp8_dispatch": False}),
        (job("mixtral-8x7b", "a100"), DEEP_EP, "Hopper", {"dispatcher": "alltoall"}),
        (job("mixtral-8x7b"), {"dispatcher": "deepep"}, "expert parallelism", {"dispatcher": "alltoall"}),
        (job("mixtral-8x7b", "b200"), {**DEEP_EP, "precision": "fp8"}, "pad", {"dispatcher": "alltoall"}),
        (job("gpt-oss-120b"), DEEP_EP, "multiple of 256", {"dispatcher": "alltoall"}),
        (job("deepseek-v4-pro"), {**DEEP_EP, "ep": 384}, "at most 32", {"dispatcher": "alltoall"}),
        (job("deepseek-v4-pro"), {**DEEP_EP, "ep": 12}, "whole NVLink", {"dispatcher": "alltoall"}),
        (
            job("gpt-oss-120b", "b200"),
            {"precision": "fp8"},
            "multiples of 128",
            {"precision": "bf16", "block_scaling": False},
        ),
        (
            job(hardware="b200"),
            {"precision": "fp8", "dp": 24},
            "divide evenly",
            {"precision": "bf16", "block_scaling": False},
        ),
        (job("deepseek-v4-pro"), {"pp": 2, "zero": 1}, "neither pipeline", None),
        (job("deepseek-v4-pro"), {"cp": 2}, "nor context", None),
        (job("deepseek-v4-pro"), {"tp": 32, "ep": 32}, "groups", None),
        (job("kimi-k3"), {**SPLIT, "schedule": "zbv"}, "Kimi K3", {"schedule": "interleaved"}),
        (job("qwen3.8-2.4t", seq_len=2**18), {}, "cannot address", None),
    ],
)
def test_it_objects(task, layout, words, instead):
    found = objection(task, **layout)
    assert words in found.reason
    assert found.instead == instead


@pytest.mark.parametrize(
    ("task", "layout"),
    [
        (job("deepseek-v3"), {"tp": 16, "ep": 16}),  # latent attention has no KV heads to run out of
        (job(seq_len=4000), {"cp": 8}),  # Ulysses needs no blocks
        (job("mixtral-8x7b"), DEEP_EP),
        (job("deepseek-v4-pro"), {"tp": 16, "ep": 16}),  # every rank makes its one KV head
        (job(software_date="2025-06"), {"precision": "fp8"}),
        (job(hardware="b200"), {"precision": "fp8", "dp": 24, "replicas": 3}),
        (job(layout={"zero": 1}), {"zero": 1}),
        (job(global_batch=3), {"pp": 3, "zero": 1}),
        (job(global_batch=3), {**SPLIT, "schedule": "interleaved"}),  # one round may have any length
        (job(), {**SPLIT, "schedule": "zbv", "stage_layers": (0, 16, 16, 0)}),
        (job(hardware="b200"), {"precision": "fp8", "tp": 8, "cuda_graphs": True}),
    ],
)
def test_it_accepts(task, layout):
    assert objection(task, **layout) is None


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (job(hardware="tpu-v5p"), "GPUs"),
        (job(optimizer="adamw-8bit"), "8-bit"),
        (job(optimizer="muon"), "Muon"),
        (job("deepseek-v3", mtp_layers=1), "prediction layers"),
        (job("qwen3.8-2.4t", "mi300x"), "from Ampere on"),
        (job("kimi-k3", "a100"), "Hopper"),
        (job("deepseek-v4-pro", "a100"), "Hopper"),
        (job("minimax-m3"), "sparse attention"),
        (job({**SHAPE, "scales": {"logit_cap": 30}}), "soft caps"),
        (job({**SHAPE, "activation": {"kind": "relu2"}}), "relu2"),
        (job({**SHAPE, "rope": {"base": 1e4, "scaling": "linear", "factor": 2}}), "linear scaling"),
        (job({**SHAPE, "position_embedding": "alibi"}), "alibi"),
        (job("glm-5.2"), "sparse attention"),
        (job({**SHAPE, "gated": False}), "without a gate"),
        (job({**SHAPE, "layer_norms": 4}), "norms"),
        (job({**SHAPE, "attention_sinks": True}), "sinks"),
        (job({**SHAPE, "experts": 8, "top_k": 2, "expert_ffn": 100}), "multiples of 8"),
    ],
)
def test_it_says_why_it_cannot_run_a_job(task, words):
    assert words in FRAMEWORK.refusal(task)


@pytest.mark.parametrize(
    "model",
    [
        "llama-2-13b",
        "gemma-7b",
        "qwen3-235b",
        "deepseek-v3",
        "gpt-oss-120b",
        "deepseek-v4-pro",
        "kimi-k3",
        "qwen3.8-2.4t",
    ],
)
def test_it_builds_these(model):
    assert FRAMEWORK.refusal(job(model)) is None


def test_two_microbatches_on_three_stages_run_as_gpipe():
    sizes = {"chips": 24, "seq_len": 8192, "global_batch": 2}
    best = plan({"model": "llama-3-70b", "hardware": "h100", **sizes, "framework": "torchtitan"}).best
    assert (best.framework, best.layout.pp, best.layout.schedule) == ("torchtitan", 3, "gpipe")
