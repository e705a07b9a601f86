"""The variables that `:::{planner}` declares for its page, in the terms of front matter."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shardwise.chapter.subject import TRAINING
from shardwise.explorable.declaration import declared_variable
from shardwise.frameworks import REAL_FRAMEWORKS
from shardwise.parallel.layout import GENERIC, KEYS

Spec = dict[str, Any]


def _menu(label: str, choices: Mapping[str, str], default: str = "", is_open: bool = False) -> Spec:
    """The default is the first choice, unless another is given."""
    return {"label": label, "choices": choices, "default": default or next(iter(choices)), "open": is_open}


def _usual_or(*words: str) -> dict[str, str]:
    return {"any": "usual", **_as_written(*words)}


def _as_written(*keys: str) -> dict[str, str]:
    return {key: key for key in keys}


def _switch(label: str, default: str) -> Spec:
    return _menu(label, _as_written("on", "off"), default)


def _optional(label: str, unset: str, most: float, **more: object) -> Spec:
    """A number that shows the word `unset` until the reader gives it."""
    return {"label": label, "default": unset, "unset": unset, "min": 0, "max": most, **more}


def _pinned_number(label: str, most: int, step: int | str = "double") -> Spec:
    return _optional(label, "any", most, step=step)


def _pinned_choice(label: str, choices: Mapping[str, str], is_open: bool = False) -> Spec:
    return _menu(label, {"any": "any", **choices}, is_open=is_open)


_DROPOUT: Spec = {"default": 0, "min": 0, "max": 1, "step": 0.05}
_MOMENT_TYPES = {"any": "usual", **_as_written("fp32", "bf16", "fp16", "fp8")}
# It has no control, and a dropped file sets it.
_FREE_TEXT: Spec = {"default": "none", "open": True, "choices": {"none": "none"}}

# A framework's own title would load its folder. One that is not listed here is shown by its key.
_TITLES = {"megatron": "Megatron-LM", "maxtext": "MaxText", "transformers": "Transformers"}
_FRAMEWORKS = {**{key: _TITLES.get(key, key) for key in REAL_FRAMEWORKS}, GENERIC: "a generic framework"}
_EXPORTS = {
    "job": "a job file",
    "markdown": "Markdown",
    "csv": "CSV",
    **{key: f"{_FRAMEWORKS[key]} {'flags' if key == 'megatron' else 'settings'}" for key in REAL_FRAMEWORKS},
}
_OPTIMIZERS = {
    "adamw": "AdamW",
    "adamw-bf16": "AdamW in bf16",
    "adamw-8bit": "8-bit AdamW",
    "muon": "Muon",
    "adamw-fused": "fused AdamW",
    "adamw-foreach": "unfused AdamW",
    "adamw-4bit": "4-bit AdamW",
    "paged-adamw": "paged AdamW",
    "paged-adamw-8bit": "paged 8-bit AdamW",
    "adafactor": "Adafactor",
}
_LORA_TARGETS = {
    "all-linear": "all linear",
    "q_proj,v_proj": "q and v",
    "q_proj,k_proj,v_proj,o_proj": "attention",
}
_HEADROOMS = {"error": "usual", "0": "none", "0.05": "5%", "0.1": "10%", "0.2": "20%"}
_DATES = {"newest": "today", **{f"{year}-01": f"early {year}" for year in (2026, 2025, 2024, 2023)}}
_COMPILED = {"none": "nothing", "loss": "the loss", "model,loss": "the layers and the loss"}
_SCHEDULES = {
    "1f1b": "1F1B",
    "interleaved": "interleaved",
    "zero-bubble": "zero-bubble",
    "gpipe": "GPipe",
    "interleaved-zero-bubble": "interleaved ZB",
    "zbv": "ZB-V",
    "dualpipev": "DualPipeV",
}
_RECOMPUTED = {
    "none": "the usual",
    "core_attn": "attention",
    "layernorm,mlp_act": "norms, activation",
    "mlp": "dense MLP",
    "moe": "experts",
}
_OFFLOADED = {
    **_as_written("none", "activations", "optimizer"),
    "activations,optimizer": "both",
    "optimizer,weights": "all state",
}

# A link lists its values in this order.
_SPECS: dict[str, Spec] = {
    "mode": _menu("what to do", {"plan": "Plan a new run", "check": "Check my run"}),
    "chips": {"label": "chips", "default": 512, "min": 1, "max": 2**21, "step": "double", "unit": "chips"},
    "days": {"label": "deadline", "default": 60, "min": 0.1, "max": 10_000, "unit": "days"},
    "price_per_chip_hour": _optional("price of a chip-hour", "?", 10_000),
    "hardware_2": {"label": "second chip", "default": "none", "choices": "hardware"},
    "hardware_3": {"label": "third chip", "default": "none", "choices": "hardware"},
    "hardware_4": {"label": "fourth chip", "default": "none", "choices": "hardware"},
    "price_2": _optional("its price", "?", 10_000),
    "price_3": _optional("its price", "?", 10_000),
    "price_4": _optional("its price", "?", 10_000),
    "compare_on": _menu(
        "how many of each chip", {"chips": "The same number", "deadline": "Enough for the deadline"}
    ),
    "failures_per_chip_day": _optional("failures a chip-day", "usual", 1),
    "checkpoint_s": _optional("time to checkpoint", "usual", 100_000, unit="seconds"),
    "restart_s": _optional("time to restart", "usual", 100_000, unit="seconds"),
    "measured_step": _optional("measured step", "?", 10_000, unit="seconds"),
    "measured_memory": _optional("measured peak", "?", 10e12, unit="bytes"),
    "outcome": _menu("the run", {"runs": "takes steps", "oom": "runs out of memory"}),
    "measured_failure": _FREE_TEXT,
    "ignore": _FREE_TEXT,
    "calibration": _FREE_TEXT,
    "finetune": _menu("fine-tuning", {"none": "all weights", "lora": "LoRA", "qlora": "QLoRA"}),
    "lora_rank": {"label": "LoRA rank", "default": 16, "min": 1, "max": 4096, "step": "double"},
    "lora_targets": _menu("LoRA targets", _LORA_TARGETS, is_open=True),
    "framework": _menu("framework", {"any": "any framework", **_FRAMEWORKS}),
    "optimizer": _menu("optimizer", _OPTIMIZERS),
    "precision": _menu("matmuls", _as_written("bf16", "fp16", "fp8", "fp4")),
    "block_scaling": _switch("block-scaled fp8", "off"),
    "fp8_dispatch": _switch("fp8 dispatch", "off"),
    "cuda_graphs": _switch("CUDA graphs", "off"),
    "routing_imbalance": _optional("routing imbalance", "usual", 16, step=0.05),
    "headroom": _menu("headroom", _HEADROOMS, is_open=True),
    "mtp_layers": {"label": "prediction layers", "default": 0, "min": 0, "max": 8, "step": 1},
    "software_date": _menu("software of", _DATES, is_open=True),
    "torch_compile": _menu("an older torchtitan compiles", _COMPILED, is_open=True),
    "cross_entropy_fusion": _menu("fused loss", {"te": "TE’s", **_as_written("native", "none")}),
    "attention_dropout": {"label": "attention dropout", **_DROPOUT},
    "hidden_dropout": {"label": "hidden dropout", **_DROPOUT},
    "tp_comm_overlap": _menu("TP overlap", {"any": "usual", **_as_written("on", "off")}),
    "overlap_param_gather": _menu("overlap of the weights’ gather", {"on": "usual", "off": "off"}),
    "fp8_param_gather": _menu("weights only in fp8", {"any": "usual", **_as_written("on", "off")}),
    "exp_avg_dtype": _menu("first moment", _MOMENT_TYPES),
    "exp_avg_sq_dtype": _menu("second moment", _MOMENT_TYPES),
    "grad_dtype": _menu("gradients", _as_written("fp32", "bf16", "fp16")),
    "flash_attention": _switch("flash attention", "on"),
    "sequence_parallel": _switch("sequence parallel", "on"),
    "overlap": _switch("overlap", "on"),
    "pick": _menu("the layout in detail", _as_written("1", "2", "3", "4", "5", "6", "yours")),
    "pin_tp": _pinned_number("TP", 4096),
    "pin_cp": _pinned_number("CP", 16_384),
    "pin_dp": _pinned_number("DP", 2**21),
    "pin_pp": _pinned_number("PP", 1024),
    "pin_ep": _pinned_number("EP", 16_384),
    "pin_expert_tp": _pinned_number("expert TP", 4096),
    "pin_zero": _pinned_choice("ZeRO stage", _as_written("0", "1", "2", "3")),
    "pin_replicas": _pinned_number("replicas", 2**21),
    "pin_microbatch": _pinned_number("microbatch", 65_536),
    "pin_schedule": _pinned_choice("schedule", _SCHEDULES),
    "pin_virtual_stages": _pinned_number("chunks", 256),
    "pin_recompute": _pinned_choice("recompute", _as_written("none", "selective", "full")),
    "pin_recompute_layers": _pinned_number("layers redone", 256, step=1),
    "pin_recompute_modules": _pinned_choice("modules redone", _RECOMPUTED, is_open=True),
    "pin_offload": _pinned_choice("offload", _OFFLOADED, is_open=True),
    "pin_offload_layers": _pinned_number("layers offloaded", 256, step=1),
    "pin_chunked_loss": _pinned_choice("chunked loss", _as_written("on", "off")),
    "pin_dispatcher": _pinned_choice("dispatcher", {"alltoall": "all-to-all", "deepep": "DeepEP"}),
    "pin_expert_overlap": _pinned_choice("EP overlap", _as_written("on", "off")),
    "pin_stage_layers": _pinned_choice("stages", {"none": "even"}, is_open=True),
    "pins": _menu("what your choices do", {"compare": "Compare only", "hold": "Hold for the whole plan"}),
    "reference": _menu("DPO’s reference", _usual_or("resident", "precomputed", "adapters")),
    "sharding": _menu("sharding", _usual_or(*KEYS["sharding"].words)),
    "weight_dtype": _menu("weights loaded in", _usual_or(*KEYS["weight_dtype"].words)),
    "autocast": _menu("autocast", _usual_or("on", "off")),
    "attention_kernel": _menu("attention kernel", _usual_or(*KEYS["attention_kernel"].words)),
    "loss_kernel": _menu("loss kernel", _usual_or(*KEYS["loss_kernel"].words)),
    "liger_kernels": _menu("Liger’s kernels", _usual_or("on", "off")),
    "lora_kernels": _menu("Axolotl’s LoRA kernels", _usual_or("on", "off")),
    "sync_each_batch": _menu("reduce each microbatch", _usual_or("on", "off")),
    "bucket_size": _menu("DeepSpeed’s bucket", {"any": "usual"}, is_open=True),
    "export": _menu("export format", _EXPORTS),
}

PLANNER_VARIABLES = {name: declared_variable(name, spec, TRAINING) for name, spec in _SPECS.items()}

# No routing is more even than 1, so a drag goes from “usual” straight to that.
_IMBALANCE = PLANNER_VARIABLES["routing_imbalance"]
PLANNER_VARIABLES["routing_imbalance"] = replace(
    _IMBALANCE, stops=tuple(stop for stop in _IMBALANCE.stops if not 0 < stop < 1)
)
