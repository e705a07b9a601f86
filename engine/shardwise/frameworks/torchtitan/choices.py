"""What the search may choose for torchtitan, what it takes for granted, and the memory that it sets aside."""

from typing import Any

from shardwise.estimator.execution import Reserve
from shardwise.frameworks.common.framework import Menu
from shardwise.frameworks.torchtitan.execution.pipeline import SPLIT_BACKWARD
from shardwise.frameworks.torchtitan.releases import has_chunked_loss, is_older
from shardwise.frameworks.torchtitan.remat import default_modules
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_CHIPS_A_SEQUENCE = 8


def menu(job: Job) -> Menu:
    """The policies run from torchtitan's default to one that keeps little but attention's output."""
    usual = default_modules(job.model)
    leaner: tuple[tuple[str, ...], ...] = (("layernorm", "mlp"), ("layernorm", "qkv_proj", "mlp"))
    if job.model.is_moe:
        leaner = (("layernorm", "qkv_proj", "mlp", "expert_up"), ("layernorm", "qkv_proj", "mlp", "moe"))
    # GPipe is no faster than 1F1B and holds more. It is for fewer microbatches than stages.
    few_sequences = job.global_batch * _CHIPS_A_SEQUENCE <= job.chips
    schedules = ("1f1b", "interleaved", *SPLIT_BACKWARD)
    return Menu(
        zero=(3, 2, 1),
        schedules=(*schedules, "gpipe") if few_sequences else schedules,
        recompute=("none", "selective", "full"),
        recompute_modules=(usual,) if is_older(job) else (usual, ("layernorm", *usual), *leaner),
        chunked_loss=(has_chunked_loss(job),),
        recompute_layers=True,
        stage_layers=True,
    )


def defaults(job: Job, layout: Layout) -> dict[str, Any]:
    return {"zero": 3 if layout.pp == 1 else 1, "chunked_loss": has_chunked_loss(job)}


def memory_is_unchecked(job: Job, layout: Layout) -> bool:
    """No trace runs an older release, or shows a CUDA graph's pool or Attention Gym's workspace."""
    return is_older(job) or layout.cuda_graphs or bool(job.model.linear or job.model.low_rank)


def reserve(job: Job) -> Reserve:
    """The runtime's share is assumed. Published runs reserved at least 15% more than we count for them."""
    return Reserve(runtime_bytes=2e9, slack=0.15)
