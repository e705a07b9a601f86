"""What a model computes beyond its sizes, from MaxText's settings. It reverses hyperparameters.py."""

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
from shardwise.inputs.settings import Settings

Shape = dict[str, Any]
_ZERO_CENTERED = ("gemma", "gemma2", "gemma3", *HYBRIDS)


def _yarn(settings: Settings, block: str) -> Shape:
    factor = settings.number("rope_factor", default=40)
    interleaved = settings.switch("rope_interleave", default=True)
    if factor == 1:
        return {"interleaved": interleaved}
    original = settings.count("original_max_position_embeddings", default=4096)
    is_stretched = settings.count("max_position_embeddings", default=163_840) > original
    of_scores = (
        settings.number("mscale", default=1) if block in ("deepseek", "glm5") and is_stretched else 0.0
    )
    return {
        "scaling": "yarn",
        "factor": factor,
        "original_length": original,
        "beta_fast": settings.number("beta_fast", default=32),
        "beta_slow": settings.number("beta_slow", default=1),
        "truncate": settings.switch("rope_truncate", default=True),
        "interleaved": interleaved,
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
    factor = settings.number("rope_linear_scaling_factor", default=1)
    return {} if factor == 1 else {"scaling": "linear", "factor": factor}


def _positions(settings: Settings, block: str, head_dim: int) -> Shape:
    if block == "kimi_linear":
        return {"position_embedding": "none"}
    plain = {"base": settings.number("rope_max_timescale", default=10_000)}
    shape: Shape = {"position_embedding": "rope", "rope": plain | _scaling(settings, block)}
    if block in HYBRIDS:
        shape["rope"]["share"] = settings.number("partial_rotary_factor", default=1)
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
    function, limit = (
        [*settings.words("mlp_activations"), "silu"][0],
        settings.number("mlp_activations_limit", default=0),
    )
    if block == "gpt_oss":
        return {"kind": "swiglu_oai", "limit": max(0, limit)}
    if function == "situ_gate":
        return asdict(SITU)
    kind = next((ours for ours, its in FUNCTIONS.items() if its == function), None)
    return {"kind": kind, "limit": max(0, limit) if block in BIAS_ROUTED else 0} if kind else None


def _scales(settings: Settings, block: str, sizes: Shape) -> Shape:
    scales = {"attention_cap": settings.number("attn_logits_soft_cap", default=0)}
    if sizes["tied_embeddings"]:
        scales["logit_cap"] = settings.number("final_logits_soft_cap", default=0)
        if settings.switch("normalize_embedding_logits", default=True):
            scales["embedding"] = sqrt(sizes["hidden"])
    if block == "gemma3" and model_name(settings) == "gemma3-27b":
        scales["attention"] = sqrt(sizes["heads"] / sizes["hidden"])
    return scales


def _router(settings: Settings, block: str) -> Shape:
    router: Shape = {"aux_loss": settings.number("load_balance_loss_weight", default=0)}
    if block == "llama4":
        return router | {"score": "sigmoid", "normalized": False}
    if block not in BIAS_ROUTED:
        return router
    score = settings.choice({name: name for name in ("softmax", "sigmoid", "sqrtsoftplus")} | {"": "softmax"},
                            "routed_score_func", default="")  # fmt: skip
    return router | {
        "score": score,
        "normalized": score != "softmax",
        "scale": settings.number("routed_scaling_factor", default=1),
        "groups": max(1, settings.count("n_routing_groups", default=-1, least=-1)),
        "top_groups": max(1, settings.count("topk_routing_group", default=-1, least=-1)),
        "expert_bias": settings.switch("routed_bias"),
        "sequence_aux_loss": settings.switch("moe_use_megatron_seq_aux_loss"),
        "hash_layers": settings.count("first_num_hash_layers", default=0, least=0),
    }


def hyperparameters(settings: Settings, block: str, sizes: Shape) -> Shape:
    eps = settings.number("normalization_layer_epsilon", default=1e-5)
    shape = {
        **_positions(settings, block, sizes["head_dim"]),
        "norm": {"eps": eps, "zero_centered": block in _ZERO_CENTERED},
        "activation": _activation(settings, block),
        "scales": _scales(settings, block, sizes),
        "router": _router(settings, block) if sizes.get("experts") else None,
    }
    if block == "llama4":
        switched = (extra for key, extra in LLAMA4_SWITCHES.items() if settings.switch(key))
        shape["extras"] = [INPUT_WEIGHTED_EXPERTS, *switched]
    return {key: value for key, value in shape.items() if value is not None}
