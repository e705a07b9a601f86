"""How far to trust an estimate: whether any measured run is like it, and the error seen on those."""

from typing import NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.estimator import fitted
from shardwise.estimator.job import Job
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.parallel.layout import GENERIC, Layout

ZERO_BUBBLE = ("zero-bubble", "interleaved-zero-bubble", "zbv", "dualpipev")
_SPEEDS = ("family", "C", "W_ici", "W_dcn", "W_hbm", "domain", "torus_axes")


class ErrorRange(NamedTuple):
    """Nine in ten cross-validated estimates were within these fractions of the measurement."""

    step_time: float
    peak_memory: float
    like_measured_runs: bool


def _chip(hardware: Hardware) -> str:
    for preset in HARDWARE.values():
        if all(getattr(preset, figure) == getattr(hardware, figure) for figure in _SPEEDS):
            return f"the {preset.name}"
    return "hardware with these figures"


def trait_checklist(work: Workload, layout: Layout) -> dict[str, bool]:
    """The features of a run that strain the model, as phrases, and whether this run has each."""
    job, model = work.job, work.model
    chips = "TPUs" if job.hardware.is_torus else "GPUs"
    return {
        _chip(job.hardware): True,
        f"a mixture of experts on {chips}": model.is_moe,
        "a mixture of experts on over 1,024 chips": model.is_moe and job.chips > 1024,
        "linear, sparse or compressed attention": any((model.linear, model.sparse, model.low_rank)),
        "latent experts": model.expert_latent > 0,
        "tensor-parallel experts": layout.expert_tp > 1,
        f"a pipeline on {chips}": layout.pp > 1,
        "a zero-bubble schedule": layout.pp > 1 and layout.schedule in ZERO_BUBBLE,
        "ZeRO-3 in a pipeline": layout.pp > 1 and layout.zero == 3,
        f"context parallelism on {chips}": layout.cp > 1,
        "context parallelism across the scale-out network": work.mesh.group(layout.cp, layout.tp).domains > 1,
        "tensor parallelism across the scale-out network": work.mesh.group(layout.tp, 1).domains > 1,
        f"tensor parallelism over more than 16 {chips}": layout.tp > 16,
        f"8-bit matmuls on {chips}": layout.precision == "fp8",
        "offloading to the host": bool(layout.offload),
        f"{framework_named(layout.framework).title} on {chips}": layout.framework != GENERIC,
        "more than 16,384 chips": job.chips > 16_384,
        f"sequences over 16,384 tokens on {chips}": job.seq_len > 16_384,
        "sequences over 262,144 tokens": job.seq_len > 262_144,
        "microbatches under 1,024 tokens": layout.microbatch * job.seq_len < 1024 * layout.cp,
        "a model under 1,024 wide": model.hidden < 1024,
    }


def traits(work: Workload, layout: Layout) -> list[str]:
    """The fit records those of the timed runs."""
    return [phrase for phrase, present in trait_checklist(work, layout).items() if present]


def unmeasured_traits(work: Workload, layout: Layout) -> list[str]:
    return [trait for trait in traits(work, layout) if trait not in fitted.MEASURED_TRAITS]


def memory_evidence(job: Job, layout: Layout) -> str:
    """Memory is judged apart for each framework and platform, since each keeps other tensors."""
    return f"{layout.framework} on {job.hardware.platform}"


def error_range(job: Job, layout: Layout, like_measured_runs: bool) -> ErrorRange:
    """Away from the measured runs, the error with a whole source left out is the better guide."""
    time = 0.2
    memory = fitted.MEMORY_ERRORS.get(memory_evidence(job, layout), max(fitted.MEMORY_ERRORS.values()))
    return ErrorRange(time, memory, like_measured_runs)
