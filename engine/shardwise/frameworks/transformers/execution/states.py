"""What stays from step to step: weights, gradients and the optimizer's state."""

from collections.abc import Iterator
from typing import NamedTuple

from shardwise.estimator.execution import BYTES, UPDATE, Allocation
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.execution.weights import Weights, weights_of
from shardwise.frameworks.transformers.features import Formats, uses_deepspeed, uses_fsdp
from shardwise.job.job import Job
from shardwise.job.passes import PACKED
from shardwise.job.tools import TRL
from shardwise.parallel.layout import FSDP1, Layout

# Both moments, for each weight. Each has an fp32 scale for every 256 values in 8 bits, or every 128 in 4.
_EIGHT_BITS = 2 * (1 + FP32 / 256)
_MOMENT_BYTES = {
    "adamw-8bit": _EIGHT_BITS,
    "paged-adamw-8bit": _EIGHT_BITS,
    "adamw-4bit": 2 * (0.5 + FP32 / 128),
    "paged-adamw": 2 * FP32,
    "adafactor": 0.0,
}
PAGED = ("paged-adamw", "paged-adamw-8bit")
NF4_BYTES = 0.5


class Stored(NamedTuple):
    """Bytes on one GPU, or in its share of the host if they are offloaded."""

    weights: float
    gradients: float
    masters: float  # DeepSpeed's fp32 copy of the weights that train
    moments: float
    shards: int  # the ranks that share the optimizer's state
    trains_in_16_bits: bool


def _stored_formats(job: Job, layout: Layout) -> Formats:
    if uses_deepspeed(layout):
        return features.wrapped_formats(job, layout)
    return features.loaded_formats(job, layout, uses_fsdp(layout))


def trained_bytes(job: Job, layout: Layout, weights: Weights) -> float:
    """Under mixed precision Accelerate makes them fp32 for FSDP, except for FSDP2 with a 4-bit model."""
    formats = _stored_formats(job, layout)
    # An export with TP has Transformers shard the model as it loads it, which casts nothing.
    by_accelerate = uses_fsdp(layout) and (layout.tp == 1 or job.tool != TRL)
    if by_accelerate and layout.autocast and (layout.sharding == FSDP1 or not features.is_quantized(job)):
        return FP32 * weights.model.trained
    return formats.adapters * weights.adapters + formats.tables * (weights.model.trained - weights.adapters)


def _frozen_bytes(job: Job, layout: Layout, weights: Weights, shards: int) -> float:
    """A quantized matrix's scales are no parameter, so every rank keeps them all."""
    formats, tables = _stored_formats(job, layout), weights.embedding.frozen + weights.head.frozen
    width = formats.matrices if features.widens_saved_modules(job, layout) else formats.tables
    plain = width * tables + formats.matrices * (weights.model.frozen - tables)
    packed = job.training_pass.frozen_bytes.get(PACKED, NF4_BYTES)
    return plain / shards + weights.model.packed * (NF4_BYTES / shards + packed - NF4_BYTES)


def has_reference(job: Job) -> bool:
    return any(one.resident and not one.has_backward for one in job.passes)


def _moment_bytes(job: Job, layout: Layout, weights: Weights, trained: float) -> float:
    name, count = features.running_optimizer(job, layout), weights.model.trained
    if name == "adafactor" and features.flattens(layout):
        return FP32 * count  # a vector has no rows and columns by which to factor the second moment
    if name not in _MOMENT_BYTES:
        return 2 * (FP32 * count if uses_deepspeed(layout) else trained)
    if _MOMENT_BYTES[name] != _EIGHT_BITS or uses_deepspeed(layout) or uses_fsdp(layout):
        return _MOMENT_BYTES[name] * count
    # Trainer has bitsandbytes keep an embedding's moments in fp32.
    embedding = weights.head.trained if weights.tied else weights.embedding.trained
    return _EIGHT_BITS * (count - embedding) + 2 * FP32 * embedding


def stored(job: Job, layout: Layout) -> Stored:
    weights, is_deepspeed = weights_of(job, layout), uses_deepspeed(layout)
    shards = layout.dense_shards if uses_fsdp(layout) or (is_deepspeed and layout.zero) else 1
    weight_shards = 1 if is_deepspeed and layout.zero < 3 else shards
    trained, frozen = trained_bytes(job, layout, weights), _frozen_bytes(job, layout, weights, weight_shards)
    held = trained / weight_shards + frozen
    if has_reference(job):
        untrained = 0 if job.finetune else _stored_formats(job, layout).matrices * weights.model.trained
        held += frozen + untrained / weight_shards
    gradients = FP32 * weights.model.trained if is_deepspeed and layout.grad_dtype == "fp32" else trained
    return Stored(
        weights=held,
        gradients=gradients / shards,
        masters=FP32 * weights.model.trained / shards if is_deepspeed else 0.0,
        moments=_moment_bytes(job, layout, weights, trained) / shards,
        shards=shards,
        trains_in_16_bits=not is_deepspeed and trained < FP32 * weights.model.trained,
    )


def _states(job: Job, layout: Layout) -> Iterator[Allocation]:
    held, offloads = stored(job, layout), "optimizer" in layout.offload
    yield Allocation("weights", BYTES, held.weights, on_host="weights" in layout.offload)
    moments = 0.0 if features.running_optimizer(job, layout) in PAGED else held.moments
    yield Allocation("optimizer", BYTES, held.masters + moments, on_host=offloads)
    if offloads:
        # DeepSpeed's host has fp32 gradients for the update, and 16-bit ones in which to sum them.
        gradients = held.masters * (1 + BF16 / FP32) if uses_deepspeed(layout) else held.gradients
        yield Allocation("gradients", BYTES, gradients, on_host=True)
    else:
        yield Allocation("gradients", BYTES, held.gradients, during=(UPDATE,))


def states(job: Job, layout: Layout) -> tuple[Allocation, ...]:
    """Before the update, which gradients exist depends on the microbatches, so `buffers` has those."""
    return tuple(_states(job, layout))
