"""What one microbatch costs a chip in a layer and in the output head, forward and backward.

Recomputation and offloading add to this; see `checkpoint_time`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from shardwise.catalog.blocks.operator import GROUPED_MATMUL, MATMUL, Operator
from shardwise.catalog.layers import Layer, Sublayer
from shardwise.estimator.execution import ALL_GATHER, ALL_TO_ALL, RING, LayerExecution
from shardwise.estimator.operator_time import (
    Kernels,
    elementwise_s,
    launch_s,
    matmul_s,
    operator_s,
    ring_steps,
)
from shardwise.estimator.shards import TensorSplit, sublayer_widths, tensor_split, without_experts
from shardwise.estimator.workload import Workload, remembered
from shardwise.parallel.collectives import all_gather_s, dispatch_s, send_s
from shardwise.parallel.layout import Layout

_LOSS_KERNELS = 12
_LOSS_PASSES = 6  # over the logits: the maximum, the sum and the gradient, each read and written


class Cost(NamedTuple):
    """Seconds. Traffic is the part that compute does not hide."""

    compute: float
    recompute: float
    tp: float
    cp: float
    ep: float
    offload: float


class Microbatch(NamedTuple):
    """The choices that shape a microbatch's work. Many layouts share them, and so share its cost."""

    split: TensorSplit
    tokens: float
    cp: int
    fp8: bool
    flash_attention: bool
    once_per_domain: bool
    how: LayerExecution  # without its checkpoints


class _Forward(NamedTuple):
    """Seconds in one forward pass of a sublayer."""

    operators: Mapping[str, float]
    total: float
    matmuls: float
    attention: float
    cp_exchange: float


def microbatch_of(work: Workload, layout: Layout, how: LayerExecution) -> Microbatch:
    return Microbatch(
        tensor_split(layout),
        work.job.microbatch_tokens(layout),
        layout.cp,
        layout.is_quantized,
        layout.flash_attention,
        layout.dispatcher == "deepep",
        how._replace(checkpoints=(), other_checkpoints=()),
    )


def exposed_s(traffic_s: float, cover_s: float, overlap: float) -> float:
    """Overlap hides a share of the shorter of the two, so traffic is never free."""
    return traffic_s - overlap * min(traffic_s, cover_s)


def _cp_exchange_s(
    work: Workload, core: Operator, widths: Mapping[str, float], tp: int, kernels: Kernels
) -> float:
    if not core.attention or kernels.cp == 1:
        return 0.0
    group, token_bytes = work.mesh.group(kernels.cp, tp), 2 * kernels.tokens
    key_bytes = token_bytes * sum(widths[name] for name in core.attention.keys)
    if kernels.cp_exchange == RING:
        return ring_steps(work, core.attention, kernels.cp) * send_s(group, key_bytes)
    if kernels.cp_exchange == ALL_GATHER:
        return all_gather_s(group, kernels.cp * key_bytes)
    query_and_output_bytes = token_bytes * (core.attention.qk_width + core.attention.v_width) / tp
    return dispatch_s(group, key_bytes + query_and_output_bytes, kernels.cp, 1, once_per_domain=False)


@remembered
def _forward(work: Workload, sublayer: Sublayer, split: TensorSplit, kernels: Kernels) -> _Forward:
    widths, seconds = sublayer_widths(work, sublayer, split), {}
    matmuls = attention = exchange = 0.0
    for operator in sublayer.operators:
        seconds[operator.name] = taken = operator_s(work, operator, widths, split, kernels)
        if operator.kind in (MATMUL, GROUPED_MATMUL):
            matmuls += taken
        elif operator.attention:
            attention += taken
            exchange += _cp_exchange_s(work, operator, widths, split.tp, kernels)
    return _Forward(seconds, sum(seconds.values()), matmuls, attention, exchange)


def _tp_collective_s(work: Workload, batch: Microbatch, cover_s: float, overlap: float) -> float:
    """What is exposed of one AllGather or ReduceScatter of the residual stream."""
    group = work.mesh.group(batch.split.tp)
    traffic_s = all_gather_s(group, 2 * batch.tokens * work.model.hidden)
    # The kernels that weave a collective into its matmul work only inside a domain.
    return exposed_s(traffic_s, cover_s, overlap * work.constants.activation_overlap * (group.domains == 1))


