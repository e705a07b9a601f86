"""Tensor parallelism: In[B, D_TP] · W_in[D, F_TP] · W_out[F_TP, D]. The gathered input is kept."""

import numpy as np
import pytest
from chapter.simulator.chips import bytes_each, clear_counts, flops_each, mesh
from chapter.simulator.engine import W_ICI, Engine
from chapter.simulator.layer import assert_same, backward, forward, on_each, problem, unsharded
from chapter.simulator.rings import all_gather, reduce_scatter, ring_share


@pytest.mark.parametrize("TP", [1, 2, 3, 12])
def test_tp(TP):
    given, chips, engine = problem(), mesh(TP), Engine(TP=TP)
    expected = unsharded(*given)
    x, d_out = np.split(given.x, TP, axis=1), np.split(given.d_out, TP, axis=1)
    w_in, w_out = np.split(given.w_in, TP, axis=1), np.split(given.w_out, TP, axis=0)

    x = all_gather(chips, x, axis=1)
    out, hidden = on_each(forward, chips, x, w_in, w_out)
    out = reduce_scatter(chips, out, axis=1)

    assert_same(np.hstack(out), expected.out)
    assert flops_each(chips) == engine.flops("tp.math_time")
    assert bytes_each(chips) == engine.bytes("tp.comms_time", W_ICI, ring_share(TP))
    clear_counts(chips)

    d_out = all_gather(chips, d_out, axis=1)
    d_x, d_w_in, d_w_out = on_each(backward, chips, x, w_in, w_out, hidden, d_out)
    d_x = reduce_scatter(chips, d_x, axis=1)

    assert_same(np.hstack(d_x), expected.d_x)
    assert_same(np.hstack(d_w_in), expected.d_w_in)
    assert_same(np.vstack(d_w_out), expected.d_w_out)
    # Twice the FLOPs for the same bytes, so the forward pass sets the limit.
    assert flops_each(chips) == engine.flops("tp.math_time", 2)
    assert bytes_each(chips) == engine.bytes("tp.comms_time", W_ICI, ring_share(TP))
