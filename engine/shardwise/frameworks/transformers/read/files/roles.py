"""The part that each file plays in a run. A script may hold several, in its here-documents.

What `settings_in` gives has each setting's role before its name, as in `arguments:bf16`.
"""

import re
from contextlib import suppress

from shardwise.errors import InputError
from shardwise.frameworks.common.read.deepspeed_config import MICROBATCH, deepspeed_config
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.frameworks.transformers.read.files.commands import command_settings, may_start_a_run
from shardwise.frameworks.transformers.read.files.evidence import tool_of
from shardwise.frameworks.transformers.read.files.log import logged_settings
from shardwise.frameworks.transformers.read.files.sections import LOGGED, prefixed, under
from shardwise.inputs.settings import Table
from shardwise.inputs.tables import looks_like_yaml, yaml_table
from shardwise.job.tools import AXOLOTL, TOOL_TITLES, TRL

COMMAND_ROLE, ARGUMENTS_ROLE, OUTPUT_ROLE = "command:", "arguments:", "output:"
ACCELERATE_ROLE, DEEPSPEED_ROLE, FSDP_ROLE, ADAPTER_ROLE = "accelerate:", "deepspeed:", "fsdp:", "adapter:"
ROLE_TITLES = {
    OUTPUT_ROLE: "Trainer",
    ACCELERATE_ROLE: "Accelerate",
    DEEPSPEED_ROLE: "DeepSpeed",
    FSDP_ROLE: "FSDP",
    ADAPTER_ROLE: "PEFT",
}
_OF_FSDP = re.compile(
    r"(fsdp_config\.)?(fsdp_)?(transformer_layer_cls_to_wrap|reshard_after_forward|backward_prefetch"
    r"|auto_wrap_policy|cpu_ram_efficient_loading|use_orig_params)|fsdp_version|fsdp_config\.\w*version"
)
# Only Trainer and Accelerate fill these in.
_FILLED_BY_TRAINER = (
    MICROBATCH,
    "train_batch_size",
    "gradient_accumulation_steps",
    "bf16.enabled",
    "fp16.enabled",
)
# Elsewhere a null is the key's default. Here it means no limit on the length, and no bf16.
_TELLING_NULLS = {TRL: "max_length", AXOLOTL: "bf16"}


def _role_table(table: Table, nulls: Table) -> Table:
    if "peft_type" in table:
        return prefixed(ADAPTER_ROLE, table)
    if "compute_environment" in table or {"distributed_type", "num_processes"} <= table.keys():
        return prefixed(ACCELERATE_ROLE, table)
    if tool := tool_of(table):
        telling = {
            name: one._replace(value="none")
            for name, one in nulls.items()
            if name == _TELLING_NULLS.get(tool)
        }
        return prefixed(ARGUMENTS_ROLE, telling | table)
    is_fsdps = any(map(_OF_FSDP.fullmatch, table)) and all(
        "." not in name or name.startswith(("fsdp_config.", "xla_fsdp_settings.", "_")) for name in table
    )
    return prefixed(FSDP_ROLE, table) if is_fsdps else {}


def _here_documents(file: RunFile) -> Table:
    settings: Table = {}
    for text, source in file.script.documents:
        with suppress(InputError):
            if looks_like_yaml(text):
                settings |= _role_table(yaml_table(file.name, "\n" * ((source.line or 1) - 1) + text), {})
    return settings


def settings_in(file: RunFile) -> Table:
    if output := logged_settings(file):
        return prefixed(OUTPUT_ROLE, output) | prefixed(COMMAND_ROLE, command_settings(file))
    if file.is_log:
        return {}
    command = prefixed(COMMAND_ROLE, command_settings(file))
    return _role_table(file.table, file.nulls) or (command and command | _here_documents(file))


def faint_settings_in(file: RunFile, is_beside_claim: bool, is_beside_library: bool) -> Table:
    """An unknown program's launch beside the stack's settings, a DeepSpeed config that leaves its batch to
    Trainer, or Trainer's traceback beside any such config.
    """
    if is_beside_claim:
        return {} if file.is_log else prefixed(COMMAND_ROLE, command_settings(file, may_start_a_run))
    config = deepspeed_config(file)
    if any(name in config and config[name].value == "auto" for name in _FILLED_BY_TRAINER):
        return prefixed(DEEPSPEED_ROLE, config)
    if is_beside_library and (frame := file.last(r"transformers/trainer\.py")):
        return {f"{OUTPUT_ROLE}{LOGGED}output": file.logged("output", True, frame.start())}
    return {}


def title_of(settings: Table) -> str:
    if tool := tool_of(under(ARGUMENTS_ROLE, settings) | under(COMMAND_ROLE, settings)):
        return TOOL_TITLES[tool]
    return next((title for role, title in ROLE_TITLES.items() if under(role, settings)), "Accelerate")
