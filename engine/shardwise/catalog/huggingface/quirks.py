"""What single families do their own way. Each function corrects a shape read from the usual keys."""

from typing import Any

from shardwise.catalog.blocks.extra_projection import mixing_width
from shardwise.catalog.huggingface.keys import Keys
from shardwise.inputs.numbers import real_number

Shape = dict[str, Any]


def every_layer(keys: Keys, layer: int) -> bool:
    return True


def all_but_each_nth(keys: Keys, layer: int) -> bool:
    """The period is a number, or letters for local and global layers."""
    letters = keys.text("sliding_window_pattern")
    if letters.isalpha():
        return letters[layer % len(letters)] == "l"
    return (layer + 1) % keys.size("sliding_window_pattern", 1) != 0


def as_stated(keys: Keys, layer: int) -> bool:
    return all_but_each_nth(keys, layer) if keys.states("sliding_window_pattern") else True


def late_layers(keys: Keys, layer: int) -> bool:
    return layer >= keys.count("max_window_layers")


def early_even_layers(keys: Keys, layer: int) -> bool:
    return layer % 2 == 0 and layer < keys.count("max_window_layers")


def rotary_layers(keys: Keys, layer: int) -> bool:
    marks = keys.find("no_rope_layers")[1]
    if isinstance(marks, list) and layer < len(marks):
        return marks[layer] not in (0, "0")
    return (layer + 1) % keys.size("no_rope_layer_interval", 4) != 0


def layers_without_rotary(keys: Keys, layer: int) -> bool:
    return not rotary_layers(keys, layer)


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


def ernie(keys: Keys) -> dict[str, Any]:
    """PaddlePaddle's configs count some empty layers at the end, which balance its pipeline."""
    return {"num_hidden_layers": keys.layers() - keys.count("remove_tail_layer")}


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
