"""ZB-H1 over several chunks a rank, as in PyTorch's ScheduleInterleavedZeroBubble."""

from collections.abc import Iterator

from shardwise.parallel.schedules.looped import alternating, idle_slots, longest_round
from shardwise.parallel.schedules.schedule import Action, PassTimes, Pipeline, Schedule


def _warm_up(pipeline: Pipeline, rank: int) -> int:
    return pipeline.stages - 1 - rank + (pipeline.chunks - 1) * longest_round(pipeline)


class InterleavedZeroBubble(Schedule):
    title = "Interleaved zero-bubble"
    fewest_chunks, most_chunks = 2, 0

    def idle(self, pipeline: Pipeline, passes: PassTimes) -> float:
        """Exact unless microbatches are fewer than stages and the weight gradient outlasts the input's."""
        stages, microbatches, chunks = pipeline.stages, pipeline.microbatches, pipeline.chunks
        forward = idle_slots(stages, microbatches, chunks) * passes.forward
        backward = (stages - 1) * passes.input_gradient
        if microbatches < stages:
            # Before each further chunk a rank waits for the microbatches, less the weight gradients in hand.
            wait = (stages - microbatches) * passes.input_gradient - microbatches * passes.weight_gradient
            backward += (chunks - 1) * max(0.0, wait)
        filled = (min(microbatches, stages) - 1) * min(passes)
        return (forward + backward - filled) / chunks

    def held(self, pipeline: Pipeline, rank: int) -> float:
        return min(pipeline.microbatches, (_warm_up(pipeline, rank) + 1 + rank) / pipeline.chunks)

    def actions(self, pipeline: Pipeline, rank: int) -> Iterator[Action]:
        return alternating(pipeline, _warm_up(pipeline, rank), weight_delay=rank)
