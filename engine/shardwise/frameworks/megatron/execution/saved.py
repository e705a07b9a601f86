"""The tensors that Megatron-LM's and Transformer Engine's kernels save for the backward pass."""

from typing import NamedTuple

from shardwise.catalog.blocks.linear_attention import CHUNK
from shardwise.catalog.blocks.operator import FEED_FORWARD_INPUT, LAYER_INPUT, MIXER_INPUT, SCORES
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import LINEAR, Model
from shardwise.catalog.parts import LatentAttention
from shardwise.estimator.execution import ALL_TO_ALL
from shardwise.estimator.memory.checkpointing import SCORE_BYTES, saved_tensors
from shardwise.frameworks.megatron import features
from shardwise.frameworks.megatron.model import hyperparameters, sparse
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

# For each token and expert: the router's scores and weights in fp32, and the permutation's two int32 maps.
_ROUTING_BYTES = 4 * 4


class LayerKernels(NamedTuple):
    quantized: bool
    flash_attention: bool
    context_parallel: bool
    cp_all_to_all: bool
    cuda_graphs: bool
    expert_overlap: bool
    scales_expert_output: bool  # by the router's weights, which keeps that output
    absorbed: LatentAttention | None  # sparse attention works on the latents
    head_padding: float  # FlashMLA's heads over a rank's own
    activation_temporaries: int  # tensors of its output's width that the activation function also keeps
    attention_dropout: bool
    hidden_dropout: bool


def _activation_temporaries(model: Model) -> int:
    """Quick GeGLU clamps both halves outside its kernel. An unfused gate keeps both its factors."""
    clamped = 2 if model.activation and model.activation.kind == "swiglu_oai" else 0
    factors = 2 if model.gated and hyperparameters.is_unfused(model) else 0
    return clamped + factors


def kernels_of(job: Job, layout: Layout) -> LayerKernels:
    model = job.model
    absorbed, heads = sparse.variant(model) == sparse.DSA, model.heads // layout.tp
    return LayerKernels(
        quantized=layout.is_quantized,
        flash_attention=layout.flash_attention,
        context_parallel=layout.cp > 1,
        cp_all_to_all=features.cp_exchange(job, layout) == ALL_TO_ALL,
        cuda_graphs=layout.cuda_graphs,
        expert_overlap=layout.expert_overlap,
        scales_expert_output=features.is_before_lean_kernels(job),
        absorbed=model.mla if absorbed else None,
        head_padding=max(1.0, features.FLASH_MLA_HEADS / heads) if absorbed else 1.0,
        activation_temporaries=_activation_temporaries(model),
        attention_dropout=job.attention_dropout > 0,
        hidden_dropout=job.hidden_dropout > 0,
    )


def _saved_by_absorbed_attention(mla: LatentAttention, head_padding: float) -> dict[str, float]:
    """absorbed_mla.py never expands keys and values. Queries and outputs are kept at both their widths."""
    query, latent = mla.qk_nope_head_dim + mla.qk_rope_head_dim, mla.kv_lora_rank
    return {
        "q_proj": 2 + 2 * (latent + mla.qk_rope_head_dim) / query,
        "kv_proj": 0,
        "core_attn": 2 + 2 * head_padding * latent / mla.v_head_dim,
    }


def _saved_by_linear_attention(layer: Layer, context_parallel: bool) -> dict[str, float]:
    """gated_delta_net/common.py copies the normed queries and keys for each value head."""
    shape, conv = layer.attention, layer.operators["conv"].width
    copies, chunk_inverse = 2 * shape.qk_width, CHUNK * shape.heads
    # The output's norm saves its input, and the gate saves the norm's output. Under CP the result comes back.
    outputs = 3 if context_parallel else 2
    return {"conv": 2 * (conv + copies + chunk_inverse) / conv, "core_attn": 2 * outputs}


def saved_by(layer: Layer, kernels: LayerKernels) -> dict[str, float]:
    """Transformer Engine's matmuls save their inputs, the outputs of fused norms too, in their own format."""
    saved, operators = saved_tensors(layer, kernels.quantized, kernels.flash_attention), layer.operators
    if kernels.cuda_graphs:
        saved[LAYER_INPUT] = 2 + 2  # it is copied into the graph's own buffer
    if layer.streams > 1:
        saved[MIXER_INPUT] += 2 * 4 * layer.streams  # each block weighs the streams in fp32
    if kernels.hidden_dropout:  # a mask of one byte beside each residual sum
        saved |= {name: saved.get(name, 0) + 1 for name in operators if name.endswith("_residual")}
    if "out_down" in operators:
        saved["q_proj"] = 2 + 2  # DeepSeek-V4 norms each head's query
    if kernels.absorbed:
        saved |= _saved_by_absorbed_attention(kernels.absorbed, kernels.head_padding)
    for name in saved.keys() & {"mlp_act", "expert_act", "shared_act"}:
        saved[name] += 2 * kernels.activation_temporaries
    if kernels.expert_overlap and "moe_sum" in operators:
        saved["moe_sum"] = 2  # the shared experts' output waits between two nodes of the schedule
    if layer.kind.moe and kernels.scales_expert_output:
        saved["expert_down"] = 2
    if layer.kind.moe:
        saved |= {FEED_FORWARD_INPUT: 2, "router": _ROUTING_BYTES}
    if "kv_down" in operators:
        saved[MIXER_INPUT] = 2  # in fp8, each of the two matmuls that read it has a copy
    if "attn_gate" in operators:
        saved["attn_gate"] = 2
    if layer.kind.attention == LINEAR:
        saved.pop(SCORES, None)
        return saved | _saved_by_linear_attention(layer, kernels.context_parallel)
    if "ssm_scan" in operators:
        saved["ssm_scan"] = 2 + 2  # the scan saves its output before the gate, and the norm after it
    if "core_attn" not in operators or "kv_proj" not in operators:
        saved.pop(SCORES, None)
        return saved
    if kernels.cp_all_to_all:
        saved["core_attn"] = 2 + 2  # once split by heads, and once by tokens
    if not kernels.flash_attention:
        # Without dropout only the softmax stays. Keys and values are repeated for each query head.
        shape = layer.attention
        repeats = (shape.qk_width + shape.v_width) / operators["kv_proj"].width
        saved |= {SCORES: SCORE_BYTES if kernels.attention_dropout else 2, "kv_proj": 2 * repeats}
    return saved
