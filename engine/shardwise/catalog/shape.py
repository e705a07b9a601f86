"""A model as plain data: the `model` object of a job or a link."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from typing import Any

from shardwise.catalog.approximations import approximations
from shardwise.catalog.documents import described, flag, plain_text
from shardwise.catalog.model import (
    COMPRESSED,
    HEAVILY_COMPRESSED,
    INDEXED,
    LINEAR,
    ORDINARY,
    REUSED,
    LatentAttention,
    LinearAttention,
    LowRankAttention,
    Model,
    SparseAttention,
    settled,
)
from shardwise.catalog.numbers import whole_number
from shardwise.errors import InputError, quoted, unknown_name

MAX_LAYERS = 4096

_PARTS: dict[str, type] = {
    "mla": LatentAttention,
    "linear": LinearAttention,
    "sparse": SparseAttention,
    "low_rank": LowRankAttention,
}
# The part that each letter of an attention pattern needs.
_NEEDS = {
    ORDINARY: "",
    LINEAR: "linear",
    INDEXED: "sparse",
    REUSED: "sparse",
    COMPRESSED: "sparse",
    HEAVILY_COMPRESSED: "",
}
_MAIN_KEYS = (
    *(
        "name",
        "layers",
        "hidden",
        "ffn",
        "heads",
        "kv_heads",
        "head_dim",
        "vocab",
        "gated",
        "tied_embeddings",
    ),
    *("experts", "top_k", "shared_experts", "expert_ffn", "dense_layers", "sliding_window", "sliding_layers"),
)
_DEFAULT_NAME = "Custom model"
_MAY_BE_ZERO = {"q_lora_rank", "qk_nope_head_dim", "qk_rope_head_dim"}
_MOST = {
    "layers": MAX_LAYERS,
    "heads": 2**14,
    "kv_heads": 2**14,
    "head_dim": 2**16,
    "hidden": 2**20,
    "experts": 2**20,
    "layer_norms": 16,
    "outer_norms": 16,
}
_MOST_OTHERWISE = 2**24


def _value(value: object, kind: object, name: str, key: str, least: int) -> object:
    if name in _PARTS:
        return _PARTS[name](**_complete(_PARTS[name], _read(_PARTS[name], value, key), key))
    if kind is bool:
        return flag(value, key)
    if kind is str:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise InputError(f"{key} must be text, not {described(value)}")
        text = value if isinstance(value, str) else described(value).strip("“”")
        if name == "name":
            return plain_text(text)
        return text.strip().upper() if name == "attention_pattern" else text.strip().lower()
    number, most = whole_number(value, key), _MOST.get(name, _MOST_OTHERWISE)
    if not least <= number <= most:
        raise InputError(f"{key} must be from {least} to {most:,}, not {described(value)}")
    return number


def _read(part: type, mapping: object, where: str) -> dict[str, Any]:
    """The keys that are given, each checked on its own. A null counts as not given."""
    if not isinstance(mapping, Mapping):
        raise InputError(f"{where} must be an object of keys and values, not {described(mapping)}")
    known = {field.name: field for field in fields(part) if field.compare}
    values = {}
    for name, value in mapping.items():
        if name not in known:
            raise unknown_name(f"{where} key", str(name), known)
        if value is not None:
            least = int(known[name].default is MISSING and name not in _MAY_BE_ZERO)
            values[name] = _value(value, known[name].type, name, f"{where}.{name}", least)
    return values


def _complete(part: type, values: dict[str, Any], where: str) -> dict[str, Any]:
    missing = [field.name for field in fields(part) if field.default is MISSING and field.name not in values]
    if missing:
        raise InputError(f"{where} needs {', '.join(missing)}")
    return values


def _implied(values: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that follow from other keys."""
    implied: dict[str, Any] = {"name": _DEFAULT_NAME, "kv_heads": values["heads"]}
    if values.get("mla"):
        implied["head_dim"] = values["mla"].v_head_dim
    elif values["hidden"] % values["heads"] == 0:
        implied["head_dim"] = values["hidden"] // values["heads"]
    if values.get("experts"):
        implied["expert_ffn"] = values["ffn"]
    if values.get("sliding_window"):
        implied["sliding_layers"] = values["layers"]
    return implied


