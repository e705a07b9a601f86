"""What the stack does with a job that its user may not expect, and what no trace or run has checked."""

from collections.abc import Iterator

from shardwise.catalog.model import LINEAR, ORDINARY
from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.execution.states import PAGED, stored
from shardwise.job.job import Job
from shardwise.job.sentence import with_keys
from shardwise.parallel.layout import Layout


def on_adapters(job: Job) -> Iterator[str]:
    if job.finetune and job.finetune.dropout and not features.dropout(job):
        by_peft = features.adapts_fused_experts(job)
        cause = "PEFT refuses it with adapters on routed experts" if by_peft else "TRL turns it off for DPO"
        yield f"LoRA’s dropout is left out, since {cause}."
    if job.model.is_moe and features.is_quantized(job) and not features.quantizes_experts(job):
        yield "The routed experts stay in 16 bits, since bitsandbytes quantizes only Linear modules."


def cautions(job: Job, layout: Layout) -> Iterator[str]:
    yield from on_adapters(job)
    if not job.finetune and stored(job, layout).trains_in_16_bits:
        yield with_keys(
            "The weights are updated in 16 bits, where small steps round away. With a `weight_dtype` of fp32 "
            "they would not."
        )
    if features.running_optimizer(job, layout) != features.optimizer(job):
        yield "DeepSpeed updates the weights on the host with its own 32-bit Adam, whatever the optimizer."
    elif features.optimizer(job) in PAGED:
        yield "The optimizer’s state is paged: it takes the GPU’s spare room, and the host has the rest."
    if features.attention(job, layout, 0, False) == features.MATH:
        yield "SDPA has no fused kernel for grouped keys here, so it holds attention’s scores in fp32."
    if LINEAR in job.model.attention_pattern:
        yield "Install flash-linear-attention. Without it, a layer of linear attention keeps far more."


def memory_is_unchecked(job: Job, layout: Layout) -> bool:
    """The traces have ordinary or linear attention, on NVIDIA's kernels.

    Other packages' kernels were traced only under TRL's trainer, and not in the tools that use them.
    """
    model = job.model
    has_other_layers = set(model.attention_pattern) - {ORDINARY, LINEAR} or model.mla or model.low_rank
    has_other_kernels = layout.lora_kernels or layout.loss_kernel != "trl" or job.hardware.platform != "cuda"
    packs_fused_experts = features.fuses_experts(job) and features.quantizes_experts(job)
    return bool(has_other_layers or has_other_kernels or packs_fused_experts or model.layer_embedding)
