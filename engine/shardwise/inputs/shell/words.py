"""Text that remembers its lines and its doubts, both as private-use characters.

A mark follows each literal word, and gives its line. A word that holds no sign of doubt is certain. Any other
may be absent or different, and its text only hints at what it may be.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shardwise.inputs.settings import UNKNOWN, Source

UNSET = "\ue001"  # text that the script never sets, but its caller may
MANY = "\ue002"  # unknown text that may be any number of words
CALLERS = UNSET + MANY  # the script's own arguments
# Between these stand the words that a branch may have added. The word before them stays certain.
_OPEN, _CLOSE = "\ue003", "\ue004"
_ADDED = f"{_OPEN}[^{_CLOSE}]*{_CLOSE}"
_DOUBT = re.compile(f"[{UNKNOWN}-{_CLOSE}]")
_DOUBTS = UNKNOWN + UNSET + MANY
_FIRST_MARK, _MARKS = 0xF0000, 0x1FFFE
_MARK = re.compile("[\U000f0000-\U0010ffff]")
_WORD_END = re.compile(r"""(?<=\w)(?=["']?(?:\s|\Z))|\n""")
_PART = re.compile(rf"\s*(?:{_ADDED}|[^\s{_OPEN}]+)")


class Word(NamedTuple):
    text: str
    source: Source


def bare(text: str) -> str:
    return text if text.isascii() else _MARK.sub("", text)


def known(text: str) -> str | None:
    return None if _DOUBT.search(text) else bare(text)


def as_code(text: str) -> str:
    """For text that is parsed again. Marks stay only at the ends of literal words, so that none is code."""
    text = re.sub(rf"""{_MARK.pattern}(?!["']?(?:\s|\Z))""", "", text)
    return re.sub(rf"(\$\w+){_MARK.pattern}", r"\1", text).replace(UNKNOWN, MANY)


class Lines:
    """The lines of every file that is followed, numbered on from one file to the next."""

    def __init__(self) -> None:
        self._sources: list[Source] = []

    def add(self, file: str, text: str) -> int:
        """What to add to one of this file's line numbers."""
        before = len(self._sources)
        self._sources += [Source(file, number) for number in range(1, text.count("\n") + 2)]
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
        source = self._sources[max(1, min(line, len(self._sources))) - 1]
        return Word(re.sub(f"{_DOUBT.pattern}+", UNKNOWN, bare(text)), source)


def settled(text: str, blank: str = " ", doubt: str = UNKNOWN) -> str:
    """With what branches may have added as words of their own, once it is known what follows them."""

    def words(added: re.Match[str]) -> str:
        inner = re.sub(f"[{_OPEN}{_CLOSE}]", blank, added[0])
        following = text[added.end() : added.end() + 1]
        # If nothing was added, the words on both sides are one.
        return f"{doubt}{inner}{doubt}" if following.strip() and following != blank else inner

    return re.sub(f"(?:{_ADDED})+", words, text) if _OPEN in text else text


def doubtful(texts: Iterable[str], doubt: str = UNKNOWN) -> list[str]:
    """Each word of these texts once, as one that may or may not be there."""
    words = (word.rstrip(_DOUBTS) + doubt for text in texts for word in settled(text).split())
    return list({bare(word): word for word in words}.values())


def _shared(arms: Sequence[Sequence[str]]) -> int:
    """How many parts all arms start with. Doubtful ones at the end are left out, so that loops settle."""
    columns = [{bare(part) for part in column} for column in zip(*arms, strict=False)]
    count = next((at for at, column in enumerate(columns) if len(column) > 1), len(columns))
    while count and arms[0][count - 1].endswith((_CLOSE, MANY)):
        count -= 1
    return count


def either(arms: Sequence[str]) -> str:
    """A text after a branch: the words that all arms start with, and all others as doubtful."""
    parts = [_PART.findall(arm) for arm in arms]
    count = _shared(parts)
    rests = [arm[len("".join(own[:count])) :] for arm, own in zip(arms, parts, strict=True)]
    head, words = "".join(parts[0][:count]), " ".join(doubtful(rests))
    tail = " " if all(arm[-1:].isspace() for arm in arms) else ""
    if any(settled(rest)[:1].strip() for rest in rests):
        return head + words + tail
    if all(rest[:1].isspace() for rest in rests) and words:
        return f"{head} {words}{tail}"
    return f"{head}{_OPEN}{words}{_CLOSE}{tail}"


def either_list(arms: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The same for the items of an array."""
    count = _shared(arms)
    return (*arms[0][:count], *(doubtful((item for arm in arms for item in arm[count:]), MANY) or [MANY]))
