"""A model's rotary embeddings, norms, activation, scales and router, as the settings of a decoder block."""

from dataclasses import replace
from math import isclose, sqrt

from shardwise.catalog import extras
from shardwise.catalog.hyperparameters import Activation, Rope, Router
from shardwise.catalog.model import ABSENT, ROTATED, Model
from shardwise.catalog.usual import EXPERT_BIAS_RATE
from shardwise.frameworks.maxtext.configs import Config
from shardwise.frameworks.maxtext.settings import ACTIVATION, NORM, ROPE, ROUTER, SCALES, YARN

SITU = Activation(kind="situ", limit=4.0, linear_limit=25.0)  # layers/linears.py fixes both caps
LLAMA3_SCALING = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_length": 8192}
# By our names. Those of jax.nn serve any block, and its GELU is the tanh approximation.
FUNCTIONS = {"silu": "silu", "gelu_tanh": "gelu", "relu": "relu"}
LLAMA4_ROPE_PATTERN = 3 * ROTATED + ABSENT
LLAMA4_SWITCHES = {"use_qk_norm": extras.QK_L2_NORM, "temperature_tuning": extras.QUERY_TEMPERATURE}
HYBRIDS = ("qwen3_next", "qwen3_5")
BIAS_ROUTED = ("deepseek", "glm5", "deepseek4", "kimi_linear")
_ANY_LENGTH = 2**20  # positions to allow where no table is built for them


class LacksError(Exception):
    """Its message names what the block cannot compute."""


def _require(holds: object, what: str) -> None:
    if not holds:
        raise LacksError(what)


def _yarn(model: Model, rope: Rope, seq_len: int) -> Config:
    """It scales the rotated channels, or latent attention's scores, or neither."""
    scales_channels = (rope.mscale, rope.mscale_all_dim) == (1, 0)
    _require(scales_channels or rope.mscale == rope.mscale_all_dim, "YaRN's mscale")
    settings: Config = {
        "rope_type": "yarn",
        **YARN.written(rope, "factor", "original_length"),
        "max_position_embeddings": max(seq_len, round(rope.factor * rope.original_length)),
        **YARN.written(rope, "beta_fast", "beta_slow", "truncate", "interleaved"),
        "rope_attention_scaling": scales_channels,
    }
    return settings | {"mscale": rope.mscale_all_dim} if model.mla else settings


def _scaling(model: Model, rope: Rope, seq_len: int) -> Config:
    if rope.scaling == "yarn":
        return _yarn(model, rope, seq_len)
    if model.mla or model.low_rank:
        _require(not rope.scaling, f"{rope.scaling} rotary scaling")
        # Its own latent models all use YaRN's code, which a factor of 1 leaves unscaled.
        unscaled = replace(rope, original_length=max(seq_len, _ANY_LENGTH), factor=1.0, mscale_all_dim=1.0)
        return _yarn(model, unscaled, seq_len) | {"rope_direct_position_freqs": True}
    if rope.scaling == "llama3":
        fixed = all(getattr(rope, key) == value for key, value in LLAMA3_SCALING.items())
        _require(fixed, "llama3 rotary scaling other than Llama 3.1's")
        return {"rope_type": "llama3.1"}
    if rope.scaling == "linear":
        return ROPE.written(rope, "factor")
    _require(not rope.scaling, f"{rope.scaling} rotary scaling")
    return {}


def _positions(model: Model, block: str, seq_len: int) -> Config:
    if block == "kimi_linear":
        _require(model.position_embedding == "none", "position embeddings")
        return {}
    rope, local = model.rope, model.sliding_rope
    if model.position_embedding != "rope" or not rope:
        raise LacksError(f"“{model.position_embedding}” as the position embedding")
    pattern, fixed = model.rope_pattern or ROTATED, LLAMA4_ROPE_PATTERN if block == "llama4" else ROTATED
    same = (pattern * model.layers)[: model.layers] == (fixed * model.layers)[: model.layers]
    _require(same, "this pattern of layers without rotary embeddings")
    settings = ROPE.written(rope, "base") | _scaling(model, rope, seq_len)
    if block in HYBRIDS:
        _require(not rope.scaling, "rotary scaling on part of each head")
        settings |= ROPE.written(rope, "share")
    elif block == "deepseek4":
        settings["qk_rope_head_dim"] = round(rope.share * model.head_dim)
    else:
        _require(rope.share == 1, "rotary embeddings on part of each head")
    if block not in ("gemma3", "deepseek4"):
        _require(local in (None, rope), "other rotary embeddings in sliding layers")
        return settings
    local = local or rope
    _require(not local.scaling, "rotary scaling in sliding layers")
    if block == "gemma3":
        return settings | {"local_rope_max_timescale": round(local.base)}
    return settings | ROPE.written(local, "base") | {"compressed_rope_max_timescale": round(rope.base)}


