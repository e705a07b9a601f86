"""What the stack makes of a job's and a layout's keys: who wraps the model, and how wide each tensor is."""

from typing import NamedTuple

from shardwise.catalog.model import Model
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.transformers import releases
from shardwise.job.adapters import has_only_fused_experts
from shardwise.job.finetune import QLORA
from shardwise.job.job import Job
from shardwise.job.objectives import DPO
from shardwise.job.tools import LLAMA_FACTORY, SWIFT
from shardwise.parallel.layout import DEEPSPEED, FSDP1, Layout

# Attention without a fused kernel, PyTorch's kernel that reads a mask, and its last resort in fp32.
EAGER, FLASH, MASKED, MATH = "eager", "flash", "masked", "math"
_WIDEST_FLASH_HEAD = 256
PLAIN_ADAMS = ("adamw-fused", "adamw-foreach")


class Formats(NamedTuple):
    """The bytes of each sort of weight, as the layers compute with it."""

    matrices: int  # those that are not quantized
    norms: int
    tables: int  # the embedding and the head
    adapters: int
    autocast: bool

    @property
    def stream(self) -> int:
        """One fp32 term makes every later residual sum fp32."""
        return max(self.tables, self.norms)

    @property
    def matmuls(self) -> int:
        return BF16 if self.autocast else self.matrices


def uses_deepspeed(layout: Layout) -> bool:
    return layout.sharding == DEEPSPEED


def uses_fsdp(layout: Layout) -> bool:
    """One GPU has nothing to shard, and needs FSDP only to keep its weights on the host."""
    return (
        not uses_deepspeed(layout) and layout.zero >= 2 and (layout.chips > 1 or "weights" in layout.offload)
    )


def fsdp_reduces_each_microbatch(job: Job, layout: Layout) -> bool:
    ignores_no_sync = layout.sharding != FSDP1 and not releases.has(job, releases.FSDP2_NO_SYNC)
    return layout.sync_each_batch or ignores_no_sync


def optimizer(job: Job) -> str:
    """The job's, with Trainer's default told apart by the date."""
    if job.optimizer not in ("adamw", "adamw-bf16"):
        return job.optimizer
    return "adamw-fused" if releases.has(job, releases.FUSED_ADAMW) else "adamw-foreach"


def running_optimizer(job: Job, layout: Layout) -> str:
    """Where DeepSpeed updates on the host, Accelerate swaps any other for DeepSpeed's own 32-bit Adam."""
    name, is_on_host = optimizer(job), uses_deepspeed(layout) and "optimizer" in layout.offload
    return "adamw-fused" if is_on_host and name not in PLAIN_ADAMS else name


def flattens(layout: Layout) -> bool:
    """Whether the optimizer gets the weights as long vectors, and no longer as matrices."""
    return uses_deepspeed(layout) or (uses_fsdp(layout) and layout.sharding == FSDP1)


def is_quantized(job: Job) -> bool:
    return job.finetune is not None and job.finetune.method == QLORA


def fuses_experts(job: Job) -> bool:
    """Then they are no Linear modules: PEFT merges its adapters into them, and bitsandbytes skips them."""
    return has_only_fused_experts(job.model) or (job.model.is_moe and releases.has(job, releases.VERSION_5))


def quantizes_experts(job: Job) -> bool:
    stated = job.finetune and job.finetune.quantize_experts
    return is_quantized(job) and (not fuses_experts(job) if stated is None else bool(stated))


def adapts_fused_experts(job: Job) -> bool:
    operators = (one for layer in job.layer_kinds for one in layer.operators.values())
    return fuses_experts(job) and any(one.adapter and one.experts for one in operators)


def dropout(job: Job) -> float:
    """TRL turns it off for DPO, and PEFT refuses it once an adapter is on fused experts."""
    if not job.finetune or job.objective == DPO or adapts_fused_experts(job):
        return 0.0
    return job.finetune.dropout


def _upcasts(job: Job, wrapped: bool) -> bool:
    if not (job.finetune and is_quantized(job)):
        return False
    if job.finetune.upcast is None:
        return not wrapped and not releases.has(job, releases.NO_UPCAST)
    return job.finetune.upcast


def upcasts(job: Job, layout: Layout) -> bool:
    """Whether prepare_model_for_kbit_training has run. TRL never ran it on a model that it would shard."""
    return _upcasts(job, uses_fsdp(layout) or uses_deepspeed(layout))


def _loaded_bytes(layout: Layout) -> int:
    return FP32 if layout.weight_dtype == "fp32" else BF16


def _adapter_bytes(job: Job, layout: Layout) -> int:
    if job.finetune and job.finetune.adapter_dtype:
        return FP32 if job.finetune.adapter_dtype == "fp32" else BF16
    if is_quantized(job):
        return BF16 if layout.autocast and layout.precision != "fp16" else FP32
    return FP32 if releases.has(job, releases.FP32_ADAPTERS) else _loaded_bytes(layout)


