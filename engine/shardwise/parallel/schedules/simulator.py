"""A schedule run against a clock: each rank takes its actions in order, each as soon as its input exists."""

from functools import lru_cache
from typing import NamedTuple

from shardwise.parallel.schedules import SCHEDULES
from shardwise.parallel.schedules.schedule import (
    BACKWARD,
    FORWARD,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    Action,
    Passes,
    Pipeline,
)


class TimedAction(NamedTuple):
    kind: str
    microbatch: int
    chunk: int
    start: float
    end: float


class Timeline(NamedTuple):
    actions: tuple[tuple[TimedAction, ...], ...]  # for each rank, in the order run
    duration: float
    bubble: float  # the idle share of all ranks' time
    held: tuple[float, ...]  # for each rank, the most microbatches whose activations it keeps at once


def _most_chunks_held(actions: list[Action]) -> int:
    held = peak = 0
    for action in actions:
        if action.kind == FORWARD:
            held += 1
            peak = max(peak, held)
        elif action.kind != INPUT_GRADIENT:
            held -= 1
    return peak


def _run(
    pipeline: Pipeline, orders: list[list[Action]], lengths: dict[str, float]
) -> list[list[TimedAction]]:
    schedule, depth = SCHEDULES[pipeline.schedule], pipeline.stages * pipeline.chunks
    in_reverse = [schedule.runs_in_reverse(pipeline, one) for one in range(pipeline.microbatches)]
    ranks = [schedule.rank_of(place, pipeline.stages) for place in range(depth)]
    places = [[place for place in range(depth) if ranks[place] == rank] for rank in range(pipeline.stages)]
    # A microbatch is a chain: forward through every chunk of the model, then backward through them.
    links_done, ready_at = [0] * pipeline.microbatches, [0.0] * pipeline.microbatches

    def has_input(action: Action, rank: int) -> bool:
        place = places[-1 - rank if in_reverse[action.microbatch] else rank][action.chunk]
        return links_done[action.microbatch] == (place if action.kind == FORWARD else 2 * depth - 1 - place)

    done: list[list[TimedAction]] = [[] for _ in orders]
    woken = [0]
    while woken:
        rank = woken.pop()
        order, timed = orders[rank], done[rank]
        began = len(timed)
        now = timed[-1].end if timed else 0.0
        while (turn := len(timed)) < len(order):
            together = order[turn : turn + 1 + order[turn].paired]
            # A weight gradient needs only this rank's own, earlier input gradient.
            links = () if together[0].kind == WEIGHT_GRADIENT else together
            if not all(has_input(action, rank) for action in links):
                break
            for action in links:
                now = max(now, ready_at[action.microbatch])
            for action in together:
                start, now = now, now + lengths[action.kind]
                timed.append(TimedAction(action.kind, action.microbatch, action.chunk, start, now))
            for action in links:
                links_done[action.microbatch] += 1
                ready_at[action.microbatch] = now
        if len(timed) > began:
            woken += (rank - 1) % pipeline.stages, (rank + 1) % pipeline.stages
    if any(len(timed) < len(order) for timed, order in zip(done, orders, strict=True)):
        raise RuntimeError(f"the stages of {pipeline} wait for each other")
    return done


@lru_cache(maxsize=16)
def simulate(pipeline: Pipeline, passes: Passes | None = None) -> Timeline:
    """Without `passes`, each of a chunk's three passes takes one tick. Hops between ranks take no time."""
    if pipeline.schedule not in SCHEDULES or min(pipeline.stages, pipeline.microbatches, pipeline.chunks) < 1:
        raise ValueError(f"{pipeline} needs counts of 1 or more and a schedule of {', '.join(SCHEDULES)}")
    schedule, chunks = SCHEDULES[pipeline.schedule], pipeline.chunks
    if problem := schedule.problem(pipeline):
        raise ValueError(problem)
    passes = passes or Passes(chunks, chunks, chunks)
    lengths = {
        FORWARD: passes.forward / chunks,
        BACKWARD: (passes.input_gradient + passes.weight_gradient) / chunks,
        INPUT_GRADIENT: passes.input_gradient / chunks,
        WEIGHT_GRADIENT: passes.weight_gradient / chunks,
    }
    orders = [list(schedule.actions(pipeline, rank)) for rank in range(pipeline.stages)]
    done = _run(pipeline, orders, lengths)
    duration = max(timed[-1].end for timed in done)
    bubble = 1 - pipeline.microbatches * sum(passes) / duration
    held = tuple(_most_chunks_held(order) / chunks for order in orders)
    return Timeline(tuple(map(tuple, done)), duration, bubble, held)
