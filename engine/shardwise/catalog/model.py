"""The architecture of a decoder Transformer. Field names are the keys of a job's `model` shape."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from shardwise.catalog.citation import Citation
from shardwise.catalog.hyperparameters import Activation, Norm, Rope, Router, Scales
from shardwise.catalog.parts import (
    GatedLinearAttention,
    LatentAttention,
    LayerEmbedding,
    LinearAttention,
    LowRankAttention,
    Mamba,
    SparseAttention,
)


class MixerKind(NamedTuple):
    title: str
    key: str = ""  # the field of `Model` that a shape with such layers must give


# The letters of `Model.attention_pattern`.
ORDINARY, LINEAR, INDEXED, REUSED, COMPRESSED, HEAVILY_COMPRESSED = "A", "L", "I", "R", "C", "H"
MAMBA, PARALLEL, GATED_LINEAR, CONVOLUTION = "M", "P", "G", "V"
ABSENT, FEED_FORWARD = "N", "F"  # `Model.mlp_pattern` has these two, and either pattern may have the first
MIXER_KINDS = {
    ORDINARY: MixerKind("full"),
    LINEAR: MixerKind("linear", "linear"),
    INDEXED: MixerKind("sparse", "sparse"),
    REUSED: MixerKind("sparse", "sparse"),
    COMPRESSED: MixerKind("compressed and sparse", "sparse"),
    HEAVILY_COMPRESSED: MixerKind("heavily compressed"),
    MAMBA: MixerKind("Mamba", "mamba"),
    PARALLEL: MixerKind("attention beside Mamba", "mamba"),
    GATED_LINEAR: MixerKind("gated linear", "gated_linear"),
    CONVOLUTION: MixerKind("a short convolution", "short_conv"),
    ABSENT: MixerKind("none"),
}
SOFTMAX = (ORDINARY, INDEXED, REUSED, COMPRESSED, HEAVILY_COMPRESSED, PARALLEL)
ROTATED = "R"  # `Model.rope_pattern` has this and ABSENT
HUB_ID = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,95}/[A-Za-z0-9_][A-Za-z0-9_.-]{0,95}"
# The fields that change what a model computes, but neither its size nor its cost.
HYPERPARAMETERS = (
    "position_embedding", "rope", "sliding_rope", "rope_pattern", "norm", "activation", "scales", "router",
    "extras",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Model:
    """A language model's shape. `experts` and `top_k` count routed experts only; a dense model has none."""

    name: str
    hub_id: str = ""  # the repository on the Hugging Face Hub from which it is loaded
    layers: int
    hidden: int
    ffn: int  # the width of a dense layer's MLP
    heads: int
    kv_heads: int
    head_dim: int
    vocab: int
    gated: bool = True
    tied_embeddings: bool = False
    mlp_pattern: str = ""  # a letter a layer, repeated as far as needed
    loops: int = 1  # times that a token goes through all the layers

    experts: int = 0
    top_k: int = 0
    shared_experts: int = 0
    expert_ffn: int = 0
    shared_ffn: int = 0  # the width of a shared expert, where it is not `expert_ffn`
    shared_gate: bool = False
    expert_latent: int = 0  # the width that routed experts work on, where it is not `hidden`
    dense_layers: int = 0  # layers of an MoE model that keep a dense MLP
    interleaved: bool = False  # the dense layers are spread evenly, not first
    zero_experts: int = 0  # further choices of the router, which do no work; `top_k` leaves them out

    sliding_window: int = 0
    sliding_layers: int = 0
    sliding_kv_heads: int = 0  # where sliding layers differ from `kv_heads`
    sliding_heads: int = 0
    sliding_head_dim: int = 0
    sliding_sinks: bool = False
    chunked: bool = False  # the window does not slide: a token sees only the earlier ones of its chunk
    value_dim: int = 0  # where values are not `head_dim` wide
    keys_are_values: bool = False  # in the layers without a window
    shared_kv_layers: int = 0  # the last layers, which read an earlier layer's keys and values
    shared_kv_ffn: int = 0  # the width of their MLP, where it is not `ffn`
    attention_pattern: str = ""  # a letter a layer, repeated as far as needed
    mla: LatentAttention | None = None
    linear: LinearAttention | None = None
    sparse: SparseAttention | None = None
    low_rank: LowRankAttention | None = None
    mamba: Mamba | None = None
    gated_linear: GatedLinearAttention | None = None
    short_conv: int = 0  # the taps of a convolution that stands in attention's place
    attention_gate: bool = False
    head_gate: bool = False  # one gate a head, not one a channel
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
    layer_embedding: LayerEmbedding | None = None
    ngram_rows: int = 0  # of hashed tables of runs of tokens, which together are `hidden` wide
    residual_streams: int = 1  # that hyper-connections keep
    attention_residuals: int = 0  # the layers in a block, where a layer attends over earlier blocks' outputs
    tower_params: int = 0  # of vision and audio towers, which only a framework that loads them holds

    # An empty `position_embedding`, `rope`, `norm`, `activation`, `scales` or `router` is not known.
    position_embedding: str = ""
    rope: Rope | None = None
    sliding_rope: Rope | None = None  # where layers that see only their window differ from `rope`
    rope_pattern: str = ""  # a letter a layer, repeated as far as needed, where some layers do not rotate
    norm: Norm | None = None
    activation: Activation | None = None
    scales: Scales | None = None
    router: Router | None = None
    extras: tuple[str, ...] = ()  # what else it computes that no key describes, and so no export writes

    source: Citation | None = field(default=None, compare=False, repr=False)
    published_params: float | None = field(default=None, compare=False, repr=False)
    warnings: tuple[str, ...] = field(default=(), compare=False, repr=False)
    # Keys of its config that may shape the model, and were not read.
    not_understood: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def is_moe(self) -> bool:
        return self.experts > 0

    @property
    def routed_width(self) -> int:
        """The width of a token on its way to an expert."""
        return self.expert_latent or self.hidden

    @property
    def shared_width(self) -> int:
        """The width of all of a layer's shared experts together."""
        return self.shared_experts * (self.shared_ffn or self.expert_ffn)


def settled(model: Model) -> Model:
    """The model with its counts made to agree again after `dataclasses.replace` changed some of them."""
    sliding_layers = min(model.sliding_layers, model.layers) if model.sliding_window else 0
    model = replace(
        model, sliding_layers=sliding_layers, shared_kv_layers=min(model.shared_kv_layers, model.layers)
    )
    if not model.is_moe:
        return replace(model, top_k=0, shared_experts=0, dense_layers=0, zero_experts=0, router=None)
    if model.router and model.experts % model.router.groups:
        model = replace(model, router=replace(model.router, groups=1, top_groups=1))
    return replace(
        model,
        top_k=max(1, min(model.top_k, model.experts)),
        expert_ffn=model.expert_ffn or model.ffn,
        dense_layers=min(model.dense_layers, model.layers),
    )
