"""How far a real peak may lie above the estimate of a layout's memory. docs/accuracy.md gives the basis.

The search bounds memory with the error of a partly chosen layout, so choosing more must never lower it.
"""

from collections.abc import Mapping

from shardwise.catalog.parameters import total_params
from shardwise.estimator import fitted
from shardwise.estimator.software import LEAN_MEMORY, NEWEST
from shardwise.frameworks import framework_named
from shardwise.job.job import Job
from shardwise.parallel.layout import GENERIC, TRANSFORMERS, Layout

UNCHECKED_MEMORY_ERROR = 0.1  # assumed; the checked frameworks' worst underestimate is about as large
ADAPTERS, OLD_SOFTWARE = "LoRA and QLoRA", f"software before {LEAN_MEMORY[:4]}"
HUGGING_FACE = f"{TRANSFORMERS} on cuda"
# However much of a GPU frozen weights fill, the rest of a peak is no surer than this share of the whole.
_LEAST_HUGGING_FACE_ERROR = 0.04
_CHECKED_SINCE = "2026-01"  # no release before this date was checked under its own name


def memory_evidence(job: Job, framework: str) -> str:
    """The kind of run whose measured peaks say how far to trust this one."""
    if framework == TRANSFORMERS:
        return HUGGING_FACE
    if job.finetune:
        return ADAPTERS
    if (job.software_date or NEWEST) < LEAN_MEMORY:
        return OLD_SOFTWARE
    return _on_platform(job, framework)


def _on_platform(job: Job, framework: str) -> str:
    return f"{framework} on {job.hardware.platform}"


def uncertain_share(job: Job, layout: Layout) -> float:
    """The share of a full chip's memory that the error applies to. Frozen weights have a known size."""
    if not job.finetune or "weights" in layout.offload:
        return 1.0
    # Under ZeRO-3 or EP, the weights are taken to be spread as thinly as they can be.
    sharing = job.chips if layout.zero == 3 or job.model.is_moe else layout.tp * layout.pp
    width = job.training_pass.layer_bytes
    return max(0.0, 1 - width * total_params(job.model) / sharing / job.hardware.HBM)


def is_unchecked(job: Job, layout: Layout) -> bool:
    # Every check of memory has even routing, and real routers differ from one another.
    real_routing = layout.ep > 1 and not job.routing_imbalance
    return (
        real_routing
        or (job.software_date or NEWEST) < _CHECKED_SINCE
        or framework_named(layout.framework).memory_is_unchecked(job, layout)
    )


def memory_error(job: Job, layout: Layout, errors: Mapping[str, float] = fitted.MEMORY_ERRORS) -> float:
    """It is a share of the real peak. A kind of run without evidence is no surer than unknown software."""
    if layout.framework == TRANSFORMERS:
        least = UNCHECKED_MEMORY_ERROR if is_unchecked(job, layout) else _LEAST_HUGGING_FACE_ERROR
        return max(least, round(errors.get(HUGGING_FACE, 0.0) * uncertain_share(job, layout), 3))
    unknown = errors.get(_on_platform(job, GENERIC)) or errors[f"{GENERIC} on cuda"]
    error = errors.get(memory_evidence(job, layout.framework), unknown)
    if job.finetune:
        return max(UNCHECKED_MEMORY_ERROR, round(error * uncertain_share(job, layout), 3))
    # Old software is never surer than today's.
    error = max(error, errors.get(_on_platform(job, layout.framework), unknown))
    return max(error, UNCHECKED_MEMORY_ERROR) if is_unchecked(job, layout) else error
