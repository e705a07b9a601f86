"""A job from MaxText's settings, with the defaults of its base.yml. It is the reverse of settings.py."""

import re
from collections.abc import Callable
from math import prod
from typing import Any

from shardwise.catalog.hardware_spec import load_hardware
from shardwise.frameworks.maxtext.mesh import slice_chips
from shardwise.frameworks.maxtext.read_model import read_model
from shardwise.frameworks.maxtext.read_remat import remat_readers
from shardwise.parallel.mesh import cluster_problem
from shardwise.reading.findings import Findings
from shardwise.reading.launcher import CHIPS, SLICES
from shardwise.reading.settings import Settings, UnknownError

Readers = dict[str, Callable[[], Any]]

# The axes of its mesh that make up each of ours.
_AXES = {
    "tensor": ("tensor", "tensor_transpose", "tensor_sequence"),
    "context": ("context", "sequence", "context_usp_ulysses"),
    "expert": ("expert",),
    "fsdp": ("fsdp", "fsdp_transpose"),
    "data": ("data",),
    "pipeline": ("pipeline",),
}
_FILLS = (
    "ici_fsdp_parallelism",
    "dcn_data_parallelism",
)  # -1 by default: they take the devices that are left
_TYPES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}
_HARMLESS = (
    r"(^|_)(path|dir|directory|name|profiler|checkpoint\w*|goodput|metrics|dataset|tokenizer|token|log|eval|seed"
    r"|learning_rate|warmup|adam|rope|steps|gcs|hf|tensorboard|upload|cost_estimate|config|topology|slices)(_|$)"
    r"|^sa_|^(hardware|framework|workspace|work_group|reuse_example_batch|use_iota_embed|enable_dropout|megablox"
    r"|allow_split_physical_axes|max_segments_per_seq|max_position_embeddings|use_tokamax_splash|attention_type"
    r"|use_qwix_quantization|context_parallel_strategy|use_post_\w+_norm|mlp_activations_limit|partial_rotary_factor"
    r"|inhomogeneous_layer_cycle_interval|normalization_layer_epsilon|num_layers_per_pipeline_stage)$"
)
# Settings that the estimate takes for granted, with their values.
_ASSUMED = {
    "scan_layers": "true",
    "sparse_matmul": "true",
    "dtype": "bfloat16",
    "mu_dtype": "float32",
    "logits_dot_in_fp32": "false",
    "global_parameter_scale": "1",
    "capacity_factor": "-1.0",
}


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


def _devices_a_chip(found: Findings) -> int:
    return 2 if found.values.get("hardware") == "tpu-v7" else 1


def _chips(found: Findings) -> int:
    settings = found.settings
    if settings.get("num_devices"):
        return settings.count("num_devices") // _devices_a_chip(found)
    inside, across = (_product(settings, network) for network in ("ici", "dcn"))
    if min(inside, across) > 0:
        return inside * across // _devices_a_chip(found)
    settings.consulted.clear()
    if settings.get("global_batch_size_to_train_on") and _per_chip(found) > 0:
        passes = settings.count("gradient_accumulation_steps", default=1)
        return round(settings.count("global_batch_size_to_train_on") / (_per_chip(found) * passes))
    settings.consulted.clear()
    return settings.count(CHIPS)