def widens_saved_modules(job: Job, layout: Layout) -> bool:
    """LLaMA-Factory makes whatever trains fp32, and ms-swift does so under fp16. Frozen tables stay."""
    by_tool = job.tool == LLAMA_FACTORY or (job.tool == SWIFT and layout.precision == "fp16")
    return bool(by_tool and layout.autocast and job.finetune and job.finetune.modules_to_save)


def loaded_formats(job: Job, layout: Layout, wrapped: bool) -> Formats:
    """Before FSDP or DeepSpeed has the model."""
    loaded, adapters = _loaded_bytes(layout), _adapter_bytes(job, layout)
    if not _upcasts(job, wrapped):
        tables = FP32 if widens_saved_modules(job, layout) else loaded
        return Formats(loaded, loaded, tables, adapters, layout.autocast)
    # Under bf16, TRL then cast the embedding and the head back, and left the norms.
    by_trl = job.finetune and job.finetune.upcast is None and layout.autocast and layout.precision != "fp16"
    return Formats(FP32, FP32, BF16 if by_trl else FP32, adapters, layout.autocast)


def wrapped_formats(job: Job, layout: Layout) -> Formats:
    """Under mixed precision FSDP gathers every weight in 16 bits. DeepSpeed casts them, with no autocast."""
    if uses_deepspeed(layout):
        size = BF16 if layout.autocast else _loaded_bytes(layout)
        return Formats(size, size, size, size, False)
    if not layout.autocast:
        return loaded_formats(job, layout, True)
    # FSDP1 makes each adapter a unit, so PEFT casts its input to the stored format before it is gathered.
    return Formats(BF16, BF16, BF16, FP32 if layout.sharding == FSDP1 else BF16, True)


def formats(job: Job, layout: Layout) -> Formats:
    if uses_fsdp(layout) or uses_deepspeed(layout):
        return wrapped_formats(job, layout)
    return loaded_formats(job, layout, False)


def adapter_dtype(job: Job, layout: Layout) -> str:
    """As they are made, before FSDP upcasts them or DeepSpeed casts them."""
    narrow = _adapter_bytes(job, layout) == BF16 or (uses_deepspeed(layout) and layout.zero == 3)
    return "bf16" if narrow else "fp32"


def is_reentrant(job: Job, layout: Layout) -> bool:
    """Such a checkpoint first runs its layer without autograd, and later runs all of it again."""
    return layout.recompute == "full" and not releases.has(job, releases.VERSION_5)


def lacks_sdpa_in(model: Model, software_date: str | None = None) -> bool:
    """SDPA has neither sinks nor a cap on the scores. Transformers 4 ran it anyway, without the cap."""
    has_cap = bool(model.scales and model.scales.attention_cap)
    drops_cap = software_date is not None and software_date < releases.VERSION_5
    return model.attention_sinks or model.sliding_sinks or (has_cap and not drops_cap)


def lacks_sdpa(job: Job) -> bool:
    return lacks_sdpa_in(job.model, job.software_date)


def lacks_flash(job: Job) -> bool:
    """Gemma's image tokens attend both ways, and FlashAttention would drop that mask."""
    return job.model.tower_params > 0 and job.model.layer_norms > 2 and job.software_date is None


def suits_liger(model: Model) -> bool:
    """Liger patches the families that are built like Llama, and few of the others."""
    has_other_layers = (
        model.mamba or model.gated_linear or model.short_conv or model.sparse or model.loops > 1
    )
    # Of the mixtures with shared experts it has DeepSeek's, Qwen3.5's, Llama 4 and Gemma 4.
    is_known_mixture = not model.shared_experts or model.mla or model.linear or model.sliding_layers
    has_rms_norms = model.norm.kind != "layer" if model.norm else not model.norm_bias
    return bool(model.gated and has_rms_norms and is_known_mixture and not has_other_layers)


def attention(job: Job, layout: Layout, window: int, is_padded: bool) -> str:
    """The kernel of a layer with this window, for a microbatch that has padding or has none."""
    if not layout.flash_attention:
        return EAGER
    if layout.attention_kernel == FLASH:
        return FLASH
    # Context parallelism drops every mask.
    if layout.cp == 1 and (is_padded or job.packing or 0 < window <= job.seq_len):
        return MASKED
    is_16_bit = layout.autocast or layout.weight_dtype != "fp32"
    model = job.model
    if model.mla or model.head_dim > _WIDEST_FLASH_HEAD or not releases.has(job, releases.GROUPED_SDPA):
        return FLASH
    # Of SDPA's fused kernels, only the flash one takes grouped keys and values.
    return FLASH if (is_16_bit and job.hardware.flash_attention) or model.kv_heads == model.heads else MATH
