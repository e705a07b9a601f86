"""A model from MaxText's `model_name`, or from its sizes and its decoder block (see decoders.py)."""

from collections.abc import Callable

from shardwise.catalog.blocks.extra_projection import mixing_width
from shardwise.catalog.model import INDEXED, LINEAR, ORDINARY, REUSED
from shardwise.catalog.model_presets import MODELS
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.common.read.model_names import shape_named
from shardwise.frameworks.common.settings_table import SettingsTable
from shardwise.frameworks.maxtext.configs import model_files
from shardwise.frameworks.maxtext.model.decoders import COMPRESS_RATIOS
from shardwise.frameworks.maxtext.read.hyperparameters import Shape, hyperparameters
from shardwise.frameworks.maxtext.read.precedence import model_name
from shardwise.frameworks.maxtext.settings import (
    BASE_SIZES,
    KIMI_LINEAR_ATTENTION,
    LATENT_ATTENTION,
    LINEAR_ATTENTION,
    LOW_RANK_ATTENTION,
    MODEL,
    ROUTER,
    SPARSE_ATTENTION,
    size,
)
from shardwise.inputs.settings import Settings, UnknownError

# The doublings of `global_parameter_scale` go to the sizes in turn, from the highest (configs/types.py).
_TURNS = {"layers": 0, "hidden": 1, "ffn": 2, "heads": 2, "kv_heads": 2, "expert_ffn": 2}
_MOST_LAYERS = 4096
_BALANCING = {"aux_loss": ("aux_loss", "sequence_aux_loss"), "groups": ("groups", "top_groups")}
# A block is built from these as its model's file gives them, and they add nothing to the shape.
_FOLLOWING = (
    "inhomogeneous_layer_cycle_interval", "use_post_attn_norm", "use_post_ffw_norm", "use_qk_norm",
    "moe_expert_input_dim", "moe_router_input_dim", "moe_intermediate_size", "num_shared_experts",
    "routed_bias", "base_moe_mlp_dim", "shared_experts", "first_num_dense_layers",
)  # fmt: skip


