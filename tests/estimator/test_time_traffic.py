"""Traffic's seconds, worked out by hand on links of 1e11 bytes/s in a node of 8 and 1e10 between nodes."""

import pytest
from estimator.round_chip import CHIP, HOW, MODEL, MOE, workload
from pytest import approx

from shardwise.estimator.execution import (
    ALL_GATHER,
    ALL_TO_ALL,
    AMONG_REPLICAS,
    AMONG_SHARDS,
    IN_HBM,
    RING,
    TO_HOST,
    Shards,
    Transfer,
)
from shardwise.estimator.time.curves import LinkCurve
from shardwise.estimator.time.layer_time import layer_times, microbatch_of
from shardwise.estimator.time.weight_traffic import Traffic, exposed_traffic_s, weight_traffic
from shardwise.parallel.layout import Layout

STREAM_BYTES = 2e6  # 1,000 tokens, 1,000 wide
# Four layers of 12e6 weights and two norms, an embedding, a head and the last norm.
PARAMS = 4 * (12e6 + 2000) + 2 * 2e6 + 1000


def cost(work, how=HOW, **keys):
    return layer_times(work, microbatch_of(work, Layout(**keys), how))[0].cost


@pytest.mark.parametrize(("regathers", "collectives"), [(False, 8), (True, 10)])
def test_tensor_parallelism_gathers_and_scatters_around_each_block(regathers, collectives):
    work = workload({"gather": LinkCurve(1e-5, share=0.8, few_ranks=3.0)}, {"rendezvous_s": 2e-6})
    each_s = 1e-5 + 2 * 2e-6 + 0.75 * STREAM_BYTES * (1 / 0.8 + 3 / 4) / 1e11
    assert cost(work, HOW._replace(regathers=regathers), tp=4).tp == approx(collectives * each_s)


def test_without_sequence_parallelism_they_are_halves_of_an_all_reduce():
    work = workload({"all_reduce": LinkCurve(0.0, 0.5, 0.0)})
    assert cost(work, tp=4, sequence_parallel=False).tp == approx(8 * 0.75 * STREAM_BYTES / 5e10)


def test_overlap_hides_a_share_of_the_shorter_of_traffic_and_matmuls():
    work, how = workload(constants={"activation_overlap": 0.5}), HOW._replace(tp_overlap=1.0)
    assert cost(work, how, tp=2).tp == approx(0.5 * 8 * 10e-6)  # the matmuls take 360 µs
    assert cost(work, how, tp=8).tp == approx(8 * 17.5e-6 - 0.5 * 90e-6)


def test_routed_experts_hide_no_tensor_parallel_traffic():
    work, how = workload(constants={"activation_overlap": 0.5}, model=MOE), HOW._replace(tp_overlap=1.0)
    # Attention's four matrices have 4e6 weights and the router 8,000. An eighth of that takes 30.06 µs.
    assert cost(work, how, tp=8).tp == approx(4 * 17.5e-6 - 0.5 * 30.06e-6)


def test_the_experts_exchange_hides_behind_a_layer_with_its_waits():
    slow = {**CHIP, "W_ici": 1e9}
    work = workload(constants={"activation_overlap": 0.5, "expert_overlap": 1.0}, model=MOE, hardware=slow)
    plain, hidden = (cost(work, HOW._replace(ep_overlap=share), tp=2, ep=8) for share in (0.0, 1.0))
    assert plain.ep > plain.compute + plain.tp
    assert plain.ep - hidden.ep == approx(0.5 * (plain.compute + plain.tp))


@pytest.mark.parametrize(
    ("exchange", "seconds"),
    [
        (RING, 3 * 3 * 1e6 / 1e11),  # 250 tokens' keys and values, three steps, and three times a layer
        (ALL_GATHER, 3 * 0.75 * 4e6 / 1e11),
        (ALL_TO_ALL, 2 * 0.75 * 2e6 / 1e11),  # queries and outputs too, but only once in each pass
    ],
)
def test_context_parallelism_moves_keys_and_values(exchange, seconds):
    assert cost(workload(), HOW._replace(cp_exchange=exchange), cp=4).cp == approx(seconds)


@pytest.mark.parametrize(
    ("keys", "imbalance", "copies"),
    [
        ({}, 1, 2 * 3 / 4),
        ({}, 1.5, 1.5 * 2 * 3 / 4),
        ({"fp8_dispatch": True}, 1, 2 * 3 / 4 * (2 + 1 + 1 / 32) / 4),
        ({"dispatcher": "deepep"}, 1, 3 * (1 - 6 / 8 * 5 / 7)),  # once to each chip with one of its experts
    ],
)
def test_tokens_go_to_their_experts_and_back_in_each_pass(keys, imbalance, copies):
    work = workload(model=MOE, routing_imbalance=imbalance)
    assert cost(work, ep=4, **keys).ep == approx(4 * copies * STREAM_BYTES / 1e11)


