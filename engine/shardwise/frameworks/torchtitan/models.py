"""Which of torchtitan's models a shape is built as, with which kernels, and why some are not built."""

from collections.abc import Iterator
from dataclasses import fields

from shardwise.catalog.layers import layer_stack
from shardwise.catalog.model import HYPERPARAMETERS, ORDINARY, Model
from shardwise.estimator.job import Job
from shardwise.parallel.layout import Layout

_WIDEST_FLASH_HEAD = 256
_GROUPED_ALIGNMENT = 8  # torch._grouped_mm takes rows of whole multiples of 16 bytes


def family(model: Model) -> str:
    """The start of its classes' names."""
    if model.mla:
        return "DeepSeekV3"
    if model.attention_sinks:
        return "GptOss"
    return "Qwen3" if model.is_moe or model.qk_norm else "Llama3"


def expert_layers(model: Model) -> list[int]:
    return [index for index, layer in enumerate(layer_stack(model)) if layer.kind.moe]


def sliding_layers(model: Model) -> list[int]:
    return [index for index, layer in enumerate(layer_stack(model)) if layer.kind.sliding]


def shared_ffn(model: Model) -> int:
    return model.shared_experts * (model.shared_ffn or model.expert_ffn)


def rope_width(model: Model) -> int:
    return model.mla.qk_rope_head_dim if model.mla else model.head_dim


def has_complex_rope(model: Model) -> bool:
    """The other kind keeps a cosine and a sine for every channel, which is twice as much."""
    return family(model) in ("Llama3", "DeepSeekV3")


def uses_ulysses(model: Model, tp: int, cp: int) -> bool:
    """It needs whole heads on each rank (config/validation.py), and gpt-oss's sinks are not split for it."""
    heads = model.heads if model.mla else model.kv_heads
    return cp > 1 and heads % (tp * cp) == 0 and not model.attention_sinks


def uses_flex(job: Job, layout: Layout) -> bool:
    """Only FlexAttention can take gathered keys, or heads that the FlashAttention kernels lack."""
    model, mla = job.model, job.model.mla
    if layout.cp > 1 and not uses_ulysses(model, layout.tp, layout.cp):
        return True
    if job.hardware.family == "blackwell-rtx":
        return True  # tools/utils.py would pick the kernels that were written for the B200
    key = mla.qk_nope_head_dim + mla.qk_rope_head_dim if mla else model.head_dim
    value = mla.v_head_dim if mla else key
    if key != value:  # DeepSeek's heads have kernels of their own from Hopper on
        return (key, value) != (192, 128) or job.hardware.family not in ("hopper", "blackwell")
    return key % 8 > 0 or key > (128 if job.hardware.family == "blackwell" else _WIDEST_FLASH_HEAD)


# The fields that a config expresses or that a reason below covers. Any other must have its default.
_KNOWN = (
    "name", "layers", "hidden", "ffn", "heads", "kv_heads", "head_dim", "vocab", "gated", "tied_embeddings",
    "experts", "top_k", "shared_experts", "expert_ffn", "shared_ffn", "shared_gate", "expert_latent",
    "dense_layers", "interleaved", "sliding_window", "sliding_layers", "sliding_kv_heads",
    "attention_pattern", "mla", "attention_sinks", "qk_norm", "qkv_bias", "out_bias", "mlp_bias",
    "router_bias", "residual_streams", "attention_residuals", *HYPERPARAMETERS,
)  # fmt: skip
_OTHER_FIELDS = [field for field in fields(Model) if field.compare and field.name not in _KNOWN]


def _without_recipe(model: Model) -> Iterator[tuple[object, str]]:
    """Parts that only come inside one of its hand-built models."""
    yield model.linear, "linear attention"
    yield model.low_rank, "DeepSeek-V4's attention"
    yield model.attention_gate, "gated attention"
    yield model.shared_gate and model.shared_experts, "a gated shared expert"
    yield model.expert_latent, "latent experts"


def _without_module(model: Model) -> Iterator[tuple[object, str]]:
    oss = family(model) == "GptOss"
    yield model.sparse, "this sparse attention"
    yield model.attention_pattern.strip(ORDINARY), "these kinds of layer"
    yield not model.gated, "an MLP without a gate"
    yield model.layer_norms != 2 or model.outer_norms != 1, "this arrangement of norms"
    yield model.norm_bias, "LayerNorm with a bias"
    yield model.qk_norm == "full", "a QK norm across heads"
    yield model.positions, "learned positions"
    yield model.embedding_width or model.extra_width or model.head_bias, "these further projections"
    yield model.sliding_kv_heads not in (0, model.kv_heads), "KV heads that differ between layers"
    yield model.mlp_bias and not oss, "biases in an MLP"
    yield rope_width(model) % 2, "rotary heads of an odd width"
    unusual = model.qkv_bias or model.out_bias or model.attention_sinks or model.sliding_layers
    yield model.mla and unusual, "latent attention with biases, sinks or a window"
    like_oss = model.qkv_bias and model.out_bias and model.mlp_bias and model.is_moe
    yield oss and (not like_oss or model.dense_layers or model.qk_norm), "sinks outside gpt-oss's layer"
    misaligned = model.hidden % _GROUPED_ALIGNMENT or model.expert_ffn % _GROUPED_ALIGNMENT
    yield model.is_moe and misaligned, f"experts whose widths are not multiples of {_GROUPED_ALIGNMENT}"


def shape_refusal(model: Model) -> str | None:
    if part := next((part for present, part in _without_recipe(model) if present), None):
        return f"It has {part} only in models for which Shardwise writes no recipe."
    if part := next((part for present, part in _without_module(model) if present), None):
        return f"It has no text model with {part}."
    if others := [field.name for field in _OTHER_FIELDS if getattr(model, field.name) != field.default]:
        return f"Its configs are not written for a model with {', '.join(others)}."
    return None


def model_refusal(job: Job) -> str | None:
    if job.optimizer == "adamw-8bit":
        return "It has no 8-bit optimizer."
    if job.optimizer == "muon":
        return "Its Muon needs a layout for each weight, which Shardwise does not write."
    if job.mtp_layers:
        return "It has prediction layers only in DeepSeek's models, and Shardwise writes no recipe for them."
    return shape_refusal(job.model)
