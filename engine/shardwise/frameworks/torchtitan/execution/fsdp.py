"""FSDP2 as torchtitan sets it up: how wide each state is, and when it moves (distributed/fsdp.py)."""

from collections.abc import Iterator
from math import inf

from shardwise.estimator.execution import (
    AMONG_REPLICAS,
    AMONG_SHARDS,
    BACKWARD,
    IN_HBM,
    IN_HOST,
    LOSS,
    MATRICES,
    MOMENTS,
    PARAMETERS,
    TO_HOST,
    UPDATE,
    Allocation,
    Shards,
    Transfer,
    zero_shards,
)
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.torchtitan.execution.tensors import MXFP8
from shardwise.frameworks.torchtitan.releases import has_mxfp8
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def state_bytes(job: Job) -> int:
    """The bytes of a shard's weight, its gradient and each moment. No 16-bit shard lies beside them."""
    return BF16 if job.optimizer == "adamw-bf16" else FP32


def _padded(rows: int, shards: int) -> float:
    return -(-rows // shards) * shards / rows


def expert_padding(job: Job, layout: Layout) -> float:
    """Each shard is rounded up to whole experts, or where shards outnumber experts, to whole rows of each."""
    model, shards = job.model, layout.expert_shards
    experts = model.experts // layout.ep
    if not (experts and shards):
        return 1.0
    if experts >= shards:
        return _padded(experts, shards)
    return (2 * _padded(model.expert_ffn, shards) + _padded(model.routed_width, shards)) / 3


def padded_shards(job: Job, layout: Layout) -> Shards:
    return Shards(layout.dense_shards, layout.expert_shards / expert_padding(job, layout))


def gathered_bytes(job: Job, layout: Layout) -> float:
    """The bytes of a linear module's weight. MXFP8 drops the bf16 copy, and has two sets of scales."""
    return 2 * MXFP8 - 1 if layout.is_quantized and has_mxfp8(job) else BF16


def gathered_weights(job: Job, layout: Layout, during: tuple[str, ...]) -> Iterator[Allocation]:
    """All of a stage's, where they stay gathered. The routed experts' are quantized anew for each matmul."""
    yield Allocation("weights", PARAMETERS, BF16, Shards(1, 1 / expert_padding(job, layout)), during)
    if layout.is_quantized:
        yield Allocation("weights", MATRICES, gathered_bytes(job, layout) - BF16, Shards(1, inf), during)


def accumulates_whole(job: Job, layout: Layout) -> bool:
    """Weights stay gathered and gradients unreduced until the step's last backward pass."""
    return layout.pp > 1 or (layout.zero < 2 and job.microbatches(layout) > 1)


def states(job: Job, layout: Layout) -> tuple[Allocation, ...]:
    """Gradients are freed after each step, so how soon they exist again is a matter for the buffers."""
    width, shards, on_host = state_bytes(job), padded_shards(job, layout), bool(layout.offload)
    held = [
        Allocation("weights", PARAMETERS, width, shards, on_host=on_host),
        Allocation("optimizer", PARAMETERS, 2 * width, shards, on_host=on_host),
    ]
    if layout.pp == 1 or on_host:
        held.append(Allocation("gradients", PARAMETERS, width, shards, (UPDATE,), on_host))
    if layout.pp > 1:  # its last peak comes just before the reduction
        held.append(Allocation("gradients", PARAMETERS, layout.grad_bytes, during=(UPDATE,)))
        held += gathered_weights(job, layout, MOMENTS)
    elif layout.zero < 3:
        held += gathered_weights(job, layout, (LOSS, BACKWARD))
    return tuple(held)


def _head_share(job: Job, layout: Layout) -> float:
    """The output matrix, as a share of a stage's weights outside the routed experts."""
    model, operators = job.model, job.layer_kinds[-1].operators.values()
    head, layer = model.hidden * model.vocab, sum(one.matrices for one in operators if not one.experts)
    return head / (head + layer * model.layers / layout.pp)


def transfers(job: Job, layout: Layout) -> Iterator[Transfer]:
    shards, width, reduced = zero_shards(layout), state_bytes(job), layout.grad_bytes
    each = not accumulates_whole(job, layout)
    gathers = 2 if layout.zero == 3 and layout.pp == 1 else 1
    yield from [Transfer(AMONG_SHARDS, BF16, shards, each, overlapped=True)] * gathers
    yield Transfer(AMONG_SHARDS, reduced, shards, each, overlapped=True)
    yield Transfer(AMONG_REPLICAS, reduced, shards, overlapped=True)
    if not each:
        # The chunked loss still reduces and frees the head after every microbatch (components/loss.py).
        share, dense = _head_share(job, layout), Shards(shards.dense, inf)
        yield Transfer(AMONG_SHARDS, BF16 * share, dense, each_microbatch=True)
        yield Transfer(AMONG_SHARDS, reduced * share, dense, each_microbatch=True, overlapped=True)
    # Fused AdamW reads a weight, its gradient and its moments, and writes three. Clipping adds three more.
    yield Transfer(IN_HOST if layout.offload else IN_HBM, 10 * width, shards)
    if layout.offload:
        yield Transfer(TO_HOST, gathers * width, shards, each, overlapped=True)
        yield Transfer(TO_HOST, width, shards, each)
