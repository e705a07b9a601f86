"""The parameters of a multimodal model's vision and audio towers, and of the projectors behind them.

Each count follows the modules that transformers 5.27 builds, with its defaults for what a config leaves out.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from shardwise.catalog.huggingface.keys import Keys

Config = Mapping[str, Any]
_CHANNELS = 3


class Towers(NamedTuple):
    params: int
    is_exact: bool


def _linear(inputs: int, outputs: int) -> int:
    return (inputs + 1) * outputs


def _two_linears(inputs: int, width: int, outputs: int) -> int:
    return _linear(inputs, width) + _linear(width, outputs)


def _plain_block(width: int, ffn: int) -> int:
    """Attention and an MLP, with biases, and two LayerNorms."""
    return 4 * _linear(width, width) + _two_linears(width, ffn, width) + 4 * width


def _tower(config: Config, name: str = "vision_config") -> Keys:
    inner = config.get(name)
    return Keys(inner if isinstance(inner, Mapping) else {}, {})


def _sizes(keys: Keys, **defaults: int) -> list[int]:
    return [keys.size(name, default) for name, default in defaults.items()]


def _siglip(keys: Keys) -> int:
    width, ffn, layers, image, patch = _sizes(
        keys, hidden_size=768, intermediate_size=3072, num_hidden_layers=12, image_size=224, patch_size=16
    )
    embeddings = _linear(_CHANNELS * patch**2, width) + (image // patch) ** 2 * width
    head = _plain_block(width, ffn) - width if keys.flag("vision_use_head", True) else 0
    return embeddings + layers * _plain_block(width, ffn) + 2 * width + head


def _gemma3(config: Config, hidden: int) -> int:
    keys = _tower(config)
    return _siglip(keys) + keys.size("hidden_size", 768) * (hidden + 1)


def _gemma4_vision(keys: Keys, hidden: int) -> int:
    width, ffn, layers, heads, kv_heads, head_dim, patch, positions = _sizes(
        keys, hidden_size=768, intermediate_size=3072, num_hidden_layers=16, num_attention_heads=12,
        num_key_value_heads=12, head_dim=64, patch_size=16, position_embedding_size=10240,
    )  # fmt: skip
    block = 2 * (heads + kv_heads) * head_dim * width + 2 * head_dim + 3 * width * ffn + 4 * width
    return (2 * positions + _CHANNELS * patch**2 + hidden) * width + layers * block


def _gemma4_audio(keys: Keys, hidden: int) -> int:
    width, layers, heads, kernel, outputs = _sizes(
        keys, hidden_size=1024, num_hidden_layers=12, num_attention_heads=8, conv_kernel_size=5,
        output_proj_dims=1536,
    )  # fmt: skip
    # Two 3 × 3 convolutions, of 128 and 32 channels, each with a norm, and a projection of their output.
    subsampling = 10 * 128 + (9 * 128 + 1) * 32 + 32 * 32 * width
    # Two MLPs of four times the width, five matrices of attention and three of the convolution; nine norms.
    block = 24 * width**2 + (kernel + 9) * width + width // heads
    return subsampling + layers * block + _linear(width, outputs) + outputs * hidden


def _gemma4(config: Config, hidden: int) -> int:
    counts = {"vision_config": _gemma4_vision, "audio_config": _gemma4_audio}
    return sum(
        count(_tower(config, name), hidden) for name, count in counts.items() if config.get(name) is not None
    )


def _gemma4_unified(config: Config, hidden: int) -> int:
    patch, pooling, width, positions, outputs = _sizes(
        _tower(config), patch_size=16, pooling_kernel_size=3, mm_embed_dim=3840, mm_posemb_size=1120,
        output_proj_dims=3840,
    )  # fmt: skip
    pixels = _CHANNELS * (patch * pooling) ** 2
    vision = (2 * positions + 4) * width + 2 * pixels + _linear(pixels, width) + outputs * hidden
    audio = _tower(config, "audio_config").size("audio_embed_dim", 640) * hidden
    counts = {"vision_config": vision, "audio_config": audio}
    return sum(count for name, count in counts.items() if config.get(name) is not None)


def _qwen_pixels(keys: Keys, patch: int) -> int:
    return _CHANNELS * keys.size("temporal_patch_size", 2) * keys.size("patch_size", patch) ** 2


def _qwen_merger(keys: Keys, width: int, outputs: int) -> int:
    """The count leaves out the merger's norm."""
    merged = width * keys.size("spatial_merge_size", 2) ** 2
    return _two_linears(merged, merged, outputs)


def _qwen2_vl(config: Config, _hidden: int) -> int:
    keys = _tower(config)
    width, ratio, layers, outputs = _sizes(keys, embed_dim=1280, mlp_ratio=4, depth=32, hidden_size=3584)
    blocks = layers * _plain_block(width, ratio * width)
    return (_qwen_pixels(keys, 14) + 2) * width + blocks + _qwen_merger(keys, width, outputs)


def _qwen2_5_vl(config: Config, _hidden: int) -> int:
    keys = _tower(config)
    width, ffn, layers, outputs = _sizes(
        keys, hidden_size=3584, intermediate_size=3420, depth=32, out_hidden_size=3584
    )
    block = 4 * _linear(width, width) + 2 * _linear(width, ffn) + _linear(ffn, width) + 2 * width
    return (_qwen_pixels(keys, 14) + 1) * width + layers * block + _qwen_merger(keys, width, outputs)


