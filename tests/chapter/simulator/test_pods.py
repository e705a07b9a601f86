"""A group over several pods or nodes: reduce inside each, then between them, a slice for each chip."""

import numpy as np
import pytest
from chapter.simulator.chips import bytes_each, bytes_out_each, clear_counts, flops_each, mesh
from chapter.simulator.engine import W_DCN, W_ICI, Engine
from chapter.simulator.layer import assert_same, backward, forward, on_each, problem, unsharded
from chapter.simulator.rings import all_gather, reduce_scatter, ring_share


def two_level_reduce_scatter(nodes, arrays):
    """A row of `nodes` is a node. Returns the shards by place in the node, then by node."""
    by_node = np.split(np.array(arrays), len(nodes))
    slices = [reduce_scatter(node, own, axis=0) for node, own in zip(nodes, by_node, strict=True)]
    return [reduce_scatter(rail, [own[at] for own in slices], axis=0) for at, rail in enumerate(nodes.T)]


def two_level_all_gather(nodes, shards):
    slices = [all_gather(rail, own, axis=0) for rail, own in zip(nodes.T, shards, strict=True)]
    return [whole for at, node in enumerate(nodes) for whole in all_gather(node, [s[at] for s in slices], 0)]


@pytest.mark.parametrize("hardware", ["tpu-v5p", "h100"])
@pytest.mark.parametrize(("pods", "domain"), [(1, 4), (2, 6), (3, 4)])
def test_data_parallelism_across_pods(hardware, pods, domain):
    """Two pods send half of what the engine charges."""
    given, chips, N = problem(), mesh(pods, domain), pods * domain
    expected = unsharded(*given)
    inputs = np.split(given.x, N), [given.w_in] * N, [given.w_out] * N
    _, hidden = on_each(forward, chips.flat, *inputs)
    clear_counts(chips)

    _, *gradients = on_each(backward, chips.flat, *inputs, hidden, np.split(given.d_out, N))
    d_w_in, d_w_out = (two_level_all_gather(chips, two_level_reduce_scatter(chips, d)) for d in gradients)

    assert_same(d_w_in, [expected.d_w_in] * N)
    assert_same(d_w_out, [expected.d_w_out] * N)
    engine = Engine(hardware=hardware, DP=N, TP=1, domain=domain)
    assert flops_each(chips) == engine.flops("pods.math_time")
    assert bytes_out_each(chips) == engine.bytes("pods.comms_time", W_DCN, ring_share(pods))
    assert bytes_out_each(chips) == engine.bytes("dp.comms_time", W_DCN, ring_share(pods))
    fast_scale_out = Engine(hardware=hardware, DP=N, domain=domain, W_dcn=100 * W_ICI)
    assert bytes_each(*chips) == fast_scale_out.bytes("dp.comms_time", W_ICI, ring_share(domain))


@pytest.mark.parametrize(("TP", "peers"), [(1, 4), (2, 2), (4, 1), (12, 1)])
def test_fsdp_outside_tp_on_nodes_of_four(TP, peers):
    """One of the TP groups of FSDP chips: it has `peers` chips in each of three nodes."""
    given, chips = problem(), mesh(3, peers)
    for weights in (given.w_in, given.w_out.T):
        own = np.split(weights, TP, axis=1)[0]
        shards = [np.split(part, 3) for part in np.split(own, peers)]
        assert_same(two_level_all_gather(chips, shards), [own] * chips.size)

    layout = {"hardware": "h100", "domain": 4, "DP": chips.size, "TP": TP}
    assert bytes_out_each(chips) == Engine(**layout).bytes("mixed.fsdp_time", W_DCN, ring_share(3))
    fast_scale_out = Engine(**layout, W_dcn=100 * W_ICI)
    assert bytes_each(*chips) == fast_scale_out.bytes("mixed.fsdp_time", W_ICI, ring_share(peers))
