"""The time of a training step, as the slowest pipeline stage spends it."""

from math import sqrt
from operator import mul
from typing import NamedTuple

from shardwise.estimator.execution import AMONG_SHARDS, Executor, LayerExecution, Transfer
from shardwise.estimator.stages import Stage, pipeline_as_run, pipeline_of
from shardwise.estimator.time.checkpoint_time import layer_costs
from shardwise.estimator.time.host import launching_s
from shardwise.estimator.time.layer_time import Cost, head_cost, microbatch_of, padded_tokens
from shardwise.estimator.time.layer_traffic import exposed_s
from shardwise.estimator.time.weight_traffic import exposed_traffic_s, weight_traffic
from shardwise.estimator.workload import Workload
from shardwise.job.passes import ALL_WEIGHTS
from shardwise.parallel.collectives import send_s
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES, PassTimes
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


def stage_contents(
    work: Workload, layout: Layout, how: LayerExecution, stages: tuple[Stage, ...], ranks: int = 1
) -> tuple[list[Cost], list[list[int]]]:
    """The cost of the head and of each kind of layer, and how many of those each stage holds."""
    batch = microbatch_of(work, layout, how, ranks)
    costs = [head_cost(work, batch), *layer_costs(work, batch, how.checkpoints)]
    counts = [[stage.has_head, *stage.leading] for stage in stages]
    if layout.recompute_layers or layout.offload_layers:
        costs += layer_costs(work, batch, how.other_checkpoints)
        for row, stage in zip(counts, stages, strict=True):
            row += [held - led for held, led in zip(stage.layers, stage.leading, strict=True)]
    return costs, counts


def stage_times(work: Workload, layout: Layout, how: LayerExecution, ranks: int = 1) -> StageTimes:
    """For a mean microbatch, or for the longest among so many ranks."""
    stages = work.stages(layout)
    costs, counts = stage_contents(work, layout, how, stages, ranks)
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


def handover_s(work: Workload, layout: Layout, how: LayerExecution, compute_s: float) -> float:
    """What a microbatch's sends between stages add to its compute. The TP ranks send a part each."""
    if layout.pp == 1:
        return 0.0
    job, model = work.job, work.model
    # Where layers attend over earlier blocks' outputs, the mean hop carries half of those too.
    blocks = model.layers / model.attention_residuals / 2 if model.attention_residuals else 0.0
    width = (model.residual_streams + blocks) * model.hidden
    message = 2 * padded_tokens(job, layout, how) * width / layout.tp
    group = work.mesh.group(layout.pp, job.chips // layout.pp)
    posting_s = launching_s(work, _SEND_KERNELS, how, False)
    each_chunk_s = sum(
        [one.directions * (send_s(group, job.token_share(one) * message) + posting_s) for one in job.passes]
    )
    overlap = 0.0 if how.sends_need_chunks and layout.virtual_stages == 1 else how.pp_overlap * work.hiding
    return exposed_s(layout.virtual_stages * each_chunk_s, compute_s, overlap)


def pass_times(work: Workload, whole_s: float, compute_s: float) -> PassTimes:
    """The compute is shared out as the matmuls are. All else counts toward the input's gradient."""
    passes = work.job.passes
    matmul_s = compute_s / sum([one.sequences * one.matmuls for one in passes])
    forward_s = matmul_s * sum([one.sequences for one in passes])
    weight_s = matmul_s * sum([one.sequences for one in passes if one.trains == ALL_WEIGHTS])
    return PassTimes(forward_s, whole_s - forward_s - weight_s, weight_s)


def _replayed_s(work: Workload, layout: Layout, how: LayerExecution, handover: float) -> float:
    """All the microbatches' passage through the pipeline, with each chunk at its own pace."""
    chunks = work.chunks(layout)
    costs, counts = stage_contents(work, layout, how, chunks)
    totals, computes = list(map(sum, costs)), [cost.compute for cost in costs]
    by_place: dict[int, PassTimes] = {}
    for chunk, row in zip(chunks, counts, strict=True):
        whole_s = sum(map(mul, row, totals)) + handover / layout.virtual_stages
        by_place |= dict.fromkeys(chunk.ranks, pass_times(work, whole_s, sum(map(mul, row, computes))))
    pipeline = pipeline_as_run(work.job, layout)
    return duration(pipeline, tuple([by_place[place] for place in range(len(by_place))]))


def _uneven_lengths_s(
    work: Workload, layout: Layout, how: LayerExecution, transfers: tuple[Transfer, ...], mean_s: float
) -> float:
    """Ranks wait for the one whose samples are longest, each time that they exchange something."""
    job = work.job
    if job.mean_seq_len is None or layout.dp == 1:
        return 0.0
    waiting_s = max(0.0, stage_times(work, layout, how, layout.dp).slowest_s - mean_s)
    in_step = layout.ep > 1 or any(one.each_microbatch and one.route == AMONG_SHARDS for one in transfers)
    # Ranks that meet only once a step even out their long and short microbatches in part.
    return waiting_s * (job.microbatches(layout) if in_step else sqrt(job.microbatches(layout)))


def step_time(work: Workload, executor: Executor, layout: Layout, replays: bool = True) -> StepTime:
    """For a layout that can run; see `validity.problem`.

    Replaying a pipeline's chunks is the costly part. Without it, the time is a lower bound.
    """
    job, how = work.job, executor.layers(work.job, layout)
    microbatches, times = job.microbatches(layout), stage_times(work, layout, how)
    cost = times.cost
    handover, bubble = handover_s(work, layout, how, cost.compute), 0.0
    if layout.pp > 1:
        # The pipeline fills and drains at the other stages' pace. Traffic cannot be put off as a matmul can.
        slowest_s, others_s = times.slowest_s + handover, times.others_s + handover
        passes = pass_times(work, others_s, cost.compute * others_s / slowest_s)
        bubble = SCHEDULES[layout.schedule].idle(pipeline_of(job, layout), passes)
        if replays and layout.virtual_stages > 1:
            # A long chunk holds up its neighbours, even where their stages' totals are the same.
            bubble = max(bubble, _replayed_s(work, layout, how, handover) - microbatches * slowest_s)
    transfers = executor.transfers(job, layout)
    weights = weight_traffic(work, layout, transfers)
    uneven_s = _uneven_lengths_s(work, layout, how, transfers, times.slowest_s)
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
        stragglers=work.straggling * microbatches * times.computing_s + uneven_s,
        offload=microbatches * cost.offload + exposed_traffic_s(work, layout, weights.host, cost.compute),
    )
