"""1F1B: once the pipeline is full, each forward pass is followed by a backward pass."""

from collections.abc import Iterator

from shardwise.parallel.schedules.looped import alternating
from shardwise.parallel.schedules.schedule import Action, PassTimes, Pipeline, Schedule


class OneFOneB(Schedule):
    title = "1F1B"

    def idle(self, pipeline: Pipeline, passes: PassTimes) -> float:
        return (pipeline.stages - 1) * sum(passes)

    def held(self, pipeline: Pipeline, rank: int) -> float:
        return min(pipeline.microbatches, pipeline.stages - rank)

    def actions(self, pipeline: Pipeline, rank: int) -> Iterator[Action]:
        return alternating(pipeline, warm_up=pipeline.stages - 1 - rank)
