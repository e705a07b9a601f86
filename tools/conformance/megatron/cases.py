"""Jobs to put to Megatron-LM: every feature that the export can state, and some best plans."""

from dataclasses import replace
from typing import Any

from jobs import DEEPSEEK_16B, MISTRAL_7B, QWEN3_30B, QWEN25_7B, job_of, seeded_jobs

from shardwise.catalog.model import settled
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.shape import shape_of
from shardwise.frameworks.megatron.settings import MEGATRON_KEYS

QWEN3_NEXT = {
    "name": "Qwen3-Next-80B", "layers": 48, "hidden": 2048, "ffn": 5120, "heads": 16, "kv_heads": 2,
    "head_dim": 256, "vocab": 151936, "experts": 512, "top_k": 10, "expert_ffn": 512, "shared_experts": 1,
    "shared_gate": True, "qk_norm": "head", "attention_gate": True, "attention_pattern": "LLLA",
    "linear": {"key_heads": 16, "value_heads": 32, "key_dim": 128, "value_dim": 128},
}  # fmt: skip
GPT3_13B = {
    "name": "GPT-3 13B", "layers": 40, "hidden": 5120, "ffn": 20480, "heads": 40, "vocab": 50257,
    "gated": False, "tied_embeddings": True, "positions": 2048, "norm_bias": True, "qkv_bias": True,
    "out_bias": True, "mlp_bias": True,
}  # fmt: skip
TIED_7B = {
    "name": "Gemma 7B's sizes", "layers": 28, "hidden": 3072, "ffn": 24576, "heads": 16, "head_dim": 256,
    "vocab": 256000, "tied_embeddings": True,
}  # fmt: skip
ONE_LATENT_EXPERT = {
    "name": "Top-1 latent experts", "layers": 24, "hidden": 4096, "ffn": 16384, "heads": 32, "kv_heads": 8,
    "vocab": 131072, "experts": 32, "top_k": 1, "expert_ffn": 4096, "shared_experts": 1,
    "expert_latent": 1024, "dense_layers": 12, "interleaved": True,
}  # fmt: skip
NEMOTRON_NANO = {
    "name": "Nemotron 3 Nano", "layers": 52, "hidden": 2688, "ffn": 1856, "heads": 32, "kv_heads": 2,
    "head_dim": 128, "vocab": 131072, "gated": False, "experts": 128, "top_k": 6, "shared_experts": 2,
    "attention_pattern": "MNMNMANMNMNMANMNMNMANMNMNMANMNMNMANMNMNMNMANMNMNMNMN",
    "mlp_pattern": "NFNFNNFNFNFNNFNFNFNNFNFNFNNFNFNFNNFNFNFNFNNFNFNFNFNF",
    "mamba": {"heads": 64, "head_dim": 64, "state": 128, "groups": 8},
}  # fmt: skip
BAMBA = {
    "name": "Bamba 9B", "layers": 32, "hidden": 4096, "ffn": 14336, "heads": 32, "kv_heads": 8,
    "vocab": 128256, "attention_pattern": "MMMMMMMMMAMMMMMMMMAMMMMMMMMAMMMM",
    "mamba": {"heads": 128, "head_dim": 64, "state": 128},
}  # fmt: skip


def _first_layers(key: str, layers: int) -> dict[str, Any]:
    """The preset's notes are about the whole model, so they are left behind."""
    model = MODELS[key]
    return shape_of(
        settled(replace(model, name=f"{model.name} in {layers} layers", layers=layers, warnings=()))
    )


GLM, V4 = _first_layers("glm-5.2", 10), _first_layers("deepseek-v4-pro", 6)
SHALLOW = shape_of(settled(replace(MODELS["llama-3-8b"], name="A quarter of LLaMA-3 8B", layers=8)))


def job(model: object, hardware: str, chips: int, seq_len: int, batch: int, **layout: Any) -> dict[str, Any]:
    whole = {key: layout.pop(key) for key in ("optimizer", "mtp_layers", *MEGATRON_KEYS) if key in layout}
    return job_of(model, hardware, chips, seq_len, batch, **whole, layout=layout)


def small(**layout: Any) -> dict[str, Any]:
    return job("llama-3-8b", "h100", 64, 8192, 256, **{"microbatch": 1, **layout})


def shallow(**layout: Any) -> dict[str, Any]:
    return job(SHALLOW, "h100", 8, 8192, 64, **{"microbatch": 1, **layout})


