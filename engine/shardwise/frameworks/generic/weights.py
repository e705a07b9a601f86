"""ZeRO as its paper has it (Rajbhandari et al., 2020): how wide each state is, and when it moves."""

from collections.abc import Iterator

from shardwise.estimator.execution import (
    ADAPTERS,
    AMONG_REPLICAS,
    AMONG_SHARDS,
    BACKWARD,
    IN_HBM,
    LAYER,
    LOSS,
    PARAMETERS,
    TO_HOST,
    WHOLE,
    Allocation,
    Transfer,
    zero_shards,
)
from shardwise.estimator.software import keeps_more
from shardwise.frameworks.generic.adapters import frozen_buffers, frozen_states, frozen_transfers, layer_bytes
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_WEIGHT_BYTES = 2
# Master weights and moments. Muon has one moment, and 8-bit Adam keeps no master weights.
_OPTIMIZER_BYTES = {"adamw": 4 + 4 + 4, "adamw-bf16": 2 + 2, "adamw-8bit": 1 + 1, "muon": 4 + 4}
_LAYERS_HELD = 2  # the one at work, and the next


def _shards_gradients(layout: Layout) -> bool:
    """A pipeline accumulates whole gradients and reduces them once a step, whatever the ZeRO stage."""
    return layout.zero >= 2 and layout.pp == 1


def _on_host(layout: Layout) -> tuple[str, ...]:
    """Sharded gradients go wherever offloaded weights do, as under FSDP and ZeRO-Infinity."""
    follow = "weights" in layout.offload and layout.zero == 3 and _shards_gradients(layout)
    return (*layout.offload, "gradients") if follow else layout.offload


def states(job: Job, layout: Layout) -> tuple[Allocation, ...]:
    shards, trained = zero_shards(layout), ADAPTERS if job.finetune else PARAMETERS

    def state(part: str, width: int, sharded: bool) -> Allocation:
        return Allocation(
            part, trained, width, shards if sharded else WHOLE, on_host=part in _on_host(layout)
        )

    # Older software summed whole 16-bit gradients into the fp32 ones, and so held both.
    twice = keeps_more(job) and layout.grad_bytes == 4 and not _shards_gradients(layout)
    return (
        state("weights", _WEIGHT_BYTES, layout.zero == 3),
        state("gradients", layout.grad_bytes + 2 * twice, _shards_gradients(layout)),
        state("optimizer", _OPTIMIZER_BYTES[job.optimizer], layout.zero > 0),
        *(frozen_states(job.finetune, layout) if job.finetune else ()),
    )


def buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    """Layers that are whole for a while, in 16 bits: gathered weights, and gradients before their scatter."""
    sharded = layout.dense_shards > 1
    if (sharded and layout.zero == 3) or "weights" in layout.offload:
        width = layer_bytes(job.finetune) if job.finetune else _WEIGHT_BYTES
        yield Allocation("buffers", LAYER, _LAYERS_HELD * width, during=(LOSS, BACKWARD))
    if job.finetune:
        yield from frozen_buffers(job.finetune)
    elif sharded and _shards_gradients(layout):
        yield Allocation("buffers", LAYER, _LAYERS_HELD * 2, during=(BACKWARD,))


def _between_chips(job: Job, layout: Layout) -> Iterator[Transfer]:
    shards, overlap = zero_shards(layout), layout.overlap
    if layout.zero == 3:
        # They are gathered for the forward and for the backward pass, each time that the model loops.
        yield from [Transfer(AMONG_SHARDS, _WEIGHT_BYTES, shards, True, overlap)] * (2 * job.model.loops)
    else:
        # Without ZeRO this is the second half of the gradients' AllReduce.
        yield Transfer(
            AMONG_SHARDS, _WEIGHT_BYTES if layout.zero else layout.grad_bytes, shards, False, overlap
        )
    # Gradients that are scattered after every microbatch travel in 16 bits, and are summed where they land.
    each = _shards_gradients(layout)
    yield Transfer(AMONG_SHARDS, 2 if each else layout.grad_bytes, shards, each, overlap)
    yield Transfer(AMONG_REPLICAS, layout.grad_bytes, shards, False, overlap)


def _update(job: Job, layout: Layout) -> Iterator[Transfer]:
    state, owned = _OPTIMIZER_BYTES[job.optimizer], zero_shards(layout) if layout.zero else WHOLE
    # The state is read and written. Gradients are read for their norm, scaled, read again and cleared.
    yield Transfer(IN_HBM, 2 * state + _WEIGHT_BYTES + 5 * layout.grad_bytes, owned)
    if "optimizer" in layout.offload:
        yield Transfer(TO_HOST, 2 * state, owned)
    if "weights" in layout.offload:
        held = zero_shards(layout) if layout.zero == 3 else WHOLE
        yield Transfer(TO_HOST, 2 * _WEIGHT_BYTES, held, True, layout.overlap)
    if "gradients" in _on_host(layout):
        yield Transfer(TO_HOST, layout.grad_bytes, owned, True, layout.overlap)


def transfers(job: Job, layout: Layout) -> tuple[Transfer, ...]:
    trained = (*_between_chips(job, layout), *_update(job, layout))
    if not job.finetune:
        return trained
    return (*(one._replace(sized_by=ADAPTERS) for one in trained), *frozen_transfers(job.finetune, layout))
