"""A model unrolled into its layers: what each holds, and how wide its attention is."""

from dataclasses import dataclass
from functools import lru_cache

from shardwise.catalog.model import Model


@dataclass(frozen=True, kw_only=True)
class Layer:
    """Parameter counts and per-token widths of one layer."""

    attention_params: int  # projection matrices
    mlp_params: int  # matrices that every token uses: a dense MLP, or shared experts and latent projections
    router_params: int
    expert_params: int  # the matrices of one routed expert
    experts: int  # 0 in a dense layer
    top_k: int
    vector_params: int  # norms and biases: held whole, and no matmul
    qk_width: int  # over all query heads
    v_width: int  # over all query heads
    kv_width: int  # keys and values together, over the KV heads
    window: int  # the most tokens that a token attends to; 0 for the whole sequence

    @property
    def total_params(self) -> int:
        return self.active_params + (self.experts - self.top_k) * self.expert_params

    @property
    def active_params(self) -> int:
        always = self.attention_params + self.mlp_params + self.router_params + self.vector_params
        return always + self.top_k * self.expert_params


def _layer(model: Model, moe: bool, sliding: bool) -> Layer:
    hidden, heads, mla = model.hidden, model.heads, model.mla
    matrices = 3 if model.gated else 2
    vectors = 2 * hidden
    if mla:
        qk_width, v_width = heads * (mla.qk_nope_head_dim + mla.qk_rope_head_dim), heads * mla.v_head_dim
        kv_width = qk_width + v_width
        queries = mla.q_lora_rank * (hidden + qk_width) if mla.q_lora_rank else hidden * qk_width
        compress = hidden * (mla.kv_lora_rank + mla.qk_rope_head_dim)
        expand = mla.kv_lora_rank * (heads * mla.qk_nope_head_dim + v_width)
        attention = queries + compress + expand + v_width * hidden
        vectors += mla.q_lora_rank + mla.kv_lora_rank
    else:
        qk_width = v_width = heads * model.head_dim
        kv_width = 2 * model.kv_heads * model.head_dim
        attention = hidden * (qk_width + kv_width + v_width)
    shared = matrices * hidden * model.expert_ffn * model.shared_experts + 2 * hidden * model.expert_latent
    return Layer(
        attention_params=attention,
        mlp_params=shared if moe else matrices * hidden * model.ffn,
        router_params=hidden * model.experts if moe else 0,
        expert_params=matrices * (model.expert_latent or hidden) * model.expert_ffn if moe else 0,
        experts=model.experts if moe else 0,
        top_k=model.top_k if moe else 0,
        vector_params=vectors,
        qk_width=qk_width,
        v_width=v_width,
        kv_width=kv_width,
        window=model.sliding_window if sliding else 0,
    )


@lru_cache(maxsize=32)
def layer_stack(model: Model) -> tuple[Layer, ...]:
    """The layers in order: dense ones first, sliding ones spread evenly. Equal layers are one object."""
    full = model.layers - min(model.sliding_layers, model.layers)
    kinds = [
        (model.is_moe and i >= model.dense_layers, (i + 1) * full // model.layers == i * full // model.layers)
        for i in range(model.layers)
    ]
    built = {kind: _layer(model, *kind) for kind in set(kinds)}
    return tuple(built[kind] for kind in kinds)
