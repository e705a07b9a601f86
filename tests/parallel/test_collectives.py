from itertools import combinations, pairwise
from math import comb

import pytest
from pytest import approx

from shardwise.parallel.collectives import all_gather_s, all_reduce_s, dispatch_s, reach, send_s
from shardwise.parallel.fabric import Fabric, link_bytes_per_s, outer_link_bytes_per_s
from shardwise.parallel.mesh import Mesh

H100 = Fabric(4.5e11, 5e10, 8, 0)
H800 = Fabric(2e11, 5e10, 8, 0)
GB200 = Fabric(9e11, 5e10, 72, 0)
V5P = Fabric(1.8e11, 6.25e9, 8960, 3)
V5E = Fabric(9e10, 3.125e9, 256, 2)
HUGE = 1e15  # bytes enough to bury any latency


def place(fabric, chips, size, stride=1):
    return Mesh(fabric, chips).group(size, stride)


@pytest.mark.parametrize(
    ("fabric", "chips"),
    [(H100, 8192), (H800, 8192), (GB200, 72 * 512), (V5P, 4096), (V5E, 256), (V5P, 8960 * 64)],
)
def test_a_large_ring_tends_to_the_chapters_rate(fabric, chips):
    rate = HUGE / all_gather_s(place(fabric, chips, chips), HUGE)
    assert rate == approx(link_bytes_per_s(fabric, chips, axes=fabric.torus_axes), rel=0.005)


@pytest.mark.parametrize("inner", [2, 4, 8, 16])
def test_a_large_outer_ring_tends_to_the_chapters_rate(inner):
    rate = HUGE / all_gather_s(place(H100, 4096 * inner, 4096, inner), HUGE)
    assert rate == approx(outer_link_bytes_per_s(H100, 4096, inner), rel=0.005)


def test_a_ring_moves_all_but_its_own_share_and_pays_latency():
    node = place(H100, 8, 8)
    assert all_gather_s(node, 1e9) == approx(10e-6 + 1e9 * 7 / 8 / 4.5e11)
    assert all_reduce_s(node, 1e9) == approx(20e-6 + 2e9 * 7 / 8 / 4.5e11)


def test_a_group_of_one_costs_nothing():
    alone = place(H100, 64, 1, 8)
    assert all_gather_s(alone, HUGE) == send_s(alone, HUGE) == dispatch_s(alone, HUGE, 8, 2) == 0


def test_one_rank_on_each_of_two_nodes_is_not_priced_at_nvlink_speed():
    assert all_gather_s(place(H100, 16, 2, 8), HUGE) == approx(HUGE / 2 / 5e10)
    assert all_gather_s(place(H100, 16, 2, 1), HUGE) == approx(HUGE / 2 / 4.5e11)


def test_a_group_that_straddles_nodes_crosses_the_network():
    assert place(H100, 24, 6).domains > 1
    assert place(H100, 6, 6).domains == 1


@pytest.mark.parametrize("fabric", [H100, GB200, V5P, V5E])
@pytest.mark.parametrize(("size", "stride"), [(2, 1), (6, 1), (8, 4), (64, 8), (768, 1)])
def test_no_collective_gets_cheaper_as_its_message_grows(fabric, size, stride):
    group = place(fabric, 1536, size, stride)
    for cost in (all_gather_s, all_reduce_s, send_s, lambda *message: dispatch_s(*message, 768, 8)):
        times = [cost(group, 1.7**power) for power in range(50)]
        assert all(0 < earlier < later for earlier, later in pairwise(times))


def test_reach_counts_the_routings_that_touch_a_place():
    routings = list(combinations(range(12), 3))
    assert reach(12, 3, 4) == approx(sum(min(chosen) < 3 for chosen in routings) / len(routings))


@pytest.mark.parametrize(("fabric", "ep", "seconds"), [(H100, 8, 2.32), (H800, 64, 2.61), (GB200, 64, 0.237)])
def test_dispatch_and_combine_match_the_chapter_for_deepseek_v3(fabric, ep, seconds):
    token_bytes = 2 * 7168 * 62_914_560 / ep
    assert 2 * dispatch_s(place(fabric, ep, ep), token_bytes, 256, 8) == approx(seconds, rel=0.005)


