"""Data parallelism: In[B_DP, D] · W_in[D, F] · W_out[F, D]."""

import numpy as np
import pytest
from chapter.simulator.chips import bytes_each, clear_counts, flops_each, mesh
from chapter.simulator.engine import W_ICI, Engine
from chapter.simulator.layer import assert_same, backward, forward, on_each, problem, unsharded
from chapter.simulator.rings import all_reduce, ring_share


@pytest.mark.parametrize("DP", [1, 2, 3, 12])
def test_dp(DP):
    given, chips, engine = problem(), mesh(DP), Engine(DP=DP)
    expected = unsharded(*given)
    x, d_out = np.split(given.x, DP), np.split(given.d_out, DP)
    w_in, w_out = [given.w_in] * DP, [given.w_out] * DP

    out, hidden = on_each(forward, chips, x, w_in, w_out)

    assert_same(np.vstack(out), expected.out)
    assert bytes_each(chips) == 0
    clear_counts(chips)

    d_x, d_w_in, d_w_out = on_each(backward, chips, x, w_in, w_out, hidden, d_out)
    d_w_out = all_reduce(chips, d_w_out)
    d_w_in = all_reduce(chips, d_w_in)

    assert_same(np.vstack(d_x), expected.d_x)
    assert_same(d_w_in, [expected.d_w_in] * DP)
    assert_same(d_w_out, [expected.d_w_out] * DP)
    assert flops_each(chips) == engine.flops("dp.math_time")
    assert bytes_each(chips) == engine.bytes("dp.comms_time", W_ICI, ring_share(DP))
