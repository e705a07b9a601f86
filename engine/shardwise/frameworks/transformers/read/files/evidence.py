"""Whose settings a table holds, by keys that only one tool has."""

import re

from shardwise.frameworks.transformers.read.files.sections import PROGRAM, TOOL
from shardwise.frameworks.transformers.read.keys import trainer
from shardwise.inputs.settings import Table
from shardwise.job.tools import AXOLOTL, LLAMA_FACTORY, LLAMA_FACTORY_V1, SWIFT, TRAINER, TRL

_OF_TRAINER = {"per_device_train_batch_size", "model_name_or_path", "num_train_epochs"}
_OF_AXOLOTL = {"sequence_len", "sample_packing", "dataset_prepared_path"}
_OF_TRL = {
    *("use_peft", "dataset_num_proc", "packing", "loss_type", "precompute_ref_log_probs", "use_liger"),
    *("accelerate_config", "nproc_per_node", "model_init_kwargs", "dataset_mixer", "dataset_mixture"),
    *trainer.ONLY_SFT.split(),
    *("beta", "max_prompt_length"),
}
_TRL_SCRIPT = re.compile(r"(^|[/._-])(sft|dpo)\.py$")


def _is_all_trls(settings: Table) -> bool:
    return all(trainer.TRL.class_of(name) for name in settings if not name.startswith(("command.", "env.")))


def tool_of(settings: Table) -> str:
    """Empty if they are of none. A command's settings say which program gets them."""
    keys = {name.partition(".")[0] for name in settings}
    is_v1 = "model" in keys and bool(keys & {"train_dataset", "dist_config", "model_class", "peft_config"})
    if launched := settings.get(TOOL):
        return LLAMA_FACTORY_V1 if launched.value == LLAMA_FACTORY and is_v1 else str(launched.value)
    program = settings.get(PROGRAM)
    if not program and (keys & _OF_AXOLOTL or ("base_model" in keys and keys & {"datasets", "adapter"})):
        return AXOLOTL
    if is_v1 and keys & {"cutoff_len", "model_class", "template"}:
        return LLAMA_FACTORY_V1
    if keys & {"finetuning_type", "lora_target"} or (
        "model_name_or_path" in keys and keys & {"cutoff_len", "infer_backend", "export_dir"}
    ):
        return LLAMA_FACTORY
    if keys & {"tuner_type", "train_type", "rlhf_type"} or (
        not program and "model" in settings and "dataset" in keys and keys & _OF_TRAINER
    ):
        return SWIFT
    if not keys & {*_OF_TRAINER, "use_peft", "dataset_num_proc"}:
        return ""
    # Trainer's examples take flags, so a file that TRL's parser takes whole is TRL's.
    may_be_trls = not program or _TRL_SCRIPT.search(str(program.value))
    return TRL if keys & _OF_TRL or (may_be_trls and _is_all_trls(settings)) else TRAINER