def _check_attention(model: Model) -> None:
    for kv_heads in (model.kv_heads, model.sliding_kv_heads or 1):
        if model.heads % kv_heads:
            raise InputError(f"the model's {model.heads} heads do not divide among its {kv_heads} KV heads")
    if model.qk_norm not in ("", "head", "full"):
        raise InputError(f"model.qk_norm must be “head” or “full”, not {quoted(model.qk_norm)}")
    if model.mla and model.low_rank:
        raise InputError("model.mla and model.low_rank cannot both be given")
    if model.mla and not model.mla.qk_nope_head_dim + model.mla.qk_rope_head_dim:
        raise InputError("model.mla needs qk_nope_head_dim or qk_rope_head_dim above 0")
    letters = set(model.attention_pattern)
    if len(model.attention_pattern) > MAX_LAYERS or not letters <= _NEEDS.keys():
        raise InputError(
            f"model.attention_pattern must be up to {MAX_LAYERS:,} of the letters {', '.join(_NEEDS)}, "
            f"not {quoted(model.attention_pattern)}"
        )
    for part in ("linear", "sparse"):
        used = any(_NEEDS[letter] == part for letter in letters)
        if used and not getattr(model, part):
            raise InputError(f"model.attention_pattern has {part} layers, which need model.{part}")
        if getattr(model, part) and not used:
            raise InputError(f"model.{part} needs a model.attention_pattern with {part} layers")


def _check_counts(model: Model) -> None:
    if model.is_moe and not 1 <= model.top_k <= model.experts:
        raise InputError(f"model.top_k must be from 1 to the {model.experts} experts, not {model.top_k}")
    if model.is_moe and not model.expert_ffn:
        raise InputError("model.expert_ffn must be 1 or more in a model with experts")
    if not model.is_moe:
        for key in ("top_k", "shared_experts"):
            if getattr(model, key):
                raise InputError(f"model.{key} needs model.experts, the number of routed experts")
    if model.sliding_layers and not model.sliding_window:
        raise InputError("model.sliding_layers needs model.sliding_window")
    for key in ("dense_layers", "sliding_layers"):
        if getattr(model, key) > model.layers:
            raise InputError(f"model.{key} is {getattr(model, key)}, more than the {model.layers} layers")


def model_from_shape(mapping: Mapping[str, Any]) -> Model:
    """The model that a shape describes. docs/models.md lists the keys and their defaults."""
    values = _read(Model, mapping, "model")
    if not values.get("name"):
        values.pop("name", None)
    if values.get("experts") and values.get("expert_ffn") and not values.get("dense_layers"):
        values.setdefault("ffn", values["expert_ffn"])
    if missing := [key for key in ("layers", "hidden", "ffn", "heads", "vocab") if key not in values]:
        raise InputError(f"model needs {', '.join(missing)}")
    values = _implied(values) | values
    if "head_dim" not in values:
        raise InputError(f"model needs head_dim: {values['heads']} heads do not divide {values['hidden']:,}")
    if values.get("experts") and "top_k" not in values:
        raise InputError("model needs top_k, the number of routed experts that a token visits")
    model = Model(**values)
    _check_attention(model)
    _check_counts(model)
    return replace(settled(model), warnings=approximations(model))


def _beyond_defaults(part: Any, implied: Mapping[str, Any]) -> dict[str, Any]:
    values = {field: getattr(part, field.name) for field in fields(part) if field.compare}
    return {
        field.name: _beyond_defaults(value, {}) if is_dataclass(value) else value
        for field, value in values.items()
        if value != implied.get(field.name, field.default)
    }


def shape_of(model: Model) -> dict[str, Any]:
    """The shortest shape that gives this model back, ready for JSON or TOML."""
    model = settled(model)
    return _beyond_defaults(model, _implied(vars(model)))


def explicit_shape_of(model: Model) -> dict[str, Any]:
    """The same shape with its main keys always stated, for a script that does not know the defaults."""
    values = vars(settled(model))
    return {key: values[key] for key in _MAIN_KEYS} | shape_of(model)
