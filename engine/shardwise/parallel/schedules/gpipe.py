"""GPipe: every forward pass, then every backward pass. With several chunks it is a circular pipeline."""

from collections.abc import Iterator
from itertools import product

from shardwise.parallel.schedules.looped import idle_time
from shardwise.parallel.schedules.schedule import BACKWARD, FORWARD, Action, PassTimes, Pipeline, Schedule


class GPipe(Schedule):
    title = "GPipe"
    most_chunks = 0

    def idle(self, pipeline: Pipeline, passes: PassTimes) -> float:
        return idle_time(pipeline, passes)

    def held(self, pipeline: Pipeline, rank: int) -> float:
        return pipeline.microbatches

    def actions(self, pipeline: Pipeline, rank: int) -> Iterator[Action]:
        chunks, microbatches = range(pipeline.chunks), range(pipeline.microbatches)
        for chunk, microbatch in product(chunks, microbatches):
            yield Action(FORWARD, microbatch, chunk)
        for chunk, microbatch in product(reversed(chunks), microbatches):
            yield Action(BACKWARD, microbatch, chunk)
