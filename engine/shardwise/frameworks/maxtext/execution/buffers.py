"""What a layer and the loss hold while they work. The counts are those of XLA's buffer assignment on TPUs."""

from collections.abc import Iterator
from functools import lru_cache
from math import ceil, inf
from typing import NamedTuple

from shardwise.catalog.blocks.operator import LAYER_INPUT
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import LINEAR, REUSED, Model
from shardwise.estimator.execution import BACKWARD, BYTES, LOSS, MATRICES, UPDATE, Allocation, Shards
from shardwise.estimator.shards import output_share, tensor_split
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.maxtext.batch import loss_tokens, vocab_tiles
from shardwise.frameworks.maxtext.devices import devices_per_chip, on_devices
from shardwise.frameworks.maxtext.execution.remat import LANES, layers, padded, policy_of, receive_factor
from shardwise.frameworks.maxtext.execution.weights import weight_bytes
from shardwise.frameworks.maxtext.mesh import weight_shards
from shardwise.frameworks.maxtext.model.decoders import KIMI_CYCLE
from shardwise.frameworks.maxtext.model.shape import scanned_together
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_MOST_AT_ONCE = 4  # of the layers that a pipeline stage unrolls, XLA rebuilds up to so many ahead
# The share of a layer's buffers that it holds while it waits for its turn, and that if its MLP's are kept.
_WAITING, _WAITING_IF_KEPT = 0.85, 0.4
_DELTA_CHUNK = 64  # base.yml's kda_chunk_size
_SORT_BYTES = 20  # for each token of the whole microbatch: the embedding's gradient sorts their indices


class Phase(NamedTuple):
    """A point in a layer's backward pass, in 16-bit elements on one device."""

    each_token: float
    each_key: float = 0.0  # context parallelism gathers the keys of whole sequences
    each_score: float = 0.0  # for each of the chip's tokens and each key
    weights: float = 0.0  # gathered ones, and gradients before their scatter
    each_sequence: float = 0.0


def _residual_blocks(model: Model) -> int:
    return ceil(model.layers / model.attention_residuals) if model.attention_residuals else 0


def _attention(model: Model, layer: Layer, tp: int, flash: bool) -> tuple[float, Phase]:
    """What attention holds while the MLP's backward pass runs, and then its own."""
    shape = layer.attention
    heads = shape.heads / tp
    queries = shape.qk_width * padded(shape.qk_width / shape.heads) / tp
    outputs = shape.v_width * padded(shape.v_width / shape.heads) / tp
    keys = layer.operators["kv_proj"].width * padded(shape.qk_width / shape.heads) / tp
    weights = 2 * layer.operators["out_proj"].matrices / tp
    if layer.kind.attention == LINEAR:
        # The delta rule runs in 32 bits, and its backward pass needs every chunk's state.
        # With a decay for each channel, a chunk has four tensors of every pair of its tokens.
        pairs = 4 * 2 * _DELTA_CHUNK**2 * queries if model.linear and model.linear.decay_rank else 0.0
        return 48 * outputs, Phase(56 * outputs, weights=weights, each_sequence=pairs)
    sums = 2 * LANES * heads  # the kernel writes each row's logsumexp to a whole row of lanes, in 32 bits
    scores = 0.0 if flash else 2 * heads
    waiting, working = queries + outputs + sums, 3 * queries + 2 * outputs + 2 * sums
    if model.sparse:
        scores += 2 * model.sparse.index_heads / tp / max(1, shape.pooled)  # the indexer's, in 32 bits
    if model.low_rank:
        # Queries are normalized and outputs are rotated back, in 32 bits, and masks are as large as scores.
        waiting, working = waiting + queries + outputs, working + 2 * (queries + outputs)
        scores, weights = scores + 4, weights + 2 * layer.operators["q_proj"].matrices / tp
    return waiting, Phase(working, 2 * keys, scores, weights)


def _feed_forward(model: Model, layer: Layer, tp: int, ep: int) -> Iterator[Phase]:
    """An MLP holds its projections, their product and a gradient, and all its matrices."""
    hidden, matrices = model.hidden, 2 + model.gated
    if not layer.kind.moe:
        yield Phase((matrices + 1) * model.ffn / tp, weights=matrices * hidden * model.ffn / tp)
        return
    rows, hidden = model.top_k * receive_factor(model, ep), model.expert_latent or hidden
    inner, matrix = rows * model.expert_ffn / tp, model.experts / ep * hidden * model.expert_ffn / tp
    shared = 2 * model.shared_experts * (model.shared_ffn or model.expert_ffn) / tp
    # The peak is among the grouped matmuls, or where tokens are sorted and exchanged.
    yield Phase(shared + 3.5 * inner + 2 * rows * hidden, weights=4 * matrix)
    if ep > 1:
        yield Phase(shared + 3 * inner + (5.5 * rows + model.top_k) * hidden, weights=matrix)


@lru_cache(maxsize=1024)
def _phases(model: Model, kinds: tuple[Layer, ...], tp: int, ep: int, flash: bool) -> tuple[Phase, ...]:
    # The residual stream, its norms and its gradient. TP gathers them to their whole width, and scatters one.
    stream = (4 + (tp > 1)) * model.hidden
    if model.residual_streams > 1:
        # Each of a layer's two hyper-connections holds the streams, their norm in 32 bits and a gradient.
        stream += 2 * 4 * model.residual_streams * model.hidden
    if model.attention_residuals:
        # The blocks' outputs, their gradient, and one pooling of them in 32 bits.
        stream += 4 * (_residual_blocks(model) + 1) * model.hidden
    found = []
    for layer in kinds:
        waiting, attention = _attention(model, layer, tp, flash)
        found.append(attention._replace(each_token=attention.each_token + stream))
        for phase in _feed_forward(model, layer, tp, ep):
            found.append(phase._replace(each_token=phase.each_token + stream + waiting))
    return tuple(found)


