"""Interleaved 1F1B: a rank holds several short chunks, so the pipeline fills and drains sooner."""

from collections.abc import Iterator

from shardwise.parallel.schedules.looped import alternating, idle_time, longest_round
from shardwise.parallel.schedules.schedule import Action, PassTimes, Pipeline, Schedule


def _warm_up(pipeline: Pipeline, rank: int) -> int:
    """Pairs need one more, or the last rank's backward pass would wait for the forward pass beside it."""
    rounds = (pipeline.chunks - 1) * longest_round(pipeline)
    return 2 * (pipeline.stages - 1 - rank) + rounds + pipeline.paired


class Interleaved(Schedule):
    title = "Interleaved 1F1B"
    fewest_chunks, most_chunks = 2, 0

    def idle(self, pipeline: Pipeline, passes: PassTimes) -> float:
        return idle_time(pipeline, passes)

    def held(self, pipeline: Pipeline, rank: int) -> float:
        return min(pipeline.microbatches, (_warm_up(pipeline, rank) + 1) / pipeline.chunks)

    def actions(self, pipeline: Pipeline, rank: int) -> Iterator[Action]:
        return alternating(pipeline, _warm_up(pipeline, rank))
