"""The tensors of each kind of attention, by the catalog's names for its operators."""

from shardwise.catalog.blocks.compressor import POOLED
from shardwise.catalog.blocks.linear_attention import CHUNK
from shardwise.catalog.blocks.operator import LayerKind
from shardwise.catalog.model import COMPRESSED, LINEAR, Model
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.torchtitan.execution.tensors import (
    NORM_SAVED,
    NORM_SCRATCH,
    Split,
    Tensors,
    matmul,
    norm,
    rope_bytes,
)
from shardwise.frameworks.torchtitan.model.families import uses_ulysses

_INDEX = 4  # bytes
# What the delta rule's backward kernels work in, in bytes for each channel of the values: the states of each
# chunk and their gradients, five factors in bf16, and gradients in fp32 (attn_gym's chunk_kda_bwd.py).
_DELTA_RULE_SCRATCH = 36


def _core(model: Model, split: Split, queries: float, keys: float, output: float) -> Tensors:
    """`keys` counts the elements of keys and values that the kernel reads, for each local token."""
    log_sum_exp = FP32 * model.heads / split.tp
    kept, scratch = BF16 * output + log_sum_exp, BF16 * (queries + keys + output)
    saved = kept + BF16 * (queries + keys) + rope_bytes(model)
    if uses_ulysses(model, split.tp, split.cp):
        # What the all-to-alls bring lies inside the region, and the output is there in both layouts.
        saved, kept = saved + BF16 * output, kept + BF16 * (queries + keys + output)
    elif split.cp > 1:  # so does what is gathered: the keys and values, or their latent
        kept += BF16 * (split.cp * (mla.kv_lora_rank + mla.qk_rope_head_dim) if (mla := model.mla) else keys)
    if model.attention_sinks:
        saved, kept = (each + BF16 * output + log_sum_exp for each in (saved, kept))
    return Tensors(saved, kept, scratch)


def _output(model: Model, split: Split, width: float) -> dict[str, Tensors]:
    """Without a gate, the projection reads the tensor that the core has saved."""
    gated = model.attention_gate
    return {
        "gate_proj": matmul(model.hidden, width, saves=False),
        "attn_gate": Tensors(BF16 * width, 0, 3 * BF16 * width),
        "out_proj": matmul(width, model.hidden, saves=gated, keeps=model.hidden * split.residual),
    }


def _grouped_query_attention(model: Model, split: Split) -> dict[str, Tensors]:
    queries, keys = (heads * model.head_dim / split.tp for heads in (model.heads, model.kv_heads))
    seen = 1 if uses_ulysses(model, split.tp, split.cp) else split.cp
    return {
        "q_proj": matmul(model.hidden, queries),
        "kv_proj": matmul(model.hidden, 2 * keys, saves=False),
        "q_norm": norm(queries),
        "k_norm": norm(keys),
        "core_attn": _core(model, split, queries, 2 * keys * seen, queries),
        **_output(model, split, queries),
    }


def _latent_attention(model: Model, split: Split) -> dict[str, Tensors]:
    """Every TP rank makes the latents of all tokens. Without Ulysses every CP rank also expands them all."""
    assert model.mla
    mla, hidden, heads = model.mla, model.hidden, model.heads / split.tp
    queries, output = heads * (mla.qk_nope_head_dim + mla.qk_rope_head_dim), heads * mla.v_head_dim
    seen = 1 if uses_ulysses(model, split.tp, split.cp) else split.cp
    expanded = seen * heads * (mla.qk_nope_head_dim + mla.v_head_dim)
    core = _core(model, split, queries, expanded, output)
    keys = BF16 * seen * queries  # put together from the expansion and the shared rotary key
    return {
        "q_down": matmul(hidden, mla.q_lora_rank),
        "q_down_norm": norm(mla.q_lora_rank),
        "q_proj": matmul(mla.q_lora_rank or hidden, queries),
        "kv_down": matmul(hidden, mla.kv_lora_rank + mla.qk_rope_head_dim, saves=False),
        "kv_down_norm": norm(mla.kv_lora_rank),
        "kv_proj": matmul(seen * mla.kv_lora_rank, expanded),
        "core_attn": core._replace(saved=core.saved + keys, scratch=core.scratch + keys),
        **_output(model, split, output),
    }


