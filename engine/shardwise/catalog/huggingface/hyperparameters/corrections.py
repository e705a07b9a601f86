"""What single families compute their own way. Each function corrects the hyperparameters of a shape."""

from collections.abc import Callable, Mapping

from shardwise.catalog import extras
from shardwise.catalog.huggingface.hyperparameters.rope import Part, rope_of, rope_table
from shardwise.catalog.huggingface.hyperparameters.stated import Stated
from shardwise.catalog.huggingface.keys import Keys
from shardwise.catalog.huggingface.shape import sliding
from shardwise.catalog.layers import layer_stack, shortest_period
from shardwise.catalog.model import ABSENT, HYPERPARAMETERS, ROTATED
from shardwise.catalog.shape import model_from_shape

Correction = Callable[[Stated, Part], None]


def _unrotated(shape: Part, embedding: str = "none") -> None:
    shape.update(position_embedding=embedding, rope=None, sliding_rope=None)


def _rotating(shape: Part, marks: list[bool]) -> None:
    if any(marks):
        shape["rope_pattern"] = shortest_period("".join(ROTATED if one else ABSENT for one in marks), ROTATED)
    else:
        _unrotated(shape)


def when(extra: str, *names: str) -> Correction:
    """The model has this extra if any of these keys is true, or holds a number that is not zero."""

    def correct(stated: Stated, shape: Part) -> None:
        values = [stated.find(name)[1] for name in names]
        if any(any(value) if isinstance(value, list) else value for value in values):
            shape["extras"].append(extra)

    return correct


def multiplied(stated: Stated, shape: Part) -> None:
    """For families with more multipliers than `scales` has keys."""
    ours = ("embedding_multiplier", "lm_head_multiplier")
    for name, value in stated.keys.config.items():
        is_multiplier = str(name).endswith(("_multiplier", "_multipliers", "_alpha", "_beta", "a_factor"))
        if is_multiplier and name not in ours and any(one != 1 for one in _listed(value)):
            shape["extras"].append(extras.MULTIPLIERS)


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [] if value is None else [value]


def listed_rotation(stated: Stated, shape: Part) -> None:
    _rotating(shape, [sliding.rotary_layers(stated.keys, i) for i in range(shape["layers"])])


def sliding_rotation(stated: Stated, shape: Part) -> None:
    """Only the layers with a window have positions."""
    sizes = {key: value for key, value in shape.items() if key not in HYPERPARAMETERS}
    _rotating(shape, [layer.kind.sliding for layer in layer_stack(model_from_shape(sizes))])


def exaone(stated: Stated, shape: Part) -> None:
    if stated.keys.config.get("sliding_window", True):
        sliding_rotation(stated, shape)


def scaled_embedding(stated: Stated, shape: Part) -> None:
    if stated.flag("mup_enabled", otherwise=True):
        shape["scales"]["embedding"] = shape["hidden"] ** 0.5


def gemma(stated: Stated, shape: Part) -> None:
    """Its first configs say "gelu" and mean the tanh form."""
    if shape.get("activation", {}).get("kind") == "gelu":
        shape["activation"]["kind"] = "gelu_tanh"


def phi3(stated: Stated, shape: Part) -> None:
    """Its early configs call LongRoPE "yarn"."""
    if shape["rope"].get("scaling") == "yarn":
        kept = {key: shape["rope"][key] for key in ("base", "share", "factor", "original_length")}
        shape["rope"] = shape["sliding_rope"] = kept | {"scaling": "longrope"}


def gpt2(stated: Stated, shape: Part) -> None:
    if not stated.flag("scale_attn_weights", otherwise=True):
        shape["scales"]["attention"] = 1


def opt(stated: Stated, shape: Part) -> None:
    if not stated.flag("do_layer_norm_before"):
        shape["extras"].append(extras.NORMED_RESIDUAL)


def falcon(stated: Stated, shape: Part) -> None:
    if stated.flag("alibi"):
        _unrotated(shape, "alibi")


