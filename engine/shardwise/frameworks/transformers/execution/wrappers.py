"""What DDP, FSDP and DeepSpeed hold beside the layers: gradients, gathered weights and buckets."""

from typing import NamedTuple

from shardwise.catalog.parameters import head_params
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.transformers import features, releases
from shardwise.frameworks.transformers.execution.states import NF4_BYTES, Stored, has_reference
from shardwise.frameworks.transformers.execution.weights import Unit, Weights
from shardwise.job.job import Job
from shardwise.parallel.layout import FSDP1, Layout

# DeepSpeed's defaults for stage3_max_live_parameters and sub_group_size.
_LIVE_WEIGHTS = _SUB_GROUP = 1e9
_FP64 = 8
# In the measured LoRA runs under FSDP1, so many more tensors as wide as the model were alive at the loss than
# on one GPU. The traces of today's releases do not have them.
_FSDP1_LEFTOVERS = 10


class Held(NamedTuple):
    gradients: float
    buffers: float = 0.0


class Wrapper(NamedTuple):
    """Bytes at each part of a step."""

    forward_loss: Held
    backward_loss: Held
    last_layer: Held  # where the backward pass begins
    second_layer: Held  # the one before it
    first_layer: Held
    embedding: Held
    update: float
    # The bytes of a gradient in the layer at work: of each made so far, and of one that is then given up.
    so_far: float = 0.0
    newest: float = 0.0


def _update_bytes(job: Job, count: float, size: float, largest: float) -> float:
    """Unfused, AdamW takes the root of all second moments at once. Adafactor works on a tensor in fp32."""
    name = features.optimizer(job)
    if name == "adafactor":
        return largest * (4 * FP32 if size < FP32 else 2 * FP32)
    return count * size if name == "adamw-foreach" else 0.0


def _sparse_gradient_bytes(job: Job, layout: Layout, weights: Weights, size: float) -> float:
    """What the embedding's backward pass makes. Under Transformers' TP each rank makes all of it."""
    if not (weights.tied or weights.embedding.trained):
        return 0.0
    return size * head_params(job.model) * (2 if weights.tied else 1)


def replicated(job: Job, layout: Layout, weights: Weights, held: Stored) -> Wrapper:
    """One GPU, or DDP, whose buckets are a second copy of the gradients."""
    formats, accumulates = features.formats(job, layout), job.microbatches(layout) > 1
    size = formats.adapters if job.finetune else formats.matrices
    buckets = held.gradients if layout.dp > 1 else 0.0
    head, embedding = (formats.tables * table.trained for table in (weights.head, weights.embedding))
    before = held.gradients if accumulates else 0.0
    # A tied head's gradient waits for the embedding's, to which it is added.
    started = Held(
        held.gradients if accumulates else head, buckets + (head if accumulates and weights.tied else 0)
    )
    early = (
        started if accumulates else Held(held.gradients - embedding - size * weights.layer.trained, buckets)
    )
    made = _sparse_gradient_bytes(job, layout, weights, formats.tables)
    # That whole gradient stays until the update, which takes the rank's share of it.
    unsplit = formats.tables * head_params(job.model) if layout.tp > 1 and embedding else 0.0
    count = weights.model.trained
    return Wrapper(
        forward_loss=Held(before, buckets),
        backward_loss=Held(before, buckets),
        last_layer=started,
        second_layer=started,
        first_layer=early,
        embedding=Held(held.gradients - (0 if accumulates else embedding), started.buffers + made),
        update=buckets + unsplit + _update_bytes(job, count, held.gradients / max(1, count), weights.largest),
        so_far=0.0 if accumulates else size,
        newest=size if accumulates else 0.0,
    )


def _gathered(unit: Unit, size: float) -> float:
    return size * (unit.trained + unit.frozen) + NF4_BYTES * unit.packed


