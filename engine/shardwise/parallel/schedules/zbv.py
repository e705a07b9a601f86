"""ZB-V: two chunks a rank in a V, with every backward pass split. The order is ScheduleZBVZeroBubble's."""

from collections.abc import Iterator

from shardwise.parallel.schedules.schedule import (
    FORWARD,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    Action,
    PassTimes,
    Pipeline,
    VSchedule,
)

# A pass and its chunk: 0 on the way down the ranks, and 1 on the way back.
_F0, _I0, _W0 = (FORWARD, 0), (INPUT_GRADIENT, 0), (WEIGHT_GRADIENT, 0)
_F1, _I1, _W1 = (FORWARD, 1), (INPUT_GRADIENT, 1), (WEIGHT_GRADIENT, 1)


class ZBV(VSchedule):
    title = "ZB-V"

    def idle(self, pipeline: Pipeline, passes: PassTimes) -> float:
        """The longest of the paths through the order. With equal passes only the first wait is left.

        It is exact, except with more than P microbatches and fewer than 2P − 1, where it is close.
        """
        F, X, W = passes.forward / 2, passes.input_gradient / 2, passes.weight_gradient / 2
        hops, spare = pipeline.stages - 1, pipeline.microbatches - pipeline.stages
        if spare <= 0 or not hops:
            filled = min(2 * F, F + X, 3 * X + W, 2 * X + 2 * W) if hops else 0.0
            return 2 * hops * (F + X) - (pipeline.microbatches - 1) * filled
        return max(
            hops * X,
            2 * hops * X - 2 * min(spare, hops) * W,
            max(F, X) + (hops - 1) * W,
            hops * (2 * F - X) + max(X - F, -W),
            2 * hops * (F - W) - W,
        )

    def held(self, pipeline: Pipeline, rank: int) -> float:
        microbatches = pipeline.microbatches
        return (min(microbatches, 2 * pipeline.stages - 1 - rank) + min(microbatches, rank + 1)) / 2

    def actions(self, pipeline: Pipeline, rank: int) -> Iterator[Action]:
        # Too few microbatches run in the order of a full pipeline, with the missing ones left out.
        planned = max(pipeline.microbatches, 2 * pipeline.stages - 1)
        to_turn = pipeline.stages - rank  # the ranks from this one to the V's point
        order = [
            *[_F0] * (2 * to_turn - 1),
            *[_F1, _F0] * rank,
            *[_F1, _I1, _W1] * to_turn,
            *[_F0, _I0, _W0, _F1, _I1, _W1] * (planned - pipeline.stages),
            *[_I0, _I1] * rank,
            *[_I0, _W0] * to_turn,
            *[_W1] * rank,
            *[_W0] * rank,
        ]
        done = dict.fromkeys(order, 0)
        for kind, chunk in order:
            if done[kind, chunk] < pipeline.microbatches:
                yield Action(kind, done[kind, chunk], chunk)
            done[kind, chunk] += 1
