"""The jobs and layouts that MaxText refuses, by the checks in its source and in JAX's."""

import pytest

from shardwise.frameworks.maxtext import FRAMEWORK
from shardwise.job.load import load_job
from shardwise.parallel.layout import Layout

DENSE = {"layers": 12, "hidden": 1024, "ffn": 4096, "heads": 16, "kv_heads": 4, "vocab": 1024}
EXPERTS = {**DENSE, "experts": 512, "top_k": 2, "expert_ffn": 512}
SELECTIVE = {"recompute": "selective", "recompute_modules": ("layernorm",)}
PIPELINE = {"pp": 4, "schedule": "gpipe"}


def job_of(model=DENSE, hardware="tpu-v5p", chips=8, seq_len=4096, global_batch=3072, **more):
    sizes = {"chips": chips, "seq_len": seq_len, "global_batch": global_batch}
    return load_job({"model": model, "hardware": hardware, **sizes, **more})


def objection(choices, **job):
    layout = Layout(**{"dp": 4, "zero": 3, "recompute": "full", **choices})
    return FRAMEWORK.objection(job_of(chips=layout.chips, **job), layout)


# A layout that runs, the change that stops it, words of the reason, and what stands in.
@pytest.mark.parametrize(
    ("job", "runs", "change", "words", "instead"),
    [
        ({}, {"tp": 4}, {"tp": 8}, "KV heads", None),
        ({"model": {**DENSE, "vocab": 50257}}, {}, {"tp": 2}, "vocabulary", None),
        ({}, {"tp": 2}, {"sequence_parallel": False}, "residual", {"sequence_parallel": True}),
        ({"model": EXPERTS}, {"tp": 2, "expert_tp": 2}, {"expert_tp": 1}, "routed experts", {"expert_tp": 2}),
        ({}, {}, {"zero": 2}, "ZeRO-2", {"zero": 3}),
        ({}, {"zero": 1}, {"replicas": 2}, "whole data axis", {"replicas": 1}),
        ({"model": EXPERTS}, {"cp": 2, "ep": 4}, {"ep": 8}, "carved out", None),
        ({"model": EXPERTS, "hardware": "tpu-v6e"}, {"dp": 512, "ep": 256}, {"ep": 512},
         "inside a slice", None),
        ({}, {"dp": 64}, {"dp": 192}, "width of 1,024", {"replicas": 3}),
        ({"model": "deepseek-v3"}, {"dp": 512}, {"dp": 1024}, "width of 512", {"replicas": 2}),
        ({}, {"cp": 16}, {"cp": 32}, "blocks of 128", None),
        ({"seq_len": 1000}, {"flash_attention": False}, {"flash_attention": True}, "blocks of 128",
         {"flash_attention": False}),
        ({}, {"cp": 2}, {"flash_attention": False}, "needs flash attention", None),
        ({"model": "qwen3.8-2.4t"}, {}, {"cp": 2}, "linear attention", None),
        ({"model": "gpt-oss-120b", "hardware": "h100"}, {}, {"cp": 2}, "sinks", None),
        ({"model": "glm-5.2", "hardware": "h100"}, {"flash_attention": False}, {"flash_attention": True},
         "no fused kernel", {"flash_attention": False}),
        ({}, PIPELINE, {"schedule": "1f1b"}, "every forward pass", {"schedule": "gpipe"}),
        ({}, PIPELINE, {"pp": 8}, "all alike", None),
        ({"model": "gpt-oss-120b"}, {}, PIPELINE, "all alike", None),
        ({}, {**PIPELINE, "virtual_stages": 3}, {"virtual_stages": 2}, "one size",
         {"virtual_stages": 1, "stage_layers": ()}),
        ({}, PIPELINE, {"stage_layers": (4, 3, 3, 2)}, "one size", {"stage_layers": ()}),
        ({"global_batch": 16}, PIPELINE, {"microbatch": 2}, "the 2 microbatches", None),
        ({}, PIPELINE, {"recompute": "none"}, "remat policy",
         {"recompute": "selective", "recompute_modules": ("layernorm", "mlp_act")}),
        ({"model": EXPERTS}, SELECTIVE, {"recompute_modules": ("shared_experts",)}, "together",
         {"recompute_modules": ("mlp", "shared_experts", "moe")}),
        ({}, {}, {"recompute_layers": 2}, "one policy", {"recompute_layers": 0, "offload_layers": 0}),
        ({}, {"offload": ("optimizer",)}, {"offload": ("optimizer", "weights")}, "back at once",
         {"offload": ("optimizer",)}),
        ({"model": EXPERTS}, {"ep": 2}, {"dispatcher": "deepep"}, "each of its experts",
         {"dispatcher": "alltoall", "expert_overlap": False}),
        ({}, {}, {"precision": "fp16"}, "loss scaling", {"precision": "bf16"}),
        ({"hardware": "h100"}, {"precision": "fp8"}, {"block_scaling": True}, "MXFP8",
         {"block_scaling": False}),
        ({"model": EXPERTS, "hardware": "h100"}, {}, {"precision": "fp8"}, "routed experts in 16 bits",
         {"precision": "bf16"}),
        ({"model": {**EXPERTS, "sliding_window": 1024, "chunked": True}, "hardware": "h100"},
         {"flash_attention": False}, {"flash_attention": True}, "chunks", {"flash_attention": False}),
        ({"model": "qwen3.8-2.4t"}, {}, {"tp": 2, "expert_tp": 2}, "gated delta", None),
        ({"model": "deepseek-v4-pro"}, {}, {"chunked_loss": True}, "hyper-connections",
         {"chunked_loss": False}),
        ({"mtp_layers": 1}, {}, {"cp": 2}, "prediction layers", None),
        ({"model": "deepseek-v4-pro"}, {}, {"cp": 2}, "compressed attention", None),
        ({"model": "deepseek-v4-pro"}, {"dp": 1024, "ep": 2}, {"ep": 1}, "width of 512", {"replicas": 2}),
        ({"hardware": "tpu-v7"}, {"tp": 2}, {"tp": 4}, "2·tp", None),
        ({"hardware": "tpu-v7"}, {"dp": 512}, {"dp": 1024}, "2,048 shards", {"replicas": 2}),
        ({"hardware": "tpu-v7"}, {}, {"zero": 1}, "two devices", {"zero": 3}),
        ({"hardware": "tpu-v7", "model": "kimi-k3"}, {"microbatch": 2}, {"microbatch": 1},
         "split each sequence", None),
        ({"model": EXPERTS}, {"ep": 2}, {"fp8_dispatch": True}, "16 bits", {"fp8_dispatch": False}),
        ({}, {}, {"overlap": False}, "compiler decides", {"overlap": True, "cuda_graphs": False}),
        ({"seq_len": 1001}, {"flash_attention": False}, {"chunked_loss": True}, "tiles",
         {"chunked_loss": False}),
        ({}, {"cp": 2, "chunked_loss": True}, {"microbatch": 2}, "whole batch", {"chunked_loss": False}),
    ],
)  # fmt: skip
def test_one_change_stops_a_layout(job, runs, change, words, instead):
    assert objection(runs, **job) is None
    found = objection({**runs, **change}, **job)
    assert words in found.reason
    assert found.instead == instead


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"hardware": "tpu-v6e", "chips": 250}, "cannot be joined to make 250"),
        ({"hardware": "h100", "chips": 12}, "hosts of 8"),
        ({"hardware": "mi300x"}, "this kind of chip"),
        ({"model": "qwen3-235b", "mtp_layers": 1}, "prediction layer"),
        ({"model": "gpt-oss-120b", "mtp_layers": 1}, "prediction layer"),
        ({"optimizer": "adamw-8bit"}, "no 8-bit optimizer"),
        ({"optimizer": "muon", "model": "mixtral-8x7b"}, "Muon"),
        ({"model": {**DENSE, "norm_bias": True}}, "norm_bias"),
        ({"model": {**EXPERTS, "shared_experts": 1}}, "shared_experts"),
        ({"model": {**DENSE, "sliding_window": 1024}}, "sliding_window"),
        ({"model": "minimax-m3"}, "sparse"),
    ],
)
def test_a_job_is_refused_with_the_reason(job, words):
    assert words in FRAMEWORK.refusal(job_of(**job))


def test_a_window_as_long_as_the_sequence_needs_no_block_of_its_own():
    assert FRAMEWORK.refusal(job_of({**DENSE, "sliding_window": 4096})) is None
