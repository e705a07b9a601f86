"""The jobs that torchtitan judges. Every fourth of CASES is set aside, so add new ones at the end."""

from dataclasses import replace
from typing import Any

import jobs
from jobs import DEEPSEEK_16B, MISTRAL_7B, QWEN3_32B, job_of

from shardwise.catalog.model import settled
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.shape import shape_of

# A model's name is part of the settings that were judged.
QWEN3_30B = jobs.QWEN3_30B | {"name": "Qwen3 30B-A3B"}
QWEN25_7B = jobs.QWEN25_7B | {"name": "Qwen2.5 7B"}

# A trace routes tokens evenly.
EVEN = {"routing_imbalance": 1}
# GLM-4.5's kind of layer: half of each head is rotated, here with YaRN, and its router has groups.
PARTIAL_ROPE = QWEN3_30B | {
    "name": "Partial rotary", "layers": 6, "shared_experts": 1, "dense_layers": 1, "rope_pattern": "RRN",
    "rope": {"base": 1e6, "share": 0.5, "scaling": "yarn", "factor": 4, "original_length": 32768},
    "router": {"score": "sigmoid", "groups": 4, "top_groups": 2, "expert_bias": True},
}  # fmt: skip


def first_layers(preset: str, layers: int, **changes: Any) -> dict[str, Any]:
    """The largest models take minutes to trace whole."""
    model = MODELS[preset]
    pattern, name = model.attention_pattern[:layers], f"{layers} layers of {model.name}"
    shorter = replace(model, name=name, layers=layers, attention_pattern=pattern, warnings=(), **changes)
    return shape_of(settled(shorter))


def job(model: object, hardware: str, chips: int, seq_len: int, batch: int, **layout: Any) -> dict[str, Any]:
    whole = {"optimizer": layout.pop("optimizer")} if "optimizer" in layout else {}
    return job_of(model, hardware, chips, seq_len, batch, **whole, **EVEN, layout={"microbatch": 1, **layout})


def selective(modules: str = "") -> dict[str, str]:
    return {"recompute": "selective", **({"recompute_modules": modules} if modules else {})}


def full(layers: int = 0) -> dict[str, Any]:
    return {"recompute": "full", "recompute_layers": layers}


def pipeline(pp: int, schedule: str, chunks: int = 1) -> dict[str, Any]:
    return {"pp": pp, "schedule": schedule, "virtual_stages": chunks}


L8, L13, L70, L405 = "llama-3-8b", "llama-2-13b", "llama-3-70b", "llama-3-405b"
MIXTRAL, QWEN, DEEPSEEK, OSS = "mixtral-8x7b", "qwen3-235b", "deepseek-v3", "gpt-oss-120b"
V4, QWEN38 = first_layers("deepseek-v4-pro", 5), first_layers("qwen3.8-2.4t", 4)
KIMI = first_layers("kimi-k3", 8, attention_residuals=2)
K = 1024

