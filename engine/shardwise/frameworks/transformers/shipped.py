"""The configs that the tools ship, by the names that their settings use, as far as they bear on a step."""

from typing import Any, NamedTuple

from shardwise.job.tools import AXOLOTL, LLAMA_FACTORY, LLAMA_FACTORY_V1, SWIFT

ShippedConfig = dict[str, Any]
OPTIMIZER, ALL_STATES = ("optimizer",), ("optimizer", "weights")


class ZeroConfig(NamedTuple):
    """A config of DeepSpeed's, by the keys of a layout."""

    zero: int
    bucket_size: int = 0
    offload: tuple[str, ...] = ()
    overlap: bool = False

    def settings(self) -> ShippedConfig:
        table = {
            "stage": self.zero,
            "overlap_comm": self.overlap,
            "reduce_bucket_size": self.bucket_size or "auto",
        }
        table |= {f"offload_{part.replace('weights', 'param')}.device": "cpu" for part in self.offload}
        return {f"zero_optimization.{name}": value for name, value in table.items()}


_SMALL, _LARGE = 200_000_000, 500_000_000
_OF_LLAMA_FACTORY = {
    "examples/deepspeed/ds_z0_config.json": ZeroConfig(0, _LARGE),
    "examples/deepspeed/ds_z2_config.json": ZeroConfig(2, _LARGE),
    "examples/deepspeed/ds_z2_offload_config.json": ZeroConfig(2, _LARGE, OPTIMIZER),
    "examples/deepspeed/ds_z3_config.json": ZeroConfig(3),
    "examples/deepspeed/ds_z3_offload_config.json": ZeroConfig(3, offload=ALL_STATES),
}
# ms-swift's are names that it looks up. The others are files of the tool's repository, which users may edit.
DEEPSPEED_CONFIGS = {
    SWIFT: {
        "zero0": ZeroConfig(0, _SMALL),
        "zero1": ZeroConfig(1, _SMALL),
        "zero2": ZeroConfig(2, _SMALL),
        "zero2_offload": ZeroConfig(2, _SMALL, OPTIMIZER),
        "zero3": ZeroConfig(3),
        "zero3_offload": ZeroConfig(3, offload=ALL_STATES),
    },
    LLAMA_FACTORY: _OF_LLAMA_FACTORY,
    LLAMA_FACTORY_V1: _OF_LLAMA_FACTORY,
    AXOLOTL: {
        "deepspeed_configs/zero1.json": ZeroConfig(1, _LARGE, overlap=True),
        "deepspeed_configs/zero2.json": ZeroConfig(2, _LARGE, OPTIMIZER, overlap=True),
        "deepspeed_configs/zero3.json": ZeroConfig(3, overlap=True),
        "deepspeed_configs/zero3_bf16.json": ZeroConfig(3, overlap=True),
        "deepspeed_configs/zero3_bf16_cpuoffload_all.json": ZeroConfig(3, offload=ALL_STATES, overlap=True),
        "deepspeed_configs/zero3_bf16_cpuoffload_params.json": ZeroConfig(
            3, offload=("weights",), overlap=True
        ),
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
