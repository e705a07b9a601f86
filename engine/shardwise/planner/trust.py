"""How far to trust an estimate: whether any measured run is like it, and the error seen on those."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.estimator import fitted
from shardwise.estimator.time.host import shares_host_link
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.job.job import Job
from shardwise.parallel.layout import GENERIC, TRANSFORMERS, Layout
from shardwise.planner.memory_uncertainty import memory_error

ZERO_BUBBLE = ("zero-bubble", "interleaved-zero-bubble", "zbv", "dualpipev")
_SPEEDS = ("family", "C", "W_ici", "W_dcn", "W_hbm", "domain", "torus_axes")

OTHER_HARDWARE = "hardware with these figures"
# How much wider a range is away from the measured runs. These are assumed.
UNLIKE, UNMEASURED_FAMILY = 1.2, 2.0
WIDEST = 0.6
# What the measured LoRA and QLoRA runs add, which no constant was fitted to; see docs/accuracy.md.
FINETUNING_TIME_ERROR = 0.35
FINETUNED_FAMILIES = frozenset({"ada"})
FINETUNED_TRAITS = frozenset(
    {
        "the RTX 4090",
        "activations offloaded over a GPU's PCIe link",
    }
)


class ErrorRange(NamedTuple):
    """Nine in ten estimates should be within these fractions of the measurement."""

    step_time: float
    peak_memory: float
    like_measured_runs: bool


@lru_cache(maxsize=64)
def _chip(hardware: Hardware) -> str:
    for preset in HARDWARE.values():
        if all(getattr(preset, figure) == getattr(hardware, figure) for figure in _SPEEDS):
            return f"the {preset.name}"
    return OTHER_HARDWARE


def _chips(job: Job) -> str:
    return "TPUs" if job.hardware.platform == "tpu" else "GPUs"


def trait_checklist(work: Workload, layout: Layout) -> dict[str, bool]:
    """The features of a run that strain the model, as phrases, and whether this run has each."""
    job, model = work.job, work.model
    chips = "Trainium chips" if job.hardware.platform == "neuron" else _chips(job)
    return {
        _chip(job.hardware): True,
        f"a mixture of experts on {chips}": model.is_moe,
        "a mixture of experts on over 1,024 chips": model.is_moe and job.chips > 1024,
        "linear, sparse or compressed attention": any((model.linear, model.sparse, model.low_rank)),
        "latent experts": model.expert_latent > 0,
        "tensor-parallel experts": layout.expert_tp > 1,
        "Mamba, gated linear or convolution layers": any((model.mamba, model.gated_linear, model.short_conv)),
        "looped layers": model.loops > 1,
        f"a pipeline on {chips}": layout.pp > 1,
        "a zero-bubble schedule": layout.pp > 1 and layout.schedule in ZERO_BUBBLE,
        "ZeRO-3 in a pipeline": layout.pp > 1 and layout.zero == 3,
        f"context parallelism on {chips}": layout.cp > 1,
        "context parallelism across the scale-out network": work.mesh.group(layout.cp, layout.tp).domains > 1,
        "tensor parallelism across the scale-out network": work.mesh.group(layout.tp, 1).domains > 1,
        f"tensor parallelism over more than 16 {chips}": layout.tp > 16,
        f"8-bit matmuls on {chips}": layout.precision == "fp8",
        "4-bit matmuls": layout.precision == "fp4",
        "tokens dispatched in fp8": layout.fp8_dispatch and layout.ep > 1,
        "CUDA graphs stated": layout.cuda_graphs,
        "uneven routing stated": (job.routing_imbalance or 1) > 1 and layout.ep > 1,
        "expert parallelism across racks": job.hardware.domain > 8 and work.mesh.group(layout.ep).domains > 1,
        f"activations offloaded from {chips}": "activations" in layout.offload,
        "activations offloaded over a GPU's PCIe link": "activations" in layout.offload
        and shares_host_link(job),
        "weights or optimizer state offloaded": bool(set(layout.offload) - {"activations"}),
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
    job, unmeasured = work.job, [one for one in traits(work, layout) if one not in fitted.MEASURED_TRAITS]
    if not job.finetune or layout.framework == TRANSFORMERS:
        return unmeasured
    adapters = {
        "adapters on a mixture of experts": job.model.is_moe,
        "adapters on chips other than NVIDIA's": job.hardware.platform != "cuda",
    }
    return [one for one in unmeasured if one not in FINETUNED_TRAITS] + [
        one for one in adapters if adapters[one]
    ]


def kind_of(job: Job) -> str:
    """Step times are judged apart for each of these kinds of job."""
    return f"{'mixtures of experts' if job.model.is_moe else 'dense models'} on {_chips(job)}"


def time_error(
    job: Job,
    like_measured_runs: bool,
    errors: Mapping[str, float] = fitted.TIME_ERRORS,
    families: Collection[str] = fitted.MEASURED_FAMILIES,
    framework: str = GENERIC,
) -> float:
    """The error on its kind of job, widened as far as the job lies from the measured runs."""
    seen = errors.get(kind_of(job)) or max(errors.values())
    if framework == TRANSFORMERS:
        seen = errors.get(framework_named(framework).title, FINETUNING_TIME_ERROR)
    elif job.finetune:
        seen, families = max(seen, FINETUNING_TIME_ERROR), FINETUNED_FAMILIES.union(families)
    if job.hardware.family not in families:
        return min(WIDEST, UNMEASURED_FAMILY * seen)
    return min(WIDEST, seen if like_measured_runs else UNLIKE * seen)


def added_time_error(job: Job) -> float:
    """What a layout's error grows by where no measured run is like it."""
    return (UNLIKE - 1) * time_error(job, like_measured_runs=True)


def error_range(job: Job, layout: Layout, like_measured_runs: bool) -> ErrorRange:
    step_time = time_error(job, like_measured_runs, framework=layout.framework)
    return ErrorRange(step_time, memory_error(job, layout), like_measured_runs)