def expert_exchange_s(work: Workload, batch: Microbatch) -> float:
    """To send a microbatch's tokens to their experts, or to bring them back."""
    model, mesh, split = work.model, work.mesh, batch.split
    token_bytes = 2 * batch.tokens * (model.expert_latent or model.hidden) / split.tp
    group = mesh.group(split.ep, split.expert_tp)
    sending = dispatch_s(
        group, token_bytes, model.experts, model.top_k, once_per_domain=batch.once_per_domain
    )
    return sending + all_gather_s(mesh.group(split.expert_tp), token_bytes * model.top_k * split.expert_tp)


class LayerTime(NamedTuple):
    """A layer that keeps all its activations, and the seconds that doing a part again would add."""

    cost: Cost
    forwards: tuple[_Forward, ...]  # for each sublayer
    tp_collective_s: float
    cp_exchange_s: float
    expert_exchange_s: float


def _layer_time(work: Workload, layer: Layer, batch: Microbatch) -> LayerTime:
    split, how, hiding = batch.split, batch.how, work.constants.activation_overlap
    forwards, tp_collectives = [], 0
    compute = matmuls = attention = cp_traffic = 0.0
    for sublayer in layer.sublayers:
        # A sublayer is keyed by only the choices that bear on it, so that more layouts share its time.
        attends = (batch.flash_attention, batch.cp, how.cp_exchange) if sublayer.has_attention else ()
        kernels = Kernels(batch.tokens, batch.fp8, how.compiled, *attends)
        forward = _forward(work, sublayer, split if sublayer.has_experts else without_experts(split), kernels)
        forwards.append(forward)
        compute += 3 * forward.total
        matmuls += 3 * forward.matmuls
        attention += 3 * forward.attention
        cp_traffic += forward.cp_exchange
        # A gather before the block and a scatter after it, in each pass. Routed experts take their tokens
        # unsplit, so under sequence parallelism they need neither.
        if sublayer.has_row_split or not split.sequence_parallel:
            tp_collectives += 4 + (how.regathers and split.sequence_parallel)
    # Keys and values travel in each pass and, unless the heads were traded, their gradients do too.
    cp_exchanges = 2 if how.cp_exchange == ALL_TO_ALL else 3
    tp = _tp_collective_s(work, batch, matmuls / tp_collectives, how.tp_overlap) if split.tp > 1 else 0.0
    cp = cp_traffic and exposed_s(cp_traffic, attention / cp_exchanges, how.cp_overlap * hiding)
    ep = layer.kind.moe and exposed_s(expert_exchange_s(work, batch), compute / 4, how.ep_overlap * hiding)
    return LayerTime(
        Cost(compute, 0.0, tp_collectives * tp, cp_exchanges * cp, 4 * ep, 0.0), tuple(forwards), tp, cp, ep
    )


def _looped(time: LayerTime, passes: int) -> LayerTime:
    """The cost is then that of all passes. The other fields stay those of one."""
    return time if passes == 1 else time._replace(cost=Cost(*(passes * part for part in time.cost)))


@remembered
def layer_times(work: Workload, batch: Microbatch) -> tuple[LayerTime, ...]:
    """One for each of the job's kinds of layer."""
    return tuple([_looped(_layer_time(work, layer, batch), layer.passes) for layer in work.job.layer_kinds])


@remembered
def head_cost(work: Workload, batch: Microbatch) -> Cost:
    """The output matrix and the loss, which stay in 16 bits or more."""
    hidden, tokens, logits = work.model.hidden, batch.tokens, work.model.vocab / batch.split.tp
    matmul = matmul_s(work, tokens * hidden * logits, hidden * logits, tokens * (hidden + logits), False)
    loss = elementwise_s(work, batch.how.compiled, _LOSS_PASSES * tokens * logits)
    compute = 3 * matmul + loss + _LOSS_KERNELS * launch_s(work, batch.how.compiled)
    return Cost(
        compute, 0.0, 2 * _tp_collective_s(work, batch, 3 * matmul / 2, batch.how.tp_overlap), 0.0, 0.0, 0.0
    )
