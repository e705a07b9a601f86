"""A value's formula, in symbols and then with the present numbers put in."""

from collections.abc import Callable
from typing import Any

from shardwise import notation
from shardwise.live.expression import evaluate
from shardwise.live.formula import Formula
from shardwise.live.resolve import setup_of
from shardwise.live.scope import Scope
from shardwise.live.units import show
from shardwise.live.variable import Variable
from shardwise.live.variables import VARIABLES
from shardwise.roofline.quantity import NotApplicable, Value
from shardwise.roofline.term import Term, named, symbol

# A formula is a list of pieces: plain text, or {"symbol": name}.
Pieces = list[str | dict[str, str]]

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 3}
_ATOM = 4
_SIGNS = {"+": " + ", "-": " − ", "*": " · ", "/": " / ", "**": "^"}
_BRACKETS = {"round_up": ("⌈", "⌉"), "round_down": ("⌊", "⌋"), "sqrt": ("√(", ")"), "abs": ("|", "|")}


def _is_neutral(term: float, op: str) -> bool:
    """The 1 of a product or the 0 of a sum, which a formula reads better without."""
    return not isinstance(term, Term) and term == (1 if op in ("*", "/") else 0) and op != "**"


def _write(term: float, leaf: Callable[[Term], Pieces]) -> tuple[Pieces, int]:
    """The pieces, and the precedence of their outermost operator."""
    if not isinstance(term, Term):
        return [notation.count(term)], _ATOM
    if term.op == "symbol":
        return leaf(term), _ATOM
    if term.op not in _PRECEDENCE:
        opening, closing = _BRACKETS.get(term.op, (f"{term.op}(", ")"))
        listed = [piece for operand in term.operands for piece in (", ", *_write(operand, leaf)[0])]
        return [opening, *listed[1:], closing], _ATOM
    left, right = term.operands
    if _is_neutral(right, term.op):
        return _write(left, leaf)
    if term.op in ("*", "+") and _is_neutral(left, term.op):
        return _write(right, leaf)
    if term.op == "**" and right == 0.5:
        return ["√(", *_write(left, leaf)[0], ")"], _ATOM
    rank = _PRECEDENCE[term.op]

    def operand(value: float, loosest: int) -> Pieces:
        pieces, own = _write(value, leaf)
        return pieces if own >= loosest else ["(", *pieces, ")"]

    if term.op == "**":
        power = ["²"] if right == 2 else ["^", *operand(right, _ATOM)]
        return [*operand(left, _ATOM), *power], rank
    # "a / b · c" is correct but reads two ways.
    divided = term.op == "*" and isinstance(left, Term) and left.op == "/"
    return [*operand(left, rank + divided), _SIGNS[term.op], *operand(right, rank + (term.op in "-/"))], rank


def _steps(term: float, found: dict[str, Term]) -> dict[str, Term]:
    """The named steps of a formula, outermost first."""
    if isinstance(term, Term):
        if term.op == "symbol" and term.operands:
            found.setdefault(term.name, term)
        for operand in term.operands:
            _steps(operand, found)
    return found


class _Tracer:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.units = {name: variable.unit for name, variable in VARIABLES.items()}

    def lookup(self, name: str) -> Value:
        case, local = self.scope.names[name]
        definition, state = self.scope.definition(name), self.scope.states[case]
        self.units[local] = definition.unit
        if isinstance(definition, Variable):
            return state[local] if definition.choices else symbol(local, state.number(local))
        value = (
            self.scope.value(name)
            if isinstance(definition, Formula)
            else definition.compute(setup_of(state, symbol))
        )
        if isinstance(value, bool | str):
            return value
        return named(local, value) if isinstance(value, Term) else symbol(local, value)

    def number(self, term: Term) -> str:
        unit = self.units.get(term.name, "seconds" if term.name.startswith("t_") else "count")
        return show(float(term), unit)

    def line(self, term: float, result: str, name: str = "") -> dict[str, Any]:
        symbols = _write(term, lambda leaf: [{"symbol": leaf.name}])[0]
        # A slash would be lost among those of GB/s and FLOP/s.
        numbers = "".join(map(str, _write(term, lambda leaf: [self.number(leaf)])[0])).replace(" / ", " ÷ ")
        return {
            "name": name,
            "symbols": symbols if isinstance(term, Term) else [],
            "numbers": numbers if isinstance(term, Term) and numbers != result else "",
            "result": result,
        }


def explain(scope: Scope, source: str, unit: str) -> dict[str, Any]:
    """`meaning`, and `lines` (the formula, then its named steps) or the `reason` that it has no value."""
    if unit == "verdict":
        source, unit = source.replace(".compute_bound", ".ratio"), "times"
    meaning = scope.definition(source).meaning if source in scope.names else ""
    tracer = _Tracer(scope)
    try:
        value = evaluate(scope.compile(source)[0], tracer.lookup)
    except NotApplicable as reason:
        return {"meaning": meaning, "reason": str(reason), "lines": []}
    if isinstance(value, bool | str):
        return {"meaning": meaning, "lines": []}
    while isinstance(value, Term) and value.op == "symbol" and value.operands:
        value = value.operands[0]
    lines = [tracer.line(value, show(float(value), unit))]
    for name, step in _steps(value, {}).items():
        lines.append(tracer.line(step.operands[0], tracer.number(step), name))
    return {"meaning": meaning, "lines": lines}
