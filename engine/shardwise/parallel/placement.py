"""Where a group of chips sits in a cluster, and so which links it can use."""

from math import ceil, gcd, log, log2
from typing import NamedTuple

from shardwise.parallel.fabric import Fabric
from shardwise.parallel.torus import longest_side

TORUS_HOP_S = 1e-6
# Calculon's figures for a collective over NVLink and over InfiniBand.
SWITCH_LATENCY_S = 10e-6
SCALE_OUT_LATENCY_S = 20e-6


class Group(NamedTuple):
    """The chips of one collective. Where groups of one kind sit differently, this is the worst placed."""

    size: int
    peers: float  # members that share a domain
    domains: float  # size / peers
    W_inside: float  # one chip's rate to its peers
    W_axis: float  # the part of that on one torus axis; all of it on a switched fabric
    W_across: float  # one chip's rate to other domains
    latency_s: float
    torus_side: float  # the longest side of the block that the peers form; 0 on a switched fabric


def chips_per_domain(fabric: Fabric, chips: int) -> int:
    """How many chips of each domain a job takes: 256 chips on racks of 72 are four racks of 64."""
    domain = int(fabric.domain)
    if chips <= domain:
        return chips
    fewest = ceil(chips / domain)
    return next((chips // count for count in range(fewest, 2 * fewest) if chips % count == 0), domain)


def torus_axes(fabric: Fabric, slice_chips: int, members: float, stride: int = 1) -> float:
    """The axes' worth of links that a group gets in a slice, outside `stride` chips that were packed first.

    Groups share the axes by the logarithm of their sizes. A small block has no wraparound links, so two
    chips get half an axis and four get one.
    """
    if members <= 1:
        return 0.0
    share = max(1.0, fabric.torus_axes * log(members) / log(slice_chips))
    left = fabric.torus_axes - torus_axes(fabric, slice_chips, min(stride, slice_chips))
    if members * stride < slice_chips:
        left -= 0.5  # for the groups laid outside this one
    return max(0.5, min(share, left, log2(members) / 2))


def _peers(domain: int, chips: int, size: int, stride: int) -> float:
    span = size * stride
    if chips <= domain or domain % span == 0:
        return size
    # Groups that do not tile the domains straddle them, and the smallest piece sets the pace.
    piece = domain if span == chips else gcd(span, domain)
    return max(1.0, piece / stride)


def place(fabric: Fabric, chips: int, size: int, stride: int = 1) -> Group:
    """A group of `size` members that are `stride` ranks apart, in a job of `chips`."""
    if size == 1:
        return Group(1, 1.0, 1.0, fabric.W_ici, fabric.W_ici, fabric.W_dcn, 0.0, 0.0)
    domain = chips_per_domain(fabric, chips)
    peers = _peers(domain, chips, size, stride)
    domains = size / peers
    W_inside, latency_s, side = fabric.W_ici, 0.0, 0.0
    if peers > 1 and fabric.is_torus:
        W_inside *= torus_axes(fabric, domain, peers, stride)
        side = longest_side(ceil(peers), fabric.torus_axes)
        latency_s = TORUS_HOP_S * fabric.torus_axes * side / 2
    elif peers > 1:
        latency_s = SWITCH_LATENCY_S
    if domains > 1:
        # Libraries switch to trees where a ring's latency would dominate.
        latency_s += SCALE_OUT_LATENCY_S * max(1.0, log2(domains))
    return Group(size, peers, domains, W_inside, fabric.W_ici, fabric.W_dcn, latency_s, side)
