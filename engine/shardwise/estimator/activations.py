"""The bytes that layers keep for their backward pass."""

from collections.abc import Mapping
from typing import NamedTuple

from shardwise.estimator.execution import Checkpoint, LayerExecution
from shardwise.estimator.shards import TensorSplit, layer_widths
from shardwise.estimator.stages import Stage
from shardwise.estimator.workload import Workload, remembered


class Activations(NamedTuple):
    """Bytes on one chip, for each token of its part of a microbatch."""

    kept: float
    offloaded: float
    rebuilt: float  # by the one layer that is at work


def _bytes(tensors: Mapping[str, float], widths: Mapping[str, float]) -> float:
    return sum([each * widths[tensor] for tensor, each in tensors.items()])


@remembered
def layer_activations(
    work: Workload, checkpoints: tuple[Checkpoint, ...], split: TensorSplit
) -> tuple[Activations, ...]:
    """One for each of the job's kinds of layer."""
    found = []
    for layer, one in zip(work.job.layer_kinds, checkpoints, strict=True):
        widths = layer_widths(work, layer, split)
        copies = layer.passes * work.job.corrections.activations
        kept, offloaded = (copies * _bytes(part, widths) for part in (one.kept, one.offloaded))
        found.append(Activations(kept, offloaded, _bytes(one.rebuilt, widths)))
    return tuple(found)


def stage_activations(
    work: Workload, stage: Stage, layers: LayerExecution, split: TensorSplit
) -> Activations:
    groups = [(stage.leading, layers.checkpoints)]
    if stage.leading != stage.layers:
        others = tuple([held - led for held, led in zip(stage.layers, stage.leading, strict=True)])
        groups.append((others, layers.other_checkpoints))
    kept = offloaded = rebuilt = 0.0
    for counts, checkpoints in groups:
        for count, layer in zip(counts, layer_activations(work, checkpoints, split), strict=True):
            if count:
                kept += count * layer.kept
                offloaded += count * layer.offloaded
                rebuilt = max(rebuilt, layer.rebuilt)
    return Activations(kept, offloaded, rebuilt)
