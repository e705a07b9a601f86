"""Runs an expression on `Term`s, which yields its formula in the text's notation along with its value."""

import re
from collections.abc import Iterator

from shardwise.explorable.explaining.term import Term, symbol
from shardwise.explorable.expression import Compiled, evaluate
from shardwise.explorable.formula import Formula
from shardwise.explorable.givens import Givens
from shardwise.explorable.quantity import Quantity, Value
from shardwise.explorable.scope import Scope
from shardwise.explorable.state import State
from shardwise.explorable.units import show

# A word such as price, or a letter with a subscript such as W_ici.
_READS_AS_NOTATION = re.compile(r"[^\W_]+|[^\W_]_[^\W_]+")


def formula_of(value: float) -> float:
    """What a named step stands for, or else the value itself."""
    while isinstance(value, Term) and value.op == "symbol" and value.operands:
        if not isinstance(value.operands[0], Term):
            break
        value = value.operands[0]
    return value


def named_steps(term: float) -> list[Term]:
    """The steps that a formula names, outermost first. One that vanishes names none."""
    if not isinstance(term, Term) or term.op == "vanishing":
        return []
    found = [term] if term.op == "symbol" and term.operands else []
    found += [step for operand in term.operands for step in named_steps(operand)]
    return list({(step.name, float(step)): step for step in found}.values())


class Tracer:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.notation = scope.subject.notation
        self._traced_givens: dict[str, tuple[State, Givens]] = {}
        self._met: dict[str, Term] = {}
        self._units = {self.notation.symbol(name): one.unit for name, one in scope.subject.variables.items()}

    def trace(self, compiled: Compiled) -> Value:
        """Raises `NotApplicable` if there is no value. A lone formula gives what it stands for."""
        self._met = {}
        value = evaluate(compiled, self._look_up)
        while name := next((name for name, term in self._met.items() if term is value), ""):
            self._met = {}
            inner = self._scope.work_out(name, self._look_up)
            value = inner if isinstance(inner, Term) else value
        return value

    def formulas_met(self) -> Iterator[Term]:
        """The author's formulas that the last trace rests on, as named steps, nearest first.

        Each is traced only when asked for, and only one level deep, since a chain of them may be long.
        """
        done: set[str] = set()
        while name := next((name for name in self._met if name not in done), ""):
            done.add(name)
            term, inner = self._met[name], self._scope.work_out(name, self._look_up)
            if isinstance(inner, Term):
                yield Term(term, "symbol", (inner,), term.name)

    def shown(self, term: Term) -> str:
        """A symbol's value, with its unit."""
        by_letter = self.notation.unit_by_letter.get(term.name.partition("_")[0], "count")
        return show(float(term), self._units.get(term.name, by_letter))

    def _givens(self, case: str) -> Givens:
        state = self._scope.states[case]
        if case not in self._traced_givens or self._traced_givens[case][0] is not state:
            traced = state.givens(lambda name, value: symbol(self.notation.symbol(name), value))
            self._traced_givens[case] = state, traced
        return self._traced_givens[case][1]

    def _look_up(self, name: str) -> Value:
        """A quantity's name is the code's, so its formula stands in for it."""
        definition, (case, key) = self._scope.definition(name), self._scope.names[name]
        if isinstance(definition, Quantity):
            value = definition.compute(self._givens(case))
            if value == 0:  # Zero needs no name.
                return value
            shown_as = "π" if key == "pi" else definition.name.rpartition(".")[2].replace("_", " ")
        else:
            value, shown_as = self._scope.value(name), self.notation.symbol(key)
            shown_as = definition.name if shown_as == key else shown_as
            if not _READS_AS_NOTATION.fullmatch(shown_as):
                shown_as = (definition.label or shown_as).replace("_", " ")
        if isinstance(value, Term | bool) or not isinstance(value, int | float):
            return value
        self._units[shown_as] = definition.unit or "number"
        term = symbol(shown_as, value)
        return self._met.setdefault(name, term) if isinstance(definition, Formula) else term
