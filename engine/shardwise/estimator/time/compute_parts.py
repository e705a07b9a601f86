"""What the forward and backward passes spend their time on, beyond the arithmetic that the model needs."""

from typing import NamedTuple

from shardwise.estimator.execution import LayerExecution
from shardwise.estimator.time.layer_time import head_cost, layer_times, microbatch_of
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
    for kind, (layer, time) in enumerate(zip(work.job.layer_kinds, layer_times(work, batch), strict=True)):
        count, each_s = work.kind_of_layer.count(kind) * layer.passes, time.cost.compute / layer.passes
        busy_s = sum(half.total for half in time.forwards)
        matmuls_s = sum(half.matmuls for half in time.forwards)
        attention_s = sum(half.attention for half in time.forwards)
        multiply_adds = sum(operator.multiply_adds for operator in layer.operators.values())
        lost = (
            matmuls_s - 6 * multiply_adds * batch.tokens / layout.tp / rate,
            busy_s - matmuls_s - attention_s,
            each_s - busy_s,
            attention_s * layer.attention.recurrent,
        )
        whole_s += count * each_s
        seconds = [so_far + count * part for so_far, part in zip(seconds, lost, strict=True)]
    return ComputeParts(*(part / whole_s for part in seconds))