def fsdp(job: Job, layout: Layout, weights: Weights, held: Stored) -> Wrapper:
    """Each layer is a unit, gathered while the one before it works. Its gradients are copied into one buffer.

    Under FSDP2 the embedding and the head are units too. Under FSDP1 they are the root, which stays gathered.
    """
    size, shards = features.formats(job, layout).matrices, held.shards
    accumulates, is_first_version = job.microbatches(layout) > 1, layout.sharding == FSDP1
    layer, head, embedding = (
        _gathered(unit, size) for unit in (weights.layer, weights.head, weights.embedding)
    )
    flat, flat_head = size * weights.layer.trained, size * weights.head.trained
    flat_embedding = size * weights.embedding.trained
    on_chip = 0.0 if "optimizer" in layout.offload else held.gradients
    each_shard = on_chip / max(1, weights.model.trained)
    ahead = layer if shards > 1 and (layout.overlap or not is_first_version) else 0.0
    kept = head if has_reference(job) else 0.0  # The reference has no backward pass that would free its own.
    if layout.zero == 2:
        # Nothing is freed until the backward pass.
        whole = _gathered(weights.model, size) * (2 if has_reference(job) else 1)
        kept, ahead = whole - layer - head - embedding, 0.0
    before = on_chip if accumulates and layout.sync_each_batch else 0.0
    unreduced = size * weights.model.trained if accumulates and not layout.sync_each_batch else 0.0
    unmade = 0.0 if before else each_shard * (weights.embedding.trained + weights.layer.trained)
    if is_first_version or job.model.tied_embeddings:
        root = head + embedding
        outer = first = root + flat_head
        at_loss, reduced_head = (
            root + (embedding + kept if has_reference(job) and layout.zero == 3 else kept),
            0.0,
        )
        unmade += 0.0 if before else each_shard * weights.head.trained
        joined = flat_head + flat_embedding if is_first_version else 0.0
        end = (
            first
            + _sparse_gradient_bytes(job, layout, weights, size) / (1 + is_first_version * weights.tied)
            + joined
        )
    else:
        outer, first, at_loss = embedding if layout.zero == 2 else 0.0, embedding, head + kept
        at_loss += outer
        reduced_head = flat_head
        end = max(embedding + flat + _sparse_gradient_bytes(job, layout, weights, size), 2 * flat_embedding)
    previous = 0.0 if is_first_version else flat  # FSDP2 holds a layer's buffer until the next one's is made.
    leftovers = 0.0
    if is_first_version and job.finetune and not releases.has(job, releases.VERSION_5):
        leftovers = _FSDP1_LEFTOVERS * BF16 * job.model.hidden * job.microbatch_tokens(layout)
    if weights.tied:
        kept += 0.0
    late = Held(before or each_shard * reduced_head / size, outer + kept + layer + ahead)
    reference = kept if layout.zero == 3 else 0.0
    count = weights.model.trained / shards
    return Wrapper(
        # FSDP2 frees the buffer into which it gathered a unit only once the next is gathered.
        forward_loss=Held(before + unreduced, at_loss + leftovers + (0 if is_first_version else head)),
        backward_loss=Held(before + unreduced, at_loss + leftovers + (layer if layout.zero == 2 else ahead)),
        last_layer=Held(late.gradients + unreduced, late.buffers + reduced_head + leftovers),
        second_layer=Held(late.gradients + unreduced, late.buffers + previous + leftovers),
        first_layer=Held(on_chip - unmade, reference + first + layer + previous),
        embedding=Held(on_chip - max(0.0, unmade - each_shard * weights.layer.trained), reference + end),
        update=reference
        + _update_bytes(job, count, each_shard * shards, weights.largest / shards) * (on_chip > 0),
        so_far=size,
        newest=0.0,
    )


def _bucket(job: Job, layout: Layout) -> float:
    """Trainer fills in "auto" with the square of the model's width."""
    return layout.bucket_size or job.model.hidden**2


def _step_bytes(job: Job, layout: Layout, count: float, size: float) -> float:
    """DeepSpeed joins a group's gradients and casts them to fp32, for an optimizer that sees one tensor."""
    if "optimizer" in layout.offload:
        return 0.0
    joined = size * count if size < FP32 else 0.0
    return FP32 * count + max(joined, _update_bytes(job, count, FP32, count))


