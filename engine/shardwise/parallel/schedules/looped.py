"""What the schedules share in which a microbatch loops over the ranks, once for each chunk."""

from collections.abc import Iterator

from shardwise.parallel.schedules.schedule import (
    BACKWARD,
    FORWARD,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    Action,
    PassTimes,
    Pipeline,
)


def idle_slots(stages: float, microbatches: float, chunks: float) -> float:
    """The slots that a rank sits out in each direction, a slot being one chunk's pass.

    Filling the pipeline takes one for each other stage. With fewer microbatches than stages, a rank also
    waits for them to come round again before each further chunk.
    """
    if microbatches < stages and chunks > 1:
        return stages - 1 + (chunks - 1) * (stages - microbatches)
    return stages - 1


def idle_time(pipeline: Pipeline, passes: PassTimes) -> float:
    """Where a backward pass is never split, so that nothing fills the slots."""
    return idle_slots(pipeline.stages, pipeline.microbatches, pipeline.chunks) * sum(passes) / pipeline.chunks


def longest_round(pipeline: Pipeline) -> int:
    """A round is the microbatches that take each chunk together. None is shorter than the pipeline."""
    return -(-pipeline.microbatches // (pipeline.microbatches // pipeline.stages or 1))


def _turns(pipeline: Pipeline) -> list[tuple[int, int]]:
    """Each forward pass's microbatch and chunk. Rounds differ by at most one microbatch."""
    total = pipeline.microbatches
    count = total // pipeline.stages or 1
    rounds = [range(total * i // count, total * (i + 1) // count) for i in range(count)]
    return [(one, chunk) for group in rounds for chunk in range(pipeline.chunks) for one in group]


def alternating(pipeline: Pipeline, warm_up: int, weight_delay: int | None = None) -> Iterator[Action]:
    """`warm_up` forward passes, and then one forward and one backward in turn.

    With a `weight_delay` the backward pass is split, and each weight gradient is put off by that many turns.
    """
    turns = _turns(pipeline)
    backward = [(microbatch, pipeline.chunks - 1 - chunk) for microbatch, chunk in turns]
    for microbatch, chunk in turns[:warm_up]:
        yield Action(FORWARD, microbatch, chunk)
    for turn in range(len(turns) + (weight_delay or 0)):
        if turn + warm_up < len(turns):
            yield Action(FORWARD, *turns[turn + warm_up], pipeline.paired)
        if turn < len(turns):
            yield Action(BACKWARD if weight_delay is None else INPUT_GRADIENT, *backward[turn])
        if weight_delay is not None and turn >= weight_delay:
            yield Action(WEIGHT_GRADIENT, *backward[turn - weight_delay])
