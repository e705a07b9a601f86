"""Each function puts a family's own keys as the usual ones. Most say which layers have which mixer."""

from typing import Any

from shardwise.catalog.huggingface.keys import Keys
from shardwise.catalog.huggingface.shape.attention import LIGHTNING, NO_MIXER, WITH_MAMBA
from shardwise.catalog.huggingface.shape.experts import NO_MLP
from shardwise.errors import InputError, quoted
from shardwise.inputs.numbers import real_number, whole_number

Usual = dict[str, Any]

_FULL = "full_attention"
# Each of Nemotron-H's layers is one block, which its config names by a sign or by a word.
_NEMOTRON_BLOCKS = {
    **dict.fromkeys(("m", "mamba", "linear_attention"), ("mamba", NO_MLP)),
    **dict.fromkeys(("*", "attention", _FULL), (_FULL, NO_MLP)),
    **dict.fromkeys(("-", "mlp"), (NO_MIXER, "dense")),
    **dict.fromkeys(("e", "moe"), (NO_MIXER, "sparse")),
}


def _listed(keys: Keys, linear: str) -> list[str] | None:
    """`transformers` lists every recurrent mixer as linear attention."""
    types = keys.per_layer("layer_types", keys.layers())
    return types and [linear if kind == "linear_attention" else kind for kind in types]


def nemotron_h(keys: Keys) -> Usual:
    listed = keys.find("layer_types")[1]
    count = len(listed) if isinstance(listed, list) else 0
    blocks = keys.per_layer("layer_types", count) or list(keys.text("hybrid_override_pattern"))
    if not blocks:
        raise InputError("the config needs hybrid_override_pattern or layers_block_type")
    if strange := [block for block in blocks if block not in _NEMOTRON_BLOCKS]:
        raise InputError(f"the config has layers of the kind {quoted(strange[0])}, which is not modelled")
    mixers, mlps = zip(*(_NEMOTRON_BLOCKS[block] for block in blocks), strict=True)
    usual = {"num_hidden_layers": len(blocks), "layer_types": list(mixers), "mlp_layer_types": list(mlps)}
    return usual | {
        "mamba_proj_bias": keys.flag("use_bias"),
        "mamba_d_conv": keys.size("conv_kernel", keys.size("mamba_d_conv", 4)),
    }


def bamba(keys: Keys) -> Usual:
    attending = keys.indices("attn_layer_indices") or ()
    return {"layer_types": [_FULL if i in attending else "mamba" for i in range(keys.layers())]}


def falcon_h1(keys: Keys) -> Usual:
    return {"layer_types": [WITH_MAMBA] * keys.layers()}


def granite(keys: Keys) -> Usual:
    return {"layer_types": _listed(keys, "mamba") or ["mamba"] * keys.layers()}


