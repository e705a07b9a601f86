"""A model from its flavor's name, or from the parts that a recipe puts together."""

import re
from typing import Any

from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import total_params
from shardwise.catalog.shape import model_from_shape, shape_of
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.common.read.model_names import shape_named
from shardwise.frameworks.torchtitan.read.hyperparameters import at
from shardwise.frameworks.torchtitan.read.log import MODEL_ARGS, MODEL_NAME, PARAMETERS
from shardwise.frameworks.torchtitan.read.parts import shape_built
from shardwise.frameworks.torchtitan.read.recipes import MADE_BY, PACKAGE
from shardwise.inputs.python import calls_in
from shardwise.inputs.settings import UnknownError, as_number, is_unknown

_LLAMA = {
    "layers": "n_layers",
    "hidden": "dim",
    "heads": "n_heads",
    "kv_heads": "n_kv_heads",
    "vocab": "vocab_size",
}
# A recipe's name starts with its model's package, as in `llama3_8b` and `qwen3_8_27b`.
_PACKAGE = re.compile(r"(qwen3_(?:[568]|vl)(?=_)|deepseek_v\d|gpt_oss|kimi_k\d|[a-z]+\d*)")
_WORDS = ("qk_norm", "attention_pattern", "position_embedding", "rope_pattern", "scaling", "kind", "score")
_SECTIONS = ("model", "model_spec")
_UNREAD = ("mtp_layers", "vision_encoder")
_PRESET_FLAVORS = {"deepseek_v4_pro": "deepseek-v4-pro", "kimi-k3": "kimi-k3"}
# The arguments with which a flavor is built that leave its shape alone, or are read elsewhere.
_BUILDER_ARGUMENTS = (
    "flavor", "seq_len", "parallelism", "attn_backend", "converters", "moe_comm_backend",
    "non_blocking_capacity_factor", "indexer_loss_coeff",
)  # fmt: skip


def _name(found: Findings) -> str:
    settings = found.settings
    if flavor := settings.word("model.flavor"):
        return f"{settings.word('model.name', default='llama3')} {flavor}"
    stated = settings.value(MODEL_NAME, "model_spec", "model")
    if isinstance(stated, str):
        return stated
    flavors = [one for call in calls_in(stated) for one in call.arguments[:1] if isinstance(one, str)]
    recipe = settings.word("config")
    if not flavors or is_unknown(flavors[0]):
        # A recipe that changes another file's takes its model from there.
        made_by = settings.word(MADE_BY)
        if stated or not (made_by or recipe):
            raise UnknownError
        return made_by or recipe
    if flavors[0].lower() in _PRESET_FLAVORS:
        return flavors[0].lower()
    named = _PACKAGE.match(recipe)
    return f"{settings.word(PACKAGE) or (named[0] if named else '')} {flavors[0]}"


def _named(found: Findings) -> dict[str, Any]:
    name = _name(found)
    return shape_of(MODELS[_PRESET_FLAVORS[name]]) if name in _PRESET_FLAVORS else shape_named(name)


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
    named = None if printed and "vocab" in printed else found.maybe(lambda: _named(found))
    shape = named or printed or _named(found)
    counted = as_number(settings.word(PARAMETERS).replace(",", ""))
    if counted and "vocab" in shape and abs(total_params(model_from_shape(shape)) / counted - 1) > 0.02:
        raise UnknownError("The log’s count of parameters is not that of the model that it names.")
    return dict(shape)


def _is_plain(key: str, value: object) -> bool:
    """The recipe states it outright, with all its parts. Only the words that the reader chose are text."""
    if isinstance(value, dict):
        return all(_is_plain(name, part) for name, part in value.items())
    return value is None or key in _WORDS or isinstance(value, int | float)


def read_model(found: Findings) -> None:
    settings = found.settings
    stated = settings.table.get("model_spec") or settings.table.get("model")
    calls = calls_in(stated.value) if stated else ()
    whole = next(
        (call for call in calls if isinstance(at(call, "layers"), list) and at(call, "layers")), None
    )
    if not stated or not whole:
        found.derive("model", lambda: _flavor(found))
        settings.get("model.name", *(f"{name}.{key}" for name in _SECTIONS for key in _BUILDER_ARGUMENTS))
        counts = [f"{name}.{key}" for name in _SECTIONS for key in ("num_mtp_layers", "n_mtp_layers")]
        found.derive("mtp_layers", lambda: settings.count(*counts, default=0, least=0) or None)
        return
    settings.get(*(f"{name}.{key}" for name in _SECTIONS for key in whole.fields if key not in _UNREAD))
    for key, value in shape_built(whole).items():
        if not _is_plain(key, value):
            found.ask(f"model.{key}")
        elif value is not None:
            found.put(f"model.{key}", value, stated.cited())
