"""The mesh under the names that planner/workload.py imports."""

from shardwise.parallel.fabric import Fabric
from shardwise.parallel.mesh import Group, Mesh

__all__ = ["Group", "chips_per_domain", "place"]


def chips_per_domain(fabric: Fabric, chips: int) -> int:
    return Mesh(fabric, chips).domain_chips


def place(fabric: Fabric, chips: int, size: int, stride: int = 1) -> Group:
    return Mesh(fabric, chips).group(size, stride)
