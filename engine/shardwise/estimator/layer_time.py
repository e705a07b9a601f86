"""What one microbatch costs a chip in a layer and in the output head, forward and backward.

Recomputation and offloading add to this; see `checkpoint_time`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from shardwise.catalog.blocks.operator import GROUPED_MATMUL, MATMUL
from shardwise.catalog.layers import Layer, Sublayer
from shardwise.estimator.execution import ALL_TO_ALL, COMPILED_REGIONS, EAGER, FUSED, MIXED, LayerExecution
from shardwise.estimator.host import launching_s, with_host_s
from shardwise.estimator.layer_traffic import cp_exchange_s, exposed_s, routed_tokens_s, tp_collective_s
from shardwise.estimator.operator_time import (
    Kernels,
    OperatorTime,
    frozen_matmul_time,
    matmul_time,
    operator_time,
    streaming_s,
)
from shardwise.estimator.routing import imbalance
from shardwise.estimator.shards import (
    TensorSplit,
    residual_share,
    sublayer_widths,
    tensor_split,
    without_experts,
)
from shardwise.estimator.workload import Workload, remembered
from shardwise.parallel.layout import Layout

_LOSS_KERNELS = 24  # with those of the embedding, and of loading a microbatch
# The mean of a dispatch in fp8, with a 4-byte scale for each 128 values, and a combine in 16 bits.
_FP8_DISPATCH_BYTES = (1 + 4 / 128 + 2) / 2
# The fused sum also writes a mask. The backward pass reads it and a gradient, and writes another.
_DROPOUT_BYTES = 1 + (1 + 2 + 2)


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
    casts: float  # as in `Kernels`
    imbalance: float  # the same
    flash_attention: bool
    cuda_graphs: bool
    once_per_domain: bool
    fp8_dispatch: bool
    how: LayerExecution  # without its checkpoints


class _Passes(NamedTuple):
    """A sublayer's seconds on the chip, forward and backward."""

    operators: Mapping[str, OperatorTime]
    total: float
    matmuls: float
    attention: float
    launches: float  # forward only
    cp_exchange: float  # forward only


def passes_of(work: Workload, how: LayerExecution) -> float:
    """Trips through memory of what a norm, a gate or a sum reads and writes."""
    constants = work.constants
    if how.compiled:
        return constants.compiled_passes
    passes = {
        FUSED: constants.fused_passes,
        MIXED: constants.mixed_passes,
        COMPILED_REGIONS: constants.mixed_passes,
        EAGER: constants.eager_passes,
    }
    return passes[how.kernels] * work.software.fusion


def _casts(work: Workload, layout: Layout) -> float:
    if not layout.is_quantized:
        return 0.0
    in_blocks = layout.block_scaling or layout.precision == "fp4"
    return work.software.fusion * (
        work.constants.block_cast_passes if in_blocks else work.constants.cast_passes
    )


def microbatch_of(work: Workload, layout: Layout, how: LayerExecution) -> Microbatch:
    return Microbatch(
        tensor_split(layout),
        work.job.microbatch_tokens(layout),
        layout.cp,
        _casts(work, layout),
        imbalance(work.job, layout.ep),
        layout.flash_attention,
        layout.cuda_graphs,
        layout.dispatcher == "deepep",
        layout.fp8_dispatch,
        how._replace(checkpoints=(), other_checkpoints=()),
    )


@remembered
def _passes(work: Workload, sublayer: Sublayer, split: TensorSplit, kernels: Kernels) -> _Passes:
    widths, times = sublayer_widths(work, sublayer, split), {}
    total = matmuls = attention = launches = exchange = 0.0
    for operator in sublayer.operators:
        times[operator.name] = time = operator_time(work, operator, widths, split, kernels)
        forward_s, backward_s, launched = time
        total += forward_s + backward_s
        launches += launched
        if operator.kind in (MATMUL, GROUPED_MATMUL):
            matmuls += forward_s + backward_s
        elif operator.attention:
            attention += forward_s + backward_s
            exchange += cp_exchange_s(work, operator.attention, widths, split.tp, kernels)
    return _Passes(times, total, matmuls, attention, launches, exchange)


def expert_exchange_s(work: Workload, batch: Microbatch) -> float:
    """To send a microbatch's tokens to their experts, or to bring them back."""
    width = _FP8_DISPATCH_BYTES if batch.fp8_dispatch else 2
    return routed_tokens_s(work, batch.split, width * batch.tokens * batch.imbalance, batch.once_per_domain)


class LayerTime(NamedTuple):
    """A layer that keeps all its activations, and the seconds that doing a part again would add."""

    cost: Cost
    forwards: tuple[_Passes, ...]  # for each sublayer
    tp_collective_s: float
    cp_exchange_s: float
    expert_exchange_s: float


