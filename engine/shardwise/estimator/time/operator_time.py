"""The seconds that one operator takes on one chip, from its shape, and the kernels that its host launches."""

from collections.abc import Mapping
from typing import NamedTuple

from shardwise.catalog.blocks.operator import (
    DISPATCH,
    EXPERT_ROWS,
    GROUPED_MATMUL,
    MATMUL,
    ROWS,
    Attention,
    Operator,
)
from shardwise.estimator.execution import RING
from shardwise.estimator.shards import TensorSplit, matrix_share, work_share
from shardwise.estimator.time.host import module_launching_s
from shardwise.estimator.time.modules import Modules
from shardwise.estimator.time.rates import MEMORY_RATE
from shardwise.estimator.workload import Workload
from shardwise.job.passes import PACKED_BYTES

# Kernels in a forward pass. A backward pass has twice as many.
_ATTENTION_KERNELS = 4  # with the rotary embedding and the reshaping of its inputs
_UNFUSED_ATTENTION_KERNELS = 8
_RING_STEP_KERNELS = 3
_CAST_KERNELS = 1
_DEQUANTIZING_KERNELS = 2  # one for the scales, and one for the weights
_SORTING_KERNELS = 4
_SCAN_KERNELS = 12
_SCAN_RATE = 0.15  # assumed, as a share of a matmul's: a scan works in chunks of 64, one after another
_DROPOUT_SLOWDOWN = 1.15  # assumed: fused attention draws a random number for each score, in both passes
# Assumed: a card for data centres has 16 times the FLOP/s in its tensor cores, and any other 4 times.
_FP32_SLOWDOWN, _NVLINK = {True: 16, False: 4}, 1e11
# LLM.int8 casts its input, looks for outliers and quantizes it, and then scales 32-bit sums and casts those.
_INT8_INPUT_BYTES, _INT8_OUTPUT_BYTES, _INT8_KERNELS = 15, 14, 6
_MERGING_BYTES = 2 + 4 + 6  # for each weight: the adapters' product is written, scaled and added
_EXPERT_LOOP_KERNELS = 2  # for each expert, in each of its matmuls and in sorting its tokens
_TILE_FLOPS = 2 * (128 + 128)  # for a score: kernels take a narrower head as if it were 128 wide


class Kernels(NamedTuple):
    """The choices, beside the tensors' split, that set an operator's time."""

    tokens: float  # in the chip's part of a microbatch
    casts: float  # trips through memory that quantize a matmul's operands; 0 in 16 bits
    trips: float  # through memory, of what an elementwise operator reads and writes
    imbalance: float = 1.0  # the routed tokens that this chip gets, over an even share
    modules: Modules | None = None
    flash_attention: bool = True
    cp: int = 1
    cp_exchange: str = RING
    masks_unselected: bool = False
    attention_dropout: bool = False
    seq_len: float | None = None  # over which a token attends, where that is less than the job's


class OperatorTime(NamedTuple):
    forward_s: float
    backward_s: float
    launches: float  # in the forward pass

    def seconds(self, with_backward: bool) -> float:
        return self.forward_s + self.backward_s if with_backward else self.forward_s


def streaming_s(work: Workload, moved_bytes: float) -> float:
    return moved_bytes / (MEMORY_RATE * work.job.hardware.W_hbm)


def matmul_time(
    work: Workload, rows: float, inputs: float, outputs: float, casts: float = 0.0, groups: float = 0.0
) -> OperatorTime:
    """`rows` tokens through a matrix, or through each of so many experts' `groups`.

    Moving weights is what slows small microbatches, and moving activations thin shards.
    """
    dense, rate = work.curves.matmul, work.rates.quantized if casts else work.rates.matmul
    curve, count = (work.curves.grouped, groups) if groups else (dense, 1.0)
    params, into, out = count * inputs * outputs, count * rows * inputs, count * rows * outputs
    each_s = dense.latency_s + groups * curve.latency_s
    each_s += 2 * rows * params / (rate * work.rates.grouped if groups else rate)
    idle_s = 2 * curve.idle_outputs * dense.share / rate  # for each element of the contracted side
    byte_s, width = curve.traffic / work.job.hardware.W_hbm, 1 if casts else 2
    forward_s = each_s + idle_s * inputs + byte_s * (width * (params + into) + 2 * out)
    # The input's gradient, and the weights', which is added to a sum in fp32.
    moved = width * (params + 2 * out + into) + 2 * into + 8 * params
    backward_s = 2 * each_s + idle_s * (outputs + rows) + byte_s * moved
    # A cast reads 2 bytes, and writes one for each of the two matmuls that take the tensor.
    cast_s = streaming_s(work, 4 * casts)
    launches = 1 + _CAST_KERNELS if casts else 1
    return OperatorTime(forward_s + cast_s * into, backward_s + cast_s * out, launches)


