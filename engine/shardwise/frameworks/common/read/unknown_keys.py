"""What the name alone says of a setting that no list knows."""

import re

# Words that, in any program's settings, mean data, places, logging or the course of the learning rate.
_HARMLESS = re.compile(
    r"(^|[_.])(lr|learning_rate|warmup|decay|seed|data|datasets?|tokenizer|dir|path|output|name|log|logging"
    r"|save|load|resume|eval|epochs?|steps|iters|workers|local_rank|clip|config|deepspeed|file|folder|split"
    r"|splits|template|prompt|column|cache|preprocess|preprocessing|hub|report|project|revision|msg)([_.]|$)"
)
_BEARING = re.compile(
    r"parallel|batch|lora|peft|zero|recompute|checkpointing|offload|fsdp|precision|quantiz|seq_?len|fp8"
    r"|\dbit|freez|frozen|attn|attention(?!_mask)|kernel|teacher|to_save"
)


def plainly_bears(name: str) -> bool:
    return bool(_BEARING.search(name))


def may_bear(name: str) -> bool:
    return plainly_bears(name) or not _HARMLESS.search(name)
