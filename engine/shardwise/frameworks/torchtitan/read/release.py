"""Which release the files are for, and what only the older ones let a user choose."""

import re

from shardwise.frameworks.torchtitan.read.log import ASYNC_TP, COMPILED_LOSS, COMPILED_MODEL, MONTH
from shardwise.frameworks.torchtitan.read.recipes import RECIPES
from shardwise.inputs.settings import Settings

# Names that went out of use, and about the last month in which each was current.
_LAST_MONTHS = {
    "2025-03": r"(training|experimental)\.\w+_degree|training\.batch_size|\w+\.enable_float8_linear",
    "2025-08": r"training\.compile|float8\.|mx\.|checkpoint\.enable_checkpoint",
    "2026-02": r"job\.|model\.(flavor|name|converters)$|activation_checkpoint\.selective_ac_option",
    "2026-09": r"training\.(seq_len|local_batch_size)|activation_checkpoint|model_spec|compile\.",
}
_LAST_TOML = "2026-02"
_LOSS_COMPILED_SINCE = "2025-04"  # before, `training.compile` covered the layers alone


def software_date(settings: Settings) -> str | None:
    """None for the present release. No run's software is newer than its log."""
    for month, pattern in _LAST_MONTHS.items():
        is_recipe_field = RECIPES in settings.table and month <= _LAST_TOML
        names = [name for name in settings.table if re.match(pattern, name)]
        if names and not is_recipe_field:
            logged = settings.word(MONTH, default=month)
            settings.consulted.append(settings.table[names[0]]._replace(value=None))
            is_toml = settings.whole and RECIPES not in settings.table
            return min(month, logged, _LAST_TOML if is_toml else month)
    return None


def compiled_parts(settings: Settings, date: str) -> str:
    parts, components = set(), settings.words("compile.components") or ["model", "loss"]
    if settings.switch("compile.enable"):
        parts.update(components)
    if settings.switch("training.compile"):
        parts.update(["model", "loss"] if date >= _LOSS_COMPILED_SINCE else ["model"])
    names = [
        f"{section}.enable_async_tensor_parallel" for section in ("parallelism", "compile", "experimental")
    ]
    switches = {"model": [COMPILED_MODEL], "loss": [COMPILED_LOSS], "async_tp": [ASYNC_TP, *names]}
    return ",".join(part for part, stated in switches.items() if settings.switch(*stated) or part in parts)
