"""How wide MaxText's weights, gradients and optimizer state are, and when they move."""

from collections.abc import Iterator

from shardwise.catalog.parameters import embedding_params
from shardwise.estimator.execution import (
    AMONG_REPLICAS,
    AMONG_SHARDS,
    BACKWARD,
    BYTES,
    EMBEDDING,
    HEAD,
    IN_HBM,
    LAST_BACKWARD,
    LOSS,
    MATRICES,
    PARAMETERS,
    TO_HOST,
    UPDATE,
    Allocation,
    Shards,
    Transfer,
    zero_shards,
)
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.maxtext.mesh import weight_shards
from shardwise.frameworks.maxtext.model.hyperparameters import HYBRIDS
from shardwise.frameworks.maxtext.model.shape import decoder_of
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def weight_bytes(job: Job) -> int:
    """`weight_dtype`. There is no separate master copy, and optax gives the moments the same width."""
    return BF16 if job.optimizer == "adamw-bf16" else FP32


def _moment_bytes(job: Job) -> int:
    return weight_bytes(job) * (1 if job.optimizer == "muon" else 2)


def _moment_shards(layout: Layout) -> Shards:
    return zero_shards(layout) if layout.zero else weight_shards(layout)


def states(job: Job, layout: Layout) -> tuple[Allocation, ...]:
    shards, offloaded = _moment_shards(layout), "optimizer" in layout.offload
    held = [
        Allocation("weights", PARAMETERS, weight_bytes(job), weight_shards(layout)),
        Allocation("optimizer", PARAMETERS, _moment_bytes(job), shards, on_host=offloaded),
    ]
    if job.optimizer == "muon":
        # The vocabulary's tables are left to AdamW, which has a second moment.
        tables = (EMBEDDING,) if job.model.tied_embeddings else (EMBEDDING, HEAD)
        held += [Allocation("optimizer", table, FP32, shards, on_host=offloaded) for table in tables]
    return tuple(held)


def buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    shards, width = weight_shards(layout), weight_bytes(job)
    accumulates = layout.pp == 1 and job.microbatches(layout) > 1
    # XLA casts the stacked weights once, outside the scan. Those already in 16 bits it copies, layer first.
    # Where a block runs its layers in loops of their own, the scan stacks their weights again as they are.
    decoder = decoder_of(job.model, job.seq_len)
    copied = width if decoder and decoder.block in ("deepseek4", *HYBRIDS) else BF16
    yield Allocation("weights", MATRICES, copied, shards, (LOSS, BACKWARD))
    if accumulates:
        # gradient_accumulation.py sums in the weights' format, and ZeRO-1 first makes that 16 bits.
        summed = BF16 if layout.zero == 1 else width
        yield Allocation("gradients", PARAMETERS, summed, shards)
        yield Allocation("gradients", MATRICES, summed, shards, (BACKWARD, LAST_BACKWARD))
    else:
        summed = width if layout.pp > 1 else min(width, layout.grad_bytes)
        yield Allocation("gradients", MATRICES, summed, shards, (BACKWARD,))
        yield Allocation("gradients", PARAMETERS, summed, shards, (LAST_BACKWARD, UPDATE))
    yield Allocation("gradients", HEAD, width, shards, (LOSS, BACKWARD))
    if "optimizer" in layout.offload:
        # train_step brings all the state back for the update, and the new state leaves beside the old.
        yield Allocation("optimizer", PARAMETERS, _moment_bytes(job) + width / 2, shards, (UPDATE,))
    if layout.pp > 1:
        # The vocabulary's tables are not sharded by stage, so the first and last stages hold the other too.
        other = 0 if job.model.tied_embeddings else embedding_params(job.model) / layout.tp / shards.dense
        yield Allocation("weights", BYTES, other * width)
        yield Allocation("optimizer", BYTES, other * 2 * width)


def transfers(job: Job, layout: Layout) -> tuple[Transfer, ...]:
    """Collectives sit inside the scan over layers, so every microbatch repeats them, in 16 bits."""
    shards, owned = weight_shards(layout), _moment_shards(layout)
    state = weight_bytes(job) + _moment_bytes(job)
    # On GPUs, overlap takes XLA flags that are tuned to the model, and the export sets none.
    overlapped = job.hardware.platform == "tpu"
    moved = [
        # Two gathers of the weights, for the forward and the backward pass, and a scatter of the gradients.
        *[Transfer(AMONG_SHARDS, BF16, shards, each_microbatch=True, overlapped=overlapped)] * 3,
        Transfer(AMONG_REPLICAS, BF16, shards, each_microbatch=True, overlapped=overlapped),
        # The state is read and written, and the gradients are read for their norm and again for the update.
        Transfer(IN_HBM, 2 * state + 2 * weight_bytes(job), owned),
    ]
    if layout.zero == 1:
        moved.append(Transfer(AMONG_SHARDS, weight_bytes(job), owned))
    if "optimizer" in layout.offload:
        moved.append(Transfer(TO_HOST, 2 * _moment_bytes(job), owned))
    return tuple(moved)
