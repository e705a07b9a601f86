"""One estimated step laid out in time, for each pipeline stage.

The order is the schedule's own. The slowest stage's spans add up to the estimate's terms, kind by kind.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import mul
from typing import NamedTuple

from shardwise.estimator.stages import pipeline_as_run
from shardwise.estimator.time.layer_time import Cost
from shardwise.estimator.time.step_time import pass_times, stage_contents, stage_times
from shardwise.estimator.time.weight_traffic import exposed_traffic_s, weight_traffic
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.parallel.schedules import SCHEDULES
from shardwise.parallel.schedules.schedule import BACKWARD, FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT, Action
from shardwise.parallel.schedules.simulator import TimedAction, chunks_by_rank, timed_actions
from shardwise.planner.estimate import Estimate

MOST_PASSES = 20_000
# Beside the schedule's kinds of action, a stage can be in one of these phases.
FOLDED, IDLE, UPDATE = "folded", "idle", "update"
_BUBBLE = "bubble"
_LAST_KINDS = ("stragglers", "dp", "offload", "optimizer")  # in the order in which they end a step
_NEGLIGIBLE = 1e-13  # of the step; sums that differ only in their order leave such crumbs

Parts = dict[str, float]  # seconds, by the name of a field of `StepTime`


class TimeSpan(NamedTuple):
    kind: str  # a field of `StepTime`; traffic is the part that compute does not hide
    start_s: float
    end_s: float


class StagePhase(NamedTuple):
    """A pass of one microbatch through one chunk, or one of FOLDED, IDLE and UPDATE."""

    name: str
    spans: tuple[TimeSpan, ...]  # end to end
    microbatch: int | None = None  # from 0
    chunk: int = 0  # among the stage's own


class StepTimeline(NamedTuple):
    stages: tuple[tuple[StagePhase, ...], ...]  # each runs from 0 to the step's time
    slowest: int  # the stage that the estimate's terms describe
    folded: int  # the microbatches from the middle of a long step that one FOLDED phase adds up


class _Work(NamedTuple):
    """A phase that has a length, and no place yet."""

    name: str
    parts: Parts
    microbatch: int | None = None
    chunk: int = 0


def _shared_parts(work: Workload, result: Estimate) -> Parts:
    """What each microbatch adds on any stage: its sends, and the weights that are fetched for it."""
    job, layout, framework = work.job, result.layout, framework_named(result.framework)
    times = stage_times(work, layout, framework.layers(job, layout))
    weights = weight_traffic(work, layout, framework.transfers(job, layout))
    network, host = (one._replace(once=0.0, blocking_once=0.0) for one in (weights.network, weights.host))
    whole_step = {
        "pp": result.time.pp,
        "dp": exposed_traffic_s(work, layout, network, times.slowest_s),
        "offload": exposed_traffic_s(work, layout, host, times.cost.compute),
    }
    return {kind: seconds / result.microbatches for kind, seconds in whole_step.items()}


def _added(many: Iterable[Parts]) -> Parts:
    total: Counter[str] = Counter()
    for parts in many:
        total.update(parts)
    return dict(total)


def _scaled(parts: Parts, factor: float) -> Parts:
    return {kind: factor * seconds for kind, seconds in parts.items()}


def _chunk_parts(work: Workload, result: Estimate) -> dict[int, Parts]:
    """For one microbatch, by the chunk's place in the model."""
    layout = result.layout
    chunks, how = work.chunks(layout), framework_named(result.framework).layers(work.job, layout)
    costs, counts = stage_contents(work, layout, how, chunks)
    shared = _scaled(_shared_parts(work, result), 1 / layout.virtual_stages)
    found: dict[int, Parts] = {}
    for chunk, row in zip(chunks, counts, strict=True):
        cost = Cost(*(sum(map(mul, row, column)) for column in zip(*costs, strict=True)))
        found |= dict.fromkeys(chunk.ranks, _added([cost._asdict(), shared]))
    return found


def _by_action(work: Workload, parts: Parts) -> dict[str, Parts]:
    """Compute is shared out as the matmuls are, and traffic equally between the two directions."""
    forward_s, input_s, weight_s = pass_times(work, parts["compute"], parts["compute"])
    traffic = {kind: seconds / 2 for kind, seconds in parts.items() if kind not in ("compute", "recompute")}
    again = {"recompute": parts["recompute"]}
    return {
        FORWARD: {"compute": forward_s, **traffic},
        BACKWARD: {**again, "compute": input_s + weight_s, **traffic},
        INPUT_GRADIENT: {**again, "compute": input_s, **traffic},
        WEIGHT_GRADIENT: {"compute": weight_s},
    }


