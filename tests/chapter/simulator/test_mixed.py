"""FSDP and TP together: In[B_DP, D_TP] · W_in[D_DP, F_TP] · W_out[F_TP, D_DP].

A row of the mesh is a TP group, and a column is an FSDP group. Shards are listed row by row.
"""

import numpy as np
import pytest
from chapter.simulator.chips import bytes_each, clear_counts, flops_each, mesh
from chapter.simulator.engine import W_ICI, Engine
from chapter.simulator.layer import assert_same, backward, forward, on_each, problem, unsharded
from chapter.simulator.rings import all_gather, reduce_scatter, ring_share


def shard(array, chips, dp_axis):
    DP, TP = chips.shape
    return [piece for part in np.split(array, DP, dp_axis) for piece in np.split(part, TP, 1 - dp_axis)]


def over_tp(collective, chips, shards):
    TP = chips.shape[1]
    rows = [collective(group, shards[row * TP : (row + 1) * TP], axis=1) for row, group in enumerate(chips)]
    return [piece for row in rows for piece in row]


def over_dp(collective, chips, shards, axis):
    TP = chips.shape[1]
    columns = [collective(group, shards[column::TP], axis) for column, group in enumerate(chips.T)]
    return [piece for row in zip(*columns, strict=True) for piece in row]


@pytest.mark.parametrize(("DP", "TP"), [(1, 4), (4, 1), (2, 3), (6, 4)])
@pytest.mark.parametrize(("M_DP", "M_TP"), [(2, 1), (1, 2)])
def test_mixed(DP, TP, M_DP, M_TP):
    given, chips, engine = problem(), mesh(DP, TP), Engine(DP=DP, TP=TP, M_TP=M_TP)
    expected = unsharded(*given)
    x, d_out = shard(given.x, chips, dp_axis=0), shard(given.d_out, chips, dp_axis=0)
    w_in, w_out = shard(given.w_in, chips, dp_axis=0), shard(given.w_out, chips, dp_axis=1)

    def gathered_weights():
        return over_dp(all_gather, chips, w_in, axis=0), over_dp(all_gather, chips, w_out, axis=1)

    x = over_tp(all_gather, chips, x)
    out, hidden = on_each(forward, chips.flat, x, *gathered_weights())
    out = over_tp(reduce_scatter, chips, out)

    assert_same(out, shard(expected.out, chips, dp_axis=0))
    assert flops_each(chips) == engine.flops("mixed.math_time")
    assert bytes_each(*chips.T) == engine.bytes("mixed.fsdp_time", M_DP * W_ICI, ring_share(DP))
    assert bytes_each(*chips) == engine.bytes("mixed.tp_time", M_TP * W_ICI, ring_share(TP))
    clear_counts(chips)

    d_out = over_tp(all_gather, chips, d_out)
    d_x, d_w_in, d_w_out = on_each(backward, chips.flat, x, *gathered_weights(), hidden, d_out)
    d_w_out = over_dp(reduce_scatter, chips, d_w_out, axis=1)
    d_w_in = over_dp(reduce_scatter, chips, d_w_in, axis=0)
    d_x = over_tp(reduce_scatter, chips, d_x)

    assert_same(d_x, shard(expected.d_x, chips, dp_axis=0))
    assert_same(d_w_in, shard(expected.d_w_in, chips, dp_axis=0))
    assert_same(d_w_out, shard(expected.d_w_out, chips, dp_axis=1))
    assert flops_each(chips) == engine.flops("mixed.math_time", 2)
    assert bytes_each(*chips.T) == engine.bytes("mixed.fsdp_time", M_DP * W_ICI, 2 * ring_share(DP))
    assert bytes_each(*chips) == engine.bytes("mixed.tp_time", M_TP * W_ICI, ring_share(TP))
