"""A model's positions, norms, activation and router from Megatron-LM's settings, with their defaults."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from shardwise.catalog.extras import INPUT_WEIGHTED_EXPERTS
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.megatron.model.hyperparameters import LLAMA3_LENGTH
from shardwise.frameworks.megatron.model.sparse import DSV4
from shardwise.inputs.settings import Settings, as_number

Part = dict[str, Any]
_POSITIONS = {
    **dict.fromkeys(("learned_absolute", "absolute"), "learned"),
    **dict.fromkeys(("rope", "rotary", "yarn", "mrope"), "rope"),
    **{word: word for word in ("none", "alibi", "relative")},
}
_SCORES = {word: word for word in ("softmax", "sigmoid", "sqrtsoftplus")}
# Settings that state none of a part's flags, as a benchmark's often do, leave that part unknown.
_STATED_BY = {
    "rope": r"rotary_(base|percent|interleaved|scaling|seq_len)|rope_scaling|^yarn_",
    "norm": r"norm_epsilon|layernorm_(1p|zero_centered)",
    "router": r"moe_(aux_loss|router_(score|pre_softmax|topk_scaling|enable_expert|group_topk)|num_hash)",
}


def has_biases(settings: Settings) -> bool:
    return settings.switch("add_bias_linear", default=not settings.switch("disable_bias_linear"))


def is_v4(settings: Settings) -> bool:
    """The letters of its attention in a hybrid's pattern imply the variant."""
    has_letters = re.search("[chw]", settings.word("hybrid_layer_pattern"))
    return settings.word("experimental_attention_variant") == DSV4 or bool(has_letters)


def position_embedding(settings: Settings) -> str:
    kind: str = settings.choice(_POSITIONS, "position_embedding_type", default="learned_absolute")
    is_added = settings.switch("add_position_embedding", default=not settings.switch("no_position_embedding"))
    if settings.switch("use_rotary_position_embeddings"):
        return "rope"
    if kind == "learned" and not is_added:
        kind = "none"
    # Latent attention makes its own rotary table, whatever the model's is.
    return "rope" if kind == "none" and settings.switch("multi_latent_attention") else kind


def _yarn(settings: Settings, length: str) -> Part:
    factor = settings.number("rotary_scaling_factor", default=1)
    if factor == 1:
        return {}
    return {
        "scaling": "yarn",
        "factor": factor,
        "original_length": settings.count(length, default=4096),
        "mscale": settings.number("mscale", default=1),
        "mscale_all_dim": settings.number("mscale_all_dim", default=0),
    }


def _scaling(settings: Settings) -> Part:
    if settings.word("position_embedding_type") == "yarn":
        rounds = not settings.switch("no_yarn_correction_range_round_to_int")
        return _yarn(settings, "yarn_original_max_position_embeddings") | {
            "beta_fast": settings.number("yarn_beta_fast", default=32),
            "beta_slow": settings.number("yarn_beta_slow", default=1),
            "truncate": settings.switch("yarn_correction_range_round_to_int", default=rounds),
        }
    if settings.switch("use_rope_scaling"):
        factor = settings.number("rope_scaling_factor", default=8)
        return {"scaling": "llama3", "factor": factor, "original_length": LLAMA3_LENGTH}
    factor = settings.number("rotary_seq_len_interpolation_factor", default=1)
    return {"scaling": "linear", "factor": factor} if factor != 1 else {}


def _unscaled(settings: Settings) -> Part:
    rope = {"base": settings.number("rotary_base", default=10_000)}
    if is_v4(settings):
        share = settings.count("qk_pos_emb_head_dim", default=64) / settings.count("v_head_dim", default=128)
        return rope | {"share": share, "interleaved": True}
    if settings.switch("multi_latent_attention"):
        return rope | {"interleaved": True}
    share = settings.number("rotary_percent", default=1)
    return rope | {"share": share, "interleaved": settings.switch("rotary_interleaved")}


