"""What the families in `recent_families` do their own way. See `quirks` and `hybrids` for the two forms."""

from collections.abc import Mapping
from typing import Any

from shardwise.catalog.huggingface.hybrids import Usual
from shardwise.catalog.huggingface.keys import Keys
from shardwise.catalog.huggingface.quirks import Shape, unchecked
from shardwise.inputs.numbers import whole_number


def ling_delta_rule(keys: Keys, shape: Shape) -> None:
    if "linear" in shape:
        shape["linear"] |= {"decay_rank": 0, "gate_rank": 0, "channel_decay": True}


def gemma4_layers(keys: Keys) -> Usual:
    """The last layer never slides. The dense MLP beside the experts is a shared expert in all but name."""
    layers = keys.layers()
    implied = ["sliding_attention" if (i + 1) % 6 else "full_attention" for i in range(layers)]
    usual = {"layer_types": [*(keys.per_layer("layer_types", layers) or implied)[:-1], "full_attention"]}
    if not keys.flag("enable_moe_block"):
        return usual | {"num_experts": 0}
    width = keys.count("expert_intermediate_size") or keys.size("moe_intermediate_size")
    return usual | {
        "moe_intermediate_size": width,
        "shared_intermediate_size": keys.size("intermediate_size"),
    }


def _gemma4_full_layers(keys: Keys, shape: Shape) -> dict[str, Any]:
    """Their heads' width and their KV heads, which a newer config repeats for each layer."""
    listed = keys.find("per_layer_config")[1]
    if not isinstance(listed, Mapping):
        kv_heads = keys.count("num_global_key_value_heads") if shape["keys_are_values"] else 0
        return {"head_dim": keys.size("global_head_dim", 512), "kv_heads": kv_heads or shape["kv_heads"]}
    first = next((entry for entry in listed.values() if isinstance(entry, Mapping)), {})
    if any(entry != first for entry in listed.values()) or set(first) - {"head_dim", "num_key_value_heads"}:
        keys.not_understood.append("per_layer_config")
    own = Keys(first, {})
    return {
        "head_dim": own.size("head_dim", shape["head_dim"]),
        "kv_heads": own.size("num_key_value_heads", shape["kv_heads"]),
    }


def gemma4(keys: Keys, shape: Shape) -> None:
    shape["keys_are_values"] = keys.flag("attention_k_eq_v")
    shape |= {"sliding_head_dim": shape["head_dim"], "sliding_kv_heads": shape["kv_heads"]}
    shape |= _gemma4_full_layers(keys, shape)
    shape["shared_kv_layers"] = keys.count("num_kv_shared_layers")
    if keys.flag("use_double_wide_mlp"):
        shape["shared_kv_ffn"] = 2 * shape["ffn"]
    has_tables = "unified" not in keys.text("model_type")
    vocab = keys.count("vocab_size_per_layer_input", 262144)
    if width := keys.count("hidden_size_per_layer_input", 256 * has_tables):
        shape["layer_embedding"] = {"width": width, "vocab": vocab}
    if shape.get("experts"):
        # Three more norms, and the router's scales of its input and of each expert.
        shape.update(layer_norms=8, router_bias=True)


def mimo_layers(keys: Keys) -> Usual:
    layers = keys.layers()
    marks = keys.per_layer("hybrid_layer_pattern", layers) or [str(i and (i + 1) % 6) for i in range(layers)]
    implied = ["full_attention" if mark == "0" else "sliding_attention" for mark in marks]
    return {"layer_types": keys.per_layer("layer_types", layers) or implied}


def mimo(keys: Keys, shape: Shape) -> None:
    shape["value_dim"] = keys.size("v_head_dim")
    shape["sliding_kv_heads"] = keys.size("swa_num_key_value_heads", 2 * shape["kv_heads"])
    shape["sliding_sinks"] = keys.flag("add_swa_attention_sink_bias", True)
    shape["attention_sinks"] = keys.flag("add_full_attention_sink_bias")
    for key, usual, name in (
        ("sliding_heads", "heads", "num_attention_heads"),
        ("sliding_head_dim", "head_dim", "head_dim"),
    ):
        if (size := keys.size(f"swa_{name}", shape[usual])) != shape[usual]:
            shape[key] = size
    if keys.size("swa_v_head_dim", shape["value_dim"]) != shape["value_dim"]:
        keys.not_understood.append("swa_v_head_dim")


def longcat_layers(keys: Keys) -> Usual:
    """Each of its layers is two of ours. The MLP beside the experts is a shared expert in all but name."""
    pairs = min(keys.count("num_layers") or keys.layers(), keys.layers())
    return {
        "num_hidden_layers": 2 * pairs,
        "mlp_layer_types": ["sparse", "dense"] * pairs,
        "shared_intermediate_size": keys.size("intermediate_size"),
    }


def longcat(keys: Keys, shape: Shape) -> None:
    if (experts := shape.get("experts")) and (idle := keys.count("zero_expert_num")):
        shape.update(zero_experts=idle, top_k=max(1, round(shape["top_k"] * experts / (experts + idle))))
    if ratio := keys.count("ngram_vocab_size_ratio"):
        shape["ngram_rows"] = ratio * shape["vocab"]
        unchecked(keys, shape)


def ouro(keys: Keys, shape: Shape) -> None:
    shape["loops"] = keys.size("total_ut_steps", 4)
    unchecked(keys, shape)


def step_layers(keys: Keys) -> Usual:
    name, listed = keys.find("moe_layers_enum")
    entries = listed.split(",") if isinstance(listed, str) else listed
    return {"moe_layers": [whole_number(i, name) for i in entries]} if isinstance(entries, list) else {}


def step(keys: Keys, shape: Shape) -> None:
    other = keys.count("attention_other_setting.num_attention_heads")
    shape["sliding_heads"] = keys.count("num_sliding_attention_heads", other)


def laguna(keys: Keys, shape: Shape) -> None:
    layers = shape["layers"]
    types = keys.per_layer("layer_types", layers) or [""] * layers
    listed = keys.per_layer("num_attention_heads_per_layer", layers) or ()
    for key, slides in (("heads", False), ("sliding_heads", True)):
        sizes = {size for kind, size in zip(types, listed, strict=False) if ("sliding" in kind) == slides}
        if len(sizes) > 1:
            keys.not_understood.append("num_attention_heads_per_layer")
        elif sizes:
            shape[key] = sizes.pop()
    if "element" in keys.text("gating"):
        shape.update(head_gate=False, attention_gate=True)
