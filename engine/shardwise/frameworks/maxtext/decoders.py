"""MaxText's decoder blocks, each a file of its `models` folder, and the settings that shape them."""

from collections.abc import Callable
from typing import NamedTuple

from shardwise.catalog.layers import attention_kinds
from shardwise.catalog.model import INDEXED, LINEAR, ORDINARY, REUSED, Model

Settings = dict[str, object]

# models/gemma3.py picks its query scale by model_name, which brings the shape with it: layers, hidden, ffn,
# heads, KV heads and head_dim. Checkpoints pad the vocabulary by up to 64 rows.
_GEMMA3 = {
    (34, 2560, 10240, 8, 4, 256): "gemma3-4b",
    (48, 3840, 15360, 16, 8, 256): "gemma3-12b",
    (62, 5376, 21504, 32, 16, 128): "gemma3-27b",
}
_GEMMA3_VOCAB = 262_144


class Decoder(NamedTuple):
    block: str
    settings: Settings  # beyond the shape that all blocks read
    features: tuple[str, ...]  # the optional fields of a Model that these settings express
    scanned_together: int = 1  # layers that one turn of the scan runs, under one checkpoint


EXPERTS = ("experts", "top_k", "expert_ffn")
_WINDOW = ("sliding_window", "sliding_layers")


def _llama(model: Model) -> Decoder | None:
    return Decoder("llama2", {}, ("gated",))


def _qwen2(model: Model) -> Decoder | None:
    return Decoder("qwen2", {"attention_bias": True}, ("qkv_bias",)) if model.qkv_bias else None


def _qwen3(model: Model) -> Decoder | None:
    if model.qk_norm != "head":
        return None
    return Decoder("qwen3_moe" if model.is_moe else "qwen3", {"use_qk_norm": True}, ("qk_norm", *EXPERTS))


def _mixtral(model: Model) -> Decoder | None:
    return Decoder("mixtral", {}, EXPERTS) if model.is_moe else None


def _gemma2(model: Model) -> Decoder | None:
    if model.layer_norms != 4 or 2 * model.sliding_layers != model.layers:
        return None
    settings: Settings = {
        "base_num_decoder_layers": model.layers // 2,  # its layer is a local and a global one
        "sliding_window_size": model.sliding_window,
        "use_post_attn_norm": True,
        "use_post_ffw_norm": True,
    }
    return Decoder("gemma2", settings, ("layer_norms", *_WINDOW), 2)


