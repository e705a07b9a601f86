"""What one microbatch costs a chip in a layer and in the output head, forward and backward."""

from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.layers import Layer
from shardwise.parallel.collectives import all_gather_s, dispatch_s, send_s
from shardwise.parallel.layout import Layout
from shardwise.planner.flops import keys_seen
from shardwise.planner.shards import LayerShard, layer_shards
from shardwise.planner.workload import Workload

# Kernels in a layer's forward pass; the backward pass has twice as many.
_KERNELS = 12
_ROUTING_KERNELS = 24  # and one more for each expert on the chip
_RING_STEP_KERNELS = 3
_TILE = 128  # fused attention works in blocks of this many keys, masked or not
_MEMORY_RATE = 0.8  # the share of HBM's bandwidth that a streaming kernel reaches


class Slice(NamedTuple):
    """The choices that shape a microbatch's work. Many layouts share one, and so share its cost."""

    tp: int
    cp: int
    ep: int
    expert_tp: int
    microbatch: int
    recompute: str
    precision: str
    sequence_parallel: bool
    flash_attention: bool
    overlap: bool
    pipelined: bool


class Cost(NamedTuple):
    """Seconds. Traffic is the part that compute does not hide."""

    compute: float
    recompute: float
    tp: float
    cp: float
    ep: float


def slice_of(layout: Layout) -> Slice:
    return Slice(
        layout.tp, layout.cp, layout.ep, layout.expert_tp, layout.microbatch, layout.recompute,
        layout.precision, layout.sequence_parallel, layout.flash_attention, layout.overlap, layout.pp > 1,
    )  # fmt: skip


def exposed_s(traffic_s: float, cover_s: float, overlap: float) -> float:
    """Overlap hides a share of the shorter of the two, so traffic is never free."""
    return traffic_s - overlap * min(traffic_s, cover_s)


def streaming_s(work: Workload, moved_bytes: float) -> float:
    return moved_bytes / (_MEMORY_RATE * work.job.hardware.W_hbm)


def _matmul_s(
    work: Workload, tokens: float, multiply_adds: float, params: float, widths: float, fp8: bool
) -> float:
    """One pass. Moving weights is what slows small microbatches, and moving activations thin shards."""
    arithmetic = 2 * tokens * multiply_adds / (work.fp8_flops_per_s if fp8 else work.flops_per_s)
    # Averaged over three passes: two read 16-bit weights, and one adds to an fp32 gradient.
    moved = 4 * params + 2 * tokens * widths
    return arithmetic + work.constants.operand_traffic * streaming_s(work, moved)


def _overlap(work: Workload, part: Slice, fully: bool) -> float:
    if not part.overlap:
        return 0.0
    return work.constants.activation_overlap * (1.0 if fully else 0.5)


def _ring_steps(work: Workload, part: Slice, layer: Layer) -> float:
    """Blocks of keys that a chip needs from others. A window reaches back from each of its two chunks."""
    if not layer.window or layer.scattered:
        return part.cp - 1
    return min(part.cp - 1, 2 * layer.window * part.cp / work.job.seq_len)


def _attention_s(work: Workload, part: Slice, layer: Layer, tokens: float) -> float:
    """The forward pass of scores, softmax and weighted values."""
    seq_len, constants = work.job.seq_len, work.constants
    flops_per_key = 2 * tokens * (layer.qk_width + layer.v_width) / part.tp
    if not part.flash_attention:
        scores = tokens * seq_len * work.model.heads / part.tp
        moved = 2 * scores * constants.score_passes / 3
        return flops_per_key * seq_len / work.flops_per_s + streaming_s(work, moved)
    keys = min(seq_len, keys_seen(layer, seq_len) + _TILE)
    # Each further step of a ring merges its fp32 output into the last.
    steps = _ring_steps(work, part, layer)
    step_s = streaming_s(work, 8 * tokens * layer.v_width / part.tp) + _RING_STEP_KERNELS * work.kernel_gap_s
    return flops_per_key * keys / (work.flops_per_s * constants.attention_rate) + steps * step_s


def _tp_s(work: Workload, part: Slice, tokens: float, collectives: float, cover_s: float) -> float:
    group = work.group(part.tp, 1)
    traffic = collectives * all_gather_s(group, 2 * tokens * work.model.hidden)
    # The kernels that weave a collective into its matmul work only inside a domain. An AllReduce cannot be
    # woven in at all; only the backward one hides, behind a weight gradient.
    if group.domains > 1:
        return traffic
    return exposed_s(traffic, cover_s, _overlap(work, part, fully=part.sequence_parallel))


