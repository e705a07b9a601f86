"""A value's formula, in symbols and then with the present numbers put in."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from shardwise import notation
from shardwise.explorable.explaining.term import Term, simplified
from shardwise.explorable.explaining.tracing import Tracer, formula_of, named_steps
from shardwise.explorable.quantity import NotApplicable
from shardwise.explorable.scope import Scope
from shardwise.explorable.units import show

# A formula is a list of pieces: plain text, or {"symbol": name}.
Pieces = list[str | dict[str, str]]

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 3}
_ATOM = 4
_MOST_FORMULAS = 6  # of the author's, each defined on a line of its own
_SIGNS = {"+": " + ", "-": " − ", "*": " · ", "/": " / ", "**": "^"}
_BRACKETS = {"round_up": ("⌈", "⌉"), "round_down": ("⌊", "⌋"), "sqrt": ("√(", ")"), "abs": ("|", "|")}


def _write(term: float, leaf: Callable[[Term], Pieces]) -> tuple[Pieces, int]:
    """The pieces, and the precedence of their outermost operator."""
    term = simplified(term)
    if not isinstance(term, Term) or term.op == "vanishing":
        return [notation.count(float(term))], _ATOM
    if term.op == "word":
        return [term.name], _ATOM
    if term.op == "symbol":
        return leaf(term), _ATOM
    if term.op not in _PRECEDENCE:
        opening, closing = _BRACKETS.get(term.op, (f"{term.op}(", ")"))
        listed = [piece for operand in term.operands for piece in (", ", *_write(operand, leaf)[0])]
        return [opening, *listed[1:], closing], _ATOM
    left, right = term.operands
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


class _Writer:
    """An explanation's lines. A symbol with a second value, as two groups' W may have, gets a prime."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._values: dict[str, list[float]] = {}

    def name(self, term: Term) -> str:
        values = self._values.setdefault(term.name, [])
        if term not in values:
            values.append(float(term))
        return term.name + "′" * values.index(term)

    def line(self, term: float, result: str, name: str = "") -> dict[str, Any]:
        if not isinstance(term, Term) or term.op == "vanishing":
            return {"name": name, "symbols": [], "numbers": "", "result": result}
        symbols = _write(term, lambda leaf: [{"symbol": self.name(leaf)}])[0]
        numbers = "".join(map(str, _write(term, lambda leaf: [self._tracer.shown(leaf)])[0]))
        # A slash would be lost among those of GB/s and FLOP/s.
        numbers = numbers.replace(" / ", " ÷ ")
        return {
            "name": name,
            "symbols": symbols,
            "numbers": "" if numbers == result else numbers,
            "result": result,
        }


def explain(scope: Scope, source: str, unit: str) -> dict[str, Any]:
    """`meaning`, and `lines` (the formula, then its named steps) or the `reason` that it has no value."""
    if unit in scope.subject.wordings:
        source, unit = scope.subject.wordings[unit].explained_by(source)
    meaning = scope.definition(source).meaning if source in scope.names else ""
    meaning = scope.subject.meaning_of(scope, source) or meaning
    tracer = Tracer(scope)
    try:
        value = tracer.trace(scope.compile(source)[0])
    except NotApplicable as reason:
        return {"meaning": meaning, "reason": str(reason), "lines": []}
    if isinstance(value, bool | str):
        return {"meaning": meaning, "lines": []}
    writer, formula = _Writer(tracer), formula_of(value)
    lines = [writer.line(formula, show(float(value), unit))]
    # A step that was looked up has no formula, and the line that uses it already shows its value.
    named = [formula, *islice(tracer.formulas_met(), _MOST_FORMULAS)]
    found = {(step.name, float(step)): step for term in named for step in named_steps(term)}
    steps = [step for step in found.values() if isinstance(step.operands[0], Term)]
    lines += [writer.line(step.operands[0], tracer.shown(step), writer.name(step)) for step in steps]
    return {"meaning": meaning, "lines": lines}
