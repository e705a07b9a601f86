"""A model's shape from Megatron-LM's settings, with the defaults of its arguments.py."""

from collections.abc import Callable
from functools import partial

from shardwise.catalog.blocks.compressor import POOLED
from shardwise.catalog.blocks.extra_projection import mixing_width
from shardwise.catalog.layers import shortest_period
from shardwise.catalog.model import ABSENT, COMPRESSED, LINEAR, ORDINARY, ROTATED
from shardwise.catalog.shape_checks import MAX_LAYERS
from shardwise.frameworks.common.read.findings import Findings, Readers
from shardwise.frameworks.megatron.model.sparse import DSA, DSV4, index_pattern
from shardwise.frameworks.megatron.read.hybrid import hybrid_readers, is_hybrid
from shardwise.frameworks.megatron.read.hyperparameters import (
    has_biases,
    hyperparameter_readers,
    is_v4,
    position_embedding,
)
from shardwise.frameworks.megatron.settings import (
    LATENT_ATTENTION,
    LINEAR_ATTENTION,
    LOW_RANK_ATTENTION,
    MODEL,
    SPARSE_ATTENTION,
    V4_MODEL,
)
from shardwise.inputs.python import list_expression
from shardwise.inputs.settings import Settings, UnknownError, as_number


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
    if settings.get(MODEL["ffn"].name):
        return int(MODEL["ffn"].read(settings))
    wide = 4 * int(found.need("model.hidden"))
    return int(wide * 2 / 3 / 64) * 64 if settings.switch("swiglu") else wide


def _positions(settings: Settings) -> int | None:
    return settings.count("max_position_embeddings") if position_embedding(settings) == "learned" else None


def _rope_pattern(found: Findings) -> str | None:
    if "model.rope" not in found.values or not found.settings.value("no_rope_freq"):
        return None
    skips = _marks(found, "no_rope_freq", lambda layer, period: (layer + 1) % period == 0)
    return shortest_period("".join(ABSENT if skip else ROTATED for skip in skips), ROTATED) or None


def _variant(settings: Settings) -> str:
    if is_v4(settings):
        return DSV4
    variants = {"": "", "gdn": LINEAR, "gated_delta_net": LINEAR, DSA: DSA}
    return str(
        settings.choice(variants, "experimental_attention_variant", "linear_attention_type", default="")
    )


def _indexer(found: Findings) -> dict[str, int]:
    """The estimate is of fused kernels and a loss over the chosen tokens. The rest score every pair."""
    settings = found.settings
    usual_backend = "cudnn" if _variant(settings) == DSV4 else "none"
    if settings.word("dsa_kernel_backend", default=usual_backend) not in ("cudnn", "tilelang"):
        found.not_understood("dsa_kernel_backend")
    is_sparse = settings.switch("dsa_indexer_use_sparse_loss")
    if settings.number("dsa_indexer_loss_coeff", default=0) and not is_sparse:
        found.not_understood("dsa_indexer_loss_coeff")
    return SPARSE_ATTENTION.read(settings)


def _dsa(found: Findings) -> Readers:
    settings = found.settings
    return {
        "sparse": lambda: _indexer(found),
        "attention_pattern": lambda: index_pattern(
            min(found.need("model.layers"), MAX_LAYERS),
            settings.count("dsa_indexer_skip_topk_offset", default=0, least=0),
            settings.count("dsa_indexer_topk_freq", default=1),
        ),
    }


def _dsv4(found: Findings) -> Readers:
    settings = found.settings
    letters = {"0": ORDINARY} | {str(ratio): letter for letter, ratio in POOLED.items()}

    def pattern() -> str:
        layers, value = found.need("model.layers"), settings.value("csa_compress_ratios")
        ratios = [
            str(ratio) for ratio in (value if isinstance(value, list) else list_expression(str(value)) or ())
        ]
        if len(ratios) < layers or not set(ratios) <= set(letters):
            raise settings.unreadable("0, 4 or 128 for each layer")
        return "".join(letters[ratio] for ratio in ratios[:layers])

    def head_dim() -> int:
        settings.get("kv_channels")  # its heads are as wide as its values, whatever this says
        return int(V4_MODEL["head_dim"].read(settings))

    return {
        "kv_heads": lambda: 1,
        "head_dim": head_dim,
        "mla": lambda: None,
        "low_rank": lambda: LOW_RANK_ATTENTION.read(settings),
        "attention_sinks": lambda: True,
        **V4_MODEL.readers(settings, "sliding_window"),
        "attention_pattern": pattern,
        "sparse": lambda: _indexer(found) if COMPRESSED in found.need("model.attention_pattern") else None,
    }


