"""What the search may choose for this stack, and what a job that leaves a key unstated gets."""

from typing import Any

from shardwise.estimator.execution import Reserve
from shardwise.frameworks.common.framework import Menu
from shardwise.frameworks.transformers import features, releases
from shardwise.frameworks.transformers.execution.states import stored
from shardwise.job.job import Job
from shardwise.parallel.layout import DEEPSPEED, FSDP1, FSDP2, Layout

# Selective checkpointing keeps attention's output, and runs the rest again.
SELECTIVE_MODULES = ("layernorm", "qkv_proj", "out_proj", "mlp")
_WITH_32_BIT_STATE = ("adamw", "adamw-fused", "adamw-foreach")
_ACTIVATIONS, _OPTIMIZER, _ALL_STATE = ("activations",), ("optimizer",), ("optimizer", "weights")
_ROOM_FOR_STATES = 0.6  # of a GPU; beyond it, a run that does not say how it is sharded is taken to use FSDP


def _weight_dtype(job: Job, precision: str, autocast: bool) -> str:
    """TRL loads fp32 unless it is told otherwise, and weights that train in 16 bits lose small updates.

    Frozen weights have none to lose, and the tools of a dated run loaded the checkpoint's own format.
    """
    if job.finetune or not autocast:
        return precision
    is_trl = job.software_date is None and job.optimizer in _WITH_32_BIT_STATE
    return "fp32" if is_trl or precision == "fp16" else precision


def _attention_kernel(job: Job, sharding: str, weight_dtype: str, autocast: bool) -> str:
    """SDPA needs nothing installed, but for a window or for packed samples it reads a whole mask."""
    model, is_ring = job.model, job.layout.get("cp", 1) > 1 and sharding != DEEPSPEED
    has_flash = job.hardware.flash_attention and not features.lacks_flash(job)
    if is_ring or not has_flash or (weight_dtype == "fp32" and not autocast):
        return "sdpa"
    has_window = model.sliding_layers and 0 < model.sliding_window <= job.seq_len
    is_old = not releases.has(job, releases.VERSION_5)
    return "flash" if job.packing or has_window or is_old or features.lacks_sdpa(job) else "sdpa"


def _kernels(job: Job, sharding: str) -> dict[str, Any]:
    """The unsearched keys, given those that the job states."""
    stated, has_own_loss = job.layout, releases.has(job, releases.CHUNKED_LOSS)
    precision = "fp16" if stated.get("weight_dtype") == "fp16" else job.hardware.half
    precision = stated.get("precision", precision)
    half = "fp16" if precision == "fp16" else "bf16"
    autocast = stated.get("autocast", job.optimizer != "adamw-bf16")
    weight_dtype = stated.get("weight_dtype", _weight_dtype(job, half, autocast))
    chunked_loss = stated.get("chunked_loss", has_own_loss or "loss_kernel" in stated)
    loss_kernel = stated.get("loss_kernel", "trl" if has_own_loss else "liger")
    kernel = stated.get("attention_kernel", _attention_kernel(job, sharding, weight_dtype, autocast))
    return {
        "sharding": sharding,
        "precision": precision,
        "grad_dtype": half,
        "sequence_parallel": False,
        "autocast": autocast,
        "weight_dtype": weight_dtype,
        "flash_attention": kernel == "flash" or not features.lacks_sdpa(job),
        "attention_kernel": kernel,
        "chunked_loss": chunked_loss,
        "loss_kernel": loss_kernel,
        "liger_kernels": chunked_loss and loss_kernel == "liger",
        # An export turns it on. A dated job is a run that exists, and Trainer leaves it off.
        "sync_each_batch": job.software_date is None,
    }


def _fsdp(job: Job) -> str:
    is_new = (
        releases.has(job, releases.FSDP2_USUAL) or max(job.layout.get(key, 1) for key in ("tp", "cp")) > 1
    )
    return FSDP2 if is_new else FSDP1


def _only_deepspeed_runs(job: Job) -> bool:
    """FSDP has no stage 1, and ZeRO-2 usually means DeepSpeed's. Only it offloads the optimizer alone."""
    offload = set(job.layout.get("offload", ())) - {"activations"}
    return (job.chips > 1 and job.layout.get("zero") in (1, 2)) or len(offload) == 1


