"""A model's shape from Megatron-LM's settings, with the defaults of its arguments.py."""

from collections.abc import Callable
from functools import partial
from typing import Any

from shardwise.catalog.model import LINEAR, ORDINARY
from shardwise.catalog.shape_checks import MAX_LAYERS
from shardwise.frameworks.megatron.read_hybrid import hybrid_readers, is_hybrid
from shardwise.reading.findings import Findings
from shardwise.reading.model_names import shape_named
from shardwise.reading.python import list_expression
from shardwise.reading.settings import Settings, UnknownError, as_number

_LATENT = {
    "q_lora_rank": ("q_lora_rank", 0),
    "kv_lora_rank": ("kv_lora_rank", 32),
    "qk_nope_head_dim": ("qk_head_dim", 128),
    "qk_rope_head_dim": ("qk_pos_emb_head_dim", 64),
    "v_head_dim": ("v_head_dim", 128),
}
_LINEAR = {
    "key_heads": ("linear_num_key_heads", 16),
    "value_heads": ("linear_num_value_heads", 32),
    "key_dim": ("linear_key_head_dim", 128),
    "value_dim": ("linear_value_head_dim", 128),
    "conv_kernel": ("linear_conv_kernel_dim", 4),
}


def _sizes(settings: Settings, names: dict[str, tuple[str, int]]) -> dict[str, int]:
    return {key: settings.count(name, default=default, least=0) for key, (name, default) in names.items()}


def _marks(found: Findings, name: str, marked: Callable[[int, int], bool]) -> list[bool]:
    """For each layer, from a list expression or from a period, whose meaning `marked` gives."""
    layers, value = min(found.need("model.layers"), MAX_LAYERS), found.settings.value(name)
    if value is None:
        return [True] * layers
    if period := int(as_number(value) or 0):
        return [marked(layer, period) for layer in range(layers)]
    listed = value if isinstance(value, list) else list_expression(str(value))
    if not listed or len(listed) != layers:
        raise found.settings.unreadable("a 0 or a 1 for each layer")
    return [str(mark) != "0" for mark in listed]


def _all_but_each_last(layer: int, period: int) -> bool:
    return (layer + 1) % period != 0


def _ffn(found: Findings) -> int:
    settings = found.settings
    if settings.get("ffn_hidden_size"):
        return settings.count("ffn_hidden_size")
    wide = 4 * int(found.need("model.hidden"))
    return int(wide * 2 / 3 / 64) * 64 if found.need("model.gated") else wide


def _positions(settings: Settings) -> int | None:
    is_learned = "absolute" in settings.word("position_embedding_type", default="learned_absolute")
    is_rotary = settings.switch("use_rotary_position_embeddings")
    is_added = settings.switch("add_position_embedding", default=not settings.switch("no_position_embedding"))
    return settings.count("max_position_embeddings") if is_learned and is_added and not is_rotary else None


def _has_biases(settings: Settings) -> bool:
    return settings.switch("add_bias_linear", default=not settings.switch("disable_bias_linear"))


