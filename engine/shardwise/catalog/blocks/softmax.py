"""What every kind of softmax attention shares: the scores, the window and the gate on the output."""

from collections.abc import Generator

from shardwise.catalog.blocks.compressor import POOLED, PRICED_SEQUENCE
from shardwise.catalog.blocks.operator import (
    ATTENTION,
    COLUMNS,
    MIXER_INPUT,
    Attention,
    LayerKind,
    Operator,
    elementwise,
    matmul,
)
from shardwise.catalog.model import COMPRESSED, INDEXED, ORDINARY, REUSED, Model


def _window(model: Model, kind: LayerKind) -> int:
    local = model.sliding_window if kind.sliding else 0
    if model.sparse and kind.attention in (INDEXED, REUSED, COMPRESSED):
        return local + model.sparse.selected
    if kind.attention in POOLED:
        return local + PRICED_SEQUENCE // (2 * POOLED[kind.attention])
    return local


def softmax_core(
    model: Model, kind: LayerKind, reads: tuple[str, ...], shape: Attention
) -> Generator[Operator, None, str]:
    """Gives back the name of the tensor that the output projection reads."""
    shape = shape._replace(window=_window(model, kind), scattered=kind.attention != ORDINARY)
    yield Operator(
        "core_attn",
        ATTENTION,
        COLUMNS,
        reads,
        saves=(*reads, "core_attn"),
        width=shape.v_width,
        modules=("core_attn",),
        vectors=model.attention_sinks * model.heads,
        attention=shape,
    )
    if not model.attention_gate:
        return "core_attn"
    yield matmul(
        "gate_proj", MIXER_INPUT, model.hidden, shape.v_width, COLUMNS, "qkv_proj", bias=model.qkv_bias
    )
    yield elementwise("attn_gate", ("core_attn", "gate_proj"), shape.v_width, COLUMNS)
    return "attn_gate"
