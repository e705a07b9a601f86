"""What is left in doubt by a training program, or a file of settings, that no reader claims."""

import re

from shardwise.frameworks.common.read.evidence import training_commands
from shardwise.frameworks.common.read.launch_command import after_program
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.flags import flags_of, pairs_of
from shardwise.inputs.settings import Settings, Table

# Words that, in any program's settings, mean data, places, logging or the course of the learning rate.
_HARMLESS = (
    r"(^|[_.])(lr|learning_rate|warmup|decay|seed|data|dataset|tokenizer|dir|path|output|name|log|logging|save"
    r"|load|resume|eval|epochs?|steps|iters|workers|local_rank|clip|config|deepspeed)([_.]|$)"
)
_BEARING = re.compile(
    r"parallel|batch|lora|peft|zero|recompute|checkpointing|offload|fsdp|precision|quantiz|seq_?len|fp8"
)


def program_settings(file: RunFile) -> Table | None:
    """What a script gives to the Python programs that it starts. It is None if it starts none."""
    given = [own for words in training_commands(file) if (own := after_program(words)) != words]
    return (
        {name: one for own in given for name, one in (pairs_of(own) | flags_of(own)).items()}
        if given
        else None
    )


def doubtful(settings: Table) -> list[str]:
    return [
        setting.spelt
        for name, setting in Settings(settings).unread_settings().items()
        if _BEARING.search(name) or not re.search(_HARMLESS, name)
    ]


def doubtful_keys(file: RunFile) -> list[str]:
    """A file of no known kind may be a tokenizer's, so only keys that plainly bear on the step count."""
    return [
        one.spelt for name, one in Settings(file.table).unread_settings().items() if _BEARING.search(name)
    ]
