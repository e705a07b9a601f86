"""Where MaxText runs, what the search may choose for it, and what it takes for granted."""

from typing import Any

from shardwise.estimator.execution import Reserve
from shardwise.frameworks.common.framework import Menu
from shardwise.frameworks.maxtext.devices import devices_per_chip
from shardwise.frameworks.maxtext.execution.remat import always_recomputed, feed_forward_modules
from shardwise.frameworks.maxtext.mesh import slice_chips, topology
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout
from shardwise.parallel.mesh import cluster_problem

_GPU_FAMILIES = ("ampere", "hopper", "blackwell")
GPU_MEMORY_SHARE = 0.92  # that the export lets XLA take; NCCL and the driver need the rest


def cluster_refusal(job: Job) -> str | None:
    if job.hardware.family not in _GPU_FAMILIES and not topology(job.hardware, job.chips):
        return "Its export does not cover this kind of chip."
    if problem := cluster_problem(job.hardware, job.chips):
        return f"It needs whole slices or hosts: {problem}."
    if job.chips % slice_chips(job.hardware, job.chips):
        return f"Its slices are all one size, and {job.chips:,} chips do not make equal ones."
    return None


def _policies(job: Job) -> tuple[tuple[str, ...], ...]:
    """The policies keep less and less. Attention's output goes last, as it saves most time a byte."""
    model = job.model
    cheap, feed_forward = always_recomputed(model), feed_forward_modules(model)
    if model.low_rank or (model.mla and model.linear):
        # Few of these blocks' other tensors have names that a policy could keep.
        return (
            ("layernorm", "qkv_proj", *feed_forward),
            ("layernorm", "qkv_proj", "out_proj", *feed_forward),
        )
    if model.mla:
        expanded = ("layernorm", "mla_up_proj")
        return (
            (*expanded, *cheap[1:]),
            (*expanded, *feed_forward),
            ("layernorm", "qkv_proj", "out_proj", *feed_forward),
        )
    return (
        cheap,
        ("layernorm", *feed_forward),
        ("layernorm", "qkv_proj", *feed_forward),
        ("layernorm", "qkv_proj", "out_proj", *feed_forward),
    )


def menu(job: Job) -> Menu:
    """No recomputation, ZeRO-1 and an offloaded optimizer can be pinned. Under XLA they gain little."""
    on_tpus = job.hardware.platform == "tpu"
    # On some meshes, XLA gathers a pipeline's whole batch on every chip, the more so beside a tiled loss.
    pipelined = job.layout.get("pp", 1) > 1
    return Menu(
        zero=(3,),
        schedules=("gpipe",) if pipelined else (),
        recompute=("selective", "full"),
        recompute_modules=_policies(job),
        offload=((), ("activations",)) if on_tpus else ((),),
        chunked_loss=(False,) if pipelined else (False, True),
    )


def defaults(job: Job, layout: Layout) -> dict[str, Any]:
    """Those of base.yml."""
    usual = {"zero": 3, "recompute": "full", "expert_tp": layout.tp if job.model.is_moe else 1}
    return usual | {"schedule": "gpipe"} if layout.pp > 1 else usual


def reserve(job: Job) -> Reserve:
    """Each TPU device holds the program too. The slack is for the gaps that XLA leaves between buffers."""
    if job.hardware.platform == "tpu":
        return Reserve(0.3e9 * devices_per_chip(job.hardware), 0.06)
    return Reserve((1 - GPU_MEMORY_SHARE) * job.hardware.HBM, 0.1)
