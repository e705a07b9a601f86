from itertools import combinations, pairwise

import pytest
from pytest import approx

from shardwise.parallel.collectives import all_gather_s, all_reduce_s, dispatch_s, reach, send_s
from shardwise.parallel.fabric import Fabric, link_bytes_per_s, outer_link_bytes_per_s
from shardwise.parallel.placement import chips_per_domain, place, torus_axes

H100 = Fabric(4.5e11, 5e10, 8, 0)
H800 = Fabric(2e11, 5e10, 8, 0)
GB200 = Fabric(9e11, 5e10, 72, 0)
V5P = Fabric(1.8e11, 6.25e9, 8960, 3)
V5E = Fabric(9e10, 3.125e9, 256, 2)
HUGE = 1e15  # bytes enough to bury any latency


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


@pytest.mark.parametrize(("chips", "taken"), [(64, 64), (256, 64), (576, 72), (2048, 64), (1021, 72)])
def test_a_job_spreads_evenly_over_racks(chips, taken):
    assert chips_per_domain(GB200, chips) == taken


@pytest.mark.parametrize(("fabric", "chips"), [(V5P, 8), (V5P, 64), (V5P, 4096), (V5E, 4), (V5E, 256)])
def test_two_groups_never_get_more_axes_than_the_torus_has(fabric, chips):
    for inner in (size for size in range(1, chips + 1) if chips % size == 0):
        both = torus_axes(fabric, chips, inner) + torus_axes(fabric, chips, chips // inner, inner)
        assert 0 < both <= fabric.torus_axes + 1e-9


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
