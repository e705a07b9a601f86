"""Bash's arithmetic, on whole numbers of 64 bits. None stands for a value that is not known."""

import operator
import re
from collections.abc import Callable
from typing import Any, Protocol

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell.words import bare, known

_BITS = 64
_MOST_TOKENS = 200
_MOST_NESTED = 8  # a variable's text is itself an expression
_TOKEN = re.compile(r"\d[\w#]*|\w+|\+\+|--|\*\*|&&|\|\||(?:<<|>>|[-+*/%&|^<>=!])=?|\S")
_ASSIGNS = re.compile(r"(<<|>>|[-+*/%&|^]|)=")
_ASSIGNED = re.compile(
    r"(\w+)\s*(?:\[[^\]]*\])?\s*(?:(?:<<|>>|[-+*/%&|^])?=(?!=)|\+\+|--)|(?:\+\+|--)\s*(\w+)"
)


class Variables(Protocol):
    def text_of(self, name: str, key: int | None = 0) -> str: ...
    def assign(self, name: str, text: str, key: int | None = 0) -> bool | None: ...
    def may_fail(self) -> None: ...
    def spend(self, work: int) -> None: ...


def _quotient(a: int, b: int) -> int:
    """Toward zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ValueError
    return int(pow(base, exponent, 2**_BITS))


# From the loosest to the tightest.
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << b % _BITS, ">>": lambda a, b: a >> b % _BITS},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _quotient, "%": lambda a, b: a - b * _quotient(a, b)},
    {"**": _power},
)
_BINARY = {sign: (level, apply) for level, signs in enumerate(_LEVELS) for sign, apply in signs.items()}
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg, "+": operator.pos, "!": operator.not_, "~": operator.invert,
}  # fmt: skip


def _wrapped(value: int) -> int:
    return int((value + 2 ** (_BITS - 1)) % 2**_BITS - 2 ** (_BITS - 1))


def _literal(token: str) -> int:
    base, mark, digits = token.partition("#")
    if "_" in token:
        raise ValueError
    if mark:
        return int(digits, int(base))
    return int(token, 16 if token.lower().startswith("0x") else 8 if token.startswith("0") else 10)


Tree = tuple[Any, ...]


class _ArithmeticParser:
    """Raises `ValueError` or `IndexError` for what is no expression."""

    def __init__(self, text: str) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(text) or ["0"])]
        if len(self._tokens) > _MOST_TOKENS:
            raise ValueError

    def _accept(self, *signs: str) -> str | None:
        return self._tokens.pop() if self._tokens[-1] in signs else None

    def whole(self, end: str = "") -> Tree:
        tree = self._assignment()
        while self._accept(","):
            tree = (",", tree, self._assignment())
        if self._accept(end) is None:
            raise ValueError
        return tree

    def _assignment(self) -> Tree:
        tree = self._choice()
        if tree[0] == "variable" and (sign := _ASSIGNS.fullmatch(self._tokens[-1])):
            self._tokens.pop()
            return ("assign", tree, sign[1], self._assignment())
        return tree

    def _choice(self) -> Tree:
        tree = self._binary(0)
        return ("?", tree, self.whole(":"), self._choice()) if self._accept("?") else tree

    def _binary(self, least: int) -> Tree:
        tree = self._operand()
        while self._tokens[-1] in _BINARY and (level := _BINARY[self._tokens[-1]][0]) >= least:
            sign = self._tokens.pop()
            tree = ("binary", sign, tree, self._binary(level if sign == "**" else level + 1))
        return tree

    def _operand(self) -> Tree:
        token = self._tokens.pop()
        if token == "(":
            return ("unary", "+", self.whole(")"))
        if token in _UNARY:
            return ("unary", token, self._operand())
        if token in ("++", "--"):
            operand = self._operand()
            return ("assign", operand, token[0], ("number", 1)) if operand[0] == "variable" else operand
        if not token.isidentifier():
            return ("number", _wrapped(_literal(token)))
        variable = ("variable", token, self.whole("]") if self._accept("[") else ("number", 0))
        sign = self._accept("++", "--")
        return ("after", variable, sign[0]) if sign else variable


class _Evaluation:
    def __init__(self, variables: Variables) -> None:
        self._variables, self._depth = variables, 0
        self._is_sure = True  # that this part of the expression is evaluated at all

    def of_text(self, text: str) -> int | None:
        expression = known(text)
        self._variables.spend(len(text))
        if expression is None:
            _forget_assigned(text, self._variables)
            return None
        if self._depth > _MOST_NESTED:
            raise ValueError
        self._depth += 1
        value = self._value(_ArithmeticParser(expression).whole())
        self._depth -= 1
        return value

    def _perhaps(self, tree: Tree) -> int | None:
        was_sure, self._is_sure = self._is_sure, False
        value = self._value(tree)
        self._is_sure = was_sure
        return value

    def _applied(self, sign: str, left: int | None, right: int | None) -> int | None:
        if left is None and right is not None:
            _BINARY[sign][1](1, right)  # Dividing by zero fails, whatever is divided.
        return None if left is None or right is None else _wrapped(_BINARY[sign][1](left, right))

    def _change(self, variable: Tree, sign: str, operand: Tree) -> tuple[int | None, int | None]:
        """The value before and after."""
        _, name, index = variable
        key = self._value(index)
        before = self.of_text(self._variables.text_of(name, key)) if sign else None
        after = self._applied(sign, before, self._value(operand)) if sign else self._value(operand)
        text = str(after) if after is not None and self._is_sure else UNKNOWN
        if not self._variables.assign(name, text, key):
            raise ValueError
        return before, after

    def _value(self, tree: Tree) -> int | None:
        match tree:
            case ("number", int(number)):
                return number
            case ("variable", name, index):
                return self.of_text(self._variables.text_of(name, self._value(index)))
            case ("unary", sign, operand):
                value = self._value(operand)
                return None if value is None else _wrapped(_UNARY[sign](value))
            case ("assign", variable, sign, operand):
                return self._change(variable, sign, operand)[1]
            case ("after", variable, sign):
                return self._change(variable, sign, ("number", 1))[0]
            case ("?", test, then, otherwise):
                if (outcome := self._value(test)) is not None:
                    return self._value(then if outcome else otherwise)
                values = {self._perhaps(then), self._perhaps(otherwise)}
                return values.pop() if len(values) == 1 else None
            case ("binary", "&&" | "||" as sign, first, second):
                if (left := self._value(first)) is not None and bool(left) == (sign == "||"):
                    return int(bool(left))
                return self._applied(
                    sign, left, self._perhaps(second) if left is None else self._value(second)
                )
            case ("binary", sign, first, second):
                return self._applied(sign, self._value(first), self._value(second))
        return [self._value(part) for part in tree[1:]][-1]


def _forget_assigned(text: str, variables: Variables) -> None:
    for found in _ASSIGNED.finditer(bare(text)[: 20 * _MOST_TOKENS]):
        variables.assign(found[1] or found[2], UNKNOWN, None if "[" in text else 0)


def calculate(text: str, variables: Variables) -> int | None:
    try:
        return _Evaluation(variables).of_text(text)
    except (ValueError, IndexError, ZeroDivisionError):
        _forget_assigned(text, variables)
        variables.may_fail()
        return None
