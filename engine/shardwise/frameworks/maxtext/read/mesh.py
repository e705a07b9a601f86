"""The chips and a layout's degrees, from MaxText's mesh of devices."""

from math import prod

from shardwise.catalog.hardware_spec import load_hardware
from shardwise.frameworks.common.read.cluster import CHIPS, SLICES
from shardwise.frameworks.common.read.findings import Findings, Readers
from shardwise.frameworks.maxtext.devices import devices_per_chip
from shardwise.frameworks.maxtext.mesh import slice_chips
from shardwise.frameworks.maxtext.read.log import DEVICES
from shardwise.inputs.settings import Settings, UnknownError
from shardwise.parallel.mesh import cluster_problem

# The axes of its mesh that make up each of ours.
_AXES = {
    "tensor": ("tensor", "tensor_transpose", "tensor_sequence"),
    "context": ("context", "sequence", "context_usp_ulysses"),
    "expert": ("expert",),
    "fsdp": ("fsdp", "fsdp_transpose"),
    "data": ("data",),
    "pipeline": ("pipeline",),
}
# These are -1 by default, and so take the devices that are left.
_FILLS = ("ici_fsdp_parallelism", "dcn_data_parallelism")


def _stated(settings: Settings, network: str, group: str) -> list[int]:
    names = [f"{network}_{axis}_parallelism" for axis in _AXES[group]]
    degrees = [settings.count(name, default=-1 if name in _FILLS else 1, least=-1) for name in names]
    if 0 in degrees:
        raise UnknownError("A parallelism of 0 makes no mesh.")
    return degrees


def _product(settings: Settings, network: str) -> int:
    """It is negative if an axis takes what is left."""
    degrees = [degree for group in _AXES for degree in _stated(settings, network, group)]
    return abs(prod(degrees)) * (-1 if -1 in degrees else 1)


def devices_a_chip(found: Findings) -> int:
    return devices_per_chip(load_hardware(found.values["hardware"])) if "hardware" in found.values else 1


def _chips(found: Findings) -> int:
    settings = found.settings
    if settings.get(DEVICES):
        return settings.count(DEVICES) // devices_a_chip(found)
    inside, across = (_product(settings, network) for network in ("ici", "dcn"))
    if min(inside, across) > 0:
        return inside * across // devices_a_chip(found)
    settings.consulted.clear()
    if settings.get("global_batch_size_to_train_on") and per_chip(found) > 0:
        passes = settings.count("gradient_accumulation_steps", default=1)
        return round(settings.count("global_batch_size_to_train_on") / (per_chip(found) * passes))
    settings.consulted.clear()
    return settings.count(CHIPS)


def _slices(found: Findings) -> int:
    settings, chips = found.settings, found.need("chips")
    if (across := _product(settings, "dcn")) > 0:
        return across
    if (inside := _product(settings, "ici")) > 0:
        return max(1, int(chips * devices_a_chip(found) // inside))
    if settings.number(SLICES, "num_slices", default=-1) >= 1:
        return settings.count(SLICES, "num_slices")
    hardware = load_hardware(found.need("hardware"))
    return 1 if cluster_problem(hardware, chips) else int(chips // slice_chips(hardware, chips))


def _devices_along(found: Findings, group: str) -> int:
    degree = 1
    for network in ("ici", "dcn"):
        stated = _stated(found.settings, network, group)
        degree *= abs(prod(stated))
        if -1 in stated:
            slices = _slices(found)
            devices = slices if network == "dcn" else found.need("chips") * devices_a_chip(found) // slices
            degree *= devices // abs(_product(found.settings, network))
    return degree


def _paired_axis(found: Findings) -> str:
    """The axis that is taken to hold a chip's two devices, as in devices.py."""
    return next((group for group in ("tensor", "context") if _devices_along(found, group) > 1), "fsdp")


def degree(found: Findings, group: str) -> int:
    """The degree counts chips, not devices."""
    devices, pair = _devices_along(found, group), devices_a_chip(found)
    if pair == 1 or group != _paired_axis(found):
        return devices
    return max(1, devices // pair)


def unpaired_axis(found: Findings) -> str | None:
    """The setting that leaves a chip's two devices with the same weights, which no layout describes."""
    if devices_a_chip(found) == 1 or _devices_along(found, group := _paired_axis(found)) % 2 == 0:
        return None
    return f"ici_{group}_parallelism"


def _zero(found: Findings) -> int:
    """Its expert and context axes shard the weights too."""
    settings = found.settings
    if settings.switch("shard_optimizer_over_data"):
        return 1
    sharding = [
        _stated(settings, network, group)
        for group in ("fsdp", "expert", "context")
        for network in ("ici", "dcn")
    ]
    return 3 if any(prod(stated) != 1 for stated in sharding) or degree(found, "data") == 1 else 0


def per_chip(found: Findings) -> float:
    usual = 12 if found.settings.whole else None
    return found.settings.number("per_device_batch_size", default=usual) * devices_a_chip(found)


def _microbatch(found: Findings) -> int:
    sequences = per_chip(found) * degree(found, "tensor") * degree(found, "context")
    pp = degree(found, "pipeline")
    stated = found.settings.count("num_pipeline_microbatches", default=-1, least=-1)
    return round(sequences * pp / stated if stated > 0 and pp > 1 else sequences)


def _virtual_stages(found: Findings) -> int:
    settings, pp = found.settings, degree(found, "pipeline")
    repeats = settings.count("num_pipeline_repeats", default=-1, least=-1)
    if pp <= 1 or repeats > 0:
        return repeats if pp > 1 else 1
    return found.layers() // (pp * settings.count("num_layers_per_pipeline_stage", default=1))


def mesh_readers(found: Findings) -> Readers:
    return {
        "chips": lambda: _chips(found),
        "layout.tp": lambda: degree(found, "tensor"),
        "layout.pp": lambda: degree(found, "pipeline"),
        "layout.cp": lambda: degree(found, "context"),
        "layout.ep": lambda: degree(found, "expert"),
        "layout.expert_tp": lambda: degree(found, "tensor") if found.has_experts() else None,
        "layout.dp": found.data_parallel,
        "layout.zero": lambda: _zero(found),
        "layout.replicas": lambda: degree(found, "data") if _zero(found) == 3 else 1,
        "layout.microbatch": lambda: _microbatch(found),
        "layout.schedule": lambda: "gpipe" if degree(found, "pipeline") > 1 else "1f1b",
        "layout.virtual_stages": lambda: _virtual_stages(found),
    }
