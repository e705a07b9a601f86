"""What the search may choose for a generic framework, and what it takes for granted."""

from typing import Any

from shardwise.estimator.execution import Reserve
from shardwise.estimator.software import keeps_more
from shardwise.frameworks.common.framework import Menu
from shardwise.job.job import Job
from shardwise.job.passes import ALL_WEIGHTS
from shardwise.parallel.layout import Layout


def _dispatcher(job: Job) -> str:
    return "alltoall" if job.hardware.is_torus else "deepep"


def menu(job: Job) -> Menu:
    up_projections = ("mla_up_proj",) if job.model.mla else ()
    cheap: tuple[str, ...] = ("layernorm", *up_projections, "mlp_act")
    wider: tuple[str, ...] = ("layernorm", *up_projections, "mlp")
    if job.model.is_moe:
        cheap, wider = (*cheap, "moe_act"), (*wider, "moe")
    # Frozen weights leave no weight gradients with which to fill a bubble.
    zero_bubble = ("zero-bubble",) if job.training_pass.trains == ALL_WEIGHTS else ()
    return Menu(
        zero=(1, 2, 3),
        schedules=("1f1b", "interleaved", *zero_bubble),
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
