"""The two levels of a cluster's network, and the rate at which each carries a large ring collective."""

from typing import NamedTuple

from shardwise.catalog.hardware import Hardware


class Fabric(NamedTuple):
    """Domains (pods or NVLink nodes) with fast links inside, joined by a slower scale-out network."""

    W_ici: float
    W_dcn: float
    domain: float
    torus_axes: int  # 0 on a switched fabric
    slices: tuple[int, ...] = ()  # the sizes that a job's part of a domain can have; any size if empty
    is_mesh: bool = False  # each pair of a domain's chips has a link of its own, and there is no switch
    link: str = "NVLink"
    network: str = "InfiniBand"
    chips_per_host: int = 1

    @property
    def is_torus(self) -> bool:
        return self.torus_axes > 0


def fabric_of(hardware: Hardware) -> Fabric:
    """At the links' full rates."""
    sizes = hardware.domain, hardware.torus_axes, hardware.slices
    is_mesh = hardware.wiring == "mesh"
    names = hardware.link, hardware.network
    return Fabric(hardware.W_ici, hardware.W_dcn, *sizes, is_mesh, *names, int(hardware.chips_per_host))


def link_bytes_per_s(fabric: Fabric, group: float, axes: float = 1) -> float:
    """W for a group. A torus adds up its axes; a group that leaves its domain gets the slower level."""
    inside = fabric.W_ici * axes if fabric.is_torus else fabric.W_ici
    if group <= fabric.domain:
        return inside
    return min(inside, fabric.domain * fabric.W_dcn)


def outer_link_bytes_per_s(fabric: Fabric, group: float, inner: float, axes: float = 1) -> float:
    """W for one chip's shard, in a group laid outside `inner` chips that were packed first."""
    peers = max(1, fabric.domain / inner)
    inside = fabric.W_ici * axes if fabric.is_torus else fabric.W_ici
    if group * inner <= fabric.domain:
        return inside
    across = peers * fabric.W_dcn
    return min(inside, across) if peers > 1 else across
