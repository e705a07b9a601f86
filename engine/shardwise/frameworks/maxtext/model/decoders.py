"""MaxText's decoder blocks, each a file of its `models` folder, and the settings that shape them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import sqrt
from types import MappingProxyType
from typing import Any, NamedTuple

from shardwise.catalog.hyperparameters import Activation, Rope, Router, Scales
from shardwise.catalog.layers import attention_kinds
from shardwise.catalog.model import COMPRESSED, HEAVILY_COMPRESSED, INDEXED, LINEAR, ORDINARY, REUSED, Model
from shardwise.catalog.parts import SparseAttention
from shardwise.catalog.usual import USUAL_AUX_LOSS
from shardwise.frameworks.maxtext.configs import Config
from shardwise.frameworks.maxtext.model.hyperparameters import LLAMA4_ROPE_PATTERN, SITU
from shardwise.frameworks.maxtext.settings import (
    BASE_SIZES,
    KIMI_LINEAR_ATTENTION,
    LATENT_ATTENTION,
    LINEAR_ATTENTION,
    LOW_RANK_ATTENTION,
    MODEL,
    SPARSE_ATTENTION,
)

COMPRESS_RATIOS = {ORDINARY: 0, COMPRESSED: 4, HEAVILY_COMPRESSED: 128}
KIMI_CYCLE = 4
# Under base.yml's rules, every device holds DeepSeek-V4's grouped output matrices whole, and the rank of its
# queries allows only 512 shards. These shard the first, and spread the second's shards over two axes.
V4_AXIS_RULES = [
    ["o_lora_up_proj", ["fsdp", "expert"]],
    ["q_lora", ["expert"]],
    ["kv", ["fsdp"]],
    ["indexer_q", ["fsdp"]],
]
_GELU = Activation(kind="gelu_tanh")


class Decoder(NamedTuple):
    block: str
    settings: Config  # beyond the shape that all blocks read
    features: tuple[str, ...]  # the optional fields of a Model that these settings express
    scanned_together: int = 1  # layers that one turn of the scan runs, under one checkpoint
    usual: Mapping[str, Any] = MappingProxyType({})  # its own hyperparameters, for a model that states none


EXPERTS = ("experts", "top_k", "expert_ffn")
_WINDOW = ("sliding_window", "sliding_layers")
_SOFTMAX = {"router": Router(aux_loss=USUAL_AUX_LOSS)}


def _gemma_usual(model: Model) -> dict[str, Any]:
    scales = Scales(embedding=sqrt(model.hidden) if model.tied_embeddings else 1.0)
    return {"activation": _GELU, "scales": scales}


def _llama(model: Model) -> Decoder | None:
    return Decoder("llama2", {}, ("gated",), usual={} if model.gated else {"activation": _GELU})


def _qwen2(model: Model) -> Decoder | None:
    return Decoder("qwen2", MODEL.written(model, "qkv_bias"), ("qkv_bias",)) if model.qkv_bias else None


def _qwen3(model: Model) -> Decoder | None:
    if model.qk_norm != "head":
        return None
    if not model.is_moe:
        return Decoder("qwen3", {"use_qk_norm": True}, ("qk_norm",))
    return Decoder("qwen3_moe", {"use_qk_norm": True}, ("qk_norm", *EXPERTS), usual=_SOFTMAX)


def _mixtral(model: Model) -> Decoder | None:
    return Decoder("mixtral", {}, EXPERTS, usual=_SOFTMAX) if model.is_moe else None


def _gemma2(model: Model) -> Decoder | None:
    if model.layer_norms != 4 or 2 * model.sliding_layers != model.layers:
        return None
    settings: Config = {
        "base_num_decoder_layers": model.layers // 2,  # its layer is a local and a global one
        **MODEL.written(model, "sliding_window"),
        "use_post_attn_norm": True,
        "use_post_ffw_norm": True,
    }
    return Decoder("gemma2", settings, ("layer_norms", *_WINDOW), 2, _gemma_usual(model))


def _gemma3(model: Model) -> Decoder | None:
    if (model.layer_norms, model.qk_norm, model.sliding_layers) != (
        4,
        "head",
        model.layers - model.layers // 6,
    ):
        return None
    settings: Config = {
        **MODEL.written(model, "sliding_window"),
        "use_post_attn_norm": True,
        "use_post_ffw_norm": True,
    }
    usual = _gemma_usual(model)
    if not model.rope:
        usual |= {"rope": Rope(base=1e6, scaling="linear", factor=8.0), "sliding_rope": Rope(base=1e4)}
    # The largest model's heads are narrower than their share of the hidden width, which it scales by.
    if model.head_dim == 128:
        usual["scales"] = replace(usual["scales"], attention=sqrt(model.heads / model.hidden))
    return Decoder("gemma3", settings, ("layer_norms", "qk_norm", *_WINDOW), 6, usual)


def _gpt_oss(model: Model) -> Decoder | None:
    if not (model.is_moe and model.attention_sinks and 2 * model.sliding_layers == model.layers):
        return None
    settings: Config = {
        "inhomogeneous_layer_cycle_interval": 2,
        **MODEL.written(model, "sliding_window", "attention_sinks", "qkv_bias", "mlp_bias", "router_bias"),
    }
    biases = ("qkv_bias", "out_bias", "mlp_bias", "router_bias")
    usual = _SOFTMAX | {"activation": Activation(kind="swiglu_oai", limit=7.0)}
    return Decoder("gpt_oss", settings, (*EXPERTS, *_WINDOW, *biases, "attention_sinks"), 2, usual)


def _llama4(model: Model) -> Decoder | None:
    """Three layers in four attend within a chunk."""
    if not model.chunked:
        return None
    if (model.top_k, model.shared_experts) != (1, 1) or 4 * model.sliding_layers != 3 * model.layers:
        return None
    if model.dense_layers != (model.layers // 2 if model.interleaved else 0):
        return None
    settings: Config = {
        "base_mlp_dim": model.ffn if model.interleaved else model.expert_ffn,
        "shared_experts": 1,
        "interleave_moe_layer_step": 1 + model.interleaved,
        "inhomogeneous_layer_cycle_interval": 4,
        "nope_layer_interval": 4,
        "chunk_attn_window_size": model.sliding_window,
    }
    router = Router(score="sigmoid", normalized=False, aux_loss=USUAL_AUX_LOSS)
    return Decoder(
        "llama4",
        settings,
        (*EXPERTS, *_WINDOW, "chunked", "shared_experts", "dense_layers", "interleaved"),
        4,
        {"router": router, "rope_pattern": LLAMA4_ROPE_PATTERN},
    )


def _indexer_sizes(sparse: SparseAttention) -> Config:
    return {
        "use_indexer": True,
        **SPARSE_ATTENTION.written(sparse, "index_heads", "index_head_dim", "selected"),
    }


def _indexer(model: Model) -> Config | None:
    """DeepSeek's sparse attention, in every layer. In GLM-5 some layers reuse the last choice of tokens."""
    kinds = attention_kinds(model)
    if not model.sparse:
        return {} if set(kinds) == {ORDINARY} else None
    if set(kinds) - {INDEXED, REUSED} or not (model.mla and model.mla.q_lora_rank):
        return None
    settings = _indexer_sizes(model.sparse)
    if REUSED in kinds:
        pattern = kinds.replace(INDEXED, "F").replace(REUSED, "S")
        settings |= {"use_index_share": True, "index_share_pattern": pattern}
        # GLM-5's indexer rotates neighbouring channels, and its router works in 32 bits.
        settings |= {"indexer_rope_interleave": True, "float32_gate_logits": True}
    return settings


