"""A model's positions, norms, activation and router as flags. Each model here is a completed one."""

from collections.abc import Iterator
from dataclasses import replace

from shardwise.catalog.extras import INPUT_WEIGHTED_EXPERTS, QUERY_TEMPERATURE
from shardwise.catalog.hyperparameters import Activation, Norm, Rope, Router, Scales
from shardwise.catalog.model import Model
from shardwise.catalog.usual import EXPERT_BIAS_RATE
from shardwise.frameworks.megatron.settings import (
    ACTIVATION,
    COMPRESSED_ROPE,
    LATENT_YARN,
    LINEAR_SCALING,
    LLAMA3_SCALING,
    NORM,
    ROPE,
    ROUTER,
    SITU,
    YARN,
    YARN_RAMP,
    flags,
)

LLAMA3_LENGTH = 8192  # RotaryEmbedding._apply_scaling fixes it, and the two frequency factors


def _is_latent(model: Model) -> bool:
    return bool(model.mla or model.low_rank)


def _scaling(rope: Rope, seq_len: int) -> str:
    """Dynamic scaling begins only beyond the original length."""
    return "" if rope.scaling == "dynamic" and seq_len <= rope.original_length else rope.scaling


def _missing_in_rope(model: Model, rope: Rope, seq_len: int, is_hybrid: bool) -> Iterator[str]:
    scaling, plain = _scaling(rope, seq_len), Rope(base=rope.base)
    scalings = (
        ("yarn",) if _is_latent(model) else ("yarn", "linear") if is_hybrid else ("yarn", "linear", "llama3")
    )
    if scaling and scaling not in scalings:
        yield f"{scaling} scaling of rotary embeddings for this model"
    if rope.base % 1 or (scaling == "linear" and rope.factor % 1):
        yield "rotary base or linear scaling that is not a whole number"
    bands = rope.original_length, rope.low_freq_factor, rope.high_freq_factor
    if scaling == "llama3" and bands != (LLAMA3_LENGTH, plain.low_freq_factor, plain.high_freq_factor):
        yield "llama3 scaling but from 8,192 tokens, with frequency factors of 1 and 4"
    ramp = rope.beta_fast, rope.beta_slow, rope.truncate
    if scaling == "yarn" and _is_latent(model) and ramp != (plain.beta_fast, plain.beta_slow, plain.truncate):
        yield "flags for YaRN's beta_fast, beta_slow and truncate under latent attention"
    if scaling == "yarn" and rope.share < 1 and not model.low_rank:
        yield "YaRN over a part of each head"
    if model.low_rank and rope.share == 1:
        yield "low-rank attention that rotates the whole of each head"
    if model.rope_pattern and (_is_latent(model) or is_hybrid):
        yield "layers without rotary embeddings among these layers"
    unscaled = Rope(base=rope.base, share=rope.share, interleaved=rope.interleaved)
    sliding = model.sliding_rope or rope
    if model.low_rank and (sliding.base % 1 or replace(sliding, base=rope.base) != unscaled):
        yield "scaled rotary embeddings in DeepSeek-V4's layers that see only their window"
    if not model.low_rank and sliding != rope:
        yield "separate rotary embeddings for sliding layers"


def _has_fused_gelu(model: Model) -> bool:
    """The kernel that adds the bias computes the tanh form, and all other paths the exact one."""
    return model.mlp_bias and not model.is_moe


def _has_activation(model: Model, activation: Activation) -> bool:
    if not model.gated:
        kinds = ("gelu", "relu2", "gelu_tanh") if _has_fused_gelu(model) else ("gelu", "relu2")
        return activation.kind in kinds and not activation.limit
    if activation.kind == "silu":
        return model.is_moe or not activation.limit
    if activation.kind == "situ":
        return bool(activation.limit)
    return activation.kind in ("swiglu_oai", "quick_gelu") and not model.linear


def _missing_in_router(model: Model, router: Router) -> Iterator[str]:
    if router.hash_layers > model.layers - model.dense_layers:
        yield "way to route by token id in more layers than have experts"
    if router.score == "sparsemixer":
        yield "SparseMixer router"
    if router.score == "softmax" and router.expert_bias:
        yield "expert bias on a softmax router"
    if router.normalized and model.top_k == 1:
        yield "router that normalizes the weight of a single expert"
    if not router.normalized and router.score != "softmax" and model.top_k > 1:
        yield f"{router.score} router whose weights are not normalized"


def _has_extra(model: Model, extra: str, seq_len: int) -> bool:
    if extra == QUERY_TEMPERATURE:  # it begins only beyond the first chunk, or else the original length
        return seq_len <= (
            model.sliding_window if model.chunked else model.rope.original_length if model.rope else 0
        )
    return extra == INPUT_WEIGHTED_EXPERTS and model.top_k == 1 and not model.mlp_bias


