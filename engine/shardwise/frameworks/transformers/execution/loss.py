"""What the head and the loss hold, at each instant that may be the peak."""

from collections.abc import Iterator
from math import ceil, log2
from typing import NamedTuple

from shardwise.catalog.parameters import head_params
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.transformers import features, releases
from shardwise.frameworks.transformers.execution.weights import Weights
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

TILE_TOKENS, TILE_WORDS = 4096, 32_768  # trl/kernels/chunked_logprob.py and trl/trainer/utils.py


class LossInstant(NamedTuple):
    logits: float
    others: float  # the head's input and gradient, and copies of its weights
    is_forward: bool


def _plain_bytes(job: Job, layout: Layout) -> tuple[float, float]:
    """For each logit, going forward and going backward.

    Forward there are the logits, their fp32 copy and its log-softmax. Backward, that and two gradients.
    """
    size, model = features.formats(job, layout).matmuls, job.model
    if releases.has(job, releases.UNSHIFTED_LOGITS):
        forward = 2 * FP32 + (BF16 if size == BF16 else 0)
    elif not model.gated and size == BF16 and not layout.autocast:
        return 4 * BF16, 4 * BF16  # GPT-2's descendants took the loss in 16 bits.
    else:
        forward = 3 * FP32 + (BF16 if size == BF16 and releases.has(job, releases.HELD_LOGITS) else 0)
    if len(job.passes) > 1:
        # The reference's logits are made while the policy's log-softmax waits for the backward pass.
        forward = max(forward, 3 * FP32 + BF16)
    capped = size if model.scales and model.scales.logit_cap else 0
    return forward + capped, 3 * FP32 + capped


def _plain(job: Job, layout: Layout, weights: Weights) -> Iterator[LossInstant]:
    formats, tokens, head = features.formats(job, layout), job.microbatch_tokens(layout), weights.head
    logits, (forward, backward) = tokens * job.model.vocab, _plain_bytes(job, layout)
    casts = formats.autocast and formats.tables == FP32
    saved = BF16 * head_params(job.model) / layout.tp if casts else 0.0
    saved += tokens * job.model.hidden * formats.matmuls if head.trained else 0.0
    yield LossInstant(logits * forward, saved, True)
    yield LossInstant(logits * backward, saved, False)
    yield LossInstant(logits * formats.matmuls, saved + head.trained * formats.matmuls, False)
    yield LossInstant(0.0, head.trained * (BF16 + FP32) if casts else 0.0, False)


def _trl(job: Job, layout: Layout, weights: Weights) -> Iterator[LossInstant]:
    """It sums both gradients in fp32 over tiles of the logits, and then casts each to its tensor's format."""
    formats, tokens, hidden = features.formats(job, layout), job.microbatch_tokens(layout), job.model.hidden
    head, words = head_params(job.model), min(job.model.vocab, TILE_WORDS)
    others = tokens * hidden * (2 * formats.stream + FP32)
    if weights.head.trained:
        others += head * (FP32 if formats.tables == FP32 else FP32 + BF16)
    if formats.tables > formats.matmuls:
        others += 2 * words * hidden * BF16
    if layout.tp > 1:
        others += head * formats.tables
    yield LossInstant(min(tokens, TILE_TOKENS) * TILE_WORDS * formats.matmuls, others, False)


def _liger(job: Job, layout: Layout, weights: Weights) -> Iterator[LossInstant]:
    """It makes both gradients going forward, from pieces of the logits about as large as its input."""
    formats, tokens, model = features.formats(job, layout), job.microbatch_tokens(layout), job.model
    rows = min(tokens, 2 ** ceil(log2(max(1, tokens / ceil(model.vocab / model.hidden)))))
    # Each piece's share of the head's gradient is made in 16 bits and then in fp32, unless it adds in place.
    in_place = releases.has(job, releases.CHUNKED_LOSS) and job.hardware.bf16 and formats.matmuls == BF16
    others = weights.head.trained * (formats.tables + (0 if in_place else BF16 + FP32))
    if formats.tables > formats.matmuls:
        # Autocast copies the head for each piece, and keeps one more copy of a head that trains.
        others += BF16 * (head_params(model) + (weights.head.trained if in_place else 0))
    others += tokens * model.hidden * 2 * formats.stream
    yield LossInstant(rows * model.vocab * formats.matmuls, others, True)


def _cut(job: Job, layout: Layout, weights: Weights) -> Iterator[LossInstant]:
    """Its logits never leave the kernel. It sums both gradients in 16 bits, and then casts them."""
    formats, stream = features.formats(job, layout), job.microbatch_tokens(layout) * job.model.hidden
    others = weights.head.trained * BF16 + stream * (BF16 + formats.stream)
    if formats.tables == FP32:
        others += BF16 * head_params(job.model) + FP32 * weights.head.trained
    yield LossInstant(0.0, others, False)


_CHUNKED = {"trl": _trl, "liger": _liger, "cce": _cut}


def loss_instants(job: Job, layout: Layout, weights: Weights) -> Iterator[LossInstant]:
    return (_CHUNKED[layout.loss_kernel] if layout.chunked_loss else _plain)(job, layout, weights)


def final_norm_bytes(job: Job, layout: Layout) -> float:
    """It saves its input in fp32, and what its gain multiplies."""
    stream = features.formats(job, layout).stream
    each = stream if layout.liger_kernels else FP32 + (0 if job.finetune else stream)
    return each * job.microbatch_tokens(layout) * job.model.hidden
