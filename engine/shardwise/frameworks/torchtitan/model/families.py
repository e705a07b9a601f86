"""Which of torchtitan's models a shape is built as, and with which kernels."""

from functools import lru_cache
from typing import Any

from shardwise.catalog.hyperparameters import Activation, Norm, Rope, Router
from shardwise.catalog.layers import attention_kinds, layer_stack
from shardwise.catalog.model import LINEAR, ORDINARY, Model
from shardwise.catalog.usual import completed
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

# The families, by the start of their classes' names.
LLAMA, QWEN3, QWEN35, GPT_OSS = "Llama3", "Qwen3", "Qwen35", "GptOss"
DEEPSEEK_V3, DEEPSEEK_V4, KIMI_K3 = "DeepSeekV3", "DeepSeekV4", "KimiK3"

# What each family's own flavors have, for a model that does not say.
USUAL: dict[str, dict[str, Any]] = {
    GPT_OSS: {"activation": Activation(kind="swiglu_oai", limit=7.0)},
    QWEN35: {"norm": Norm(eps=1e-6, zero_centered=True)},
    DEEPSEEK_V4: {"router": Router(score="sqrtsoftplus", expert_bias=True)},
    KIMI_K3: {
        "position_embedding": "none",
        "rope": None,
        "activation": Activation(kind="situ", limit=4.0, linear_limit=25.0),
        "router": Router(score="sigmoid", expert_bias=True),
    },
}
_WIDEST_FLASH_HEAD = 256


def family(model: Model) -> str:
    if model.low_rank:
        return DEEPSEEK_V4
    if model.linear:
        return KIMI_K3 if model.mla else QWEN35
    if model.mla:
        return DEEPSEEK_V3
    if model.attention_sinks:
        return GPT_OSS
    return QWEN3 if model.is_moe or model.qk_norm else LLAMA


@lru_cache(maxsize=32)
def as_built(model: Model) -> Model:
    """The model with a value for every hyperparameter."""
    return completed(model, **USUAL.get(family(model), {}))


def expert_layers(model: Model) -> list[int]:
    return [index for index, layer in enumerate(layer_stack(model)) if layer.kind.moe]


def sliding_layers(model: Model) -> list[int]:
    return [index for index, layer in enumerate(layer_stack(model)) if layer.kind.sliding]


def local_layers(model: Model) -> list[int]:
    """Those that see nothing but their window. DeepSeek-V4's others also read compressed entries."""
    letters = attention_kinds(model)
    return [index for index in sliding_layers(model) if letters[index] == ORDINARY]


def softmax_layers(model: Model) -> list[int]:
    return [index for index, letter in enumerate(attention_kinds(model)) if letter != LINEAR]


def mlp_widths(model: Model) -> tuple[int, int]:
    """Of the dense layers' MLP and of the shared experts. Either is 0 in a model without it."""
    return model.ffn if model.dense_layers or not model.is_moe else 0, model.shared_width


def rope_width(model: Model, rope: Rope | None) -> int:
    if not rope:
        return 0
    return model.mla.qk_rope_head_dim if model.mla else round(rope.share * model.head_dim)


def has_complex_rope(model: Model) -> bool:
    """The other kind keeps a cosine and a sine for every channel, and lacks Llama 3's scaling."""
    scalings = [rope.scaling for rope in (model.rope, model.sliding_rope) if rope]
    return family(model) in (LLAMA, DEEPSEEK_V3, DEEPSEEK_V4) or "llama3" in scalings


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