def _attention(found: Findings) -> dict[str, Callable[[], Any]]:
    settings = found.settings
    is_latent = partial(settings.switch, "multi_latent_attention")

    def kv_heads() -> int | None:
        groups = found.maybe(lambda: settings.count("num_query_groups", "num_key_value_heads", default=1))
        is_grouped = settings.switch("group_query_attention") or "num_key_value_heads" in settings.table
        if is_grouped and not groups:
            raise UnknownError
        return groups if is_grouped and not is_latent() else None

    def window() -> int | None:
        left = next(iter(settings.words("window_size")), "-1")
        return int(left) + 1 if left.isdecimal() and len(left) < 10 else None

    def is_linear() -> bool:
        variants = {"": False, "gdn": True, "gated_delta_net": True}
        return bool(
            settings.choice(variants, "experimental_attention_variant", "linear_attention_type", default="")
        )

    def pattern() -> str:
        marks = _marks(found, "linear_attention_freq", _all_but_each_last)
        return "".join(LINEAR if mark else ORDINARY for mark in marks)

    return {
        "kv_heads": kv_heads,
        "head_dim": lambda: settings.count("kv_channels", default=0, least=0) or None,
        "mla": lambda: _sizes(settings, _LATENT) if is_latent() else None,
        "qk_norm": lambda: "head" if settings.switch("qk_layernorm") and not is_latent() else None,
        "attention_gate": lambda: settings.switch("attention_output_gate") or None,
        "attention_sinks": lambda: settings.word("softmax_type") == "learnable" or None,
        "sliding_window": window,
        "sliding_layers": lambda: (
            window() and sum(_marks(found, "window_attn_skip_freq", _all_but_each_last))
        ),
        "linear": lambda: _sizes(settings, _LINEAR) if is_linear() else None,
        "attention_pattern": lambda: pattern() if is_linear() else None,
    }


def _experts(found: Findings) -> dict[str, Callable[[], Any]]:
    settings = found.settings
    marks = partial(_marks, found, "moe_layer_freq", lambda layer, period: layer % period == 0)

    def shared() -> tuple[int, int]:
        """How many, and how wide if they are not like the routed ones."""
        width = settings.count("moe_shared_expert_intermediate_size", default=0, least=0)
        count, spare = divmod(width, found.need("model.expert_ffn")) if width else (0, 0)
        return (1, width) if spare else (count, 0)

    return {
        "top_k": lambda: settings.count("moe_router_topk", "topk", default=2),
        "expert_ffn": lambda: settings.count("moe_ffn_hidden_size", default=found.values.get("model.ffn")),
        "dense_layers": lambda: marks().count(False) or None if "moe_layer_freq" in settings.table else None,
        "interleaved": lambda: (
            marks() != sorted(marks()) or None if "moe_layer_freq" in settings.table else None
        ),
        "expert_latent": lambda: settings.count("moe_latent_size", default=0, least=0) or None,
        "shared_experts": lambda: shared()[0] or None,
        "shared_ffn": lambda: shared()[1] or None,
        "shared_gate": lambda: settings.switch("moe_shared_expert_gate") or None,
    }


def has_experts(settings: Settings) -> bool:
    stated = settings.table.get("num_experts")
    return stated is not None and str(stated.value) not in ("0", "1", "[1]")


def read_model(found: Findings) -> None:
    settings = found.settings
    if not settings.get("num_layers", "encoder_num_layers", "hidden_size"):
        found.derive("model", lambda: shape_named(name) if (name := settings.word("model")) else None)
        return
    readers: dict[str, Callable[[], Any]] = {
        "layers": lambda: settings.count("num_layers", "encoder_num_layers"),
        "hidden": lambda: settings.count("hidden_size"),
        "heads": lambda: settings.count("num_attention_heads"),
        "gated": lambda: settings.switch("swiglu") or settings.switch("quick_geglu", "glu_activation"),
        "ffn": lambda: _ffn(found),
        "vocab": lambda: settings.count("vocab_size", "padded_vocab_size", "pad_vocab_size_to"),
        "tied_embeddings": lambda: not settings.switch("untie_embeddings_and_output_weights"),
        "norm_bias": lambda: "rms" not in settings.word("normalization") or None,
        "qkv_bias": lambda: settings.switch("add_qkv_bias") or _has_biases(settings) or None,
        "out_bias": lambda: _has_biases(settings) or None,
        "mlp_bias": lambda: _has_biases(settings) or None,
        "positions": lambda: _positions(settings),
        **_attention(found),
    }
    if has_experts(settings):
        readers |= {"experts": lambda: settings.count("num_experts"), **_experts(found)}
    if is_hybrid(settings):
        readers |= hybrid_readers(found)
    for key, read in readers.items():
        found.derive(f"model.{key}", read)
    settings.get("num_experts")
