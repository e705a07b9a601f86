"""Weights, gradients and optimizer state in Megatron-LM: how wide each is, and their buffers."""

from collections.abc import Iterator
from functools import lru_cache

from shardwise.catalog.blocks.operator import EXPERT_COLUMNS, EXPERT_ROWS
from shardwise.catalog.layers import Layer
from shardwise.estimator.execution import (
    BACKWARD,
    BYTES,
    EMBEDDING,
    HEAD,
    LAST_BACKWARD,
    LAYER,
    LOSS,
    MATRICES,
    MOMENTS,
    PARAMETERS,
    UPDATE,
    WHOLE,
    Allocation,
    Shards,
    zero_shards,
)
from shardwise.frameworks.megatron import features
from shardwise.frameworks.megatron.model.matrices import matrices_of
from shardwise.frameworks.megatron.recipes import MXFP8, recipe_of, stores_fp8
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_MOMENT_BYTES = {"fp32": 4, "bf16": 2, "fp16": 2, "fp8": 1}
_PASSES = (LOSS, BACKWARD, LAST_BACKWARD)
_QUEUED_GRADIENTS = 1e9  # elements; the most that suggested_RS_queue_capacity is, in megatron_fsdp.py


def optimizer_shards(layout: Layout) -> Shards:
    return zero_shards(layout) if layout.zero else WHOLE


def _steps_on_model_weights(job: Job, layout: Layout) -> bool:
    """FusedAdam then holds the master weights, and reads gradients as they are (optimizer_config.py)."""
    return features.is_precision_aware(job, layout) and layout.precision != "fp8" and layout.zero == 1


def optimizer_bytes(job: Job, layout: Layout) -> int:
    """There are always master weights. FusedAdam stores only the 16 bits that a bf16 weight lacks."""
    remainders = _steps_on_model_weights(job, layout) and layout.precision != "fp16"
    moments = 4 if job.optimizer == "muon" else sum(_MOMENT_BYTES[one] for one in features.moment_types(job))
    return (2 if remainders and "optimizer" not in layout.offload else 4) + moments


def _quantized_weights(job: Job, layout: Layout) -> Iterator[Allocation]:
    """What the layers' matrices take beyond their two bytes."""
    recipe = recipe_of(job, layout)
    if recipe is None:
        return
    all_copies = recipe.copies * recipe.bytes_each
    if not stores_fp8(job, layout):
        yield Allocation("weights", MATRICES, all_copies)  # cached for the step's later microbatches
    elif layout.zero == 3:
        # A transpose is made again from the gathered matrix, but MXFP8's second copy has other scales.
        stored = all_copies if recipe is MXFP8 else recipe.bytes_each
        yield Allocation("weights", MATRICES, stored - 2, zero_shards(layout))
    else:
        yield Allocation("weights", MATRICES, all_copies - 2)


def states(job: Job, layout: Layout) -> tuple[Allocation, ...]:
    shards, owners = zero_shards(layout), optimizer_shards(layout)
    on_host = "optimizer" in layout.offload
    # The host has an fp32 copy of the gradients too.
    state = optimizer_bytes(job, layout) + (4 if on_host else 0)
    held = [
        Allocation("weights", PARAMETERS, 2, shards if layout.zero == 3 else WHOLE),
        Allocation("gradients", PARAMETERS, layout.grad_bytes, shards if layout.zero >= 2 else WHOLE),
        Allocation("optimizer", PARAMETERS, state, owners, on_host=on_host),
    ]
    if job.mtp_layers and layout.pp > 1:
        # Prediction layers need a copy of the embedding, which is as large as the head beside them.
        held += [one._replace(sized_by=HEAD) for one in held]
    if job.optimizer == "muon":
        held += (Allocation("optimizer", table, 4, owners) for table in (EMBEDDING, HEAD))  # these use Adam
    return (*held, *_quantized_weights(job, layout))


@lru_cache(maxsize=256)
def _matrix_sizes(kinds: tuple[Layer, ...], tp: int, expert_tp: int) -> tuple[float, float, float]:
    """Elements in a rank's part of one matrix of each shape, in the largest part, and in the largest."""
    wholes = [matrix.inputs * matrix.outputs for matrix in matrices_of(kinds)]
    parts = [
        whole / matrix.ranks(tp, expert_tp) for whole, matrix in zip(wholes, matrices_of(kinds), strict=True)
    ]
    return sum(parts), max(parts), max(wholes)


