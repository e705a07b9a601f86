"""A shape from the parts that a recipe puts together."""

from typing import Any

from shardwise.catalog.blocks.compressor import POOLED
from shardwise.catalog.blocks.extra_projection import mixing_width
from shardwise.catalog.model import LINEAR, ORDINARY
from shardwise.frameworks.torchtitan.read.hyperparameters import at, hyperparameters, part_of, window
from shardwise.frameworks.torchtitan.settings import (
    HEADS,
    KIMI_LINEAR_ATTENTION,
    LATENT_ATTENTION,
    LOW_RANK_ATTENTION,
    QWEN_LINEAR_ATTENTION,
    SPARSE_ATTENTION,
)
from shardwise.inputs.python import Call

# What each builder's attention always has.
_BUILT_IN: dict[str, dict[str, Any]] = {
    "_make_gptoss_attn_config": dict.fromkeys(("qkv_bias", "out_bias", "mlp_bias", "attention_sinks"), True),
    "_qwen35_attention_config": {"attention_gate": True, "qk_norm": "head"},
    "_mla_config": {"attention_gate": True},
    "_make_v4_attn_config": {"attention_sinks": True, "kv_heads": 1},
}
_DELTA_RULES = {"_qwen35_deltanet_config": QWEN_LINEAR_ATTENTION, "_kda_config": KIMI_LINEAR_ATTENTION}


def _is_linear(attention: Any) -> bool:
    return getattr(attention, "name", "") in _DELTA_RULES


def _letter(attention: Any) -> str:
    pooled = (letter for letter, ratio in POOLED.items() if ratio == at(attention, "compress_ratio"))
    return LINEAR if _is_linear(attention) else next(pooled, ORDINARY)


def _attention(attentions: list[Any]) -> dict[str, Any]:
    first = next((one for one in attentions if not _is_linear(one)), None)
    linear = next(filter(_is_linear, attentions), None)
    windows, pattern = list(filter(None, map(window, attentions))), "".join(map(_letter, attentions))
    latent = {key: at(first, name) for key, name in LATENT_ATTENTION.items()}
    shape = {
        **{key: at(first, name) for key, name in HEADS.items()},
        "qk_norm": "head" if at(first, "qk_norm") else None,
        "qkv_bias": at(first, "qkv_linear", "wqkv", "bias"),
        "out_bias": at(first, "wo", "bias"),
        "mla": latent if at(first, "kv_lora_rank") else None,
        "linear": linear and part_of(linear, _DELTA_RULES[linear.name]),
        "sliding_window": windows[0] if windows else None,
        "sliding_layers": len(windows) or None,
        "attention_pattern": pattern if pattern.strip(ORDINARY) else None,
    }
    shape["heads"] = shape["heads"] or at(first, "num_heads")
    if at(first, "o_lora_rank"):
        shape |= {"low_rank": part_of(first, LOW_RANK_ATTENTION), "sparse": part_of(first, SPARSE_ATTENTION)}
    return shape | _BUILT_IN.get(getattr(first, "name", ""), {})


def _experts(moe: Any) -> dict[str, Any]:
    width = (
        at(moe, "routed_experts", "hidden_dim") or at(moe, "moe_inter_dim") or at(moe, "expert_hidden_dim")
    )
    shared = at(moe, "shared_experts", "hidden_dim")
    is_whole = isinstance(shared, int) and isinstance(width, int) and width > 0 and shared % width == 0
    return {
        "experts": at(moe, "num_experts"),
        "top_k": at(moe, "router", "top_k") or at(moe, "top_k"),
        "router_bias": at(moe, "router", "bias") or None,
        "expert_ffn": width,
        "expert_latent": at(moe, "latent_dim"),
        "shared_experts": at(moe, "num_shared_experts") or (shared // width if is_whole else shared and 1),
        "shared_ffn": None if is_whole else shared,
        "shared_gate": getattr(at(moe, "shared_experts"), "name", "") == "_shared_experts_config" or None,
    }


def shape_built(whole: Call) -> dict[str, Any]:
    """None stands for a key that the recipe does not state."""
    blocks, streams = whole.fields["layers"], at(whole, "hc_mult")
    attentions = [at(block, "attention") for block in blocks]
    parts = [at(block, "moe") or at(block, "feed_forward") for block in blocks]
    sparse = [bool(at(part, "num_experts")) for part in parts]
    moe = parts[sparse.index(True)] if any(sparse) else None
    shape = {
        "layers": len(blocks),
        "hidden": at(whole, "dim"),
        "vocab": at(whole, "vocab_size"),
        "tied_embeddings": at(whole, "enable_weight_tying"),
        "residual_streams": streams,
        "extra_width": mixing_width(streams) if isinstance(streams, int) else None,
        "attention_residuals": at(blocks[0], "attn_res_block_size"),
        **_attention(attentions),
    }
    if moe:
        shape |= _experts(moe)
        shape |= {
            "dense_layers": sparse.count(False) or None,
            "interleaved": sparse != sorted(sparse) or None,
        }
    shape["ffn"] = shape["expert_ffn"] if all(sparse) else at(parts[sparse.index(False)], "hidden_dim")
    rotatable = [None if _is_linear(one) or not isinstance(one, Call) else one for one in attentions]
    return shape | hyperparameters(whole, rotatable, moe, sparse.count(False))
