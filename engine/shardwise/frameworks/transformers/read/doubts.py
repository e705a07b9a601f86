"""The settings that no reader took, and that may change a step's time or memory."""

import re

from shardwise.frameworks.common.read.deepspeed_config import MICROBATCH, TP_SIZES, ZERO
from shardwise.frameworks.common.read.deepspeed_keys import in_doubt
from shardwise.frameworks.transformers.read.files.sections import (
    ACCELERATE,
    ADAPTER,
    DEEPSPEED,
    ENV,
    FSDP,
    OWN,
    section_of,
    under,
)
from shardwise.frameworks.transformers.read.keys import trainer
from shardwise.frameworks.transformers.read.tools.trainer import Trainer
from shardwise.inputs.settings import MORE_ARGUMENTS, Settings, Table, is_on

_DEEPSPEED_READ = re.compile(
    rf"{MICROBATCH}|train_batch_size|(bf16|bfloat16|fp16)\.enabled|optimizer\.type|data_types\.grad_accum_dtype|sequence_parallel_size"
    rf"|{'|'.join(TP_SIZES)}|{ZERO}(stage|overlap_comm|reduce_bucket_size|offload_\w+\.device|cpu_offload(_params?)?)"
    # Transformers' models checkpoint with PyTorch, and never call DeepSpeed for it.
    r"|activation_checkpointing\..*"
)
# Accelerate takes these from the environment where no launcher sets them.
_BEARING_VARIABLES = re.compile(
    r"ACCELERATE_(USE_(FSDP|DEEPSPEED|MEGATRON_LM)|DEEPSPEED_[A-Z0-9_]+|DYNAMO_BACKEND|MIXED_PRECISION)"
    r"|FSDP_(VERSION|OFFLOAD_PARAMS|ACTIVATION_CHECKPOINTING)"
)


def _of_section(tool: Trainer, section: str, name: str, value: object) -> bool:
    is_fsdp = tool.found.values.get("layout.sharding", "").startswith("fsdp")
    if section == ACCELERATE and name.startswith("fsdp_"):
        return is_fsdp and trainer.FSDP.is_in_doubt(name.removeprefix("fsdp_"), value)
    if section == FSDP:
        is_others_name = name in ("cpu_offload", "offload_params") and FSDP + name != tool.FSDP_OFFLOAD
        return is_fsdp and (is_on(value) if is_others_name else trainer.FSDP.is_in_doubt(name, value))
    if section == ENV:
        return bool(_BEARING_VARIABLES.fullmatch(name)) and is_on(value)
    classes = {OWN: tool.keys, ACCELERATE: trainer.ACCELERATE, ADAPTER: trainer.ADAPTER}.get(section)
    return classes is not None and classes.is_in_doubt(name, value)


def doubtful_settings(tool: Trainer) -> list[str]:
    stated: Table = Settings(tool.settings.table).unread_settings()
    config = {name: one for name, one in under(DEEPSPEED, stated).items() if one.value != "auto"}
    names = in_doubt(
        {name: one for name, one in config.items() if not _DEEPSPEED_READ.fullmatch(name)}, config
    )
    for name, one in stated.items():
        section = section_of(name)
        is_printed = one.logged and not tool.keys.class_of(name)
        if name == MORE_ARGUMENTS or (
            not is_printed and _of_section(tool, section, name.removeprefix(section), one.value)
        ):
            names.append(name.removeprefix(ENV) if section == ENV else one.spelt)
    return names
