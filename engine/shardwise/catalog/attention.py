"""What one layer's attention holds, and how wide it is, for each kind of attention."""

from dataclasses import dataclass, replace

from shardwise.catalog.model import (
    COMPRESSED,
    HEAVILY_COMPRESSED,
    INDEXED,
    LINEAR,
    REUSED,
    LatentAttention,
    LinearAttention,
    LowRankAttention,
    Model,
    SparseAttention,
)

# Tokens that a linear-attention kernel handles at once.
CHUNK = 64
# Tokens that DeepSeek-V4 pools into one entry.
POOLED = {COMPRESSED: 4, HEAVILY_COMPRESSED: 128}
# A heavily compressed layer reads all pooled entries, which no fixed window can match. This length is priced.
PRICED_SEQUENCE = 32_768


@dataclass(frozen=True)
class Attention:
    """The fields mean what they do in `Layer`."""

    matrices: int
    vectors: int
    qk_width: int
    v_width: int
    kv_width: int
    window: int = 0

    def plus(self, matrices: int, vectors: int) -> "Attention":
        return replace(self, matrices=self.matrices + matrices, vectors=self.vectors + vectors)


def _grouped_query(model: Model, kv_heads: int) -> Attention:
    q_width, k_width = model.heads * model.head_dim, kv_heads * model.head_dim
    norms = {"head": 2 * model.head_dim, "full": q_width + k_width}.get(model.qk_norm, 0)
    biases = model.qkv_bias * (q_width + 2 * k_width)
    return Attention(2 * model.hidden * (q_width + k_width), norms + biases, q_width, q_width, 2 * k_width)


def _latent(model: Model, mla: LatentAttention) -> Attention:
    hidden, heads = model.hidden, model.heads
    qk_width, v_width = heads * (mla.qk_nope_head_dim + mla.qk_rope_head_dim), heads * mla.v_head_dim
    latent = mla.kv_lora_rank + mla.qk_rope_head_dim
    queries = mla.q_lora_rank * (hidden + qk_width) if mla.q_lora_rank else hidden * qk_width
    expand = mla.kv_lora_rank * (heads * mla.qk_nope_head_dim + v_width)
    matrices = queries + hidden * latent + expand + v_width * hidden
    vectors = mla.q_lora_rank + mla.kv_lora_rank + model.qkv_bias * (mla.q_lora_rank + latent)
    return Attention(matrices, vectors, qk_width, v_width, qk_width + v_width)


def _low_rank(model: Model, ranks: LowRankAttention) -> Attention:
    width, kv_width = model.heads * model.head_dim, model.kv_heads * model.head_dim
    queries = ranks.q_rank * (model.hidden + width)
    output = ranks.out_rank * (width + ranks.out_groups * model.hidden)
    matrices = queries + model.hidden * kv_width + output
    return Attention(matrices, ranks.q_rank + model.head_dim, width, width, kv_width)


def equivalent_window(linear: LinearAttention) -> int:
    """The window at which softmax attention, 2·(key + value) FLOPs a pair, costs what the delta rule does."""
    key, value = linear.key_dim, linear.value_dim
    with_state = 6 * key * value  # two reads and an update
    within_chunk = CHUNK * (6 * key + 4 * value)  # three products over keys, two over values
    return round((with_state + within_chunk) / (2 * (key + value)))


def _linear(model: Model, linear: LinearAttention) -> Attention:
    hidden, heads = model.hidden, linear.value_heads
    k_width, v_width = linear.key_heads * linear.key_dim, heads * linear.value_dim
    qk_width, qkv_width = heads * linear.key_dim, 2 * k_width + v_width
    gate = linear.gate_rank * (hidden + v_width) if linear.gate_rank else hidden * v_width
    decay = linear.decay_rank * (hidden + qk_width) if linear.decay_rank else hidden * heads
    write_strength = hidden * heads
    matrices = hidden * (qkv_width + v_width) + gate + decay + write_strength
    decay_vectors = heads + (qk_width if linear.decay_rank else heads)
    vectors = linear.conv_kernel * qkv_width + decay_vectors + linear.value_dim
    return Attention(matrices, vectors, qk_width, v_width, k_width + v_width, equivalent_window(linear))


def _compressor(hidden: int, head_dim: int, kind: str) -> tuple[int, int]:
    """Matrices and vectors. The lighter compression pools overlapping groups, so it is twice as wide."""
    width = head_dim * (2 if kind == COMPRESSED else 1)
    return 2 * hidden * width, POOLED[kind] * width + head_dim


def _indexer(model: Model, sparse: SparseAttention, kind: str) -> tuple[int, int]:
    """Matrices and vectors. Where queries have a latent, the indexer reads it and weighs its heads."""
    hidden, head_dim = model.hidden, sparse.index_head_dim
    rank = model.low_rank.q_rank if model.low_rank else model.mla.q_lora_rank if model.mla else 0
    queries = sparse.index_heads * (rank * head_dim + hidden if rank else hidden * head_dim)
    keys, vectors = (
        _compressor(hidden, head_dim, kind) if kind in POOLED else (hidden * head_dim, 2 * head_dim)
    )
    return queries + keys, vectors


def _softmax(model: Model, sliding: bool) -> Attention:
    if model.mla:
        core = _latent(model, model.mla)
    elif model.low_rank:
        core = _low_rank(model, model.low_rank)
    else:
        core = _grouped_query(model, (sliding and model.sliding_kv_heads) or model.kv_heads)
    gate = model.attention_gate * model.hidden * core.v_width
    gate_bias = core.v_width if model.attention_gate and model.qkv_bias else 0
    vectors = gate_bias + model.out_bias * model.hidden + model.attention_sinks * model.heads
    return replace(core.plus(gate, vectors), window=model.sliding_window if sliding else 0)


def attention_of(model: Model, kind: str, sliding: bool) -> Attention:
    """`kind` is a letter of the attention pattern."""
    if kind == LINEAR and model.linear:
        return _linear(model, model.linear)
    attention = _softmax(model, sliding)
    beyond_window = 0
    if kind in POOLED:
        attention = attention.plus(*_compressor(model.hidden, model.head_dim, kind))
        beyond_window = PRICED_SEQUENCE // (2 * POOLED[kind])
    if model.sparse and kind in (INDEXED, REUSED, COMPRESSED):
        beyond_window = model.sparse.selected
        if kind != REUSED:
            attention = attention.plus(*_indexer(model, model.sparse, kind))
    return replace(attention, window=attention.window + beyond_window)
