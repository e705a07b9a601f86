"""What every kind of softmax attention shares: the scores, the window and the gate on the output."""

from collections.abc import Generator

from shardwise.catalog.blocks.compressor import POOLED
from shardwise.catalog.blocks.operator import (
    ATTENTION,
    COLUMNS,
    MIXER_INPUT,
    Attention,
    LayerKind,
    Limit,
    Operator,
    elementwise,
    matmul,
)
from shardwise.catalog.model import COMPRESSED, INDEXED, REUSED, Model


def _reach(model: Model, kind: LayerKind, shape: Attention) -> Attention:
    local = model.sliding_window if kind.sliding else 0
    selects = kind.attention in (INDEXED, REUSED, COMPRESSED)
    selected = model.sparse.selected if model.sparse and selects else 0
    if kind.attention in POOLED:
        return shape._replace(window=local, scattered=True, pooled=POOLED[kind.attention], selected=selected)
    return shape._replace(window=local + selected, scattered=selects, chunked=model.chunked and not selects)


def softmax_core(
    model: Model, kind: LayerKind, reads: tuple[str, ...], shape: Attention, kv_heads: int
) -> Generator[Operator, None, str]:
    """Gives back the name of the tensor that the output projection reads."""
    if kind.attention in (INDEXED, COMPRESSED):
        reads = (*reads, "index_scan")
    if kind.attention in POOLED:
        reads = (*reads, "compressor")
    yield Operator(
        "core_attn",
        ATTENTION,
        COLUMNS,
        reads,
        saves=(*reads, "core_attn"),
        width=shape.v_width,
        modules=("core_attn",),
        vectors=shape.heads if model.attention_sinks or (model.sliding_sinks and kind.sliding) else 0,
        attention=_reach(model, kind, shape),
        limits=(Limit(shape.heads, "attention heads"), Limit(kv_heads, "KV heads", copied=True)),
    )
    if not (model.attention_gate or model.head_gate):
        return "core_attn"
    gates = shape.heads if model.head_gate else shape.v_width
    yield matmul("gate_proj", MIXER_INPUT, model.hidden, gates, COLUMNS, "qkv_proj", bias=model.qkv_bias)
    yield elementwise("attn_gate", ("core_attn", "gate_proj"), shape.v_width, COLUMNS)
    return "attn_gate"
