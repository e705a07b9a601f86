"""What the stack spends its time on: its kernels, and how its weights, gradients and optimizer state move."""

from collections.abc import Iterator

from shardwise.estimator.execution import (
    ALL_GATHER,
    ALL_TO_ALL,
    AMONG_REPLICAS,
    AMONG_SHARDS,
    EAGER,
    IN_HBM,
    IN_HOST,
    TO_HOST,
    TRAINED,
    WHOLE,
    LayerExecution,
    Shards,
    Transfer,
    zero_shards,
)
from shardwise.estimator.time.modules import Modules
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.transformers import features, releases
from shardwise.frameworks.transformers.execution.states import PAGED, stored
from shardwise.frameworks.transformers.execution.weights import weights_of
from shardwise.frameworks.transformers.features import Formats, uses_deepspeed, uses_fsdp
from shardwise.job.finetune import ALL_LINEAR
from shardwise.job.job import Job
from shardwise.job.passes import PACKED, Pass
from shardwise.parallel.layout import Layout

# The dates are approximate. In TRL's benchmark of 2026-04, SDPA ran packed sequences at the rate of a causal
# FlashAttention 2. TRL 1.21 gives it a mask of the documents, and expects cuDNN's kernel.
_CUDNN_ATTENTION = _PACKED_MASKS = "2026-06"
# Transformers' loss casts the logits to fp32, takes their log-softmax, and goes back through both. A chunked
# one reads each tile, and overwrites it with its gradient. Cut cross-entropy's tiles stay on the chip.
_PLAIN_LOSS_BYTES, _CHUNKED_LOSS_BYTES = 6 + 8 + 4 + 12 + 6, {"trl": 6, "liger": 6, "cce": 0}
# How often an update reads or writes something as large as a weight. Without a fused kernel, each of Adam's
# eight operations is a pass of its own.
_UPDATE_TRIPS = {
    "adamw-foreach": 20,
    "adafactor": 24,
    "adamw-8bit": 5,
    "paged-adamw-8bit": 5,
    "adamw-4bit": 4,
}
_FUSED_TRIPS, _CLIPPING_TRIPS = 7, 3
_DEEPSPEED_COPY_BYTES = 2 * (BF16 + FP32)  # Gradients go to fp32, and the master weights come back.
_HOST_SLOWDOWN = 2  # assumed: Adam on the host reaches half of its memory's bandwidth
_MODULES, _EXPERT_MODULES, _ADAPTER_MODULES = 12, 4, 3  # in a layer, in an expert, and in an adapter


def _gathered_bytes(job: Job, layout: Layout) -> int:
    return features.wrapped_formats(job, layout).matrices


def _loops_over_experts(job: Job) -> bool:
    return job.model.is_moe and not features.fuses_experts(job)


def _adapter_bytes(job: Job, layout: Layout, formats: Formats) -> tuple[float, float]:
    """For each element of its input, and of its output, which is scaled and added to the frozen matrix's."""
    targets = set(job.finetune.targets if job.finetune else ())
    # Axolotl's kernel for queries, keys and values needs adapters on all three.
    if layout.lora_kernels and (ALL_LINEAR in targets or targets >= {"q_proj", "k_proj", "v_proj"}):
        return 0, 2 * BF16
    width = formats.adapters
    cast = 0 if width == formats.matmuls else BF16 + FP32
    dropout = 2 * width + 1 if features.dropout(job) else 0
    if formats.autocast:  # The input is cast to fp32 and back, and the output stays in 16 bits.
        return 2 * cast + dropout, 5 * BF16
    return cast + dropout + width - BF16, 5 * width + cast - BF16


def _modules(job: Job, layout: Layout) -> Modules:
    formats, is_sdpa = features.formats(job, layout), layout.attention_kernel == "sdpa"
    has_cudnn = is_sdpa and releases.has(job, _CUDNN_ATTENTION)
    has_masks = is_sdpa and layout.cp == 1
    into, out = _adapter_bytes(job, layout, formats)
    return Modules(
        fused_kernels=layout.liger_kernels,
        fp32_stream=formats.stream == FP32,
        fp32_matmuls=formats.matmuls == FP32 and not features.is_quantized(job),
        casts_weights=formats.matrices > formats.matmuls,
        int8=bool(job.finetune and features.is_quantized(job) and job.finetune.bits == 8),
        adapter_input_bytes=into,
        adapter_output_bytes=out,
        loops_over_experts=_loops_over_experts(job),
        packs_experts=features.quantizes_experts(job),
        merges_experts=features.adapts_fused_experts(job),
        untuned_attention=not has_cudnn,
        masks_windows=has_masks,
        masks_documents=has_masks and job.packing and releases.has(job, _PACKED_MASKS),
        loss_bytes=_CHUNKED_LOSS_BYTES[layout.loss_kernel] if layout.chunked_loss else _PLAIN_LOSS_BYTES,
        recomputes_head=layout.chunked_loss and layout.loss_kernel != "liger",
    )


