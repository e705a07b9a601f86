"""A schedule run against a clock: each rank takes its actions in order, each as soon as its input exists."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from shardwise.parallel.schedules import SCHEDULES
from shardwise.parallel.schedules.schedule import (
    BACKWARD,
    FORWARD,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    Action,
    PassTimes,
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


@lru_cache(maxsize=64)
def chunks_by_rank(pipeline: Pipeline) -> list[list[int]]:
    """Each rank's chunks, by their places in the whole model."""
    held: list[list[int]] = [[] for _ in range(pipeline.stages)]
    for place in range(pipeline.stages * pipeline.chunks):
        held[SCHEDULES[pipeline.schedule].rank_of(place, pipeline.stages)].append(place)
    return held


def in_order(pipeline: Pipeline, orders: list[list[Action]]) -> Iterator[tuple[int, list[Action]]]:
    """Each rank's actions, alone or in their pairs, and every one after those that it waits for."""
    schedule, places = SCHEDULES[pipeline.schedule], chunks_by_rank(pipeline)
    in_reverse = [schedule.runs_in_reverse(pipeline, one) for one in range(pipeline.microbatches)]
    # A microbatch is a chain: forward through every chunk of the model, then backward through them.
    links_done, last_link = [0] * pipeline.microbatches, 2 * pipeline.stages * pipeline.chunks - 1

    def has_input(action: Action, rank: int) -> bool:
        kind, microbatch, chunk, _ = action
        place = places[-1 - rank if in_reverse[microbatch] else rank][chunk]
        # A weight gradient needs only this rank's own, earlier input gradient.
        return kind == WEIGHT_GRADIENT or links_done[microbatch] == (
            place if kind == FORWARD else last_link - place
        )

    done, woken = [0] * pipeline.stages, [0]
    while woken:
        rank = woken.pop()
        order, turn = orders[rank], done[rank]
        while turn < len(order) and has_input(order[turn], rank):
            together = order[turn : turn + 1 + order[turn].paired]
            if len(together) > 1 and not has_input(together[1], rank):
                break
            for action in together:
                links_done[action.microbatch] += action.kind != WEIGHT_GRADIENT
            yield rank, together
            turn += len(together)
        if turn > done[rank]:
            done[rank] = turn
            woken += (rank - 1) % pipeline.stages, (rank + 1) % pipeline.stages
    if done != list(map(len, orders)):
        raise RuntimeError(f"the stages of {pipeline} wait for each other")


def timed_actions(
    pipeline: Pipeline, orders: list[list[Action]], length: Callable[[int, Action], float]
) -> list[list[TimedAction]]:
    """Each rank's actions, given how long a rank takes for one."""
    done: list[list[TimedAction]] = [[] for _ in orders]
    ready_at = [0.0] * pipeline.microbatches
    for rank, together in in_order(pipeline, orders):
        timed, links = done[rank], [one.microbatch for one in together if one.kind != WEIGHT_GRADIENT]
        now = max([timed[-1].end if timed else 0.0, *(ready_at[microbatch] for microbatch in links)])
        for action in together:
            start, now = now, now + length(rank, action)
            timed.append(TimedAction(action.kind, action.microbatch, action.chunk, start, now))
        for microbatch in links:
            ready_at[microbatch] = now
    return done


@lru_cache(maxsize=16)
def simulate(pipeline: Pipeline, passes: PassTimes | None = None) -> Timeline:
    """Without `passes`, each of a chunk's three passes takes one tick. Hops between ranks take no time."""
    if pipeline.schedule not in SCHEDULES or min(pipeline.stages, pipeline.microbatches, pipeline.chunks) < 1:
        raise ValueError(f"{pipeline} needs counts of 1 or more and a schedule of {', '.join(SCHEDULES)}")
    schedule, chunks = SCHEDULES[pipeline.schedule], pipeline.chunks
    if problem := schedule.problem(pipeline):
        raise ValueError(problem)
    passes = passes or PassTimes(chunks, chunks, chunks)
    lengths = {
        FORWARD: passes.forward / chunks,
        BACKWARD: (passes.input_gradient + passes.weight_gradient) / chunks,
        INPUT_GRADIENT: passes.input_gradient / chunks,
        WEIGHT_GRADIENT: passes.weight_gradient / chunks,
    }
    orders = [list(schedule.actions(pipeline, rank)) for rank in range(pipeline.stages)]
    done = timed_actions(pipeline, orders, lambda _, action: lengths[action.kind])
    duration = max(timed[-1].end for timed in done)
    bubble = 1 - pipeline.microbatches * sum(passes) / duration
    held = tuple(_most_chunks_held(order) / chunks for order in orders)
    return Timeline(tuple(map(tuple, done)), duration, bubble, held)
