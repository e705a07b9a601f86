"""The memory that comes and goes in a step: gradients, gathered weights, the loss and the layer at work.

FSDP2 (torch/distributed/fsdp/_fully_shard) gathers the next layer into a flat buffer while one is at work.
It copies a layer's gradients into another for their ReduceScatter, which lasts until the next layer's.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.layers import Layer
from shardwise.estimator.execution import (
    BACKWARD,
    BYTES,
    EMBEDDING,
    HEAD,
    LAST_BACKWARD,
    LOGITS,
    LOSS,
    MOMENTS,
    PARAMETERS,
    UPDATE,
    Allocation,
    Shards,
)
from shardwise.estimator.job import Job
from shardwise.estimator.shards import TensorSplit, matrix_share, tensor_split
from shardwise.frameworks.torchtitan.activations import Activations, layer_activations, policy_of, split_of
from shardwise.frameworks.torchtitan.fsdp import accumulates_whole, expert_padding, padded_shards, state_bytes
from shardwise.frameworks.torchtitan.pipeline import (
    SPLIT_BACKWARD,
    boundary_tensors,
    losses_held,
    waiting_for_weight_gradient,
)
from shardwise.frameworks.torchtitan.tensors import BF16, FP32, NORM_SAVED, rope_bytes
from shardwise.parallel.layout import Layout

LOSS_CHUNKS = 8
_PASSES = (LOSS, BACKWARD)


class _Weights(NamedTuple):
    """A layer's parameters on one chip, before FSDP."""

    dense: float
    expert: float
    done: tuple[float, ...]  # those whose gradient exists after each operator, the last operator first
    grouped: tuple[float, ...]  # each operator's own, if they are routed experts'
    largest: float


@lru_cache(maxsize=1024)
def _weights(layer: Layer, split: TensorSplit) -> _Weights:
    operators = list(reversed(layer.operators.values()))
    each = [one.params * matrix_share(one, split) for one in operators]
    grouped = tuple(params * bool(one.experts) for params, one in zip(each, operators, strict=True))
    done = tuple(sum(each[: index + 1]) for index in range(len(each)))
    return _Weights(sum(each) - sum(grouped), sum(grouped), done, grouped, max(each))


def _bytes(size: float, *during: str) -> Allocation:
    return Allocation("buffers", BYTES, size, during=during or MOMENTS)


def _loss(job: Job, layout: Layout, tokens: float) -> Iterator[Allocation]:
    """The head at its fullest: in the cross entropy's backward pass, or as its gradient is reduced."""
    model, reduced, whole = job.model, layout.grad_bytes, accumulates_whole(job, layout)
    head, shards = model.hidden * model.vocab / layout.tp, layout.dense_shards
    # The log-probabilities, their gradient and the logits', in fp32. Split by TP, it takes one more.
    logit_bytes = FP32 * (3 if layout.tp == 1 else 4)
    stream = tokens * model.hidden * (NORM_SAVED * split_of(layout).residual + BF16 * (1 + layout.chunked_loss))
    held = losses_held(job, layout)
    if not layout.chunked_loss:
        # A pipeline's last stage keeps the logits beside their log-probabilities.
        logit_bytes += (layout.pp > 1) * ((BF16 + FP32) * held - FP32)
        working, logit_bytes = max((0, logit_bytes), (BF16 + reduced, 0), key=lambda one: one[0] * model.hidden + one[1] * tokens)
    elif whole:
        # Beside the gradient that is being summed lie the last one's flat buffer and the shards it gave.
        working, logit_bytes = reduced + state_bytes(job) * min(2, shards) / shards, logit_bytes / LOSS_CHUNKS
    elif logit_bytes / LOSS_CHUNKS * tokens > reduced * model.hidden:
        working, logit_bytes = reduced, logit_bytes / LOSS_CHUNKS
    else:
        working, logit_bytes = 2 * reduced, 0
    yield Allocation("logits", LOGITS, logit_bytes, during=(LOSS,))
    yield Allocation("buffers", HEAD, working + held * stream / head, during=(LOSS,))


