"""Text that remembers its lines. A mark, which is a private-use character, follows each literal word."""

import re
from typing import NamedTuple

from shardwise.reading.settings import UNKNOWN, Source, source_of

UNSET = "\ue001"  # the value of a variable that the script never sets, but its caller may
_FIRST_MARK, _MARKS = 0xF0000, 0x1FFFE
_MARK = re.compile("[\U000f0000-\U0010ffff]")
_WORD_END = re.compile(r"""(?<=\w)(?=["']?(?:\s|\Z))|\n""")


class Word(NamedTuple):
    text: str
    source: Source


def bare(text: str) -> str:
    return text if text.isascii() else _MARK.sub("", text)


def known(text: str) -> str | None:
    return None if UNKNOWN in text or UNSET in text else bare(text)


class Lines:
    """The lines of every file that is followed, numbered on from one file to the next."""

    def __init__(self) -> None:
        self._lines: list[tuple[str, int, str]] = []

    def add(self, file: str, text: str) -> int:
        """What to add to one of this file's line numbers."""
        before = len(self._lines)
        self._lines += [(file, number, line) for number, line in enumerate(text.split("\n"), 1)]
        return before

    def marked(self, literal: str, line: int) -> str:
        """Text that was built in a variable and is parsed again has its marks already, and a line of 0."""

        def mark(found: re.Match[str]) -> str:
            nonlocal line
            line += found[0] == "\n"
            return found[0] or chr(_FIRST_MARK + min(line, _MARKS))

        return _WORD_END.sub(mark, literal) if line else literal

    def word(self, text: str, line: int) -> Word:
        """The last mark is that of a value, where a flag and its value come from different lines."""
        marks = _MARK.findall(text)
        line = ord(marks[-1]) - _FIRST_MARK if marks else line
        source = source_of(*self._lines[max(1, min(line, len(self._lines))) - 1])
        return Word(bare(text).replace(UNSET, UNKNOWN), source)


def either(values: list[list[str]]) -> list[str]:
    """A variable after a branch: the words that all arms start with, and all others as uncertain."""
    if all(list(map(bare, value)) == list(map(bare, values[0])) for value in values):
        return values[0]
    arms = [" ".join(value).split() for value in values]
    columns = [{bare(word) for word in column} for column in zip(*arms, strict=False)]
    shared = next((at for at, column in enumerate(columns) if len(column) > 1), len(columns))
    doubtful = [word.rstrip(UNKNOWN) + UNKNOWN for arm in arms for word in arm[shared:]]
    return [" ".join(arms[0][:shared] + doubtful)]
