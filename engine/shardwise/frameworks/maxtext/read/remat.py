"""Recomputation and offloading, from the tensors that a `remat_policy` keeps (layers/nnx_decoders.py)."""

from shardwise.frameworks.common.read.findings import Findings, Readers
from shardwise.frameworks.maxtext.execution.remat import OFFLOADED_NAMES
from shardwise.inputs.settings import Settings

# Each group of tensors, by the names that `remat_policy: custom` takes.
_TENSORS = {
    "input": ("decoder_layer_input",),
    "latents": ("query_wa_proj", "kv_wa_proj"),
    "qkv": ("query_proj", "key_proj", "value_proj", "qkv_proj", "kv_proj"),
    "context": ("context",),
    "out": ("out_proj",),
    "mlp": ("mlpwi_0", "mlpwi_1", "mlpwi", "moe_mlpwi_0", "moe_mlpwi_1"),
    "mlp_out": ("mlpwo",),  # JAX drops it where the backward pass has no use for it
}
# The sets of names that keep all of a group.
_WHOLES = {
    "qkv": (("query_proj", "key_proj", "value_proj"), ("query_proj", "kv_proj"), ("qkv_proj",)),
    "mlp": (("mlpwi_0", "mlpwi_1"), ("moe_mlpwi_0", "moe_mlpwi_1"), ("mlpwi",)),
}
_MINIMAL = ("qkv", "out", "mlp")
_POLICIES = {
    "none": (),
    "full": (),
    "custom": (),
    **dict.fromkeys(("minimal", "minimal_offloaded", "minimal_with_quantization"), _MINIMAL),
    **dict.fromkeys(
        ("minimal_flash", "minimal_with_context", "minimal_with_context_and_quantization"),
        (*_MINIMAL, "context"),
    ),
    "save_dot_with_context_except_mlp": ("qkv", "context", "out"),
    **dict.fromkeys(("save_dot_except_mlpwi", "save_dot_except_mlp"), ("qkv", "out")),
    **dict.fromkeys(("save_qkv_proj", "qkv_proj_offloaded"), ("qkv",)),
    "save_out_proj": ("out",),
}


def _places(settings: Settings) -> dict[str, str]:
    """Where each group that is kept waits: on the device, or offloaded."""
    kept = settings.choice(_POLICIES, "remat_policy", default="full")
    policy = settings.word("remat_policy")
    stated = {group: {settings.word(name) for name in names} for group, names in _TENSORS.items()}
    if policy != "custom":
        return dict.fromkeys(kept, "offload" if policy.endswith("offloaded") else "device")
    return {group: max(places) for group, all_ in stated.items() if (places := all_ & {"device", "offload"})}


def _recompute(settings: Settings) -> str:
    if settings.word("remat_policy") == "none":
        return "none"
    return "selective" if _places(settings).keys() - {"input", "mlp_out"} else "full"


def _modules(found: Findings) -> list[str] | None:
    if _recompute(found.settings) != "selective":
        return None
    kept = _places(found.settings)
    dense, routed = ("mlp_act", "moe_act") if "mlp" in kept else ("mlp", "moe")
    modules = ["layernorm", dense, routed] if found.has_experts() else ["layernorm", dense]
    if "qkv" not in kept:
        modules.append("mla_up_proj" if "latents" in kept else "qkv_proj")
    return modules + [
        module for group, module in (("context", "core_attn"), ("out", "out_proj")) if group not in kept
    ]


def _offload(settings: Settings) -> list[str]:
    offloaded = {
        "activations": any(
            place == "offload" for group, place in _places(settings).items() if group != "mlp_out"
        ),
        "optimizer": settings.switch("optimizer_memory_host_offload"),
        "weights": settings.switch("parameter_memory_host_offload"),
    }
    return list(filter(offloaded.get, offloaded))


def uneven_tensors(settings: Settings) -> list[str]:
    """The settings that keep part of a group, or offload other tensors than a layout's `offload` does."""
    policy, places = settings.word("remat_policy"), _places(settings)
    if policy != "custom":
        # These offload matmuls' outputs, or keep their quantized inputs too, and leave each layer's input.
        return ["remat_policy"] if policy.endswith(("offloaded", "quantization")) else []
    stated = {name: settings.word(name) for names in _TENSORS.values() for name in names}
    stated["decoder_layer_input"] = stated["decoder_layer_input"] or "device"
    kept = {
        name: place for name, place in stated.items() if place in ("device", "offload") and name != "mlpwo"
    }
    uneven = [
        next(name for name in _TENSORS[group] if name in kept)
        for group, wholes in _WHOLES.items()
        if group in places and not any(kept.keys() >= set(whole) for whole in wholes)
    ]
    if "offload" in kept.values():
        offloads = (*OFFLOADED_NAMES, "qkv_proj")
        uneven += [name for name, place in kept.items() if (place == "offload") != (name in offloads)]
    return uneven


def remat_readers(found: Findings) -> Readers:
    return {
        "layout.recompute": lambda: _recompute(found.settings),
        "layout.recompute_modules": lambda: _modules(found),
        "layout.offload": lambda: _offload(found.settings),
    }