def _layer_time(work: Workload, layer: Layer, batch: Microbatch) -> LayerTime:
    split, how = batch.split, batch.how
    forwards, tp_collectives = [], 0
    busy = matmuls = attention = launches = cp_traffic = 0.0
    attending = batch.flash_attention, batch.cp, how.cp_exchange, how.masks_unselected, how.attention_dropout
    for sublayer in layer.sublayers:
        # A sublayer is keyed by only the choices that bear on it, so that more layouts share its time.
        attends = attending if sublayer.has_attention else ()
        cut, imbalance = (split, batch.imbalance) if sublayer.has_experts else (without_experts(split), 1.0)
        passes = _passes(
            work, sublayer, cut, Kernels(batch.tokens, batch.casts, passes_of(work, how), imbalance, *attends)
        )
        forwards.append(passes)
        busy += passes.total
        if how.hidden_dropout:
            busy += streaming_s(
                work, _DROPOUT_BYTES * batch.tokens * work.model.hidden * residual_share(split)
            )
        matmuls += passes.matmuls
        attention += passes.attention
        launches += 3 * passes.launches
        cp_traffic += passes.cp_exchange
        # A gather before the block and a scatter after it, in each pass. Routed experts take their tokens
        # unsplit, so under sequence parallelism they need neither.
        if split.tp > 1 and (sublayer.has_row_split or not split.sequence_parallel):
            tp_collectives += 4 + (how.regathers and split.sequence_parallel)
    # Keys and values travel in each pass and, unless the heads were traded, their gradients do too.
    cp_exchanges = 2 if how.cp_exchange == ALL_TO_ALL else 3
    tp = tp_collectives and tp_collective_s(
        work, split, batch.tokens, matmuls / tp_collectives, how.tp_overlap
    )
    if tp and split.sequence_parallel and how.kernels in (EAGER, COMPILED_REGIONS):
        # PyTorch's collectives split the first axis, so one along the sequence needs a copy of the whole.
        tp += streaming_s(work, 2 * 2 * batch.tokens * work.model.hidden)
    cp = cp_traffic and exposed_s(cp_traffic, attention / cp_exchanges, how.cp_overlap * work.hiding)
    # The host goes on launching while the chip waits for those two. Routing makes it stop for the counts.
    waiting = tp_collectives * tp + cp_exchanges * cp
    host = launching_s(work, launches + tp_collectives, how.compiled, batch.cuda_graphs)
    compute = with_host_s(busy + waiting, host) - waiting
    ep = layer.kind.moe and exposed_s(
        expert_exchange_s(work, batch),
        compute / 4,
        how.ep_overlap * work.expert_hiding,
    )
    cost = Cost(compute, 0.0, float(tp_collectives * tp), cp_exchanges * cp, 4.0 * ep, 0.0)
    return LayerTime(cost, tuple(forwards), tp, cp, ep)


def _looped(time: LayerTime, passes: int) -> LayerTime:
    """The cost is then that of all passes. The other fields stay those of one."""
    return time if passes == 1 else time._replace(cost=Cost(*(passes * part for part in time.cost)))


@remembered
def layer_times(work: Workload, batch: Microbatch) -> tuple[LayerTime, ...]:
    """One for each of the job's kinds of layer."""
    return tuple([_looped(_layer_time(work, layer, batch), layer.passes) for layer in work.job.layer_kinds])


@remembered
def head_cost(work: Workload, batch: Microbatch) -> Cost:
    """The output matrix and the loss, which stay in 16 bits or more. A prediction layer repeats them."""
    hidden, tokens, tp, how = work.model.hidden, batch.tokens, batch.split.tp, batch.how
    logits, extra = work.model.vocab / tp, work.job.mtp_layers
    priced = frozen_matmul_time if work.job.finetune else matmul_time
    matmul_s = sum(priced(work, tokens, hidden, logits)[:2])
    loss_bytes = 2 * passes_of(work, how) * work.constants.loss_passes + how.extra_loss_bytes
    busy_s = matmul_s + streaming_s(work, loss_bytes * tokens * logits)
    compute = (1 + extra) * with_host_s(busy_s, launching_s(work, 3 * _LOSS_KERNELS, how.compiled, False))
    if extra:
        compute += extra * sum(priced(work, tokens, 2 * hidden, hidden / tp)[:2])
    if how.one_hot_embedding:
        # Its input needs no gradient, which leaves two of the head's three matmuls.
        compute += 2 / 3 * matmul_s
    traffic_s = 2 * (1 + extra) * tp_collective_s(work, batch.split, tokens, matmul_s / 2, how.tp_overlap)
    return Cost(compute, 0.0, traffic_s, 0.0, 0.0, 0.0)
