"""A config.json that the reader dropped or pasted, as a value for the `model` variable."""

from binascii import a2b_base64
from typing import Any

from shardwise.catalog.approximations import doubt
from shardwise.catalog.documents import parse_document
from shardwise.catalog.load import load_model
from shardwise.catalog.parameters import active_params, total_params
from shardwise.errors import InputError
from shardwise.live.presets import model_setting
from shardwise.live.state import State
from shardwise.notation import count


def import_model(name: str, base64: str) -> dict[str, Any]:
    """`setting` with `lines` to show, or an `error`."""
    try:
        model = load_model(parse_document(a2b_base64(base64), name))
        setting = model_setting(model)
        State().with_all([("model", setting)])
    except InputError as error:
        return {"error": str(error)}
    active = f", {count(active_params(model))} of them active" if model.is_moe else ""
    read = f"Read {model.name}: {count(total_params(model))} parameters{active}, in {model.layers:,} layers."
    return {
        "setting": setting,
        "lines": list(dict.fromkeys(filter(None, (doubt(model), read, *model.warnings)))),
    }
