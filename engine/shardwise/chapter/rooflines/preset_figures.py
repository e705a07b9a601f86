"""The figures of a model and of a chip that no variable holds, so that an author's page can use them."""

from functools import partial

from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import looked_up
from shardwise.explorable.quantity import NotApplicable

# Each name is a key of a shape, and its value is 0 in a model that has no such part.
_OF_A_MODEL = {
    "heads": "Attention's query heads.",
    "kv_heads": "Attention's key and value heads.",
    "head_dim": "The width of one head.",
    "vocab": "The tokens in the vocabulary.",
    "ffn": "The width of a dense layer's MLP.",
    "dense_layers": "The layers of an MoE that keep a dense MLP.",
    "sliding_window": "The tokens that a sliding layer sees.",
    "sliding_layers": "The layers that see only a window.",
    "sliding_kv_heads": "A sliding layer's KV heads, where they differ.",
    "extra_width": "The outputs of a layer's further projections.",
    "outer_norms": "The norms outside the layers.",
    "residual_streams": "The residual streams that hyper-connections keep.",
    "attention_residuals": "The layers in a block, under attention residuals.",
    "tower_params": "The parameters of vision and audio towers, beside the language model.",
}
_OF_ITS_PARTS = {
    "mla": ("q_lora_rank", "kv_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim"),
    "linear": ("key_heads", "value_heads", "key_dim", "value_dim", "conv_kernel", "decay_rank", "gate_rank"),
    "sparse": ("selected", "index_heads", "index_head_dim"),
    "low_rank": ("q_rank", "out_rank", "out_groups"),
}
_OF_A_CHIP = {
    "W_hbm": ("bytes/s", "The bandwidth of one chip's HBM."),
    "C_fp8": ("flops/s", "One chip's dense eight-bit rate."),
    "C_fp4": ("flops/s", "One chip's dense four-bit rate."),
    "W_host": ("bytes/s", "One chip's link to its host, in one direction."),
    "host_memory": ("bytes", "One chip's share of its host's memory."),
    "chips_per_host": ("chips", "The chips that share a host."),
}


def _of_the_model(part: str, key: str, s: Setup) -> float:
    holder = getattr(s.model, part) if part else s.model
    return looked_up(key, getattr(holder, key) if holder else 0, like=s.D)


def _of_the_chip(key: str, s: Setup) -> float:
    figure = getattr(s.hardware, key)
    if figure is None:
        raise NotApplicable(f"The {s.hardware.name} has no matmuls in that format.")
    return looked_up(key, figure, like=s.C)


for _key, _meaning in _OF_A_MODEL.items():
    quantity(f"model.{_key}", "number", _meaning)(partial(_of_the_model, "", _key))
for _part, _keys in _OF_ITS_PARTS.items():
    for _key in _keys:
        _meaning = f"That key of the shape's `{_part}`; 0 in a model without one."
        quantity(f"model.{_part}.{_key}", "number", _meaning)(partial(_of_the_model, _part, _key))
for _key, (_unit, _meaning) in _OF_A_CHIP.items():
    quantity(f"chip.{_key}", _unit, _meaning)(partial(_of_the_chip, _key))