def _gemma3(model: Model) -> Decoder | None:
    name = _GEMMA3.get((model.layers, model.hidden, model.ffn, model.heads, model.kv_heads, model.head_dim))
    if not name or not 0 <= model.vocab - _GEMMA3_VOCAB <= 64 or not model.tied_embeddings:
        return None
    if (model.sliding_window, model.sliding_layers) != (1024, model.layers - model.layers // 6):
        return None
    settings: Settings = {"model_name": name, "vocab_size": _GEMMA3_VOCAB}
    return Decoder("gemma3", settings, ("layer_norms", "qk_norm", *_WINDOW), 6)


def _gpt_oss(model: Model) -> Decoder | None:
    if not (model.is_moe and model.attention_sinks and 2 * model.sliding_layers == model.layers):
        return None
    settings: Settings = {
        "inhomogeneous_layer_cycle_interval": 2,
        "sliding_window_size": model.sliding_window,
        "attention_sink": True,
        "attention_bias": model.qkv_bias,
        "mlp_bias": model.mlp_bias,
        "routed_bias": model.router_bias,
        "mlp_activations": ["sigmoid", "linear"],
        "mlp_activations_limit": 7.0,
    }
    biases = ("qkv_bias", "out_bias", "mlp_bias", "router_bias")
    return Decoder("gpt_oss", settings, (*EXPERTS, *_WINDOW, *biases, "attention_sinks"), 2)


def _llama4(model: Model) -> Decoder | None:
    """Three layers in four attend within a chunk."""
    if not model.chunked:
        return None
    if (model.top_k, model.shared_experts) != (1, 1) or 4 * model.sliding_layers != 3 * model.layers:
        return None
    if model.dense_layers != model.interleaved * model.layers // 2:
        return None
    settings: Settings = {
        "base_mlp_dim": model.ffn if model.interleaved else model.expert_ffn,
        "shared_experts": 1,
        "interleave_moe_layer_step": 1 + model.interleaved,
        "inhomogeneous_layer_cycle_interval": 4,
        "nope_layer_interval": 4,
        "chunk_attn_window_size": model.sliding_window,
    }
    return Decoder(
        "llama4",
        settings,
        (*EXPERTS, *_WINDOW, "chunked", "shared_experts", "dense_layers", "interleaved"),
        4,
    )


def _indexer(model: Model) -> Settings | None:
    """DeepSeek's sparse attention, in every layer. In GLM-5 some layers reuse the last choice of tokens."""
    kinds = attention_kinds(model)
    if not model.sparse:
        return {} if set(kinds) == {ORDINARY} else None
    if set(kinds) - {INDEXED, REUSED} or not (model.mla and model.mla.q_lora_rank):
        return None
    settings: Settings = {
        "use_indexer": True,
        "indexer_n_heads": model.sparse.index_heads,
        "indexer_head_dim": model.sparse.index_head_dim,
        "indexer_topk": model.sparse.selected,
    }
    if REUSED in kinds:
        pattern = kinds.replace(INDEXED, "F").replace(REUSED, "S")
        settings |= {"use_index_share": True, "index_share_pattern": pattern}
    return settings


def _deepseek(model: Model) -> Decoder | None:
    mla, indexer = model.mla, _indexer(model)
    if not mla or indexer is None or not 0 < model.dense_layers < model.layers:
        return None
    shared, spare = divmod(model.shared_experts * (model.shared_ffn or model.expert_ffn), model.expert_ffn)
    if spare or not shared:
        return None
    settings: Settings = {
        "base_mlp_dim": model.ffn,
        "first_num_dense_layers": model.dense_layers,
        "shared_experts": shared,
        "routed_bias": model.router_bias,
        "attention_type": "mla",
        "rope_type": "yarn",
        **vars(mla),
        **indexer,
    }
    features = ("mla", "dense_layers", "shared_experts", "shared_ffn", "router_bias")
    block = "glm5" if "use_index_share" in indexer else "deepseek"
    return Decoder(block, settings, (*EXPERTS, *features, "sparse", "attention_pattern"))


def _qwen3_next(model: Model) -> Decoder | None:
    linear, kinds = model.linear, attention_kinds(model)
    cycle = kinds.find(ORDINARY) + 1
    if not linear or cycle < 2 or kinds != (LINEAR * (cycle - 1) + ORDINARY) * (model.layers // cycle):
        return None
    other_gates = linear.decay_rank or linear.gate_rank or linear.channel_decay
    if other_gates or linear.value_heads % linear.key_heads:
        return None
    if not model.attention_gate or model.shared_experts != model.is_moe:
        return None
    settings: Settings = {
        "inhomogeneous_layer_cycle_interval": cycle,
        "shared_experts": model.shared_experts,
        "partial_rotary_factor": 0.25,
        "gdn_num_key_heads": linear.key_heads,
        "gdn_num_value_heads": linear.value_heads,
        "gdn_key_head_dim": linear.key_dim,
        "gdn_value_head_dim": linear.value_dim,
        "gdn_conv_kernel_dim": linear.conv_kernel,
    }
    features = ("linear", "attention_pattern", "attention_gate", "qk_norm", "shared_experts", "shared_gate")
    return Decoder("qwen3_next" if model.is_moe else "qwen3_5", settings, (*EXPERTS, *features))


DECODERS: tuple[Callable[[Model], Decoder | None], ...] = (
    _llama, _qwen2, _qwen3, _mixtral, _gemma2, _gemma3, _gpt_oss, _llama4, _deepseek, _qwen3_next,
)  # fmt: skip
