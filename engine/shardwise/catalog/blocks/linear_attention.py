"""A gated delta rule, as in Qwen3-Next and Kimi Linear."""

from collections.abc import Iterator

from shardwise.catalog.blocks.operator import (
    ATTENTION,
    COLUMNS,
    MIXER_INPUT,
    ROWS,
    Attention,
    LayerKind,
    Limit,
    Operator,
    elementwise,
    matmul,
)
from shardwise.catalog.model import LINEAR, Model
from shardwise.catalog.parts import LinearAttention

CHUNK = 64  # tokens that its kernel handles at once


def _equivalent_window(linear: LinearAttention) -> int:
    """The window at which softmax attention, 2·(key + value) FLOPs a pair, costs what the delta rule does."""
    key, value = linear.key_dim, linear.value_dim
    with_state = 6 * key * value  # two reads and an update
    within_chunk = CHUNK * (6 * key + 4 * value)  # three products over keys, two over values
    return round((with_state + within_chunk) / (2 * (key + value)))


def _projection(name: str, hidden: int, rank: int, width: int) -> Operator:
    """A rank of 0 means no low-rank step."""
    direct = matmul(name, MIXER_INPUT, hidden, width, COLUMNS, "qkv_proj")
    return direct._replace(matrices=rank * (hidden + width)) if rank else direct


def linear_attention(model: Model, kind: LayerKind) -> Iterator[Operator]:
    linear = model.linear
    if kind.attention != LINEAR or not linear:
        return
    hidden, heads = model.hidden, linear.value_heads
    k_width, v_width = linear.key_heads * linear.key_dim, heads * linear.value_dim
    qk_width, qkv_width = heads * linear.key_dim, 2 * k_width + v_width
    decays = qk_width if linear.decay_rank or linear.channel_decay else heads
    yield _projection("q_proj", hidden, 0, k_width)
    yield _projection("kv_proj", hidden, 0, k_width + v_width)
    yield _projection("gate_proj", hidden, linear.gate_rank, v_width)
    yield _projection("decay_proj", hidden, linear.decay_rank, decays)._replace(vectors=heads + decays)
    yield _projection("write_proj", hidden, 0, heads)
    taps = linear.conv_kernel * qkv_width
    yield elementwise("conv", ("q_proj", "kv_proj"), qkv_width, COLUMNS, "qkv_proj", vectors=taps)
    reads = ("conv", "decay_proj", "write_proj")
    traded = (*reads, "gate_proj", "core_attn")
    shape = Attention(heads, qk_width, v_width, traded, _equivalent_window(linear), recurrent=True)
    limits = (
        Limit(linear.key_heads, "linear-attention key heads", with_cp=True),
        Limit(heads, "linear-attention value heads", with_cp=True),
    )
    yield Operator(
        "core_attn", ATTENTION, COLUMNS, reads, reads, v_width, ("core_attn",), attention=shape, limits=limits
    )
    yield elementwise("attn_gate", ("core_attn", "gate_proj"), v_width, COLUMNS, vectors=linear.value_dim)
    yield matmul("out_proj", "attn_gate", v_width, hidden, ROWS, "out_proj")
