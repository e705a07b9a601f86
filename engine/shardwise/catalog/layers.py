"""A model unrolled into its layers: what each holds, and how wide its attention is."""

from dataclasses import dataclass
from functools import lru_cache

from shardwise.catalog.attention import attention_of
from shardwise.catalog.model import LINEAR, ORDINARY, Model, settled


@dataclass(frozen=True, kw_only=True)
class Layer:
    """Parameter counts and per-token widths of one layer."""

    attention_params: int  # projection matrices
    mlp_params: int  # matrices that every token uses: a dense MLP, or shared experts and latent projections
    router_params: int
    expert_params: int  # one routed expert, with its biases if it has any
    experts: int  # 0 in a dense layer
    top_k: int
    vector_params: int  # norms and biases: held whole, and no matmul
    qk_width: int  # over all query heads
    v_width: int  # over all query heads
    kv_width: int  # keys and values together, over the KV heads
    window: int  # the most tokens that a token attends to, or as many as cost the same; 0 for all
    scattered: bool  # those tokens may lie anywhere in the sequence, as in sparse or compressed attention

    @property
    def total_params(self) -> int:
        return self.active_params + (self.experts - self.top_k) * self.expert_params

    @property
    def active_params(self) -> int:
        always = self.attention_params + self.mlp_params + self.router_params + self.vector_params
        return always + self.top_k * self.expert_params


def _mlp(model: Model, width: int, ffn: int) -> tuple[int, int]:
    """The matrices and the biases of an MLP from `width` to `ffn` and back."""
    inputs = 2 if model.gated else 1
    return (inputs + 1) * width * ffn, inputs * ffn + width if model.mlp_bias and ffn else 0


def _layer(model: Model, moe: bool, kind: str, sliding: bool) -> Layer:
    hidden = model.hidden
    attention = attention_of(model, kind, sliding)
    if moe:
        matrices, biases = _mlp(model, hidden, model.shared_experts * (model.shared_ffn or model.expert_ffn))
        matrices += hidden * (2 * model.expert_latent + (model.shared_gate and model.shared_experts > 0))
        biases += model.router_bias * model.experts
    else:
        matrices, biases = _mlp(model, hidden, model.ffn)
    norms = model.layer_norms * hidden * (1 + model.norm_bias)
    return Layer(
        attention_params=attention.matrices + hidden * model.extra_width,
        mlp_params=matrices,
        router_params=hidden * model.experts if moe else 0,
        expert_params=sum(_mlp(model, model.expert_latent or hidden, model.expert_ffn)) if moe else 0,
        experts=model.experts if moe else 0,
        top_k=model.top_k if moe else 0,
        vector_params=norms + attention.vectors + biases,
        qk_width=attention.qk_width,
        v_width=attention.v_width,
        kv_width=attention.kv_width,
        window=attention.window,
        scattered=kind not in (ORDINARY, LINEAR),
    )


def _spread(count: int, layers: int) -> list[bool]:
    """`count` of the layers, evenly spaced, each at the end of its stretch."""
    return [(i + 1) * count // layers > i * count // layers for i in range(layers)]


def attention_kinds(model: Model) -> str:
    """The attention pattern written out, a letter for each layer."""
    pattern = model.attention_pattern or ORDINARY
    return (pattern * (model.layers // len(pattern) + 1))[: model.layers]


@lru_cache(maxsize=32)
def layer_stack(model: Model) -> tuple[Layer, ...]:
    """The layers in order, with sliding ones spread evenly. Equal layers are one object."""
    model = settled(model)
    count = model.layers
    moe_layers = count - model.dense_layers if model.is_moe else 0
    moe = _spread(moe_layers, count) if model.interleaved else [i >= count - moe_layers for i in range(count)]
    sliding = [not full for full in _spread(count - model.sliding_layers, count)]
    kinds = list(zip(moe, attention_kinds(model), sliding, strict=True))
    built = {kind: _layer(model, *kind) for kind in set(kinds)}
    return tuple(built[kind] for kind in kinds)