def large(**layout: Any) -> dict[str, Any]:
    return job("llama-3-70b", "h100", 256, 8192, 512, **{"microbatch": 1, **layout})


def experts(**layout: Any) -> dict[str, Any]:
    """A quarter of the model's depth, since experts take long to trace."""
    return job({**QWEN3_30B, "layers": 12}, "h100", 64, 4096, 512, **{"microbatch": 1, "ep": 8, **layout})


def deepseek(hardware: str, chips: int, **layout: Any) -> dict[str, Any]:
    return job("deepseek-v3", hardware, chips, 4096, 4096, microbatch=1, **layout)


CASES = {
    "one-gpu": job(QWEN25_7B, "b200", 1, 4096, 8, microbatch=1),
    "part-of-a-node": job("llama-3-8b", "h100", 12, 4096, 24, tp=2, microbatch=1),
    "zero-0": small(tp=4, zero=0),
    "distributed-optimizer": small(tp=2),
    "optimizer-instances": small(tp=2, replicas=4),
    "fsdp-gradients": small(zero=2),
    "fsdp": large(zero=3, recompute="full"),
    "fsdp-bf16-gradients-tp": large(zero=3, tp=4, grad_dtype="bf16", recompute="selective"),
    "fsdp-replicas-fp8": small(zero=3, replicas=8, precision="fp8"),
    "tp-without-sequence-parallel": small(tp=4, sequence_parallel=False),
    "tp-over-kv-heads": job("llama-3-405b", "gb200", 256, 8192, 256, tp=16, pp=4, virtual_stages=1),
    "cp-ring": job("llama-3-8b", "h200", 64, 131072, 16, tp=2, cp=8, microbatch=1),
    "cp-all-to-all": small(tp=2, cp=2, overlap=False),
    "1f1b": large(tp=8, pp=4, virtual_stages=1),
    "interleaved": large(tp=8, pp=4, virtual_stages=5),
    "interleaved-no-overlap": large(tp=8, pp=4, virtual_stages=2, overlap=False),
    "two-interleaved-stages-no-overlap": small(tp=2, pp=2, virtual_stages=2, overlap=False),
    "uneven-chunks": job("llama-3-405b", "h100", 1024, 8192, 512, tp=8, cp=2, pp=8, virtual_stages=8),
    "stated-stages": small(pp=4, stage_layers=[9, 9, 9, 5]),
    "stages-without-layers": small(tp=2, pp=4, stage_layers=[0, 16, 16, 0]),
    "tied-embeddings-in-a-pipeline": job(TIED_7B, "a100", 32, 8192, 128, tp=2, pp=2, virtual_stages=2),
    "recompute-mlp": small(recompute_modules=["mlp"]),
    "recompute-core-attn-unfused": small(tp=4, flash_attention=False, recompute_modules=["core_attn"]),
    "recompute-some-layers": large(tp=4, pp=4, virtual_stages=2, recompute_layers=3),
    "fp8": job("llama-3-70b", "h100", 64, 8192, 512, tp=4, pp=4, recompute="selective", precision="fp8"),
    "fp16": job(GPT3_13B, "a100", 64, 2048, 512, tp=2, pp=2, precision="fp16", grad_dtype="fp16"),
    "fp16-fp32-gradients": job(GPT3_13B, "a100", 64, 2048, 512, tp=4, precision="fp16", microbatch=1),
    "bf16-gradients": small(grad_dtype="bf16"),
    "offload-layers": job(
        "llama-3-70b", "gb200", 64, 8192, 256, zero=3, microbatch=2, precision="fp8", grad_dtype="bf16",
        offload_layers=40,
    ),
    "offload-optimizer": job("llama-3-8b", "h100", 2, 4096, 8, tp=2, microbatch=1, offload=["optimizer"]),
    "adamw-bf16": small(optimizer="adamw-bf16", grad_dtype="bf16"),
    "adamw-bf16-fsdp": small(optimizer="adamw-bf16", zero=3),
    "adamw-8bit": small(optimizer="adamw-8bit", tp=2),
    "muon": small(optimizer="muon", tp=2),
    "muon-unsharded": small(optimizer="muon", tp=4, zero=0),
    "muon-experts": experts(optimizer="muon"),
    "sliding-window-cp": job(MISTRAL_7B, "h100", 32, 32768, 32, tp=2, cp=4, microbatch=1),
    "experts-on-one-rank": job("mixtral-8x7b", "h200", 64, 4096, 256, pp=8, virtual_stages=1),
    "alltoall": job("mixtral-8x7b", "a100", 64, 4096, 256, pp=4, ep=8, virtual_stages=2),
    "expert-tp": job("mixtral-8x7b", "h100", 64, 4096, 256, tp=4, ep=4, expert_tp=4, microbatch=1),
    "deepep": experts(ep=16, dispatcher="deepep", precision="fp8", grad_dtype="bf16"),
    "expert-instances": experts(tp=2, cp=2, replicas=2),
    "expert-overlap": experts(expert_overlap=True),
    "expert-overlap-fsdp": experts(expert_overlap=True, zero=3),
    "expert-overlap-full-recompute": experts(expert_overlap=True, recompute="full"),
    "expert-overlap-interleaved": job(
        "qwen3-235b", "h100", 256, 4096, 2048, tp=2, pp=8, ep=32, virtual_stages=4, recompute="selective",
        expert_overlap=True,
    ),
    "offload-experts": experts(pp=2, virtual_stages=2, offload=["activations"], recompute="selective"),
    "recompute-moe": experts(recompute_modules=["layernorm", "moe"]),
    "hybridep": deepseek("gb200", 256, pp=4, virtual_stages=4, ep=64, recompute_modules="mla_up_proj mlp"),
    "latent-attention-fp8": deepseek(
        "h100", 1024, tp=2, pp=8, virtual_stages=4, ep=64, precision="fp8", recompute="selective"
    ),
    "latent-attention-cp": job(DEEPSEEK_16B, "h100", 24, 12288, 64, cp=3, ep=8, microbatch=1),
    "recompute-shared-experts": job(
        DEEPSEEK_16B, "b200", 8, 4096, 32, ep=8, microbatch=2,
        recompute_modules=["moe_act", "shared_experts"],
    ),
    "sinks-and-biases": job("gpt-oss-120b", "h100", 64, 4096, 1280, pp=4, ep=8, recompute="selective"),
    "sinks-cp": job("gpt-oss-120b", "gb300", 64, 32768, 64, tp=2, cp=4, ep=64, microbatch=1),
    "linear-attention": job(QWEN3_NEXT, "h100", 512, 131072, 16, tp=2, cp=8, pp=2, ep=32, recompute="full"),
    "latent-experts": job(ONE_LATENT_EXPERT, "h100", 16, 4096, 64, tp=2, ep=8, microbatch=1),
    "blockwise-fp8": large(tp=4, pp=4, virtual_stages=2, precision="fp8", block_scaling=True),
    "mxfp8": deepseek(
        "gb300", 256, pp=2, virtual_stages=8, ep=32, precision="fp8", block_scaling=True, grad_dtype="bf16",
        optimizer="adamw-bf16", mtp_layers=1, cuda_graphs=True,
    ),
    "mxfp8-fsdp": job("llama-3-70b", "b200", 64, 8192, 256, zero=3, precision="fp8", block_scaling=True),
    "fp4": job("llama-3-70b", "gb200", 64, 8192, 256, tp=2, pp=4, precision="fp4"),
    "cuda-graphs": small(tp=2, cuda_graphs=True, recompute="selective"),
    "cuda-graphs-expert-overlap": job(
        DEEPSEEK_16B, "h100", 16, 4096, 64, ep=16, microbatch=1, cuda_graphs=True, expert_overlap=True
    ),
    "prediction-layers": experts(mtp_layers=2, pp=2, virtual_stages=2, recompute="full"),
    "ada-fp8": job("llama-3-8b", "l40s", 16, 4096, 64, tp=2, pp=4, precision="fp8"),
    "rtx-blockwise": job(QWEN25_7B, "rtx-pro-6000", 8, 4096, 64, tp=2, precision="fp8", block_scaling=True),
    "nodes-of-four": job("mixtral-8x7b", "gh200", 64, 4096, 256, tp=2, pp=4, ep=8),
    "mamba-experts": job(
        NEMOTRON_NANO, "h100", 64, 8192, 256, tp=2, cp=2, pp=2, ep=8, virtual_stages=3, recompute="selective"
    ),
    "mamba-beside-mlps": job(BAMBA, "h100", 32, 8192, 128, zero=3, recompute="full", precision="fp8"),
    "sparse-attention": job(GLM, "b300", 64, 4096, 128, ep=64, microbatch=1, recompute="selective"),
    "sparse-attention-tp": job(GLM, "h200", 64, 4096, 128, tp=4, ep=64, microbatch=1, recompute="full"),
    "sparse-attention-cp": job(GLM, "b300", 64, 16384, 32, cp=4, ep=64, microbatch=1),
    "sparse-attention-overlap": job(GLM, "b300", 64, 4096, 256, ep=64, microbatch=1, expert_overlap=True),
    "mamba-prediction-layers": job(
        NEMOTRON_NANO, "h100", 16, 8192, 512, tp=2, ep=8, microbatch=1, mtp_layers=2, optimizer="adamw-bf16",
        grad_dtype="bf16", recompute="selective", offload=["activations"],
    ),
    "compressed-attention": job(V4, "b300", 64, 4096, 128, ep=64, microbatch=1),
    "compressed-attention-pipeline": job(V4, "h200", 128, 4096, 256, pp=2, ep=64, recompute="full"),
    "unfused-loss": shallow(cross_entropy_fusion="none"),
    "native-loss": shallow(cross_entropy_fusion="native"),
    "dropout": shallow(attention_dropout=0.1, hidden_dropout=0.1, microbatch=4),
    "dropout-unfused-attention": shallow(attention_dropout=0.1, flash_attention=False),
    "no-tp-or-gather-overlap": shallow(tp=2, tp_comm_overlap=False, overlap_param_gather=False),
    "tp-overlap-alone": shallow(tp=2, tp_comm_overlap=True, overlap=False),
    "fp8-param-gather": shallow(precision="fp8", fp8_param_gather=True),
    "fp8-param-gather-fsdp-gradients": shallow(precision="fp8", fp8_param_gather=True, zero=2),
    "fsdp-fp8-without-param-gather": shallow(precision="fp8", fp8_param_gather=False, zero=3),
    "blockwise-without-param-gather": shallow(precision="fp8", block_scaling=True, fp8_param_gather=False),
    "unlike-moments": job(
        SHALLOW, "h100", 2, 1024, 4, microbatch=1, exp_avg_dtype="fp8", exp_avg_sq_dtype="bf16"
    ),
}  # fmt: skip

