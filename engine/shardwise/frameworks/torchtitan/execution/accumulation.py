"""The buffers of a step that sums whole gradients and reduces them once: any pipeline, or ZeRO-1."""

from collections.abc import Iterator

from shardwise.estimator.execution import (
    BACKWARD,
    EMBEDDING,
    HEAD,
    LAST_BACKWARD,
    LOSS,
    PARAMETERS,
    UPDATE,
    Allocation,
)
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.torchtitan.execution import fsdp, pipeline
from shardwise.frameworks.torchtitan.execution.activations import chunk_kept
from shardwise.frameworks.torchtitan.execution.current_layer import Kinds, buffer, fullest
from shardwise.frameworks.torchtitan.execution.loss import table_params
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def _waiting_for_weights(job: Job, layout: Layout, kinds: Kinds, kept: float) -> Iterator[Allocation]:
    """The gradients that a split backward pass holds from its first half to its second."""
    chunks = pipeline.waiting_for_weight_gradient(job, layout)
    each = max(layer.output_gradients for _, layer in kinds)
    each *= pipeline.longest_chunk(job, layout) * job.microbatch_tokens(layout)
    yield buffer(each, BACKWARD)
    if layout.schedule == "zbv":
        # More pile up as the pipeline drains and other chunks are gone, but not on the rank with the head.
        pile = max(0.0, (chunks - 1) * each - (2 * layout.pp - chunks) * kept)
        yield buffer(pile, BACKWARD)
        yield Allocation("buffers", HEAD, -pile / table_params(job, layout), during=(BACKWARD,))
    else:
        yield buffer((chunks - 1) * each, LOSS, BACKWARD)


def whole_gradient_bytes(job: Job, layout: Layout) -> float:
    """For each parameter of a pipeline's stage, what `_gradients` holds in every backward pass."""
    if layout.pp == 1 or layout.schedule == "gpipe":
        return 0.0
    return layout.grad_bytes / (layout.virtual_stages if pipeline.has_one_round(job, layout) else 1)


def _gradients(job: Job, layout: Layout, kept: float, working: float, apart: float) -> Iterator[Allocation]:
    """A chunk has no gradients until its first backward pass."""
    width, chunks, schedule = layout.grad_bytes, layout.virtual_stages, layout.schedule
    early = (LOSS, BACKWARD, LAST_BACKWARD)  # at the update they are among the states
    if not pipeline.has_one_round(job, layout):
        if schedule == "gpipe":  # they first exist in the second backward pass
            yield Allocation("gradients", PARAMETERS, width, during=(LAST_BACKWARD,))
            yield Allocation("gradients", HEAD, width, during=(LOSS, BACKWARD))
            yield buffer(working, LAST_BACKWARD)
        else:
            yield Allocation("gradients", PARAMETERS, width, during=early)
        yield Allocation("buffers", EMBEDDING, apart, during=(LAST_BACKWARD,))
        if schedule == "interleaved":  # the embedding's turn comes when only its own chunk has been freed
            beyond = max(0.0, apart - kept / table_params(job, layout))
            yield Allocation("buffers", EMBEDDING, beyond, during=(LOSS,))
        return
    # While a rank is full, only its last chunk has any. It peaks again as its first chunk's turn starts.
    yield Allocation("gradients", PARAMETERS, width / chunks, during=early)
    yield Allocation("gradients", HEAD, width - width / chunks, during=early)
    left = job.microbatches(layout) + pipeline.waiting_for_weight_gradient(job, layout)
    yield buffer(left * kept + working, UPDATE)._replace(part="activations")
    beyond = max(0.0, apart - (kept + working) / table_params(job, layout))
    yield Allocation("buffers", EMBEDDING, beyond, during=(UPDATE,))


def accumulating_whole(job: Job, layout: Layout, kinds: Kinds) -> Iterator[Allocation]:
    """A linear layer's gradient is summed in place. Any other is made apart in bf16, and then widened."""
    tokens, apart = job.microbatch_tokens(layout), BF16 + (FP32 if layout.grad_bytes == FP32 else 0)
    kept = tokens * chunk_kept(job, layout, pipeline.longest_chunk(job, layout))
    if layout.schedule in pipeline.SPLIT_BACKWARD:
        working = [max(tokens * (layer.unfreed - layer.kept), apart * max(one.each)) for one, layer in kinds]
        yield from _waiting_for_weights(job, layout, kinds, kept)
    else:
        working = [fullest(layer, tokens, apart, one.grouped) - tokens * layer.kept for one, layer in kinds]
    yield buffer(max(working), BACKWARD)
    yield buffer(pipeline.boundary_bytes(job, layout))
    yield from _gradients(job, layout, kept, max(working), apart)
    if layout.pp == 1:
        yield from fsdp.gathered_weights(job, layout, (LAST_BACKWARD,))
