"""FSDP as Accelerate sets it up. Each layer is a unit, which is gathered while its neighbour works."""

from typing import NamedTuple

from shardwise.frameworks.common.number_formats import BF16
from shardwise.frameworks.transformers import features, releases
from shardwise.frameworks.transformers.execution.states import Stored, has_reference
from shardwise.frameworks.transformers.execution.weights import Weights
from shardwise.frameworks.transformers.execution.wrapper import (
    Wrapper,
    WrapperBytes,
    gathered_bytes,
    table_gradient_bytes,
    update_bytes,
)
from shardwise.job.job import Job
from shardwise.parallel.layout import FSDP1, Layout

# In the measured LoRA runs under FSDP1, so many more tensors as wide as the model were alive than on one GPU.
# We have not found their cause, and the traces of today's releases do not have them.
_FSDP1_LEFTOVERS = 12


class _Tables(NamedTuple):
    """The bytes that the embedding and the head have whole, with their gradients."""

    at_loss: float
    in_last_layer: float
    in_layers: float
    in_first_layer: float
    at_end: float


def _keeps_tables(job: Job, layout: Layout) -> bool:
    """Whether the embedding and the head are in one unit, which stays gathered for the whole step."""
    return (
        layout.sharding == FSDP1 or job.model.tied_embeddings or not releases.has(job, releases.TABLE_UNITS)
    )


def _tables(job: Job, layout: Layout, weights: Weights, size: float) -> _Tables:
    head, embedding = gathered_bytes(weights.head, size), gathered_bytes(weights.embedding, size)
    of_head, of_embedding = size * weights.head.trained, size * weights.embedding.trained
    made, root = table_gradient_bytes(job, weights, size), head + embedding
    inside = root + of_head
    if layout.sharding == FSDP1:
        # The root's gradients are joined into one flat tensor.
        end = inside + (made if weights.tied else made + of_head + of_embedding)
        return _Tables(root, inside, inside, inside, end)
    if _keeps_tables(job, layout):
        reducing = 2 * (of_head + of_embedding)
        return _Tables(root, inside, inside, inside, max(inside + made, reducing))
    kept = embedding if layout.zero == 2 else 0.0
    # A frozen embedding takes most as it is gathered, when it is copied out of a buffer.
    end = max(embedding + made + size * weights.layer.trained, made + of_embedding, 2 * embedding)
    return _Tables(head + kept, of_head + kept, kept, embedding, end)


def _reference_bytes(job: Job, layout: Layout, weights: Weights, size: float) -> float:
    """What a forward pass leaves gathered, since no backward pass comes to free it."""
    if not has_reference(job):
        return 0.0
    if layout.zero == 2:
        return gathered_bytes(weights.model, size)
    units = (weights.head, weights.embedding) if _keeps_tables(job, layout) else (weights.head,)
    return sum(gathered_bytes(unit, size) for unit in units)


def _last_buffer_bytes(job: Job, layout: Layout, layer: float, head: float) -> float:
    """Going forward, FSDP2 frees the buffer into which it gathered a unit only as it gathers the next."""
    if layout.sharding == FSDP1:
        return 0.0
    if not releases.has(job, releases.TABLE_UNITS):
        return layer
    # Under PEFT, TRL's loss gathers an untied head itself.
    return 0.0 if job.finetune and layout.chunked_loss and not job.model.tied_embeddings else head


def _leftover_bytes(job: Job, layout: Layout) -> float:
    if layout.sharding != FSDP1 or not job.finetune or releases.has(job, releases.VERSION_5):
        return 0.0
    return _FSDP1_LEFTOVERS * BF16 * job.model.hidden * job.microbatch_tokens(layout)


def fsdp(job: Job, layout: Layout, weights: Weights, held: Stored) -> Wrapper:
    size, is_fsdp2, count = (
        features.formats(job, layout).matrices,
        layout.sharding != FSDP1,
        weights.model.trained,
    )
    tables, reference = _tables(job, layout, weights, size), _reference_bytes(job, layout, weights, size)
    layer, head = gathered_bytes(weights.layer, size), gathered_bytes(weights.head, size)
    if layout.zero == 2:
        # Every layer stays gathered until its backward pass is over.
        others = gathered_bytes(weights.model, size) - head - gathered_bytes(weights.embedding, size) - layer
        at_loss = others + layer
    else:
        others = at_loss = layer if held.shards > 1 and (is_fsdp2 or layout.overlap) else 0.0
    # FSDP2 copies a unit's gradients into one buffer, which lasts until the next unit's is made.
    flat = size * weights.layer.trained if is_fsdp2 else 0.0
    # Across replicas, it also holds each reduced shard until the backward pass ends.
    reduced = size * count / held.shards if is_fsdp2 and layout.replicas > 1 and layout.autocast else 0.0

    shards = 0.0 if "optimizer" in layout.offload else held.gradients
    each, accumulates = shards / max(1, count), job.microbatches(layout) > 1
    in_root = weights.head.trained if _keeps_tables(job, layout) else 0.0
    if accumulates and features.fsdp_reduces_each_microbatch(job, layout):
        before = started = nearly = ended = shards
    else:
        # Under no_sync, the whole gradients of the earlier microbatches wait for the last.
        before = size * count if accumulates else 0.0
        started = before + each * (weights.head.trained - in_root)
        ended = shards - each * (weights.embedding.trained + in_root)
        nearly = ended - each * weights.layer.trained

    beside = reference + _leftover_bytes(job, layout)
    forward = (at_loss if layout.zero == 2 else 0.0) + _last_buffer_bytes(job, layout, layer, head)
    update = update_bytes(job, count / held.shards, each * held.shards, weights.largest / held.shards)
    return Wrapper(
        forward_loss=WrapperBytes(before, beside + tables.at_loss + forward),
        backward_loss=WrapperBytes(before, beside + tables.at_loss + at_loss),
        last_layer=WrapperBytes(started, beside + tables.in_last_layer + layer + others),
        next_layer=WrapperBytes(started, beside + tables.in_layers + layer + others + flat),
        first_layer=WrapperBytes(nearly, reference + tables.in_first_layer + layer + flat + reduced),
        embedding=WrapperBytes(ended, reference + tables.at_end + reduced),
        update=reference + (update if shards else 0.0),
        so_far=size,
    )
