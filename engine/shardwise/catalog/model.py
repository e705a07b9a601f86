"""The architecture of a decoder Transformer. Field names are the keys of a job's `model` shape.

The comments on the fields, and on those of their parts, are their meanings in docs/reference.md.
"""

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

    name: str  # a label, which is cut to 80 characters
    hub_id: str = ""  # the repository on the Hugging Face Hub from which it is loaded
    layers: int  # the number of layers, up to 4,096
    hidden: int  # the model's width
    ffn: int  # the width of a dense layer's MLP
    heads: int  # the query heads
    kv_heads: int  # the key-value heads, which must divide `heads`
    head_dim: int  # the width of one head
    vocab: int  # the size of the vocabulary
    gated: bool = True  # an MLP has three matrices, as with SwiGLU, and not two
    tied_embeddings: bool = False  # the embedding and the output head share one matrix
    mlp_pattern: str = ""  # a letter a layer, repeated: `F` has an MLP or experts, and `N` has neither
    loops: int = 1  # times that a token goes through all the layers

    experts: int = 0  # the routed experts
    top_k: int = 0  # the routed experts that a token visits
    shared_experts: int = 0  # the experts that every token visits
    expert_ffn: int = 0  # the width of one expert
    shared_ffn: int = 0  # the width of a shared expert, where it is not `expert_ffn`
    shared_gate: bool = False  # the shared experts' output has a gate
    expert_latent: int = 0  # the width that routed experts work on, where it is not `hidden`
    dense_layers: int = 0  # layers of an MoE model that keep a dense MLP; only `F` layers count
    interleaved: bool = False  # the dense layers are spread evenly, not first
    zero_experts: int = 0  # further choices of the router, which do no work; `top_k` leaves them out

    sliding_window: int = 0  # the tokens in a sliding window of attention
    sliding_layers: int = 0  # the layers that have it, spread evenly over those of softmax attention
    sliding_kv_heads: int = 0  # where sliding layers differ from `kv_heads`
    sliding_heads: int = 0  # where sliding layers differ from `heads`
    sliding_head_dim: int = 0  # where sliding layers differ from `head_dim`
    sliding_sinks: bool = False  # only sliding layers have sink logits
    chunked: bool = False  # the window does not slide: a token sees only the earlier ones of its chunk
    value_dim: int = 0  # where values are not `head_dim` wide
    keys_are_values: bool = False  # the layers without a window have no value projection
    shared_kv_layers: int = 0  # the last layers, which read an earlier layer's keys and values
    shared_kv_ffn: int = 0  # the width of their MLP, where it is not `ffn`
    attention_pattern: str = ""  # a letter a layer, repeated as far as needed
    mla: LatentAttention | None = None  # latent attention; a `q_lora_rank` of 0 projects queries directly
    linear: LinearAttention | None = None  # a gated delta rule, as in Qwen3-Next and Kimi Linear
    sparse: SparseAttention | None = None  # an indexer, and attention to the entries that it selects
    low_rank: LowRankAttention | None = None  # DeepSeek-V4's projections
    mamba: Mamba | None = None  # Mamba-2, or with a `step_rank` the first Mamba
    gated_linear: GatedLinearAttention | None = None  # linear attention with a fixed decay and a gate
    short_conv: int = 0  # the taps of a convolution that stands in attention's place
    attention_gate: bool = False  # attention's output has a gate
    head_gate: bool = False  # one gate a head, not one a channel
    attention_sinks: bool = False  # each head has a sink logit
    extra_width: int = 0  # outputs of any further projections of `hidden` in each layer

    qk_norm: str = ""  # "head": one weight vector for all heads; "full": one for each
    layer_norms: int = 2  # the norms in each layer
    outer_norms: int = 1  # the norms outside the layers
    norm_bias: bool = False  # the norms have biases
    qkv_bias: bool = False  # the projections of queries, keys and values have biases
    out_bias: bool = False  # attention's output projection has a bias
    mlp_bias: bool = False  # the MLPs have biases
    router_bias: bool = False  # the router has a bias
    head_bias: bool = False  # the output head has a bias
    positions: int = 0  # rows of a learned position table
    embedding_width: int = 0  # where the token tables are not `hidden` wide
    layer_embedding: LayerEmbedding | None = None  # a further token table for each layer
    ngram_rows: int = 0  # of hashed tables of runs of tokens, which together are `hidden` wide
    residual_streams: int = 1  # that hyper-connections keep; their mixing weights are in `extra_width`
    attention_residuals: int = 0  # the layers in a block, where a layer attends over earlier blocks' outputs
    tower_params: int = 0  # of vision and audio towers, which only a framework that loads them holds

    # An empty `position_embedding`, `rope`, `norm`, `activation`, `scales` or `router` is not known.
    position_embedding: str = ""  # how positions are told apart; it follows from `rope` or `positions`
    rope: Rope | None = None  # the rotary embeddings, whose scaling's keys are those of transformers
    sliding_rope: Rope | None = None  # where layers that see only their window differ from `rope`
    rope_pattern: str = ""  # a letter a layer, repeated: `R` has rotary embeddings, and `N` has none
    norm: Norm | None = None  # the norms' epsilon and kind
    activation: Activation | None = None  # the MLP's function
    scales: Scales | None = None  # fixed multipliers and soft caps; an empty table says that it has none
    router: Router | None = None  # how tokens choose experts, and how that is balanced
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
