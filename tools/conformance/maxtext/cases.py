"""The jobs that are put to MaxText. Every fourth of CASES is set aside, so add new ones at the end."""

from typing import Any

from jobs import DEEPSEEK_16B, QWEN3_30B, QWEN3_32B, job_of

from shardwise_site.training.measured.records import records_of

# fmt: off
QWEN3_8B = {
    "name": "Qwen3-8B", "layers": 36, "hidden": 4096, "ffn": 12288, "heads": 32, "kv_heads": 8,
    "head_dim": 128, "vocab": 151936, "qk_norm": "head",
}
QWEN25_14B = {
    "name": "Qwen2.5-14B", "layers": 48, "hidden": 5120, "ffn": 13824, "heads": 40, "kv_heads": 8,
    "vocab": 152064, "qkv_bias": True,
}
LLAMA_3B = {
    "name": "LLaMA-3.2 3B", "layers": 28, "hidden": 3072, "ffn": 8192, "heads": 24, "kv_heads": 8,
    "vocab": 128256, "tied_embeddings": True,
}
# fmt: on

V5P, V5E, V6E, V7 = "tpu-v5p", "tpu-v5e", "tpu-v6e", "tpu-v7"
LEAST = "layernorm,mlp_act"
MLP = "layernorm,mlp"
MLP_QKV = "layernorm,qkv_proj,mlp"
ALL_BUT_ATTENTION = "layernorm,qkv_proj,out_proj,mlp"
ALL_BUT_QKV = "layernorm,core_attn,out_proj,mlp"


