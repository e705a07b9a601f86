"""DeepSeek's sparse attention and V4's compressed attention, in experimental_attention_variant/."""

from collections.abc import Iterator

from shardwise.catalog.blocks.compressor import POOLED
from shardwise.catalog.layers import attention_kinds
from shardwise.catalog.model import INDEXED, ORDINARY, REUSED, Model
from shardwise.frameworks.megatron.settings import LOW_RANK_ATTENTION, SPARSE_ATTENTION, V4_MODEL, flags

DSA, DSV4 = "dsa", "dsv4_hybrid"
# Without a loss of its own the indexer is frozen, as it was drawn. No config states the coefficient.
INDEXER_LOSS = 0.01


def variant(model: Model) -> str:
    return DSV4 if model.low_rank else DSA if model.sparse else ""


def index_pattern(layers: int, offset: int, period: int) -> str:
    """Which layers reuse an earlier one's choice of tokens, as `is_dsa_skip_topk_layer` in dsa.py has it."""
    numbers = range(1, layers + 1)
    return "".join(REUSED if max(n - max(offset, 1), 0) % period else INDEXED for n in numbers)


def _sharing(model: Model) -> tuple[int, int] | None:
    """The offset and the period that give the model's pattern, if any do."""
    letters = attention_kinds(model)
    offset = letters.find(REUSED)
    period = (letters + INDEXED).index(INDEXED, offset) - offset + 1 if offset > 0 else 1
    return (max(offset, 0), period) if letters == index_pattern(model.layers, offset, period) else None


def missing(model: Model) -> Iterator[str]:
    """What the model has and Megatron-LM does not."""
    if variant(model) == DSA:
        if not (model.mla and model.mla.q_lora_rank):
            yield "indexer of several heads but over latent attention with low-rank queries"
        if not _sharing(model):
            yield "sparse attention but in every layer, with indexers at even steps"
        if model.sliding_layers or model.mlp_bias or model.attention_sinks:
            yield "sparse attention with windows, sinks or biases"
    if variant(model) == DSV4:
        is_v4 = model.kv_heads == 1 and model.attention_sinks and model.sliding_layers == model.layers
        if not is_v4 or not set(attention_kinds(model)) <= {ORDINARY, *POOLED}:
            yield "low-rank attention but DeepSeek-V4's, with one KV head, sinks and a window in every layer"
        if model.qkv_bias or model.attention_gate:
            yield "low-rank attention with a gate or biases"


def _indexer(model: Model) -> Iterator[str]:
    # The other backends lack V4's attention, or hold a score for every pair of tokens.
    yield "--dsa-kernel-backend cudnn"
    if model.sparse:
        yield from flags(SPARSE_ATTENTION, model.sparse, "index_heads", "index_head_dim", "selected")
        yield from (f"--dsa-indexer-loss-coeff {INDEXER_LOSS}", "--dsa-indexer-use-sparse-loss")


def dsa_flags(model: Model) -> Iterator[str]:
    yield f"--experimental-attention-variant {DSA}"
    yield from _indexer(model)
    offset, period = _sharing(model) or (0, 1)
    if period > 1:
        yield from (f"--dsa-indexer-topk-freq {period}", f"--dsa-indexer-skip-topk-offset {offset}")


def dsv4_flags(model: Model) -> Iterator[str]:
    """`model` has its rotary settings, which say how much of a head they turn."""
    assert model.low_rank and model.rope
    yield from ("--multi-latent-attention", f"--experimental-attention-variant {DSV4}")
    yield from flags(LOW_RANK_ATTENTION, model.low_rank, "q_rank")
    yield from flags(V4_MODEL, model, "head_dim")
    yield f"--qk-pos-emb-head-dim {int(model.rope.share * model.head_dim)}"
    yield from flags(LOW_RANK_ATTENTION, model.low_rank, "out_groups", "out_rank")
    yield from flags(V4_MODEL, model, "sliding_window")
    yield from _indexer(model)
