"""The models that Megatron-LM can build, and the flags that describe one."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import groupby

from shardwise.catalog.model import LINEAR, ORDINARY, Model
from shardwise.estimator.job import Job
from shardwise.frameworks.megatron import hybrid

# The fields of a Model that are written below, or refused by name. Any other must be at its default.
_KNOWN = (
    "name", "layers", "hidden", "ffn", "heads", "kv_heads", "head_dim", "vocab", "gated", "tied_embeddings",
    "experts", "top_k", "shared_experts", "expert_ffn", "shared_ffn", "shared_gate", "expert_latent",
    "dense_layers", "interleaved", "sliding_window", "sliding_layers", "sliding_kv_heads",
    "attention_pattern", "mla", "linear", "attention_gate", "attention_sinks", "extra_width", "qk_norm",
    "layer_norms", "outer_norms", "norm_bias", "qkv_bias", "out_bias", "mlp_bias", "router_bias",
    "head_bias", "positions", "embedding_width", "mamba", "mlp_pattern",
)  # fmt: skip
_OTHER_FIELDS = [field for field in fields(Model) if field.compare and field.name not in _KNOWN]


def _missing_attention(model: Model) -> Iterator[str]:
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
    if model.extra_width:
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
    if model.sparse or model.low_rank:
        return "Its sparse and compressed attention are experimental, and Shardwise does not describe them."
    if others := [field.name for field in _OTHER_FIELDS if getattr(model, field.name) != field.default]:
        return f"Its export does not cover these keys of the model's shape: {', '.join(others)}."
    if hybrid.is_hybrid(job):
        if reason := hybrid.refusal(job):
            return reason
    elif any(layer.kind.attention not in (ORDINARY, LINEAR) for layer in job.layer_kinds):
        return "Its export covers only layers of softmax or linear attention."
    if missing := [*_missing_attention(model), *_missing_structure(model)]:
        return f"It has no {missing[0]}."
    if job.mtp_layers and (model.positions or job.layers[-1].kind.attention == LINEAR):
        return "Its prediction layers take neither learned positions nor linear attention."
    if 0 < model.positions < job.seq_len:
        return f"It needs a learned position for each token, and this model has {model.positions:,}."
    return None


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


def _attention(job: Job) -> Iterator[str]:
    model, kinds = job.model, [layer.kind for layer in job.layers]
    yield f"--num-attention-heads {model.heads}"
    if mla := model.mla:
        yield "--multi-latent-attention"
        if mla.q_lora_rank:
            yield f"--q-lora-rank {mla.q_lora_rank}"
        yield f"--kv-lora-rank {mla.kv_lora_rank}"
        yield f"--qk-head-dim {mla.qk_nope_head_dim}"
        yield f"--qk-pos-emb-head-dim {mla.qk_rope_head_dim}"
        yield f"--v-head-dim {mla.v_head_dim}"
        # Its rotary table is first made at this length, which 2 × cp must divide.
        yield f"--original-max-position-embeddings {job.seq_len}"
    elif model.kv_heads < model.heads:
        yield from ("--group-query-attention", f"--num-query-groups {model.kv_heads}")
    yield f"--kv-channels {model.head_dim}"
    if model.qk_norm or model.mla:
        yield "--qk-layernorm"
    if model.attention_gate:
        yield "--attention-output-gate"
    if model.attention_sinks:
        yield "--softmax-type learnable"
    if any(kind.sliding for kind in kinds):
        # The window counts the tokens to the left and to the right, and not the token itself.
        yield f"--window-size {model.sliding_window - 1},0"
        yield f"--window-attn-skip-freq {_pattern(kind.sliding for kind in kinds)}"
    if (linear := model.linear) and has_linear_attention(job):
        yield "--experimental-attention-variant gdn"
        yield f"--linear-attention-freq {_pattern(kind.attention == LINEAR for kind in kinds)}"
        yield f"--linear-num-key-heads {linear.key_heads}"
        yield f"--linear-num-value-heads {linear.value_heads}"
        yield f"--linear-key-head-dim {linear.key_dim}"
        yield f"--linear-value-head-dim {linear.value_dim}"
        yield f"--linear-conv-kernel-dim {linear.conv_kernel}"


def _experts(job: Job) -> Iterator[str]:
    model = job.model
    yield f"--num-experts {model.experts}"
    yield f"--moe-router-topk {model.top_k}"
    yield f"--moe-ffn-hidden-size {model.expert_ffn}"
    if model.dense_layers and not hybrid.is_hybrid(job):
        yield f"--moe-layer-freq {_pattern(layer.kind.moe for layer in job.layers)}"
    if model.expert_latent:
        yield f"--moe-latent-size {model.expert_latent}"
    if model.shared_experts:
        width = model.shared_experts * (model.shared_ffn or model.expert_ffn)
        yield f"--moe-shared-expert-intermediate-size {width}"
        if model.shared_gate:
            yield "--moe-shared-expert-gate"
    if model.top_k == 1:
        # A softmax over one chosen expert has no gradient.
        yield "--moe-router-pre-softmax"
    if model.mlp_bias:
        # TEGroupedMLP adds its own biases, and refuses the fusion.
        yield "--no-bias-dropout-fusion"


def model_flags(job: Job) -> Iterator[str]:
    model = job.model
    yield from hybrid.model_flags(job) if hybrid.is_hybrid(job) else [f"--num-layers {model.layers}"]
    if job.mtp_layers:
        yield f"--mtp-num-layers {job.mtp_layers}"
    yield f"--hidden-size {model.hidden}"
    yield f"--ffn-hidden-size {model.ffn}"
    yield from _attention(job)
    if model.is_moe:
        yield from _experts(job)
    if model.gated:
        yield "--swiglu"
    elif model.is_moe or hybrid.is_hybrid(job):
        # The experts have no fused GELU, and an unfused one would keep its output twice.
        yield from ("--squared-relu", "--use-fused-weighted-squared-relu", "--no-bias-gelu-fusion")
    yield f"--normalization {'LayerNorm' if model.norm_bias else 'RMSNorm'}"
    if not model.mlp_bias:
        yield "--disable-bias-linear"
        if model.qkv_bias:
            yield "--add-qkv-bias"
    yield f"--position-embedding-type {'learned_absolute' if model.positions else 'rope'}"
    yield f"--max-position-embeddings {model.positions or job.seq_len}"
    yield f"--vocab-size {model.vocab}"
    if not model.tied_embeddings:
        yield "--untie-embeddings-and-output-weights"
    # Both are 0.1 unless they are stated, and would keep their masks.
    yield from ("--attention-dropout 0", "--hidden-dropout 0")
