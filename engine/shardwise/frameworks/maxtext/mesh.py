"""A layout as the axes of MaxText's mesh, and a job's chips as its slices."""

from functools import lru_cache
from math import gcd

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_spec import hardware_spec
from shardwise.estimator.execution import Shards, zero_shards
from shardwise.parallel.fabric import fabric_of
from shardwise.parallel.layout import Layout
from shardwise.parallel.mesh import Mesh

# The TPUs that JAX shows as one device a chip, and what a chip counts for in a slice's name.
_COUNTED_CORES = {"tpu-v4": 2, "tpu-v5p": 2, "tpu-v5e": 1, "tpu-v6e": 1}


@lru_cache(maxsize=64)
def slice_chips(hardware: Hardware, chips: int) -> int:
    """On GPUs, JAX takes each NVLink domain as a slice."""
    return Mesh(fabric_of(hardware), chips).domain_chips


@lru_cache(maxsize=64)
def topology(hardware: Hardware, chips: int) -> str | None:
    """MaxText's name for one of the job's slices, from its utils/accelerator_to_spec_map.py."""
    spec = hardware_spec(hardware)
    preset = spec if isinstance(spec, str) else spec["base"]
    if preset not in _COUNTED_CORES:
        return None
    return f"{preset.removeprefix('tpu-')}-{slice_chips(hardware, chips) * _COUNTED_CORES[preset]}"


def axes(layout: Layout) -> dict[str, int]:
    """Innermost first. Unlike a layout's degrees, these multiply to the chips with `expert` among them."""
    fsdp = layout.dp // layout.replicas // layout.ep if layout.zero == 3 else 1
    return {
        "tensor": layout.tp,
        "context": layout.cp,
        "expert": layout.ep,
        "fsdp": fsdp,
        "data": layout.dp // (layout.ep * fsdp),
        "pipeline": layout.pp,
    }


def split_axes(layout: Layout, chips_in_slice: int) -> tuple[dict[str, int], dict[str, int]]:
    """The ici degrees multiply to a slice's chips, and the dcn degrees to the slices."""
    inside, across, room = {}, {}, chips_in_slice
    for axis, degree in axes(layout).items():
        inside[axis] = gcd(degree, room)
        across[axis] = degree // inside[axis]
        room //= inside[axis]
    return inside, across


def weight_shards(layout: Layout) -> Shards:
    """base.yml's logical_axis_rules shard weights over the context and expert axes, even without FSDP."""
    return zero_shards(layout) if layout.zero == 3 else Shards(layout.cp * layout.ep, layout.cp)