# fmt: off
CASES = {
    "8b-tp2-none": job(L8, "h100", 64, 8 * K, 64, tp=2),
    "8b-selective": job(L8, "h100", 64, 8 * K, 128, **selective()),
    "8b-full": job(L8, "h100", 64, 8 * K, 64, **full()),
    "70b-tp4-selective": job(L70, "h200", 256, 8 * K, 128, tp=4, **selective()),
    "8b-zero2": job(L8, "h100", 32, 8 * K, 128, zero=2, **selective()),
    "8b-hsdp-12-layers": job(L8, "a100", 64, 8 * K, 256, replicas=8, microbatch=2, **full(12)),
    "70b-attention-only": job(L70, "h100", 128, 8 * K, 256, **selective("layernorm qkv_proj mlp")),
    "13b-hsdp-mlp": job(L13, "a100", 128, 4 * K, 512, replicas=4, microbatch=2, **selective("layernorm mlp")),
    "8b-whole-logits": job(L8, "h100", 8, 8 * K, 16, chunked_loss=False, **selective()),
    "8b-zero1": job(L8, "h200", 16, 4 * K, 64, zero=1, **selective()),
    "70b-offload": job(L70, "h100", 8, 4 * K, 16, offload="weights optimizer", **full()),
    "32b-tp8-40-layers": job(QWEN3_32B, "h100", 32, 4 * K, 64, tp=8, microbatch=16, **full(40)),
    "gemma-tied": job("gemma-7b", "h100", 16, 8 * K, 32, **selective("layernorm mlp")),
    "8b-tp4-no-sp": job(L8, "a100", 16, 8 * K, 8, tp=4, sequence_parallel=False, **selective()),
    "8b-ulysses": job(L8, "h100", 32, 64 * K, 8, cp=8, **selective()),
    "70b-gathered-keys": job(L70, "b200", 256, 128 * K, 8, tp=4, cp=16, **selective("layernorm mlp")),
    "mistral-gathered-keys": job(MISTRAL_7B, "h100", 32, 128 * K, 2, cp=16, **full()),
    "405b-bf16-reduce": job(L405, "gb200", 512, 8 * K, 256, tp=4, grad_dtype="bf16", **full(90)),
    "qwen25-bf16-adam": job(
        QWEN25_7B, "a100", 8, 4 * K, 32, optimizer="adamw-bf16", **selective("core_attn")
    ),
    "32b-ulysses-zero2": job(QWEN3_32B, "gb300", 64, 32 * K, 16, tp=2, cp=4, zero=2),
    "16b-ep8": job(DEEPSEEK_16B, "h100", 8, 4 * K, 32, ep=8, microbatch=4, **selective()),
    "mixtral-no-ep": job(MIXTRAL, "h100", 64, 4 * K, 128, **selective()),
    "235b-ep32-full": job(QWEN, "h100", 256, 4 * K, 512, ep=32, **full()),
    "30b-ep8-hsdp": job(QWEN3_30B, "h200", 64, 4 * K, 256, ep=8, replicas=2, **selective()),
    "oss-ep16": job(OSS, "b200", 64, 8 * K, 128, ep=16, **selective()),
    "671b-tp2-ep64": job(
        DEEPSEEK, "gb200", 512, 4 * K, 512, tp=2, ep=64, **selective("layernorm qkv_proj mlp moe")
    ),
    "mixtral-padded-experts": job(MIXTRAL, "h200", 24, 4 * K, 96, ep=2, replicas=4, **full(16)),
    "671b-ulysses": job(DEEPSEEK, "gb300", 256, 32 * K, 64, cp=4, ep=64, **full(40)),
    "oss-gathered-keys": job(OSS, "h200", 64, 32 * K, 32, cp=4, ep=8, **full()),
    "8b-1f1b": job(L8, "h100", 32, 8 * K, 64, **pipeline(4, "1f1b"), **selective()),
    "70b-interleaved": job(L70, "h100", 256, 8 * K, 128, tp=4, **pipeline(8, "interleaved", 2), **full(3)),
    "70b-1f1b-uneven": job(L70, "h200", 64, 4 * K, 64, tp=4, pp=4, stage_layers="19 21 21 19", **selective()),
    "8b-gpipe": job(L8, "a100", 16, 4 * K, 24, **pipeline(4, "gpipe"), **selective("layernorm mlp")),
    "8b-zbv": job(L8, "h200", 32, 4 * K, 64, **pipeline(4, "zbv", 2)),
    "13b-interleaved-zero-bubble": job(
        L13, "h200", 32, 4 * K, 32, tp=2, **pipeline(4, "interleaved-zero-bubble", 2)
    ),
    "8b-dualpipev": job(L8, "b200", 32, 8 * K, 32, tp=2, **pipeline(4, "dualpipev", 2)),
    "30b-dualpipev": job(QWEN3_30B, "gb200", 32, 4 * K, 64, ep=8, **pipeline(4, "dualpipev", 2)),
    "mixtral-interleaved": job(
        MIXTRAL, "h200", 32, 4 * K, 64, ep=8, **pipeline(4, "interleaved", 2), **full(2)
    ),
    "8b-1f1b-ulysses": job(L8, "a100", 32, 32 * K, 8, tp=2, cp=4, **pipeline(2, "1f1b"), **full()),
    "16b-interleaved": job(
        DEEPSEEK_16B, "h100", 16, 4 * K, 32, ep=8, **pipeline(2, "interleaved", 3), **selective()
    ),
    "16b-zbv": job(DEEPSEEK_16B, "h200", 16, 4 * K, 32, ep=8, **pipeline(2, "zbv", 2)),
    "8b-looped-gpipe": job(L8, "h100", 16, 4 * K, 16, **pipeline(4, "gpipe", 2), **selective()),
    "8b-1f1b-whole-logits": job(
        L8, "h100", 16, 8 * K, 32, pp=2, tp=2, chunked_loss=False, **selective("out_proj")
    ),
    "qwen25-interleaved-zero-bubble": job(
        QWEN25_7B, "h200", 16, 4 * K, 32, **pipeline(2, "interleaved-zero-bubble", 2)
    ),
    "8b-mxfp8-graph": job(L8, "b200", 16, 8 * K, 32, precision="fp8", cuda_graphs=True, **selective()),
    "16b-mxfp8": job(DEEPSEEK_16B, "gb200", 16, 4 * K, 32, ep=16, microbatch=2, precision="fp8"),
    "8b-one-round": job(L8, "h100", 16, 8 * K, 16, **pipeline(4, "interleaved", 4), **selective()),
    "8b-mxfp8-1f1b": job(L8, "gb300", 8, 8 * K, 4, tp=2, pp=2, schedule="1f1b", precision="fp8", **full(8)),
    "16b-deepep": job(
        DEEPSEEK_16B, "h100", 32, 4 * K, 128, ep=32, microbatch=2, dispatcher="deepep", **selective()
    ),
    "v4-selective": job(V4, "h100", 512, 4 * K, 1024, ep=64, **selective()),
    "kimi-ulysses": job(KIMI, "h200", 512, 16 * K, 128, cp=4, ep=128, **selective("layernorm mlp moe")),
    "qwen38-tp2-mxfp8": job(QWEN38, "b200", 256, 8 * K, 128, tp=2, ep=64, precision="fp8", **selective()),
    "v4-tp4-mxfp8": job(V4, "gb300", 256, 8 * K, 64, tp=4, ep=64, precision="fp8", **full()),
    "qwen38-gathered-keys": job(QWEN38, "h100", 256, 32 * K, 32, cp=8, ep=128, **full()),
    "kimi-interleaved": job(
        KIMI, "gb300", 512, 4 * K, 512, tp=2, ep=64, **pipeline(2, "interleaved", 2), **full()
    ),
    "partial-rope": job(PARTIAL_ROPE, "h100", 16, 8 * K, 16, tp=2, ep=8, **selective()),
}

