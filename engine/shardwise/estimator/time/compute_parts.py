"""What the forward and backward passes spend their time on, beyond the arithmetic that the model needs."""

from typing import NamedTuple

from shardwise.estimator.execution import LayerExecution
from shardwise.estimator.time.layer_time import head_cost, microbatch_of, pass_layer_times
from shardwise.estimator.workload import Workload
from shardwise.parallel.layout import Layout


class ComputeParts(NamedTuple):
    """Shares of the whole model's passes. The rest is large matmuls, attention and the output head."""

    small_matmuls: float  # what matmuls take beyond their FLOPs at a large one's rate
    memory_traffic: float  # norms, gates, sums and the sorting of tokens
    launches: float  # waiting for the host
    scans: float  # of recurrent layers


def compute_parts(work: Workload, layout: Layout, how: LayerExecution) -> ComputeParts:
    batch = microbatch_of(work, layout, how)
    rate = work.rates.quantized if layout.is_quantized else work.rates.matmul
    whole_s, seconds = head_cost(work, batch).compute, [0.0] * len(ComputeParts._fields)
    for one in work.job.passes:
        tokens, times = work.job.token_share(one) * batch.tokens, pass_layer_times(work, one, batch)
        for count, layer, time in zip(work.layer_counts, one.layer_kinds, times, strict=True):
            busy_s = sum(half.total for half in time.sublayers)
            matmuls_s = sum(half.matmuls + half.grouped_matmuls for half in time.sublayers)
            attention_s = sum(half.attention for half in time.sublayers)
            lost = (
                matmuls_s - 2 * one.forward_multiples * layer.multiply_adds * tokens / layout.tp / rate,
                busy_s - matmuls_s - attention_s,
                time.cost.compute / layer.loops - busy_s,
                attention_s if layer.attention.recurrent else 0.0,
            )
            whole_s += count * time.cost.compute
            seconds = [
                so_far + count * layer.loops * part for so_far, part in zip(seconds, lost, strict=True)
            ]
    return ComputeParts(*(part / whole_s for part in seconds))
