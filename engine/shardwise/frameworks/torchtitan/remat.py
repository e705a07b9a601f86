"""Recomputation as torch_remat does it. A layer declares regions, and a policy says which run again.

Whatever lies outside a region, such as a norm, RoPE or an activation function, runs again under every policy.
"""

from typing import NamedTuple

from shardwise.catalog.blocks.operator import ELEMENTWISE
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import Model
from shardwise.frameworks.torchtitan.model.families import DEEPSEEK_V4, KIMI_K3, QWEN35

# The last sums of a layer are regions that are never run again.
_TRAILING_SUMS = ("moe_sum", "mlp_residual")
_FURTHER_PROJECTIONS = (
    "gate_proj", "decay_proj", "write_proj", "compressor", "index_queries", "index_weights", "index_keys",
)  # fmt: skip
# DeepSeek-V4 declares no region for these.
_OUTSIDE_REGIONS = ("extra_proj", "index_scan", "core_attn", "out_down")


class _Module(NamedTuple):
    regions: tuple[str, ...]  # patterns of their names
    operators: tuple[str, ...]  # the same, in the catalog's names


# An MLP's last matmul is left alone: running it again would free nothing.
_MODULES = {
    "layernorm": _Module(("*tp_gather",), ()),
    "qkv_proj": _Module(
        ("*.wqkv.linear", "attention.w[qk]*", "*.wkv_b.*"),
        ("q_down", "kv_down", "q_proj", "kv_proj", *_FURTHER_PROJECTIONS),
    ),
    "mla_up_proj": _Module(("attention.wq.*", "attention.wq_b.*", "*.wkv_b.*"), ()),
    "core_attn": _Module(("attention.inner_attention",), ("core_attn",)),
    "out_proj": _Module(("attention.wo.*",), ("out_proj",)),
    "mlp": _Module(("feed_forward.w13.linear",), ("mlp_up",)),
    "expert_up": _Module(("*routed_experts.w13.*",), ("expert_up",)),
    "shared_experts": _Module(("*shared_experts.w13.linear",), ("shared_up",)),
    "moe": _Module(
        ("*routed_experts.*", "*shared_experts.w13.linear"),
        ("dispatch", "expert_up", "expert_down", "combine", "shared_up", "latent_down", "latent_up"),
    ),
}
# The further regions of the families whose attention has other projections.
_FAMILY_REGIONS = {
    QWEN35: {
        "qkv_proj": ("attention.wv.*", "attention.in_proj_*"),
        "out_proj": ("attention.out_proj.*",),
    },
    KIMI_K3: {
        "qkv_proj": ("attention.?_proj.*", "attention.forget_*", "attention.beta.*", "attention.*gate.*"),
        "out_proj": ("attention.output_proj.*",),
        "moe": ("*.routed_down.*", "*.routed_up.*"),
    },
    DEEPSEEK_V4: {"qkv_proj": ("*.compressor*", "*.indexer.*"), "out_proj": ("attention.wo_b.*",)},
}


def default_modules(model: Model) -> tuple[str, ...]:
    """DefaultActivationRematConfig, in the words of `layout.recompute_modules`."""
    return ("mlp_act", "moe_act", "expert_up") if model.is_moe else ("mlp_act",)


def recomputed_regions(modules: tuple[str, ...], family: str = "") -> list[str]:
    further = _FAMILY_REGIONS.get(family, {})
    named = [
        (*_MODULES[module].regions, *further.get(module, ())) for module in modules if module in _MODULES
    ]
    return list(dict.fromkeys(region for regions in named for region in regions))


def recomputed_operators(layer: Layer, recompute: str, modules: tuple[str, ...]) -> frozenset[str]:
    if recompute == "none":
        return frozenset()
    again = {name for name, one in layer.operators.items() if recompute == "full" or one.kind == ELEMENTWISE}
    again.update(name for module in modules if module in _MODULES for name in _MODULES[module].operators)
    if "out_down" in layer.operators:
        again.update(_OUTSIDE_REGIONS)
    if "mla_up_proj" in modules:
        again |= layer.operators_of(["mla_up_proj"])
    return frozenset(again.intersection(layer.operators).difference(_TRAILING_SUMS))
