"""The length of a step whose chunks take different times, found by running the schedule's own order."""

from collections.abc import Sequence
from functools import lru_cache

from shardwise.parallel.schedules import SCHEDULES
from shardwise.parallel.schedules.schedule import (
    BACKWARD,
    FORWARD,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    PassTimes,
    Pipeline,
)
from shardwise.parallel.schedules.simulator import chunks_by_rank, in_order

# A replay keeps a clock for each rank and each microbatch. A task brings two clocks to the later of them,
# and adds a length. The lengths are listed by chunk and then by kind, and the last of all is 0.
_Task = tuple[int, int, int]
_KINDS = {FORWARD: 0, INPUT_GRADIENT: 1, WEIGHT_GRADIENT: 2, BACKWARD: 3}
_NO_TIME = -1
_SETTLED_ROUNDS = 3  # of as many microbatches as stages


@lru_cache(maxsize=64)
def _tasks(pipeline: Pipeline) -> list[_Task]:
    schedule, places = SCHEDULES[pipeline.schedule], chunks_by_rank(pipeline)
    orders = [list(schedule.actions(pipeline, rank)) for rank in range(pipeline.stages)]
    tasks: list[_Task] = []
    stages, kinds = pipeline.stages, len(_KINDS)
    for rank, together in in_order(pipeline, orders):
        for kind, microbatch, chunk, _ in together:
            clock = rank if kind == WEIGHT_GRADIENT else stages + microbatch
            tasks.append((rank, clock, kinds * places[rank][chunk] + _KINDS[kind]))
        if len(together) > 1:
            # A pair waits for both its inputs, and holds back the first result until the second is done.
            first, second = tasks[-2:]
            tasks[-2:] = (rank, second[1], _NO_TIME), first, second, (rank, first[1], _NO_TIME)
    return tasks


def replay(pipeline: Pipeline, chunks: Sequence[PassTimes]) -> float:
    """`chunks` has each chunk's own passes, in the model's order. Hops take no time."""
    lengths = [time for one in chunks for time in (*one, one.input_gradient + one.weight_gradient)] + [0.0]
    clocks = [0.0] * (pipeline.stages + pipeline.microbatches)
    for rank, microbatch, length in _tasks(pipeline):
        free, ready = clocks[rank], clocks[microbatch]
        clocks[rank] = clocks[microbatch] = (free if free > ready else ready) + lengths[length]
    return max(clocks)


@lru_cache(maxsize=256)
def duration(pipeline: Pipeline, chunks: tuple[PassTimes, ...]) -> float:
    """As `replay`, but a long step is not run whole: once the pipeline is full, each round adds the same."""
    stages, microbatches = pipeline.stages, pipeline.microbatches
    skipped = microbatches // stages - _SETTLED_ROUNDS - 1
    if skipped <= _SETTLED_ROUNDS:
        return replay(pipeline, chunks)
    longer = microbatches - skipped * stages
    before, after = (replay(pipeline._replace(microbatches=one), chunks) for one in (longer - stages, longer))
    return after + skipped * (after - before)
