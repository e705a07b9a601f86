"""The keys of a job that are no plain number, word or switch, and so are read in their own way."""

import re
from typing import TYPE_CHECKING

from shardwise.catalog.hardware_presets import PLANNER_NAMES
from shardwise.catalog.hardware_spec import hardware_spec, load_hardware
from shardwise.catalog.load import load_model, model_spec
from shardwise.catalog.model_presets import MODELS
from shardwise.errors import InputError
from shardwise.inputs.documents import described
from shardwise.inputs.keys import one_of
from shardwise.job.finetune import Finetune, read_finetune
from shardwise.job.keys import GivenValue, KeySpec
from shardwise.job.not_understood import setting_names
from shardwise.job.objectives import OBJECTIVES
from shardwise.parallel.layout import (
    plain_choices,
    read_choices,
)

if TYPE_CHECKING:
    from shardwise.job.calibration import Entry

COMPILED_PARTS = ("model", "loss", "async_tp")


def _month(given: GivenValue) -> str:
    """A TOML file may hold a whole date, whose day is passed over."""
    found = re.fullmatch(r"(20[0-9]{2}-(?:0[1-9]|1[0-2]))(?:-[0-3][0-9])?", str(given.value).strip())
    if not found:
        raise InputError(
            f"{given.key} must be a year and a month, such as 2025-11, not {described(given.value)}"
        )
    return found[1]


def _compiled_parts(given: GivenValue) -> str:
    """A job keeps the parts as one string, with commas between them."""
    value = given.value
    words = value if isinstance(value, list | tuple) else str(value).replace(",", " ").split()
    parts = {one_of(part, given.key, (*COMPILED_PARTS, "none")) for part in words}
    return ",".join(part for part in COMPILED_PARTS if part in parts) or "none"


def _calibration(given: GivenValue) -> tuple["Entry", ...]:
    # Its entries hold jobs, so importing it at the top would make a cycle.
    from shardwise.job.calibration import read_calibration

    return read_calibration(given.value, given.folder)


def _objective(given: GivenValue) -> str:
    if str(given.value).strip().lower() == "grpo":
        raise InputError(
            "GRPO is not planned yet, since Shardwise does not price the generation of its samples; "
            f"objective may be {' or '.join(OBJECTIVES)}"
        )
    return one_of(given.value, given.key, OBJECTIVES)


OBJECTIVE = KeySpec(
    _objective, "lm for pre-training and SFT, or dpo, whose batch counts pairs", "|".join(OBJECTIVES)
)
MODEL = KeySpec(
    lambda given: load_model(given.value, given.folder),
    f"a Hub id such as Qwen/Qwen3-8B, a config.json, its folder, a shape file, or: {', '.join(MODELS)}",
    "NAME|PATH",
    write=model_spec,
)
HARDWARE = KeySpec(
    lambda given: load_hardware(given.value),
    f"a preset, whose figures --set can change: {', '.join(PLANNER_NAMES)}",
    "NAME",
    write=hardware_spec,
)
FINETUNE = KeySpec(lambda given: read_finetune(given.value), write=Finetune.to_dict)
LAYOUT = KeySpec(
    lambda given: read_choices(given.value),
    write=lambda layout: plain_choices({key: layout[key] for key in layout if key != "framework"}),
)
CALIBRATION = KeySpec(_calibration, write=lambda entries: [entry.to_dict() for entry in entries])
SETTING_NAMES = KeySpec(lambda given: tuple(setting_names(given.value, given.key)), write=list)
SOFTWARE_DATE = KeySpec(
    _month, "how old the software is; by default, the newest that was measured", "YYYY-MM"
)
TORCH_COMPILE = KeySpec(
    _compiled_parts, "what an older torchtitan compiles: any of model, loss and async_tp", "PARTS"
)
