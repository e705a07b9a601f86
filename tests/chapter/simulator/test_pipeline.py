"""A pipeline: each stage holds L/PP layers, and microbatches go forward through all, then back."""

import numpy as np
import pytest
from chapter.simulator.chips import Chip, clear_counts, flops_each, mesh
from chapter.simulator.engine import W_DCN, Engine
from chapter.simulator.layer import assert_same, backward, forward, problem

L = 6


class Stage:
    """`clock` is when the stage is next free, in FLOPs. A hop overlaps compute, so it takes no time."""

    def __init__(self, chip, layers):
        self.chip, self.layers = chip, layers
        self.kept = {}
        self.gradients = [[0, 0] for _ in layers]
        self.clock = 0

    def forward(self, microbatch, x):
        for at, weights in enumerate(self.layers):
            out, hidden = forward(self.chip, x, *weights)
            self.kept[microbatch, at], x = (x, hidden), out
        return x

    def backward(self, microbatch, d_out):
        for at in reversed(range(len(self.layers))):
            x, hidden = self.kept.pop((microbatch, at))
            d_out, d_w_in, d_w_out = backward(self.chip, x, *self.layers[at], hidden, d_out)
            self.gradients[at][0] += d_w_in
            self.gradients[at][1] += d_w_out
        return d_out


def flow(stages, step, batch, microbatches):
    """A stage starts on a microbatch once it is free and the stage before it has finished that one."""
    results = []
    for microbatch, rows in enumerate(np.split(batch, microbatches)):
        ready = 0
        for stage, following in zip(stages, [*stages[1:], stages[-1]], strict=True):
            before = stage.chip.flops
            rows = stage.chip.send(step(stage, microbatch, rows), following.chip)
            ready = stage.clock = max(ready, stage.clock) + stage.chip.flops - before
        results.append(rows)
    return np.vstack(results)


@pytest.mark.parametrize(("PP", "microbatches"), [(1, 4), (2, 1), (3, 8), (6, 4)])
def test_pipeline(PP, microbatches):
    x, _, _, d_out = problem()
    layers = [(given.w_in / 2, given.w_out / 2) for given in map(problem, range(1, L + 1))]
    whole, chips = Stage(Chip(), layers), mesh(PP)
    stages = [Stage(chip, layers[at * L // PP : (at + 1) * L // PP]) for at, chip in enumerate(chips)]
    engine = Engine(L=L, PP=PP, microbatches=microbatches)
    hops = [engine.bytes("pipeline.comms_time", W_DCN, microbatches)] * (PP - 1)

    assert_same(flow(stages, Stage.forward, x, microbatches), whole.forward(0, x))
    assert flops_each(chips) == engine.flops("pipeline.math_time", microbatches)
    assert [chip.sent.total() for chip in chips] == [*hops, 0]
    busy = flops_each(chips)
    clear_counts(chips)

    assert_same(flow(stages[::-1], Stage.backward, d_out, microbatches), whole.backward(0, d_out))
    assert flops_each(chips) == engine.flops("pipeline.math_time", 2 * microbatches)
    assert [chip.sent.total() for chip in chips] == [0, *hops]
    for actual, expected in zip(
        [d for stage in stages for d in stage.gradients], whole.gradients, strict=True
    ):
        assert_same(actual[0], expected[0])
        assert_same(actual[1], expected[1])

    busy += flops_each(chips)
    assert 1 - busy / stages[0].clock == pytest.approx(engine.values["pipeline.bubble"])
