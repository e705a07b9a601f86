"""What a config says of its model beyond the sizes. Of an unknown family, only what its keys state."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from shardwise.catalog.extras import CLIPPED_QKV, OTHER_FUNCTION
from shardwise.catalog.huggingface.hyperparameters.families import Conventions
from shardwise.catalog.huggingface.hyperparameters.rope import Part, ropes
from shardwise.catalog.huggingface.hyperparameters.stated import Stated
from shardwise.catalog.hyperparameters import ACTIVATIONS, ROUTER_SCORES
from shardwise.catalog.shape import model_from_shape
from shardwise.errors import InputError

_EPSILONS = (
    "rms_norm_eps", "layer_norm_eps", "layer_norm_epsilon", "layernorm_epsilon", "norm_eps", "norm_epsilon",
)  # fmt: skip
_FUNCTIONS = ("hidden_act", "hidden_activation", "activation_function", "activation", "mlp_hidden_act")
_KINDS = {
    **dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh", "gelu_python_tanh"), "gelu_tanh"),
    **dict.fromkeys(("swish", "swiglu"), "silu"),
    "gelu_python": "gelu",
    "swigluoai": "swiglu_oai",
}
_ROUTER_SCALES = (
    "routed_scaling_factor", "route_scale", "router_scaling_factor", "moe_routed_scaling_factor",
    "moe_router_scaling_factor",
)  # fmt: skip


def _norm(stated: Stated, shape: Part) -> Part:
    eps = stated.number(*_EPSILONS)
    if stated.defaults is None and not stated.keys.states("rms_norm_eps"):
        return {}  # the other names do not say which kind it is
    return {"norm": {"eps": eps or None, "kind": "layer" if shape.get("norm_bias") else "rms"}}


def _activation(stated: Stated, shape: Part) -> Part:
    word = stated.word(*_FUNCTIONS)
    kind = _KINDS.get(word, word)
    if word and kind not in ACTIVATIONS:
        shape["extras"].append(OTHER_FUNCTION)
    if kind == "situ":
        limit, linear = (stated.keys.find(f"activation_situ_{name}")[1] for name in ("beta", "linear_beta"))
        return {"activation": {"kind": kind, "limit": limit, "linear_limit": linear}}
    return (
        {"activation": {"kind": kind, "limit": stated.number("swiglu_limit")}} if kind in ACTIVATIONS else {}
    )


def _scales(stated: Stated, shape: Part) -> Part:
    if stated.number("clip_qkv", "attn_config.clip_qkv"):
        shape["extras"].append(CLIPPED_QKV)
    divisor, width = stated.number("logits_scaling"), stated.number("query_pre_attn_scalar")
    attention = width**-0.5 if width > 0 else stated.number("attention_multiplier")
    scales = {
        "embedding": stated.number("embedding_multiplier", "scale_emb"),
        "attention": 0 if attention == shape.get("head_dim", 1) ** -0.5 else attention,
        "residual": stated.number("residual_multiplier"),
        "logits": 1 / divisor if divisor else stated.number("logit_scale", "lm_head_multiplier"),
        "attention_cap": stated.number("attn_logit_softcapping"),
        "logit_cap": stated.number("final_logit_softcapping"),
    }
    scales = {key: value for key, value in scales.items() if value}
    return {"scales": scales} if scales or stated.defaults is not None else {}


def _router(stated: Stated, shape: Part) -> Part:
    score = stated.word("scoring_func", "score_function", "score_func", "moe_router_activation_func")
    if not shape.get("experts") or (stated.defaults is None and not score):
        return {}
    if score and score not in ROUTER_SCORES:
        shape["extras"].append(OTHER_FUNCTION)
        return {}
    aux_loss = stated.number("router_aux_loss_coef", "aux_loss_alpha", "moe_aux_loss_lambda")
    has_bias = stated.flag("use_expert_bias", "moe_router_enable_expert_bias", "moe_use_aux_free")
    router = {
        "score": score or None,
        "normalized": stated.flag("norm_topk_prob", "moe_renormalize", "route_norm", otherwise=True),
        "scale": stated.number(*_ROUTER_SCALES) or None,
        "expert_bias": has_bias or stated.word("topk_method") == "noaux_tc",
        "aux_loss": aux_loss,
        "sequence_aux_loss": bool(aux_loss) and stated.flag("seq_aux"),
    }
    groups, top_groups = stated.number("n_group", "num_expert_group"), stated.number("topk_group")
    if 0 < top_groups < groups and shape["experts"] % groups == 0 and stated.word("topk_method") != "greedy":
        router |= {"groups": groups, "top_groups": top_groups}
    return {"router": router}


_READERS: tuple[Callable[[Stated, Part], Part], ...] = (ropes, _norm, _activation, _scales, _router)


def _of_unknown_family(config: Mapping[str, Any], shape: Part) -> None:
    """Its keys may mean something else, so a part that makes no sense stays unknown."""
    for read in _READERS:
        with suppress(InputError):
            parts = read(Stated(config, None), shape)
            model_from_shape(shape | parts)
            shape |= parts


def add_hyperparameters(config: Mapping[str, Any], conventions: Conventions | None, shape: Part) -> None:
    shape["extras"] = []
    if conventions is None:
        _of_unknown_family(config, shape)
    else:
        stated = Stated(config, conventions.defaults)
        for read in _READERS:
            shape |= read(stated, shape) if read is not ropes or conventions.has_usual_rope else {}
        conventions.apply(stated, shape)
    if shape.get("sliding_rope") == shape.get("rope") or not shape.get("sliding_layers"):
        shape["sliding_rope"] = None
    shape["extras"] = list(dict.fromkeys(shape["extras"]))
