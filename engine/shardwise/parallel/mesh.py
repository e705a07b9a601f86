"""Where a job's chips sit in a cluster, and so which links each group of them can use.

TP is innermost, then CP, DP and PP, and EP is packed as tightly as it fits. A group may straddle two domains.
"""

from math import ceil, gcd, log, log2
from typing import NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.parallel.fabric import Fabric
from shardwise.parallel.torus import divisors, longest_side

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


def _slice_chips(slices: tuple[int, ...], chips: int) -> int | None:
    """The size of the fewest equal slices that make up the chips. Single chips are not joined as slices."""
    return next((size for size in reversed(slices) if chips % size == 0 and (size > 1 or chips == 1)), None)


def _spread_evenly(fabric: Fabric, chips: int) -> int:
    """256 chips on racks of 72 are four racks of 64. If hosts do not spread evenly, racks are filled."""
    domain = int(fabric.domain)
    if chips <= domain:
        return chips
    host = gcd(fabric.chips_per_host, domain)
    fewest, hosts = ceil(chips / domain), chips if chips % host else chips // host
    return next((chips // count for count in divisors(hosts) if fewest <= count < 2 * fewest), domain)


class Mesh:
    """A job's chips in rank order. The first `domain_chips` share a slice, a node or a rack, and so on."""

    def __init__(self, fabric: Fabric, chips: int) -> None:
        self.fabric, self.chips = fabric, chips
        self.domain_chips = _slice_chips(fabric.slices, chips) or _spread_evenly(fabric, chips)
        self.domains = ceil(chips / self.domain_chips)
        self._groups: dict[tuple[int, int], Group] = {}

    def group(self, size: int, stride: int = 1) -> Group:
        """A group of `size` members that are `stride` ranks apart."""
        group = self._groups.get((size, stride))
        if group is None:
            group = self._groups[size, stride] = self._place(size, stride)
        return group

    def torus_axes(self, members: float, stride: int = 1) -> float:
        """The axes' worth of links that a group gets in a slice, outside `stride` chips packed first.

        Groups share the axes by the logarithm of their sizes. A small block has no wraparound links, so two
        chips get half an axis and four get one.
        """
        if members <= 1:
            return 0.0
        axes, slice_chips = self.fabric.torus_axes, self.domain_chips
        share = max(1.0, axes * log(members) / log(max(members, slice_chips)))
        left = axes - self.torus_axes(min(stride, slice_chips))
        if members * stride < slice_chips:
            left -= 0.5  # for the groups laid outside this one
        return max(0.5, min(share, left, log2(members) / 2))

    def _peers(self, size: int, stride: int) -> float:
        span = size * stride
        if self.domains == 1 or self.domain_chips % span == 0:
            return size
        # Groups that do not tile the domains straddle them, and the smallest piece sets the pace.
        piece = self.domain_chips if span == self.chips else gcd(span, self.domain_chips)
        return max(1.0, piece / stride)

    def _place(self, size: int, stride: int) -> Group:
        fabric = self.fabric
        peers = self._peers(size, stride)
        domains = size / peers
        W_inside, latency_s, side = fabric.W_ici, 0.0, 0.0
        if peers > 1 and fabric.is_torus:
            W_inside *= self.torus_axes(peers, stride)
            side = longest_side(ceil(peers), fabric.torus_axes)
            latency_s = TORUS_HOP_S * fabric.torus_axes * side / 2
        elif peers > 1:
            latency_s = SWITCH_LATENCY_S
            if fabric.is_mesh:  # only the links to the group's own members carry its traffic
                W_inside *= (peers - 1) / (fabric.domain - 1)
        if domains > 1:
            # Libraries switch to trees where a ring's latency would dominate.
            latency_s += SCALE_OUT_LATENCY_S * max(1.0, log2(domains))
        W_axis = fabric.W_ici if fabric.is_torus else W_inside
        return Group(size, peers, domains, W_inside, W_axis, fabric.W_dcn, latency_s, side)


def cluster_problem(hardware: Hardware, chips: int) -> str | None:
    """Why no cluster has this many chips, or None if one does."""
    if hardware.slices:
        if _slice_chips(hardware.slices, chips):
            return None
        sizes = [f"{size:,}" for size in hardware.slices]
        listed = ", ".join(sizes if len(sizes) <= 8 else [*sizes[:7], "…", sizes[-1]])
        return f"{hardware.name} slices have {listed} chips, and cannot be joined to make {chips:,}"
    if chips > hardware.chips_per_host and chips % hardware.chips_per_host:
        return f"{chips:,} {hardware.name} chips are not a whole number of hosts of {hardware.chips_per_host}"
    return None
