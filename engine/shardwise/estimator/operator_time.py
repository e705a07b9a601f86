"""The seconds that one operator's forward pass takes on one chip. Its backward pass takes twice as long."""

from collections.abc import Mapping
from typing import NamedTuple

from shardwise.catalog.blocks.operator import DISPATCH, GROUPED_MATMUL, MATMUL, Attention, Operator
from shardwise.estimator.execution import RING
from shardwise.estimator.shards import TensorSplit, matrix_share, work_share
from shardwise.estimator.workload import Workload

_ROUTING_KERNELS = 10  # to sort a microbatch's tokens by expert, or to put them back
_RING_STEP_KERNELS = 3
_TILE = 128  # fused attention works in blocks of this many keys, masked or not
_HOST_LINK_RATE = 0.8  # Azure measures 51 of 64 GB/s on an H100, and 26 of 32 on an A100
_MEMORY_RATE = 0.8  # the share of HBM's bandwidth that a streaming kernel reaches


class Kernels(NamedTuple):
    """The choices, beside the tensors' split, that set an operator's time."""

    tokens: float  # in the chip's part of a microbatch
    fp8: bool
    compiled: bool
    flash_attention: bool = True
    cp: int = 1
    cp_exchange: str = RING


def streaming_s(work: Workload, moved_bytes: float) -> float:
    return moved_bytes / (_MEMORY_RATE * work.job.hardware.W_hbm)


def host_link_s(work: Workload, moved_bytes: float) -> float:
    return moved_bytes / (_HOST_LINK_RATE * work.job.hardware.W_host)


def unfused_share(work: Workload, compiled: bool) -> float:
    return work.constants.compiler_fusion if compiled else 1.0


def launch_s(work: Workload, compiled: bool) -> float:
    """The time lost around one kernel."""
    return unfused_share(work, compiled) * work.constants.kernel_gap_s


def elementwise_s(work: Workload, compiled: bool, elements: float) -> float:
    """For 16-bit elements, counting both those read and those written."""
    return streaming_s(work, 2 * elements * unfused_share(work, compiled) * work.constants.elementwise_passes)


def matmul_s(work: Workload, multiply_adds: float, params: float, elements: float, fp8: bool) -> float:
    """Moving weights is what slows small microbatches, and moving activations thin shards."""
    arithmetic = 2 * multiply_adds / (work.fp8_flops_per_s if fp8 else work.flops_per_s)
    # Averaged over three passes: two read 16-bit weights, and one adds to an fp32 gradient.
    return arithmetic + work.constants.operand_traffic * streaming_s(work, 4 * params + 2 * elements)


def ring_steps(work: Workload, shape: Attention, cp: int) -> float:
    """Blocks of keys that a chip needs from others. A window reaches back from each of its two chunks."""
    if not shape.window or shape.scattered:
        return cp - 1
    return min(cp - 1, 2 * shape.window * cp / work.job.seq_len)


def _attention_s(work: Workload, shape: Attention, tp: int, kernels: Kernels) -> float:
    """Scores, softmax and weighted values."""
    seq_len, constants, tokens = work.job.seq_len, work.constants, kernels.tokens
    flops_per_key = 2 * tokens * (shape.qk_width + shape.v_width) / tp
    if not kernels.flash_attention:
        moved = 2 * tokens * seq_len * shape.heads / tp * constants.score_passes / 3
        return flops_per_key * seq_len / work.flops_per_s + streaming_s(work, moved)
    keys = min(seq_len, shape.keys_seen(seq_len) + _TILE)
    # Each further step of a ring merges its fp32 output into the last.
    steps = ring_steps(work, shape, kernels.cp) if kernels.cp_exchange == RING else 0
    merge_s = streaming_s(work, 8 * tokens * shape.v_width / tp)
    step_s = merge_s + _RING_STEP_KERNELS * launch_s(work, kernels.compiled)
    return flops_per_key * keys / (work.flops_per_s * constants.attention_rate) + steps * step_s


def operator_s(
    work: Workload, operator: Operator, widths: Mapping[str, float], split: TensorSplit, kernels: Kernels
) -> float:
    """`widths` holds the elements of each tensor on this chip, for each token."""
    tokens, kind, launches = kernels.tokens, operator.kind, 1.0
    elements = tokens * (widths[operator.name] + sum([widths[name] for name in operator.reads]))
    if kind in (MATMUL, GROUPED_MATMUL):
        multiply_adds = tokens * operator.multiply_adds * work_share(operator, split)
        params = operator.matrices * matrix_share(operator, split)
        busy_s = matmul_s(work, multiply_adds, params, elements, kernels.fp8)
        launches += operator.experts / split.ep / 2
    else:
        # For attention, this is the rotary embedding and the reshaping of its inputs.
        busy_s = elementwise_s(work, kernels.compiled, elements)
        if operator.attention:
            busy_s += _attention_s(work, operator.attention, split.tp, kernels)
        elif kind == DISPATCH:
            launches = _ROUTING_KERNELS
    return busy_s + launches * launch_s(work, kernels.compiled)