def mpt(stated: Stated, shape: Part) -> None:
    if "rms" in stated.word("norm_type"):
        shape["norm"]["kind"] = "rms"
    if stated.flag("attn_config.rope"):
        shape["rope"] = shape["sliding_rope"] = rope_of(stated, {}, shape)
    else:
        is_learned = bool(shape.get("positions"))
        _unrotated(
            shape, "alibi" if stated.flag("attn_config.alibi") else "learned" if is_learned else "none"
        )
    shape["activation"] = {"kind": "gelu"} if not stated.keys.states("ffn_config.ffn_act_fn") else None
    shape["scales"]["attention"] = stated.number("attn_config.softmax_scale")


def granite_hybrid(stated: Stated, shape: Part) -> None:
    if stated.word("position_embedding_type") != "rope":
        _unrotated(shape)


def olmo_hybrid(stated: Stated, shape: Part) -> None:
    table = rope_table(stated)
    if "rope_theta" in table and table["rope_theta"] is None:
        _unrotated(shape)


def hunyuan(stated: Stated, shape: Part) -> None:
    """Its "dynamic" scaling with an alpha is a larger base."""
    alpha, width = Stated(rope_table(stated), None).number("alpha"), shape["head_dim"]
    if alpha >= 1 and width > 2 and shape["rope"].get("scaling") == "dynamic":
        shape["rope"] = {"base": shape["rope"]["base"] * min(alpha, 1e9) ** (width / (width - 2))}


def inkling(stated: Stated, shape: Part) -> None:
    shape["scales"]["attention"] = 1 / shape["head_dim"]


def minicpm3(stated: Stated, shape: Part) -> None:
    shape["scales"]["residual"] = stated.number("scale_depth") / shape["layers"] ** 0.5
    shape["scales"]["logits"] = stated.number("dim_model_base") / shape["hidden"]


def mimo(stated: Stated, shape: Part) -> None:
    if stated.number("attention_value_scale") != 1:
        shape["extras"].append(extras.MULTIPLIERS)


def kimi_linear(stated: Stated, shape: Part) -> None:
    shape["attention_residuals"] = stated.keys.count("attn_res_block_size")


def deepseek_v4(stated: Stated, shape: Part) -> None:
    """Compressed layers have their own base, and only they are scaled."""
    table, keys = rope_table(stated), stated.keys
    is_nested = isinstance(table.get("compress"), Mapping)
    compressed = table["compress"] if is_nested else {**table, "rope_theta": None}
    width = (
        {"share": keys.count("qk_rope_head_dim") / shape["head_dim"]}
        if keys.count("qk_rope_head_dim")
        else {}
    )
    for key, entries, base in (
        ("rope", {"attention_factor": 1, **compressed}, stated.number("compress_rope_theta")),
        ("sliding_rope", table.get("main"), 0.0),
    ):
        shape[key] = (rope_of(stated, entries, shape, base) or {}) | width | {"interleaved": True}
    if shape.get("router"):
        kinds = keys.per_layer("mlp_layer_types", shape["layers"])
        hashed = kinds.count("hash_moe") if kinds else keys.count("num_hash_layers", 3)
        shape["router"]["hash_layers"] = min(hashed, shape["layers"])


def step(stated: Stated, shape: Part) -> None:
    """Its older configs list a base and a share for each layer."""
    config, table = stated.keys.config, rope_table(stated)
    kinds = stated.keys.per_layer("layer_types", shape["layers"]) or ["full_attention"]
    for key, kind in (("rope", "full_attention"), ("sliding_rope", "sliding_attention")):
        place = kinds.index(kind) if kind in kinds else 0
        base, share = (_listed(config.get(name)) for name in ("rope_theta", "partial_rotary_factors"))
        entries = {
            "rope_theta": base[min(place, len(base) - 1)] if base else 10_000,
            "partial_rotary_factor": share[min(place, len(share) - 1)] if share else 1,
        }
        own = table.get(kind, table if key == "rope" else {})
        alone = Stated({"max_position_embeddings": Keys(config, {}).count("max_position_embeddings")}, None)
        shape[key] = rope_of(alone, {**entries, **own} if isinstance(own, Mapping) else entries, shape)
