"""What one microbatch costs a chip in a layer and in the output head, over all of a step's passes.

Recomputation and offloading add to this; see `checkpoint_time`.
"""

from collections.abc import Mapping
from operator import add
from typing import NamedTuple

from shardwise.catalog.blocks.operator import GROUPED_MATMUL, MATMUL
from shardwise.catalog.layers import Layer, Sublayer
from shardwise.estimator.execution import ALL_TO_ALL, COMPILED_REGIONS, EAGER, FUSED, MIXED, LayerExecution
from shardwise.estimator.routing import imbalance
from shardwise.estimator.shards import (
    TensorSplit,
    residual_share,
    sublayer_widths,
    tensor_split,
    without_experts,
)
from shardwise.estimator.time.host import launching_s, with_host_s
from shardwise.estimator.time.layer_traffic import cp_exchange_s, exposed_s, routed_tokens_s, tp_collective_s
from shardwise.estimator.time.operator_time import (
    Kernels,
    OperatorTime,
    frozen_matmul_time,
    matmul_time,
    module_matmul_time,
    operator_time,
    streaming_s,
)
from shardwise.estimator.workload import Workload, remembered
from shardwise.job.finetune import LM_HEAD
from shardwise.job.job import Job
from shardwise.job.passes import ALL_WEIGHTS, Pass
from shardwise.parallel.layout import Layout

_LOSS_KERNELS = 24  # with those of the embedding, and of loading a microbatch
# The mean of a dispatch in fp8, with a 4-byte scale for each 128 values, and a combine in 16 bits.
_FP8_DISPATCH_BYTES = (1 + 4 / 128 + 2) / 2
# The fused sum also writes a mask. The backward pass reads it and a gradient, and writes another.
_DROPOUT_BYTES = 1 + (1 + 2 + 2)
_FP32_STREAM = 1.5  # sums and casts move twice the bytes, while norms were in fp32 already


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
    tokens: float  # in the training pass, with the padding of a mean microbatch
    seq_len: float  # over which a token attends
    cp: int
    casts: float  # as in `Kernels`
    imbalance: float  # the same
    flash_attention: bool
    cuda_graphs: bool
    once_per_domain: bool
    fp8_dispatch: bool
    how: LayerExecution  # without its checkpoints


class SublayerTime(NamedTuple):
    """A sublayer's seconds on the chip in one pass."""

    operators: Mapping[str, OperatorTime]
    total: float
    matmuls: float
    grouped_matmuls: float  # the routed experts', which `matmuls` leaves out
    attention: float
    launches: float  # forward only
    cp_exchange: float  # forward only


def _memory_trips(work: Workload, how: LayerExecution) -> float:
    """Trips through memory of what a norm, a gate or a sum reads and writes."""
    constants = work.constants
    if how.modules:
        passes = constants.mixed_passes if how.modules.fused_kernels else constants.module_passes
        return passes * (_FP32_STREAM if how.modules.fp32_stream else 1.0)
    if how.compiled:
        return constants.compiled_passes
    trips = {
        FUSED: constants.fused_passes,
        MIXED: constants.mixed_passes,
        COMPILED_REGIONS: constants.mixed_passes,
        EAGER: constants.eager_passes,
    }
    return trips[how.kernels] * work.software.fusion


def _casts(work: Workload, layout: Layout) -> float:
    if not layout.is_quantized:
        return 0.0
    in_blocks = layout.block_scaling or layout.precision == "fp4"
    return work.software.fusion * (
        work.constants.block_cast_passes if in_blocks else work.constants.cast_passes
    )


def padded_tokens(job: Job, layout: Layout, how: LayerExecution, ranks: int = 1) -> float:
    """Those of a mean microbatch, or of the longest among so many ranks. Memory takes the longest of all."""
    tokens = job.microbatch_tokens(layout)
    if job.mean_seq_len is None or job.packing or not how.variable_lengths:
        return tokens
    sequences = ranks * layout.microbatch * job.training_pass.sequences
    return tokens * job.lengths.longest_of(sequences) / job.seq_len


def _attended_length(job: Job, layout: Layout, how: LayerExecution) -> float:
    # Without a fused kernel, the scores between packed samples are computed and then masked.
    skips = how.variable_lengths and (layout.flash_attention or not job.packing)
    return job.lengths.around_a_token if skips else job.seq_len