def frozen_matmul_time(
    work: Workload, rows: float, inputs: float, outputs: float, casts: float = 0.0, groups: float = 0.0
) -> OperatorTime:
    """Its backward pass is only the input's gradient: a forward pass through the transposed matrix."""
    forward = matmul_time(work, rows, inputs, outputs, casts, groups)
    return forward._replace(backward_s=matmul_time(work, rows, outputs, inputs, casts, groups).forward_s)


def _dequantized(work: Workload, time: OperatorTime, params: float) -> OperatorTime:
    """Each pass reads the 4-bit weights and writes them out in 16 bits, before its matmul reads those."""
    each_s = _DEQUANTIZING_KERNELS * work.curves.matmul.latency_s
    each_s += streaming_s(work, (PACKED_BYTES + 2) * params)
    return OperatorTime(
        time.forward_s + each_s, time.backward_s + each_s, time.launches + _DEQUANTIZING_KERNELS
    )


def _fp32_slowdown(work: Workload) -> float:
    return _FP32_SLOWDOWN[work.job.hardware.W_ici > _NVLINK]


def module_matmul_time(work: Workload, time: OperatorTime, params: float, modules: Modules) -> OperatorTime:
    slowdown = _fp32_slowdown(work) if modules.fp32_matmuls else 1 + work.constants.module_matmuls
    # The copy is made going forward, and its gradient is cast back.
    cast_s = streaming_s(work, (4 + 2) * params) if modules.casts_weights else 0.0
    forward_s, backward_s = slowdown * time.forward_s + cast_s, slowdown * time.backward_s + cast_s
    return OperatorTime(forward_s, backward_s, time.launches)


def _as_module(
    work: Workload, operator: Operator, time: OperatorTime, shape: tuple[float, ...], modules: Modules
) -> OperatorTime:
    """`shape` has its weights on this chip, and the elements that go in and come out."""
    params, into, out = shape
    packed = operator.packed and (modules.packs_experts or not operator.experts)
    forward_s, backward_s, launches = module_matmul_time(work, time, 0.0 if packed else params, modules)
    if operator.experts and modules.merges_experts:
        if operator.adapter:
            return OperatorTime(0.0, 0.0, launches)
        merging_s = streaming_s(work, _MERGING_BYTES * params)
        forward_s, backward_s = forward_s + merging_s, 2 * backward_s + merging_s
    if operator.adapter:
        # The first matrix of an adapter reads its input, and the second writes its output.
        moved = into * modules.adapter_input_bytes if into > out else out * modules.adapter_output_bytes
        each_s = streaming_s(work, work.constants.adapter_passes * moved)
        return OperatorTime(forward_s + each_s, backward_s + each_s, launches)
    if packed and modules.int8:
        # Going backward, the matrix is cast to 16 bits and then scaled.
        forward_s += streaming_s(work, _INT8_INPUT_BYTES * into + _INT8_OUTPUT_BYTES * out)
        return OperatorTime(forward_s, backward_s + streaming_s(work, 7 * params), launches + _INT8_KERNELS)
    time = OperatorTime(forward_s, backward_s, launches)
    return _dequantized(work, time, params) if packed else time


def ring_steps(work: Workload, shape: Attention, cp: int) -> float:
    """Blocks of keys that a chip needs from others. A window reaches back from each of its two chunks."""
    if shape.recurrent:
        return 0
    if not shape.window or shape.scattered:
        return cp - 1
    return min(cp - 1, 2 * shape.window * cp / work.job.seq_len)


def _attention_time(work: Workload, shape: Attention, tp: int, kernels: Kernels) -> OperatorTime:
    """Scores, softmax and weighted values."""
    seq_len, rates, curve = kernels.seq_len or work.job.seq_len, work.rates, work.curves.attention
    queries, flops = kernels.tokens * shape.heads / tp, 2 * (shape.qk_width + shape.v_width) / shape.heads
    if shape.recurrent:
        scan_s = queries * shape.keys_seen(seq_len) * flops / (_SCAN_RATE * rates.matmul)
        return OperatorTime(scan_s, work.curves.attention_backward * scan_s, _SCAN_KERNELS)
    if not kernels.flash_attention:
        score_s = flops / rates.matmul + streaming_s(work, 2 * work.constants.score_passes / 3)
        forward_s = queries * seq_len * score_s
        return OperatorTime(forward_s, 2 * forward_s, _UNFUSED_ATTENTION_KERNELS)
    if kernels.masks_unselected and shape.scattered:
        shape = shape._replace(selected=0) if shape.pooled else shape._replace(window=0)
    keys, modules = shape.keys_seen(seq_len), kernels.modules
    if modules and (modules.masks_documents or (modules.masks_windows and 0 < shape.window < seq_len)):
        keys = work.job.seq_len if modules.masks_documents else seq_len
    # A window has masked blocks on both its edges.
    edges, padded = 2 if 0 < shape.window < seq_len else 1, max(flops, _TILE_FLOPS)
    lost = queries * (keys * curve.softmax_flops + edges * padded * curve.idle_keys)
    lost += keys * flops * curve.idle_queries
    needed = queries * keys * (padded if work.job.hardware.is_torus else flops)
    forward_s = curve.latency_s + max(needed / rates.matmul, (needed / curve.share + lost) / rates.attention)
    if modules and modules.untuned_attention:
        forward_s = max(forward_s, needed / (1e12 * work.constants.untuned_attention_tflops))
    if modules and modules.fp32_matmuls:
        forward_s = max(forward_s, needed * _fp32_slowdown(work) / rates.matmul)
    if kernels.attention_dropout:
        forward_s *= _DROPOUT_SLOWDOWN
    # Each further step of a ring merges its fp32 output into the last.
    steps = ring_steps(work, shape, kernels.cp) if kernels.cp_exchange == RING else 0
    steps_s = steps * (curve.latency_s + streaming_s(work, 8 * kernels.tokens * shape.v_width / tp))
    return OperatorTime(
        forward_s + steps_s,
        work.curves.attention_backward * forward_s + 2 * steps_s,
        _ATTENTION_KERNELS + steps * _RING_STEP_KERNELS,
    )