def _qwen3_5(config: Config, _hidden: int, taps: int = 0) -> int:
    """Each of `taps` layers has a merger of its own, whose norm comes after the merging."""
    keys = _tower(config)
    width, ffn, layers, outputs, positions, merge = _sizes(
        keys, hidden_size=1152, intermediate_size=4304, depth=27, out_hidden_size=3584,
        num_position_embeddings=2304, spatial_merge_size=2,
    )  # fmt: skip
    mergers = (1 + taps) * _qwen_merger(keys, width, outputs) + 2 * width * (1 + taps * merge**2)
    embeddings = _linear(_qwen_pixels(keys, 16), width) + positions * width
    return embeddings + layers * _plain_block(width, ffn) + mergers


def _qwen3_vl(config: Config, hidden: int) -> int:
    taps = _tower(config).indices("deepstack_visual_indexes")
    return _qwen3_5(config, hidden, 3 if taps is None else len(taps))


def _mistral3(config: Config, hidden: int) -> int:
    outer = Keys(config, {})
    width, ffn, layers, patch = _sizes(
        _tower(config), hidden_size=1024, intermediate_size=4096, num_hidden_layers=24, patch_size=16
    )
    tower = (_CHANNELS * patch**2 + 1) * width + layers * (4 * width + 3 * ffn + 2) * width
    merger = width + (outer.size("spatial_merge_size", 2) * width) ** 2
    biases = 2 * hidden if outer.flag("multimodal_projector_bias") else 0
    return tower + merger + (width + hidden) * hidden + biases


def _llama4(config: Config, hidden: int) -> int:
    width, ffn, layers, image, patch, inner, projected, outputs = _sizes(
        _tower(config), hidden_size=768, intermediate_size=5632, num_hidden_layers=34, image_size=448,
        patch_size=14, projector_input_dim=4096, projector_output_dim=4096, vision_output_dim=7680,
    )  # fmt: skip
    embeddings = (_CHANNELS * patch**2 + (image // patch) ** 2 + 2) * width
    adapter = ffn * inner + projected**2 + outputs * hidden
    return embeddings + 4 * width + layers * _plain_block(width, ffn) + adapter


def _mllama(config: Config, hidden: int) -> int:
    keys = _tower(config)
    width, ffn, local, overall, image, patch, tiles, outputs = _sizes(
        keys, hidden_size=1280, intermediate_size=5120, num_hidden_layers=32, num_global_layers=8,
        image_size=448, patch_size=14, max_num_tiles=4, vision_output_dim=7680,
    )  # fmt: skip
    patches = (image // patch) ** 2 + 1
    # There is a row for each grid of at most `tiles` tiles, and one for padding.
    grids = 1 + sum(tiles // rows for rows in range(1, min(tiles, 1024) + 1))
    embeddings = (_CHANNELS * patch**2 + 1 + patches + grids * tiles * (patches + 2)) * width
    blocks = (local + overall) * (_plain_block(width, ffn) - 4 * width)  # its attention has no biases
    gates = 3 + 2 * overall
    return embeddings + 4 * width + blocks + gates + _linear(outputs, hidden)


_EXACT: dict[str, Callable[[Config, int], int]] = {
    "gemma3": _gemma3,
    "gemma4": _gemma4,
    "gemma4_unified": _gemma4_unified,
    "llama4": _llama4,
    "mistral3": _mistral3,
    "mllama": _mllama,
    "qwen2_vl": _qwen2_vl,
    "qwen2_5_vl": _qwen2_5_vl,
    "qwen3_vl": _qwen3_vl,
    "qwen3_vl_moe": _qwen3_vl,
    "qwen3_5": _qwen3_5,
    "qwen3_5_moe": _qwen3_5,
}


def _stated(keys: Keys, *names: str) -> int:
    values = (keys.find(name)[1] for name in names)
    return next((value for value in values if isinstance(value, int) and 0 < value < 2**16), 0)


def _as_plain_encoder(keys: Keys, hidden: int) -> int:
    """Ordinary blocks and a projector of two layers. It is 0 if the config does not give their sizes."""
    width = _stated(keys, "vt_hidden_size", "embed_dim", "hidden_size", "width")
    layers = _stated(keys, "vt_num_hidden_layers", "num_hidden_layers", "depth", "encoder_layers", "layers")
    # A few families give their projector's width under this name.
    ffn = min(_stated(keys, "vt_intermediate_size", "intermediate_size", "encoder_ffn_dim"), 8 * width)
    if not (width and layers):
        return 0
    return layers * _plain_block(width, ffn or 4 * width) + _two_linears(width, hidden, hidden)


def towers_of(config: Config, hidden: int) -> Towers:
    """`hidden` is the width of the language model that they feed."""
    model_type = Keys(config, {}).text("model_type")
    # Gemma 4 builds only the towers that its config has. The others fall back on a default one.
    if model_type in _EXACT and (model_type.startswith("gemma4") or "vision_config" in config):
        return Towers(_EXACT[model_type](config, hidden), is_exact=True)
    thinker = config.get("thinker_config")
    holder = thinker if isinstance(thinker, Mapping) else config
    counts = (_as_plain_encoder(_tower(holder, name), hidden) for name in ("vision_config", "audio_config"))
    return Towers(sum(counts), is_exact=False)