def microbatch_of(work: Workload, layout: Layout, how: LayerExecution, ranks: int = 1) -> Microbatch:
    return Microbatch(
        tensor_split(layout),
        padded_tokens(work.job, layout, how, ranks),
        _attended_length(work.job, layout, how),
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
def _sublayer_time(
    work: Workload, sublayer: Sublayer, split: TensorSplit, kernels: Kernels, has_backward: bool
) -> SublayerTime:
    widths, times = sublayer_widths(work, sublayer, split), {}
    total = matmuls = grouped = attention = launches = exchange = 0.0
    for operator in sublayer.operators:
        times[operator.name] = time = operator_time(work, operator, widths, split, kernels)
        seconds = time.seconds(has_backward)
        total += seconds
        launches += time.launches
        if operator.kind == MATMUL:
            matmuls += seconds
        elif operator.kind == GROUPED_MATMUL:
            grouped += seconds
        elif operator.attention:
            attention += seconds
            exchange += cp_exchange_s(work, operator.attention, widths, split.tp, kernels)
    return SublayerTime(times, total, matmuls, grouped, attention, launches, exchange)


def expert_exchanges(one: Pass) -> int:
    """Tokens go to their experts and come back, in each direction."""
    return 2 * one.directions


def expert_exchange_s(work: Workload, one: Pass, batch: Microbatch) -> float:
    """To send a pass's tokens to their experts, or to bring them back."""
    width = _FP8_DISPATCH_BYTES if batch.fp8_dispatch else 2
    tokens = work.job.token_share(one) * batch.tokens
    return routed_tokens_s(work, batch.split, width * tokens * batch.imbalance, batch.once_per_domain)


def exposed_exchange_s(work: Workload, one: Pass, exchange_s: float, layer_s: float, overlap: float) -> float:
    """Each exchange can hide behind an equal part of another microbatch's layer, with that one's waits."""
    return exposed_s(exchange_s, layer_s / expert_exchanges(one), overlap * work.expert_hiding)


class LayerTime(NamedTuple):
    """A layer that keeps all its activations, and the seconds that doing a part again would add."""

    cost: Cost  # over all of a looped model's loops; the other fields are for one
    sublayers: tuple[SublayerTime, ...]
    tp_collective_s: float
    cp_exchange_s: float
    expert_exchange_s: float


def layer_time(work: Workload, one: Pass, layer: Layer, batch: Microbatch) -> LayerTime:
    split, how, tokens = batch.split, batch.how, work.job.token_share(one) * batch.tokens
    sublayers, tp_collectives, trips = [], 0, _memory_trips(work, how)
    busy = matmuls = attention = launches = cp_traffic = 0.0
    masking = how.masks_unselected, how.attention_dropout
    attending = batch.flash_attention, batch.cp, how.cp_exchange, *masking, batch.seq_len
    for sublayer in layer.sublayers:
        # A sublayer is keyed by only the choices that bear on it, so that more layouts share its time.
        attends = attending if sublayer.has_attention else ()
        cut, imbalance = (split, batch.imbalance) if sublayer.has_experts else (without_experts(split), 1.0)
        kernels = Kernels(tokens, batch.casts, trips, imbalance, how.modules, *attends)
        time = _sublayer_time(work, sublayer, cut, kernels, one.has_backward)
        sublayers.append(time)
        busy += time.total
        if how.hidden_dropout and one.has_backward:
            busy += streaming_s(work, _DROPOUT_BYTES * tokens * work.model.hidden * residual_share(split))
        matmuls += time.matmuls
        attention += time.attention
        launches += one.forward_multiples * time.launches
        cp_traffic += time.cp_exchange
        # A gather before the block and a scatter after it, in each direction. Routed experts take their
        # tokens unsplit, so under sequence parallelism they need neither.
        if split.tp > 1 and (sublayer.has_row_split or not split.sequence_parallel):
            regathers = one.has_backward and how.regathers and split.sequence_parallel
            tp_collectives += 2 * one.directions + regathers
    # Keys and values travel in each direction and, unless the heads were traded, their gradients do too.
    cp_exchanges = one.directions + (one.has_backward and how.cp_exchange != ALL_TO_ALL)
    # A collective is woven into the matmul beside it, which is never a routed expert's.
    tp = tp_collectives and tp_collective_s(work, split, tokens, matmuls / tp_collectives, how.tp_overlap)
    if tp and split.sequence_parallel and how.kernels in (EAGER, COMPILED_REGIONS):
        # PyTorch's collectives split the first axis, so one along the sequence needs a copy of the whole.
        tp += streaming_s(work, 2 * 2 * tokens * work.model.hidden)
    cp = cp_traffic and exposed_s(cp_traffic, attention / cp_exchanges, how.cp_overlap * work.hiding)
    # The host goes on launching while the chip waits for those two. Routing makes it stop for the counts.
    waiting = tp_collectives * tp + cp_exchanges * cp
    host = launching_s(work, launches + tp_collectives, how, batch.cuda_graphs)
    compute = with_host_s(busy + waiting, host) - waiting
    ep = 0.0
    if layer.kind.moe:
        exchange_s = expert_exchange_s(work, one, batch)
        ep = exposed_exchange_s(work, one, exchange_s, compute + waiting, how.ep_overlap)
    cost = Cost(compute, 0.0, float(tp_collectives * tp), cp_exchanges * cp, expert_exchanges(one) * ep, 0.0)
    if layer.loops > 1:
        cost = Cost(*(layer.loops * part for part in cost))
    return LayerTime(cost, tuple(sublayers), tp, cp, ep)


@remembered
def pass_layer_times(work: Workload, one: Pass, batch: Microbatch) -> tuple[LayerTime, ...]:
    """One for each kind of layer, in one pass."""
    return tuple([layer_time(work, one, layer, batch) for layer in one.layer_kinds])


def layer_times(work: Workload, batch: Microbatch) -> tuple[LayerTime, ...]:
    """Each kind's cost covers all passes. The rest is the training pass's, which alone recomputes."""
    training = work.job.training_pass
    times = pass_layer_times(work, training, batch)
    for one in work.job.passes:
        if one is not training:
            pairs = zip(times, pass_layer_times(work, one, batch), strict=True)
            times = tuple(
                [time._replace(cost=Cost(*map(add, time.cost, other.cost))) for time, other in pairs]
            )
    return times


def _head_s(work: Workload, one: Pass, batch: Microbatch) -> tuple[float, float]:
    """One pass's compute, and its tensor-parallel traffic."""
    hidden, tp, how = work.model.hidden, batch.split.tp, batch.how
    tokens, logits, extra = (
        work.job.token_share(one) * batch.tokens,
        work.model.vocab / tp,
        work.job.mtp_layers,
    )
    saved = work.job.finetune.modules_to_save if work.job.finetune and one.has_backward else ()
    priced = matmul_time if one.trains == ALL_WEIGHTS or LM_HEAD in saved else frozen_matmul_time
    head = priced(work, tokens, hidden, logits)
    loss_bytes = 2 * _memory_trips(work, how) * work.constants.loss_passes + how.extra_loss_bytes
    if how.modules:
        head, loss_bytes = (
            module_matmul_time(work, head, hidden * logits, how.modules),
            how.modules.loss_bytes,
        )
        if how.modules.recomputes_head:
            head = head._replace(backward_s=head.backward_s + head.forward_s)
    matmul_s = head.seconds(one.has_backward)
    busy_s = matmul_s + streaming_s(work, loss_bytes * (one.forward_multiples / 3) * tokens * logits)
    host_s = launching_s(work, one.forward_multiples * _LOSS_KERNELS, how, False)
    compute_s = (1 + extra) * with_host_s(busy_s, host_s)
    if extra:
        compute_s += extra * priced(work, tokens, 2 * hidden, hidden / tp).seconds(one.has_backward)
    if how.one_hot_embedding:
        # It has the head's matmuls, but for that of the input's gradient.
        compute_s += (one.matmuls - one.has_backward) / one.matmuls * matmul_s
    collective_s = tp_collective_s(work, batch.split, tokens, matmul_s / one.directions, how.tp_overlap)
    return compute_s, one.directions * (1 + extra) * collective_s


@remembered
def head_cost(work: Workload, batch: Microbatch) -> Cost:
    """The output matrix and the loss, which stay in 16 bits or more. A prediction layer repeats them."""
    compute_s, traffic_s = map(sum, zip(*[_head_s(work, one, batch) for one in work.job.passes], strict=True))
    return Cost(compute_s, 0.0, traffic_s, 0.0, 0.0, 0.0)