def missing(model: Model, seq_len: int, is_hybrid: bool) -> Iterator[tuple[str, str]]:
    """What no flag can say, each with the key of the shape that asks for it."""
    assert model.norm and model.activation
    kinds = ("rope",) if _is_latent(model) else ("rope", "learned", "none")
    if model.position_embedding not in kinds:
        yield "position_embedding", f"position embedding “{model.position_embedding}” for this attention"
    for what in _missing_in_rope(model, model.rope, seq_len, is_hybrid) if model.rope else ():
        yield "rope", what
    if (model.norm.kind == "layer") != model.norm_bias:
        yield "norm", "norms but RMSNorm without a bias and LayerNorm with one"
    if model.norm.after:
        yield "norm", "norms after each block"
    if not _has_activation(model, model.activation):
        form = "gated" if model.gated else "plain"
        yield "activation", f"flag for this model's {form} MLP with {model.activation.kind}"
    if model.scales != Scales():
        yield "scales", "flags for this model's multipliers and soft caps"
    for what in _missing_in_router(model, model.router) if model.router else ():
        yield "router", what
    for extra in model.extras:
        if not _has_extra(model, extra, seq_len):
            yield "extras", f"flag for {extra}"


def _latent_rope(model: Model, rope: Rope, seq_len: int) -> Iterator[str]:
    yield "--position-embedding-type rope"
    yield from flags(ROPE, model.sliding_rope or rope, "base")
    if model.low_rank:
        yield from flags(COMPRESSED_ROPE, rope)
    # Only YaRN has a fused kernel here, and with a factor of 1 it is plain RoPE.
    yield "--rope-type yarn"
    if _scaling(rope, seq_len):
        yield from flags(LATENT_YARN, rope)
    else:
        # Its table is first made at this length, which 2 × cp must divide.
        yield from flags(
            LATENT_YARN, replace(rope, factor=1, original_length=seq_len), "factor", "original_length"
        )
    if model.mla and model.sparse:
        yield "--no-rope-fusion"


def _rope(rope: Rope, seq_len: int, is_hybrid: bool) -> Iterator[str]:
    scaling = _scaling(rope, seq_len)
    yield f"--position-embedding-type {'yarn' if scaling == 'yarn' else 'rope'}"
    yield from flags(ROPE, rope, "base", "share")
    if not is_hybrid:  # HybridModel does not hand it to its table
        yield from flags(ROPE, rope, "interleaved")
    if scaling == "linear":
        yield from flags(LINEAR_SCALING, rope)
    elif scaling == "llama3":
        yield from ("--use-rope-scaling", *flags(LLAMA3_SCALING, rope))
    elif scaling == "yarn":
        yield from (*flags(YARN, rope), *flags(YARN_RAMP, rope))
        if not rope.truncate:
            yield "--no-yarn-correction-range-round-to-int"


def position_flags(model: Model, seq_len: int, is_hybrid: bool) -> Iterator[str]:
    if not model.rope:
        yield f"--position-embedding-type {'learned_absolute' if model.positions else 'none'}"
    elif _is_latent(model):
        yield from _latent_rope(model, model.rope, seq_len)
    else:
        yield from _rope(model.rope, seq_len, is_hybrid)
    yield f"--max-position-embeddings {model.positions or seq_len}"


def norm_flags(norm: Norm) -> Iterator[str]:
    yield f"--normalization {'LayerNorm' if norm.kind == 'layer' else 'RMSNorm'}"
    yield from flags(NORM, norm)


def is_unfused(model: Model) -> bool:
    """Whether the MLP's function runs as separate operations, which keep more than its one input."""
    kind = model.activation.kind if model.activation else ""
    if kind in ("swiglu_oai", "quick_gelu"):
        # Its kernel serves only routed experts, and is switched off with the biases.
        return not (model.is_moe and model.mlp_bias) or bool(model.dense_layers or model.shared_experts)
    return kind == "gelu" and model.is_moe


def activation_flags(model: Model, is_hybrid: bool) -> Iterator[str]:
    assert model.activation
    kind = model.activation.kind
    if kind in ("silu", "situ"):
        yield "--swiglu"
    elif kind in ("swiglu_oai", "quick_gelu"):
        yield "--quick-geglu"
    elif kind == "relu2":
        yield "--squared-relu"
        if model.is_moe or is_hybrid:
            yield "--use-fused-weighted-squared-relu"
    if kind in ("relu2", "gelu") or is_unfused(model):
        yield "--no-bias-gelu-fusion"
    if kind == "swiglu_oai":
        yield "--glu-linear-offset 1"
    yield from flags(SITU if kind == "situ" else ACTIVATION, model.activation)


def router_flags(router: Router) -> Iterator[str]:
    yield from flags(ROUTER, router, "score")
    if router.score == "softmax" and not router.normalized:
        yield "--moe-router-pre-softmax"
    yield from flags(ROUTER, router, "scale")
    if router.top_groups < router.groups:
        yield from flags(ROUTER, router, "groups", "top_groups")
    yield from flags(ROUTER, router, "hash_layers", "expert_bias")
    if router.expert_bias:
        yield f"--moe-router-bias-update-rate {EXPERT_BIAS_RATE}"
    if router.aux_loss:
        yield f"--moe-router-load-balancing-type {'seq_aux_loss' if router.sequence_aux_loss else 'aux_loss'}"
        yield f"--moe-aux-loss-coeff {str(router.aux_loss).removesuffix('.0')}"
    else:
        yield "--moe-router-load-balancing-type none"
