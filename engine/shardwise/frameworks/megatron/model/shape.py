"""The models that Megatron-LM can build, and the flags that describe one."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from shardwise.catalog.blocks.extra_projection import mixing_width
from shardwise.catalog.extras import INPUT_WEIGHTED_EXPERTS
from shardwise.catalog.layers import rotated_layers
from shardwise.catalog.model import LINEAR, ORDINARY, Model
from shardwise.catalog.usual import assumed, completed
from shardwise.frameworks.common.model_keys import used_keys
from shardwise.frameworks.megatron import features
from shardwise.frameworks.megatron.model import hybrid, hyperparameters, sparse
from shardwise.frameworks.megatron.settings import (
    DROPOUT,
    JOB,
    LATENT_ATTENTION,
    LINEAR_ATTENTION,
    MODEL,
    flags,
)
from shardwise.job.job import Job

# The optional fields that are written below, or refused by name. Any other must be at its default.
_KNOWN = (
    "gated", "experts", "top_k", "shared_experts", "expert_ffn", "shared_ffn", "shared_gate", "expert_latent",
    "dense_layers", "interleaved", "sliding_window", "sliding_layers", "sliding_kv_heads",
    "attention_pattern", "mla", "linear", "attention_gate", "attention_sinks", "extra_width", "qk_norm",
    "layer_norms", "outer_norms", "norm_bias", "qkv_bias", "out_bias", "mlp_bias", "router_bias",
    "head_bias", "positions", "embedding_width", "mamba", "mlp_pattern", "sparse", "low_rank",
    "chunked", "residual_streams", "attention_residuals",
)  # fmt: skip


def _missing_attention(model: Model) -> Iterator[str]:
    if model.attention_residuals:
        yield "attention over earlier layers' outputs"
    if model.mla and (model.attention_gate or model.qkv_bias):
        yield "latent attention with a gate or biases"
    if model.linear and (model.linear.decay_rank or model.linear.gate_rank):
        yield "linear attention with low-rank gates"
    if model.linear and model.linear.channel_decay:
        yield "linear attention with a decay for each channel"
    if model.linear and model.linear.value_heads % model.linear.key_heads:
        yield "linear attention whose key heads do not divide its value heads"
    if model.heads % model.kv_heads and not model.mla:
        yield "attention whose KV heads do not divide its heads"
    if model.sliding_layers and model.sliding_kv_heads not in (0, model.kv_heads):
        yield "layers that differ in their KV heads"
    if model.qk_norm == "full":
        yield "norm over all heads of the queries and keys"
    if model.extra_width != mixing_width(model.residual_streams):
        yield "further projections beside attention"


def _missing_structure(model: Model) -> Iterator[str]:
    if model.layer_norms != 2 or model.outer_norms != 1:
        yield "norms but one before each block and one before the head"
    if model.embedding_width not in (0, model.hidden):
        yield "embedding of another width than the model's"
    if model.head_bias:
        yield "bias on the output head"
    if (model.out_bias or model.mlp_bias) and not (model.qkv_bias and model.out_bias and model.mlp_bias):
        yield "biases but on all projections, or on the queries, keys and values alone"
    if model.mlp_bias and model.shared_experts:
        yield "shared experts with biases"


def refusal(job: Job) -> str | None:
    model = job.model
    if others := used_keys(model, besides=_KNOWN):
        return f"Its export does not cover these keys of the model's shape: {', '.join(others)}."
    if hybrid.is_hybrid(job):
        if reason := hybrid.refusal(job):
            return reason
    elif not sparse.variant(model) and any(
        layer.kind.attention not in (ORDINARY, LINEAR) for layer in job.layer_kinds
    ):
        return "Its export covers only layers of softmax or linear attention."
    if missing := [*_missing_attention(model), *_missing_structure(model), *sparse.missing(model)]:
        return f"It has no {missing[0]}."
    if sparse.variant(model) and features.before_hopper(job):
        return "Its kernels for sparse and compressed attention need Hopper or a later GPU."
    if job.mtp_layers and (model.positions or job.layers[-1].kind.attention == LINEAR):
        return "Its prediction layers take neither learned positions nor linear attention."
    if model.chunked and model.sliding_layers and job.seq_len > model.sliding_window:
        return f"It has no chunked attention, so it stops at {model.sliding_window:,} tokens."
    if 0 < model.positions < job.seq_len:
        return f"It needs a learned position for each token, and this model has {model.positions:,}."
    for key, what in hyperparameters.missing(completed(model), job.seq_len, hybrid.is_hybrid(job)):
        return f"It has no {what}. To train a variant without that, change “{key}” in the model's shape."
    return None


def note(job: Job) -> str:
    """What heads the model's flags."""
    sentences = ["The model.", assumed(job.model)]
    if job.model.sparse:
        sentences.append(f"No model states its indexer's loss, so a usual {sparse.INDEXER_LOSS} is written.")
    if job.mtp_layers and hybrid.is_hybrid(job):
        sentences.append("Its prediction layers are not known, so each is written like its last layer.")
    router = job.model.router
    if router and router.score == "softmax" and router.top_groups < router.groups:
        # group_limited_topk in moe_utils.py has no setting for this.
        summed = job.model.top_k // router.top_groups
        if summed > 1:
            sentences.append(
                f"Megatron-LM ranks a group of experts by its best {summed}, where DeepSeek-V2 takes the "
                "best alone, so a token may reach other experts."
            )
    return " ".join(filter(None, sentences))


