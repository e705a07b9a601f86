"""The time of a training step, as the slowest pipeline stage spends it."""

from operator import mul
from typing import NamedTuple

from shardwise.estimator.execution import Executor, LayerExecution
from shardwise.estimator.stages import Stage, pipeline_of
from shardwise.estimator.time.checkpoint_time import layer_costs
from shardwise.estimator.time.host import launching_s
from shardwise.estimator.time.layer_time import Cost, head_cost, microbatch_of
from shardwise.estimator.time.layer_traffic import exposed_s
from shardwise.estimator.time.weight_traffic import exposed_traffic_s, weight_traffic
from shardwise.estimator.workload import Workload
from shardwise.parallel.collectives import send_s
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES, Passes
from shardwise.parallel.schedules.replay import duration

_SEND_KERNELS = 4  # to post a send and a receive, and to wait for each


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
    offload: float

    @property
    def total(self) -> float:
        return sum(self)


class StageTimes(NamedTuple):
    """One microbatch's passage through the pipeline."""

    cost: Cost  # on the slowest stage
    slowest_s: float
    others_s: float  # the mean over the other stages
    computing_s: float  # the mean over all stages, without traffic


def _contents(
    work: Workload, layout: Layout, how: LayerExecution, stages: tuple[Stage, ...]
) -> tuple[list[Cost], list[list[int]]]:
    """The cost of the head and of each kind of layer, and how many of those each stage holds."""
    batch = microbatch_of(work, layout, how)
    costs = [head_cost(work, batch), *layer_costs(work, batch, how.checkpoints)]
    counts = [[stage.has_head, *stage.leading] for stage in stages]
    if layout.recompute_layers or layout.offload_layers:
        costs += layer_costs(work, batch, how.other_checkpoints)
        for row, stage in zip(counts, stages, strict=True):
            row += [held - led for held, led in zip(stage.layers, stage.leading, strict=True)]
    return costs, counts


def stage_times(work: Workload, layout: Layout, how: LayerExecution) -> StageTimes:
    stages = work.stages(layout)
    costs, counts = _contents(work, layout, how, stages)
    totals = list(map(sum, costs))
    times = [sum(map(mul, row, totals)) for row in counts]
    slowest_s = max(times)
    slowest = times.index(slowest_s)
    cost = Cost(*[sum(map(mul, counts[slowest], column)) for column in zip(*costs, strict=True)])
    all_s = sum([len(stage.ranks) * time for stage, time in zip(stages, times, strict=True)])
    computing = [one.compute + one.recompute for one in costs]
    computing_s = sum(
        [len(stage.ranks) * sum(map(mul, row, computing)) for stage, row in zip(stages, counts, strict=True)]
    )
    return StageTimes(cost, slowest_s, (all_s - slowest_s) / max(1, layout.pp - 1), computing_s / layout.pp)


def hops_s(work: Workload, layout: Layout, compiled: bool) -> float:
    """For one microbatch: each chunk sends activations on and gradients back, split among the TP ranks."""
    model = work.model
    # Where layers attend over earlier blocks' outputs, the mean hop carries half of those too.
    blocks = model.layers / model.attention_residuals / 2 if model.attention_residuals else 0.0
    width = (model.residual_streams + blocks) * model.hidden
    message = 2 * work.job.microbatch_tokens(layout) * width / layout.tp
    group = work.mesh.group(layout.pp, work.job.chips // layout.pp)
    return (
        2
        * layout.virtual_stages
        * (send_s(group, message) + launching_s(work, _SEND_KERNELS, compiled, False))
    )


def _passes(work: Workload, whole_s: float, weight_s: float) -> Passes:
    """A forward pass has the weight gradient's arithmetic. All else counts toward the input's gradient."""
    if work.job.finetune:
        # Frozen weights have no gradient to put off, so the same arithmetic falls into two passes.
        return Passes(1.5 * weight_s, whole_s - 1.5 * weight_s, 0.0)
    return Passes(weight_s, whole_s - 2 * weight_s, weight_s)


def bubble_s(work: Workload, layout: Layout, microbatch_s: float, weight_gradient_share: float) -> float:
    """Where each stage's chunks are equal."""
    passes = _passes(work, microbatch_s, weight_gradient_share * microbatch_s)
    return SCHEDULES[layout.schedule].idle(pipeline_of(work.job, layout), passes)


def replayed_s(work: Workload, layout: Layout, how: LayerExecution, handover_s: float) -> float:
    """All the microbatches' passage through the pipeline, with each chunk at its own pace."""
    chunks = work.chunks(layout)
    costs, counts = _contents(work, layout, how, chunks)
    totals, computes = list(map(sum, costs)), [cost.compute for cost in costs]
    by_place: dict[int, Passes] = {}
    for chunk, row in zip(chunks, counts, strict=True):
        whole_s = sum(map(mul, row, totals)) + handover_s / layout.virtual_stages
        by_place |= dict.fromkeys(chunk.ranks, _passes(work, whole_s, sum(map(mul, row, computes)) / 3))
    paired = layout.expert_overlap and layout.schedule == "interleaved"
    pipeline = pipeline_of(work.job, layout)._replace(paired=paired)
    return duration(pipeline, tuple([by_place[place] for place in range(len(by_place))]))


def step_time(work: Workload, executor: Executor, layout: Layout) -> StepTime:
    """For a layout that can run; see `validity.problem`."""
    job, how = work.job, executor.layers(work.job, layout)
    microbatches, times = job.microbatches(layout), stage_times(work, layout, how)
    cost = times.cost
    handover = bubble = 0.0
    if layout.pp > 1:
        overlap = how.pp_overlap * work.hiding * (layout.virtual_stages > 1 or not how.sends_need_chunks)
        handover = exposed_s(hops_s(work, layout, how.compiled), cost.compute, overlap)
        # The pipeline fills and drains at the other stages' pace. Traffic cannot be put off as a matmul can.
        bubble = bubble_s(
            work, layout, times.others_s + handover, cost.compute / 3 / (times.slowest_s + handover)
        )
        if layout.virtual_stages > 1:
            # A long chunk holds up its neighbours, even where their stages' totals are the same.
            busy_s = microbatches * (times.slowest_s + handover)
            bubble = max(bubble, replayed_s(work, layout, how, handover) - busy_s)
    weights = weight_traffic(work, layout, executor.transfers(job, layout))
    return StepTime(
        compute=microbatches * cost.compute,
        recompute=microbatches * cost.recompute,
        tp=microbatches * cost.tp,
        cp=microbatches * cost.cp,
        ep=microbatches * cost.ep,
        pp=microbatches * handover,
        dp=exposed_traffic_s(work, layout, weights.network, times.slowest_s),
        bubble=bubble,
        optimizer=weights.optimizer_s,
        stragglers=work.straggling * microbatches * times.computing_s,
        offload=microbatches * cost.offload + exposed_traffic_s(work, layout, weights.host, cost.compute),
    )