def _rope(settings: Settings) -> Part | None:
    if position_embedding(settings) != "rope":
        return None
    rope = _unscaled(settings)
    if not settings.switch("multi_latent_attention"):
        return rope | _scaling(settings)
    if is_v4(settings):
        rope["base"] = settings.number("csa_compress_rotary_base", default=40_000)
    if is_v4(settings) or settings.word("rope_type", default="yarn") == "yarn":
        rope |= _yarn(settings, "original_max_position_embeddings")
    return rope


def _norm(settings: Settings) -> Part:
    return {
        "eps": settings.number("norm_epsilon", "layernorm_epsilon", default=1e-5),
        "kind": "rms" if "rms" in settings.word("normalization") else "layer",
        "zero_centered": settings.switch("apply_layernorm_1p", "layernorm_zero_centered_gamma"),
    }


def _activation(settings: Settings, has_experts: bool) -> Part | None:
    limit = settings.number("activation_func_clamp_value", default=0)
    if settings.switch("swiglu"):
        if cap := settings.number("activation_func_tanh_clamp_scale", default=0):
            linear = settings.number("activation_func_tanh_clamp_scale_linear", default=0)
            return {"kind": "situ", "limit": cap, "linear_limit": linear}
        return {"kind": "silu", "limit": limit}
    if settings.switch("quick_geglu"):
        has_offset = settings.number("glu_linear_offset", default=0) == 1
        return {"kind": "swiglu_oai" if has_offset else "quick_gelu", "limit": limit}
    if settings.switch("squared_relu"):
        return {"kind": "relu2"}
    if settings.switch("glu_activation"):  # a flag of forks, whose functions are their own
        return None
    is_fused = settings.switch("bias_gelu_fusion", default=not settings.switch("no_bias_gelu_fusion"))
    return {"kind": "gelu_tanh" if is_fused and has_biases(settings) and not has_experts else "gelu"}


def _balancing(settings: Settings) -> Part:
    """Of several kinds of loss, the first that has a coefficient."""
    kinds = settings.words("moe_router_load_balancing_type") or ["aux_loss"]
    coefficients = map(as_number, settings.words("moe_aux_loss_coeff"))
    for kind, coefficient in zip(kinds, coefficients, strict=False):
        if kind.endswith("aux_loss") and coefficient:
            return {"aux_loss": coefficient, "sequence_aux_loss": kind == "seq_aux_loss"}
    return {}


def _router(found: Findings) -> Part:
    settings = found.settings
    score = settings.choice(_SCORES, "moe_router_score_function", default="softmax")
    is_early = settings.switch("moe_router_pre_softmax") and score == "softmax"
    router = {
        "score": score,
        "normalized": not is_early and found.need("model.top_k") > 1,
        "scale": settings.number("moe_router_topk_scaling_factor", default=1) or 1,
        "expert_bias": settings.switch("moe_router_enable_expert_bias"),
        "hash_layers": settings.count("moe_num_hash_layers", default=0, least=0),
    }
    groups = settings.count("moe_router_num_groups", default=0, least=0)
    if 0 < (top_groups := settings.count("moe_router_group_topk", default=0, least=0)) < groups:
        router |= {"groups": groups, "top_groups": top_groups}
    return router | _balancing(settings)


def hyperparameter_readers(found: Findings, has_experts: bool) -> dict[str, Callable[[], Any]]:
    """No estimate needs these. So one that the files do not tell is left unknown, and is not asked for."""
    settings = found.settings
    if not settings.whole:
        return {}
    readers: dict[str, Callable[[], Any]] = {
        "position_embedding": lambda: position_embedding(settings),
        "rope": lambda: _rope(settings),
        "sliding_rope": lambda: _unscaled(settings) if is_v4(settings) and found.need("model.rope") else None,
        "norm": lambda: _norm(settings),
        "activation": lambda: _activation(settings, has_experts),
        "scales": lambda: None if settings.table.keys() & {"use_mup", "attn_logit_softcapping"} else {},
        "extras": lambda: [INPUT_WEIGHTED_EXPERTS] if settings.switch("moe_apply_probs_on_input") else None,
        "router": lambda: _router(found) if has_experts else None,
    }
    for key, flags in _STATED_BY.items():
        if not any(re.search(flags, name) for name in settings.table):
            del readers[key]
    return {key: partial(found.maybe, read) for key, read in readers.items()}
