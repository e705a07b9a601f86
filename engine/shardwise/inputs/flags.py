"""A command's words as settings: `--some-flag 1`, `--some-flag=1` and `some_key=1`."""

import re
from collections.abc import Iterable

from shardwise.inputs.settings import UNKNOWN, Setting, Table, is_unknown
from shardwise.inputs.shell.words import Word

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
        is_flag = not doubt and not is_unknown(attached)
        table[name.replace("-", "_")] = Setting(value, source, f"--{name}", is_flag)
    return table


def pairs_of(words: Iterable[Word]) -> Table:
    found = [(pair, word) for word in words if (pair := _PAIR.fullmatch(word.text))]
    return {pair[1]: Setting(pair[2].strip("'\""), word.source, pair[1]) for pair, word in found}
