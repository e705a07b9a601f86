"""Which clusters exist, and where a group's members sit in one."""

from collections import Counter
from itertools import product

import pytest
from pytest import approx

from shardwise.catalog.hardware_spec import load_hardware
from shardwise.parallel.fabric import fabric_of
from shardwise.parallel.mesh import Mesh, cluster_problem


def mesh(hardware, chips):
    return Mesh(fabric_of(load_hardware(hardware)), chips)


@pytest.mark.parametrize(
    ("hardware", "chips", "domains", "domain_chips"),
    [
        ("tpu-v6e", 1, 1, 1),
        ("tpu-v6e", 48, 3, 16),
        ("tpu-v6e", 256, 1, 256),
        ("tpu-v6e", 384, 3, 128),
        ("tpu-v6e", 1024, 4, 256),
        ("tpu-v5p", 96, 3, 32),
        ("tpu-v5p", 192, 1, 192),  # 4 × 4 × 12
        ("tpu-v5p", 8192, 2, 4096),
        ("tpu-v5p", 8960, 2, 4480),
        ("h100", 3, 1, 3),
        ("h100", 24, 3, 8),
        ("gb200", 68, 1, 68),
        ("gb200", 256, 4, 64),
        ("gb200", 576, 8, 72),
        ("gb200", 2048, 32, 64),
    ],
)
def test_clusters_that_exist(hardware, chips, domains, domain_chips):
    assert cluster_problem(load_hardware(hardware), chips) is None
    assert (mesh(hardware, chips).domains, mesh(hardware, chips).domain_chips) == (domains, domain_chips)


@pytest.mark.parametrize(
    ("hardware", "chips", "cause", "domains", "domain_chips"),
    [
        ("tpu-v5p", 2, "slices have 4, 8, 16, 32, 64, 128, 192, …, 6,144 chips", 1, 2),
        ("tpu-v6e", 250, "slices have 1, 4, 8, 16, 32, 64, 128, 256 chips", 1, 250),
        ("h100", 12, "hosts of 8", 2, 6),
        ("gb200", 1021, "hosts of 4", 15, 72),
    ],
)
def test_chips_that_make_no_cluster_are_placed_all_the_same(hardware, chips, cause, domains, domain_chips):
    assert cause in cluster_problem(load_hardware(hardware), chips)
    assert (mesh(hardware, chips).domains, mesh(hardware, chips).domain_chips) == (domains, domain_chips)


def test_a_host_is_never_split_between_racks():
    """Four racks of 50 would each hold twelve and a half hosts."""
    assert mesh("gb200", 200).domain_chips == 40


@pytest.mark.parametrize(
    ("hardware", "chips", "size", "stride", "peers", "domains"),
    [
        ("h100", 64, 8, 1, 8, 1),
        ("h100", 64, 16, 1, 8, 2),
        ("h100", 64, 16, 4, 2, 8),
        ("h100", 64, 4, 16, 1, 4),
        ("h100", 24, 6, 1, 2, 3),  # ranks 6 to 11 have two members in the first node
        ("gb200", 576, 64, 1, 8, 8),  # ranks 64 to 127 have eight in the first rack
        ("gb200", 576, 72, 8, 9, 8),
        ("tpu-v6e", 48, 12, 4, 4, 3),
    ],
)
def test_the_members_that_share_a_domain(hardware, chips, size, stride, peers, domains):
    group = mesh(hardware, chips).group(size, stride)
    assert (group.size, group.peers, group.domains) == (size, peers, domains)


@pytest.mark.parametrize(("hardware", "chips"), [("h100", 192), ("gb200", 576), ("tpu-v6e", 384)])
def test_groups_against_a_count_of_their_ranks(hardware, chips):
    placed = mesh(hardware, chips)
    for size, stride in product((2, 3, 4, 6, 8, 16, 24, 64), (1, 2, 4, 8, 16)):
        if chips % (size * stride) == 0:
            # A rank's group is named by the rank's place inside and outside it.
            ranks = range(chips)
            pieces = Counter((r % stride, r // (size * stride), r // placed.domain_chips) for r in ranks)
            assert placed.group(size, stride).peers == approx(min(pieces.values()), abs=0.99), (size, stride)


@pytest.mark.parametrize(
    ("hardware", "chips", "size", "stride", "axes"),
    [
        ("tpu-v5p", 4096, 4096, 1, 3),
        ("tpu-v5p", 4096, 16, 1, 1),  # one side of 16 × 16 × 16
        ("tpu-v5p", 4096, 256, 16, 2),  # and the other two
        ("tpu-v5p", 4096, 2, 1, 0.5),  # one link, where a ring has two
        ("tpu-v5p", 4096, 8, 1, 1),  # a small group still has an axis to itself
        ("tpu-v6e", 4, 4, 1, 1),  # 2 × 2: two links a chip
        ("tpu-v6e", 1024, 64, 16, 1),  # 16 members in each slice of 16 × 16
    ],
)
def test_the_torus_axes_that_a_group_gets(hardware, chips, size, stride, axes):
    assert mesh(hardware, chips).group(size, stride).W_inside == approx(axes * 1.8e11)


@pytest.mark.parametrize(("hardware", "chips"), [("tpu-v5p", 8), ("tpu-v5p", 4096), ("tpu-v5e", 256)])
def test_two_groups_never_get_more_axes_than_the_torus_has(hardware, chips):
    placed = mesh(hardware, chips)
    for inner in (size for size in range(1, chips + 1) if chips % size == 0):
        both = placed.torus_axes(inner) + placed.torus_axes(chips // inner, inner)
        assert 0 < both <= placed.fabric.torus_axes + 1e-9


@pytest.mark.parametrize(
    ("hardware", "chips", "size", "stride", "microseconds"),
    [
        ("h100", 64, 1, 8, 0),
        ("h100", 64, 8, 1, 10),
        ("h100", 64, 2, 8, 20),
        ("h100", 64, 64, 1, 10 + 3 * 20),  # a tree over eight nodes
        ("tpu-v5p", 512, 512, 1, 3 * 4),  # halfway round each side of 8 × 8 × 8
        ("tpu-v6e", 1024, 1024, 1, 2 * 8 + 2 * 20),  # round 16 × 16, then a tree over four slices
        ("gb200", 73, 73, 1, 10 + 20),  # one chip in a second rack costs a whole crossing
    ],
)
def test_latency(hardware, chips, size, stride, microseconds):
    assert mesh(hardware, chips).group(size, stride).latency_s == approx(microseconds * 1e-6)


def test_a_group_larger_than_a_job_of_one_tpu_has_a_rate():
    """The search's lower bounds ask for such groups."""
    assert mesh("tpu-v5e", 1).group(8).W_inside > 0