def _layer_bytes(job: Job, layout: Layout) -> float:
    tokens, keys = job.microbatch_tokens(layout), layout.microbatch * job.seq_len
    phases = _phases(job.model, job.layer_kinds, layout.tp, layout.ep, layout.flash_attention)
    one = max(
        tokens * (phase.each_token + job.seq_len * phase.each_score)
        + keys * phase.each_key
        + layout.microbatch * phase.each_sequence
        + phase.weights
        for phase in phases
    )
    unrolled = job.model.layers // (layout.pp * layout.virtual_stages) if layout.pp > 1 else 1
    at_once = max(scanned_together(job.model, job.seq_len), min(unrolled, _MOST_AT_ONCE))
    keeps_most = (
        layout.recompute == "none" or policy_of(layout.recompute, layout.recompute_modules).feed_forward
    )
    return BF16 * one * (1 + (at_once - 1) * (_WAITING_IF_KEPT if keeps_most else _WAITING))


def _loss(job: Job, layout: Layout) -> Iterator[Allocation]:
    columns = job.model.vocab / layout.tp
    tokens, head = loss_tokens(job, layout), BF16 * job.model.hidden * columns
    logits = BF16 * columns * tokens / vocab_tiles(job, layout)
    # The logits and their gradient, beside the gathered output matrix and, at times, its gradient.
    yield Allocation("logits", BYTES, 2 * logits, during=(LOSS,))
    yield Allocation("buffers", BYTES, 1.5 * head + 2 * BF16 * tokens * job.model.hidden, during=(LOSS,))
    if job.mtp_layers:
        # The prediction layers' logits are never tiled, and are kept in 32 bits.
        yield Allocation(
            "logits", BYTES, job.mtp_layers * (FP32 + BF16) * columns * tokens, during=(LOSS, BACKWARD)
        )
    if not layout.chunked_loss and layout.pp == 1:
        # XLA often leaves the output matrix's gradient until after the layers, and holds the logits' for it.
        yield Allocation("logits", BYTES, logits, during=(BACKWARD,), if_room=True)


def _pipeline_bytes(job: Job, layout: Layout) -> float:
    """Stages run through the bubble too, and keep what they compute there. Chunks store their outputs."""
    tokens, microbatches = job.microbatch_tokens(layout), job.microbatches(layout)
    chunk, split = job.model.layers // (layout.pp * layout.virtual_stages), tensor_split(layout)
    widths = {LAYER_INPUT: job.model.hidden / layout.tp}
    widths |= {
        name: one.width * output_share(one, split) for name, one in job.layer_kinds[0].operators.items()
    }
    kept = sum(size * widths[name] for name, size in layers(job, layout).checkpoints[0].kept.items())
    passed_on = microbatches * ((layout.virtual_stages > 1) + 2 / layout.pp) * job.model.hidden / layout.tp
    return tokens * (BF16 * passed_on + (layout.pp - 1) * chunk * kept)


def _muon_bytes(job: Job, layout: Layout) -> float:
    """Newton-Schulz multiplies a stack of matrices by their transposes, and FSDP does not shard that."""
    model = job.model
    side = min(model.hidden, model.expert_ffn or model.ffn)
    return 2 * FP32 * model.layers / layout.pp * max(1, model.experts) / layout.ep * side * side


def _device_buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    indices = _SORT_BYTES * layout.microbatch * layout.dp * job.seq_len / layout.replicas
    yield Allocation("buffers", BYTES, _layer_bytes(job, layout) + indices, during=(BACKWARD,))
    yield from _loss(job, layout)
    if job.model.sparse and REUSED in job.model.attention_pattern:
        # The scan carries the chosen tokens' indices from layer to layer, and so stacks them.
        chosen = (
            job.model.layers * job.microbatch_tokens(layout) * min(job.model.sparse.selected, job.seq_len)
        )
        yield Allocation("activations", BYTES, FP32 * chosen, during=(LOSS, BACKWARD))
    if layout.pp > 1:
        yield Allocation("activations", BYTES, _pipeline_bytes(job, layout), during=(LOSS, BACKWARD))
    if job.model.residual_streams > 1:
        # No axis shards the hyper-connections' weights, so every device has their state and gradients whole.
        mixing = job.model.layers * job.model.hidden * job.model.extra_width
        yield Allocation("buffers", BYTES, 4 * weight_bytes(job) * mixing)
    if job.model.attention_residuals:
        # Each turn of the scan also stacks room for every block's output, and its layers' inputs again.
        width = (_residual_blocks(job.model) + 1 + KIMI_CYCLE) * job.model.hidden / layout.tp
        carried = job.model.layers // KIMI_CYCLE * job.microbatch_tokens(layout) * width
        yield Allocation("activations", BYTES, BF16 * carried, during=(LOSS, BACKWARD))
    if job.optimizer == "muon":
        yield Allocation("buffers", BYTES, _muon_bytes(job, layout), during=(UPDATE,))


def buffers(job: Job, layout: Layout) -> Iterator[Allocation]:
    """Each of a chip's devices gathers weights for itself."""
    pair, devices = devices_per_chip(job.hardware), on_devices(job, layout)
    for one in _device_buffers(job, devices):
        yield one if pair == 1 else one._replace(bytes_each=pair * one.bytes_each)
    if layout.recompute == "none" and job.model.is_moe and weight_shards(devices).expert > 1:
        # Without a policy, the experts' gathered weights are kept like any other intermediate.
        copies = pair if layout.tp == 1 else 1
        yield Allocation("buffers", MATRICES, copies * BF16, Shards(inf, 1), (LOSS, BACKWARD))
