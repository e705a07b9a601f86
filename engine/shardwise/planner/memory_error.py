"""How far a real peak may lie from the estimate of a layout's memory."""

from shardwise.estimator import fitted
from shardwise.estimator.job import Job
from shardwise.frameworks import framework_named
from shardwise.parallel.layout import Layout

UNCHECKED_MEMORY_ERROR = 0.1  # assumed; the other frameworks' worst underestimate is just under it
# What the measured LoRA and QLoRA runs show, which no constant was fitted to; see docs/fine-tuning.md.
FINETUNING_MEMORY_ERROR = 0.25


def memory_evidence(job: Job, framework: str) -> str:
    """Memory is judged apart for each framework and platform, since each keeps other tensors."""
    return f"{framework} on {job.hardware.platform}"


def least_memory_error(job: Job, framework: str) -> float:
    """No layout of the job under this framework has a smaller error. The search's bounds rely on that."""
    if job.finetune and job.hardware.platform == "cuda" and not job.model.is_moe:
        return FINETUNING_MEMORY_ERROR
    return fitted.MEMORY_ERRORS.get(memory_evidence(job, framework), max(fitted.MEMORY_ERRORS.values()))


def memory_error(job: Job, layout: Layout) -> float:
    error = least_memory_error(job, layout.framework)
    if framework_named(layout.framework).memory_is_unchecked(job, layout):
        return max(error, UNCHECKED_MEMORY_ERROR)
    return error
