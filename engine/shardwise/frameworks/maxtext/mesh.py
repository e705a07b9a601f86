"""A layout as the axes of MaxText's mesh, and a job's chips as its slices."""

from functools import lru_cache
from math import gcd

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_spec import hardware_spec
from shardwise.estimator.execution import Shards, zero_shards
from shardwise.parallel.fabric import fabric_of
from shardwise.parallel.layout import Layout
from shardwise.parallel.mesh import Mesh

# Each TPU's name in utils/accelerator_to_spec_map.py, and what a chip counts for in a slice's name there.
_NAMES = {"tpu-v4": "v4", "tpu-v5p": "v5p", "tpu-v5e": "v5e", "tpu-v6e": "v6e", "tpu-v7": "tpu7x"}
_COUNTED_CORES = {"v4": 2, "v5p": 2, "v5e": 1, "v6e": 1, "tpu7x": 2}


@lru_cache(maxsize=64)
def slice_chips(hardware: Hardware, chips: int) -> int:
    """On GPUs, JAX takes each NVLink domain as a slice."""
    return Mesh(fabric_of(hardware), chips).domain_chips


@lru_cache(maxsize=64)
def chip_name(hardware: Hardware) -> str | None:
    spec = hardware_spec(hardware)
    return _NAMES.get(spec if isinstance(spec, str) else spec["base"])


def topology(hardware: Hardware, chips: int) -> str | None:
    """MaxText's name for one of the job's slices."""
    name = chip_name(hardware)
    return f"{name}-{slice_chips(hardware, chips) * _COUNTED_CORES[name]}" if name else None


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


def split_axes(layout: Layout, devices_in_slice: int) -> tuple[dict[str, int], dict[str, int]]:
    """The ici degrees multiply to a slice's devices, and the dcn degrees to the slices."""
    inside, across, room = {}, {}, devices_in_slice
    for axis, degree in axes(layout).items():
        inside[axis] = gcd(degree, room)
        across[axis] = degree // inside[axis]
        room //= inside[axis]
    return inside, across


def weight_shards(layout: Layout) -> Shards:
    """base.yml's logical_axis_rules shard weights over the context and expert axes, even without FSDP."""
    return zero_shards(layout) if layout.zero == 3 else Shards(layout.cp * layout.ep, layout.cp)
