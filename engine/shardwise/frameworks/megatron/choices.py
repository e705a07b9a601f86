"""Where Megatron-LM runs, what the search may choose for it, and what a tuned run takes for granted."""

from typing import Any

from shardwise.estimator.execution import Reserve
from shardwise.estimator.software import fuses_experts, keeps_more
from shardwise.frameworks.common.framework import Menu
from shardwise.frameworks.megatron import features, flex
from shardwise.frameworks.megatron.model import hybrid, hyperparameters
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_CHECKED_SINCE = "2026-04"  # the date of the oldest measured peak


def cluster_refusal(job: Job) -> str | None:
    return None if features.compute_capability(job) else "It runs on NVIDIA's GPUs, from Ampere on."


def _latents(job: Job) -> tuple[str, ...]:
    """Sparse attention recomputes its up-projections only in 16 bits."""
    refused = job.model.sparse and job.layout.get("precision") in ("fp8", "fp4")
    return ("mla_up_proj",) if job.model.mla and not refused else ()


def _modules(job: Job) -> tuple[tuple[str, ...], ...]:
    """The cheapest set that saves anything, and for experts a second that redoes the feed-forward blocks."""
    model = job.model
    # Without flash attention the scores outweigh all else. With it, core_attn saves nothing.
    scores = () if job.layout.get("flash_attention", True) else ("core_attn",)
    mlp = ("mlp",) if features.can_recompute(job, "mlp") else ()
    if model.is_moe:
        cheap = ("layernorm", *_latents(job), *scores)
        return (*cheap, "moe_act"), (*cheap, *(mlp if model.dense_layers else ()), "moe")
    cheap = ("layernorm", *_latents(job), *scores) if model.mla else scores
    if cheap and mlp:
        return cheap, (*cheap, *mlp)
    return (cheap or mlp or ("core_attn",),)


def menu(job: Job) -> Menu:
    return Menu(
        zero=(1, 2, 3),
        schedules=("1f1b", "interleaved"),
        recompute=("none", "selective", "full"),
        recompute_modules=_modules(job),
        offload=((), ("activations",), ("optimizer",)),
        dispatcher=("alltoall", "deepep"),
        expert_overlap=(False, True),
        recompute_layers=hybrid.blocks_in_a_layer(job) == 1,
        offload_layers=not job.model.is_moe,
        stage_layers=True,
    )


def defaults(job: Job, layout: Layout) -> dict[str, Any]:
    usual: dict[str, Any] = {}
    if layout.ep > 1 and layout.overlap and not flex.refusal(job, layout):
        usual["dispatcher"] = "deepep"
    if layout.ep * layout.expert_tp > job.hardware.domain or (layout.ep > 1 and fuses_experts(job)):
        usual["expert_overlap"] = True  # the rules take it away again where it cannot run
    if features.offloads_layers(job, layout):
        # With two layers on the GPU, one can leave while the other computes.
        usual["offload_layers"] = max(1, job.model.layers - 2)
    return usual


def reserve(job: Job) -> Reserve:
    """The CUDA context and NCCL's buffers are assumed, and so are DeepEP's. The slack is measured.

    In SimuMax's runs PyTorch reserved a median of 5% more than its tensors took. Twice that is assumed
    for older releases.
    """
    return Reserve(4e9 if job.model.is_moe else 3e9, 0.1 if keeps_more(job) else 0.05)


def memory_is_unchecked(job: Job, layout: Layout) -> bool:
    """What neither the measured runs nor the traces of its own code show."""
    model = job.model
    # A trace routes evenly, captures no graph, and has no streams on which a copy could fall behind.
    beyond_a_trace = (layout.ep > 1 and job.routing_imbalance != 1) or layout.cuda_graphs or layout.offload
    # These kernels' own memory is hidden from a trace, or is not described.
    other_kernels = model.mamba or model.linear or model.sparse or model.low_rank
    # With dropout, Transformer Engine may find another kernel for these, or none.
    other_backend = job.attention_dropout and (model.mla or features.ring_refused(job))
    unfused = hyperparameters.is_unfused(model)
    # With these, the traces lie too far from the estimate.
    scattered = (
        layout.precision == "fp4"
        or (layout.zero >= 2 and (model.is_moe or layout.is_quantized))
        or (model.is_moe and layout.recompute != "none")
    )
    return bool(
        beyond_a_trace
        or scattered
        or other_kernels
        or other_backend
        or unfused
        or (job.software_date or _CHECKED_SINCE) < _CHECKED_SINCE
    )
