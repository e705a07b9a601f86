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
    attention = layer.attention
    scores = attention.keys_seen(seq_len) * (attention.qk_width + attention.v_width)
    return Flops(6 * layer.multiply_adds, 6 * scores)


def flops_per_token(job: Job) -> Flops:
    kinds = [(job.layers.count(layer), layer_flops(layer, job.seq_len)) for layer in job.layer_kinds]
    weights = 6 * head_params(job.model) + sum(count * flops.weights for count, flops in kinds)
    return Flops(weights, sum(count * flops.attention for count, flops in kinds))
