"""The chapter's quantities for one state, as a library call."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from shardwise.catalog.load import load_model
from shardwise.catalog.model import Model
from shardwise.chapter.presets import model_setting
from shardwise.chapter.rooflines.schemes import QUANTITIES
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.scope import MAIN, Scope
from shardwise.explorable.session import value_or_none
from shardwise.explorable.state import State

ModelSpec = str | os.PathLike[str] | Mapping[str, Any] | Model


def scope_for(entries: Iterable[tuple[str, Any]]) -> Scope:
    """Unlike a link, a caller may name a file as the model."""
    texts = [
        (name, model_setting(load_model(value)) if name == "model" else str(value)) for name, value in entries
    ]
    return Scope({MAIN: State.of(TRAINING).with_all(texts)})


def quantities_of(scope: Scope) -> dict[str, float | bool | None]:
    values = {name: value_or_none(scope, scope.compile(name)[0]) for name in sorted(QUANTITIES)}
    return {
        name: value if value is None or isinstance(value, bool) else float(value)
        for name, value in values.items()
        if not isinstance(value, str)
    }


def bounds(
    model: ModelSpec = "llama-3-70b", hardware: str = "tpu-v5p", **variables: float | str
) -> dict[str, float | bool | None]:
    """Every quantity by its dotted name, with None where it has no meaning.

    Variables are numbers, or text as a reader would type it: `bounds("deepseek-v3", "h100", B="4M", EP=64)`.
    Raises `InputError` for an unknown name, a value out of range or an impossible state.
    """
    return quantities_of(scope_for([("model", model), ("hardware", hardware), *variables.items()]))
