"""The output head and the loss at their fullest (components/loss.py)."""

from collections.abc import Iterator

from shardwise.estimator.execution import BACKWARD, HEAD, LAST_BACKWARD, LOGITS, LOSS, Allocation
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.torchtitan.execution.activations import split_of
from shardwise.frameworks.torchtitan.execution.fsdp import accumulates_whole, state_bytes
from shardwise.frameworks.torchtitan.execution.pipeline import losses_held
from shardwise.frameworks.torchtitan.execution.residual_tensors import leading_norm
from shardwise.frameworks.torchtitan.releases import compiles
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

LOSS_CHUNKS = 8


def table_params(job: Job, layout: Layout) -> float:
    """Of the embedding on one chip, and so of the head."""
    return job.model.hidden * job.model.vocab / layout.tp


def _moments(job: Job, layout: Layout) -> list[tuple[float, float]]:
    """Bytes for each logit and each weight: in the loss's backward pass, and as the head is reduced."""
    reduced, shards = layout.grad_bytes, layout.dense_shards
    # The log-probabilities, their gradient and the logits', all in fp32. Split by TP, it takes one more.
    working = FP32 * (3 if layout.tp == 1 else 4)
    if compiles(job, "loss") and layout.tp == layout.pp == 1:  # only the logits and their gradient are left
        working = 2 * BF16
    if not layout.chunked_loss:
        # A pipeline keeps each microbatch's logits beside their log-probabilities.
        kept = (BF16 + FP32) * losses_held(job, layout) - FP32 if layout.pp > 1 else 0
        return [(working + kept, 0), (kept, BF16 + reduced)]
    # The chunks' gradients are summed in a whole matrix, which is then copied into a flat buffer.
    if accumulates_whole(job, layout):
        # That matrix is counted among the gradients. The last microbatch's buffer and shards are still there.
        earlier = state_bytes(job) * min(2, shards * layout.replicas) / shards
        return [(working / LOSS_CHUNKS, reduced + earlier)]
    return [(working / LOSS_CHUNKS, reduced), (0, 2 * reduced)]


def loss_buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    hidden, tokens = job.model.hidden, job.microbatch_tokens(layout)
    each_logit, each_weight = max(_moments(job, layout), key=lambda each: each[0] * tokens + each[1] * hidden)
    # What the final norm saves, its gathered output, and the gradient of that as the chunks fill it in.
    stream = leading_norm(job.model, split_of(layout)).saved / hidden + BF16 * (1 + layout.chunked_loss)
    stream *= tokens * hidden / table_params(job, layout)  # sized by the head, to lie on its stage alone
    yield Allocation("logits", LOGITS, each_logit, during=(LOSS,))
    yield Allocation("buffers", HEAD, each_weight + stream, during=(LOSS,))
    if others := losses_held(job, layout) - 1:
        yield Allocation("buffers", HEAD, others * stream, during=(LOSS, BACKWARD, LAST_BACKWARD))