def _idle(seconds: float) -> _Work:
    return _Work(IDLE, {_BUBBLE: seconds})


def _with_waits(actions: Sequence[TimedAction], chunks: Sequence[dict[str, Parts]]) -> Iterator[_Work]:
    now = 0.0
    for kind, microbatch, chunk, start, end in actions:
        yield _idle(start - now)
        yield _Work(kind, chunks[chunk][kind], microbatch, chunk)
        now = end


def _unfolded(
    listed: list[_Work], middle_s: float, folded: list[_Work], first: int, count: int
) -> list[_Work]:
    """Puts the `count` folded microbatches in at that time. Those from `first` on are numbered after them."""
    now, at = 0.0, 0
    while at < len(listed) and now < middle_s:
        now, at = now + sum(listed[at].parts.values()), at + 1
    numbered = [
        one._replace(microbatch=one.microbatch + count) if one.microbatch and one.microbatch >= first else one
        for one in listed
    ]
    return [*numbered[:at], *folded, *numbered[at:]]


def _lasting(listed: list[_Work], seconds: float) -> list[_Work]:
    """The estimate's bubble comes from a formula, so the waits are trimmed or drawn out to match."""
    waiting_s = sum(one.parts[_BUBBLE] for one in listed if one.name == IDLE)
    free_s = seconds - sum(sum(one.parts.values()) for one in listed if one.name != IDLE)
    if waiting_s <= max(0.0, free_s):
        return [*listed, _idle(free_s - waiting_s)]
    return [_idle(one.parts[_BUBBLE] * free_s / waiting_s) if one.name == IDLE else one for one in listed]


def _placed(listed: Iterable[_Work], step_s: float) -> tuple[StagePhase, ...]:
    phases, now = [], 0.0
    for name, parts, microbatch, chunk in listed:
        spans = []
        for kind, seconds in parts.items():
            if seconds > _NEGLIGIBLE * step_s:
                spans.append(TimeSpan(kind, now, now + seconds))
            now += seconds
        if spans:
            phases.append(StagePhase(name, tuple(spans), microbatch, chunk))
    return tuple(phases)


def timeline(result: Estimate, most_passes: int = MOST_PASSES) -> StepTimeline:
    """Beyond `most_passes` over all stages, whole rounds are folded, down to two for each stage."""
    work, layout, microbatches = Workload(result.job), result.layout, result.microbatches
    shown = max(2 * layout.pp, most_passes // (2 * layout.pp * layout.virtual_stages))
    folded = max(0, microbatches - shown) // layout.pp * layout.pp
    pipeline = pipeline_as_run(work.job, layout)._replace(microbatches=microbatches - folded)

    chunks, places = _chunk_parts(work, result), chunks_by_rank(pipeline)
    by_action = [[_by_action(work, chunks[place]) for place in own] for own in places]
    totals = [_added(chunks[place] for place in own) for own in places]
    each_s = [sum(parts.values()) for parts in totals]
    slowest = each_s.index(max(each_s))
    terms = result.time._asdict()
    last = {kind: terms[kind] - microbatches * totals[slowest].get(kind, 0.0) for kind in _LAST_KINDS}

    def length(rank: int, action: Action) -> float:
        return sum(by_action[rank][action.chunk][action.kind].values())

    orders = [list(SCHEDULES[layout.schedule].actions(pipeline, rank)) for rank in range(layout.pp)]
    run = timed_actions(pipeline, orders, length)
    middle_s, stages = max(actions[-1].end for actions in run) / 2, []
    for rank, actions in enumerate(run):
        listed = list(_with_waits(actions, by_action[rank]))
        if folded:
            summed = _Work(FOLDED, _scaled(totals[rank], folded))
            behind = _idle(folded * (each_s[slowest] - each_s[rank]))
            listed = _unfolded(listed, middle_s, [summed, behind], pipeline.microbatches // 2, folded)
        listed = _lasting(listed, result.step_time_s - sum(last.values()))
        stages.append(_placed([*listed, _Work(UPDATE, last)], result.step_time_s))
    return StepTimeline(tuple(stages), slowest, folded)
