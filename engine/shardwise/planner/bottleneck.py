"""What holds a run back, in one sentence."""

from typing import NamedTuple

from shardwise.estimator.memory.peak import Capacity, Peak, peak_memory
from shardwise.estimator.time.compute_parts import compute_parts
from shardwise.estimator.time.layer_time import padded_tokens
from shardwise.estimator.time.step_time import StepTime, stage_times, step_time
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.notation import count, percent, size
from shardwise.parallel.layout import Layout

_NOTABLE = 0.08  # the share of a step from which a loss is worth naming
_MOSTLY_OVERHEAD = 0.35  # the share of the passes, beyond their arithmetic, from which it is named
_PART_NAMES = {
    "small_matmuls": "moving and casting the operands of small matmuls",
    "memory_traffic": "the memory traffic of norms, gates and routing",
    "launches": "waiting for the host to launch kernels",
    "scans": "the scans of the recurrent layers",
}
_MEMORY_NAMES = {"optimizer": "optimizer state", "buffers": "working buffers"}


class Bottleneck(NamedTuple):
    kind: str  # "memory", "imbalance", "lengths", or a field of StepTime other than "stragglers"
    sentence: str


def _keeps_whole_gradients(work: Workload, layout: Layout, peak: Peak) -> bool:
    """It compares peaks, because DeepSpeed and older FSDP2 ignore `sync_each_batch`."""
    if layout.sync_each_batch:
        return False
    synced = peak_memory(work, framework_named(layout.framework), layout._replace(sync_each_batch=True))
    return synced.memory.gradients < peak.memory.gradients and synced.memory.total < peak.memory.total


def _out_of_memory(work: Workload, layout: Layout, peak: Peak, room: Capacity) -> str:
    if peak.memory.total <= room.chip:
        kept, spare = size(peak.host_bytes), size(room.host)
        return f"It does not fit: it keeps {kept} a chip on the host, which can spare {spare}."
    part, most = max(peak.memory._asdict().items(), key=lambda item: item[1])
    sentence = (
        f"By the estimate it does not fit: the heaviest chip is {size(peak.memory.total - room.chip)} over "
        f"the {size(room.chip)} that tensors can use, with {size(most)} for {_MEMORY_NAMES.get(part, part)}."
    )
    if _keeps_whole_gradients(work, layout, peak):
        return f"{sentence} While FSDP accumulates, each GPU holds all the gradients, and not just its shard."
    return sentence


def _overlap_would_help(work: Workload, layout: Layout) -> bool:
    """Some ways of sharding overlap their traffic whatever the setting."""
    if layout.overlap:
        return False
    framework = framework_named(layout.framework)
    return (
        step_time(work, framework, layout._replace(overlap=True)).dp < step_time(work, framework, layout).dp
    )


def loss_words(work: Workload, layout: Layout, kind: str, share: str) -> str:
    def where(members: int, stride: int) -> str:
        crosses = work.mesh.group(members, stride).domains > 1
        return ", and it crosses the slower scale-out network" if crosses else ""

    microbatches = work.job.microbatches(layout)
    each = f"{microbatches:,} microbatch{'es' if microbatches > 1 else ''}"
    if kind == "dp":
        if layout.zero == 3 and layout.pp == 1 and microbatches > 1:
            return (
                f"Data-parallel traffic takes {share}: ZeRO-3 gathers the weights again for each of {each}."
            )
        tokens = count(layout.microbatch * work.job.seq_len / layout.cp)
        too_short = f"a microbatch of {tokens} tokens does not hide it"
        cause = "overlap is off" if _overlap_would_help(work, layout) else too_short
        return f"Data-parallel traffic takes {share}: {cause}."
    return {
        "recompute": f"Recomputing activations takes {share}.",
        "tp": f"Tensor-parallel traffic among {layout.tp:,} chips takes {share}{where(layout.tp, 1)}.",
        "cp": f"Passing keys and values along the sequence takes {share}{where(layout.cp, layout.tp)}.",
        "ep": f"Sending tokens to their experts takes {share}{where(layout.ep, layout.expert_tp)}.",
        "pp": f"Passing activations between pipeline stages takes {share}.",
        "bubble": f"The pipeline bubble takes {share}, with {each} for {layout.pp:,} stages.",
        "imbalance": f"The stages are uneven: the others wait for the slowest for {share}.",
        "lengths": f"Padding, and waiting for the longest sample, take {share}. Packing would end both.",
        "offload": f"Traffic to and from the host's memory takes {share}.",
        "optimizer": f"The optimizer takes {share}: a chip has few tokens for the weights it updates.",
    }[kind]


def losses(work: Workload, layout: Layout, time: StepTime) -> dict[str, float]:
    """The seconds of a step that each cause takes. Uneven stages and lengths are parts of the other times."""
    lost = {
        kind: seconds for kind, seconds in time._asdict().items() if kind not in ("compute", "stragglers")
    }
    job, microbatches = work.job, work.job.microbatches(layout)
    how = framework_named(layout.framework).layers(job, layout)
    passage = stage_times(work, layout, how)
    if layout.pp > 1:
        lost["imbalance"] = microbatches * (passage.slowest_s - passage.others_s)
    if job.mean_seq_len:
        padded = microbatches * layout.dp * layout.cp * padded_tokens(job, layout, how)
        waiting_s = time.stragglers - work.straggling * microbatches * passage.computing_s
        lost["lengths"] = time.compute * (1 - job.trained_tokens / padded) + waiting_s
    return lost


def _compute_words(work: Workload, layout: Layout, share: float) -> str:
    """A run is compute-bound only if its passes are mostly arithmetic."""
    parts = compute_parts(work, layout, framework_named(layout.framework).layers(work.job, layout))
    passes = f"forward and backward passes take {percent(share)} of the step"
    if sum(parts) < _MOSTLY_OVERHEAD:
        return f"The run is compute-bound: the {passes}."
    name, largest = max(parts._asdict().items(), key=lambda item: item[1])
    return f"The {passes}, and {percent(largest * share)} of the step goes to {_PART_NAMES[name]}."


def bottleneck(work: Workload, layout: Layout, time: StepTime, peak: Peak, room: Capacity) -> Bottleneck:
    if not room.holds(peak.memory.total, peak.host_bytes):
        return Bottleneck("memory", _out_of_memory(work, layout, peak, room))
    kind, lost_s = max(losses(work, layout, time).items(), key=lambda item: item[1])
    share = lost_s / time.total
    if share < _NOTABLE:
        return Bottleneck("compute", _compute_words(work, layout, time.compute / time.total))
    return Bottleneck(kind, loss_words(work, layout, kind, f"{percent(share)} of the step"))
