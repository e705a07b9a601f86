"""The bytes that layers keep for their backward pass."""

from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple

from shardwise.catalog.layers import Layer
from shardwise.estimator.execution import Checkpoint, LayerExecution
from shardwise.estimator.routing import imbalance, lasting_imbalance
from shardwise.estimator.shards import TensorSplit, layer_widths
from shardwise.estimator.stages import Stage
from shardwise.estimator.workload import Workload, remembered


class Activations(NamedTuple):
    """Bytes on one chip, for each token of its part of a microbatch."""

    kept: float
    offloaded: float
    rebuilt: float  # by the one layer that is at work
    # What uneven routing adds on the busiest chip. A layer's `kept` leaves it out, and a stage's includes it.
    excess: float = 0.0


def _bytes(tensors: Mapping[str, float], widths: Mapping[str, float]) -> float:
    return sum([each * widths[tensor] for tensor, each in tensors.items()])


@remembered
def layer_activations(
    work: Workload, checkpoints: tuple[Checkpoint, ...], split: TensorSplit
) -> tuple[Activations, ...]:
    """One for each of the job's kinds of layer."""
    job, found = work.job, []
    for layer, one in zip(job.layer_kinds, checkpoints, strict=True):
        usual = layer_widths(work, layer, split, lasting_imbalance(job, split.ep))
        busiest = layer_widths(work, layer, split, imbalance(job, split.ep))
        copies = layer.loops * job.corrections.activations
        kept, offloaded = (copies * _bytes(part, usual) for part in (one.kept, one.offloaded))
        excess = copies * _bytes(one.kept, busiest) - kept
        found.append(Activations(kept, offloaded, _bytes(one.rebuilt, busiest), excess))
    return tuple(found)


def offloaded_bytes(
    work: Workload, layer: Layer, checkpoint: Checkpoint, split: TensorSplit, routed: float
) -> float:
    """For each token, from a chip whose experts get `routed` times an even share of the tokens."""
    each = _bytes(checkpoint.offloaded, layer_widths(work, layer, split, routed))
    return layer.loops * work.job.corrections.activations * each


def stage_activations(
    work: Workload, stage: Stage, layers: LayerExecution, split: TensorSplit
) -> Activations:
    groups = [(stage.leading, layers.checkpoints)]
    if stage.leading != stage.layers:
        others = tuple([held - led for held, led in zip(stage.layers, stage.leading, strict=True)])
        groups.append((others, layers.other_checkpoints))
    kept = offloaded = rebuilt = squared_excess = 0.0
    for counts, checkpoints in groups:
        for count, layer in zip(counts, layer_activations(work, checkpoints, split), strict=True):
            if count:
                kept += count * layer.kept
                offloaded += count * layer.offloaded
                rebuilt = max(rebuilt, layer.rebuilt)
                squared_excess += count * layer.excess**2
    # Each layer has its own router and so its own busiest chip. Their excesses add as independent errors do.
    excess = sqrt(squared_excess)
    return Activations(kept + excess, offloaded, rebuilt, excess)
