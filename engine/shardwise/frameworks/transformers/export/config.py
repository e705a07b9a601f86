"""The file's paragraphs: how to launch it, the model, its adapters, the batch, the step and the sharding."""

from dataclasses import replace
from math import ceil
from typing import Any

from shardwise.catalog.hub import hub_id_of
from shardwise.frameworks.common.comments import comment
from shardwise.frameworks.transformers import features, settings
from shardwise.frameworks.transformers.export import sharding
from shardwise.job.finetune import ALL_LINEAR, Finetune
from shardwise.job.job import Job
from shardwise.job.objectives import DPO
from shardwise.job.objectives.dpo import PRECOMPUTED
from shardwise.parallel.layout import Layout

FILE_NAME = "trl_config.yaml"
# Phi-3 and its kin have one matrix for each of these groups. PEFT passes over a name that a model lacks.
_FUSED_TARGETS = {"qkv_proj": {"q_proj", "k_proj", "v_proj"}, "gate_up_proj": {"gate_proj", "up_proj"}}
_EXPERT_WEIGHTS = ("experts.gate_up_proj", "experts.down_proj")


def _yaml(table: dict[str, Any]) -> list[str]:
    # An estimate loads this module, and needs no YAML.
    import yaml

    return yaml.safe_dump(table, sort_keys=False).splitlines() if table else []


def _packages(job: Job, layout: Layout) -> list[str]:
    optimizer = features.optimizer(job)
    needs = {
        "peft": job.finetune is not None,
        "bitsandbytes": features.is_quantized(job) or "8bit" in optimizer or "paged" in optimizer,
        "torchao": optimizer == "adamw-4bit",
        "deepspeed": features.uses_deepspeed(layout),
        "liger-kernel": layout.liger_kernels,
        "kernels": layout.flash_attention and layout.attention_kernel == "flash",
        "flash-linear-attention": job.model.linear is not None,
    }
    return ["trl", *filter(needs.get, needs)]


def _where(job: Job, layout: Layout) -> str:
    nodes, each = sharding.nodes(job), job.hardware.chips_per_host
    if not sharding.launcher(job, layout):
        return (
            "TRL uses every GPU that it sees, so on a machine with several, set CUDA_VISIBLE_DEVICES to one."
        )
    if nodes == 1:
        return ""
    last = f" On the last, add --nproc_per_node {job.chips % each}." if job.chips % each else ""
    return f"Run it on each of the {nodes:,} nodes, adding --node_rank RANK --master_addr HOST.{last}"


def _launch(job: Job, layout: Layout) -> list[str]:
    model = "" if hub_id_of(job.model) else " --model_name_or_path YOUR_MODEL"
    command = "dpo" if job.objective == DPO else "sft"
    return [
        "# To train:",
        f"#   pip install {' '.join(_packages(job, layout))}",
        f"#   trl {command} --config {FILE_NAME}{model} --dataset_name YOUR_DATA",
        *comment(f"The learning rate and all else are TRL's defaults. {_where(job, layout)}".strip()),
    ]


def _model(job: Job, layout: Layout) -> dict[str, Any]:
    table = {"model_name_or_path": hub_id} if (hub_id := hub_id_of(job.model)) else {}
    table |= settings.LAYOUT.written(layout, "weight_dtype", "attention_kernel", "liger_kernels")
    if not layout.flash_attention:
        table["attn_implementation"] = settings.EAGER_ATTENTION
    return table


def _targets(job: Job, finetune: Finetune) -> dict[str, Any]:
    modules = [name for name in finetune.targets if name != "experts"]
    if hub_id_of(job.model).lower().startswith("microsoft/phi-"):
        modules += [fused for fused, parts in _FUSED_TARGETS.items() if parts.intersection(modules)]
    table: dict[str, Any] = {"lora_target_modules": ALL_LINEAR if ALL_LINEAR in modules else modules}
    # PEFT finds the experts by the MLP's names only in some families.
    if features.adapts_fused_experts(job):
        table["lora_target_parameters"] = list(_EXPERT_WEIGHTS)
    return table


def _adapters(job: Job, layout: Layout) -> dict[str, Any]:
    if job.finetune is None:
        return {}
    finetune = job.finetune._replace(dropout=features.dropout(job))
    table = {"use_peft": True, **settings.FINETUNE.written(finetune, "rank", "dropout")}
    table |= _targets(job, finetune)
    if finetune.modules_to_save:
        table["lora_modules_to_save"] = list(finetune.modules_to_save)
    if features.is_quantized(job):
        table[settings.QUANTIZED[finetune.bits]] = True
    if features.is_quantized(job) and finetune.bits == 4:
        table |= settings.FINETUNE.written(finetune, "double_quant")
        if features.uses_fsdp(layout) or layout.zero == 3:  # Only weights of one format are sharded together.
            table["bnb_4bit_quant_storage"] = settings.LAYOUT["weight_dtype"].spell(layout.weight_dtype)
    return table


def _batch(job: Job, layout: Layout) -> dict[str, Any]:
    table = settings.JOB.written(job, "seq_len", "packing") | settings.LAYOUT.written(layout, "microbatch")
    table["gradient_accumulation_steps"] = job.microbatches(layout)
    if job.tokens:
        return table | {"max_steps": ceil(job.tokens / job.trained_tokens)}
    return table | settings.JOB.written(job, "epochs")


def _step(job: Job, layout: Layout) -> dict[str, Any]:
    table: dict[str, Any] = {half: layout.autocast and layout.precision == half for half in ("bf16", "fp16")}
    table |= settings.JOB.written(replace(job, optimizer=features.optimizer(job)), "optimizer")
    # Each is its command's default and is refused by the other, so the file says which it is for.
    table["loss_type"] = ["sigmoid"] if job.objective == DPO else "nll"
    table["activation_checkpointing"] = layout.recompute != "none"
    extras: dict[str, Any] = {
        "activation_checkpointing_kwargs": layout.recompute == "selective" and {"selective": True},
        "activation_offloading": "activations" in layout.offload,
        "precompute_ref_log_probs": job.objective == DPO and job.reference == PRECOMPUTED,
    }
    return table | {name: value for name, value in extras.items() if value}


def write(job: Job, layout: Layout) -> list[list[str]]:
    tables = (
        _model(job, layout),
        _adapters(job, layout),
        _batch(job, layout),
        _step(job, layout),
        sharding.launcher(job, layout) | sharding.sharding(job, layout),
        sharding.environment(layout),
    )
    return [_launch(job, layout), *map(_yaml, tables)]
