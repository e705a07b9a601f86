"""What a model computes beyond its sizes, from MaxText's settings."""

from dataclasses import asdict
from math import sqrt
from typing import Any

from shardwise.catalog.extras import INPUT_WEIGHTED_EXPERTS
from shardwise.frameworks.maxtext.model.hyperparameters import (
    BIAS_ROUTED,
    FUNCTIONS,
    HYBRIDS,
    LLAMA3_SCALING,
    LLAMA4_ROPE_PATTERN,
    LLAMA4_SWITCHES,
    SITU,
)
from shardwise.frameworks.maxtext.read.precedence import model_name
from shardwise.frameworks.maxtext.settings import ACTIVATION, NORM, ROPE, ROUTER, SCALES, YARN
from shardwise.inputs.settings import Settings

Shape = dict[str, Any]
_ZERO_CENTERED = ("gemma", "gemma2", "gemma3", *HYBRIDS)


def _yarn(settings: Settings, block: str) -> Shape:
    if YARN["factor"].read(settings) == 1:
        return YARN.read(settings, "interleaved")
    yarn = YARN.read(settings)
    is_stretched = settings.count("max_position_embeddings", default=163_840) > yarn["original_length"]
    of_scores = (
        settings.number("mscale", default=1) if block in ("deepseek", "glm5") and is_stretched else 0.0
    )
    return {
        "scaling": "yarn",
        **yarn,
        "mscale": 1.0 if settings.switch("rope_attention_scaling") else of_scores,
        "mscale_all_dim": of_scores,
    }


def _scaling(settings: Settings, block: str) -> Shape:
    kind = settings.word("rope_type", default="default").replace("_", ".")
    if kind == "llama3.1" or model_name(settings).startswith("llama3.1"):
        return (
            {"scaling": "llama3", **LLAMA3_SCALING} if settings.switch("rope_use_scale", default=True) else {}
        )
    if kind == "yarn":
        return _yarn(settings, block)
    factor = ROPE["factor"].read(settings)
    return {} if factor == 1 else {"scaling": "linear", "factor": factor}


def _positions(settings: Settings, block: str, head_dim: int) -> Shape:
    if block == "kimi_linear":
        return {"position_embedding": "none"}
    plain = ROPE.read(settings, "base")
    shape: Shape = {"position_embedding": "rope", "rope": plain | _scaling(settings, block)}
    if block in HYBRIDS:
        shape["rope"] |= ROPE.read(settings, "share")
    elif block == "llama4":
        shape["rope_pattern"] = LLAMA4_ROPE_PATTERN
    elif block == "deepseek4":
        part = {"share": settings.count("qk_rope_head_dim", default=64) / head_dim, "interleaved": True}
        shape["rope"] |= part | {"base": settings.number("compressed_rope_max_timescale", default=160_000)}
        shape["sliding_rope"] = plain | part
    elif (local := settings.number("local_rope_max_timescale", default=-1)) > 0:
        shape["sliding_rope"] = {"base": local}
    return shape


def _activation(settings: Settings, block: str) -> Shape | None:
    function = [*settings.words("mlp_activations"), "silu"][0]
    limit = max(0, ACTIVATION["limit"].read(settings))
    if block == "gpt_oss":
        return {"kind": "swiglu_oai", "limit": limit}
    if function == "situ_gate":
        return asdict(SITU)
    kind = next((ours for ours, its in FUNCTIONS.items() if its == function), None)
    return {"kind": kind, "limit": limit if block in BIAS_ROUTED else 0} if kind else None


def _scales(settings: Settings, block: str, sizes: Shape) -> Shape:
    scales = SCALES.read(settings, "attention_cap")
    if sizes["tied_embeddings"]:
        scales |= SCALES.read(settings, "logit_cap")
        if settings.switch("normalize_embedding_logits", default=True):
            scales["embedding"] = sqrt(sizes["hidden"])
    if block == "gemma3" and model_name(settings) == "gemma3-27b":
        scales["attention"] = sqrt(sizes["heads"] / sizes["hidden"])
    return scales


def _router(settings: Settings, block: str) -> Shape:
    router = ROUTER.read(settings, "aux_loss")
    if block == "llama4":
        return router | {"score": "sigmoid", "normalized": False}
    if block not in BIAS_ROUTED:
        return router
    router = ROUTER.read(settings)
    groups = {key: max(1, router[key]) for key in ("groups", "top_groups")}
    return router | groups | {"normalized": router["score"] != "softmax"}


def hyperparameters(settings: Settings, block: str, sizes: Shape) -> Shape:
    shape = {
        **_positions(settings, block, sizes["head_dim"]),
        "norm": NORM.read(settings) | {"zero_centered": block in _ZERO_CENTERED},
        "activation": _activation(settings, block),
        "scales": _scales(settings, block, sizes),
        "router": _router(settings, block) if sizes.get("experts") else None,
    }
    if block == "llama4":
        switched = (extra for key, extra in LLAMA4_SWITCHES.items() if settings.switch(key))
        shape["extras"] = [INPUT_WEIGHTED_EXPERTS, *switched]
    return {key: value for key, value in shape.items() if value is not None}
