"""The planner's menus of models and chips: the chapter's, with the Hub's models and the smaller cards."""

import re
from dataclasses import replace

from shardwise.catalog.hardware_presets import PLANNER_GROUPS, PLANNER_NAMES
from shardwise.catalog.hub import HUB_IDS, hub_model, unknown_id
from shardwise.catalog.load import model_spec
from shardwise.catalog.model import Model
from shardwise.catalog.model_presets import MODELS
from shardwise.chapter import presets
from shardwise.chapter.subject import TRAINING


def _in_reading_order(hub_id: str) -> list[tuple[float, str]]:
    """So that 7B comes before 14B."""
    pieces = re.findall(r"(\d+(?:\.\d+)?)|([a-z]+|/)", hub_id.lower())
    return [(float(number or 0), word) for number, word in pieces]


def _by_publisher() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {hub_id.partition("/")[0]: [] for hub_id in HUB_IDS}
    for hub_id in sorted(HUB_IDS, key=_in_reading_order):
        groups[hub_id.partition("/")[0]].append(hub_id)
    return groups


def model_setting(model: Model) -> str:
    """The value of the variable `model`: a preset's key, a Hub id, or else the whole shape as JSON."""
    spec = model_spec(model)
    return spec if isinstance(spec, str) else presets.model_setting(model)


def _read_model(text: str) -> str | None:
    if text.lstrip().startswith("{"):
        return model_setting(presets.model_named(text))
    if text.strip().lower() in MODELS:
        return None
    if model := hub_model(text):
        return model_setting(model)
    if error := unknown_id(text):
        raise error
    return None


_MODEL, _HARDWARE = TRAINING.variables["model"], TRAINING.variables["hardware"]
MODEL_NAMES = {**_MODEL.choices, **{hub_id: hub_id.partition("/")[2] for hub_id in HUB_IDS}}
MODEL_GROUPS = {"Presets": list(_MODEL.choices), **_by_publisher()}

WITH_LONGER_MENUS = replace(
    TRAINING,
    variables={
        **TRAINING.variables,
        "model": replace(_MODEL, choices=MODEL_NAMES, groups=MODEL_GROUPS),
        "hardware": replace(_HARDWARE, choices=PLANNER_NAMES, groups=PLANNER_GROUPS),
    },
    presets={
        "model": TRAINING.presets["model"]._replace(read_custom=_read_model),
        "hardware": TRAINING.presets["hardware"]._replace(title=PLANNER_NAMES.__getitem__),
    },
)
