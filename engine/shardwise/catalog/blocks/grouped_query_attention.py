"""Multi-head attention, whose query heads may share keys and values."""

from collections.abc import Iterator

from shardwise.catalog.blocks.operator import (
    COLUMNS,
    MIXER_INPUT,
    ROWS,
    Attention,
    LayerKind,
    Operator,
    elementwise,
    matmul,
)
from shardwise.catalog.blocks.softmax import softmax_core
from shardwise.catalog.model import LINEAR, Model


def grouped_query_attention(model: Model, kind: LayerKind) -> Iterator[Operator]:
    if kind.attention == LINEAR or model.mla or model.low_rank:
        return
    hidden, bias = model.hidden, model.qkv_bias
    kv_heads = (kind.sliding and model.sliding_kv_heads) or model.kv_heads
    q_width, k_width = model.heads * model.head_dim, kv_heads * model.head_dim
    yield matmul("q_proj", MIXER_INPUT, hidden, q_width, COLUMNS, "qkv_proj", bias=bias)
    keys = matmul("kv_proj", MIXER_INPUT, hidden, 2 * k_width, COLUMNS, "qkv_proj", bias=bias)
    yield keys._replace(most_shards=kv_heads)
    reads: tuple[str, ...] = ("q_proj", "kv_proj")
    if model.qk_norm:
        q_gains, k_gains = (q_width, k_width) if model.qk_norm == "full" else (model.head_dim,) * 2
        yield elementwise("q_norm", ("q_proj",), q_width, COLUMNS, "qkv_proj", vectors=q_gains)
        normed = elementwise("k_norm", ("kv_proj",), k_width, COLUMNS, "qkv_proj", vectors=k_gains)
        yield normed._replace(most_shards=kv_heads)
        reads = ("q_norm", "k_norm", "kv_proj")
    attended = yield from softmax_core(
        model, kind, reads, Attention(model.heads, q_width, q_width, ("kv_proj",))
    )
    yield matmul("out_proj", attended, q_width, hidden, ROWS, "out_proj", bias=model.out_bias)
