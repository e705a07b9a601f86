"""Whether a file is torchtitan's, and its settings by dotted name: TOML, a recipe, a command or a log."""

import re

from shardwise.frameworks.common.read.evidence import BY_HAND, launches, refusal
from shardwise.frameworks.common.read.launch_command import launch_settings
from shardwise.frameworks.common.read.run_file import YAML, RunFile
from shardwise.frameworks.torchtitan.read.log import logged_settings
from shardwise.frameworks.torchtitan.read.recipes import recipe_settings
from shardwise.inputs.flags import flags_of
from shardwise.inputs.settings import Setting, Table

_PROGRAM = r"torchtitan[./]train(\.py)?$"
# Names that no other software has.
_TELLING = re.compile(
    r"(parallelism|training|experimental)\.\w+_parallel_\w*degree$|parallelism\.(pipeline_parallel|fsdp)_"
    r"|activation_checkpoint\.(mode|selective_ac_option)$|model\.flavor$|job\.config_file$"
    r"|training\.(local_batch_size$|num_tokens_per_)"
)
_FLAME = re.compile(r"training\.(context_len|varlen|skip_nan_inf)$|model\.config$")
_OTHER_TRAINERS = r"torchtitan[./](experiments|rl|models[./]flux)[./]"


def _is_its(table: Table) -> bool:
    return any(map(_TELLING.match, table))


def _refuse_derivatives(file: RunFile, table: Table) -> None:
    if launches(file, r"flame[./]train") or (_is_its(table) and any(map(_FLAME.match, table))):
        raise refusal(file, "for flame, whose models and defaults are not torchtitan’s", BY_HAND)
    if launches(file, _OTHER_TRAINERS):
        raise refusal(file, "for another of torchtitan’s trainers than its usual one", BY_HAND)
    if file.form == YAML and _is_its(file.table):
        what = "YAML with torchtitan’s settings, which only a wrapper with defaults of its own reads"
        raise refusal(file, what, BY_HAND)


def _command(file: RunFile) -> Table:
    """run_train.sh takes its recipe from variables. tyro switches a setting off with `--section.no-name`."""
    variables = file.script.variables
    recipe = variables.get("CONFIG") if variables.get("MODULE") else None
    is_wrapped = launches(file, r"run_train\.sh$")

    def is_launch(flags: Table) -> bool:
        return _is_its(flags) or (is_wrapped and any(name.startswith("training.") for name in flags))

    table = launch_settings(file.script, flags_of, is_launch, file.notes, _PROGRAM)
    for name in [name for name in table if ".no_" in name]:
        table[name.replace(".no_", ".")] = table.pop(name)._replace(value="false")
    if recipe and "config" not in table and (table or is_wrapped):
        table["config"] = Setting(recipe[0].text, recipe[0].source, "CONFIG")
    return table


def settings_in(file: RunFile) -> Table:
    if file.module:
        return recipe_settings(file, file.module)
    table = file.table if _is_its(file.table) else _command(file)
    _refuse_derivatives(file, table)
    return table | logged_settings(file) if file.is_log else table