def _delta_rule(model: Model, split: Split) -> dict[str, Tensors]:
    """One region holds the convolution and the core (models/common/attention/gdn.py and kda.py)."""
    assert model.linear
    linear, hidden = model.linear, model.hidden
    keys, heads = linear.key_heads * linear.key_dim / split.tp, linear.value_heads / split.tp
    values = heads * linear.value_dim
    convolved, within_chunk = BF16 * (2 * keys + values), BF16 * CHUNK * heads
    # The gated norm saves three tensors in fp32, and SiLU one more than a sigmoid does.
    if model.mla:  # the convolution's input and output, a decay for each channel, and its running sum
        decays, gate = values, 4 * FP32 * values
        saved = 2 * convolved + 2 * within_chunk + FP32 * decays
    else:  # on a single document, PyTorch's own convolution also saves a padded copy
        decays, gate = heads, 5 * FP32 * values
        saved = 3 * convolved + within_chunk + 3 * FP32 * decays
    saved += 2 * BF16 * keys

    def feeding(outputs: float, *, saves: bool = False) -> Tensors:
        return matmul(hidden, outputs, saves=saves, keeps=0)._replace(for_core=BF16 * outputs)

    return {
        "q_proj": feeding(keys, saves=True),
        "kv_proj": feeding(keys + values),
        "gate_proj": matmul(hidden, values, saves=False),
        "decay_proj": matmul(hidden, decays, saves=False),
        "write_proj": feeding(heads),
        "core_attn": Tensors(saved + BF16 * decays, saved + BF16 * values, _DELTA_RULE_SCRATCH * values),
        "attn_gate": Tensors(gate, 0, NORM_SCRATCH * values),
        "out_proj": matmul(values, hidden, keeps=hidden * split.residual),
    }


def _pooling(model: Model, head_dim: int, letter: str) -> Tensors:
    """It saves the values, the softmax of their scores, and one copy of each that is grouped by entry."""
    width = head_dim * (2 if letter == COMPRESSED else 1)
    return matmul(model.hidden, 2 * width, saves=False)._replace(saved=2 * BF16 * width)


def _indexer(model: Model) -> dict[str, Tensors]:
    """Its loss needs the keys that each token selected, and each head's scores of them. TP splits neither."""
    assert model.sparse and model.low_rank
    selected, heads, head_dim = model.sparse.selected, model.sparse.index_heads, model.sparse.index_head_dim
    chosen, scores = BF16 * selected * head_dim, BF16 * selected * heads
    small = selected * (3 * _INDEX + 6 * FP32)
    return {
        "index_queries": matmul(model.low_rank.q_rank, heads * head_dim, saves=False),
        "index_keys": _pooling(model, head_dim, COMPRESSED),
        "index_scan": Tensors(BF16 * heads * head_dim + chosen + scores + small, 0, chosen + scores),
    }


def _compressed_attention(model: Model, kind: LayerKind, split: Split) -> dict[str, Tensors]:
    """DeepSeek-V4's. Its core and its grouped projection lie outside every region."""
    assert model.low_rank
    ranks, hidden, head_dim = model.low_rank, model.hidden, model.head_dim
    queries, latent = model.heads * head_dim / split.tp, ranks.out_groups * ranks.out_rank / split.tp
    tensors = {
        "q_down": matmul(hidden, ranks.q_rank),
        "q_down_norm": norm(ranks.q_rank),
        # Each head's norm saves the projection's output.
        "q_proj": matmul(ranks.q_rank, queries)._replace(
            saved=BF16 * (ranks.q_rank + queries), scratch=4 * BF16 * queries
        ),
        "kv_proj": matmul(hidden, head_dim, saves=False)._replace(saved=(NORM_SAVED + BF16) * head_dim),
        "core_attn": Tensors(2 * BF16 * queries, 0, 3 * BF16 * queries),
        "out_down": Tensors(BF16 * queries, 0, 2 * BF16 * queries, BF16 * latent),
        "out_proj": matmul(latent, hidden, keeps=hidden * split.residual),
    }
    if kind.attention in POOLED:
        tensors["compressor"] = _pooling(model, head_dim, kind.attention)
    if kind.attention == COMPRESSED:  # the indexer's loss rides on the core's output, in a region of its own
        tensors["core_attn"] = tensors["core_attn"]._replace(always_kept=BF16 * queries)
        tensors |= _indexer(model)
    return tensors


def attention_tensors(model: Model, kind: LayerKind, split: Split) -> dict[str, Tensors]:
    if kind.attention == LINEAR:
        return _delta_rule(model, split)
    if model.low_rank:
        return _compressed_attention(model, kind, split)
    return _latent_attention(model, split) if model.mla else _grouped_query_attention(model, split)
