"""Linear attention with a fixed decay and a gated output, which MiniMax calls lightning attention."""

from collections.abc import Iterator

from shardwise.catalog.blocks.linear_attention import CHUNK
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
from shardwise.catalog.model import GATED_LINEAR, Model


def gated_linear_attention(model: Model, kind: LayerKind) -> Iterator[Operator]:
    linear = model.gated_linear
    if kind.attention != GATED_LINEAR or not linear:
        return
    hidden, width = model.hidden, linear.heads * linear.head_dim
    projection = matmul("qkv_proj", MIXER_INPUT, hidden, 3 * width, COLUMNS, "qkv_proj")
    yield projection._replace(vectors=2 * linear.head_dim if model.qk_norm else 0)
    yield matmul("gate_proj", MIXER_INPUT, hidden, width, COLUMNS, "qkv_proj")
    # A token attends within its chunk. Reading and updating the state cost as much as `head_dim` more keys.
    window, reads = CHUNK + linear.head_dim, ("qkv_proj",)
    shape = Attention(linear.heads, width, width, (*reads, "core_attn"), window, recurrent=True)
    limits = (Limit(linear.heads, "linear-attention heads", with_cp=True),)
    yield Operator(
        "core_attn", ATTENTION, COLUMNS, reads, reads, width, ("core_attn",), attention=shape, limits=limits
    )
    yield elementwise("attn_gate", ("core_attn", "gate_proj"), width, COLUMNS, vectors=width)
    yield matmul("out_proj", "attn_gate", width, hidden, ROWS, "out_proj")