def _slices(found: Findings) -> int:
    settings, chips = found.settings, found.need("chips")
    if (across := _product(settings, "dcn")) > 0:
        return across
    if (inside := _product(settings, "ici")) > 0:
        return max(1, int(chips * _devices_a_chip(found) // inside))
    if settings.number(SLICES, "num_slices", default=-1) >= 1:
        return settings.count(SLICES, "num_slices")
    hardware = load_hardware(found.need("hardware"))
    return 1 if cluster_problem(hardware, chips) else int(chips // slice_chips(hardware, chips))


def _degree(found: Findings, group: str) -> int:
    degree = 1
    for network in ("ici", "dcn"):
        stated = _stated(found.settings, network, group)
        degree *= abs(prod(stated))
        if -1 in stated:
            slices = _slices(found)
            devices = slices if network == "dcn" else found.need("chips") * _devices_a_chip(found) // slices
            degree *= devices // abs(_product(found.settings, network))
    return degree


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
    return 3 if any(prod(stated) != 1 for stated in sharding) or _degree(found, "data") == 1 else 0


def _per_chip(found: Findings) -> float:
    usual = 12 if found.settings.whole else None
    return found.settings.number("per_device_batch_size", default=usual) * _devices_a_chip(found)


def _microbatch(found: Findings) -> int:
    sequences, pp = (
        _per_chip(found) * _degree(found, "tensor") * _degree(found, "context"),
        _degree(found, "pipeline"),
    )
    stated = found.settings.count("num_pipeline_microbatches", default=-1, least=-1)
    return round(sequences * pp / stated if stated > 0 and pp > 1 else sequences)


def _virtual_stages(found: Findings) -> int:
    settings, pp = found.settings, _degree(found, "pipeline")
    repeats = settings.count("num_pipeline_repeats", default=-1, least=-1)
    if pp <= 1 or repeats > 0:
        return repeats if pp > 1 else 1
    return found.layers() // (pp * settings.count("num_layers_per_pipeline_stage", default=1))


def _precision(settings: Settings) -> str:
    """The planner takes fp8 on a TPU as int8."""
    word = settings.word("quantization").removeprefix("quantizationtype.")
    if word in ("", "none"):
        return "bf16"
    if not re.search("fp8|int8|fp4", word):
        raise settings.unreadable("a number format that Shardwise prices")
    return "fp4" if "fp4" in word else "fp8"


def _optimizer(settings: Settings) -> str | None:
    kinds = {"adamw": None, "adam_pax": None, "muon": "muon"}
    kind: str | None = settings.choice(
        kinds | {f"optimizertype.{name}": kinds[name] for name in kinds}, "opt_type", default="adamw"
    )
    if "bfloat16" not in settings.word("weight_dtype"):
        return kind
    if kind:
        raise settings.unreadable("float32, the only width of weights that Shardwise prices with Muon")
    return "adamw-bf16"


def _mesh(found: Findings) -> Readers:
    return {
        "chips": lambda: _chips(found),
        "layout.tp": lambda: _degree(found, "tensor"),
        "layout.pp": lambda: _degree(found, "pipeline"),
        "layout.cp": lambda: _degree(found, "context"),
        "layout.ep": lambda: _degree(found, "expert"),
        "layout.expert_tp": lambda: _degree(found, "tensor") if found.has_experts() else None,
        "layout.dp": found.data_parallel,
        "layout.zero": lambda: _zero(found),
        "layout.replicas": lambda: _degree(found, "data") if _zero(found) == 3 else 1,
        "layout.schedule": lambda: "gpipe" if _degree(found, "pipeline") > 1 else "1f1b",
        "layout.virtual_stages": lambda: _virtual_stages(found),
    }


def _execution(found: Findings) -> Readers:
    settings = found.settings
    return {
        "seq_len": lambda: settings.count("max_target_length", default=2048 if settings.whole else None),
        "global_batch": lambda: (
            int(_per_chip(found) * found.need("chips"))
            * settings.count("gradient_accumulation_steps", default=1)
        ),
        "tokens": lambda: found.maybe(
            lambda: found.budget(settings.count("steps") * found.need("global_batch"))
        ),
        "layout.microbatch": lambda: _microbatch(found),
        "layout.chunked_loss": lambda: settings.count("num_vocab_tiling", default=1) > 1,
        "layout.precision": lambda: _precision(settings),
        "layout.block_scaling": lambda: "mxfp8" in settings.word("quantization") or None,
        "layout.grad_dtype": lambda: settings.choice(_TYPES, "grad_dtype", default="float32"),
        "layout.flash_attention": lambda: settings.word("attention") != "dot_product",
        "optimizer": lambda: _optimizer(settings),
        "mtp_layers": lambda: settings.count("mtp_num_layers", default=0, least=0) or None,
    }


def read(found: Findings) -> None:
    settings = found.settings
    read_model(found)
    for key, reader in (_mesh(found) | _execution(found) | remat_readers(found)).items():
        found.derive(key, reader)
    base = found.maybe(lambda: settings.word("base_config", default="base.yml"))
    if base and not base.endswith("base.yml"):
        found.notes.append(f"“{settings.table['base_config'].spelt}” may set more. Give that file too.")
    if _devices_a_chip(found) > 1:
        found.notes.append("JAX shows each of these chips as two devices. The job counts chips.")
    for name, assumed in _ASSUMED.items():
        if (stated := settings.get(name)) and str(stated.value).lower() not in (
            assumed,
            assumed.removesuffix(".0"),
        ):
            found.ignored.append(stated.spelt)
    found.ignored += settings.unread(_HARMLESS, ("use_ring_of_experts", "enable_diloco"))
