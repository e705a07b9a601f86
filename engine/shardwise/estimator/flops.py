"""The FLOPs that a step's passes need, whatever the layout and without recomputation."""

from typing import NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.layers import Layer
from shardwise.catalog.parameters import head_params
from shardwise.job.job import Job


class Flops(NamedTuple):
    weights: float
    attention: float

    @property
    def total(self) -> float:
        return self.weights + self.attention


def peak_flops_per_s(hardware: Hardware, precision: str) -> float:
    """The dense peak that MFU is a share of."""
    return {"fp8": hardware.C_fp8, "fp4": hardware.C_fp4}.get(precision) or hardware.C


def layer_flops(layer: Layer, seq_len: float, backward: bool = True) -> Flops:
    """For one token. A multiply-add is two FLOPs forward, and two for each gradient that it needs."""
    shapes = [operator.attention for operator in layer.operators.values() if operator.attention]
    scores = layer.loops * sum(
        shape.keys_seen(seq_len) * (shape.qk_width + shape.v_width) for shape in shapes
    )
    weights = layer.loops * layer.multiply_adds
    if not backward:
        return Flops(2 * weights, 2 * scores)
    frozen = layer.loops * sum(one.multiply_adds for one in layer.operators.values() if one.frozen)
    return Flops(6 * (weights - frozen) + 4 * frozen, 6 * scores)


def kind_flops(job: Job, kind: int) -> Flops:
    """For one token of the batch, in one layer of a kind, over all passes."""
    weights = attention = 0.0
    for one in job.passes:
        flops = layer_flops(one.layer_kinds[kind], job.lengths.around_a_token, one.has_backward)
        weights += job.token_share(one) * flops.weights
        attention += job.token_share(one) * flops.attention
    return Flops(weights, attention)


def outer_flops(job: Job, params: int) -> float:
    """The FLOPs for one token of the batch in a matrix outside the layers, which never has an adapter."""
    return 2 * params * sum(job.token_share(one) * one.matmuls for one in job.passes)


def layer_counts(job: Job) -> list[int]:
    """Of each kind. A multi-token prediction layer is like the model's last."""
    layers = job.layers + job.layers[-1:] * job.mtp_layers
    return [layers.count(layer) for layer in job.layer_kinds]


def flops_per_token(job: Job) -> Flops:
    # A prediction layer joins two hidden states by a matmul, and runs the output head again.
    outside = (1 + job.mtp_layers) * head_params(job.model) + job.mtp_layers * 2 * job.model.hidden**2
    kinds = [(count, kind_flops(job, kind)) for kind, count in enumerate(layer_counts(job))]
    weights = outer_flops(job, outside) + sum(count * flops.weights for count, flops in kinds)
    return Flops(weights, sum(count * flops.attention for count, flops in kinds))