def test_dispatch_on_a_large_torus_is_bound_by_its_bisection():
    # 16 × 16 chips: all the bytes, times the longest side, over 4·EP·W.
    assert dispatch_s(place(V5E, 256, 256), HUGE, 256, 8) == approx(256 * HUGE * 8 * 16 / (4 * 256 * 9e10))


@pytest.mark.parametrize(
    ("chips", "size", "stride", "seconds_a_byte"),
    [
        (32, 32, 1, 31 / 32 / 4.5e11),  # NVLink is slower than eight ports that fetch 3/4 between them
        (256, 256, 1, 31 / 32 / (8 * 5e10)),
        (32, 8, 4, 3 / 4 / (2 * 5e10)),  # two members a node, so two ports
    ],
)
def test_a_ring_over_nodes_by_hand(chips, size, stride, seconds_a_byte):
    assert all_gather_s(place(H100, chips, size, stride), HUGE) == approx(HUGE * seconds_a_byte)


@pytest.mark.parametrize(
    ("fabric", "chips", "size", "stride", "seconds"),
    [
        (H100, 16, 4, 1, 10e-6 + 1e9 / 4.5e11),
        (H100, 16, 2, 8, 20e-6 + 1e9 / 5e10),
        (H100, 16, 16, 1, 30e-6 + 1e9 / 5e10),  # the one hop between nodes has one port
        (V5E, 256, 256, 1, 16e-6 + 1e9 / 4.5e10),  # one direction of one axis
    ],
)
def test_a_send_by_hand(fabric, chips, size, stride, seconds):
    assert send_s(place(fabric, chips, size, stride), 1e9) == approx(seconds)


def test_a_plain_all_to_all_sends_a_copy_for_each_expert():
    # 8 of 128 experts on four nodes: 6 copies leave the node, or with DeepEP one to each other node in use.
    group = place(H100, 32, 32)
    assert dispatch_s(group, HUGE, 128, 8, once_per_domain=False) == approx(HUGE * 6 / 5e10)
    nodes = 3 * (1 - comb(96, 8) / comb(128, 8))
    assert dispatch_s(group, HUGE, 128, 8, once_per_domain=True) == approx(HUGE * nodes / 5e10)


def test_a_plain_all_to_all_uses_nvlink_only_for_its_own_domain():
    assert dispatch_s(place(H100, 8, 8), HUGE, 128, 8, once_per_domain=False) == approx(HUGE * 7 / 4.5e11)
    # With ports faster than NVLink, the copies for 7 of the 32 chips set the pace.
    group = place(H100._replace(W_dcn=1e13), 32, 32)
    assert dispatch_s(group, HUGE, 128, 8, once_per_domain=False) == approx(HUGE * 8 * 7 / 32 / 4.5e11)
    # DeepEP lands a token on one chip of each node, and passes it on to whichever of the other 28 need it.
    chips = 28 * (1 - comb(124, 8) / comb(128, 8))
    assert dispatch_s(group, HUGE, 128, 8, once_per_domain=True) == approx(HUGE * chips / 4.5e11)


def test_dispatch_on_a_small_torus_and_between_slices():
    # Two chips have one link, and half of the copies cross it.
    assert dispatch_s(place(V5E, 2, 2), HUGE, 8, 2) == approx(HUGE * 1 / 4.5e10)
    assert dispatch_s(place(V5E, 512, 512), HUGE, 512, 8) == approx(HUGE * 4 / 3.125e9)


def test_a_small_dispatch_costs_its_latency():
    assert dispatch_s(place(H100, 16, 16), 1, 128, 8) == approx(10e-6 + 20e-6, rel=1e-4)


def test_a_group_with_one_member_a_node_never_uses_nvlink():
    assert all_gather_s(place(H100._replace(W_ici=1e9), 32, 4, 8), HUGE) == approx(HUGE * 3 / 4 / 5e10)
