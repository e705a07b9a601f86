"""The attention keys of a config."""

from collections.abc import Callable
from typing import Any

from shardwise.catalog.huggingface.keys import Keys
from shardwise.catalog.layers import shortest_period
from shardwise.catalog.model import (
    ABSENT,
    COMPRESSED,
    CONVOLUTION,
    GATED_LINEAR,
    HEAVILY_COMPRESSED,
    INDEXED,
    LINEAR,
    MAMBA,
    ORDINARY,
    PARALLEL,
    REUSED,
)
from shardwise.errors import InputError, quoted

# Whether layer i slides, in a config that does not list its layer types.
SlidingRule = Callable[[Keys, int], bool]

# Layer types for which `transformers` has no word of their own.
LIGHTNING, WITH_MAMBA, NO_MIXER = "lightning", "attention with mamba", "no mixer"
_SLIDING_TYPES = {"sliding_attention", "chunked_attention", "hybrid_sliding"}
_LETTERS = {
    **dict.fromkeys(("full_attention", "attention", "hybrid", *_SLIDING_TYPES), ORDINARY),
    "linear_attention": LINEAR,
    LIGHTNING: GATED_LINEAR,
    "mamba": MAMBA,
    WITH_MAMBA: PARALLEL,
    "conv": CONVOLUTION,
    NO_MIXER: ABSENT,
    "indexed_attention": INDEXED,
    "deepseek_sparse_attention": INDEXED,
    "compressed_sparse_attention": COMPRESSED,
    "heavily_compressed_attention": HEAVILY_COMPRESSED,
}
_BY_RATIO = {"0": ORDINARY, "4": COMPRESSED, "128": HEAVILY_COMPRESSED}


def _translated(entries: list[str], letters: dict[str, str], key: str) -> str:
    if strange := next((entry or " " for entry in entries if entry not in letters), None):
        raise InputError(f"{key} has layers of the kind {quoted(strange)}, which is not modelled")
    return "".join(letters[entry] for entry in entries)


def _letters(keys: Keys, layers: int) -> str:
    if types := keys.per_layer("layer_types", layers):
        return _translated(types, _LETTERS, "layer_types")
    if ratios := keys.per_layer("compress_ratios", layers):
        return _translated(ratios, _BY_RATIO, "compress_ratios")
    if marks := keys.per_layer("sparse_attention_config.sparse_attention_freq", layers):
        return "".join(ORDINARY if mark == "0" else INDEXED for mark in marks)
    if linear := keys.indices("linear_attn_config.kda_layers"):
        return "".join(LINEAR if i + 1 in linear else ORDINARY for i in range(layers))
    if interval := keys.count("full_attention_interval"):
        # Kimi Linear's period starts with its full layer, except at the very start.
        shift = 0 if keys.count("linear_num_heads") else 1
        return "".join(
            LINEAR if (i + shift) % interval or i + shift == 0 else ORDINARY for i in range(layers)
        )
    if keys.count("o_lora_rank"):
        return "".join(COMPRESSED if i > 1 and i % 2 else HEAVILY_COMPRESSED for i in range(layers))
    return (INDEXED if keys.count("index_topk") else ORDINARY) * layers


def _reuses_selection(keys: Keys, layers: int) -> list[bool]:
    pattern = keys.text("index_topk_pattern")
    if pattern and not keys.states("indexer_types"):
        return [pattern[i : i + 1] == "s" for i in range(layers)]
    if types := keys.per_layer("indexer_types", layers) or keys.per_layer("index_topk_pattern", layers):
        return [kind == "shared" for kind in types]
    period, offset = keys.count("index_topk_freq") or 1, keys.count("index_skip_topk_offset", 2)
    return [max(i - offset + 1, 0) % period != 0 for i in range(layers)]


def _pattern(keys: Keys, layers: int) -> str:
    letters = _letters(keys, layers)
    if INDEXED in letters:
        pairs = zip(letters, _reuses_selection(keys, layers), strict=True)
        letters = "".join(REUSED if letter == INDEXED and reuses else letter for letter, reuses in pairs)
    return shortest_period(letters, ORDINARY)


def _linear(keys: Keys) -> dict[str, int]:
    kernel = keys.count("linear_conv_kernel_dim", 4)
    if heads := keys.count("linear_num_heads"):
        dim = keys.size("linear_head_dim")
        gate_rank = 0 if keys.flag("linear_attn_config.use_full_rank_gate") else dim
        sizes = {"key_heads": heads, "value_heads": heads, "key_dim": dim, "value_dim": dim}
        return sizes | {"conv_kernel": kernel, "decay_rank": dim, "gate_rank": gate_rank}
    if not keys.count("linear_num_value_heads"):
        raise InputError("the config has linear-attention layers of a kind that is not modelled")
    return {
        "key_heads": keys.size("linear_num_key_heads"),
        "value_heads": keys.size("linear_num_value_heads"),
        "key_dim": keys.size("linear_key_head_dim"),
        "value_dim": keys.size("linear_value_head_dim"),
        "conv_kernel": kernel,
    }


