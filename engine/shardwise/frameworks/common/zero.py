"""ZeRO as its paper has it (Rajbhandari et al., 2020): how wide each state is, and when it moves."""

from collections.abc import Iterator, Mapping

from shardwise.estimator.execution import (
    AMONG_REPLICAS,
    AMONG_SHARDS,
    BACKWARD,
    EMBEDDING,
    HEAD,
    IN_HBM,
    LARGEST_PACKED,
    LAYER,
    LOSS,
    TO_HOST,
    TRAINED,
    WHOLE,
    Allocation,
    Transfer,
    zero_shards,
)
from shardwise.estimator.software import keeps_more
from shardwise.job.finetune import EMBED_TOKENS, LM_HEAD
from shardwise.job.job import Job
from shardwise.job.passes import ALL_WEIGHTS, PACKED, WEIGHT_BYTES, Pass
from shardwise.parallel.layout import Layout

# Master weights and moments. Muon has one moment, and 8-bit Adam keeps no master weights.
_OPTIMIZER_BYTES = {
    **dict.fromkeys(("adamw", "adamw-fused", "adamw-foreach"), 4 + 4 + 4),
    **dict.fromkeys(("adamw-8bit", "paged-adamw-8bit"), 1 + 1),
    "adamw-bf16": 2 + 2,
    "adamw-4bit": 1,
    "paged-adamw": 4 + 4,
    "adafactor": 0,
    "muon": 4 + 4,
}
_TABLES = {EMBED_TOKENS: EMBEDDING, LM_HEAD: HEAD}  # beside adapters, a copy of each may train
_LAYERS_HELD = 2  # the one at work, and the next


def _shards_gradients(layout: Layout) -> bool:
    """A pipeline accumulates whole gradients and reduces them once a step, whatever the ZeRO stage."""
    return layout.zero >= 2 and layout.pp == 1


def _on_host(layout: Layout) -> tuple[str, ...]:
    """Sharded gradients go wherever offloaded weights do, as under FSDP and ZeRO-Infinity."""
    follow = "weights" in layout.offload and layout.zero == 3 and _shards_gradients(layout)
    return (*layout.offload, "gradients") if follow else layout.offload


def _weights_read(one: Pass) -> Mapping[str, float]:
    """The bytes of each sort of weight that a pass reads."""
    return {TRAINED: WEIGHT_BYTES, **one.frozen_bytes} if one.has_backward else one.frozen_bytes


def states(job: Job, layout: Layout) -> tuple[Allocation, ...]:
    shards, on_host = zero_shards(layout), _on_host(layout)

    def state(part: str, sized_by: str, width: float, sharded: bool) -> Allocation:
        return Allocation(part, sized_by, width, shards if sharded else WHOLE, on_host=part in on_host)

    weights = (weight for one in job.passes if one.resident for weight in _weights_read(one).items())
    # Older software summed whole 16-bit gradients into the fp32 ones, and so held both.
    twice = keeps_more(job) and layout.grad_bytes == 4 and not _shards_gradients(layout)
    saved = [_TABLES[name] for name in job.finetune.modules_to_save] if job.finetune else []
    trained, grad_bytes = (TRAINED, *saved), layout.grad_bytes + (2 if twice else 0)
    return (
        *(state("weights", sized_by, width, layout.zero == 3) for sized_by, width in weights),
        *(state("weights", table, WEIGHT_BYTES, layout.zero == 3) for table in saved),
        *(state("gradients", sort, grad_bytes, _shards_gradients(layout)) for sort in trained),
        *(state("optimizer", sort, _OPTIMIZER_BYTES[job.optimizer], layout.zero > 0) for sort in trained),
    )


def buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    """Layers that are whole for a while: gathered weights, and 16-bit gradients before their scatter."""
    sharded, training = layout.dense_shards > 1, job.training_pass
    if (sharded and layout.zero == 3) or "weights" in layout.offload:
        yield Allocation("buffers", LAYER, _LAYERS_HELD * training.layer_bytes, during=(LOSS, BACKWARD))
    if PACKED in training.frozen_bytes:
        # A 4-bit matrix is dequantized into 16 bits for each use, and that copy is then dropped.
        yield Allocation("buffers", LARGEST_PACKED, WEIGHT_BYTES, during=(LOSS, BACKWARD))
    if training.trains == ALL_WEIGHTS and sharded and _shards_gradients(layout):
        yield Allocation("buffers", LAYER, _LAYERS_HELD * 2, during=(BACKWARD,))


def _fetches(job: Job, layout: Layout, one: Pass) -> Iterator[Transfer]:
    """Weights that are not on the chip are fetched in each direction, as wide as they are stored."""
    shards = zero_shards(layout)
    held = shards if layout.zero == 3 else WHOLE
    for sized_by, width in _weights_read(one).items():
        if layout.zero == 3:
            for _ in range(one.directions * job.model.loops):
                yield Transfer(AMONG_SHARDS, width, shards, True, layout.overlap, sized_by)
        if "weights" in layout.offload:
            yield Transfer(TO_HOST, one.directions * width, held, True, layout.overlap, sized_by)


def _reductions(layout: Layout) -> Iterator[Transfer]:
    shards, overlap = zero_shards(layout), layout.overlap
    if layout.zero < 3:
        # The updated weights are gathered. Without ZeRO this is the second half of the gradients' AllReduce.
        yield Transfer(
            AMONG_SHARDS, WEIGHT_BYTES if layout.zero else layout.grad_bytes, shards, False, overlap
        )
    # Gradients that are scattered after every microbatch travel in 16 bits, and are summed where they land.
    each = _shards_gradients(layout)
    yield Transfer(AMONG_SHARDS, 2 if each else layout.grad_bytes, shards, each, overlap)
    yield Transfer(AMONG_REPLICAS, layout.grad_bytes, shards, False, overlap)


def _update(job: Job, layout: Layout) -> Iterator[Transfer]:
    state, owned = _OPTIMIZER_BYTES[job.optimizer], zero_shards(layout) if layout.zero else WHOLE
    # The state is read and written. Gradients are read for their norm, scaled, read again and cleared.
    yield Transfer(IN_HBM, 2 * state + WEIGHT_BYTES + 5 * layout.grad_bytes, owned)
    if "optimizer" in layout.offload:
        yield Transfer(TO_HOST, 2 * state, owned)
    if "gradients" in _on_host(layout):
        yield Transfer(TO_HOST, layout.grad_bytes, owned, True, layout.overlap)


def transfers(job: Job, layout: Layout) -> tuple[Transfer, ...]:
    fetches = (transfer for one in job.passes for transfer in _fetches(job, layout, one))
    return (*fetches, *_reductions(layout), *_update(job, layout))
