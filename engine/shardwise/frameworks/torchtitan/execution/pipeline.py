"""PyTorch's pipeline schedules by torchtitan's names, and what they hold beside the layers' activations."""

from shardwise.estimator.stages import pipeline_of
from shardwise.frameworks.common.number_formats import BF16
from shardwise.frameworks.torchtitan.execution.activations import split_of
from shardwise.frameworks.torchtitan.execution.residual_tensors import residual_blocks
from shardwise.frameworks.torchtitan.releases import is_older
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES

SCHEDULE_NAMES = {
    "gpipe": "GPipe",
    "1f1b": "1F1B",
    "interleaved": "Interleaved1F1B",
    "interleaved-zero-bubble": "InterleavedZeroBubble",
    "zbv": "ZBVZeroBubble",
    "dualpipev": "DualPipeV",
}
SPLIT_BACKWARD = ("interleaved-zero-bubble", "zbv", "dualpipev")
# Left alone, a schedule of several chunks holds every gradient that it sent until the step ends
# (_add_wait_send in torch/distributed/pipelining/schedules.py).
OUTSTANDING_SENDS = 8
_RECEIVED_AHEAD = 2


def schedule_name(layout: Layout) -> str:
    looped = layout.schedule == "gpipe" and layout.virtual_stages > 1
    return "LoopedBFS" if looped else SCHEDULE_NAMES[layout.schedule]


def longest_chunk(job: Job, layout: Layout) -> int:
    return max(layout.stage_layers, default=-(-job.model.layers // (layout.pp * layout.virtual_stages)))


def has_one_round(job: Job, layout: Layout) -> bool:
    """Every microbatch goes through one of a rank's chunks before any goes through the next."""
    few = layout.schedule.startswith("interleaved") and job.microbatches(layout) < 2 * layout.pp
    return layout.virtual_stages > 1 and (few or layout.schedule == "gpipe")


def waiting_for_weight_gradient(job: Job, layout: Layout) -> int:
    """The most chunks whose input gradient is done and weight gradient is not. It is the last rank's."""
    microbatches = job.microbatches(layout)
    if layout.schedule == "interleaved-zero-bubble":
        return min(layout.pp, microbatches * layout.virtual_stages)
    if layout.schedule == "zbv":
        return max(1, 2 * min(layout.pp - 1, microbatches - layout.pp) + 1)
    return int(layout.schedule == "dualpipev")


def losses_held(job: Job, layout: Layout) -> int:
    """The microbatches whose final norm and loss the head's stage holds at once."""
    if layout.schedule == "gpipe":
        return job.microbatches(layout)
    return min(layout.pp, job.microbatches(layout)) if layout.schedule == "interleaved-zero-bubble" else 1


def chunks_in_flight(job: Job, layout: Layout) -> float:
    """The most forward passes of a chunk that the first rank holds."""
    if layout.pp == 1:
        return 1.0
    return layout.virtual_stages * SCHEDULES[layout.schedule].held(pipeline_of(job, layout), 0)


def boundary_bytes(job: Job, layout: Layout) -> float:
    """Hidden states and their gradients that a rank has received, or has yet to see sent."""
    if layout.pp == 1:
        return 0
    chunks, microbatches = layout.virtual_stages, job.microbatches(layout)
    sent = OUTSTANDING_SENDS if chunks > 1 else microbatches if layout.schedule == "gpipe" else 0
    if is_older(job):  # PyTorch then kept a buffer for every hidden state and gradient that a chunk receives
        sent = 2 * microbatches * chunks
    # Kimi K3's stages also receive, stack and pass on earlier blocks' outputs. Later ones have more of them
    # but fewer microbatches, so all of them for each of the first rank's microbatches is enough.
    blocks = residual_blocks(job.model)
    # Under remat a chunk's input is counted already, as its first layer's.
    each_chunk = blocks + 1 if layout.recompute == "none" else blocks
    states = (sent + _RECEIVED_AHEAD) * (1 + blocks / chunks) + each_chunk * chunks_in_flight(job, layout)
    return states * BF16 * job.microbatch_tokens(layout) * job.model.hidden * split_of(layout).residual
