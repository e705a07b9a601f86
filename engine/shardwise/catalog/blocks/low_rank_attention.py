"""DeepSeek-V4's attention: low-rank queries, keys that are also the values, and a grouped low-rank output."""

from collections.abc import Iterator

from shardwise.catalog.blocks.operator import (
    COLUMNS,
    MIXER_INPUT,
    ROWS,
    TOKENS,
    Attention,
    LayerKind,
    Operator,
    elementwise,
    matmul,
)
from shardwise.catalog.blocks.softmax import softmax_core
from shardwise.catalog.model import SOFTMAX, Model


def low_rank_attention(model: Model, kind: LayerKind) -> Iterator[Operator]:
    ranks = model.low_rank
    if kind.attention not in SOFTMAX or not ranks:
        return
    hidden, width, kv_width = model.hidden, model.heads * model.head_dim, model.kv_heads * model.head_dim
    yield matmul("q_down", MIXER_INPUT, hidden, ranks.q_rank, TOKENS, "qkv_proj")
    yield elementwise("q_down_norm", ("q_down",), ranks.q_rank, TOKENS, "qkv_proj", vectors=ranks.q_rank)
    yield matmul("q_proj", "q_down_norm", ranks.q_rank, width, COLUMNS, "qkv_proj", "mla_up_proj")
    keys = matmul("kv_proj", MIXER_INPUT, hidden, kv_width, COLUMNS, "qkv_proj")
    yield keys._replace(vectors=model.head_dim, most_shards=model.kv_heads)
    shape = Attention(model.heads, width, width, ("kv_proj",))
    attended = yield from softmax_core(model, kind, ("q_proj", "kv_proj"), shape, model.kv_heads)
    # Each group of heads has a matrix of its own.
    latent = ranks.out_groups * ranks.out_rank
    yield matmul("out_down", attended, width, ranks.out_rank, COLUMNS, "out_proj")._replace(width=latent)
    yield matmul("out_proj", "out_down", latent, hidden, ROWS, "out_proj", bias=model.out_bias)
