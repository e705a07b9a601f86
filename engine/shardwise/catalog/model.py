"""The architecture of a decoder Transformer. Field names are the keys of a job's `model` shape."""

from dataclasses import dataclass, field, replace

from shardwise.catalog.source import Source

# The letters of `Model.attention_pattern`.
ORDINARY, LINEAR, INDEXED, REUSED, COMPRESSED, HEAVILY_COMPRESSED = "A", "L", "I", "R", "C", "H"


@dataclass(frozen=True, kw_only=True)
class LatentAttention:
    """Multi-head latent attention. A `q_lora_rank` of 0 projects queries directly."""

    q_lora_rank: int
    kv_lora_rank: int
    qk_nope_head_dim: int
    qk_rope_head_dim: int
    v_head_dim: int


@dataclass(frozen=True, kw_only=True)
class LinearAttention:
    """A gated delta rule, as in Qwen3-Next and Kimi Linear. A rank of 0 means no low-rank step."""

    key_heads: int
    value_heads: int
    key_dim: int
    value_dim: int
    conv_kernel: int = 4
    decay_rank: int = 0  # with a rank, each channel has its own decay; without, each head
    gate_rank: int = 0


@dataclass(frozen=True, kw_only=True)
class SparseAttention:
    """A small indexer scores the context, and a token attends to the best `selected` entries."""

    selected: int
    index_heads: int
    index_head_dim: int


@dataclass(frozen=True, kw_only=True)
class LowRankAttention:
    """DeepSeek-V4's projections: low-rank queries, keys that are also the values, grouped low-rank output."""

    q_rank: int
    out_rank: int
    out_groups: int


@dataclass(frozen=True, kw_only=True)
class Model:
    """A language model's shape. `experts` and `top_k` count routed experts only; a dense model has none."""

    name: str
    layers: int
    hidden: int
    ffn: int  # the width of a dense layer's MLP
    heads: int
    kv_heads: int
    head_dim: int
    vocab: int
    gated: bool = True
    tied_embeddings: bool = False

    experts: int = 0
    top_k: int = 0
    shared_experts: int = 0
    expert_ffn: int = 0
    shared_ffn: int = 0  # the width of a shared expert, where it is not `expert_ffn`
    shared_gate: bool = False
    expert_latent: int = 0  # the width that routed experts work on, where it is not `hidden`
    dense_layers: int = 0  # layers of an MoE model that keep a dense MLP
    interleaved: bool = False  # the dense layers are spread evenly, not first

    sliding_window: int = 0
    sliding_layers: int = 0
    sliding_kv_heads: int = 0  # where sliding layers differ from `kv_heads`
    attention_pattern: str = ""  # a letter a layer, repeated as far as needed
    mla: LatentAttention | None = None
    linear: LinearAttention | None = None
    sparse: SparseAttention | None = None
    low_rank: LowRankAttention | None = None
    attention_gate: bool = False
    attention_sinks: bool = False
    extra_width: int = 0  # outputs of any further projections of `hidden` in each layer

    qk_norm: str = ""  # "head": one weight vector for all heads; "full": one for each
    layer_norms: int = 2
    outer_norms: int = 1
    norm_bias: bool = False
    qkv_bias: bool = False
    out_bias: bool = False
    mlp_bias: bool = False
    router_bias: bool = False
    head_bias: bool = False
    positions: int = 0  # rows of a learned position table
    embedding_width: int = 0  # where the token tables are not `hidden` wide

    source: Source | None = field(default=None, compare=False, repr=False)
    published_params: float | None = field(default=None, compare=False, repr=False)
    warnings: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def is_moe(self) -> bool:
        return self.experts > 0


def settled(model: Model) -> Model:
    """The model with its counts made to agree again after `dataclasses.replace` changed some of them."""
    sliding_layers = min(model.sliding_layers, model.layers) if model.sliding_window else 0
    if not model.is_moe:
        return replace(model, sliding_layers=sliding_layers, top_k=0, shared_experts=0, dense_layers=0)
    return replace(
        model,
        sliding_layers=sliding_layers,
        top_k=max(1, min(model.top_k, model.experts)),
        expert_ffn=model.expert_ffn or model.ffn,
        dense_layers=min(model.dense_layers, model.layers),
    )