def zero_3(job: Job, layout: Layout, weights: Weights, held: Stored) -> Wrapper:
    """It keeps what the backward pass will soon need, up to a limit, and reduces gradients in buckets."""
    size, model = features.formats(job, layout).matrices, weights.model
    layer, head, embedding = (
        _gathered(unit, size) for unit in (weights.layer, weights.head, weights.embedding)
    )
    live = min(_gathered(model, size), max(size * _LIVE_WEIGHTS, head + layer))
    if model.packed:
        # It counts a quantized matrix by the elements of its storage.
        live = min(_gathered(model, size), size * _LIVE_WEIGHTS)
    reduced = FP32 if layout.cp > 1 else size
    bucket = reduced * _bucket(job, layout)
    waiting = (size + reduced) * min(model.trained, _bucket(job, layout))
    gradients = 0.0 if "optimizer" in layout.offload else held.gradients
    tied = size * weights.head.trained if weights.tied else 0.0
    working = Held(gradients, bucket + live + waiting + tied)
    # Frozen tables are released only as the backward pass ends.
    tables = (
        head + embedding + 2 * layer if job.finetune else head + layer if job.model.tied_embeddings else 0.0
    )
    largest = (size + 2 * reduced) * weights.largest if weights.largest > _bucket(job, layout) else 0.0
    return Wrapper(
        forward_loss=Held(gradients, bucket + live),
        backward_loss=Held(gradients, bucket + live),
        last_layer=working,
        second_layer=working,
        first_layer=Held(gradients, bucket + min(_gathered(model, size), max(live, tables)) + waiting + tied),
        embedding=Held(
            gradients, bucket + max(head, embedding) + tied + max(waiting, largest - size * weights.largest)
        ),
        update=bucket
        + _step_bytes(
            job, layout, min(model.trained / held.shards, _SUB_GROUP + weights.largest / held.shards), size
        ),
        newest=size,
    )


def zero_1_and_2(job: Job, layout: Layout, weights: Weights, held: Stored) -> Wrapper:
    """Stage 2 reduces each bucket as it fills. The others keep whole gradients until the step's end."""
    size, trained = features.formats(job, layout).matrices, weights.model.trained
    accumulates, offloads = job.microbatches(layout) > 1, "optimizer" in layout.offload
    bucket = _bucket(job, layout) if layout.zero else 0.0
    buckets = size * bucket * (2 if layout.overlap else 1)
    joined = (FP32 if layout.cp > 1 else size) * min(trained, max(bucket, weights.largest))
    whole = size * trained if layout.zero < 2 else 0.0
    own = 0.0 if offloads or not layout.zero else held.gradients
    # Offloading keeps a buffer for the largest gradient, and takes each one's norm in fp64.
    staging, norm = (
        (size * weights.largest, _FP64 * min(weights.largest, trained / held.shards)) if offloads else (0, 0)
    )
    head = size * weights.head.trained
    before = (whole or own) if accumulates else 0.0
    tied = head if weights.tied and (accumulates or not whole) else 0.0
    started = Held(before + (own if not whole else 0 if accumulates else head), staging + buckets + tied)
    if not whole:
        started = started._replace(buffers=started.buffers + size * min(trained, bucket))
    after = whole + own + (own if accumulates and not whole else 0)
    made = _sparse_gradient_bytes(job, layout, weights, size) if tied or not whole or accumulates else 0.0
    return Wrapper(
        forward_loss=Held(before, staging),
        backward_loss=Held(before, staging + buckets),
        last_layer=started,
        second_layer=started,
        first_layer=Held(
            max(before, whole - size * weights.embedding.trained) if whole else after, started.buffers
        ),
        embedding=Held(
            after,
            staging + buckets + max(made + tied, size * weights.largest * (not whole) + max(joined, norm)),
        ),
        update=staging + _step_bytes(job, layout, trained / held.shards, size),
        so_far=size if whole and not accumulates else 0.0,
        newest=0.0 if whole and not accumulates else size,
    )


def wrapper(job: Job, layout: Layout, weights: Weights, held: Stored) -> Wrapper:
    if features.uses_deepspeed(layout):
        return (zero_3 if layout.zero == 3 else zero_1_and_2)(job, layout, weights, held)
    return (fsdp if features.uses_fsdp(layout) else replicated)(job, layout, weights, held)
