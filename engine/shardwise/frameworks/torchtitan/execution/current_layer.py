"""The layer at work: its parameters on one chip, before FSDP, and the most that its backward pass holds."""

from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from shardwise.catalog.layers import Layer
from shardwise.estimator.execution import BYTES, MOMENTS, Allocation
from shardwise.estimator.shards import TensorSplit, matrix_share
from shardwise.frameworks.torchtitan.execution.activations import LayerActivations


class LayerWeights(NamedTuple):
    """The tuples have a figure for each operator, in the order of the backward pass."""

    dense: float
    expert: float
    each: tuple[float, ...]
    grouped: tuple[float, ...]  # the same, but only the routed experts'
    so_far: tuple[float, ...]


Kinds = list[tuple[LayerWeights, LayerActivations]]  # one for each of the job's kinds of layer


@lru_cache(maxsize=1024)
def layer_weights(layer: Layer, split: TensorSplit) -> LayerWeights:
    operators = list(reversed(layer.operators.values()))
    each = tuple(one.params * matrix_share(one, split) for one in operators)
    grouped = tuple(params if one.experts else 0.0 for params, one in zip(each, operators, strict=True))
    return LayerWeights(sum(each) - sum(grouped), sum(grouped), each, grouped, tuple(accumulate(each)))


def fullest(
    layer: LayerActivations, tokens: float, gradient_bytes: float, weights: tuple[float, ...]
) -> float:
    """Each operator's backward pass finds the gradients of so many `weights` beside the activations."""
    moments = zip(layer.at_work, weights, strict=True)
    return max([tokens * live + gradient_bytes * params for live, params in moments])


def buffer(size: float, *during: str) -> Allocation:
    """So many bytes on every stage."""
    return Allocation("buffers", BYTES, size, during=during or MOMENTS)
