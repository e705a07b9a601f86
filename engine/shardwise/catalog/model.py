"""The architecture of a decoder Transformer. Field names are the keys of a job's `model` shape."""

from dataclasses import dataclass, field

from shardwise.catalog.source import Source


@dataclass(frozen=True, kw_only=True)
class LatentAttention:
    """Multi-head latent attention. A `q_lora_rank` of 0 projects queries directly."""

    q_lora_rank: int
    kv_lora_rank: int
    qk_nope_head_dim: int
    qk_rope_head_dim: int
    v_head_dim: int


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
    expert_latent: int = 0  # the width that routed experts work on, where it is not `hidden`
    dense_layers: int = 0  # layers of an MoE model that keep a dense MLP
    sliding_window: int = 0
    sliding_layers: int = 0
    mla: LatentAttention | None = None
    source: Source | None = field(default=None, compare=False, repr=False)
    published_params: float | None = field(default=None, compare=False, repr=False)
    warnings: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def is_moe(self) -> bool:
        return self.experts > 0