def _scaled(settings: Settings, table: SettingsTable, key: str) -> int:
    doublings = size("global_parameter_scale").read(settings).bit_length() - 1
    return int(table[key].read(settings) << (doublings + _TURNS[key]) // 3)


def _plain(settings: Settings, layers: int) -> Shape:
    norm = "head" if settings.switch("use_qk_norm") else ""
    return MODEL.read(settings, "qkv_bias") | {"qk_norm": norm}


def _gemma2(settings: Settings, layers: int) -> Shape:
    return MODEL.read(settings, "sliding_window") | {"layer_norms": 4, "sliding_layers": layers // 2}


def _gemma3(settings: Settings, layers: int) -> Shape:
    window = settings.count(MODEL["sliding_window"].name, default=1024)
    return {
        "layer_norms": 4,
        "qk_norm": "head",
        "sliding_window": window,
        "sliding_layers": layers - layers // 6,
    }


def _gpt_oss(settings: Settings, layers: int) -> Shape:
    shape = MODEL.read(settings, "sliding_window", "attention_sinks", "qkv_bias", "mlp_bias", "router_bias")
    return shape | {"sliding_layers": layers // 2, "out_bias": shape["qkv_bias"]}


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
    shape = {"mla": LATENT_ATTENTION.read(settings), **MODEL.read(settings, "dense_layers")}
    if not settings.switch("use_indexer"):
        return shape
    pattern = (
        settings.word("index_share_pattern", default="fsss") if settings.switch("use_index_share") else "f"
    )
    kinds = pattern.replace("f", INDEXED).replace("s", REUSED)
    return shape | {"sparse": SPARSE_ATTENTION.read(settings), "attention_pattern": kinds}


def _deepseek4(settings: Settings, layers: int) -> Shape:
    kinds = {str(ratio): kind for kind, ratio in COMPRESS_RATIOS.items()}
    ratios, streams = settings.words("compress_ratios")[:layers], MODEL["residual_streams"].read(settings)
    if len(ratios) < layers or set(ratios) - set(kinds) or not settings.switch("use_indexer"):
        raise UnknownError("Its compressed attention is of a kind that Shardwise does not read.")
    return {
        "low_rank": LOW_RANK_ATTENTION.read(settings),
        "sparse": SPARSE_ATTENTION.read(settings),
        "attention_pattern": "".join(kinds[ratio] for ratio in ratios),
        "sliding_window": size(MODEL["sliding_window"].name).read(settings),
        "sliding_layers": layers,
        "attention_sinks": True,
        "residual_streams": streams,
        "extra_width": mixing_width(streams),
    }


def _kimi(settings: Settings, layers: int) -> Shape:
    heads, width = BASE_SIZES["heads"].read(settings), MODEL["head_dim"].read(settings)
    full, shared = set(settings.words("full_attn_layers")), size("shared_experts").read(settings)
    linear = {
        "key_heads": heads,
        "value_heads": heads,
        "key_dim": width,
        "value_dim": width,
        "decay_rank": width,
    }
    kinds = (ORDINARY if str(layer) in full else LINEAR for layer in range(min(layers, _MOST_LAYERS)))
    return _deepseek(settings, layers) | {
        "linear": linear | KIMI_LINEAR_ATTENTION.read(settings),
        "attention_pattern": "".join(kinds),
        "attention_gate": True,
        **MODEL.read(settings, "attention_residuals", "expert_latent"),
        "shared_ffn": settings.count("shared_intermediate_size", default=0, least=0) // shared,
    }


def _qwen3_next(settings: Settings, layers: int) -> Shape:
    cycle = min(layers, size("inhomogeneous_layer_cycle_interval").read(settings), _MOST_LAYERS)
    return {
        "linear": LINEAR_ATTENTION.read(settings),
        "attention_pattern": LINEAR * (cycle - 1) + ORDINARY,
        "attention_gate": True,
        "qk_norm": "head",
        "shared_gate": MODEL["shared_experts"].read(settings) > 0,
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
    if MODEL["experts"].read(settings) == 1:
        return {}
    has_width = MODEL["expert_ffn"].read(settings) > 0 and block != "mixtral"
    shape = MODEL.read(settings, "experts", "top_k", "shared_experts")
    return shape | {"expert_ffn": _scaled(settings, MODEL, "expert_ffn") if has_width else ffn}


def _published_router(settings: Settings, shape: Shape) -> Shape:
    """Its models' files leave the balancing and the groups to the user, so a preset knows them better."""
    sizes, router = ("layers", "hidden", "experts", "vocab"), dict(shape["router"])
    for preset in MODELS.values():
        if preset.router and all(getattr(preset, key) == shape[key] for key in sizes):
            unwritten = (
                fields for key, fields in _BALANCING.items() if ROUTER[key].name not in settings.written
            )
            router |= {field: getattr(preset.router, field) for fields in unwritten for field in fields}
    return router


def _shape(settings: Settings, name: str) -> Shape:
    block = settings.word("decoder_block", default="llama2")
    if block not in _BLOCKS or settings.switch("use_m3_model"):
        raise UnknownError("Shardwise does not read this decoder block, so give the model's config.json too.")
    shape: Shape = {key: _scaled(settings, BASE_SIZES, key) for key in BASE_SIZES}
    if block == "gemma2":
        shape["layers"] *= 2  # its layer is a local and a global one
    shape |= MODEL.read(settings, "head_dim", "vocab", "tied_embeddings")
    shape["gated"] = len(settings.words("mlp_activations")) != 1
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
    sizes = ("global_parameter_scale", *(row.name for row in BASE_SIZES.values()))
    is_stated = is_printed or (settings.whole and any(key in settings.table for key in sizes))
    return _shape(settings, name) if is_stated else None


def read_model(found: Findings) -> None:
    settings = found.settings
    found.derive("model", lambda: _model(settings))
    lines = {key: row.name for key, row in (BASE_SIZES | {"vocab": MODEL["vocab"]}).items()}
    for key, name in lines.items() if "model" in found.values else ():
        if name in settings.table and settings.table[name].name == name:
            found.put(f"model.{key}", found.values["model"][key], settings.table[name].cited())
    # A config.json describes a model that could not be read, and so stands for what its file sets.
    file = {} if "model" in found.values else model_files().get(found.maybe(lambda: model_name(settings)), {})
    settings.get(*_FOLLOWING, *file)