def variants(job: Job) -> list[dict[str, Any]]:
    """Plain or DDP, FSDP, and DeepSpeed. Each computes in other formats, so each has a search of its own."""
    stated, zero = job.layout.get("sharding"), job.layout.get("zero")
    native = stated or _fsdp(job)
    starts = [(DEEPSPEED, 3)]
    if stated != DEEPSPEED and (stated or not _only_deepspeed_runs(job)):
        is_fsdp = zero is None and (stated or "weights" in job.layout.get("offload", ()))
        stages = (3,) if is_fsdp and job.chips + len(job.layout.get("offload", ())) > 1 else (0, 3)
        stages = (zero,) if zero is not None else stages[:1] if job.chips == 1 else stages
        keeps_states = "offload" in job.layout and set(job.layout["offload"]) <= set(_ACTIVATIONS)
        is_idle = job.chips == 1 and zero is None and keeps_states
        starts = [(native, stage) for stage in stages] + ([] if stated or zero == 0 or is_idle else starts)
    return [{**_kernels(job, sharding), "zero": stage} for sharding, stage in starts]


def _with_activations(*offloads: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    return (*offloads, *((*_ACTIVATIONS, *parts) for parts in offloads))


def has_little_state(job: Job) -> bool:
    """Adapters alone have too little for sharding or offloading it to matter, unless the weights go too."""
    return job.finetune is not None and not job.finetune.modules_to_save


def menu(job: Job) -> Menu:
    """For a job with a variant's keys. One GPU takes DeepSpeed only to offload."""
    stated, is_alone, is_light = job.layout, job.chips == 1, has_little_state(job)
    zero: tuple[int, ...]
    if stated.get("sharding") == DEEPSPEED:
        zero = (3,) if is_light and is_alone else (2, 3) if is_light or is_alone else (1, 2, 3)
        offloaded = (_ALL_STATE,) if is_light else (_OPTIMIZER, _ALL_STATE)
        offload = _with_activations(*offloaded) if is_alone else _with_activations((), *offloaded)
    elif stated.get("zero", 0) >= 2 and not is_alone:
        zero, offload = (3,) if job.finetune else (2, 3), _with_activations((), _ALL_STATE)
    else:
        zero, offload = (stated.get("zero", 0),), _with_activations(())
    selective = ("selective",) if releases.has(job, releases.CHUNKED_LOSS) else ()
    return Menu(
        zero=zero,
        schedules=("1f1b",),
        recompute=("none", *selective, "full"),
        recompute_modules=((*SELECTIVE_MODULES, "moe") if job.model.is_moe else SELECTIVE_MODULES,),
        offload=offload,
        replicas=stated.get("sharding") != DEEPSPEED and stated.get("zero", 0) >= 2,
        chunked_loss=(stated.get("chunked_loss", True),),
    )


def _stage(job: Job, layout: Layout, sharding: str) -> int:
    """DDP, unless its states would leave little room or another key asks for more."""
    if "weights" in layout.offload or layout.cp > 1 or layout.replicas > 1:
        return 3
    if sharding == DEEPSPEED:
        return 1 if layout.tp > 1 else 2 if "optimizer" in layout.offload else 3
    if layout.dp == 1:
        return 0
    held = stored(job, layout._replace(zero=0))
    is_large = held.weights + 2 * held.gradients + held.moments > _ROOM_FOR_STATES * job.hardware.HBM
    return 3 if is_large or layout.tp > 1 or "sharding" in job.layout else 0


def defaults(job: Job, layout: Layout) -> dict[str, Any]:
    usual = variants(job)[0]
    settled = layout._replace(**{key: value for key, value in usual.items() if key not in job.layout})
    return usual | {
        "zero": _stage(job, settled, usual["sharding"]),
        "recompute": "full" if releases.has(job, releases.CHECKPOINTING) else "none",
        "expert_tp": layout.tp if job.model.is_moe else 1,
    }


def reserve(job: Job) -> Reserve:
    """A CUDA context and the allocator's slack. Several GPUs add NCCL's buffers, and a pool for each stream.

    The slack lies between the fullest measured runs and the emptiest of those that ran out of memory.
    """
    return Reserve(0.7e9, 0.07) if job.chips == 1 else Reserve(1.5e9 if job.chips < 8 else 3e9, 0.135)
