"""FSDP: In[B_DP, D] · W_in[D_DP, F] · W_out[F, D_DP]. Gathered weights are dropped after each use."""

import numpy as np
import pytest
from chapter.simulator.chips import bytes_each, clear_counts, flops_each, mesh
from chapter.simulator.engine import W_ICI, C, Engine
from chapter.simulator.layer import B, assert_same, backward, forward, on_each, problem, unsharded
from chapter.simulator.rings import all_gather, reduce_scatter, ring_share


def sharded_weights(given, DP):
    return np.split(given.w_in, DP, axis=0), np.split(given.w_out, DP, axis=1)


def gathered(chips, w_in, w_out):
    return all_gather(chips, w_in, axis=0), all_gather(chips, w_out, axis=1)


@pytest.mark.parametrize("DP", [1, 2, 3, 12])
def test_fsdp(DP):
    given, chips, engine = problem(), mesh(DP), Engine(DP=DP)
    expected = unsharded(*given)
    x, d_out = np.split(given.x, DP), np.split(given.d_out, DP)
    weights = sharded_weights(given, DP)

    out, hidden = on_each(forward, chips, x, *gathered(chips, *weights))

    assert_same(np.vstack(out), expected.out)
    assert flops_each(chips) == engine.flops("fsdp.math_time")
    assert bytes_each(chips) == engine.bytes("fsdp.comms_time", W_ICI, ring_share(DP))
    clear_counts(chips)

    d_x, d_w_in, d_w_out = on_each(backward, chips, x, *gathered(chips, *weights), hidden, d_out)
    d_w_out = reduce_scatter(chips, d_w_out, axis=1)
    d_w_in = reduce_scatter(chips, d_w_in, axis=0)

    assert_same(np.vstack(d_x), expected.d_x)
    assert_same(np.vstack(d_w_in), expected.d_w_in)
    assert_same(np.hstack(d_w_out), expected.d_w_out)
    # Twice the forward pass on both clocks, so the two passes have one floor, which is also DP's.
    assert flops_each(chips) == engine.flops("fsdp.math_time", 2)
    assert bytes_each(chips) == engine.bytes("fsdp.comms_time", W_ICI, 2 * ring_share(DP))


@pytest.mark.parametrize("microbatches", [1, 2, 6])
def test_each_microbatch_gathers_again_and_so_raises_the_smallest_batch(microbatches):
    given, chips = problem(), mesh(4)
    weights = sharded_weights(given, 4)
    for x in np.split(given.x, microbatches):
        on_each(forward, chips, np.split(x, 4), *gathered(chips, *weights))

    math_seconds_per_token = flops_each(chips) / C / B
    comms_seconds = bytes_each(chips) / ring_share(4) / W_ICI
    values = Engine(DP=4, microbatches=microbatches).values
    assert comms_seconds / math_seconds_per_token == pytest.approx(values["pipeline.zero3_batch"])
