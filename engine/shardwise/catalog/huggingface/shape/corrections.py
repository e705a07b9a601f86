"""What single families do their own way. Each function corrects a shape read from the usual keys."""

from collections.abc import Mapping
from typing import Any

from shardwise.catalog.blocks.extra_projection import mixing_width
from shardwise.catalog.huggingface.keys import Keys
from shardwise.inputs.numbers import real_number

Shape = dict[str, Any]


def gpt2(keys: Keys, shape: Shape) -> None:
    shape["positions"] = keys.size("max_position_embeddings")
    if keys.flag("multi_query"):
        shape["kv_heads"] = 1


def gpt_neo(keys: Keys, shape: Shape) -> None:
    shape["positions"] = keys.size("max_position_embeddings")
    types = keys.per_layer("attention_layers", shape["layers"])
    if local := types.count("local") if types else shape["layers"] // 2:
        shape.update(sliding_window=keys.size("window_size"), sliding_layers=local)


def opt(keys: Keys, shape: Shape) -> None:
    shape["positions"] = keys.size("max_position_embeddings") + 2
    if (width := keys.size("word_embed_proj_dim", shape["hidden"])) != shape["hidden"]:
        shape["embedding_width"] = width
    if not keys.flag("do_layer_norm_before", True) or keys.flag("_remove_final_layer_norm"):
        shape["outer_norms"] = 0
    if not keys.flag("layer_norm_elementwise_affine", True):
        shape.update(layer_norms=0, outer_norms=0)


def falcon(keys: Keys, shape: Shape) -> None:
    grouped = keys.flag("new_decoder_architecture", keys.states("n_head_kv"))
    if not grouped:
        shape["kv_heads"] = 1 if keys.flag("multi_query", True) else shape["heads"]
    if keys.flag("parallel_attn", True):
        shape["layer_norms"] = keys.size("num_ln_in_parallel_attn", 2 if grouped else 1)
    if not keys.states("tie_word_embeddings"):
        keys.warnings.append(
            "The output matrix is tied to the input table, as is Falcon's default, and counted once. "
            "A checkpoint may store it twice."
        )


def mpt(keys: Keys, shape: Shape) -> None:
    """Follows what the keys say, although `transformers` builds every MPT with ALiBi and no biases."""
    spelling, ratio = keys.find("expansion_ratio")
    if ratio is not None and not keys.states("intermediate_size"):
        shape["ffn"] = real_number(ratio, spelling) * shape["hidden"] // 1
    if not keys.flag("no_bias", True):
        shape.update(qkv_bias=True, out_bias=True, mlp_bias=True, norm_bias=True)
    other_positions = keys.flag("attn_config.alibi", True) or keys.flag("attn_config.rope")
    if keys.flag("learned_pos_emb", True) and not other_positions:
        shape["positions"] = keys.size("max_position_embeddings", 2048)
    attention = keys.text("attn_config.attn_type")
    if attention != "grouped_query_attention":
        shape["kv_heads"] = 1 if attention == "multiquery_attention" else shape["heads"]
    shape["gated"] = keys.text("ffn_config.ffn_type") == "mptglu"


def stablelm(keys: Keys, shape: Shape) -> None:
    if keys.flag("use_parallel_residual"):
        shape["layer_norms"] = 1


def granite_hybrid(keys: Keys, shape: Shape) -> None:
    if not shape.get("experts"):
        shape["ffn"] = keys.size("shared_intermediate_size")


def deepseek_v4(keys: Keys, shape: Shape) -> None:
    streams = keys.size("hc_mult")
    shape.update(residual_streams=streams, extra_width=mixing_width(streams))


def inkling(keys: Keys, shape: Shape) -> None:
    if shape.get("sliding_layers"):
        shape["sliding_kv_heads"] = keys.size("swa_num_key_value_heads")
    shape["extra_width"] = shape["heads"] * keys.count("d_rel")
    keys.warnings.append("Its short convolutions and relative-position tables are left out.")
    for key, name, usual in (("heads", "swa_num_attention_heads", 64), ("head_dim", "swa_head_dim", 128)):
        if shape.get("sliding_layers") and (size := keys.size(name, usual)) != shape[key]:
            shape[f"sliding_{key}"] = size


def pruned_head(keys: Keys, shape: Shape) -> None:
    """A shape has one vocabulary for its input and its output."""
    if keys.count("output_vocab_size", shape["vocab"]) != shape["vocab"]:
        keys.not_understood.append("output_vocab_size")


def mllama(keys: Keys, shape: Shape) -> None:
    keys.warnings.append("Layers that attend to the image are counted and priced as self-attention layers.")


def unchecked(keys: Keys, shape: Shape) -> None:
    keys.warnings.append("This family ships its own code, so the count is not checked against transformers.")


def first_qwen(keys: Keys, shape: Shape) -> None:
    shape["ffn"] //= 2  # its intermediate_size covers the gate and the up projection together
    unchecked(keys, shape)


def chatglm(keys: Keys, shape: Shape) -> None:
    if keys.flag("multi_query_attention"):
        shape["kv_heads"] = keys.size("multi_query_group_num")
    shape["gated"] = not keys.states("inner_hidden_size")  # only the first generation has this key
    unchecked(keys, shape)


def ling_delta_rule(keys: Keys, shape: Shape) -> None:
    if "linear" in shape:
        shape["linear"] |= {"decay_rank": 0, "gate_rank": 0, "channel_decay": True}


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
    if width := keys.count("hidden_size_per_layer_input", 256 if has_tables else 0):
        shape["layer_embedding"] = {"width": width, "vocab": vocab}
    if shape.get("experts"):
        # Three more norms, and the router's scales of its input and of each expert.
        shape.update(layer_norms=8, router_bias=True)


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


def longcat(keys: Keys, shape: Shape) -> None:
    if (experts := shape.get("experts")) and (idle := keys.count("zero_expert_num")):
        shape.update(zero_experts=idle, top_k=max(1, round(shape["top_k"] * experts / (experts + idle))))
    if ratio := keys.count("ngram_vocab_size_ratio"):
        shape["ngram_rows"] = ratio * shape["vocab"]
        unchecked(keys, shape)


def ouro(keys: Keys, shape: Shape) -> None:
    shape["loops"] = keys.size("total_ut_steps", 4)
    unchecked(keys, shape)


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
