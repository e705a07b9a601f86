"""What the search may choose for a generic framework, and what it takes for granted."""

from typing import Any

from shardwise.estimator.execution import Reserve
from shardwise.estimator.software import keeps_more
from shardwise.frameworks.common.framework import Menu
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def _dispatcher(job: Job) -> str:
    return "alltoall" if job.hardware.is_torus else "deepep"


def menu(job: Job) -> Menu:
    cheap = ("layernorm", *["mla_up_proj"] * bool(job.model.mla), "mlp_act", *["moe_act"] * job.model.is_moe)
    wider = (*cheap[: 1 + bool(job.model.mla)], "mlp", *["moe"] * job.model.is_moe)
    return Menu(
        zero=(1, 2, 3),
        # Frozen weights leave no weight gradients with which to fill a bubble.
        schedules=("1f1b", "interleaved") if job.finetune else ("1f1b", "interleaved", "zero-bubble"),
        recompute=("none", "selective", "full"),
        # Without flash attention the scores outweigh all else (Korthikanti et al., 2022).
        recompute_modules=(cheap, wider) if job.layout.get("flash_attention", True) else (("core_attn",),),
        chunked_loss=(False, True),
        dispatcher=(_dispatcher(job),),
        expert_overlap=(True,),
        recompute_layers=True,
    )


def defaults(job: Job, layout: Layout) -> dict[str, Any]:
    experts = {"dispatcher": _dispatcher(job), "expert_overlap": layout.pp > 1} if layout.ep > 1 else {}
    # DeepSpeed and PyTorch's FSDP kept gradients as wide as the weights unless they were told otherwise.
    narrow = {"grad_dtype": "fp16" if layout.precision == "fp16" else "bf16"} if keeps_more(job) else {}
    return {**experts, **narrow}


def reserve(job: Job) -> Reserve:
    """On a GPU: a CUDA context with NCCL's buffers, and the slack of PyTorch's caching allocator."""
    return Reserve(0.0, 0.05) if job.hardware.platform == "tpu" else Reserve(2e9, 0.05)