PLANNED = {
    "plan-llama-3-70b-h100-1024": job("llama-3-70b", "h100", 1024, 8192, 512),
    "plan-llama-3-8b-h100-64": job("llama-3-8b", "h100", 64, 8192, 512),
    "plan-llama-3-70b-h100-24": job("llama-3-70b", "h100", 24, 8192, 2),
    "plan-llama-3-70b-a100-128": job("llama-3-70b", "a100", 128, 4096, 1024),
    "plan-llama-3-70b-gb200-64-fp8": job("llama-3-70b", "gb200", 64, 8192, 256, precision="fp8"),
    "plan-llama-3-405b-h100-16384": job("llama-3-405b", "h100", 16384, 8192, 2048),
    "plan-qwen3-235b-h100-512-4k": job("qwen3-235b", "h100", 512, 4096, 2048),
    "plan-qwen3-235b-h100-512-8k": job("qwen3-235b", "h100", 512, 8192, 512),
    "plan-qwen3-235b-gb300-1024": job("qwen3-235b", "gb300", 1024, 4096, 4096),
    "plan-qwen3-next-h100-512-128k": job(QWEN3_NEXT, "h100", 512, 131072, 16),
    "plan-deepseek-v3-h800-2048-fp8": job("deepseek-v3", "h800", 2048, 4096, 15360, precision="fp8"),
    "plan-gpt-oss-120b-b200-64": job("gpt-oss-120b", "b200", 64, 4096, 512),
    "plan-mixtral-h200-32-muon": job("mixtral-8x7b", "h200", 32, 4096, 256, optimizer="muon"),
}

_SWEPT = [
    "llama-3-8b", "mixtral-8x7b", "llama-3-70b", "gpt-oss-120b", "llama-2-13b", "qwen3-235b", "llama-3-405b",
    "deepseek-v3", "glm-5.2", "deepseek-v4-pro", "qwen3.8-2.4t",
]  # fmt: skip
# This first sweep showed two faults in the description of memory, so another is set aside.
# Its two jobs of DeepSeek-V4 have no plan, so a third stands in.
PLANNED |= {name: one for name, one in seeded_jobs(0, _SWEPT, 30) if one["model"] != "deepseek-v4-pro"}
PLANNED["plan-deepseek-v4-pro-gb300-512"] = job("deepseek-v4-pro", "gb300", 512, 4096, 4096)
SWEEP = dict(seeded_jobs(2, _SWEPT[:8], 16))
