"""What an out-of-memory message shows: the tensor that was asked for, and what took the room for it."""

from typing import Any, NamedTuple

from shardwise.job.job import Job
from shardwise.job.measurements import SMALL_SHARE, Measured
from shardwise.notation import size
from shardwise.parallel.layout import Layout
from shardwise.planner.failure.allocation import Identified, identify

TENSORS, FRAGMENTATION, OTHER_PROCESS, LIMIT = "tensors", "fragmentation", "another process", "limit"
OUTSIDE = "outside PyTorch"
_MOST_OUTSIDE = 0.2  # of the chip's memory: more than the driver and NCCL take beside PyTorch
_PHASES = {
    "forward": "in the forward pass",
    "backward": "in the backward pass",
    "optimizer": "in the optimizer’s step",
    "loading": "while it set the model up",
    "evaluation": "in evaluation",
    "saving": "while it saved the model",
}
_PLACES = {
    "embedding": "in the embedding",
    "norm": "in a norm",
    "attention": "in attention",
    "mlp": "in an MLP",
    "experts": "in the experts",
    "loss": "at the loss",
    "sharding": "among the buffers of sharding",
}


class Diagnosis(NamedTuple):
    request: str  # a sentence on where it failed, and on how much it asked for
    allocation: Identified | None
    blame: str | None  # None if the message has too few sizes to tell
    reason: str  # a sentence or two on that
    # Whether a step of training lacked room on a chip that was its own, and so shows what a step needs.
    is_of_a_step: bool
    proven: dict[str, Any]  # keys of the layout that the failed tensor shows to have had other values

    def as_it_ran(self, job: Job, layout: Layout) -> Job:
        """A microbatch that was a default stays, or it would be chosen again around what is now known."""
        return job.pinned(**{"microbatch": layout.microbatch} | self.proven) if self.proven else job

    def to_dict(self) -> dict[str, Any]:
        tensors = self.allocation.tensors if self.allocation else ()
        return {
            "allocation": self.allocation and self.allocation.sentence,
            "tensors": [
                {"name": one.name, "shape": list(one.shape), "dtype": one.dtype, "bytes": one.bytes}
                for one in tensors
            ],
            "blame": self.blame,
        }


def allocator_setting(job: Job) -> str:
    """PyTorch has had it since 2.1."""
    return (
        f"PYTORCH_{'HIP' if job.hardware.platform == 'rocm' else 'CUDA'}_ALLOC_CONF=expandable_segments:True"
    )


def _request(measured: Measured) -> str:
    where = ", ".join(
        filter(None, (_PLACES.get(measured.failed_in or ""), _PHASES.get(measured.failed_during or "")))
    )
    # The sentence on the allocation has the size too, so this one needs more to say.
    if not measured.requested_bytes or not (where or measured.allocated_bytes):
        return f"It failed {where}." if where else ""
    held = f", while tensors took {size(measured.allocated_bytes)}" if measured.allocated_bytes else ""
    return (
        f"It failed {f'{where}, ' if where else ''}on a request for {size(measured.requested_bytes)}{held}."
    )


def _others(measured: Measured, in_use: float) -> float:
    if measured.others_bytes or not measured.process_bytes:
        return measured.others_bytes or 0.0
    return in_use - measured.process_bytes


def _blame(job: Job, measured: Measured) -> tuple[str | None, str]:
    """Memory is to blame if there is much of it, and if the request would have been met with it."""
    requested, capacity, free = measured.requested_bytes, measured.capacity_bytes, measured.free_bytes
    allocated, unused = measured.allocated_bytes, measured.unallocated_bytes
    if not requested or not capacity or free is None or allocated is None or unused is None:
        return None, ""
    others, outside = _others(measured, capacity - free), capacity - free - allocated - unused
    allowed, little = measured.allowed_bytes or capacity, SMALL_SHARE * capacity
    if allowed < capacity - little and requested <= free:
        return LIMIT, f"The process is limited to {size(allowed)} of the chip by per_process_memory_fraction."
    if others > max(little, unused) and others + free + unused >= requested:
        return OTHER_PROCESS, f"Other processes held {size(others)} of the chip."
    if outside - others > _MOST_OUTSIDE * capacity:
        hint = "" if measured.process_bytes else " Look for another process on it."
        return OUTSIDE, f"{size(outside - others)} of the chip was taken outside PyTorch’s allocator.{hint}"
    if unused + free < requested:
        short = size(requested - free - unused)
        return (
            TENSORS,
            f"Fragmentation is not to blame: with the {size(unused)} unused, it was still {short} short.",
        )
    if unused <= little:
        return TENSORS, f"Fragmentation is not to blame: PyTorch held only {size(unused)} unused."
    return FRAGMENTATION, (
        f"Fragmentation stopped this request: PyTorch held {size(unused)} in pieces too small for it. "
        f"{allocator_setting(job)} prevents that."
    )


def diagnose(job: Job, layout: Layout, measured: Measured) -> Diagnosis:
    """An evaluation has a batch of its own, and XLA's messages are of whole programs."""
    job, requested = job.pinned(framework=job.framework or layout.framework), measured.requested_bytes
    is_of_the_job = measured.failed_during != "evaluation" and job.framework != "maxtext"
    allocation = identify(job, layout, measured, requested) if requested and is_of_the_job else None
    blame, reason = _blame(job, measured)
    is_of_a_step = blame in (None, TENSORS) and measured.failed_during not in (
        "loading",
        "evaluation",
        "saving",
    )
    proven = dict(allocation.shows) if allocation else {}
    return Diagnosis(_request(measured), allocation, blame, reason, is_of_a_step, proven)
