"""DualPipeV: a V in which one chunk's forward pass is paired with the other's backward pass.

The order is that of PyTorch's ScheduleDualPipeV. A pair takes as long as its two passes together: what
pairing gains is that each pass can hide the other's traffic, which is not a matter for the schedule.
"""

from collections import deque
from collections.abc import Iterator

from shardwise.parallel.schedules.schedule import (
    BACKWARD,
    FORWARD,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    Action,
    PassTimes,
    Pipeline,
    VSchedule,
)

# Actions without their microbatches. Chunk 0 is on the way down the ranks, and chunk 1 on the way back.
_F0, _B0, _I0 = (Action(kind, 0, chunk=0) for kind in (FORWARD, BACKWARD, INPUT_GRADIENT))
_F1, _B1, _I1 = (Action(kind, 0, chunk=1) for kind in (FORWARD, BACKWARD, INPUT_GRADIENT))
_F0_B1, _F1_B0 = (_F0._replace(paired=True), _B1), (_F1._replace(paired=True), _B0)
_W = Action(WEIGHT_GRADIENT, 0)  # the one that has waited longest


def _order(pipeline: Pipeline, rank: int) -> list[Action]:
    later = pipeline.stages - 1 - rank
    steady = [*_F0_B1, *_F1_B0] * (pipeline.microbatches - 2 * pipeline.stages + rank + 1)
    if not later:
        steady[0] = _F0  # unpaired, so that the rank before gets its input sooner
    # Of the backward passes that drain the pipeline, the second half is split.
    drain = ([_B1, _B0] * (rank + 1))[: rank + 1] + ([_I1, _I0] * (rank + 1))[rank + 1 :]
    return [
        *[_F0] * (2 * later),
        *[_F0, _F1] * (rank + 1),
        *[_I1, _W, _F1] * later,
        *steady,
        *[_B1, *_F1_B0] * later,
        *drain,
        *[_W, _I0] * later,
        *[_W] * (rank + 1),
    ]


class DualPipeV(VSchedule):
    title = "DualPipeV"

    def problem(self, pipeline: Pipeline) -> str | None:
        if pipeline.microbatches < 2 * pipeline.stages:
            return (
                f"DualPipeV needs two microbatches for each stage, so {2 * pipeline.stages:,}, "
                f"not {pipeline.microbatches:,}"
            )
        return super().problem(pipeline)

    def idle(self, pipeline: Pipeline, passes: PassTimes) -> float:
        """With equal passes this is DeepSeek's (P − 1)(F&B + B − 3W), in one chunk's times."""
        F, X, W = passes.forward / 2, passes.input_gradient / 2, passes.weight_gradient / 2
        hops = pipeline.stages - 1
        return max(2 * hops * F, hops * (F + X) - F) + hops * max(0.0, X - W)

    def held(self, pipeline: Pipeline, rank: int) -> float:
        return pipeline.stages + 0.5

    def actions(self, pipeline: Pipeline, rank: int) -> Iterator[Action]:
        forwards, backwards = [0, 0], [0, 0]
        waiting: deque[Action] = deque()
        for planned in _order(pipeline, rank):
            if planned.kind == WEIGHT_GRADIENT:
                yield waiting.popleft()._replace(kind=WEIGHT_GRADIENT)
                continue
            done = forwards if planned.kind == FORWARD else backwards
            action = planned._replace(microbatch=done[planned.chunk])
            done[planned.chunk] += 1
            if action.kind == INPUT_GRADIENT:
                waiting.append(action)
            yield action
