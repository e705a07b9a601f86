"""A mixture of experts: a router, the routed experts, and any shared ones."""

from collections.abc import Iterator

from shardwise.catalog.blocks.mlp import mlp
from shardwise.catalog.blocks.operator import (
    DISPATCH,
    EXPERT_COLUMNS,
    EXPERT_ROWS,
    FEED_FORWARD_INPUT,
    GROUPED_MATMUL,
    MATMUL,
    ROWS,
    TOKENS,
    LayerKind,
    Operator,
    addition,
    matmul,
)
from shardwise.catalog.model import Model


def _routed(model: Model, source: str, width: int) -> Iterator[Operator]:
    """The router's weights scale the activation function's output, so combining saves nothing."""
    experts, top_k = model.experts, model.top_k
    exchange = Operator(
        "dispatch",
        DISPATCH,
        EXPERT_ROWS,
        (source,),
        (),
        top_k * width,
        ("moe",),
        experts=experts,
        top_k=top_k,
    )
    yield exchange
    for one in mlp(model, "expert", "dispatch", width, model.expert_ffn, "moe"):
        yield one._replace(
            kind=GROUPED_MATMUL if one.kind == MATMUL else one.kind,
            split=EXPERT_ROWS if one.split == ROWS else EXPERT_COLUMNS,
            width=top_k * one.width,
            matrices=experts * one.matrices,
            vectors=experts * one.vectors,
            experts=experts,
            top_k=top_k,
        )
    yield exchange._replace(name="combine", split=TOKENS, reads=("expert_down",), width=width)


def experts(model: Model, kind: LayerKind) -> Iterator[Operator]:
    if not kind.moe:
        return
    hidden, latent = model.hidden, model.expert_latent
    choices = model.experts + model.zero_experts
    router = matmul("router", FEED_FORWARD_INPUT, hidden, choices, TOKENS, "moe", bias=model.router_bias)
    yield router._replace(saves=(FEED_FORWARD_INPUT, "router"))
    if latent:
        yield matmul("latent_down", FEED_FORWARD_INPUT, hidden, latent, TOKENS, "moe")
    yield from _routed(model, "latent_down" if latent else FEED_FORWARD_INPUT, latent or hidden)
    if latent:
        yield matmul("latent_up", "combine", latent, hidden, TOKENS, "moe")
    if model.shared_experts:
        ffn = model.shared_width
        yield from mlp(model, "shared", FEED_FORWARD_INPUT, hidden, ffn, "moe", "shared_experts")
        if model.shared_gate:
            yield matmul("shared_gate", FEED_FORWARD_INPUT, hidden, 1, TOKENS, "moe", "shared_experts")
        yield addition("moe_sum", ("latent_up" if latent else "combine", "shared_down"), hidden, "moe")