def _cp_s(work: Workload, part: Slice, layer: Layer, shard: LayerShard, passes: int, cover_s: float) -> float:
    """Keys and values go round the ring once in each pass, and their gradients once more."""
    block_bytes = 2 * part.microbatch * work.job.seq_len / part.cp * shard.kv
    ring_s = _ring_steps(work, part, layer) * send_s(work.group(part.cp, part.tp), block_bytes)
    return exposed_s((passes + 1) * ring_s, cover_s, _overlap(work, part, fully=True))


def _ep_s(work: Workload, part: Slice, layer: Layer, shard: LayerShard, tokens: float) -> float:
    """One pass's dispatch and combine."""
    token_bytes = 2 * tokens * (work.model.expert_latent or work.model.hidden) / part.tp
    dispatch = dispatch_s(work.group(part.ep, part.expert_tp), token_bytes, layer.experts, layer.top_k)
    gather = all_gather_s(work.group(part.expert_tp, 1), 2 * tokens * shard.routed)
    return 2 * (dispatch + gather)


def _layer_cost(work: Workload, part: Slice, layer: Layer, shard: LayerShard, tokens: float) -> Cost:
    constants, hidden = work.constants, work.model.hidden
    inner = shard.attention + shard.mlp_in + shard.mlp_out
    matmul = _matmul_s(
        work, tokens, shard.dense_matmul + shard.expert_matmul, shard.dense_params + shard.expert_params,
        4 * hidden + inner + 2 * shard.routed, part.precision == "fp8",
    )  # fmt: skip
    attention = _attention_s(work, part, layer, tokens)
    residual = hidden / part.tp if part.sequence_parallel else hidden
    elementwise = streaming_s(work, 2 * tokens * (6 * residual + inner) * work.elementwise_passes / 3)
    routing = streaming_s(work, 4 * tokens * shard.routed * work.elementwise_passes / 3)
    gaps = (
        _KERNELS + (_ROUTING_KERNELS + layer.experts / part.ep if layer.experts else 0)
    ) * work.kernel_gap_s
    forward = matmul + attention + elementwise + routing + gaps

    full = part.recompute == "full"
    # The MLP's last matmul gives nothing that the backward pass needs. A TPU's compiler drops it.
    last_matmul = matmul * min(1.0, hidden * shard.mlp_out / (shard.dense_matmul + shard.expert_matmul))
    if full:
        recompute = forward - last_matmul if work.fabric.is_torus else forward
    elif part.recompute == "none":
        recompute = 0.0
    elif part.flash_attention:
        recompute = elementwise / 2 + (1 - constants.selective_keeps) * (matmul - last_matmul)
    else:
        recompute = attention
    passes = 3 if full else 2  # times that activations cross the layer
    # Attention and the MLP each gather and scatter in every pass; routed experts take their tokens unsplit.
    blocks = 2 if layer.mlp_params or not part.sequence_parallel else 1
    # Sequence parallelism gathers a block's input again for the weight gradient.
    collectives = blocks * (2 * passes + part.sequence_parallel)
    dispatch = passes * _ep_s(work, part, layer, shard, tokens) if layer.experts else 0.0
    # Experts wait for their tokens. A pipeline has a second microbatch at hand to run meanwhile.
    overlap = _overlap(work, part, fully=part.pipelined)
    return Cost(
        compute=3 * forward,
        recompute=recompute,
        tp=_tp_s(work, part, tokens, collectives, (passes + 1) * matmul) if part.tp > 1 else 0.0,
        cp=_cp_s(work, part, layer, shard, passes, (passes + 1) * attention) if part.cp > 1 else 0.0,
        ep=exposed_s(dispatch, (passes + 1) * forward, overlap),
    )


def _head_cost(work: Workload, part: Slice, tokens: float) -> Cost:
    """The output matrix and the loss, which stay in 16 bits or more."""
    model = work.model
    logits = model.vocab / part.tp
    matmul = _matmul_s(
        work, tokens, model.hidden * logits, model.hidden * logits, model.hidden + logits, False
    )
    loss = streaming_s(work, 4 * tokens * logits * work.elementwise_passes)
    compute = 3 * matmul + loss + _KERNELS * work.kernel_gap_s
    return Cost(compute, 0.0, _tp_s(work, part, tokens, 2, 3 * matmul), 0.0, 0.0)


@lru_cache(maxsize=8192)
def microbatch_costs(work: Workload, part: Slice) -> tuple[Cost, ...]:
    """One for each of `work.kinds`, and then the output head's."""
    tokens = part.microbatch * work.job.seq_len / part.cp
    layers = zip(work.kinds, layer_shards(work, part.tp, part.ep, part.expert_tp), strict=True)
    return (*(_layer_cost(work, part, *layer, tokens) for layer in layers), _head_cost(work, part, tokens))
