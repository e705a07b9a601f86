"""Rotary embeddings, activations and routers as torchtitan's configs, and those that it cannot express."""

from collections.abc import Iterator
from math import isclose, log

from shardwise.catalog.hyperparameters import Activation, Rope, Router
from shardwise.catalog.layers import rotated_layers
from shardwise.catalog.model import Model
from shardwise.frameworks.torchtitan.model.families import (
    DEEPSEEK_V3,
    DEEPSEEK_V4,
    GPT_OSS,
    KIMI_K3,
    LLAMA,
    QWEN3,
    QWEN35,
    family,
    has_complex_rope,
    rope_width,
)
from shardwise.frameworks.torchtitan.python_text import arguments_of, call, keywords
from shardwise.frameworks.torchtitan.settings import ROPE_SCALINGS

SCORES = {"softmax": "Softmax", "sigmoid": "Sigmoid", "sqrtsoftplus": "SqrtSoftplus"}
GELUS = {"gelu": "none", "gelu_tanh": "tanh"}
FIXED_EPS = {QWEN35: 1e-6, KIMI_K3: 1e-5}  # of the norms inside these families' attention and experts


def _yarn_scale(rope: Rope, mscale: float) -> float:
    return 1 + 0.1 * mscale * log(rope.factor) if rope.scaling == "yarn" and rope.factor > 1 else 1.0


def magnitude(rope: Rope) -> float:
    """What YaRN multiplies the rotated channels by. torchtitan's RoPE is a pure rotation."""
    return _yarn_scale(rope, rope.mscale) / _yarn_scale(rope, rope.mscale_all_dim)


def rope_config(model: Model, rope: Rope) -> str:
    kind = "ComplexRoPE" if has_complex_rope(model) else "CosSinRoPE"
    arguments = keywords(
        dim=rope_width(model, rope), max_context_length="training.max_context_length", theta=rope.base
    )
    if rope.scaling:
        word, names = ROPE_SCALINGS[rope.scaling]
        arguments += [f'scaling="{word}"', *keywords(**arguments_of(rope, names))]
    if family(model) in (LLAMA, QWEN3) and (rope.share < 1 or magnitude(rope) != 1):
        return call(f"Partial{kind}.Config", *arguments, f"magnitude={magnitude(rope)}")
    return call(f"{kind}.Config", *arguments)


def unrotated_layers(model: Model) -> list[int]:
    return [index for index, rotated in enumerate(rotated_layers(model)) if not rotated]


def activation_config(activation: Activation) -> str | None:
    """None for one that has no config."""
    kind, limit = activation.kind, activation.limit
    if kind == "silu":
        return f"LimitedSwiGLU.Config(limit={limit})" if limit else "SwiGLU.Config()"
    if kind in GELUS and not limit:
        return f'GeGLU.Config(approximate="{GELUS[kind]}")'
    if kind == "swiglu_oai" and limit:
        return f"ClampedSwiGLU.Config(swiglu_limit={limit})"
    if kind == "situ" and limit:
        return f"SiTUGLU.Config(beta={limit}, linear_beta={activation.linear_limit or None})"
    return None


def _unwritable_rope(model: Model, rope: Rope) -> Iterator[tuple[object, str]]:
    kind = family(model)
    yield rope.scaling and rope.scaling not in ROPE_SCALINGS, f"{rope.scaling} scaling of rotary embeddings"
    yield rope_width(model, rope) % 2, "rotary heads of an odd width"
    yield kind == GPT_OSS and rope.share < 1, "partial rotary embeddings beside attention sinks"
    # Only gpt-oss's attention and latent attention scale their scores for YaRN.
    built_in = _yarn_scale(rope, 1) if kind == GPT_OSS else 1.0
    yield kind not in (LLAMA, QWEN3) and not isclose(magnitude(rope), built_in), "this scale of YaRN"


def _unwritable_router(model: Model, router: Router) -> Iterator[tuple[object, str]]:
    kind = family(model)
    yield router.score not in SCORES, f"a {router.score} router"
    yield router.hash_layers and kind != DEEPSEEK_V4, "routing by hash outside DeepSeek-V4's layer"
    yield router.groups > 1 and kind in (DEEPSEEK_V4, KIMI_K3), "groups of experts in this layer"
    yield router.groups > 1 and model.experts < 2 * router.groups, "groups of one expert"
    is_quantile = router.score == "sigmoid" and router.expert_bias
    yield kind == KIMI_K3 and not is_quantile, "a router in Kimi K3's layer other than a biased sigmoid"


def unwritable(model: Model) -> Iterator[tuple[object, str]]:
    """Whether a completed model has each thing that the recipe cannot write, and its name."""
    kind, norm, scales, positions = family(model), model.norm, model.scales, model.position_embedding
    assert norm and scales and model.activation
    yield model.extras, " or ".join(model.extras)
    yield positions not in ("rope", "none"), f"{positions} position embeddings"
    yield kind == KIMI_K3 and positions == "rope", "rotary embeddings in Kimi K3's layer"
    must_rotate = kind in (QWEN35, GPT_OSS, DEEPSEEK_V3, DEEPSEEK_V4)
    yield must_rotate and (positions == "none" or unrotated_layers(model)), "leaving this attention unrotated"
    for rope in filter(None, (model.rope, model.sliding_rope)):
        yield from _unwritable_rope(model, rope)
    yield norm.kind != "rms" or norm.after, "norms other than an RMSNorm before each block"
    yield norm.eps != FIXED_EPS.get(kind, norm.eps), "this layer's epsilon"
    yield not activation_config(model.activation), f"this {model.activation.kind} activation"
    yield scales.attention and not isclose(scales.attention, model.head_dim**-0.5), "the scores' multiplier"
    yield scales.residual != 1 or scales.logits != 1, "multipliers of the blocks' outputs or the logits"
    yield scales.attention_cap or scales.logit_cap, "soft caps"
    if model.router:
        yield from _unwritable_router(model, model.router)
