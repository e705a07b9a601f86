"""A model from MaxText's `model_name`, or from its sizes and its decoder block (see decoders.py)."""

from collections.abc import Callable
from functools import partial
from typing import Any

from shardwise.catalog.model import INDEXED, LINEAR, ORDINARY, REUSED
from shardwise.reading.findings import Findings
from shardwise.reading.model_names import shape_named
from shardwise.reading.settings import Settings

Shape = dict[str, Any]

# With the defaults of base.yml.
_SIZES = {
    "layers": ("base_num_decoder_layers", 16),
    "hidden": ("base_emb_dim", 2048),
    "ffn": ("base_mlp_dim", 7168),
    "heads": ("base_num_query_heads", 16),
    "kv_heads": ("base_num_kv_heads", 16),
    "head_dim": ("head_dim", 128),
    "vocab": ("vocab_size", 32_000),
}
_LATENT = {
    "q_lora_rank": 0,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
}
_LINEAR = {
    "key_heads": "gdn_num_key_heads",
    "value_heads": "gdn_num_value_heads",
    "key_dim": "gdn_key_head_dim",
    "value_dim": "gdn_value_head_dim",
    "conv_kernel": "gdn_conv_kernel_dim",
}
_INDEXER = {
    "selected": "indexer_topk",
    "index_heads": "indexer_n_heads",
    "index_head_dim": "indexer_head_dim",
}


def _counts(settings: Settings, names: dict[str, str]) -> Shape:
    return {key: settings.count(name) for key, name in names.items()}


def _plain(settings: Settings, layers: int) -> Shape:
    return {"qkv_bias": settings.switch("attention_bias"), "qk_norm": "head" * settings.switch("use_qk_norm")}


def _gemma2(settings: Settings, layers: int) -> Shape:
    return {
        "layer_norms": 4,
        "sliding_window": settings.count("sliding_window_size"),
        "sliding_layers": layers // 2,
    }


def _gemma3(settings: Settings, layers: int) -> Shape:
    window = settings.count("sliding_window_size", default=1024)
    return {
        "layer_norms": 4,
        "qk_norm": "head",
        "sliding_window": window,
        "sliding_layers": layers - layers // 6,
    }


def _gpt_oss(settings: Settings, layers: int) -> Shape:
    return {
        "sliding_window": settings.count("sliding_window_size"),
        "sliding_layers": layers // 2,
        "attention_sinks": settings.switch("attention_sink"),
        **dict.fromkeys(("qkv_bias", "out_bias"), settings.switch("attention_bias")),
        "mlp_bias": settings.switch("mlp_bias"),
    }


def _llama4(settings: Settings, layers: int) -> Shape:
    dense = layers - layers // settings.count("interleave_moe_layer_step", default=1)
    return {
        "sliding_window": settings.count("chunk_attn_window_size"),
        "sliding_layers": layers - layers // settings.count("nope_layer_interval", default=4),
        "chunked": True,
        "dense_layers": dense,
        "interleaved": dense > 0,
    }


def _deepseek(settings: Settings, layers: int) -> Shape:
    shape: Shape = {
        "mla": {name: settings.count(name, default=usual, least=0) for name, usual in _LATENT.items()},
        "dense_layers": settings.count("first_num_dense_layers", default=0, least=0),
    }
    if not settings.switch("use_indexer"):
        return shape
    pattern = settings.word("index_share_pattern") if settings.switch("use_index_share") else "f"
    kinds = pattern.replace("f", INDEXED).replace("s", REUSED)
    return shape | {"sparse": _counts(settings, _INDEXER), "attention_pattern": kinds}


def _qwen3_next(settings: Settings, layers: int) -> Shape:
    cycle = min(layers, settings.count("inhomogeneous_layer_cycle_interval", default=4), 4096)
    return {
        "linear": _counts(settings, _LINEAR),
        "attention_pattern": LINEAR * (cycle - 1) + ORDINARY,
        "attention_gate": True,
        "qk_norm": "head",
        "shared_gate": settings.count("shared_experts", default=0, least=0) > 0,
    }


_BLOCKS: dict[str, Callable[[Settings, int], Shape]] = {
    **dict.fromkeys(
        ("default", "llama2", "mistral", "mixtral", "gemma", "qwen2", "qwen3", "qwen3_moe"), _plain
    ),
    **dict.fromkeys(("deepseek", "glm5"), _deepseek),
    **dict.fromkeys(("qwen3_next", "qwen3_5"), _qwen3_next),
    "gemma2": _gemma2,
    "gemma3": _gemma3,
    "gpt_oss": _gpt_oss,
    "llama4": _llama4,
}


def _block(settings: Settings) -> str:
    return settings.word("decoder_block", default="llama2").removeprefix("decoderblocktype.")


def _features(found: Findings) -> Shape:
    settings = found.settings
    if _block(settings) not in _BLOCKS:
        raise settings.unreadable("a decoder block that Shardwise reads")
    shape = _BLOCKS[_block(settings)](settings, found.need("model.layers"))
    if settings.count("num_experts", default=1) > 1:
        width = settings.count("base_moe_mlp_dim", default=-1, least=-1)
        shape |= {
            "experts": settings.count("num_experts"),
            "top_k": settings.count("num_experts_per_tok", default=1),
            "expert_ffn": width if width > 0 and _block(settings) != "mixtral" else found.need("model.ffn"),
            "shared_experts": settings.count("shared_experts", default=0, least=0),
            "router_bias": settings.switch("routed_bias"),
        }
    return {key: value for key, value in shape.items() if value}


def _stated_shape(found: Findings) -> None:
    settings = found.settings

    def size(key: str) -> int:
        name, usual = _SIZES[key]
        stated = settings.count(name, default=usual if settings.whole else None)
        # Gemma 2's layer is a local and a global one.
        return 2 * stated if key == "layers" and _block(settings) == "gemma2" else stated

    for key in _SIZES:
        found.derive(f"model.{key}", partial(size, key))
    found.derive("model.tied_embeddings", lambda: settings.switch("logits_via_embedding"))
    found.derive("model.gated", lambda: len(settings.words("mlp_activations")) != 1)
    found.derive("model", lambda: _features(found))


def _restates(found: Findings, named: Shape) -> bool:
    """Whether the settings spell out the model that they also name."""
    stated = {key: found.maybe(partial(found.settings.count, name)) for key, (name, _) in _SIZES.items()}
    return "decoder_block" in found.settings.table and all(named.get(key) == stated[key] for key in stated)


def read_model(found: Findings) -> None:
    """The yml of a `model_name` wins over the sizes, unless `override_model_config` is set."""
    settings = found.settings
    name = found.maybe(lambda: settings.word("model_name", "model", default="default"))
    has_sizes = all(name in settings.table for name in ("base_emb_dim", "base_num_decoder_layers"))
    is_logged = has_sizes and settings.table["base_emb_dim"].logged
    named = found.maybe(lambda: shape_named(name or ""))
    if has_sizes and (is_logged or not named or _restates(found, named)):
        _stated_shape(found)
    elif name != "default":
        found.derive("model", lambda: shape_named(settings.word("model_name", "model")))
        overridden = found.maybe(lambda: settings.switch("override_model_config"))
        for key, (size, _) in _SIZES.items():
            if overridden and size in settings.table:
                found.derive(f"model.{key}", partial(settings.count, size))
    elif any(size in settings.table for size, _ in _SIZES.values()):
        _stated_shape(found)
