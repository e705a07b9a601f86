"""The time of a training step, as the slowest pipeline stage spends it."""

from functools import lru_cache
from operator import mul
from typing import NamedTuple

from shardwise.parallel.collectives import send_s
from shardwise.parallel.layout import Layout
from shardwise.planner.layer_time import Cost, Slice, exposed_s, microbatch_costs, slice_of, streaming_s
from shardwise.planner.memory import OPTIMIZER_BYTES, WEIGHT_BYTES
from shardwise.planner.shards import stage_shards
from shardwise.planner.stages import idle_slots
from shardwise.planner.weight_traffic import exposed_weight_traffic_s
from shardwise.planner.workload import Workload


class StepTime(NamedTuple):
    """Seconds, none negative, that add up to the step. Traffic is the part that compute does not hide."""

    compute: float
    recompute: float
    tp: float
    cp: float
    ep: float
    pp: float
    dp: float
    bubble: float
    optimizer: float
    stragglers: float

    @property
    def total(self) -> float:
        return sum(self)


class Pace(NamedTuple):
    """One microbatch's passage through the pipeline."""

    slowest: int  # an index into `work.stages(pp)`
    cost: Cost  # on that stage
    slowest_s: float
    others_s: float  # the mean over the other stages


@lru_cache(maxsize=16384)
def pace(work: Workload, part: Slice, pp: int) -> Pace:
    """Microbatches × `slowest_s` is a lower bound on the step, whatever the schedule and ZeRO stage."""
    costs, stages = microbatch_costs(work, part), work.stages(pp)
    totals = [sum(cost) for cost in costs]
    times = [sum(map(mul, (*stage.layers, stage.last), totals)) for stage in stages]
    slowest_s = max(times)
    slowest = times.index(slowest_s)
    counts = (*stages[slowest].layers, stages[slowest].last)
    cost = Cost(*[sum(map(mul, counts, column)) for column in zip(*costs, strict=True)])
    all_s = sum(stage.copies * time for stage, time in zip(stages, times, strict=True))
    return Pace(slowest, cost, slowest_s, (all_s - slowest_s) / max(1, pp - 1))


def _handover_s(work: Workload, layout: Layout, cover_s: float) -> float:
    """For one microbatch: each chunk sends activations on and gradients back, split among the TP ranks."""
    job, constants = work.job, work.constants
    message = 2 * layout.microbatch * job.seq_len * work.model.hidden / (layout.cp * layout.tp)
    hop = send_s(work.group(layout.pp, job.chips // layout.pp), message) + work.kernel_gap_s
    overlap = constants.activation_overlap if layout.overlap else 0.0
    return exposed_s(2 * layout.virtual_stages * hop, cover_s, overlap)


def step_time(work: Workload, layout: Layout) -> StepTime:
    """For a layout that can run; see `validity.problem`."""
    tp, pp, _, _, ep, expert_tp, zero = layout[:7]
    microbatches = work.microbatches(layout)
    slowest, cost, slowest_s, others_s = pace(work, slice_of(layout), pp)
    busy_s = cost.compute + cost.recompute
    handover = bubble = 0.0
    if pp > 1:
        handover = _handover_s(work, layout, busy_s)
        bubble = idle_slots(layout, microbatches) * (others_s + handover)

    shard = stage_shards(work, pp, tp, ep, expert_tp)[slowest]
    weights = exposed_weight_traffic_s(work, layout, shard, microbatches, slowest_s)
    held = shard.dense_params + shard.expert_params
    owned = shard.dense_params / layout.dense_shards + shard.expert_params / layout.expert_shards
    # Adam reads and writes its state; gradients are read for their norm, scaled, read again and cleared.
    optimizer = streaming_s(
        work, (owned if zero else held) * (2 * OPTIMIZER_BYTES + WEIGHT_BYTES + 5 * layout.grad_bytes)
    )
    return StepTime(
        microbatches * cost.compute,
        microbatches * cost.recompute,
        microbatches * cost.tp,
        microbatches * cost.cp,
        microbatches * cost.ep,
        microbatches * handover,
        weights,
        bubble,
        optimizer,
        work.straggling * microbatches * busy_s,
    )
