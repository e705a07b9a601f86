"""A model from MaxText's `model_name`, or from its sizes and its decoder block (see decoders.py)."""

from collections.abc import Callable

from shardwise.catalog.blocks.extra_projection import mixing_width
from shardwise.catalog.model import INDEXED, LINEAR, ORDINARY, REUSED
from shardwise.catalog.model_presets import MODELS
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.common.read.model_names import shape_named
from shardwise.frameworks.maxtext.configs import model_files, weighty_defaults
from shardwise.frameworks.maxtext.model.decoders import COMPRESS_RATIOS
from shardwise.frameworks.maxtext.read.hyperparameters import Shape, hyperparameters
from shardwise.frameworks.maxtext.read.precedence import model_name
from shardwise.inputs.settings import Settings, UnknownError

# Each with its share of `global_parameter_scale`'s doublings, which go to these in turn (configs/types.py).
_SIZES = {
    "layers": ("base_num_decoder_layers", 0),
    "hidden": ("base_emb_dim", 1),
    "ffn": ("base_mlp_dim", 2),
    "heads": ("base_num_query_heads", 2),
    "kv_heads": ("base_num_kv_heads", 2),
}
_LATENT = ("q_lora_rank", "kv_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim")
_MOST_LAYERS = 4096
_BALANCING = {
    "load_balance_loss_weight": ("aux_loss", "sequence_aux_loss"),
    "n_routing_groups": ("groups", "top_groups"),
}
# A block is built from these as its model's file gives them, and they add nothing to the shape.
_FOLLOWING = (
    "inhomogeneous_layer_cycle_interval", "use_post_attn_norm", "use_post_ffw_norm", "use_qk_norm",
    "moe_expert_input_dim", "moe_router_input_dim", "moe_intermediate_size", "num_shared_experts",
    "routed_bias", "base_moe_mlp_dim", "shared_experts", "first_num_dense_layers",
)  # fmt: skip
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


def _count(settings: Settings, name: str, least: int = 1) -> int:
    return settings.count(name, default=weighty_defaults()[name], least=least)


def _counts(settings: Settings, names: dict[str, str]) -> Shape:
    return {key: _count(settings, name) for key, name in names.items()}


def _scaled(settings: Settings, name: str, turn: int) -> int:
    doublings = _count(settings, "global_parameter_scale").bit_length() - 1
    return _count(settings, name) << (doublings + turn) // 3


def _plain(settings: Settings, layers: int) -> Shape:
    norm = "head" if settings.switch("use_qk_norm") else ""
    return {"qkv_bias": settings.switch("attention_bias"), "qk_norm": norm}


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
        "router_bias": settings.switch("routed_bias"),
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
        "mla": {name: _count(settings, name, least=0) for name in _LATENT},
        "dense_layers": settings.count("first_num_dense_layers", default=0, least=0),
    }
    if not settings.switch("use_indexer"):
        return shape
    pattern = (
        settings.word("index_share_pattern", default="fsss") if settings.switch("use_index_share") else "f"
    )
    kinds = pattern.replace("f", INDEXED).replace("s", REUSED)
    return shape | {"sparse": _counts(settings, _INDEXER), "attention_pattern": kinds}


def _deepseek4(settings: Settings, layers: int) -> Shape:
    kinds = {str(ratio): kind for kind, ratio in COMPRESS_RATIOS.items()}
    ratios, streams = settings.words("compress_ratios")[:layers], _count(settings, "mhc_expansion_rate")
    if len(ratios) < layers or set(ratios) - set(kinds) or not settings.switch("use_indexer"):
        raise UnknownError("Its compressed attention is of a kind that Shardwise does not read.")
    return {
        "low_rank": _counts(
            settings, {"q_rank": "q_lora_rank", "out_rank": "o_lora_rank", "out_groups": "o_groups"}
        ),
        "sparse": _counts(settings, _INDEXER),
        "attention_pattern": "".join(kinds[ratio] for ratio in ratios),
        "sliding_window": _count(settings, "sliding_window_size"),
        "sliding_layers": layers,
        "attention_sinks": True,
        "residual_streams": streams,
        "extra_width": mixing_width(streams),
    }


