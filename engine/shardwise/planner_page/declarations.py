"""The variables that `:::{planner}` declares for its page, in the terms of front matter."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shardwise.errors import InputError
from shardwise.explorable.declaration import declared_variable
from shardwise.explorable.variable import Setting, Variable, binary_stops, decimal_stops, even_stops
from shardwise.frameworks import REAL_FRAMEWORKS
from shardwise.job.job import MAX_BATCH, MAX_SAMPLES, MAX_SEQ_LEN
from shardwise.job.tools import TOOL_TITLES
from shardwise.parallel.layout import GENERIC, KEYS
from shardwise.planner_page.menus import WITH_LONGER_MENUS
from shardwise.planner_page.variables import OFFER_VARIABLES, OWN_SETTINGS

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
    OWN_SETTINGS: "its framework’s settings",
    "job": "a job file",
    "markdown": "Markdown",
    "csv": "CSV",
    "trace": "a trace for Perfetto",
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
    "experts": "routed experts",
}
_SAVED_MODULES = {
    "none": "nothing",
    "embed_tokens": "the embedding",
    "lm_head": "the head",
    "embed_tokens,lm_head": "both",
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
    "mode": _menu(
        "what to do", {"finetune": "Fine-tune", "plan": "Pre-train", "check": "Check my run"}, "plan"
    ),
    "chips": {"label": "chips", "default": 512, "min": 1, "max": 2**21, "step": "double", "unit": "chips"},
    "global_batch": _optional("sequences in a batch", "?", MAX_BATCH, step="double"),
    "samples": _optional("samples", "?", MAX_SAMPLES, step="double", unit="count"),
    "epochs": {"label": "epochs", "default": 1, "min": 1e-6, "max": 1e6},
    "mean_seq_len": _optional("mean length", "full", MAX_SEQ_LEN, step="double"),
    "packing": _switch("packing", "off"),
    "objective": _menu("objective", {"lm": "SFT", "dpo": "DPO"}),
    "days": {"label": "deadline", "default": 60, "min": 0.1, "max": 10_000, "unit": "days"},
    "price_per_chip_hour": _optional("hourly price", "?", 10_000),
    "hardware_2": {"label": "second chip", "default": "none", "choices": "hardware"},
    "hardware_3": {"label": "third chip", "default": "none", "choices": "hardware"},
    "hardware_4": {"label": "fourth chip", "default": "none", "choices": "hardware"},
    "price_2": _optional("second price", "?", 10_000),
    "price_3": _optional("third price", "?", 10_000),
    "price_4": _optional("fourth price", "?", 10_000),
    "compare_on": _menu(
        "how many of each chip", {"chips": "The same number", "deadline": "Enough for the deadline"}
    ),
    "failures_per_chip_day": _optional("failures a chip-day", "usual", 1),
    "checkpoint_s": _optional("time to checkpoint", "usual", 100_000, unit="seconds"),
    "restart_s": _optional("time to restart", "usual", 100_000, unit="seconds"),
    "measured_step": _optional("measured step", "?", 10_000, unit="seconds"),
    "measured_memory": _optional("measured peak", "?", 10e12, unit="bytes"),
    "outcome": _menu("outcome", {"runs": "runs", "oom": "hits OOM"}),
    "measured_failure": _FREE_TEXT,
    "measured_for": _FREE_TEXT,
    "stated": _FREE_TEXT,
    "price_for": _FREE_TEXT,
    "ignore": _FREE_TEXT,
    "calibration": _FREE_TEXT,
    "finetune": _menu("fine-tuning", {"none": "all weights", "lora": "LoRA", "qlora": "QLoRA"}),
    "lora_rank": {"label": "LoRA rank", "default": 16, "min": 1, "max": 4096, "step": "double"},
    "lora_targets": _menu("LoRA targets", _LORA_TARGETS, is_open=True),
    "lora_dropout": {"label": "LoRA dropout", **_DROPOUT},
    "modules_to_save": _menu("trained whole", _SAVED_MODULES, is_open=True),
    "qlora_bits": _menu("QLoRA’s base", {"4": "4-bit", "8": "8-bit"}),
    "double_quant": _switch("double quantization", "on"),
    "quantize_experts": _menu("quantized experts", _usual_or("on", "off")),
    "adapter_dtype": _menu("adapters in", _usual_or("fp32", "bf16")),
    "qlora_upcast": _menu("the rest in fp32", _usual_or("on", "off")),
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
    "tool": _menu("changes in the keys of", TOOL_TITLES),
    "accelerate_config": _switch("sharded by Accelerate’s config", "off"),
    "grad_dtype": _menu("gradients", _as_written("fp32", "bf16", "fp16")),
    "flash_attention": _switch("flash attention", "on"),
    "sequence_parallel": _switch("sequence parallel", "on"),
    "overlap": _switch("overlap", "on"),
    "pick": _menu("the layout in detail", _as_written("1", "2", "3", "4", "5", "6", "yours"), is_open=True),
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
    "export": _menu("export format", _EXPORTS, "job"),
}

_PRICES = [price for _, price in OFFER_VARIABLES]
_CURRENCY = re.compile(r"(?i)[$€£¥₹]|\b(?:usd|eur|gbp|cny|jpy|inr)\b|/ ?h(?:r|our)?\b")
# Where a drag lands, if not at the round values that a range gives.
_STOPS = {
    "routing_imbalance": (0, *even_stops(1, 16, 0.05)),  # no routing is more even than 1
    "samples": (0, *decimal_stops(100, 1e9)),
    "epochs": (0.1, 0.25, 0.5, *even_stops(1, 20)),
    "mean_seq_len": (0, *binary_stops(32, 2**20, 1.5)),
}


class _Labelled(Variable):
    """A refusal names the control as the page does. A price may have its currency's sign."""

    def read(self, text: str) -> Setting:
        plain = _CURRENCY.sub("", text) if self.name in _PRICES else text
        try:
            return super().read(plain)
        except InputError as error:
            raise InputError(re.sub(rf"^{self.name}\b", self.label, str(error))) from None


def _declared(name: str, spec: Spec) -> Variable:
    variable = declared_variable(name, spec, WITH_LONGER_MENUS)
    stops = _STOPS.get(name, variable.stops)
    return _Labelled(**vars(replace(variable, stops=stops, is_length=name == "mean_seq_len")))


PLANNER_VARIABLES = {name: _declared(name, spec) for name, spec in _SPECS.items()}
