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
from shardwise.catalog.model import SOFTMAX, Model


def grouped_query_attention(model: Model, kind: LayerKind) -> Iterator[Operator]:
    if kind.attention not in SOFTMAX or model.mla or model.low_rank:
        return
    hidden, bias = model.hidden, model.qkv_bias
    heads = (kind.sliding and model.sliding_heads) or model.heads
    kv_heads = (kind.sliding and model.sliding_kv_heads) or model.kv_heads
    head_dim = (kind.sliding and model.sliding_head_dim) or model.head_dim
    value_dim = model.value_dim or head_dim
    q_width, k_width, v_width = heads * head_dim, kv_heads * head_dim, heads * value_dim
    yield matmul("q_proj", MIXER_INPUT, hidden, q_width, COLUMNS, "qkv_proj", bias=bias)
    keys = () if kind.shares_kv else ("kv_proj",)
    if keys:
        values = 0 if model.keys_are_values and not kind.sliding else kv_heads * value_dim
        projection = matmul("kv_proj", MIXER_INPUT, hidden, k_width + values, COLUMNS, "qkv_proj", bias=bias)
        yield projection._replace(most_shards=kv_heads)
    reads = ("q_proj", *keys)
    if model.qk_norm:
        q_gains, k_gains = (q_width, k_width) if model.qk_norm == "full" else (head_dim,) * 2
        yield elementwise("q_norm", ("q_proj",), q_width, COLUMNS, "qkv_proj", vectors=q_gains)
        if keys:
            normed = elementwise("k_norm", keys, k_width, COLUMNS, "qkv_proj", vectors=k_gains)
            yield normed._replace(most_shards=kv_heads)
        reads = ("q_norm", "k_norm", *keys) if keys else ("q_norm",)
    attended = yield from softmax_core(model, kind, reads, Attention(heads, q_width, v_width, keys), kv_heads)
    yield matmul("out_proj", attended, v_width, hidden, ROWS, "out_proj", bias=model.out_bias)
