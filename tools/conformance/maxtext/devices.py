"""CPU devices that describe themselves as a cluster's, so that MaxText and JAX take its paths."""

import os
from itertools import product
from math import prod

import jax
from maxtext.utils.accelerator_to_spec_map import get_system_characteristics

# By the start of a topology's name: JAX's `device_kind`, and the cores that work as one device.
_KINDS = {
    "v4": ("TPU v4", 2),
    "v5": ("TPU v5", 2),
    "v5e": ("TPU v5 lite", 1),
    "v6e": ("TPU v6 lite", 1),
    "tpu7x": ("TPU7x", 1),
}


def _cpu_devices(count: int) -> list[jax.Device]:
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={count}"
    return jax.devices()


def as_gpus(count: int, slices: int) -> list[jax.Device]:
    devices = _cpu_devices(count)
    jax.Device.slice_index = property(lambda device: device.id // (count // slices))
    return devices


def as_tpus(topology: str, slices: int) -> list[jax.Device]:
    """MaxText's own table gives the slice's shape, and the devices in it."""
    system = get_system_characteristics(topology)
    name, shape = system.topology_name.split(":")
    sides = [*map(int, shape.split("_")[0].split("x")), 1][:3]
    kind, cores = _KINDS[name]
    each = system.devices_per_slice
    places = list(product(*map(range, reversed(sides)), range(each // prod(sides))))
    devices = _cpu_devices(each * slices)
    described = {
        "platform": lambda device: "tpu",
        "device_kind": lambda device: kind,
        "num_cores": lambda device: cores,
        "coords": lambda device: places[device.id % each][2::-1],
        "core_on_chip": lambda device: places[device.id % each][3],
        "slice_index": lambda device: device.id // each,
    }
    for attribute, value in described.items():
        setattr(jax.Device, attribute, property(value))
    return devices
