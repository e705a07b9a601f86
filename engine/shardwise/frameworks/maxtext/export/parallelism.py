"""A layout as MaxText's settings, which its configs/base.yml and configs/types.py define.

Layouts here count devices, as `devices.on_devices` gives them.
"""

from itertools import product

from shardwise.frameworks.maxtext.batch import (
    SPLASH_BLOCKS,
    passes,
    per_device_batch_size,
    splash_block,
    vocab_tiles,
)
from shardwise.frameworks.maxtext.configs import Config
from shardwise.frameworks.maxtext.devices import devices_per_chip
from shardwise.frameworks.maxtext.execution.remat import (
    LANES,
    OFFLOADED_NAMES,
    has_iota_embedding,
    kept_names,
    policy_of,
)
from shardwise.frameworks.maxtext.mesh import slice_chips, split_axes, topology
from shardwise.frameworks.maxtext.settings import JOB, LAYOUT
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_BLOCK_KEYS = ("q", "kv", "kv_compute", "q_dkv", "kv_dkv", "kv_dkv_compute", "q_dq", "kv_dq")
_EXPERT_TILE = 1024  # base.yml's, along both of a matrix's axes
_PACKED_DOCUMENTS = 32  # the most in one sequence; Transformer Engine needs a bound


def trial_settings(job: Job) -> Config:
    """A short run that needs no data, bucket or cloud project."""
    return {
        "base_config": "base.yml",
        "run_name": f"shardwise-{topology(job.hardware, job.chips) or job.hardware.family}",
        "dataset_type": "synthetic",
        "steps": 20,
        "enable_checkpointing": False,
        "enable_goodput_recording": False,
        "monitor_goodput": False,
    }


def mesh_settings(job: Job, layout: Layout) -> Config:
    devices = devices_per_chip(job.hardware) * slice_chips(job.hardware, job.chips)
    inside, across = split_axes(layout, devices)
    return {
        "hardware": "tpu" if job.hardware.platform == "tpu" else "gpu",
        **{f"ici_{axis}_parallelism": degree for axis, degree in inside.items()},
        **{f"dcn_{axis}_parallelism": degree for axis, degree in across.items()},
        # Without it, jax's mesh_utils wants each degree to be a product of whole sides of the slice.
        "allow_split_physical_axes": True,
        "shard_optimizer_over_data": layout.zero == 1,
    }


def batch_settings(job: Job, layout: Layout) -> Config:
    return {
        **JOB.written(job, "seq_len"),
        "per_device_batch_size": per_device_batch_size(job, layout),
        "gradient_accumulation_steps": passes(job, layout),
        "num_vocab_tiling": vocab_tiles(job, layout),
    }


def pipeline_settings(job: Job, layout: Layout) -> Config:
    if layout.pp == 1:
        return {}
    return {
        "num_layers_per_pipeline_stage": job.model.layers // (layout.pp * layout.virtual_stages),
        "num_pipeline_repeats": layout.virtual_stages,
        "num_pipeline_microbatches": job.microbatches(layout),
    }


def memory_settings(job: Job, layout: Layout) -> Config:
    offloaded = OFFLOADED_NAMES if "activations" in layout.offload else ()
    settings: Config = {"scan_layers": True, "remat_policy": layout.recompute}
    if layout.recompute == "selective" or offloaded:
        names = kept_names(job.model, policy_of(layout.recompute, layout.recompute_modules))
        settings["remat_policy"] = "custom"
        settings |= {name: "offload" if name in offloaded else "device" for name in names}
    return settings | {"optimizer_memory_host_offload": "optimizer" in layout.offload}


def _tpu_quantization(job: Job, layout: Layout) -> Config:
    """Qwix's int8 leaves routed experts in 16 bits, so those take AQT's."""
    recipe = "fp8_full" if job.hardware.eight_bit == "fp8" else "int8"
    if not job.model.is_moe:
        return {"quantization": recipe, "use_qwix_quantization": True}
    settings = {
        "quantization": recipe,
        "use_qwix_quantization": recipe != "int8",
        "quantize_router_proj": False,
    }
    # AQT cuts the batch into parts with a scale each. Its own number of parts need not divide the batch.
    return settings | {"quantization_local_shard_count": layout.dp} if recipe == "int8" else settings


def number_settings(job: Job, layout: Layout) -> Config:
    settings: Config = {
        "opt_type": "muon" if job.optimizer == "muon" else "adamw",
        "dtype": "bfloat16",
        "weight_dtype": "bfloat16" if job.optimizer == "adamw-bf16" else "float32",
        **LAYOUT.written(layout),
    }
    if not layout.is_quantized:
        return settings
    if job.hardware.platform == "tpu":
        return settings | _tpu_quantization(job, layout)
    fp8 = "te_mxfp8" if layout.block_scaling else "te_fp8_currentscaling"
    return settings | {"quantization": "te_nvfp4" if layout.precision == "fp4" else fp8}


def _expert_tiles(job: Job, layout: Layout) -> Config:
    """A quantized grouped matmul takes only whole tiles. Failing that, one tile spans the width."""
    model = job.model
    settings: Config = {}
    for axis, width in (
        ("embed", model.routed_width),
        ("mlp", model.expert_ffn // layout.tp),
    ):
        tile = next((size for size in range(_EXPERT_TILE, 0, -LANES) if width % size == 0), width)
        if tile != _EXPERT_TILE:
            matmuls = product(("wi", "wo"), ("fwd", "dlhs", "drhs"))
            settings |= {f"{matrix}_tile_{direction}_{axis}_dim": tile for matrix, direction in matmuls}
    return settings


def kernel_settings(job: Job, layout: Layout) -> Config:
    on_tpus = job.hardware.platform == "tpu"
    settings: Config = {"attention": "dot_product"}
    if layout.flash_attention and on_tpus:
        settings["attention"] = "flash"
        if (block := splash_block(job.seq_len, layout.cp)) != SPLASH_BLOCKS[0]:
            settings |= {f"sa_block_{key}": block for key in _BLOCK_KEYS}
        if job.model.sparse:
            settings["use_tokamax_splash"] = True
    elif layout.flash_attention:
        settings |= {"attention": "cudnn_flash_te", "max_segments_per_seq": _PACKED_DOCUMENTS}
    if layout.cp > 1:
        settings["context_parallel_strategy"] = "all_gather" if on_tpus else "ring"
    if has_iota_embedding(layout):
        settings["use_iota_embed"] = True
    if job.model.is_moe:
        settings |= {"sparse_matmul": True, "megablox": on_tpus}
        if on_tpus and layout.is_quantized:
            settings |= _expert_tiles(job, layout)
    return settings
