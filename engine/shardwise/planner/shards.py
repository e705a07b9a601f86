"""One chip's part of a layer and of a stage, under tensor and expert parallelism and before ZeRO."""

from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.layers import Layer
from shardwise.catalog.model import Model
from shardwise.catalog.parameters import embedding_params, head_params
from shardwise.planner.workload import Workload


class LayerShard(NamedTuple):
    """Parameters, and the widths of activations for each token of the chip's part of a microbatch."""

    dense_params: float
    expert_params: float
    dense_matmul: float  # multiply-adds for each token, in the forward pass
    expert_matmul: float
    kv: float
    attention: float  # queries, keys, values and the heads' output
    mlp_in: float  # before the activation function, over dense, shared and routed MLPs
    mlp_out: float  # after it
    routed: float  # the copies of tokens that this chip's experts receive


class StageShard(NamedTuple):
    dense_params: float
    expert_params: float
    layers: int
    expert_layers: int


def _layer_shard(model: Model, layer: Layer, tp: int, ep: int, expert_tp: int) -> LayerShard:
    hidden, mla = model.hidden, model.mla
    whole = layer.router_params
    if mla and layer.qk_width == model.heads * (mla.qk_nope_head_dim + mla.qk_rope_head_dim):
        whole += hidden * (mla.q_lora_rank + mla.kv_lora_rank + mla.qk_rope_head_dim)
    # Beyond one rank for each KV head, the ranks hold copies.
    one_head = 0 if mla else min(layer.kv_width, 2 * model.head_dim)
    kv = max(layer.kv_width / tp, one_head)
    copied = hidden * (kv - layer.kv_width / tp)
    matrices = layer.attention_params + layer.mlp_params + layer.router_params
    shared_ffn = model.shared_experts * (model.shared_ffn or model.expert_ffn)
    ffn = shared_ffn + layer.top_k * model.expert_ffn if layer.experts else model.ffn
    return LayerShard(
        dense_params=(matrices - whole) / tp + whole + copied + layer.vector_params,
        expert_params=layer.experts * layer.expert_params / (ep * expert_tp),
        dense_matmul=matrices / tp + copied,
        # TP ranks route a part of the tokens each, so they share the experts' work but not their weights.
        expert_matmul=layer.top_k * layer.expert_params / tp,
        kv=kv,
        attention=(layer.qk_width + layer.v_width) / tp + kv,
        mlp_in=(2 if model.gated else 1) * ffn / tp,
        mlp_out=ffn / tp,
        routed=layer.top_k * (model.expert_latent or hidden) * expert_tp / tp,
    )


@lru_cache(maxsize=1024)
def layer_shards(work: Workload, tp: int, ep: int, expert_tp: int) -> tuple[LayerShard, ...]:
    """One for each of `work.kinds`."""
    return tuple(_layer_shard(work.model, layer, tp, ep, expert_tp) for layer in work.kinds)


@lru_cache(maxsize=4096)
def stage_shards(work: Workload, pp: int, tp: int, ep: int, expert_tp: int) -> tuple[StageShard, ...]:
    """One for each of `work.stages(pp)`."""
    model, shards = work.model, []
    for stage in work.stages(pp):
        held = list(zip(stage.layers, layer_shards(work, tp, ep, expert_tp), strict=True))
        dense = sum(count * layer.dense_params for count, layer in held)
        if stage.first:
            dense += embedding_params(model) / tp
        if stage.last:
            # A tied head needs a copy of the table unless the same stage holds both.
            dense += model.hidden + (0 if model.tied_embeddings and stage.first else head_params(model) / tp)
        experts = sum(count * layer.expert_params for count, layer in held)
        expert_layers = sum(count for count, layer in held if layer.expert_params)
        shards.append(StageShard(dense, experts, sum(stage.layers), expert_layers))
    return tuple(shards)