def _sorting_s(work: Workload, elements: float) -> float:
    return streaming_s(work, 2 * elements * work.software.routing_passes)


def _weighted_time(work: Workload, operator: Operator, split: TensorSplit, kernels: Kernels) -> OperatorTime:
    groups = operator.experts / split.ep
    params = operator.matrices * matrix_share(operator, split) / (groups or 1)
    multiply_adds = kernels.tokens * operator.multiply_adds * work_share(operator, split)
    outputs = operator.width / (operator.top_k or 1)
    if operator.split not in (ROWS, EXPERT_ROWS):
        outputs *= 1 / split.expert_tp if groups else matrix_share(operator, split)
    rows = multiply_adds * kernels.imbalance / (groups * params) if groups else multiply_adds / params
    casts = kernels.casts * work.software.experts if groups else kernels.casts
    priced = frozen_matmul_time if operator.frozen else matmul_time
    time = priced(work, rows, params / outputs, outputs, 0.0 if operator.adapter else casts, groups)
    if modules := kernels.modules:
        shape = tuple([(groups or 1) * one for one in (params, rows * params / outputs, rows * outputs)])
        time = _as_module(work, operator, time, shape, modules)
        if groups and modules.loops_over_experts:
            # The host stops for each expert's count of tokens, so it never gets ahead of the chip.
            stall_s = module_launching_s(work, groups * (time.launches + _EXPERT_LOOP_KERNELS))
            time = OperatorTime(time.forward_s + stall_s, time.backward_s + 2 * stall_s, 0)
    elif operator.packed:
        time = _dequantized(work, time, params * (groups or 1))
    if not (groups and operator.vectors):
        return time
    # A grouped matmul cannot add a bias as it writes. It is added, and its gradient summed, by expert.
    bias_s = _sorting_s(work, 2 * groups * rows * outputs)
    return OperatorTime(time.forward_s + bias_s, time.backward_s + bias_s, time.launches + groups)


def operator_time(
    work: Workload, operator: Operator, widths: Mapping[str, float], split: TensorSplit, kernels: Kernels
) -> OperatorTime:
    """`widths` holds the elements of each tensor on this chip, for each token."""
    if operator.kind in (MATMUL, GROUPED_MATMUL) and operator.matrices:
        return _weighted_time(work, operator, split, kernels)
    if operator.adapter and kernels.modules:
        return OperatorTime(0.0, 0.0, 1)  # Its sum is priced with each adapter's output.
    tokens = kernels.tokens * kernels.imbalance if operator.experts else kernels.tokens
    elements = tokens * (widths[operator.name] + sum([widths[name] for name in operator.reads]))
    if operator.kind == DISPATCH:
        if kernels.modules:  # Indexing, weighting and summing are each a kernel.
            sorting_s = streaming_s(work, 2 * elements * work.constants.module_passes)
            return OperatorTime(sorting_s, sorting_s, _SORTING_KERNELS)
        sorting_s = _sorting_s(work, elements)
        return OperatorTime(sorting_s, sorting_s, work.software.routing_launches)
    trips = kernels.trips * work.software.experts if operator.experts else kernels.trips
    busy_s = work.curves.matmul.latency_s + streaming_s(work, 2 * elements * trips)
    if not operator.attention:
        # A backward pass reads what was saved too. That of a sum only adds a gradient to another.
        return OperatorTime(busy_s, 1.5 * busy_s if operator.saves else busy_s, 1)
    core = _attention_time(work, operator.attention, split.tp, kernels)
    return OperatorTime(busy_s + core.forward_s, busy_s + core.backward_s, core.launches)
