"""PyTorch's pipeline schedules by torchtitan's names, and what they hold beside the layers' activations."""

from shardwise.estimator.job import Job
from shardwise.parallel.layout import Layout

SCHEDULE_NAMES = {
    "gpipe": "GPipe",
    "1f1b": "1F1B",
    "interleaved": "Interleaved1F1B",
    "interleaved-zero-bubble": "InterleavedZeroBubble",
    "zbv": "ZBVZeroBubble",
    "dualpipev": "DualPipeV",
}
SPLIT_BACKWARD = ("interleaved-zero-bubble", "zbv", "dualpipev")


def schedule_name(layout: Layout) -> str:
    looped = layout.schedule == "gpipe" and layout.virtual_stages > 1
    return "LoopedBFS" if looped else SCHEDULE_NAMES[layout.schedule]


def waiting_for_weight_gradient(job: Job, layout: Layout) -> int:
    """The most chunks whose input gradient is done while a rank is full. The last rank waits longest."""
    if layout.schedule == "interleaved-zero-bubble":
        return min(layout.pp, job.microbatches(layout) * layout.virtual_stages)
    return int(layout.schedule in SPLIT_BACKWARD)


def losses_held(job: Job, layout: Layout) -> int:
    """The microbatches whose final norm and loss the last stage holds at once."""
    if layout.schedule == "gpipe":
        return job.microbatches(layout)
    return max(1, min(waiting_for_weight_gradient(job, layout), job.microbatches(layout)))


def boundary_tensors(job: Job, layout: Layout) -> float:
    """Hidden states and their gradients that wait to be sent, or were received ahead of their turn."""
    if layout.pp == 1:
        return 0
    return 2 * layout.pp