@lru_cache(maxsize=256)
def _queued_gradients(kinds: tuple[Layer, ...], tp: int, expert_ranks: int) -> float:
    """Elements that wait for their ReduceScatter: two layers' worth, up to a limit."""

    def held(layer: Layer) -> float:
        routed = EXPERT_COLUMNS, EXPERT_ROWS
        return sum(
            one.params / (expert_ranks if one.split in routed else tp) for one in layer.operators.values()
        )

    return min(_QUEUED_GRADIENTS, 2 * max(map(held, kinds)))


def _table_gradient_moments(layout: Layout) -> tuple[str, ...]:
    """What else is held when a backward pass reaches the embedding."""
    if layout.virtual_stages > 1:
        return (BACKWARD,)  # only one chunk has been freed
    # Under the experts' overlap, the next microbatch's forward pass has just reached its loss.
    return (LOSS,) if layout.expert_overlap else (LAST_BACKWARD,)


def _fsdp_buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    """A layer is a unit. The embedding and the head belong to none, so their weights stay gathered."""
    grad_bytes = layout.grad_bytes
    if layout.zero == 3:
        # The layer at work, with any second copy, and the next.
        recipe = recipe_of(job, layout) if stores_fp8(job, layout) else None
        gathered = (recipe.copies + 1) * recipe.bytes_each if recipe else 2 * 2
        yield Allocation("buffers", LAYER, gathered, during=_PASSES)
        yield Allocation("buffers", EMBEDDING, 2, during=_PASSES)
        if not job.model.tied_embeddings:
            yield Allocation("buffers", HEAD, 2, during=_PASSES)
    # The layer at work and the one just queued, beside the rest of the queue.
    queued = _queued_gradients(job.layer_kinds, layout.tp, layout.ep * layout.expert_tp)
    yield Allocation("buffers", LAYER, 2 * grad_bytes, during=(BACKWARD, LAST_BACKWARD))
    queueing = _PASSES if layout.expert_overlap else (BACKWARD, LAST_BACKWARD)
    yield Allocation("buffers", BYTES, queued * grad_bytes, during=queueing)
    yield Allocation("buffers", HEAD, grad_bytes, during=(LOSS,))
    # A tied table's gradient waits from the head's backward pass to the embedding's.
    waiting = (BACKWARD, LAST_BACKWARD) if job.model.tied_embeddings else (LAST_BACKWARD,)
    yield Allocation("buffers", EMBEDDING, grad_bytes, during=waiting)


def _update_buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    if "optimizer" in layout.offload:
        return
    # A graph's activations are never given back, and in a dense model that is all of them.
    during = MOMENTS if layout.cuda_graphs and not job.model.is_moe else (UPDATE,)
    if layout.grad_bytes < 4 and not features.uses_fsdp(layout) and not _steps_on_model_weights(job, layout):
        # This is _copy_model_grads_to_main_grads, in distrib_optimizer.py.
        yield Allocation("buffers", PARAMETERS, 4, optimizer_shards(layout), during=during)
    narrow = [one for one in features.moment_types(job) if one != "fp32"]
    if narrow and narrow != ["bf16", "bf16"]:
        # FusedAdam.step widens all the moments before it updates any, unless both are in bf16.
        yield Allocation("buffers", PARAMETERS, 4 * len(narrow), optimizer_shards(layout), during=during)
    if job.optimizer == "muon":
        _, part, whole = _matrix_sizes(job.layer_kinds, layout.tp, layout.expert_tp)
        # A rank owns whole matrices, so up to one more than its share. Newton-Schulz gathers each over TP.
        yield Allocation("optimizer", BYTES, (4 + 4) * part if layout.zero else 0)
        yield Allocation("buffers", BYTES, 3 * 4 * whole, during=during)


def buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    # Gradients are summed in place, and autograd is handed a stand-in for each shape (get_dummy_wgrad).
    shapes, _, _ = _matrix_sizes(job.layer_kinds, layout.tp, layout.expert_tp)
    yield Allocation("buffers", BYTES, 2 * shapes)
    yield Allocation("buffers", HEAD, 2)
    # The table's gradient is made whole before it is added.
    yield Allocation("buffers", EMBEDDING, 2, during=_table_gradient_moments(layout))
    if features.uses_fsdp(layout):
        yield from _fsdp_buffers(job, layout)
    yield from _update_buffers(job, layout)
