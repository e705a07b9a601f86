"""Multi-head latent attention: queries, keys and values are expanded from narrow latents."""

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

_UP = ("qkv_proj", "mla_up_proj")


def latent_attention(model: Model, kind: LayerKind) -> Iterator[Operator]:
    mla = model.mla
    if kind.attention not in SOFTMAX or not mla:
        return
    hidden, heads, bias = model.hidden, model.heads, model.qkv_bias
    q_rank, kv_rank = mla.q_lora_rank, mla.kv_lora_rank
    qk_width, v_width = heads * (mla.qk_nope_head_dim + mla.qk_rope_head_dim), heads * mla.v_head_dim
    if q_rank:
        yield matmul("q_down", MIXER_INPUT, hidden, q_rank, TOKENS, "qkv_proj", bias=bias)
        yield elementwise("q_down_norm", ("q_down",), q_rank, TOKENS, *_UP, vectors=q_rank)
    yield matmul(
        "q_proj", "q_down_norm" if q_rank else MIXER_INPUT, q_rank or hidden, qk_width, COLUMNS, *_UP
    )
    yield matmul(
        "kv_down", MIXER_INPUT, hidden, kv_rank + mla.qk_rope_head_dim, TOKENS, "qkv_proj", bias=bias
    )
    yield elementwise("kv_down_norm", ("kv_down",), kv_rank, TOKENS, *_UP, vectors=kv_rank)
    expand = matmul("kv_proj", "kv_down_norm", kv_rank, heads * mla.qk_nope_head_dim + v_width, COLUMNS, *_UP)
    # Every head gets a copy of the one rotary key, which comes straight from the latent.
    yield expand._replace(width=qk_width + v_width)
    shape = Attention(heads, qk_width, v_width, ("kv_proj",))
    attended = yield from softmax_core(model, kind, ("q_proj", "kv_proj"), shape, model.kv_heads)
    yield matmul("out_proj", attended, v_width, hidden, ROWS, "out_proj", bias=model.out_bias)
