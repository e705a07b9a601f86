"""The FLOPs that a model needs, forward and backward, whatever the layout and without recomputation."""

from typing import NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.layers import Layer, layer_stack
from shardwise.catalog.model import Model
from shardwise.catalog.parameters import head_params


class Flops(NamedTuple):
    weights: float
    attention: float

    @property
    def total(self) -> float:
        return self.weights + self.attention


def peak_flops_per_s(hardware: Hardware, precision: str) -> float:
    """The dense peak that MFU is a share of."""
    return hardware.C_fp8 if precision == "fp8" and hardware.C_fp8 else hardware.C


def keys_seen(layer: Layer, seq_len: int) -> float:
    """How many tokens the average token attends to, under the causal mask and the layer's window."""
    window = min(layer.window or seq_len, seq_len)
    return window - window * window / (2 * seq_len)


def flops_per_token(model: Model, seq_len: int) -> Flops:
    layers = layer_stack(model)
    matmul_params = head_params(model) + sum(layer.active_params - layer.vector_params for layer in layers)
    scores = sum(keys_seen(layer, seq_len) * (layer.qk_width + layer.v_width) for layer in layers)
    return Flops(6 * matmul_params, 6 * scores)
