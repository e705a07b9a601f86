"""The FLOPs that a model needs, forward and backward, whatever the layout and without recomputation."""

from typing import NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.layers import Layer
from shardwise.catalog.parameters import head_params
from shardwise.job.job import Job

# For each weight and token: two forward, two for the input's gradient, and two for its own if it has one.
_TRAINED, _FROZEN = 6, 4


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
    frozen = sum(operator.multiply_adds for operator in layer.operators.values() if operator.frozen)
    weights = _TRAINED * (layer.multiply_adds - frozen) + _FROZEN * frozen
    return Flops(layer.passes * weights, 6 * layer.passes * scores)


def outer_flops(job: Job, params: int) -> int:
    """For one token, through a matrix outside the layers. Fine-tuning freezes them all."""
    return (_FROZEN if job.finetune else _TRAINED) * params


def flops_per_token(job: Job) -> Flops:
    kinds = [(job.layers.count(layer), layer_flops(layer, job.seq_len)) for layer in job.layer_kinds]
    weights = outer_flops(job, head_params(job.model)) + sum(count * flops.weights for count, flops in kinds)
    return Flops(weights, sum(count * flops.attention for count, flops in kinds))
