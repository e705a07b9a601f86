"""What holds a run back, in one sentence."""

from typing import NamedTuple

from shardwise.notation import count, percent, size
from shardwise.parallel.layout import Layout
from shardwise.planner.layer_time import slice_of
from shardwise.planner.memory import Memory
from shardwise.planner.step_time import StepTime, pace
from shardwise.planner.workload import Workload

_NOTABLE = 0.08  # the share of a step from which a loss is worth naming
_MEMORY_NAMES = {"optimizer": "optimizer state", "buffers": "working buffers"}


class Bottleneck(NamedTuple):
    kind: str  # "memory", "imbalance", or a field of StepTime other than "stragglers"
    sentence: str


def _out_of_memory(work: Workload, memory: Memory) -> str:
    part, most = max(memory._asdict().items(), key=lambda item: item[1])
    capacity = work.job.hardware.HBM
    return (
        f"It does not fit: the heaviest chip is {size(memory.total - capacity)} over its {size(capacity)}, "
        f"with {size(most)} for {_MEMORY_NAMES.get(part, part)}."
    )


def _cause(work: Workload, layout: Layout, kind: str, share: str) -> str:
    def where(members: int, stride: int) -> str:
        crosses = work.group(members, stride).domains > 1
        return ", and it crosses the slower scale-out network" if crosses else ""

    microbatches = work.microbatches(layout)
    each = f"{microbatches:,} microbatch{'es' if microbatches > 1 else ''}"
    if kind == "dp":
        if layout.zero == 3 and microbatches > 1:
            return (
                f"Data-parallel traffic takes {share}: ZeRO-3 gathers the weights again for each of {each}."
            )
        tokens = count(layout.microbatch * work.job.seq_len / layout.cp)
        overlap = f"a microbatch of {tokens} tokens does not hide it" if layout.overlap else "overlap is off"
        return f"Data-parallel traffic takes {share}: {overlap}."
    return {
        "recompute": f"Recomputing activations takes {share}.",
        "tp": f"Tensor-parallel traffic among {layout.tp:,} chips takes {share}{where(layout.tp, 1)}.",
        "cp": f"Passing keys and values along the sequence takes {share}{where(layout.cp, layout.tp)}.",
        "ep": f"Sending tokens to their experts takes {share}{where(layout.ep, layout.expert_tp)}.",
        "pp": f"Passing activations between pipeline stages takes {share}.",
        "bubble": f"The pipeline bubble takes {share}, with {each} for {layout.pp:,} stages.",
        "imbalance": f"The stages are uneven: the others wait for the slowest for {share}.",
        "optimizer": f"The optimizer takes {share}: a chip has few tokens for the weights it updates.",
    }[kind]


def bottleneck(work: Workload, layout: Layout, time: StepTime, memory: Memory) -> Bottleneck:
    if memory.total > work.job.hardware.HBM:
        return Bottleneck("memory", _out_of_memory(work, memory))
    losses = {
        kind: seconds for kind, seconds in time._asdict().items() if kind not in ("compute", "stragglers")
    }
    if layout.pp > 1:
        passage = pace(work, slice_of(layout), layout.pp)
        losses["imbalance"] = work.microbatches(layout) * (passage.slowest_s - passage.others_s)
    kind = max(losses, key=lambda name: losses[name])
    share = losses[kind] / time.total
    if share < _NOTABLE:
        busy = percent(time.compute / time.total)
        return Bottleneck(
            "compute", f"The run is compute-bound: the forward and backward passes take {busy} of the step."
        )
    return Bottleneck(kind, _cause(work, layout, kind, f"{percent(share)} of the step"))