def test_a_plain_all_to_all_between_nodes_gets_its_own_rate():
    work = workload(
        constants={"all_to_all_rate": 0.5}, model={**MOE, "experts": 16}, chips=16, routing_imbalance=1
    )
    assert cost(work, ep=16).ep == approx(4 * (20e-6 + STREAM_BYTES / 5e9))  # one of two copies leaves


@pytest.mark.parametrize(("graphs", "host_s"), [(False, 39e-3), (True, 7.8e-3)])
def test_a_layer_waits_for_a_slow_host(graphs, host_s):
    # Five matmuls, two norms, two sums, an activation and attention's four kernels, in three passes.
    launches, chip_s = 3 * (5 + 2 + 2 + 1 + 4), (72e9 + 6e9) / 1e14
    work = workload(constants={"launch_s": 39e-3 / launches})
    assert cost(work, cuda_graphs=graphs).compute == approx((host_s**4 + chip_s**4) ** 0.25)
    assert cost(work, HOW._replace(compiled=True)).compute == approx(chip_s)


def traffic(work, *transfers):
    return weight_traffic(work, Layout(dp=work.job.chips), transfers)


def test_a_gather_inside_a_node_is_bound_by_its_links():
    moved = traffic(
        workload(), Transfer(AMONG_SHARDS, 2, Shards(8, 8), each_microbatch=True, overlapped=True)
    )
    assert moved.network == approx((2 * PARAMS * 7 / 8 / 1e11, 0, 0, 0))


@pytest.mark.parametrize(
    ("date", "each_microbatch", "collectives", "field"),
    [
        ("2026-08", True, 4, "each_microbatch"),
        ("2021-06", True, 48, "blocking_each_microbatch"),  # tensor by tensor, and only when needed
        ("2026-08", False, PARAMS / 32e6, "once"),  # buckets of a million weights for each rank
        ("2023-06", False, 4, "once"),
    ],
)
def test_a_ring_across_nodes_pays_for_each_rank_in_each_collective(date, each_microbatch, collectives, field):
    work = workload(constants={"ring_hop_s": 1e-5}, chips=32, global_batch=32, software_date=date)
    moved = traffic(work, Transfer(AMONG_SHARDS, 2, Shards(32, 32), each_microbatch, overlapped=True))
    # Its eight NICs bring a node 3/4 of the bytes sooner than its links pass 31/32 of them round.
    seconds = 2 * PARAMS * 31 / 32 / 1e11 + collectives * (2 * 20e-6 + 31 * 1e-5)
    assert moved.network == approx(Traffic(**{field: seconds}))


def test_replicas_reduce_their_shards_over_a_network_that_was_slower_once():
    work = workload(constants={"network_ageing": 0.5}, chips=16, global_batch=16, software_date="2024-08")
    moved = traffic(work, Transfer(AMONG_REPLICAS, 4, Shards(8, 8)))
    assert moved.network == approx(Traffic(blocking_once=20e-6 + 4 * PARAMS / 8 / 5e9))


def test_the_optimizer_streams_its_shard_and_an_offloaded_one_shares_its_pcie_link():
    work = workload(constants={"step_overhead_s": 0.01})
    moved = traffic(work, Transfer(IN_HBM, 40, Shards(8, 8)), Transfer(TO_HOST, 24, Shards(8, 8)))
    assert moved.optimizer_s == approx(0.01 + 5 * PARAMS / 1e12)
    assert moved.host.blocking_once == approx(3 * PARAMS / 1e10)


def test_muon_adds_its_matmuls():
    moved = traffic(workload(model=MODEL, optimizer="muon"), Transfer(IN_HBM, 0, Shards(8, 8)))
    assert moved.optimizer_s == approx(25 * 1000 * PARAMS / 8 / 1e14)


def test_weights_hide_behind_each_microbatch_and_gradients_behind_what_is_left_of_the_last():
    work = workload(constants={"weight_overlap": 0.9}, global_batch=32)
    sent = Traffic(each_microbatch=4.0, once=10.0, blocking_each_microbatch=1.0, blocking_once=2.0)
    assert exposed_traffic_s(work, Layout(dp=8), sent, 10.0) == approx(4 * (0.4 + 1) + (10 - 0.9 * 6) + 2)
