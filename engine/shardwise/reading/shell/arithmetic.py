"""Bash's arithmetic on whole numbers, and its tests."""

import operator
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from shardwise.reading.settings import UnknownError
from shardwise.reading.shell.words import known

_LARGEST = 2**63
_MOST_TOKENS = 100
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << min(b, 64), ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": lambda a, b: _quotient(a, b), "%": lambda a, b: a - b * _quotient(a, b)},
    {"**": lambda a, b: int(a ** min(b, 64))},
)
_BINARY = {sign: (level, apply) for level, signs in enumerate(_LEVELS) for sign, apply in signs.items()}
_ORDERS = {"-eq": "==", "-ne": "!=", "-lt": "<", "-gt": ">", "-le": "<=", "-ge": ">="}


def _quotient(a: int, b: int) -> int:
    """Toward zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _operand(tokens: list[str]) -> int:
    token = tokens.pop()
    if token == "(":
        value = _expression(tokens)
        tokens.pop()
        return value
    if token in ("-", "+", "!"):
        value = _operand(tokens)
        return {"-": -value, "+": value, "!": int(not value)}[token]
    return int(token)


def _expression(tokens: list[str], least: int = 0) -> int:
    value = _operand(tokens)
    while tokens and tokens[-1] in _BINARY and _BINARY[tokens[-1]][0] >= least:
        level, apply = _BINARY[tokens.pop()]
        value = int(apply(value, _expression(tokens, level + 1)))
        if abs(value) >= _LARGEST:
            raise UnknownError
    if not least and tokens and tokens[-1] == "?":
        tokens.pop()
        then, _, otherwise = _expression(tokens), tokens.pop(), _expression(tokens)
        return then if value else otherwise
    return value


def calculate(text: str, variable: Callable[[str], str]) -> int | None:
    """None where it is unknown, or is more than simple arithmetic."""
    expression = known(re.sub(r"\b[A-Za-z_]\w*", lambda name: f"({variable(name[0])})", text))
    tokens = re.findall(r"\w+|\*\*|<<|>>|[<>=!]=|&&|\|\||\S", expression or "")[::-1]
    try:
        value = _expression(tokens) if len(tokens) <= _MOST_TOKENS else None
    except (UnknownError, ValueError, IndexError, ZeroDivisionError):
        return None
    return None if tokens else value


def any_of(outcomes: Iterable[bool | None]) -> bool | None:
    """None stands for an outcome that is not known."""
    listed = list(outcomes)
    return True if True in listed else None if None in listed else False


def negated(outcome: bool | None) -> bool | None:
    return None if outcome is None else not outcome


def matches(word: str, pattern: str) -> bool | None:
    text, wanted = known(word), known(pattern)
    return wanted == "*" or (None if text is None or wanted is None else fnmatchcase(text, wanted))


def _split(words: list[str], *signs: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for word in words:
        if known(word) in signs:
            parts.append([])
        else:
            parts[-1].append(word)
    return parts


def holds(words: list[str]) -> bool | None:
    """What `test` would say of these words. Nothing is known of files."""
    plain = [known(word) for word in words]
    if "(" in plain or len(words) > _MOST_TOKENS:
        return None
    if len(parts := _split(words, "||", "-o")) > 1:
        return any_of(map(holds, parts))
    if len(parts := _split(words, "&&", "-a")) > 1:
        return negated(any_of(negated(holds(part)) for part in parts))
    match plain:
        case ["!", *_]:
            return negated(holds(words[1:]))
        case ["-z", str(text)]:
            return not text
        case ["-n", str(text)] | [str(text)]:
            return bool(text)
        case [_, "=" | "==" | "!=" as sign, _]:
            same = matches(words[0], words[2])
            return negated(same) if sign == "!=" else same
        case [str(left), str(sign), str(right)] if sign in _ORDERS:
            outcome = calculate(f"({left}){_ORDERS[sign]}({right})", lambda _: "")
            return None if outcome is None else bool(outcome)
    return None