def _streams(settings: Settings) -> int:
    settings.get("use_fused_mhc")
    streams: int = MODEL["residual_streams"].read(settings)
    return streams if settings.switch("enable_mhc_connections") else 1


def _attention(found: Findings) -> Readers:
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
        return _variant(settings) == LINEAR

    def pattern() -> str:
        marks = _marks(found, "linear_attention_freq", _all_but_each_last)
        return shortest_period("".join(LINEAR if mark else ORDINARY for mark in marks), "")

    return {
        "kv_heads": kv_heads,
        **MODEL.readers(settings, "head_dim"),
        "mla": lambda: LATENT_ATTENTION.read(settings) if is_latent() else None,
        "qk_norm": lambda: "head" if settings.switch("qk_layernorm") and not is_latent() else None,
        **MODEL.readers(settings, "attention_gate"),
        "attention_sinks": lambda: settings.word("softmax_type") == "learnable" or None,
        "sliding_window": window,
        "sliding_layers": lambda: (
            window() and sum(_marks(found, "window_attn_skip_freq", _all_but_each_last))
        ),
        "linear": lambda: LINEAR_ATTENTION.read(settings) if is_linear() else None,
        "attention_pattern": lambda: pattern() if is_linear() else None,
    }


def _experts(found: Findings) -> Readers:
    settings = found.settings
    marks = partial(_marks, found, "moe_layer_freq", lambda layer, period: layer % period == 0)

    def shared() -> tuple[int, int]:
        """How many, and how wide if they are not like the routed ones."""
        width = settings.count("moe_shared_expert_intermediate_size", default=0, least=0)
        count, remainder = divmod(width, found.need("model.expert_ffn")) if width else (0, 0)
        return (1, width) if remainder else (count, 0)

    return {
        **MODEL.readers(settings, "top_k"),
        "expert_ffn": lambda: settings.count(MODEL["expert_ffn"].name, default=found.values.get("model.ffn")),
        "dense_layers": lambda: marks().count(False) or None if "moe_layer_freq" in settings.table else None,
        "interleaved": lambda: (
            marks() != sorted(marks()) or None if "moe_layer_freq" in settings.table else None
        ),
        **MODEL.readers(settings, "expert_latent"),
        "shared_experts": lambda: shared()[0] or None,
        "shared_ffn": lambda: shared()[1] or None,
        **MODEL.readers(settings, "shared_gate"),
    }


def has_experts(settings: Settings) -> bool:
    stated = settings.table.get("num_experts")
    return stated is not None and str(stated.value) not in ("0", "1", "[1]")


def read_model(found: Findings) -> None:
    settings = found.settings
    if not settings.get("num_layers", "encoder_num_layers", "hidden_size"):
        return
    readers: Readers = {
        **MODEL.readers(settings, "layers", "hidden", "heads"),
        "gated": lambda: settings.switch("swiglu") or settings.switch("quick_geglu", "glu_activation"),
        "ffn": lambda: _ffn(found),
        **MODEL.readers(settings, "vocab", "tied_embeddings"),
        "norm_bias": lambda: "rms" not in settings.word("normalization") or None,
        "qkv_bias": lambda: settings.switch("add_qkv_bias") or has_biases(settings) or None,
        "out_bias": lambda: has_biases(settings) or None,
        "mlp_bias": lambda: has_biases(settings) or None,
        "positions": lambda: _positions(settings),
        "residual_streams": lambda: _streams(settings) if _streams(settings) > 1 else None,
        "extra_width": lambda: mixing_width(_streams(settings)) or None,
        **_attention(found),
    }
    if variant_readers := {DSA: _dsa, DSV4: _dsv4}.get(found.maybe(lambda: _variant(settings))):
        readers |= variant_readers(found)
    if has_experts(settings):
        readers |= MODEL.readers(settings, "experts") | _experts(found)
    if is_hybrid(settings):
        settings.get("csa_compress_ratios")  # they can only repeat the pattern
        readers |= hybrid_readers(found)
    readers |= hyperparameter_readers(found, has_experts(settings))
    readers["rope_pattern"] = lambda: found.maybe(lambda: _rope_pattern(found))
    found.derive_all(readers, prefix="model.")
    settings.get("num_experts")
