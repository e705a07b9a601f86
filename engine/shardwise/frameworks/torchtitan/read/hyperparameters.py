"""Rotary embeddings, epsilon, activation and router, from the parts of a recipe."""

from typing import Any

from shardwise.frameworks.torchtitan.model.hyperparameters import GELUS, SCORES
from shardwise.frameworks.torchtitan.settings import ROPE_SCALINGS, ROUTER, ROUTER_GROUPS
from shardwise.inputs.python import Call


def at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.fields.get(name) if isinstance(value, Call) else None
    return value


def kind_of(value: Any) -> str:
    return value.name.removesuffix(".Config") if isinstance(value, Call) else ""


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def part_of(builder: Any, names: dict[str, str]) -> dict[str, Any]:
    """A part of a model, from those of a builder's arguments that the recipe gives."""
    return _given(**{key: at(builder, name) for key, name in names.items()})


def _rope(attention: Any) -> dict[str, Any] | None:
    config = at(attention, "rope")
    if not isinstance(config, Call):
        return None
    width, head_dim, is_latent = at(config, "dim"), at(attention, "head_dim"), at(attention, "kv_lora_rank")
    rope = {"base": at(config, "theta") or 10_000.0}
    if isinstance(width, int) and isinstance(head_dim, int) and head_dim > 0:
        rope["share"] = width / head_dim
    for scaling, (word, names) in ROPE_SCALINGS.items():
        if at(config, "scaling") == word:
            rope |= {"scaling": scaling} | part_of(config, names)
    if rope.get("scaling") == "yarn" and is_latent:
        rope |= dict.fromkeys(("mscale", "mscale_all_dim"), attention.fields.get("mscale", 1.0))
    elif (
        rope.get("scaling") == "yarn"
        and "gptoss" not in attention.name
        and at(config, "magnitude") in (None, 1)
    ):
        rope["mscale"] = 0.0
    return rope


def _positions(rotatable: list[Any]) -> dict[str, Any]:
    """`rotatable` has the attention of each layer, with None for linear attention."""
    attentions = [one for one in rotatable if one]
    ropes = [(one, rope) for one in attentions if (rope := _rope(one))]
    if not ropes:
        return {"position_embedding": "none"}
    # The layers that see only their window may have a rotation of their own.
    is_local = [
        at(one, "compress_ratio") == 1 or ("compress_ratio" not in one.fields and window(one))
        for one, _ in ropes
    ]
    far = next((rope for (_, rope), local in zip(ropes, is_local, strict=True) if not local), ropes[0][1])
    near = next((rope for _, rope in ropes if rope != far), None)
    pattern = "".join("N" if one and not _rope(one) else "R" for one in rotatable)
    return {
        "position_embedding": "rope",
        "rope": far,
        "sliding_rope": near,
        "rope_pattern": pattern if "N" in pattern else None,
    }


def window(attention: Any) -> Any:
    size = at(attention, "sliding_window_size") or at(attention, "window_size")
    size = size or at(attention, "inner_attention", "window_size")
    # FlashAttention counts the tokens to the left and to the right, and not the token itself.
    return size[0] + 1 if isinstance(size, list) and size and isinstance(size[0], int) else size


def _activation(feed_forward: Any) -> dict[str, Any] | None:
    config = at(feed_forward, "activation_fn") or at(feed_forward, "routed_experts", "activation_fn")
    match kind_of(config):
        case "SwiGLU" | "LimitedSwiGLU":
            return _given(kind="silu", limit=at(config, "limit"))
        case "ClampedSwiGLU":
            return {"kind": "swiglu_oai", "limit": at(config, "swiglu_limit") or 7.0}
        case "SiTUGLU":
            return _given(
                kind="situ", limit=at(config, "beta") or 1.0, linear_limit=at(config, "linear_beta")
            )
        case "GeGLU":
            return next(({"kind": kind} for kind in GELUS if GELUS[kind] == at(config, "approximate")), None)
    return None


def _router(moe: Any, dense_layers: int) -> dict[str, Any] | None:
    def field(name: str) -> Any:
        """Some builders take it themselves, and others take a router."""
        return at(moe, "router", name) if at(moe, name) is None else at(moe, name)

    is_quantile, hashed = moe.name == "_latent_moe_config", at(moe, "n_hash_layers")
    scores = {name: score for score, name in SCORES.items()}
    if not (score := "sigmoid" if is_quantile else scores.get(kind_of(field("score_func")))):
        return None
    aux_loss = at(moe, "aux_loss_coeff") or at(moe, "router", "aux_loss", "coeff")
    stated = {key: field(name) for key, name in (ROUTER | ROUTER_GROUPS).items()}
    stated["normalized"] = bool(stated["normalized"])
    return _given(
        score=score,
        **stated,
        expert_bias=is_quantile or bool(at(moe, "load_balance_coeff")),
        aux_loss=aux_loss,
        sequence_aux_loss=bool(aux_loss) and at(moe, "aux_loss_type") != "batch_wise",
        hash_layers=hashed - dense_layers if isinstance(hashed, int) and hashed else None,
    )


def hyperparameters(whole: Call, rotatable: list[Any], moe: Any, dense_layers: int) -> dict[str, Any]:
    """A recipe that does not state its epsilon leaves them all to be assumed, as older exports did."""
    eps, first = at(whole, "norm", "eps"), whole.fields["layers"][0]
    if eps is None:
        return {}
    return {
        **_positions(rotatable),
        "norm": {"eps": eps, "zero_centered": kind_of(at(whole, "norm")) == "OffsetRMSNorm"},
        "activation": _activation(at(first, "feed_forward")),
        "scales": _given(embedding=at(whole, "tok_embeddings", "scale")),
        "router": moe and _router(moe, dense_layers),
    }
