"""The FLOPs that a model needs, forward and backward, whatever the layout and without recomputation."""

from typing import NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.layers import Layer
from shardwise.catalog.parameters import head_params
from shardwise.estimator.job import Job


class Flops(NamedTuple):
    weights: float
    attention: float

    @property
    def total(self) -> float:
        return self.weights + self.attention


def peak_flops_per_s(hardware: Hardware, precision: str) -> float:
    """The dense peak that MFU is a share of."""
    return {"fp8": hardware.C_fp8, "fp4": hardware.C_fp4}.get(precision) or hardware.C


def layer_flops(layer: Layer, seq_len: int) -> Flops:
    """For one token."""
    shapes = [operator.attention for operator in layer.operators.values() if operator.attention]
    scores = sum(shape.keys_seen(seq_len) * (shape.qk_width + shape.v_width) for shape in shapes)
    return Flops(6 * layer.passes * layer.multiply_adds, 6 * layer.passes * scores)


def flops_per_token(job: Job) -> Flops:
    kinds = [(job.layers.count(layer), layer_flops(layer, job.seq_len)) for layer in job.layer_kinds]
    weights = 6 * head_params(job.model) + sum(count * flops.weights for count, flops in kinds)
    return Flops(weights, sum(count * flops.attention for count, flops in kinds))
