"""ZB-H1: 1F1B with the backward pass split, so that weight gradients fill the waits at a step's end."""

from collections.abc import Iterator

from shardwise.parallel.schedules.looped import alternating
from shardwise.parallel.schedules.schedule import Action, Passes, Pipeline, Schedule


class ZeroBubble(Schedule):
    title = "ZB-H1"

    def idle(self, pipeline: Pipeline, passes: Passes) -> float:
        # Each microbatch in flight after the first fills one wait by the shortest of its passes.
        filled = min(pipeline.microbatches, pipeline.stages) - 1
        return (pipeline.stages - 1) * (passes.forward + passes.input_gradient) - filled * min(passes)

    def held(self, pipeline: Pipeline, rank: int) -> float:
        return min(pipeline.microbatches, pipeline.stages)

    def actions(self, pipeline: Pipeline, rank: int) -> Iterator[Action]:
        # A later rank puts off more weight gradients, and so holds as much as the first rank does.
        return alternating(pipeline, warm_up=pipeline.stages - 1 - rank, weight_delay=rank)