def _kimi(settings: Settings, layers: int) -> Shape:
    heads, width = _count(settings, "base_num_query_heads"), _count(settings, "head_dim")
    full, shared = set(settings.words("full_attn_layers")), _count(settings, "shared_experts")
    linear = {
        "key_heads": heads,
        "value_heads": heads,
        "key_dim": width,
        "value_dim": width,
        "decay_rank": width,
    }
    kinds = (ORDINARY if str(layer) in full else LINEAR for layer in range(min(layers, _MOST_LAYERS)))
    return _deepseek(settings, layers) | {
        "linear": linear | {"conv_kernel": _count(settings, "short_conv_kernel_size")},
        "attention_pattern": "".join(kinds),
        "attention_gate": True,
        "attention_residuals": _count(settings, "attn_res_block_size"),
        "expert_latent": _count(settings, "routed_expert_hidden_size"),
        "shared_ffn": settings.count("shared_intermediate_size", default=0, least=0) // shared,
    }


def _qwen3_next(settings: Settings, layers: int) -> Shape:
    cycle = min(layers, _count(settings, "inhomogeneous_layer_cycle_interval"), _MOST_LAYERS)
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
    "deepseek4": _deepseek4,
    "kimi_linear": _kimi,
    "gemma2": _gemma2,
    "gemma3": _gemma3,
    "gpt_oss": _gpt_oss,
    "llama4": _llama4,
}


def _experts(settings: Settings, block: str, ffn: int) -> Shape:
    if _count(settings, "num_experts") == 1:
        return {}
    has_width = _count(settings, "base_moe_mlp_dim", least=-1) > 0 and block != "mixtral"
    return {
        "experts": _count(settings, "num_experts"),
        "top_k": _count(settings, "num_experts_per_tok"),
        "expert_ffn": _scaled(settings, "base_moe_mlp_dim", 2) if has_width else ffn,
        "shared_experts": _count(settings, "shared_experts", least=0),
    }


def _published_router(settings: Settings, shape: Shape) -> Shape:
    """Its models' files leave the balancing and the groups to the user, so a preset knows them better."""
    sizes, router = ("layers", "hidden", "experts", "vocab"), dict(shape["router"])
    for preset in MODELS.values():
        if preset.router and all(getattr(preset, size) == shape[size] for size in sizes):
            unwritten = (fields for key, fields in _BALANCING.items() if key not in settings.written)
            router |= {field: getattr(preset.router, field) for fields in unwritten for field in fields}
    return router


def _shape(settings: Settings, name: str) -> Shape:
    block = settings.word("decoder_block", default="llama2")
    if block not in _BLOCKS or settings.switch("use_m3_model"):
        raise UnknownError("Shardwise does not read this decoder block, so give the model's config.json too.")
    shape: Shape = {key: _scaled(settings, *size) for key, size in _SIZES.items()}
    if block == "gemma2":
        shape["layers"] *= 2  # its layer is a local and a global one
    shape |= {
        "head_dim": _count(settings, "head_dim"),
        "vocab": _count(settings, "vocab_size"),
        "tied_embeddings": settings.switch("logits_via_embedding"),
        "gated": len(settings.words("mlp_activations")) != 1,
    }
    features = _BLOCKS[block](settings, shape["layers"]) | _experts(settings, block, shape["ffn"])
    shape |= {key: value for key, value in features.items() if value}
    if "mla" in shape:
        shape["head_dim"] = shape["mla"]["v_head_dim"]  # latent attention has widths of its own
    shape |= hyperparameters(settings, block, shape)
    if name in model_files():
        shape["name"] = name
        if "router" in shape:
            shape["router"] = _published_router(settings, shape)
    return shape


def _model(settings: Settings) -> Shape | None:
    """The file of its `model_name` is among the settings by now."""
    name = model_name(settings)
    is_printed = all(
        key in settings.table and settings.table[key].logged for key in ("base_emb_dim", "vocab_size")
    )
    if name in model_files():
        return _shape(settings, name)
    if name != "default" and not is_printed:
        return shape_named(name)
    # Nobody trains base.yml's own model, so files without any size have left the model out.
    settings.consulted.clear()
    sizes = ("global_parameter_scale", *(key for key, _ in _SIZES.values()))
    is_stated = is_printed or (settings.whole and any(key in settings.table for key in sizes))
    return _shape(settings, name) if is_stated else None


def read_model(found: Findings) -> None:
    settings = found.settings
    found.derive("model", lambda: _model(settings))
    lines = {key: name for key, (name, _) in _SIZES.items()} | {"vocab": "vocab_size"}
    for key, name in lines.items() if "model" in found.values else ():
        if name in settings.table and settings.table[name].name == name:
            found.put(f"model.{key}", found.values["model"][key], settings.table[name].cited())
    # A config.json describes a model that could not be read, and so stands for what its file sets.
    file = {} if "model" in found.values else model_files().get(found.maybe(lambda: model_name(settings)), {})
    settings.get(*_FOLLOWING, *file)