def _deepseek(model: Model) -> Decoder | None:
    mla, indexer = model.mla, _indexer(model)
    if not mla or indexer is None or not 0 < model.dense_layers < model.layers:
        return None
    shared, remainder = divmod(model.shared_width, model.expert_ffn)
    if remainder or not shared:
        return None
    settings: Config = {
        **BASE_SIZES.written(model, "ffn"),
        **MODEL.written(model, "dense_layers"),
        "shared_experts": shared,
        "attention_type": "mla",
        **LATENT_ATTENTION.written(mla),
        **indexer,
    }
    features = ("mla", "dense_layers", "shared_experts", "shared_ffn")
    block = "glm5" if "use_index_share" in indexer else "deepseek"
    usual = {"router": Router(normalized=False, aux_loss=USUAL_AUX_LOSS)}
    return Decoder(block, settings, (*EXPERTS, *features, "sparse", "attention_pattern"), usual=usual)


def _deepseek4(model: Model) -> Decoder | None:
    """Its scan runs the layers after the third in pairs, of which the first is the more compressed."""
    low_rank, sparse, kinds = model.low_rank, model.sparse, attention_kinds(model)
    if not (low_rank and sparse and model.attention_sinks) or model.sliding_layers != model.layers:
        return None
    if kinds[3:] != (HEAVILY_COMPRESSED + COMPRESSED) * (model.layers // 2 - 1) or model.residual_streams < 2:
        return None
    if set(kinds) - set(COMPRESS_RATIOS):
        return None
    settings: Config = {
        **MODEL.written(model, "shared_experts"),
        "attention_type": "compressed",
        **LOW_RANK_ATTENTION.written(low_rank),
        **MODEL.written(model, "sliding_window"),
        "compress_ratios": [COMPRESS_RATIOS[kind] for kind in kinds],
        **MODEL.written(model, "residual_streams"),
        **_indexer_sizes(sparse),
    }
    features = (
        "low_rank",
        "sparse",
        "attention_pattern",
        "attention_sinks",
        "residual_streams",
        "extra_width",
    )
    usual = {
        "rope": Rope(base=10_000.0, share=64 / model.head_dim, interleaved=True),
        "router": Router(score="sqrtsoftplus", expert_bias=True, hash_layers=3),
    }
    return Decoder("deepseek4", settings, (*EXPERTS, *_WINDOW, *features, "shared_experts"), usual=usual)


def _kimi(model: Model) -> Decoder | None:
    """Its delta rule has the heads of its latent attention, and a decay of their width's rank."""
    mla, linear, kinds = model.mla, model.linear, attention_kinds(model)
    if not (mla and linear and model.expert_latent and model.attention_residuals and model.attention_gate):
        return None
    heads, widths = (
        {linear.key_heads, linear.value_heads},
        {linear.key_dim, linear.value_dim, linear.decay_rank},
    )
    cycles = (LINEAR * (KIMI_CYCLE - 1) + ORDINARY) * (model.layers // KIMI_CYCLE)
    if (
        heads != {model.heads}
        or widths != {model.head_dim}
        or linear.gate_rank
        or not kinds.startswith(cycles)
    ):
        return None
    settings: Config = {
        **BASE_SIZES.written(model, "ffn"),
        **MODEL.written(model, "dense_layers", "shared_experts"),
        "num_shared_experts": model.shared_experts,
        "shared_intermediate_size": model.shared_width,
        "moe_intermediate_size": model.expert_ffn,
        **MODEL.written(model, "expert_latent"),
        "moe_expert_input_dim": model.expert_latent,
        "moe_router_input_dim": model.hidden,
        "attention_type": "mla",
        **LATENT_ATTENTION.written(mla),
        "full_attn_layers": [layer for layer, kind in enumerate(kinds) if kind == ORDINARY],
        "inhomogeneous_layer_cycle_interval": KIMI_CYCLE,
        **KIMI_LINEAR_ATTENTION.written(linear),
        **MODEL.written(model, "attention_residuals"),
        "packing": False,  # its delta rule would carry its state from one document into the next
    }
    features = (
        "mla",
        "linear",
        "attention_pattern",
        "attention_gate",
        "attention_residuals",
        "expert_latent",
    )
    usual = {
        "position_embedding": "none",
        "activation": SITU,
        "router": Router(score="sigmoid", expert_bias=True),
    }
    return Decoder(
        "kimi_linear",
        settings,
        (*EXPERTS, *features, "dense_layers", "shared_experts", "shared_ffn"),
        1,
        usual,
    )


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
    settings: Config = {
        "inhomogeneous_layer_cycle_interval": cycle,
        **MODEL.written(model, "shared_experts"),
        **LINEAR_ATTENTION.written(linear),
    }
    features = ("linear", "attention_pattern", "attention_gate", "qk_norm", "shared_experts", "shared_gate")
    usual = {"rope": Rope(base=10_000.0, share=0.25)}
    if not model.is_moe:
        return Decoder("qwen3_5", settings, features, usual=usual)
    return Decoder("qwen3_next", settings, (*EXPERTS, *features), usual=usual | _SOFTMAX)


DECODERS: tuple[Callable[[Model], Decoder | None], ...] = (
    _llama, _qwen2, _qwen3, _mixtral, _gemma2, _gemma3, _gpt_oss, _llama4, _deepseek, _deepseek4, _kimi,
    _qwen3_next,
)  # fmt: skip
