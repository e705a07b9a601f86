"""DualPipe: half of the microbatches enter at each end, so a rank holds the weights of two stages.

It is two DualPipeV pipelines that mirror each other. Where a microbatch would turn at the point of the V, it
goes on into the other half. No framework here runs it, so the planner does not offer it.
"""

from collections.abc import Iterator

from shardwise.parallel.schedules.dualpipev import DualPipeV
from shardwise.parallel.schedules.schedule import Action, PassTimes, Pipeline, Schedule


def _half(pipeline: Pipeline) -> Pipeline:
    return Pipeline("dualpipev", pipeline.stages // 2, pipeline.microbatches // 2, chunks=2)


class DualPipe(Schedule):
    title = "DualPipe"

    def runs_in_reverse(self, pipeline: Pipeline, microbatch: int) -> bool:
        return microbatch >= pipeline.microbatches // 2

    def problem(self, pipeline: Pipeline) -> str | None:
        stages, microbatches = pipeline.stages, pipeline.microbatches
        if stages % 2:
            return f"DualPipe needs an even number of stages, not {stages:,}"
        if microbatches % 2 or microbatches < 2 * stages:
            return (
                f"DualPipe needs an even number of microbatches, {2 * stages:,} or more, not {microbatches:,}"
            )
        return super().problem(pipeline)

    def idle(self, pipeline: Pipeline, passes: PassTimes) -> float:
        """With equal passes this is DeepSeek's (P/2 − 1)(F&B + B − 3W)."""
        return DualPipeV().idle(_half(pipeline), PassTimes(*(2 * time for time in passes)))

    def held(self, pipeline: Pipeline, rank: int) -> float:
        return pipeline.stages + 1

    def actions(self, pipeline: Pipeline, rank: int) -> Iterator[Action]:
        half = _half(pipeline)
        in_far_half = rank >= half.stages
        for action in DualPipeV().actions(half, pipeline.stages - 1 - rank if in_far_half else rank):
            # The V's second chunk becomes the microbatches that entered at the other end.
            in_reverse = bool(action.chunk) != in_far_half
            first = half.microbatches if in_reverse else 0
            yield action._replace(microbatch=first + action.microbatch, chunk=0)
