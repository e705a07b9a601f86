"""The command that starts the training, and the settings that it gives to the program."""

import re
from collections.abc import Callable
from itertools import pairwise

from shardwise.inputs.settings import UNKNOWN, Table, unseen_arguments
from shardwise.inputs.shell.script import Script
from shardwise.inputs.shell.words import Word

_TAKES_PATHS = re.compile(r"data|path|blend")


def program_at(words: list[Word]) -> int:
    """Where the training program stands, after `srun` or `torchrun`. It is -1 if no word names one."""
    for at, (before, word) in enumerate(pairwise(["", *(word.text for word in words)])):
        is_module = before == "-m" and not word.startswith("torch.")
        if is_module or (word.endswith(".py") and not before.startswith("--data")):
            return at
    return -1


def after_program(words: list[Word]) -> list[Word]:
    """The training program's own words."""
    return words[program_at(words) + 1 :]


def unseen_settings(words: list[Word]) -> Table:
    """A variable that is unknown, where it is neither a flag's value nor one of a list of paths."""
    flag, values = "", 1
    for word in words:
        if word.text.startswith("--"):
            flag, values = word.text, "=" in word.text
        elif not word.text.strip(UNKNOWN) and values and not _TAKES_PATHS.search(flag):
            return unseen_arguments(word.source)
        else:
            values += 1
    return {}


def launch_settings(
    script: Script,
    read: Callable[[list[Word]], Table],
    is_launch: Callable[[Table], bool],
    notes: list[str],
    program: str = "",
) -> Table:
    """Those of the commands that start the training. Where several do, what they disagree on is unknown.

    A command starts it if its program matches the pattern `program`. Where none does, `is_launch` judges.
    """
    loose = [word for words in script.commands if words and words[0].text.startswith("--") for word in words]
    commands = [words for words in script.commands if words and not words[0].text.startswith("--")]
    named = [
        words[at + 1 :]
        for words in commands
        if program and (at := program_at(words)) >= 0 and re.search(program, words[at].text)
    ]
    launches = named or [words for words in map(after_program, commands) if is_launch(read(words))]
    if len(launches) <= 1 and loose:  # pasted flags, one on each line
        launches = [[*(launches[0] if launches else ()), *loose]]
    if not launches:  # a piece of a script, which sets variables and starts nothing
        words = [word for value in script.variables.values() for word in value]
        return read(words) if is_launch(read(words)) else {}
    tables = [read(words) | unseen_settings(words) for words in launches if named or is_launch(read(words))]
    return common_settings(tables, notes)


def common_settings(tables: list[Table], notes: list[str]) -> Table:
    """Of several runs that one script starts. What they disagree on is unknown."""
    merged = {name: setting for table in tables for name, setting in table.items()}
    for name, setting in merged.items():
        if any(name not in table or table[name].value != setting.value for table in tables):
            merged[name] = setting._replace(value=UNKNOWN, is_flag=False)
    if len(tables) > 1:
        notes.append(f"It starts {len(tables)} runs, and only what they have in common was taken.")
    return merged
