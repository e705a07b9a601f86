"""The configs that the tools ship, by the names that their settings use, as far as they bear on a step."""

from typing import Any

from shardwise.job.tools import AXOLOTL, LLAMA_FACTORY, LLAMA_FACTORY_V1, SWIFT

ShippedConfig = dict[str, Any]


def _zero(stage: int, bucket: object, *offloaded: str, overlap: bool = False) -> ShippedConfig:
    settings = {"stage": stage, "overlap_comm": overlap, "reduce_bucket_size": bucket}
    settings |= {f"offload_{what}.device": "cpu" for what in offloaded}
    return {f"zero_optimization.{name}": value for name, value in settings.items()}


_OF_LLAMA_FACTORY = {
    "examples/deepspeed/ds_z0_config.json": _zero(0, 5e8),
    "examples/deepspeed/ds_z2_config.json": _zero(2, 5e8),
    "examples/deepspeed/ds_z2_offload_config.json": _zero(2, 5e8, "optimizer"),
    "examples/deepspeed/ds_z3_config.json": _zero(3, "auto"),
    "examples/deepspeed/ds_z3_offload_config.json": _zero(3, "auto", "optimizer", "param"),
}
# ms-swift's are names that it looks up. The others are files of the tool's repository, which users may edit.
DEEPSPEED_CONFIGS: dict[str, dict[str, ShippedConfig]] = {
    SWIFT: {
        "zero0": _zero(0, 2e8),
        "zero1": _zero(1, 2e8),
        "zero2": _zero(2, 2e8),
        "zero2_offload": _zero(2, 2e8, "optimizer"),
        "zero3": _zero(3, "auto"),
        "zero3_offload": _zero(3, "auto", "optimizer", "param"),
    },
    LLAMA_FACTORY: _OF_LLAMA_FACTORY,
    LLAMA_FACTORY_V1: _OF_LLAMA_FACTORY,
    AXOLOTL: {
        "deepspeed_configs/zero1.json": _zero(1, 5e8, overlap=True),
        "deepspeed_configs/zero2.json": _zero(2, 5e8, "optimizer", overlap=True),
        "deepspeed_configs/zero3_bf16.json": _zero(3, "auto", overlap=True),
        "deepspeed_configs/zero3.json": _zero(3, "auto", overlap=True),
        "deepspeed_configs/zero3_bf16_cpuoffload_all.json": _zero(
            3, "auto", "optimizer", "param", overlap=True
        ),
        "deepspeed_configs/zero3_bf16_cpuoffload_params.json": _zero(3, "auto", "param", overlap=True),
    },
}
SWIFT_FSDP_CONFIGS: dict[str, ShippedConfig] = {
    "fsdp2": {"version": 2, "reshard_after_forward": True, "activation_checkpointing": True}
}


def _launch(kind: str, processes: int = 8, **more: object) -> ShippedConfig:
    return {"distributed_type": kind, "mixed_precision": "bf16", "num_processes": processes, **more}


_WRAPPED: ShippedConfig = {"fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP"}
# For `trl sft --accelerate_config NAME`. That for a single GPU asks for eight processes, and starts one.
TRL_ACCELERATE_CONFIGS = {
    "single_gpu": _launch("NO", 1),
    "multi_gpu": _launch("MULTI_GPU"),
    "fsdp1": _launch("FSDP", fsdp_version=1, **_WRAPPED),
    "fsdp2": _launch("FSDP", fsdp_version=2, **_WRAPPED),
    "zero1": _launch("DEEPSPEED", zero_stage=1, gradient_accumulation_steps=1),
    "zero2": _launch("DEEPSPEED", zero_stage=2),
    "zero3": _launch("DEEPSPEED", zero_stage=3),
}
