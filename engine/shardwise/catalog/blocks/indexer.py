"""The small attention with which sparse attention picks the entries that a token reads."""

from collections.abc import Iterator

from shardwise.catalog.blocks.compressor import POOLED, pooling
from shardwise.catalog.blocks.operator import (
    ATTENTION,
    MIXER_INPUT,
    TOKENS,
    Attention,
    LayerKind,
    Operator,
    matmul,
)
from shardwise.catalog.model import COMPRESSED, INDEXED, Model


def indexer(model: Model, kind: LayerKind) -> Iterator[Operator]:
    sparse = model.sparse
    if not sparse or kind.attention not in (INDEXED, COMPRESSED):
        return
    hidden, heads, head_dim = model.hidden, sparse.index_heads, sparse.index_head_dim
    # A token's choice needs all its heads, so tensor parallelism does not split its weights.
    # Where queries have a latent, the indexer's are made from it, and it weighs its heads.
    rank = model.low_rank.q_rank if model.low_rank else model.mla.q_lora_rank if model.mla else 0
    yield matmul("index_queries", MIXER_INPUT, rank or hidden, heads * head_dim, TOKENS, "qkv_proj")
    if rank:
        yield matmul("index_weights", MIXER_INPUT, hidden, heads, TOKENS, "qkv_proj")
    if kind.attention == COMPRESSED:
        yield pooling("index_keys", hidden, head_dim, COMPRESSED)._replace(split=TOKENS)
    else:
        keys = matmul("index_keys", MIXER_INPUT, hidden, head_dim, TOKENS, "qkv_proj")
        yield keys._replace(vectors=2 * head_dim)
    # It scores the whole context, and sums each entry's scores over its heads. It has no values.
    shape = Attention(
        heads, heads * head_dim, heads, ("index_keys",), scattered=True, pooled=POOLED.get(kind.attention, 0)
    )
    reads = ("index_queries", "index_keys")
    places = 2 * sparse.selected  # each is 32 bits wide
    yield Operator("index_scan", ATTENTION, TOKENS, reads, reads, places, ("core_attn",), attention=shape)
