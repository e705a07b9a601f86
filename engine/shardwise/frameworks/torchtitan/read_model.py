"""A model from its flavor's name, or from the parts that a recipe puts together, as model_config.py does."""

import re
from typing import Any

from shardwise.catalog.parameters import total_params
from shardwise.catalog.shape import model_from_shape
from shardwise.frameworks.torchtitan.read_files import MODEL_ARGS, MODEL_NAME, PARAMETERS
from shardwise.reading.findings import Findings
from shardwise.reading.model_names import shape_named
from shardwise.reading.python import Call, calls_in
from shardwise.reading.settings import UnknownError, as_number, is_unknown

_LATENT = ("q_lora_rank", "kv_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim", "v_head_dim")
_LLAMA = {
    "layers": "n_layers",
    "hidden": "dim",
    "heads": "n_heads",
    "kv_heads": "n_kv_heads",
    "vocab": "vocab_size",
}
_BIASES = ("qkv_bias", "out_bias", "mlp_bias", "attention_sinks")


def _at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.fields.get(name) if isinstance(value, Call) else None
    return value


def _window(attention: Any) -> Any:
    size = _at(attention, "sliding_window_size") or _at(attention, "inner_attention", "window_size")
    # FlashAttention counts the tokens to the left and to the right, and not the token itself.
    return size[0] + 1 if isinstance(size, list) and isinstance(size[0], int) else size


def _attention(blocks: list[Any]) -> dict[str, Any]:
    first = _at(blocks[0], "attention")
    windows = [window for block in blocks if (window := _window(_at(block, "attention")))]
    shape = {
        "heads": _at(first, "n_heads"),
        "kv_heads": _at(first, "n_kv_heads"),
        "head_dim": _at(first, "head_dim"),
        "qk_norm": "head" if _at(first, "qk_norm") else None,
        "qkv_bias": _at(first, "qkv_linear", "wqkv", "bias"),
        "out_bias": _at(first, "wo", "bias"),
        "mla": {name: _at(first, name) for name in _LATENT} if _at(first, "kv_lora_rank") else None,
        "sliding_window": windows[0] if windows else None,
        "sliding_layers": len(windows) or None,
    }
    return shape | (dict.fromkeys(_BIASES, True) if "gptoss" in getattr(first, "name", "") else {})


def _feed_forward(blocks: list[Any]) -> dict[str, Any]:
    parts = [_at(block, "moe") or _at(block, "feed_forward") for block in blocks]
    sparse = [bool(_at(part, "routed_experts")) for part in parts]
    dense = None if all(sparse) else _at(parts[sparse.index(False)], "hidden_dim")
    if not any(sparse):
        return {"ffn": dense}
    moe = parts[sparse.index(True)]
    width, shared = _at(moe, "routed_experts", "hidden_dim"), _at(moe, "shared_experts", "hidden_dim")
    is_whole = isinstance(shared, int) and isinstance(width, int) and width > 0 and shared % width == 0
    return {
        "ffn": dense or width,
        "experts": _at(moe, "num_experts"),
        "top_k": _at(moe, "router", "top_k"),
        "router_bias": _at(moe, "router", "bias"),
        "expert_ffn": width,
        "shared_experts": shared // width if is_whole else shared and 1,
        "shared_ffn": None if is_whole else shared,
        "dense_layers": sparse.count(False) or None,
        "interleaved": sparse != sorted(sparse) or None,
    }


def _built(whole: Call) -> dict[str, Any]:
    blocks = whole.fields["layers"]
    return {
        "layers": len(blocks),
        "hidden": _at(whole, "dim"),
        "vocab": _at(whole, "vocab_size"),
        "tied_embeddings": _at(whole, "enable_weight_tying"),
        **_attention(blocks),
        **_feed_forward(blocks),
    }


def _name(found: Findings) -> str:
    """A recipe's own name starts with its model's, as in `llama3_8b`."""
    settings = found.settings
    if flavor := settings.word("model.flavor"):
        return f"{settings.word('model.name', default='llama3')} {flavor}"
    stated = settings.value(MODEL_NAME, "model_spec", "model", "model.config")
    if isinstance(stated, str):
        return stated
    flavors = [one for call in calls_in(stated) for one in call.arguments[:1] if isinstance(one, str)]
    recipe = settings.word("config")
    if flavors and not is_unknown(flavors[0]):
        family = "_".join(recipe.split("_")[: 2 if recipe.startswith(("deepseek", "gpt")) else 1])
        return f"{family} {flavors[0]}"
    if not recipe:
        raise UnknownError
    return recipe


def _printed_llama(text: str) -> dict[str, Any] | None:
    """Older logs print Llama's ModelArgs. Its MLP is 8/3 as wide as the model, scaled and rounded up."""
    sizes = {name: int(digits) for name, digits in re.findall(r"(\w+)=([1-9][0-9]{0,7})\b(?!\.)", text)}
    if not sizes.keys() >= {"dim", "n_layers", "n_heads", "multiple_of"} or "moe" in text:
        return None
    scale = re.search(r"ffn_dim_multiplier=([0-9]\.[0-9]+)", text)
    ffn, multiple = int(float(scale[1] if scale else 1) * (8 * sizes["dim"] // 3)), sizes["multiple_of"]
    shape = {key: sizes[name] for key, name in _LLAMA.items() if name in sizes}
    return shape | {"ffn": sizes.get("hidden_dim") or -(-ffn // multiple) * multiple}


def _flavor(found: Findings) -> dict[str, Any]:
    """A fork may give a flavor's name to another shape, which the count in its log then shows."""
    settings = found.settings
    printed = _printed_llama(settings.word(MODEL_ARGS))
    named = None if printed and "vocab" in printed else found.maybe(lambda: shape_named(_name(found)))
    shape = named or printed or shape_named(_name(found))
    counted = as_number(settings.word(PARAMETERS).replace(",", ""))
    if counted and "vocab" in shape and abs(total_params(model_from_shape(shape)) / counted - 1) > 0.02:
        raise UnknownError(f"The log counts {counted:,.0f} parameters, which is not the model that it names.")
    return dict(shape)


def read_model(found: Findings) -> None:
    stated = found.settings.table.get("model_spec") or found.settings.table.get("model")
    calls = calls_in(stated.value) if stated else ()
    whole = next(
        (call for call in calls if isinstance(_at(call, "layers"), list) and _at(call, "layers")), None
    )
    if not stated or not whole:
        found.derive("model", lambda: _flavor(found))
        return
    for key, value in _built(whole).items():
        if is_unknown(value) or isinstance(value, Call):
            found.ask(f"model.{key}")
        elif value is not None:
            found.put(f"model.{key}", value, stated.source)
