"""What `[ ]` and `[[ ]]` say. None stands for an outcome that is not known, as for any test of a file."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from shardwise.inputs.shell.expansion import Expander
from shardwise.inputs.shell.patterns import matches
from shardwise.inputs.shell.tokens import Token
from shardwise.inputs.shell.words import MANY, bare, known

Operand = TypeVar("Operand")
_MOST_WORDS = 100
_ORDERS: dict[str, Callable[[int, int], bool]] = {
    "-eq": operator.eq, "-ne": operator.ne, "-lt": operator.lt,
    "-gt": operator.gt, "-le": operator.le, "-ge": operator.ge,
}  # fmt: skip
_EQUALITIES = ("=", "==", "!=")
# Regular expressions that mean the same to Python, and whose search is sure to be short.
_PLAIN_EXPRESSION = re.compile(r"\^?(?:[\w.-]|\[[\w.-]+\]){0,40}[*+?]?(?:[\w.-]|\[[\w.-]+\]){0,40}\$?")


def any_of(outcomes: Iterable[bool | None]) -> bool | None:
    listed = list(outcomes)
    return True if True in listed else None if None in listed else False


def negated(outcome: bool | None) -> bool | None:
    return None if outcome is None else not outcome


def _is_filled(word: str) -> bool | None:
    text = known(word)
    return None if text is None else bool(text)


def _split(words: Sequence[Operand], names: Sequence[str | None], sign: str) -> list[Sequence[Operand]]:
    """At each `sign` that is outside brackets."""
    parts, start, depth = [], 0, 0
    for at, name in enumerate(names):
        depth += (name == "(") - (name == ")")
        if name == sign and not depth:
            parts.append(words[start:at])
            start = at + 1
    return [*parts, words[start:]]


def _test_number(word: str | None) -> int | None:
    return int(word) if word and re.fullmatch(r"\s*[-+]?[0-9]{1,18}\s*", word) else None


def _simple_test(words: Sequence[str]) -> bool | None:
    match [known(word) for word in words]:
        case []:
            return False
        case [_]:
            return _is_filled(words[0])
        case [str(left), "=" | "==" | "!=" as sign, str(right)]:
            return (left == right) != (sign == "!=")
        case [left, str(sign), right] if sign in _ORDERS:
            first, second = _test_number(left), _test_number(right)
            return None if first is None or second is None else _ORDERS[sign](first, second)
        case [_, "=" | "==" | "!=" | None, _]:
            return None
        case ["!", *_]:
            return negated(_simple_test(words[1:]))
        case ["-n" | "-z" as sign, _]:
            return _is_filled(words[1]) if sign == "-n" else negated(_is_filled(words[1]))
    return None


def test_holds(words: Sequence[str]) -> bool | None:
    """A part that is unknown may be an error, which fails the whole test."""
    if MANY in "".join(words) or len(words) > _MOST_WORDS:
        return None
    groups = [
        [_simple_test(part) if part else None for part in _split(either, list(map(known, either)), "-a")]
        for either in _split(words, list(map(known, words)), "-o")
    ]
    if any(None in group for group in groups):
        return None if words else False
    return any(all(group) for group in groups)


def _compared(left: Token, sign: str, right: Token, expander: Expander) -> bool | None:
    text = expander.text(left)
    if sign in _EQUALITIES:
        same = matches(text, expander.pattern(right))
        return negated(same) if sign == "!=" else same
    if sign in _ORDERS:
        first, second = expander.shell.number(text), expander.shell.number(expander.text(right))
        return None if first is None or second is None else _ORDERS[sign](first, second)
    subject, expression = known(text), known(expander.text(right))
    if sign != "=~" or subject is None or not expression or len(subject) > 1000:
        return None
    if re.search(r"""["'\\]""", right.text):
        return expression in subject if re.fullmatch(r"""(["'])[^"']*\1""", right.text) else None
    try:
        return bool(re.search(expression, subject)) if _PLAIN_EXPRESSION.fullmatch(expression) else None
    except re.error:
        return None


def condition_holds(words: Sequence[Token], expander: Expander) -> bool | None:
    """The words between `[[` and `]]`."""
    names = [bare(word.text) for word in words]
    if len(words) > _MOST_WORDS:
        return None
    for sign, deciding in (("||", True), ("&&", False)):
        if len(parts := _split(words, names, sign)) > 1:
            outcomes: list[bool | None] = []
            for part in parts:
                if deciding not in outcomes:
                    outcomes.append(condition_holds(part, expander))
            return deciding if deciding in outcomes else None if None in outcomes else not deciding
    match names:
        case ["!", _, *_]:
            return negated(condition_holds(words[1:], expander))
        case ["(", *_, ")"]:
            return condition_holds(words[1:-1], expander)
        case [_] | ["-n", _]:
            return _is_filled(expander.text(words[-1]))
        case ["-z", _]:
            return negated(_is_filled(expander.text(words[1])))
        case [_, sign, _]:
            return _compared(words[0], sign, words[2], expander)
    return None
