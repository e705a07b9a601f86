"""Where a run's time goes, and the section of the chapter that explains each loss."""

from typing import NamedTuple

from shardwise.estimator.workload import Workload
from shardwise.notation import percent, size
from shardwise.planner.bottleneck import loss_words, losses
from shardwise.planner.estimate import Estimate

_WORTH_NAMING = 0.03  # of the step
# For each topic: the chapter's section, and the words of the link to it.
SECTIONS = {
    "compute": ("roofline", "the roofline"),
    **dict.fromkeys(("memory", "recompute", "offload", "optimizer"), ("fsdp", "memory and ZeRO")),
    "dp": ("data-parallelism", "data parallelism"),
    "fsdp": ("fsdp", "FSDP"),
    "mixed": ("mixed", "FSDP with TP"),
    "pods": ("pods", "training across pods"),
    "tp": ("tensor-parallelism", "tensor parallelism"),
    "cp": ("context-parallelism", "context parallelism"),
    "ep": ("expert-parallelism", "expert parallelism"),
    **dict.fromkeys(("pp", "bubble", "imbalance"), ("pipelining", "pipelining")),
}


class Cause(NamedTuple):
    kind: str  # as a `Bottleneck`'s
    share: float | None  # of the step; None for memory
    sentence: str
    section: str  # its anchor in the chapter
    topic: str  # the words of the link
    numbers: dict[str, int]  # the chapter's variables for this job, beyond its model and hardware


def topic_of(result: Estimate, kind: str) -> str:
    """A key of `SECTIONS`."""
    job, layout = result.job, result.layout
    if kind == "dp" and job.hardware.is_torus and Workload(job).mesh.domains > 1:
        return "pods"
    if kind == "dp" and layout.zero >= 2:
        return "mixed" if layout.tp > 1 else "fsdp"
    return kind if kind in SECTIONS else "compute"


def _cause(result: Estimate, kind: str, share: float | None, sentence: str) -> Cause:
    job, layout = result.job, result.layout
    numbers = {"B": job.batch_tokens, "T": job.seq_len, "microbatches": result.microbatches}
    numbers |= {"DP": layout.dp, "TP": layout.tp, "PP": layout.pp, "EP": layout.ep, "CP": layout.cp}
    return Cause(kind, share, sentence, *SECTIONS[topic_of(result, kind)], numbers)


def causes(result: Estimate, overflows: bool) -> tuple[Cause, ...]:
    """The bottleneck, and then each other loss of note, from the largest down."""
    work, layout, first = Workload(result.job), result.layout, result.bottleneck
    shares = {kind: lost / result.step_time_s for kind, lost in losses(work, layout, result.time).items()}
    share = shares.get(first.kind, result.time.compute / result.step_time_s) if result.fits else None
    found = [_cause(result, first.kind, share, first.sentence)]
    if overflows and result.fits:
        part, most = max(result.memory._asdict().items(), key=lambda item: item[1])
        sentence = f"The largest part of its memory is {size(most)} for the {part}."
        found.insert(0, _cause(result, "memory", None, sentence))
    for kind in sorted(shares, key=shares.__getitem__, reverse=True):
        if kind != first.kind and shares[kind] >= _WORTH_NAMING:
            sentence = loss_words(work, layout, kind, f"{percent(shares[kind])} of the step")
            found.append(_cause(result, kind, shares[kind], sentence))
    return tuple(found)
