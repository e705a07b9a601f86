"""The memory that comes and goes in a step, at the fullest instant of each of its moments."""

from collections.abc import Iterator, Sequence
from math import inf

from shardwise.estimator.execution import BACKWARD, BYTES, LAST_BACKWARD, LOSS, UPDATE, Allocation
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.execution.activations import memories, per_token
from shardwise.frameworks.transformers.execution.ddp import ddp
from shardwise.frameworks.transformers.execution.deepspeed import zero_0_to_2, zero_3
from shardwise.frameworks.transformers.execution.fsdp import fsdp
from shardwise.frameworks.transformers.execution.layer import LayerMemory
from shardwise.frameworks.transformers.execution.loss import final_norm_bytes, loss_instants
from shardwise.frameworks.transformers.execution.states import PAGED, Stored, stored
from shardwise.frameworks.transformers.execution.weights import Weights, weights_of
from shardwise.frameworks.transformers.execution.wrapper import Wrapper, WrapperBytes
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def _wrapper(job: Job, layout: Layout, weights: Weights, held: Stored) -> Wrapper:
    if features.uses_deepspeed(layout):
        return (zero_3 if layout.zero == 3 else zero_0_to_2)(job, layout, weights, held)
    return (fsdp if features.uses_fsdp(layout) else ddp)(job, layout, weights, held)


def _is_padded(job: Job, layout: Layout) -> bool:
    """A sample that is alone in its microbatch needs no padding."""
    sequences = layout.microbatch * job.training_pass.sequences
    return sequences > 1 and not job.packing and job.lengths.mean < job.seq_len


def _mask_bytes(job: Job, layout: Layout, is_padded: bool) -> float:
    """For each token. Layers with a window and those without share a mask each."""
    windows = {job.model.sliding_window if layer.kind.sliding else 0 for layer in job.layer_kinds}
    sizes = {features.EAGER: features.formats(job, layout).stream, features.MASKED: 1}
    return job.seq_len * sum(sizes.get(features.attention(job, layout, one, is_padded), 0) for one in windows)


def _working_bytes(memory: LayerMemory, tokens: float, around: Wrapper) -> float:
    return max(
        [
            tokens * one.per_token + one.fixed + around.so_far * one.gradients + around.newest * one.newest
            for one in memory.profile.instants
        ]
    )


def _fullest(moment: str, *candidates: WrapperBytes) -> Iterator[Allocation]:
    held = max(candidates, key=sum)
    yield Allocation("gradients", BYTES, held.gradients, during=(moment,))
    yield Allocation("buffers", BYTES, max(0.0, held.buffers), during=(moment,))


def _at_loss(job: Job, layout: Layout, weights: Weights, around: Wrapper) -> Iterator[Allocation]:
    formats, cached = features.formats(job, layout), 0.0
    # Until the forward pass ends, autocast keeps its copy of each weight that trains.
    if formats.autocast and layout.recompute != "none":
        if not job.finetune and formats.matrices == FP32:
            cached = BF16 * (weights.model.trained - weights.embedding.trained - weights.head.trained)
        elif job.finetune and formats.adapters == FP32:
            cached = BF16 * weights.adapters
    candidates = []
    for instant in loss_instants(job, layout, weights):
        held = around.forward_loss if instant.is_forward else around.backward_loss
        others = held.buffers + instant.others + (cached if instant.is_forward else 0.0)
        candidates.append((instant.logits, held.gradients, others))
    candidates.append((0.0, around.forward_loss.gradients, around.forward_loss.buffers + cached))
    for part, size in zip(("logits", "gradients", "buffers"), max(candidates, key=sum), strict=True):
        yield Allocation(part, BYTES, size, during=(LOSS,))
    yield Allocation("activations", BYTES, final_norm_bytes(job, layout), during=(LOSS,))


def _in_layers(
    job: Job, layout: Layout, each: Sequence[LayerMemory], around: Wrapper
) -> Iterator[Allocation]:
    """The estimator itself counts what every layer keeps, and the most that one rebuilds."""
    tokens = job.microbatch_tokens(layout)
    rebuilt = tokens * max(per_token(layout, memory).rebuilt for memory in each)
    last = following = first = -inf
    for memory in each:
        working, own = _working_bytes(memory, tokens, around), tokens * per_token(layout, memory).kept
        own += memory.profile.saved_weights if layout.recompute == "none" else 0.0
        last, following = max(last, working - own - rebuilt), max(following, working - 2 * own - rebuilt)
        first = max(first, working)
    yield from _fullest(BACKWARD, around.last_layer.beside(last), around.next_layer.beside(following))
    yield from _fullest(LAST_BACKWARD, around.first_layer.beside(first), around.embedding)


def _buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    weights, held, tokens = weights_of(job, layout), stored(job, layout), job.microbatch_tokens(layout)
    around, is_padded = _wrapper(job, layout, weights, held), _is_padded(job, layout)
    each = memories(job, layout, is_padded)
    yield from _at_loss(job, layout, weights, around)
    yield from _in_layers(job, layout, each, around)
    yield Allocation("buffers", BYTES, around.update, during=(UPDATE,))
    yield Allocation(
        "activations", BYTES, tokens * _mask_bytes(job, layout, is_padded), during=(LOSS, BACKWARD)
    )
    if layout.recompute == "none":
        counts = [job.layers.count(layer) for layer in job.layer_kinds]
        copies = sum(count * one.profile.saved_weights for count, one in zip(counts, each, strict=True))
        yield Allocation("buffers", BYTES, copies, during=(LOSS, BACKWARD))
        if is_padded:
            # The layers' checkpoints are for a microbatch without padding, whose attention needs no mask.
            kinds = zip(counts, each, memories(job, layout), strict=True)
            more = tokens * sum(
                count * (padded.profile.saved - full.profile.saved) for count, padded, full in kinds
            )
            yield Allocation(
                "activations",
                BYTES,
                max(0.0, more),
                during=(LOSS, BACKWARD),
                on_host="activations" in layout.offload,
            )
    if features.running_optimizer(job, layout) in PAGED:
        # The driver moves these pages to the host whenever the GPU needs the room.
        yield Allocation("optimizer", BYTES, held.moments, if_room=True)
        yield Allocation("optimizer", BYTES, held.moments, on_host=True)


def buffers(job: Job, layout: Layout) -> tuple[Allocation, ...]:
    return tuple(_buffers(job, layout))
