"""ZB-H1: 1F1B with the backward pass split, so that weight gradients fill the waits at a step's end."""

from collections.abc import Iterator

from shardwise.parallel.schedules.looped import alternating
from shardwise.parallel.schedules.schedule import Action, PassTimes, Pipeline, Schedule


def idle_slots(stages: float, microbatches: float) -> float:
    """The passes that a rank sits out when all three are equal. Too few microbatches leave waits unfilled."""
    return stages - 1 + (stages - microbatches) if microbatches < stages else stages - 1


class ZeroBubble(Schedule):
    title = "ZB-H1"

    def idle(self, pipeline: Pipeline, passes: PassTimes) -> float:
        shortest = min(passes)
        excess = passes.forward + passes.input_gradient - 2 * shortest
        return idle_slots(pipeline.stages, pipeline.microbatches) * shortest + (pipeline.stages - 1) * excess

    def held(self, pipeline: Pipeline, rank: int) -> float:
        return min(pipeline.microbatches, pipeline.stages)

    def actions(self, pipeline: Pipeline, rank: int) -> Iterator[Action]:
        # A later rank puts off more weight gradients, and so holds as much as the first rank does.
        return alternating(pipeline, warm_up=pipeline.stages - 1 - rank, weight_delay=rank)