def jamba(keys: Keys) -> Usual:
    def marks(name: str, period: int, offset: int) -> list[bool]:
        period, offset = keys.size(f"{name}_layer_period", period), keys.count(f"{name}_layer_offset", offset)
        return [i % period == offset for i in range(keys.layers())]

    derived = keys.text("mamba_dt_rank") == "auto" or not keys.states("mamba_dt_rank")
    routes = keys.count("num_experts") > 1
    return {
        "layer_types": [_FULL if attends else "mamba" for attends in marks("attn", 8, 4)],
        "mlp_layer_types": ["sparse" if moe and routes else "dense" for moe in marks("expert", 2, 1)],
        "mamba_dt_rank": -(-keys.size("hidden_size") // 16) if derived else keys.size("mamba_dt_rank"),
    }


def lfm2(keys: Keys) -> Usual:
    attending, layers = keys.indices("full_attn_idxs"), range(keys.layers())
    types = _listed(keys, "conv") or [
        _FULL if attending is None or i in attending else "conv" for i in layers
    ]
    ffn = keys.count("block_ff_dim") or keys.size("intermediate_size")
    if keys.flag("block_auto_adjust_ff_dim"):
        name, multiplier = keys.find("block_ffn_dim_multiplier")
        scaled = 2 * ffn // 3 * min(2**16, 1 if multiplier is None else real_number(multiplier, name))
        step = keys.size("block_multiple_of", 256)
        ffn = -(-int(max(1, scaled)) // step) * step
    return {"layer_types": types, "intermediate_size": ffn}


def minimax(keys: Keys) -> Usual:
    marks = keys.per_layer("attn_type_list", keys.layers()) or ("10" * keys.layers())[: keys.layers()]
    return {
        "layer_types": _listed(keys, LIGHTNING) or [LIGHTNING if mark == "0" else _FULL for mark in marks]
    }


def olmo(keys: Keys) -> Usual:
    heads = keys.size("linear_num_key_heads", keys.size("num_attention_heads"))
    key_dim = keys.size("linear_key_head_dim", 3 * keys.size("hidden_size") // (4 * heads))
    return {
        "linear_num_key_heads": heads,
        "linear_num_value_heads": keys.size("linear_num_value_heads", keys.size("num_attention_heads")),
        "linear_key_head_dim": key_dim,
        "linear_value_head_dim": keys.size("linear_value_head_dim", 2 * key_dim),
    }


def ling_lightning(keys: Keys) -> Usual:
    """Each group ends with softmax attention, and any layers beyond the last whole group have it too."""
    layers, group = keys.layers(), keys.size("layer_group_size")
    full = [(i + 1) % group == 0 or i >= layers // group * group for i in range(layers)]
    return {"layer_types": [_FULL if one else LIGHTNING for one in full]}


def ling_delta_rule(keys: Keys) -> Usual:
    group = keys.size("layer_group_size", 6)
    implied = ["linear_attention" if (i + 1) % group else _FULL for i in range(keys.layers())]
    return {
        "layer_types": _listed(keys, "linear_attention") or implied,
        "linear_num_heads": keys.size("num_attention_heads"),
        "linear_head_dim": keys.count("linear_head_dim") or keys.size("head_dim"),
    }


def ernie(keys: Keys) -> Usual:
    """PaddlePaddle's configs count some empty layers at the end, which balance its pipeline."""
    return {"num_hidden_layers": keys.layers() - keys.count("remove_tail_layer")}


def gemma4_layers(keys: Keys) -> Usual:
    """The last layer never slides. The dense MLP beside the experts is a shared expert in all but name."""
    layers = keys.layers()
    implied = ["sliding_attention" if (i + 1) % 6 else "full_attention" for i in range(layers)]
    usual = {"layer_types": [*(keys.per_layer("layer_types", layers) or implied)[:-1], "full_attention"]}
    if not keys.flag("enable_moe_block"):
        return usual | {"num_experts": 0}
    width = keys.count("expert_intermediate_size") or keys.size("moe_intermediate_size")
    return usual | {
        "moe_intermediate_size": width,
        "shared_intermediate_size": keys.size("intermediate_size"),
    }


def mimo_layers(keys: Keys) -> Usual:
    layers = keys.layers()
    marks = keys.per_layer("hybrid_layer_pattern", layers) or [str(i and (i + 1) % 6) for i in range(layers)]
    implied = ["full_attention" if mark == "0" else "sliding_attention" for mark in marks]
    return {"layer_types": keys.per_layer("layer_types", layers) or implied}


def longcat_layers(keys: Keys) -> Usual:
    """Each of its layers is two of ours. The MLP beside the experts is a shared expert in all but name."""
    pairs = min(keys.count("num_layers") or keys.layers(), keys.layers())
    return {
        "num_hidden_layers": 2 * pairs,
        "mlp_layer_types": ["sparse", "dense"] * pairs,
        "shared_intermediate_size": keys.size("intermediate_size"),
    }


def step_layers(keys: Keys) -> Usual:
    name, listed = keys.find("moe_layers_enum")
    entries = listed.split(",") if isinstance(listed, str) else listed
    return {"moe_layers": [whole_number(i, name) for i in entries]} if isinstance(entries, list) else {}