PLANNED = {
    "best-70b-1024-h100": job_of(L70, "h100", 1024, 8 * K, 512),
    "best-8b-64-h100": job_of(L8, "h100", 64, 8 * K, 512),
    "best-8b-8-h100": job_of(L8, "h100", 8, 8 * K, 64),
    "best-70b-24-h100": job_of(L70, "h100", 24, 8 * K, 2),
    "best-70b-256-h100": job_of(L70, "h100", 256, 4 * K, 256),
    "best-8b-128k": job_of(L8, "h100", 64, 128 * K, 32),
    "best-16b-8-h100": job_of(DEEPSEEK_16B, "h100", 8, 4 * K, 32, **EVEN),
    "best-235b-512-h100": job_of(QWEN, "h100", 512, 4 * K, 2048, **EVEN),
    "best-mixtral-96-a100": job_of(MIXTRAL, "a100", 96, 4 * K, 384, **EVEN),
    "best-oss-64-b200": job_of(OSS, "b200", 64, 32 * K, 64, **EVEN),
    "best-v4-512-gb300": job_of("deepseek-v4-pro", "gb300", 512, 4 * K, 1024, **EVEN),
    "best-kimi-1024-gb300": job_of("kimi-k3", "gb300", 1024, 4 * K, 1024, **EVEN),
    "best-qwen38-512-gb300": job_of("qwen3.8-2.4t", "gb300", 512, 4 * K, 1024, **EVEN),
}
# fmt: on
