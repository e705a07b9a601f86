"""The memory that comes and goes in a step: gradients, gathered weights and the layer at work.

FSDP2 (torch/distributed/fsdp/_fully_shard) gathers the next layer into a flat buffer while one is at work.
It copies a layer's gradients into another for their ReduceScatter, which lasts until the next layer's.
"""

from collections.abc import Iterator

from shardwise.estimator.execution import (
    BACKWARD,
    HEAD,
    LAST_BACKWARD,
    LOSS,
    PARAMETERS,
    Allocation,
)
from shardwise.estimator.shards import tensor_split
from shardwise.frameworks.common.number_formats import BF16
from shardwise.frameworks.torchtitan.execution import deep_ep, fsdp, pipeline
from shardwise.frameworks.torchtitan.execution.accumulation import accumulating_whole
from shardwise.frameworks.torchtitan.execution.activations import fullest_layers, last_layers
from shardwise.frameworks.torchtitan.execution.current_layer import Kinds, buffer, fullest, layer_weights
from shardwise.frameworks.torchtitan.execution.loss import loss_buffers, table_params
from shardwise.frameworks.torchtitan.execution.tensors import rope_bytes
from shardwise.frameworks.torchtitan.mxfp8 import EXPERT_TILE
from shardwise.frameworks.torchtitan.releases import has_mxfp8
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_PASSES = (LOSS, BACKWARD)


def _layers_at_work(job: Job, layout: Layout, kinds: Kinds) -> Iterator[Allocation]:
    """The backward passes of the last layer or the one before it, and of the first layer or the embedding."""
    tokens, table, reduced = job.microbatch_tokens(layout), table_params(job, layout), layout.grad_bytes
    shards, tied = fsdp.padded_shards(job, layout), job.model.tied_embeddings
    gathers = BF16 if layout.zero == 3 else 0
    # Without accumulation, a gradient's shard does not exist until it is reduced.
    unreduced = fsdp.state_bytes(job) if job.microbatches(layout) == 1 and not layout.offload else 0
    unreduced_table = 0 if tied else unreduced * table / shards.dense
    head_buffer = reduced * table if tied or not layout.chunked_loss else 0
    table_buffer = gathers * table if shards.dense > 1 and not tied else 0
    first, last = 0.0, (BF16 + reduced * (1 + 1 / shards.dense)) * table - unreduced_table
    for weights, layer in kinds:
        expert = weights.expert * fsdp.expert_padding(job, layout)
        gathered = fsdp.gathered_bytes(job, layout) * weights.dense + BF16 * expert
        flat = reduced * (weights.dense + expert)
        sharded_dense = weights.dense if shards.dense > 1 else 0
        next_layer = gathers * (sharded_dense + (expert if layout.expert_shards > 1 else 0))
        working = fullest(layer, tokens, BF16, weights.so_far)
        # The layer before the last has the last one's flat gradients beside it, in place of all that it held.
        freed = tokens * layer.kept + (0 if gathers else gathered)
        beside = max(flat - freed, head_buffer) + next_layer + (gathered if gathers else 0)
        first = max(first, working - tokens * layer.kept + beside)
        unreduced_layer = unreduced * (weights.dense / shards.dense + weights.expert / shards.expert)
        first_layer = gathered + working + max(next_layer - unreduced_layer, table_buffer) - unreduced_layer
        last = max(last, flat + max(first_layer, 2 * BF16 * table) - unreduced_table)
    yield buffer(first, BACKWARD)
    yield buffer(last, LAST_BACKWARD)


def _reducing_each_microbatch(job: Job, layout: Layout, kinds: Kinds) -> Iterator[Allocation]:
    table, width = table_params(job, layout), fsdp.state_bytes(job)
    yield from _gradient_shards(job, layout)
    yield from _layers_at_work(job, layout, kinds)
    resharded = layout.zero == 3
    if job.model.tied_embeddings:  # one FSDP unit holds the table twice, from the step's start to its end
        yield buffer(BF16 * table * (1 + resharded), *_PASSES)
        yield buffer((2 * BF16 + width / layout.dense_shards) * table, LAST_BACKWARD)
    else:  # the head is gathered for the loss and freed after it, under either policy
        yield buffer(BF16 * table, LOSS) if resharded else buffer(-BF16 * table, BACKWARD)


def _gradient_shards(job: Job, layout: Layout) -> Iterator[Allocation]:
    width, reduced, shards = fsdp.state_bytes(job), layout.grad_bytes, fsdp.padded_shards(job, layout)
    replicated, accumulated = layout.replicas > 1, job.microbatches(layout) > 1
    if not layout.offload:
        yield Allocation("gradients", PARAMETERS, width, shards, (LAST_BACKWARD,))
    if replicated:
        # Sums wait for the last microbatch's AllReduce as they were reduced, and on the chip. Where they are
        # then converted or offloaded, they stay until the backward pass ends.
        width = reduced
        if layout.offload or reduced != fsdp.state_bytes(job):
            yield Allocation("buffers", PARAMETERS, reduced, shards, (LAST_BACKWARD,))
    if accumulated and (replicated or not layout.offload):
        yield Allocation("gradients", PARAMETERS, width, shards, _PASSES)
    elif not layout.offload:
        yield Allocation("gradients", HEAD, width, shards, (BACKWARD,))


def _padding(job: Job, layout: Layout) -> float:
    """MXFP8 gives each of a chip's experts a further tile of rows, which are kept as the tokens' are."""
    model = job.model
    if not (model.is_moe and layout.is_quantized and has_mxfp8(job)):
        return 0.0
    tokens = model.experts // layout.ep * EXPERT_TILE * layout.tp / model.top_k
    layer = max(fullest_layers(job, layout), key=lambda one: one.routed_saved)
    held = pipeline.longest_chunk(job, layout) * pipeline.chunks_in_flight(job, layout)
    return tokens * (layer.routed_saved + held * layer.routed_kept)


def buffers(job: Job, layout: Layout) -> tuple[Allocation, ...]:
    split = tensor_split(layout)
    weights = [layer_weights(layer, split) for layer in job.layer_kinds]
    kinds = list(zip(weights, last_layers(job, layout), strict=True))
    step = accumulating_whole if fsdp.accumulates_whole(job, layout) else _reducing_each_microbatch
    # Each layer has a RoPE table of its own, for the whole sequence.
    tables = buffer(-(-job.model.layers // layout.pp) * job.seq_len * rope_bytes(job.model))
    routing = buffer(deep_ep.buffer_bytes(job, layout)), buffer(_padding(job, layout), *_PASSES)
    return (tables, *routing, *loss_buffers(job, layout), *step(job, layout, kinds))
