"""Lower bounds on the step time of every layout that shares some choices. They make the pruning exact.

They rest on two facts about `layer_time`. Recomputation never saves time. And a stage's time is convex in
the microbatch, so the line through its times for one and two sequences lies under all the others.
"""

from functools import lru_cache
from math import sqrt
from operator import mul, sub
from typing import NamedTuple

from shardwise.parallel.layout import Layout
from shardwise.planner.layer_time import Slice, microbatch_costs, slice_of
from shardwise.planner.stages import idle_slots
from shardwise.planner.step_time import pace
from shardwise.planner.validity import most_virtual_stages
from shardwise.planner.workload import Workload


class Floor(NamedTuple):
    """With microbatches of m sequences, a step takes at least `overhead_s / m + steady_s + bubble_s * m`."""

    overhead_s: float
    steady_s: float
    bubble_s: float

    def at(self, microbatch: float) -> float:
        return self.overhead_s / microbatch + self.steady_s + self.bubble_s * microbatch

    def least(self, largest: int) -> float:
        """Over the microbatches from 1 to `largest`."""
        if self.overhead_s > 0 and self.bubble_s > 0:
            return self.at(min(largest, max(1.0, sqrt(self.overhead_s / self.bubble_s))))
        return min(self.at(1), self.at(largest))


@lru_cache(maxsize=8192)
def _layer_times(work: Workload, part: Slice, dispatch: bool) -> tuple[list[float], list[float]]:
    """For each kind of layer and the head: all its time, and the part in which the chip computes."""
    costs = microbatch_costs(work, part)
    return [sum(cost if dispatch else cost[:-1]) for cost in costs], [cost[0] + cost[1] for cost in costs]


def _stage_times(work: Workload, part: Slice, pp: int, dispatch: bool) -> tuple[float, float, list[float]]:
    """For a microbatch: the slowest stage, all the stages together, and how long each one computes."""
    totals, busy = _layer_times(work, part, dispatch)
    slowest, whole, computing = 0.0, 0.0, []
    for _, copies, layers, _, last in work.stages(pp):
        total_s = sum(map(mul, layers, totals)) + last * totals[-1]
        computing.append(sum(map(mul, layers, busy)) + last * busy[-1])
        whole += copies * total_s
        slowest = total_s if total_s > slowest else slowest
    return slowest, whole, computing


@lru_cache(maxsize=1024)
def _least_idle(work: Workload, pp: int, microbatches: int) -> float:
    """The shortest bubble of any schedule, counted in microbatches."""
    chunks = 1 if microbatches % pp else most_virtual_stages(work.model, pp)
    best = Layout(pp=pp, schedule="zero-bubble"), Layout(pp=pp, schedule="interleaved", virtual_stages=chunks)
    return min(idle_slots(layout, microbatches) for layout in best)


@lru_cache(maxsize=8192)
def _floor(work: Workload, part: Slice, pp: int, sequences: int, dispatch: bool) -> Floor:
    slowest, whole, busy = one = _stage_times(work, part, pp, dispatch)
    slowest_2, whole_2, busy_2 = (
        _stage_times(work, part._replace(microbatch=2), pp, dispatch) if sequences > 1 else one
    )
    # Stragglers add a share of the compute on whichever stage is slowest, so count the least.
    paced = slowest + work.straggling * min(busy)
    paced_slope = slowest_2 - slowest + work.straggling * min(map(sub, busy_2, busy))
    # Fewer microbatches than sequences could only lengthen the bubble.
    share = _least_idle(work, pp, sequences) / max(1, pp - 1)
    bubble, bubble_slope = share * (whole - slowest), share * (whole_2 - slowest_2 - whole + slowest)
    return Floor(
        sequences * (paced - paced_slope), sequences * paced_slope + bubble - bubble_slope, bubble_slope
    )


def any_microbatch(work: Workload, layout: Layout) -> Floor:
    """For any schedule, ZeRO stage and replicas, and for this recomputation or more."""
    part = slice_of(layout)._replace(microbatch=1)
    return _floor(work, part, layout.pp, work.job.global_batch // layout.dp, True)


def any_experts_s(work: Workload, mesh: Layout) -> float:
    """For any layout on a mesh: experts are taken as spread to the utmost, and their traffic as free."""
    sequences, experts = work.job.global_batch // mesh.dp, work.model.experts
    if not experts:
        return any_microbatch(work, mesh).least(sequences)
    spread = experts * max(mesh.tp, mesh.expert_tp)
    part = slice_of(mesh)._replace(ep=spread, expert_tp=1, microbatch=1, recompute="none", pipelined=False)
    return _floor(work, part, mesh.pp, sequences, False).least(sequences)


def any_schedule_s(work: Workload, layout: Layout) -> float:
    """For this microbatch and recomputation, with any schedule, ZeRO stage and replicas."""
    pp, microbatches = layout.pp, work.microbatches(layout)
    _, cost, slowest_s, others_s = pace(work, slice_of(layout), pp)
    bubble_s = _least_idle(work, pp, microbatches) * others_s
    return microbatches * (slowest_s + work.straggling * (cost.compute + cost.recompute)) + bubble_s


def any_layout_s(work: Workload) -> float:
    """The weights' arithmetic alone, spread evenly over the chips."""
    job = work.job
    fp8 = job.layout.get("precision") == "fp8"
    rate = max(work.flops_per_s, work.fp8_flops_per_s) if fp8 else work.flops_per_s
    return work.flops_per_token.weights * job.batch_tokens / (job.chips * rate)
