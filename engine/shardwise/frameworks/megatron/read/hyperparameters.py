"""A model's positions, norms, activation and router from Megatron-LM's settings, with their defaults."""

import re
from functools import partial
from typing import Any

from shardwise.catalog.extras import INPUT_WEIGHTED_EXPERTS
from shardwise.frameworks.common.read.findings import Findings, Readers
from shardwise.frameworks.common.settings_table import SettingsTable
from shardwise.frameworks.megatron.model.hyperparameters import LLAMA3_LENGTH
from shardwise.frameworks.megatron.model.sparse import DSV4
from shardwise.frameworks.megatron.settings import (
    ACTIVATION,
    COMPRESSED_ROPE,
    LATENT_YARN,
    LINEAR_SCALING,
    LLAMA3_SCALING,
    NORM,
    ROPE,
    ROUTER,
    SITU,
    V4_MODEL,
    YARN,
    YARN_RAMP,
)
from shardwise.inputs.settings import Settings, as_number

Part = dict[str, Any]
_POSITIONS = {
    **dict.fromkeys(("learned_absolute", "absolute"), "learned"),
    **dict.fromkeys(("rope", "rotary", "yarn", "mrope"), "rope"),
    **{word: word for word in ("none", "alibi", "relative")},
}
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


def _yarn(settings: Settings, table: SettingsTable) -> Part:
    return {} if table["factor"].read(settings) == 1 else {"scaling": "yarn", **table.read(settings)}


def _scaling(settings: Settings) -> Part:
    if settings.word("position_embedding_type") == "yarn":
        rounds = not settings.switch("no_yarn_correction_range_round_to_int")
        return _yarn(settings, YARN) | {
            **YARN_RAMP.read(settings),
            "truncate": settings.switch("yarn_correction_range_round_to_int", default=rounds),
        }
    if settings.switch("use_rope_scaling"):
        return {"scaling": "llama3", **LLAMA3_SCALING.read(settings), "original_length": LLAMA3_LENGTH}
    linear = LINEAR_SCALING.read(settings)
    return {"scaling": "linear", **linear} if linear["factor"] != 1 else {}


def _unscaled(settings: Settings) -> Part:
    rope = ROPE.read(settings, "base")
    if is_v4(settings):
        share = settings.count("qk_pos_emb_head_dim", default=64) / V4_MODEL["head_dim"].read(settings)
        return rope | {"share": share, "interleaved": True}
    if settings.switch("multi_latent_attention"):
        return rope | {"interleaved": True}
    return ROPE.read(settings)


def _rope(settings: Settings) -> Part | None:
    if position_embedding(settings) != "rope":
        return None
    rope = _unscaled(settings)
    if not settings.switch("multi_latent_attention"):
        return rope | _scaling(settings)
    if is_v4(settings):
        rope |= COMPRESSED_ROPE.read(settings)
    if is_v4(settings) or settings.word("rope_type", default="yarn") == "yarn":
        rope |= _yarn(settings, LATENT_YARN)
    return rope


def _norm(settings: Settings) -> Part:
    return NORM.read(settings) | {"kind": "rms" if "rms" in settings.word("normalization") else "layer"}


def _activation(settings: Settings, has_experts: bool) -> Part | None:
    limit = ACTIVATION["limit"].read(settings)
    if settings.switch("swiglu"):
        if SITU["limit"].read(settings):
            return {"kind": "situ", **SITU.read(settings)}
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
    router = ROUTER.read(settings, "score")
    is_early = settings.switch("moe_router_pre_softmax") and router["score"] == "softmax"
    router["normalized"] = not is_early and found.need("model.top_k") > 1
    router |= ROUTER.read(settings)
    router["scale"] = router["scale"] or 1
    if not 0 < router["top_groups"] < router["groups"]:
        del router["groups"], router["top_groups"]
    return router | _balancing(settings)


def hyperparameter_readers(found: Findings, has_experts: bool) -> Readers:
    """No estimate needs these. So one that the files do not tell is left unknown, and is not asked for."""
    settings = found.settings
    if not settings.whole:
        return {}
    readers: Readers = {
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