def case(
    model: object,
    hardware: str,
    chips: int,
    seq_len: int,
    batch: int,
    optimizer: str = "adamw",
    **layout: Any,
) -> dict[str, Any]:
    """FSDP with full recomputation and one microbatch, unless `layout` says otherwise."""
    dp = chips // (layout.get("tp", 1) * layout.get("cp", 1) * layout.get("pp", 1))
    recompute = "selective" if "recompute_modules" in layout else "full"
    usual = {"dp": dp, "zero": 3, "microbatch": batch // dp, "recompute": recompute}
    return job_of(model, hardware, chips, seq_len, batch, optimizer=optimizer, layout=usual | layout)


# fmt: off
CASES = {
    "70b-v5p-full": case("llama-3-70b", V5P, 256, 8192, 512),
    "8b-v5p-least": case("llama-3-8b", V5P, 8, 8192, 8, recompute_modules=LEAST),
    "70b-v6e-offload": case(
        "llama-3-70b", V6E, 32, 8192, 64, "adamw-bf16", grad_dtype="bf16", offload="activations"
    ),
    "qwen14b-v5p-mlp": case(QWEN25_14B, V5P, 32, 4096, 128, recompute_modules=MLP, chunked_loss=True),
    "ds16-v5p-full": case(DEEPSEEK_16B, V5P, 4, 2048, 96),
    "13b-v5e-tp": case("llama-2-13b", V5E, 64, 4096, 64, tp=4),
    "8b-v5p-cp": case("llama-3-8b", V5P, 32, 65536, 8, cp=8, recompute_modules=ALL_BUT_ATTENTION),
    "qwen32b-v6e-tp-accumulated": case(QWEN3_32B, V6E, 64, 4096, 256, tp=2, microbatch=2, chunked_loss=True),
    "8b-v5p-pipeline": case("llama-3-8b", V5P, 32, 4096, 128, pp=4, microbatch=1, virtual_stages=8),
    "8b-v5p-none": case("llama-3-8b", V5P, 8, 2048, 16, recompute="none"),
    "gemma-v6e-tiled": case("gemma-7b", V6E, 16, 8192, 32, chunked_loss=True),
    "mixtral-v5p-ep": case("mixtral-8x7b", V5P, 32, 4096, 64, ep=4, recompute_modules="layernorm,mlp,moe"),
    "8b-v6e-3-slices": case("llama-3-8b", V6E, 48, 4096, 96, replicas=3, recompute_modules=MLP_QKV),
    "3b-v5p-zero1": case(LLAMA_3B, V5P, 8, 4096, 64, zero=1, microbatch=2),
    "qwen30b-v5p-ep": case(QWEN3_30B, V5P, 32, 4096, 64, ep=8, chunked_loss=True),
    "3b-v5e-cp": case(
        LLAMA_3B, V5E, 32, 16384, 16, cp=2, recompute_modules=ALL_BUT_ATTENTION, chunked_loss=True
    ),
    "8b-v6e-optimizer-offload": case("llama-3-8b", V6E, 16, 8192, 32, offload="optimizer"),
    "405b-v5p-tp": case("llama-3-405b", V5P, 1024, 8192, 512, tp=8),
    "8b-v6e-int8": case("llama-3-8b", V6E, 32, 4096, 64, precision="fp8", recompute_modules=MLP),
    "13b-v6e-offload": case(
        "llama-2-13b", V6E, 32, 4096, 128, recompute_modules=ALL_BUT_QKV, offload="activations"
    ),
    "deepseek-v5p-ep": case("deepseek-v3", V5P, 512, 4096, 512, ep=4, chunked_loss=True),
    "qwen8b-v5p-muon": case(QWEN3_8B, V5P, 8, 4096, 32, "muon", recompute_modules=MLP_QKV),
    "70b-v5e-too-large": case("llama-3-70b", V5E, 64, 8192, 64),
    "70b-v5p-pipeline": case("llama-3-70b", V5P, 128, 4096, 256, tp=2, pp=4, microbatch=2, virtual_stages=10),
    "oss-v5p-full": case("gpt-oss-120b", V5P, 64, 4096, 128),
    "3b-v5p-replicated": case(LLAMA_3B, V5P, 16, 2048, 64, tp=2, zero=0, recompute_modules=LEAST),
    "8b-v5p-unfused": case("llama-3-8b", V5P, 16, 4000, 32, flash_attention=False),
    "ds16-v6e-tp-ep": case(
        DEEPSEEK_16B, V6E, 32, 4096, 32, tp=2, ep=2, recompute_modules="layernorm,mla_up_proj,mlp,moe"
    ),
    "qwen235b-v5p-least": case("qwen3-235b", V5P, 256, 2048, 256, recompute_modules=f"{LEAST},moe_act"),
    "13b-v5p-192-chips": case("llama-2-13b", V5P, 192, 3840, 384, replicas=3, recompute_modules=MLP),
    "8b-v5e-accumulated": case("llama-3-8b", V5E, 64, 2048, 512, microbatch=2, grad_dtype="bf16"),
    "70b-v6e-2-slices": case(
        "llama-3-70b", V6E, 512, 8192, 256, tp=4, replicas=2, recompute_modules=ALL_BUT_ATTENTION
    ),
    "8b-h100": case("llama-3-8b", "h100", 8, 8192, 64, microbatch=1),
    "70b-h100-cp-fp8": case("llama-3-70b", "h100", 64, 32768, 32, tp=4, cp=2, microbatch=1, precision="fp8"),
    "mixtral-b200-ep": case("mixtral-8x7b", "b200", 32, 4096, 64, ep=8),
    "70b-v7-fp8": case("llama-3-70b", V7, 64, 8192, 256, precision="fp8", recompute_modules=MLP),
    "70b-v7-cp": case("llama-3-70b", V7, 64, 131072, 16, cp=4, chunked_loss=True),
    "8b-v7-halved-sequences": case("llama-3-8b", V7, 8, 8192, 8, recompute_modules=LEAST),
    "8b-v7-tp-pipeline": case("llama-3-8b", V7, 16, 4096, 32, tp=2, pp=2, microbatch=1, virtual_stages=4),
    "oss-v7-replicas": case("gpt-oss-120b", V7, 64, 8192, 1280, replicas=2, offload="activations"),
    "deepseek-v7-fp8": case("deepseek-v3", V7, 128, 4096, 2048, precision="fp8", offload="activations"),
    "mixtral-v6e-int8": case("mixtral-8x7b", V6E, 64, 4096, 128, precision="fp8"),
    "8b-v4": case("llama-3-8b", "tpu-v4", 32, 4096, 64),
    "qwen30b-v5p-int8-tiles": case(QWEN3_30B, V5P, 32, 4096, 32, tp=2, precision="fp8"),
    "mixtral-v5p-int8-small-batch": case("mixtral-8x7b", V5P, 16, 3072, 2, tp=8, precision="fp8"),
    "oss-v7-fp8-tiles": case("gpt-oss-120b", V7, 32, 4096, 64, precision="fp8"),
}

PLANNED = {
    "best-70b-256-v5p": job_of("llama-3-70b", V5P, 256, 8192, 512),
    "best-8b-16-v5p": job_of("llama-3-8b", V5P, 16, 8192, 128),
    "best-70b-256-v6e": job_of("llama-3-70b", V6E, 256, 8192, 512),
    "best-8b-64-v6e": job_of("llama-3-8b", V6E, 64, 8192, 128),
    "best-13b-256-v5e": job_of("llama-2-13b", V5E, 256, 4096, 1024),
    "best-mixtral-64-v5p": job_of("mixtral-8x7b", V5P, 64, 4096, 1024),
    "best-deepseek-512-v5p": job_of("deepseek-v3", V5P, 512, 8192, 512),
    "best-405b-1024-v6e": job_of("llama-3-405b", V6E, 1024, 8192, 2048),
    "best-70b-384-v6e": job_of("llama-3-70b", V6E, 384, 8192, 768),
    "best-405b-8192-v5p": job_of("llama-3-405b", V5P, 8192, 8192, 2048),
    "best-glm-1024-v5p": job_of("glm-5.2", V5P, 1024, 8192, 1024, layout={"pp": 1, "tp": 1}),
    "best-8b-8-h100": job_of("llama-3-8b", "h100", 8, 8192, 64),
    "best-70b-1024-h100": job_of("llama-3-70b", "h100", 1024, 8192, 512),
    "best-70b-64-v7": job_of("llama-3-70b", V7, 64, 8192, 256),
    "best-glm-256-v7": job_of("glm-5.2", V7, 256, 4096, 1024),
    "best-deepseek-v4-512-v7": job_of("deepseek-v4-pro", V7, 512, 4096, 1024),
    "best-kimi-512-v7": job_of("kimi-k3", V7, 512, 4096, 512),
    "best-qwen3.8-512-v7": job_of("qwen3.8-2.4t", V7, 512, 4096, 1024),
}
# fmt: on
# A plan that the TPU compiler checked keeps its layout, since a new one would have no peak to compare with.
PLANNED |= {one.id: one.job for one in records_of("maxtext") if one.best_plan and one.peak_memory_bytes}