def _mamba(keys: Keys, hidden: int) -> dict[str, Any]:
    width = keys.count("mamba_d_ssm") or keys.size("mamba_expand", 2) * hidden
    step_rank = keys.count("mamba_dt_rank")
    heads = width if step_rank else keys.size("mamba_n_heads")
    derived = step_rank or keys.text("mamba_d_head") == "auto"
    return {
        "heads": heads,
        "head_dim": width // heads if derived else keys.size("mamba_d_head", width // heads),
        "state": keys.size("mamba_d_state"),
        "groups": keys.size("mamba_n_groups", 1),
        "conv_kernel": keys.size("mamba_d_conv", 4),
        "chunk": keys.size("mamba_chunk_size", 128),
        "step_rank": step_rank,
        "conv_bias": keys.flag("mamba_conv_bias", True),
        "bias": keys.flag("mamba_proj_bias"),
        "norm": keys.flag("mamba_rms_norm", True),
    }


def _sparse(keys: Keys) -> dict[str, int]:
    return {
        "selected": keys.size("index_topk", keys.count("index_topk_blocks") * keys.count("index_block_size")),
        "index_heads": keys.size("index_n_heads"),
        "index_head_dim": keys.size("index_head_dim"),
    }


def _projections(keys: Keys, hidden: int, heads: int) -> dict[str, Any]:
    if keys.count("kv_lora_rank"):
        mla = {key: keys.count(key) for key in ("q_lora_rank", "kv_lora_rank", "qk_rope_head_dim")}
        mla["qk_nope_head_dim"] = keys.size("qk_nope_head_dim")
        mla["v_head_dim"] = keys.size("v_head_dim", hidden // heads)
        return {"mla": mla, "attention_gate": keys.flag("mla_use_output_gate")}
    if hidden % heads and not keys.count("head_dim"):
        raise InputError(
            f"the config needs head_dim: {heads:,} heads do not divide a hidden size of {hidden:,}"
        )
    shape: dict[str, Any] = {
        "kv_heads": keys.size("num_key_value_heads", heads),
        "head_dim": keys.size("head_dim", hidden // heads),
    }
    if out_rank := keys.count("o_lora_rank"):
        shape["low_rank"] = {
            "q_rank": keys.size("q_lora_rank"),
            "out_rank": out_rank,
            "out_groups": keys.size("o_groups"),
        }
    return shape


def sliding_marks(keys: Keys, layers: int, rule: SlidingRule | None) -> list[bool]:
    if types := keys.per_layer("layer_types", layers):
        return [kind in _SLIDING_TYPES or "compressed" in kind for kind in types]
    return [rule(keys, i) for i in range(layers)] if rule else []


def _sliding(keys: Keys, layers: int, rule: SlidingRule | None) -> dict[str, int]:
    chunk = keys.count("attention_chunk_size")
    types = keys.per_layer("layer_types", layers)
    if not (rule or types) or not keys.flag("use_sliding_window", True):
        return {}
    sliding = max(0, keys.count("sliding_window", least=-1))
    if sliding and ("chunked_attention" not in types if types else sliding == chunk):
        chunk = 0  # some configs repeat their window under this name, for inference engines
    window = chunk or sliding
    if not window:
        return {}
    count = sum(sliding_marks(keys, layers, rule))
    return {"sliding_window": window, "sliding_layers": count, "chunked": chunk > 0} if count else {}


def attention_shape(keys: Keys, layers: int, hidden: int, rule: SlidingRule | None) -> dict[str, Any]:
    heads, pattern = keys.size("num_attention_heads"), _pattern(keys, layers)
    shape = {"heads": heads, "attention_pattern": pattern}
    shape |= _projections(keys, hidden, heads) | _sliding(keys, layers, rule)
    if LINEAR in pattern:
        shape["linear"] = _linear(keys)
    if set(pattern) & {INDEXED, REUSED, COMPRESSED}:
        shape["sparse"] = _sparse(keys)
    if set(pattern) & {MAMBA, PARALLEL}:
        shape["mamba"] = _mamba(keys, hidden)
    if GATED_LINEAR in pattern:
        shape["gated_linear"] = {"heads": heads, "head_dim": keys.size("head_dim", hidden // heads)}
    if CONVOLUTION in pattern:
        shape["short_conv"] = keys.size("conv_L_cache", 3)
    return shape