def _gathering(job: Job, layout: Layout, tokens: float, kinds: list[tuple[_Weights, Activations]]) -> Iterator[Allocation]:
    """Every microbatch gathers each layer, and reduces its gradients at once."""
    model, reduced, width = job.model, layout.grad_bytes, state_bytes(job)
    shards, padding = padded_shards(job, layout), expert_padding(job, layout)
    table, resharded = model.hidden * model.vocab / layout.tp, layout.zero == 3
    first = last = pending = 0.0
    for weights, layer in kinds:
        expert = weights.expert * padding
        params = weights.dense + expert
        ahead = BF16 * (weights.dense * (shards.dense > 1) + expert * (layout.expert_shards > 1)) * resharded
        working = max(tokens * live + BF16 * done for live, done in zip(layer.at_work.values(), weights.done, strict=True))
        # The top layer has no flat gradients of another beside it. The next has, but the top one is gone.
        gone = tokens * layer.kept + BF16 * params * (not resharded)
        beside = max(reduced * params - gone, reduced * table * (model.tied_embeddings or not layout.chunked_loss))
        first = max(first, BF16 * params * resharded + ahead + working - tokens * layer.kept + beside)
        ahead = max(ahead * (model.layers > 2), BF16 * table * (shards.dense > 1) * resharded * (not model.tied_embeddings))
        last = max(last, (BF16 + reduced) * params + ahead + working)
        pending = max(pending, reduced * params)
    embedding = max(pending + 2 * BF16 * table, (BF16 + reduced + reduced / shards.dense) * table)
    yield _bytes(first, BACKWARD)
    yield _bytes(max(last, embedding), LAST_BACKWARD)
    if not resharded:
        yield Allocation("weights", PARAMETERS, BF16, Shards(1, 1 / padding), _PASSES)
    if model.tied_embeddings:  # one FSDP unit holds the table twice, from the step's start to its end
        yield _bytes(BF16 * table * (1 + resharded), *_PASSES)
        yield _bytes(2 * BF16 * table + width * table / shards.dense, LAST_BACKWARD)
    else:
        yield _bytes(BF16 * table * (1 if resharded else 0), LOSS)
        yield _bytes(BF16 * table * (0 if resharded else -1), BACKWARD)
    accumulated = job.microbatches(layout) > 1
    during = MOMENTS if accumulated else (LAST_BACKWARD, UPDATE)
    yield Allocation("gradients", PARAMETERS, width, shards, during, on_host=bool(layout.offload))
    if not accumulated and not layout.offload:
        yield Allocation("gradients", HEAD, width, shards, (BACKWARD,))


def _accumulating(job: Job, layout: Layout, tokens: float, kinds: list[tuple[_Weights, Activations]]) -> Iterator[Allocation]:
    """Whole gradients are summed in place. Only a grouped matmul's is made apart, and then widened."""
    model, reduced = job.model, layout.grad_bytes
    apart = BF16 + FP32 * (reduced == FP32)
    longest = max(layout.stage_layers, default=-(-model.layers // (layout.pp * layout.virtual_stages)))
    working = waiting = kept = 0.0
    for weights, layer in kinds:
        if layout.schedule in SPLIT_BACKWARD:
            most = max(tokens * layer.unfreed, tokens * layer.kept + apart * weights.largest)
            waiting = max(waiting, longest * tokens * layer.output_gradients)
        else:
            most = max(tokens * live + apart * own for live, own in zip(layer.at_work.values(), weights.grouped, strict=True))
        working, kept = max(working, most - tokens * layer.kept), max(kept, tokens * layer.kept)
    chunks = waiting_for_weight_gradient(job, layout)
    yield _bytes(working + chunks * waiting, BACKWARD)
    yield _bytes(max(0, chunks - 1) * waiting, LOSS)
    yield _bytes(boundary_tensors(job, layout) * BF16 * tokens * model.hidden * split_of(layout).residual)
    yield Allocation("buffers", EMBEDDING, apart, during=(LAST_BACKWARD,))
    if layout.schedule == "interleaved":  # the embedding's turn comes when only its own chunk has been freed
        table = model.hidden * model.vocab / layout.tp
        yield Allocation("buffers", EMBEDDING, max(0, apart - longest * kept / table), during=(LOSS,))
    during = (LAST_BACKWARD, UPDATE) if layout.schedule == "gpipe" else MOMENTS
    yield Allocation("gradients", PARAMETERS, reduced, during=during)
    if layout.offload:
        yield Allocation("gradients", PARAMETERS, state_bytes(job), padded_shards(job, layout), on_host=True)
    if layout.pp == 1:
        yield Allocation("weights", PARAMETERS, BF16)


def buffers(job: Job, layout: Layout) -> tuple[Allocation, ...]:
    model, tokens, split, policy = job.model, job.microbatch_tokens(layout), split_of(layout), policy_of(layout)
    kinds = [
        (_weights(layer, tensor_split(layout)), layer_activations(model, layer, split, policy))
        for layer in job.layer_kinds
    ]
    step = _accumulating if accumulates_whole(job, layout) else _gathering
    # Each layer has a RoPE table of its own, for the whole sequence.
    tables = _bytes(-(-model.layers // layout.pp) * job.seq_len * rope_bytes(model))
    return (tables, *_loss(job, layout, tokens), *step(job, layout, tokens, kinds))
