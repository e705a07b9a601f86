"""The models that torchtitan's parts cannot be put together into, and why."""

from collections.abc import Iterator

from shardwise.catalog.model import COMPRESSED, HEAVILY_COMPRESSED, LINEAR, ORDINARY, Model
from shardwise.frameworks.common.model_keys import used_keys
from shardwise.frameworks.torchtitan.model.families import (
    DEEPSEEK_V4,
    GPT_OSS,
    KIMI_K3,
    QWEN35,
    as_built,
    family,
)
from shardwise.frameworks.torchtitan.model.hyperparameters import unwritable
from shardwise.job.job import Job

Parts = Iterator[tuple[object, str]]  # whether a model has it, and its name

_GROUPED_ALIGNMENT = 8  # torch._grouped_mm takes rows of whole multiples of 16 bytes
_WIDEST_INDEX = 256  # heads, and channels in each, that Attention Gym's indexer takes
_LAYERS = {QWEN35: LINEAR, KIMI_K3: LINEAR, DEEPSEEK_V4: COMPRESSED + HEAVILY_COMPRESSED}
# The families of GPU that Attention Gym has these models' kernels for.
_FROM_AMPERE = "an NVIDIA GPU from Ampere on", ("ampere", "ada", "hopper", "blackwell", "blackwell-rtx")
_FROM_HOPPER = "a Hopper or Blackwell GPU for data centres", ("hopper", "blackwell")
_GPUS = {QWEN35: _FROM_AMPERE, KIMI_K3: _FROM_HOPPER, DEEPSEEK_V4: _FROM_HOPPER}

# The optional fields that a config expresses or that a reason below covers. Any other must have its default.
_KNOWN = (
    "gated", "experts", "top_k", "shared_experts", "expert_ffn", "shared_ffn", "shared_gate", "expert_latent",
    "dense_layers", "interleaved", "sliding_window", "sliding_layers", "sliding_kv_heads",
    "attention_pattern", "mla", "linear", "sparse", "low_rank", "attention_gate", "attention_sinks",
    "extra_width", "qk_norm", "qkv_bias", "out_bias", "mlp_bias", "router_bias", "residual_streams",
    "attention_residuals",
)  # fmt: skip


def _in_no_family(model: Model) -> Parts:
    yield not model.gated, "an MLP without a gate"
    yield model.layer_norms != 2 or model.outer_norms != 1, "this arrangement of norms"
    yield model.norm_bias, "LayerNorm with a bias"
    yield model.qk_norm == "full", "a QK norm across heads"
    yield model.positions, "learned positions"
    yield model.embedding_width or model.head_bias, "these further projections"
    yield model.sliding_kv_heads not in (0, model.kv_heads), "KV heads that differ between layers"
    misaligned = model.routed_width % _GROUPED_ALIGNMENT or model.expert_ffn % _GROUPED_ALIGNMENT
    yield model.is_moe and misaligned, f"experts whose widths are not multiples of {_GROUPED_ALIGNMENT}"


def _in_another_family(model: Model) -> Parts:
    kind = family(model)
    yield model.sparse and kind != DEEPSEEK_V4, "this sparse attention"
    yield set(model.attention_pattern) - set(ORDINARY + _LAYERS.get(kind, "")), "these kinds of layer"
    yield model.extra_width and kind != DEEPSEEK_V4, "these further projections"
    yield model.residual_streams > 1 and kind != DEEPSEEK_V4, "hyper-connections outside DeepSeek-V4's layer"
    yield model.attention_residuals and kind != KIMI_K3, "attention residuals outside Kimi K3's layer"
    yield model.expert_latent and kind != KIMI_K3, "latent experts outside Kimi K3's layer"
    yield model.attention_gate and not model.linear, "gated attention but no linear attention"
    yield model.shared_gate and model.shared_experts and kind != QWEN35, "this gated shared expert"
    yield model.mlp_bias and kind != GPT_OSS, "biases in an MLP"
    biased = model.qkv_bias or model.out_bias
    unusual = biased or model.attention_sinks or model.sliding_layers
    yield model.mla and unusual, "latent attention with biases, sinks or a window"
    yield model.linear and unusual, "linear attention beside biases, sinks or a window"
    yield model.low_rank and biased, "DeepSeek-V4's attention with biases"
    uneven = model.is_moe and model.shared_width % model.expert_ffn
    yield uneven and kind in (KIMI_K3, DEEPSEEK_V4), "shared experts of another width in this layer"
    yield model.router_bias and kind in (KIMI_K3, DEEPSEEK_V4), "a bias in this router"


def _unlike_its_family(model: Model) -> Parts:
    """These layers come only whole."""
    kind, linear, mla, sparse = family(model), model.linear, model.mla, model.sparse
    if kind == GPT_OSS:
        biased = model.qkv_bias and model.out_bias and model.mlp_bias and model.is_moe
        yield not biased or model.dense_layers or model.qk_norm, "sinks outside gpt-oss's layer"
    if linear and not mla:
        plain = not (linear.decay_rank or linear.gate_rank or linear.channel_decay)
        gated = model.attention_gate and model.qk_norm
        yield not (plain and gated), "linear attention outside Qwen3.5's layer or Kimi K3's"
        square = (linear.key_dim, linear.value_dim) in ((64, 64), (128, 128))
        yield not square, "linear-attention heads that are not 64 or 128 wide"
    if linear and mla:
        widths = {linear.key_dim, linear.value_dim, linear.decay_rank}
        is_kda = widths == {128} and linear.key_heads == linear.value_heads and not linear.gate_rank
        experts = model.expert_latent and model.shared_experts and model.top_k < model.experts
        is_whole = (
            is_kda and experts and model.attention_gate and model.attention_residuals and mla.q_lora_rank
        )
        yield not is_whole, "linear and latent attention outside Kimi K3's layer"
    if model.low_rank:
        windowed = model.sliding_layers == model.layers and model.kv_heads == 1 and model.attention_sinks
        is_alone = not (linear or mla or model.qk_norm)
        yield (
            not (windowed and sparse and model.residual_streams > 1 and is_alone),
            "DeepSeek-V4's attention outside its layer",
        )
    if sparse:
        too_wide = max(sparse.index_heads, sparse.index_head_dim) > _WIDEST_INDEX
        yield too_wide or sparse.index_head_dim.bit_count() > 1, "an indexer of these sizes"


def shape_refusal(model: Model) -> str | None:
    for parts in (_in_no_family, _in_another_family, _unlike_its_family):
        if part := next((part for present, part in parts(model) if present), None):
            return f"It has no text model with {part}."
    if others := used_keys(model, besides=_KNOWN):
        return f"Its configs are not written for a model with {', '.join(others)}."
    if part := next((part for present, part in unwritable(as_built(model)) if present), None):
        return f"It has no setting for {part}."
    return None


def model_refusal(job: Job) -> str | None:
    if job.optimizer == "adamw-8bit":
        return "It has no 8-bit optimizer."
    if job.optimizer == "muon":
        return "Its Muon needs a layout for each weight, which Shardwise does not write."
    if job.mtp_layers:
        return "It has prediction layers only in DeepSeek's models, and Shardwise writes no recipe for them."
    if refusal := shape_refusal(job.model):
        return refusal
    gpus, families = _GPUS.get(family(job.model), ("", ()))
    if gpus and job.hardware.family not in families:
        return f"Its kernels for this model's attention need {gpus}."
    return None