def _activation(model: Model, activation: Activation, block: str) -> Config:
    if block == "kimi_linear":
        _require(activation == SITU, "an activation other than Kimi K3's")
        return {"mlp_activations": ["situ_gate", "situ_linear"]}
    if block == "gpt_oss":
        _require(activation.kind == "swiglu_oai" and activation.limit, "an activation other than gpt-oss's")
        return {"mlp_activations": ["sigmoid", "linear"], **ACTIVATION.written(activation)}
    _require(activation.kind in FUNCTIONS, f"the activation {activation.kind}")
    _require(not activation.limit or block == "deepseek4", "a clamped activation")
    function = FUNCTIONS[activation.kind]
    functions = [function, "linear"] if model.gated else [function]
    return {"mlp_activations": functions, **ACTIVATION.written(activation)}


def _scales(model: Model, block: str) -> Config:
    """It folds Gemma's multipliers into the weights, and so has no setting for them."""
    scales, root = model.scales, sqrt(model.hidden)
    assert scales
    # Of the Gemma 3 models, the largest divides by the root of a head's share of the hidden width.
    width = model.hidden / model.heads if block == "gemma3" and model.head_dim == 128 else model.head_dim
    usual_scores = isclose(scales.attention or model.head_dim**-0.5, width**-0.5)
    _require(usual_scores or block == "gemma2", "a multiplier on attention's scores")
    _require(scales.residual == 1, "a multiplier on each block's output")
    _require(scales.logits == 1, "a multiplier on the logits")
    is_scaled = model.tied_embeddings and isclose(scales.embedding, root, rel_tol=1e-3)
    _require(is_scaled or scales.embedding == 1, "a multiplier on the embeddings")
    can_cap_scores = block in ("llama2", "gemma2", "gemma3")
    _require(not scales.attention_cap or can_cap_scores, "a soft cap on attention's scores")
    _require(not scales.logit_cap or model.tied_embeddings, "a soft cap on untied logits")
    settings: Config = {"normalize_embedding_logits": is_scaled} if model.tied_embeddings else {}
    return settings | SCALES.written(scales)


def _deepseek_router(router: Router, block: str) -> Config:
    """`deepseek_scale_weights` in layers/moe.py normalizes every score but softmax's."""
    is_softmax = router.score == "softmax"
    _require(router.score in ("softmax", "sigmoid", "sqrtsoftplus"), f"a {router.score} router")
    _require(router.normalized != is_softmax, f"this normalization of a {router.score} router")
    _require(not is_softmax or router.groups == 1, "groups of experts under a softmax router")
    _require(not router.hash_layers or block == "deepseek4", "layers that route by the token")
    settings = ROUTER.written(router, "score", "scale", "expert_bias")
    if router.groups > 1:
        settings |= ROUTER.written(router, "groups", "top_groups")
    if block == "deepseek4":
        settings |= ROUTER.written(router, "hash_layers")
    if block == "kimi_linear":
        # This block refuses both a balancing loss and updates of the bias.
        _require(router.score == "sigmoid" and router.expert_bias, "a router other than Kimi K3's")
        return settings
    if router.expert_bias:
        settings["routed_bias_update_rate"] = EXPERT_BIAS_RATE
    if router.aux_loss:
        balanced = replace(router, sequence_aux_loss=router.sequence_aux_loss and not is_softmax)
        settings |= ROUTER.written(balanced, "aux_loss", "sequence_aux_loss")
    return settings


def _router(router: Router, block: str) -> Config:
    if block in BIAS_ROUTED:
        return _deepseek_router(router, block)
    score, normalized = ("sigmoid", False) if block == "llama4" else ("softmax", True)
    _require(router.score == score, f"a {router.score} router")
    _require(router.normalized == normalized, f"this normalization of a {score} router")
    plain = (router.scale, router.groups, router.expert_bias, router.hash_layers) == (1, 1, False, 0)
    _require(plain, "a router with a scale, groups or a balancing bias")
    settings = ROUTER.written(router, "aux_loss")
    return settings | {"norm_topk_prob": True} if block.startswith("qwen3") else settings


def _extras(model: Model, block: str) -> Config:
    built_in = (extras.INPUT_WEIGHTED_EXPERTS, *LLAMA4_SWITCHES.values()) if block == "llama4" else ()
    if lacking := [extra for extra in model.extras if extra not in built_in]:
        # A shape may give any words there, and a reason holds none of a user's.
        raise LacksError(lacking[0] if lacking[0] in vars(extras).values() else "the model's extras")
    return {key: extra in model.extras for key, extra in LLAMA4_SWITCHES.items()} if built_in else {}


def hyperparameter_settings(model: Model, block: str, seq_len: int) -> Config:
    """For a model that `usual.completed` gave. It raises `LacksError` where the block would be another."""
    assert model.norm and model.activation
    _require(model.norm.kind == "rms", "LayerNorm")
    _require(not model.norm.after, "norms that follow each block")
    return {
        **NORM.written(model.norm),
        **_extras(model, block),
        **_positions(model, block, seq_len),
        **_activation(model, model.activation, block),
        **_scales(model, block),
        **(_router(model.router, block) if model.router else {}),
    }
