"""A number that remembers how it was computed.

The formulas take plain floats. Run on `Term`s, the same code also yields the formula that it followed,
so a value's explanation cannot drift from the value.
"""

import operator
from collections.abc import Callable
from typing import Any

_OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
}


def _method(op: str, swapped: bool = False) -> Callable[["Term", Any], Any]:
    def apply(self: "Term", other: float) -> "Term":
        left, right = (other, self) if swapped else (self, other)
        return Term(_OPERATIONS[op](float(left), float(right)), op, (left, right))

    return apply


class Term(float):
    """`op` is an operator, a function's name, "vanishing", "word" or "symbol", whose operand defines it."""

    op: str
    operands: tuple[float, ...]
    name: str

    def __new__(cls, value: float, op: str, operands: tuple[float, ...] = (), name: str = "") -> "Term":
        term = super().__new__(cls, value)
        term.op, term.operands, term.name = op, operands, name
        return term

    __add__, __radd__ = _method("+"), _method("+", swapped=True)
    __sub__, __rsub__ = _method("-"), _method("-", swapped=True)
    __mul__, __rmul__ = _method("*"), _method("*", swapped=True)
    __truediv__, __rtruediv__ = _method("/"), _method("/", swapped=True)
    __pow__, __rpow__ = _method("**"), _method("**", swapped=True)  # type: ignore[assignment]


def symbol(name: str, value: float) -> Term:
    return Term(value, "symbol", name=name)


def named(name: str, value: float) -> float:
    """Gives a step of a formula its own symbol, which an explanation defines on a line of its own."""
    return Term(value, "symbol", (value,), name) if isinstance(value, Term) else value


def looked_up(name: str, value: float, like: float) -> float:
    """Gives a symbol to the result of a search or a loop, if `like` shows that a formula is being traced."""
    return Term(value, "symbol", (float(value),), name) if isinstance(like, Term) else value


def vanishing(value: float, one: float, remark: str) -> float:
    """Zero, because `one` is 1. An equation still shows the formula of `value`, followed by `remark`."""
    return Term(0.0, "vanishing", (value, one), remark) if isinstance(value, Term) else 0.0


def simplified(term: float) -> float:
    """Drops an outermost factor of 1 or summand of 0, since a formula reads better without it."""
    if not isinstance(term, Term) or term.op not in ("+", "-", "*", "/"):
        return term
    left, right = term.operands
    neutral = 1 if term.op in "*/" else 0
    if not isinstance(right, Term) and right == neutral:
        return simplified(left)
    if term.op in "*+" and not isinstance(left, Term) and left == neutral:
        return simplified(right)
    return term


def call(function: Callable[..., float], *operands: float) -> float:
    """Applies `max`, `ceil` or the like, so that an explanation shows the call."""
    if any(isinstance(operand, Term) for operand in operands):
        return Term(function(*map(float, operands)), function.__name__, operands)
    return function(*operands)
