"""A command's words as settings: `--some-flag 1`, `--some-flag=1` and `some_key=1`."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise

from shardwise.reading.settings import UNKNOWN, Setting, Table, is_unknown, shown
from shardwise.reading.shell.script import Script
from shardwise.reading.shell.words import Word

_FLAG = re.compile(rf"--([A-Za-z][\w.-]*)({UNKNOWN}*)(?:=(.*))?")
_PAIR = re.compile(r"([a-z][a-z0-9_.]*)=(.*)")


def flags_of(words: Iterable[Word]) -> Table:
    """Dashes in a name become underscores. As with argparse, the last of a repeated flag wins."""
    groups: list[tuple[re.Match[str], list[Word]]] = []
    for word in words:
        if flag := _FLAG.fullmatch(word.text):
            groups.append((flag, [word]))
        elif groups and groups[-1][0][3] is None:
            groups[-1][1].append(word)
    table = {}
    for flag, (head, *rest) in groups:
        name, doubt, attached = flag.groups()
        values = [text.strip("'\"") for text in ([attached] if attached else [word.text for word in rest])]
        value = UNKNOWN if doubt else True if not values else values[0] if len(values) == 1 else values
        source = rest[0].source if rest and not is_unknown(rest[0].text) else head.source
        spelt = " ".join(
            [head.text.rstrip(UNKNOWN), *(word.text for word in rest if not is_unknown(word.text))]
        )
        is_flag = not doubt and not is_unknown(attached)
        table[name.replace("-", "_")] = Setting(value, source, shown(spelt), is_flag)
    return table


def pairs_of(words: Iterable[Word]) -> Table:
    found = [(pair, word) for word in words if (pair := _PAIR.fullmatch(word.text))]
    return {pair[1]: Setting(pair[2].strip("'\""), word.source, shown(word.text)) for pair, word in found}


def after_program(words: list[Word]) -> list[Word]:
    """The training program's own words, without those of `srun` or `torchrun` before it."""
    for at, word in enumerate(words):
        is_module = at and words[at - 1].text == "-m" and not word.text.startswith("torch.")
        if is_module or (word.text.endswith(".py") and not (at and words[at - 1].text.startswith("--data"))):
            return words[at + 1 :]
    return words


def launch_settings(
    script: Script, read: Callable[[list[Word]], Table], is_launch: Callable[[Table], bool], notes: list[str]
) -> Table:
    """Those of the commands that start the training. Where several do, what they disagree on is unknown."""
    loose = [word for words in script.commands if words and words[0].text.startswith("--") for word in words]
    commands = [after_program(words) for words in script.commands if words and words[0].text[:2] != "--"]
    launches = [(words, table) for words in commands if is_launch(table := read(words))]
    if len(launches) <= 1 and loose:  # pasted flags, one on each line
        words = [*(launches[0][0] if launches else ()), *loose]
        launches = [(words, read(words))]
    if not launches:  # a piece of a script, which sets variables and starts nothing
        words = [word for value in script.variables.values() for word in value]
        return read(words) if is_launch(read(words)) else {}
    tables = [table for _, table in launches if is_launch(table)]
    merged = {name: setting for table in tables for name, setting in table.items()}
    for name, setting in merged.items():
        if any(name not in table or table[name].value != setting.value for table in tables):
            merged[name] = setting._replace(value=UNKNOWN, is_flag=False)
    if len(tables) > 1:
        notes.append(f"It starts {len(tables)} runs, and only what they have in common was taken.")
    words = launches[0][0]
    for before, word in pairwise(words):
        if tables and word.text == UNKNOWN and not before.text.startswith("--"):
            notes.append("Its command may get more settings than the file shows.")
            break
    return merged
