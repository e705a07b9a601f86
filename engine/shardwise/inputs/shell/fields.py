"""How one word becomes several: by braces before it is expanded, and at the separators after."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell.tokens import end_of, expansion_end
from shardwise.inputs.shell.variables import BLANKS
from shardwise.inputs.shell.words import CALLERS, MANY, UNSET, bare, known, settled

LITERAL, QUOTED, EXPANDED, BOUNDARY = "literal", "quoted", "expanded", "boundary"
_MOST_BRACED = 2000
_RANGE = re.compile(r"(-?[1-9][0-9]{0,9}|0)\.\.(-?[1-9][0-9]{0,9}|0)(?:\.\.-?([1-9][0-9]{0,9}))?")
# While a word is split, these stand for a blank that separates, another separator, and a pair of quotes.
_GAP, _CUT, _QUOTES = "\ue005", "\ue006", "\ue007"


class Piece(NamedTuple):
    text: str
    kind: str  # a BOUNDARY lies between the items of "$@" or of an array


def _with_gaps(piece: Piece, separators: str | None) -> str:
    if piece.kind == BOUNDARY:
        return _GAP
    if piece.kind != EXPANDED:
        text = settled(piece.text)
        # What a branch may have added can be blanks alone.
        return _QUOTES + (text + UNKNOWN if known(piece.text) is None and known(text) is not None else text)
    if separators == BLANKS:
        return re.sub(f"[{BLANKS}]", _GAP, piece.text).replace(UNKNOWN, MANY).replace(UNSET, CALLERS)
    if separators is None or known(piece.text) is None:
        return MANY
    return bare(piece.text).translate({ord(char): _GAP if char in BLANKS else _CUT for char in separators})


def fields_of(pieces: Iterable[Piece], separators: str | None) -> list[str]:
    text = settled("".join(_with_gaps(piece, separators) for piece in pieces), _GAP, MANY).strip(_GAP)
    fields = re.split(f"{_GAP}*{_CUT}{_GAP}*|{_GAP}+", text)
    return [field.replace(_QUOTES, "") for field in (fields if fields[-1] else fields[:-1])]


def unquoted_places(word: str) -> Iterator[int]:
    """Those of the characters that are outside quotes and expansions."""
    at = 0
    while at < len(word):
        if word[at] in "\"'`":
            at = end_of(word, at)
        elif word[at] == "$":
            at = expansion_end(word, at)
        elif word[at] == "\\":
            at += 2
        else:
            yield at
            at += 1


def _range(text: str) -> list[str] | None:
    if not (found := _RANGE.fullmatch(text)):
        return [MANY] if re.fullmatch(r"-?\w+\.\.-?\w+(?:\.\.-?\d+)?", text) else None
    first, last, step = int(found[1]), int(found[2]), int(found[3] or 1)
    numbers = range(first, last + 1, step) if first <= last else range(first, last - 1, -step)
    return list(map(str, numbers)) if len(numbers) <= _MOST_BRACED else [MANY]


def _first_braces(word: str) -> tuple[int, int, list[str]] | None:
    """Where the first list or range starts and ends, and its alternatives."""
    found, opened = [], list[list[int]]()
    for at in unquoted_places(word):
        if word[at] == "{":
            opened.append([at])
        elif word[at] == "," and opened:
            opened[-1].append(at)
        elif word[at] == "}" and opened:
            cuts = [*opened.pop(), at]
            parts = [word[start + 1 : end] for start, end in pairwise(cuts)]
            if alternatives := parts if len(parts) > 1 else _range(parts[0]):
                found.append((cuts[0], at + 1, alternatives))
    return min(found, default=None)


def with_braces_expanded(word: str) -> list[str]:
    done: list[str] = []
    pending = [word]
    while pending:
        if len(done) + len(pending) > _MOST_BRACED or (len(pending) > 1 and len(word) > _MOST_BRACED // 10):
            return [MANY]
        text = pending.pop()
        if braces := "{" in text and _first_braces(text):
            start, end, alternatives = braces
            pending += [text[:start] + one + text[end:] for one in reversed(alternatives)]
        else:
            done.append(text)
    return done
