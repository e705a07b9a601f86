"""DeepSpeed's ZeRO, as deepspeed/runtime/zero has it."""

from shardwise.frameworks.common.number_formats import FP32
from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.execution.states import NF4_BYTES, Stored
from shardwise.frameworks.transformers.execution.weights import Weights
from shardwise.frameworks.transformers.execution.wrapper import (
    Wrapper,
    WrapperBytes,
    gathered_bytes,
    table_gradient_bytes,
    update_bytes,
)
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_LIVE_WEIGHTS = _SUB_GROUP = 1e9  # the defaults of stage3_max_live_parameters and sub_group_size
_FP64 = 8


def _bucket(job: Job, layout: Layout) -> float:
    """Trainer fills in "auto" with the square of the model's width."""
    return layout.bucket_size or job.model.hidden**2


def _step_bytes(job: Job, layout: Layout, count: float, size: float) -> float:
    """It joins a group's gradients and casts them to fp32, for an optimizer that sees one tensor."""
    if "optimizer" in layout.offload:
        return 0.0
    joined = size * count if size < FP32 and layout.zero else 0.0
    return FP32 * count + max(joined, update_bytes(job, count, FP32, count))


def _gathered(job: Job, layout: Layout, weights: Weights, size: float) -> tuple[float, float]:
    """As the backward pass begins, and as it ends. Stage 3 keeps what it will soon need again."""
    layer, head, embedding = (
        gathered_bytes(one, size) for one in (weights.layer, weights.head, weights.embedding)
    )
    # Frozen tables are released only once the backward pass is over.
    tables = head + embedding if job.finetune else head if weights.tied else 0.0
    whole = gathered_bytes(weights.model, size)
    if weights.model.packed and not features.is_reentrant(job, layout):
        # bitsandbytes keeps each gathered matrix on the autograd context, where DeepSpeed cannot free it.
        pinned = NF4_BYTES * weights.model.packed
        # The backward pass gathers them again, as far ahead as the limit allows.
        ahead = min(whole - head, max(size * _LIVE_WEIGHTS, embedding + 2 * layer))
        return head + pinned + layer, head + pinned + ahead
    live = min(whole, max(size * _LIVE_WEIGHTS, head + layer))
    return live, min(whole, max(live, tables + (2 * layer if job.finetune else layer)))


def zero_3(job: Job, layout: Layout, weights: Weights, held: Stored) -> Wrapper:
    """Its shard of the gradients and one bucket are there from the start."""
    size, count, elements = (
        features.formats(job, layout).matrices,
        weights.model.trained,
        _bucket(job, layout),
    )
    sent = FP32 if layout.cp > 1 else size  # Ulysses reduces in fp32.
    always = WrapperBytes(0.0 if "optimizer" in layout.offload else held.gradients, sent * elements)
    at_start, at_end = _gathered(job, layout, weights, size)
    # Gradients wait until they fill a bucket, and are copied to be scattered. A larger one goes alone.
    waiting = (size + sent) * min(count, elements)
    alone = 2 * sent * weights.largest if weights.largest > elements else 0.0
    tied = size * weights.head.trained if weights.tied else 0.0
    table = max(gathered_bytes(weights.head, size), gathered_bytes(weights.embedding, size))
    group = min(count / held.shards, _SUB_GROUP + weights.largest / held.shards)
    working = always.beside(at_start + waiting + tied)
    return Wrapper(
        forward_loss=always.beside(at_start),
        backward_loss=always.beside(at_start),
        last_layer=working,
        next_layer=working,
        first_layer=always.beside(at_end + waiting + tied),
        embedding=always.beside(table + tied + max(waiting, alone)),
        update=always.buffers + _step_bytes(job, layout, group, size),
        newest=size,
    )


def _larger_than_a_bucket(job: Job, layout: Layout, weights: Weights) -> float:
    return sum(total for each, total in weights.tensors if each > _bucket(job, layout))


def _whole_weights(job: Job, layout: Layout, weights: Weights) -> float:
    """The weights whose gradients are whole as the backward pass ends.

    Stage 2 frees each once it is reduced. Stage 1 reduces only in the last microbatch, and with overlap_comm
    it then trades those that fit a bucket for a view of it.
    """
    if layout.zero == 2:
        return 0.0
    if layout.zero and layout.overlap and job.microbatches(layout) == 1:
        return _larger_than_a_bucket(job, layout, weights)
    return weights.model.trained


def zero_0_to_2(job: Job, layout: Layout, weights: Weights, held: Stored) -> Wrapper:
    """The last rank is the fullest, since its shard of the gradients is made as the backward pass begins."""
    size, count = features.formats(job, layout).matrices, weights.model.trained
    accumulates, offloads = job.microbatches(layout) > 1, "optimizer" in layout.offload
    elements = _bucket(job, layout) if layout.zero else 0.0
    # Offloading keeps a buffer for the largest gradient, and takes each one's norm in fp64.
    staging = size * weights.largest if offloads else 0.0
    norm = _FP64 * min(weights.largest, count / held.shards) if offloads else 0.0
    buckets = staging + size * elements * (2 if layout.overlap else 1)
    whole, own = (
        size * _whole_weights(job, layout, weights),
        held.gradients if layout.zero and not offloads else 0.0,
    )
    head, made = size * weights.head.trained, table_gradient_bytes(job, weights, size)
    tied = head if weights.tied else 0.0
    # A matrix that lies across the end of a rank's shard is kept whole.
    straddling = size * min(weights.layer.trained / 4, weights.largest) if own and held.shards > 1 else 0.0
    before = (whole or own) if accumulates else 0.0
    if layout.zero == 2:
        # A full bucket is copied once more to be sent, and so is a gradient that is larger than one.
        sent = (FP32 if layout.cp > 1 else size) * min(count, elements)
        first = WrapperBytes(before + own, buckets + tied + sent)
        started = first if elements <= weights.layer.trained + weights.head.trained else first.beside(-sent)
        end = WrapperBytes(
            before + own, buckets + max(made + tied, size * weights.largest + max(sent, head, norm))
        )
        if offloads and accumulates:
            # Until the last microbatch, a gradient that is larger than a bucket stays after it is copied out.
            kept = size * _larger_than_a_bucket(job, layout, weights) / held.shards
            first = WrapperBytes(kept, first.buffers)
            end = max(end, WrapperBytes(kept, buckets + made + tied), key=sum)
    else:
        started = WrapperBytes(before, buckets + tied) if accumulates else WrapperBytes(head, buckets)
        first = WrapperBytes(max(before, whole - size * weights.embedding.trained), started.buffers)
        # Its own shard is copied out of the whole gradients, after the embedding has made its own.
        new = made + (tied if accumulates or not whole else 0.0) if accumulates or weights.tied else 0.0
        end = WrapperBytes(whole, buckets + max(new, own, norm))
    return Wrapper(
        forward_loss=WrapperBytes(before, staging),
        backward_loss=WrapperBytes(before, buckets),
        last_layer=started,
        next_layer=started,
        first_layer=first,
        embedding=end,
        update=staging + straddling + _step_bytes(job, layout, count / held.shards, size),
        newest=size,
    )
