"""The command in a script that starts a run of the stack: its tool, its launcher and its settings."""

import re
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from shardwise.frameworks.common.read.evidence import training_commands
from shardwise.frameworks.common.read.launch_command import common_settings, program_at, unseen_settings
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.frameworks.transformers.read.files.evidence import tool_of
from shardwise.frameworks.transformers.read.files.sections import (
    ACCELERATE,
    CONFIG,
    ENV,
    LAUNCHER,
    PROGRAM,
    TOOL,
    prefixed,
)
from shardwise.inputs.flags import flags_of, pairs_of
from shardwise.inputs.settings import Setting, Table, is_unknown
from shardwise.inputs.shell.words import Word
from shardwise.job.tools import AXOLOTL, LLAMA_FACTORY, SWIFT, TRL

_TRL_METHODS = "sft|dpo|kto|reward|orpo|cpo|distillation"
# A command and its subcommand, or the file or module that it comes down to.
_PROGRAMS = {
    TRL: rf"trl (?:{_TRL_METHODS})|(?:.*/)?trl[/.]scripts[/.](?:{_TRL_METHODS})(?:\.py)?",
    AXOLOTL: r"axolotl train|(?:.*/)?axolotl[/.]cli[/.]train(?:\.py)?",
    LLAMA_FACTORY: r"(?:llamafactory-cli|lmf) (?:train|sft)|(?:.*/)?llamafactory[/.]launcher(?:\.py)?",
    SWIFT: r"swift (?:sft|pt|rlhf)|(?:.*/)?swift[/.]cli[/.](?:sft|pt|rlhf)(?:\.py)?",
}
_LAUNCHERS = {
    "accelerate": "accelerate", "accelerate.commands.launch": "accelerate", "torchrun": "torchrun",
    "torch.distributed.run": "torchrun", "torch.distributed.launch": "torchrun", "deepspeed": "deepspeed",
    "mpirun": "mpirun", "mpiexec": "mpirun",
}  # fmt: skip
_VARIABLES = re.compile(
    r"(CUDA|HIP|ROCR)_VISIBLE_DEVICES|NPROC_PER_NODE|NNODES|USE_MCA|(ACCELERATE|FSDP|PARALLELISM_CONFIG)_\w+"
)
_SETTINGS_FILE = re.compile(r".*\.(ya?ml|json)")


class _Program(NamedTuple):
    tool: str  # empty for a user's own script
    name: str
    start: int
    end: int  # its own words follow


def _program(words: list[Word]) -> _Program | None:
    texts = [word.text.strip("\"'") for word in words]
    for at, text in enumerate(texts):
        for name, end in (
            (text, at + 1),
            (" ".join([text.rpartition("/")[2], *texts[at + 1 : at + 2]]), at + 2),
        ):
            if tool := next((key for key, one in _PROGRAMS.items() if re.fullmatch(one, name[-200:])), ""):
                return _Program(tool, name, at, end)
    at = program_at(words)
    if at >= 0 and texts[at] == "accelerate.commands.launch":
        at = at + 1 + later if (later := program_at(words[at + 1 :])) >= 0 else -1
    return _Program("", texts[at], at, at + 1) if at >= 0 else None


def _config_word(words: list[Word]) -> Word | None:
    """The file of settings that stands before any flag, or for Axolotl's sake after a flag's value."""
    if words and not words[0].text.startswith("-") and "=" not in words[0].text:
        return words[0] if _SETTINGS_FILE.fullmatch(words[0].text) or is_unknown(words[0].text) else None
    triples = zip(words, words[1:], words[2:], strict=False)
    return next(
        (
            word
            for flag, value, word in triples
            if flag.text == "--launcher" and not value.text.startswith("-") and not word.text.startswith("-")
        ),
        None,
    )


def _settings(words: list[Word], environment: dict[str, Word]) -> Table:
    program = _program(words)
    if not program:
        return {}
    before, own = words[: program.start], words[program.end :]
    config = _config_word(own)
    own = [word for word in own if word is not config and word.text != "--"]
    overrides = pairs_of(takewhile(lambda word: not word.text.startswith("--"), own))
    table = overrides | flags_of(own) | unseen_settings(own)
    source = words[program.start].source
    table[PROGRAM] = Setting(program.name, source, "program")
    if program.tool:
        table[TOOL] = Setting(program.tool, source, "program")
    if named := Setting(config.text, config.source, "config") if config else table.pop("config", None):
        table[CONFIG] = named
    for at, word in enumerate(before):
        if launcher := _LAUNCHERS.get(word.text.rpartition("/")[2]):
            table[LAUNCHER] = Setting(launcher, word.source, launcher)
            if launcher == "accelerate":
                table |= prefixed(ACCELERATE, flags_of(before[at:]))
                break
    assigned = {
        pair[0]: Word(pair[2], word.source) for word in before if (pair := word.text.partition("="))[1]
    }
    for name, word in (environment | assigned).items():
        if _VARIABLES.fullmatch(name):
            table[ENV + name] = Setting(word.text, word.source, name)
    return table


def _is_the_stacks(command: Table) -> bool:
    return bool(tool_of(command)) or (LAUNCHER in command and command[LAUNCHER].value == "accelerate")


def may_start_a_run(command: Table) -> bool:
    """Whatever its program is. The file of settings that is given beside it tells."""
    return CONFIG in command or LAUNCHER in command


def command_settings(file: RunFile, is_wanted: Callable[[Table], bool] = _is_the_stacks) -> Table:
    script, training = file.script, {id(words) for words in training_commands(file)}
    # Flags that were pasted one on each line, or that a lost backslash has cut off.
    loose = [word for words in script.commands if words and words[0].text.startswith("--") for word in words]
    commands = [
        (words, environment)
        for words, environment in zip(script.commands, script.environments, strict=True)
        if id(words) in training and _program(words)
    ]
    if len(commands) == 1:
        commands = [([*commands[0][0], *loose], commands[0][1])]
    tables = [table for command in commands if is_wanted(table := _settings(*command))]
    if not commands and tool_of(flags := flags_of(loose)):
        return flags
    return common_settings(tables, file.notes)