def timed(job: Job, layout: Layout, execution: LayerExecution) -> LayerExecution:
    """No traffic of activations hides. Accelerate's context parallelism gathers all the keys and values."""
    return execution._replace(
        kernels=EAGER,
        modules=_modules(job, layout),
        tp_overlap=0.0,
        cp_overlap=0.0,
        cp_exchange=ALL_TO_ALL if uses_deepspeed(layout) else ALL_GATHER,
    )


def _hooked_modules(job: Job, layout: Layout) -> float:
    if not uses_deepspeed(layout):
        return 0.0
    adapters = sum(one.adapter and one.matrices > 0 for one in job.layers[-1].operators.values()) / 2
    experts = job.model.experts if _loops_over_experts(job) else 0
    return _MODULES + _ADAPTER_MODULES * adapters + _EXPERT_MODULES * experts


def _fetches(job: Job, layout: Layout, one: Pass) -> Iterator[Transfer]:
    """Under stage 2, FSDP keeps what it gathered until the backward pass."""
    widths = {
        sort: width if sort == PACKED else _gathered_bytes(job, layout)
        for sort, width in one.frozen_bytes.items()
    }
    widths |= {TRAINED: _gathered_bytes(job, layout)} if one.has_backward else {}
    shards, hooks = zero_shards(layout), _hooked_modules(job, layout) / len(widths)
    for sized_by, width in widths.items():
        for _ in range(one.directions if layout.zero == 3 else 1):
            yield Transfer(AMONG_SHARDS, width, shards, True, layout.overlap, sized_by, hooks)
            if "weights" in layout.offload:
                yield Transfer(TO_HOST, width, shards, True, False, sized_by)


def _trained_bytes(job: Job, layout: Layout) -> int:
    """Of a weight that trains, where the optimizer holds it."""
    if uses_deepspeed(layout) or (uses_fsdp(layout) and layout.autocast):
        return FP32
    dtype = features.adapter_dtype(job, layout) if job.finetune else layout.weight_dtype
    return FP32 if dtype == "fp32" else BF16


def _reductions(job: Job, layout: Layout) -> Iterator[Transfer]:
    shards, width, overlap = zero_shards(layout), _gathered_bytes(job, layout), layout.overlap
    if not (uses_deepspeed(layout) or uses_fsdp(layout)):
        yield from [Transfer(AMONG_SHARDS, _trained_bytes(job, layout), shards, False, True)] * 2
    elif uses_fsdp(layout) or layout.zero == 3:
        each_microbatch = uses_deepspeed(layout) or features.fsdp_reduces_each_microbatch(job, layout)
        # ZeRO-3 has one bucket, which the backward pass must wait to fill again.
        overlap = overlap and uses_fsdp(layout)
        yield Transfer(AMONG_SHARDS, width, shards, each_microbatch, overlap)
        yield Transfer(AMONG_REPLICAS, width, shards, each_microbatch, overlap)
    else:
        # Below stage 3, DeepSpeed's buckets go through an AllReduce, and the updated weights are gathered.
        yield from [Transfer(AMONG_SHARDS, width, shards, layout.zero == 2, overlap and layout.zero > 0)] * 2
        if layout.zero:
            yield Transfer(AMONG_SHARDS, width, shards)


def _paging(job: Job, layout: Layout, owned: Shards) -> Iterator[Transfer]:
    """What the GPU has no room for comes from the host and goes back, in each update."""
    held = stored(job, layout)
    over = held.weights + held.gradients + held.masters + held.moments - job.hardware.HBM
    if over > 0:
        trained = weights_of(job, layout).model.trained / held.shards
        yield Transfer(TO_HOST, 2 * min(over, held.moments) / trained, owned)


def _update(job: Job, layout: Layout, owned: Shards) -> Iterator[Transfer]:
    width, copies = _trained_bytes(job, layout), _DEEPSPEED_COPY_BYTES if uses_deepspeed(layout) else 0
    if "optimizer" not in layout.offload:
        trips = _UPDATE_TRIPS.get(features.optimizer(job), _FUSED_TRIPS) + _CLIPPING_TRIPS
        yield Transfer(IN_HBM, trips * width + copies, owned)
        if features.optimizer(job) in PAGED:
            yield from _paging(job, layout, owned)
        return
    yield Transfer(IN_HOST, _HOST_SLOWDOWN * (_FUSED_TRIPS * width + copies), owned)
    # Stage 3 sums the microbatches' gradients on the chip, and the others send each to the host.
    each_microbatch = uses_fsdp(layout) or layout.zero == 2
    yield Transfer(TO_HOST, width, owned, each_microbatch)
    if "weights" not in layout.offload:
        yield Transfer(TO_HOST, BF16, owned)


def transfers(job: Job, layout: Layout) -> tuple[Transfer, ...]:
    gathers = layout.zero == 3 or uses_fsdp(layout)
    fetches = [transfer for one in job.passes for transfer in _fetches(job, layout, one)] if gathers else []
    owned = zero_shards(layout) if layout.zero else WHOLE
    return (*fetches, *_reductions(job, layout), *_update(job, layout, owned))
