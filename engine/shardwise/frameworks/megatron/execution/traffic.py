"""When Megatron-LM moves weights, gradients and optimizer state, and how wide they are on the way."""

from collections.abc import Iterator

from shardwise.estimator.execution import (
    AMONG_REPLICAS,
    AMONG_SHARDS,
    IN_HBM,
    IN_HOST,
    TO_HOST,
    WHOLE,
    Transfer,
    zero_shards,
)
from shardwise.frameworks.megatron import features
from shardwise.frameworks.megatron.execution.weights import optimizer_bytes, optimizer_shards
from shardwise.frameworks.megatron.recipes import MXFP8, recipe_of, stores_fp8
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def _gathered_bytes(job: Job, layout: Layout) -> float:
    recipe = recipe_of(job, layout)
    # The distributed optimizer gathers MXFP8 weights in bf16, through the gradient buffer.
    through_gradients = recipe is MXFP8 and layout.zero == 1
    return recipe.bytes_each if recipe and stores_fp8(job, layout) and not through_gradients else 2


def _between_chips(job: Job, layout: Layout) -> Iterator[Transfer]:
    shards, fsdp, grad_bytes = zero_shards(layout), features.uses_fsdp(layout), layout.grad_bytes
    overlapped = layout.overlap or fsdp  # Megatron-FSDP turns its overlap on by itself
    yield Transfer(AMONG_SHARDS, grad_bytes, shards, fsdp, overlapped)
    yield Transfer(AMONG_REPLICAS, grad_bytes, shards, False, overlapped)
    if not layout.zero or job.optimizer == "muon":
        yield Transfer(AMONG_SHARDS, grad_bytes, shards, False, overlapped)  # the second half of an AllReduce
    if layout.zero == 3:
        yield from [Transfer(AMONG_SHARDS, _gathered_bytes(job, layout), shards, True, True)] * 2
    elif layout.zero:
        hidden = features.overlaps_param_gather(job, layout)
        yield Transfer(AMONG_SHARDS, _gathered_bytes(job, layout), shards, False, hidden)


def _update(job: Job, layout: Layout) -> Iterator[Transfer]:
    owners, state, grad_bytes = optimizer_shards(layout), optimizer_bytes(job, layout), layout.grad_bytes
    # The gradient buffer is cleared, and scaled before it is reduced.
    yield Transfer(IN_HBM, 3 * grad_bytes, zero_shards(layout) if features.uses_fsdp(layout) else WHOLE)
    if "optimizer" in layout.offload:
        yield Transfer(TO_HOST, 4 + 4, owners)  # gradients out, and master weights back
        yield Transfer(IN_HOST, 2 * state + 4, owners)
    else:
        # Gradients are read for their norm, clipped and read again. Master weights are copied to the model's.
        yield Transfer(IN_HBM, 2 * state + 4 * grad_bytes + 4 + 2, owners)


def transfers(job: Job, layout: Layout) -> tuple[Transfer, ...]:
    return (*_between_chips(job, layout), *_update(job, layout))