def has_linear_attention(job: Job) -> bool:
    return bool(job.model.linear) and any(layer.kind.attention == LINEAR for layer in job.layer_kinds)


def _pattern(marks: Iterable[bool]) -> str:
    """A 0 or a 1 for each layer, as the list expression that `_eval_pattern` in arguments.py takes."""
    digits = [int(mark) for mark in marks]
    count = len(digits)
    period = next(n for n in range(1, count + 1) if digits == digits[:n] * (count // n))
    if period < count:
        return f"'[{','.join(map(str, digits[:period]))}]*{count // period}'"
    return "'" + "+".join(f"[{digit}]*{len(list(run))}" for digit, run in groupby(digits)) + "'"


def _attention(job: Job, model: Model) -> Iterator[str]:
    kinds = [layer.kind for layer in job.layers]
    yield from flags(MODEL, model, "heads")
    if model.low_rank:
        yield from sparse.dsv4_flags(model)
        yield from (*flags(MODEL, model, "head_dim"), "--qk-layernorm")
        return
    if model.mla:
        yield from ("--multi-latent-attention", *flags(LATENT_ATTENTION, model.mla))
    elif model.kv_heads < model.heads:
        yield from ("--group-query-attention", f"--num-query-groups {model.kv_heads}")
    yield from flags(MODEL, model, "head_dim")
    if model.qk_norm or model.mla:
        yield "--qk-layernorm"
    if model.sparse:
        yield from sparse.dsa_flags(model)
    yield from flags(MODEL, model, "attention_gate")
    if model.attention_sinks:
        yield "--softmax-type learnable"
    if any(kind.sliding for kind in kinds) and not model.chunked:
        # The window counts the tokens to the left and to the right, and not the token itself.
        yield f"--window-size {model.sliding_window - 1},0"
        yield f"--window-attn-skip-freq {_pattern(kind.sliding for kind in kinds)}"
    if has_linear_attention(job):
        yield "--experimental-attention-variant gdn"
        yield f"--linear-attention-freq {_pattern(kind.attention == LINEAR for kind in kinds)}"
        yield from flags(LINEAR_ATTENTION, model.linear)


def _experts(job: Job, model: Model) -> Iterator[str]:
    assert model.router
    yield from flags(MODEL, model, "experts", "top_k", "expert_ffn")
    if model.dense_layers and not hybrid.is_hybrid(job):
        yield f"--moe-layer-freq {_pattern(layer.kind.moe for layer in job.layers)}"
    yield from flags(MODEL, model, "expert_latent")
    if model.shared_experts:
        yield f"--moe-shared-expert-intermediate-size {model.shared_width}"
        yield from flags(MODEL, model, "shared_gate")
    yield from hyperparameters.router_flags(model.router)
    if INPUT_WEIGHTED_EXPERTS in model.extras:
        yield "--moe-apply-probs-on-input"
    if model.mlp_bias:
        # TEGroupedMLP adds its own biases, and refuses the fusion.
        yield "--no-bias-dropout-fusion"


def model_flags(job: Job) -> Iterator[str]:
    model, is_hybrid = completed(job.model), hybrid.is_hybrid(job)
    assert model.norm
    yield from hybrid.model_flags(job) if is_hybrid else flags(MODEL, model, "layers")
    yield from flags(JOB, job, "mtp_layers")
    yield from flags(MODEL, model, "hidden", "ffn")
    yield from _attention(job, model)
    if model.is_moe:
        yield from _experts(job, model)
    if model.residual_streams > 1:
        yield from ("--enable-mhc-connections", "--use-fused-mhc")
        yield from flags(MODEL, model, "residual_streams")
    yield from hyperparameters.activation_flags(model, is_hybrid)
    yield from hyperparameters.norm_flags(model.norm)
    if not model.mlp_bias:
        yield "--disable-bias-linear"
        if model.qkv_bias:
            yield "--add-qkv-bias"
    yield from hyperparameters.position_flags(model, job.seq_len, is_hybrid)
    if model.rope_pattern:
        yield f"--no-rope-freq {_pattern(not rotates for rotates in rotated_layers(model))}"
    yield from flags(MODEL, model, "vocab", "tied_embeddings")
    yield from flags(DROPOUT, job)
