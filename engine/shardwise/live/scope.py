"""Everything that a page can name: its main state, and its cases.

A case is a second state with defaults of its own, such as the givens of a problem. Its names carry
its own as a prefix: `deepseek.B`, `deepseek.fsdp.floor`.
"""

from collections.abc import Iterable, Mapping
from functools import partial

from shardwise.errors import unknown_name
from shardwise.live.expression import Compiled, compile_expression
from shardwise.live.memo import Memo
from shardwise.live.resolve import setup_of
from shardwise.live.state import Remark, State
from shardwise.live.units import exact
from shardwise.live.variable import Variable
from shardwise.roofline.quantity import NotApplicable, Quantity, Value
from shardwise.roofline.schemes import QUANTITIES
from shardwise.roofline.setup import Setup

MAIN = ""
_EXPERT_CHECK, _STAGE_CHECK = "ep.math_time", "pipeline.bubble"
_CHECKED_BY = {"EP": _EXPERT_CHECK, "E": _EXPERT_CHECK, "PP": _STAGE_CHECK, "L": _STAGE_CHECK}


def _value_or_reason(quantity: Quantity, setup: Setup) -> Value | NotApplicable:
    try:
        return quantity.compute(setup)
    except NotApplicable as reason:
        return reason


def qualified(case: str, name: str) -> str:
    return f"{case}.{name}" if case else name


class Scope:
    def __init__(self, states: Mapping[str, State]) -> None:
        self.states = dict(states)
        self.memos = {case: Memo(setup_of(state)) for case, state in states.items()}
        self.names = {
            qualified(case, name): (case, name)
            for case, state in states.items()
            for name in (*state.variables, *QUANTITIES)
        }

    def definition(self, name: str) -> Variable | Quantity:
        case, local = self.names[name]
        return QUANTITIES.get(local) or self.states[case].variables[local]

    def variable(self, name: str) -> Variable:
        definition = self.definition(name) if name in self.names else None
        if not isinstance(definition, Variable):
            known = (full for full, (_, local) in self.names.items() if local not in QUANTITIES)
            raise unknown_name("variable", name, known)
        return definition

    def compile(self, source: str) -> tuple[Compiled, bool]:
        return compile_expression(source, self.names, self._is_text)

    def _is_text(self, name: str) -> bool:
        definition = self.definition(name)
        return bool(definition.choices) if isinstance(definition, Variable) else definition.unit == "text"

    def value(self, name: str) -> Value:
        case, local = self.names[name]
        if local not in QUANTITIES:
            return self.states[case][local]
        value = self.memos[case].get(local, partial(_value_or_reason, QUANTITIES[local]))
        if isinstance(value, NotApplicable):
            raise NotApplicable(*value.args)
        return value

    def _move(self, case: str, state: State) -> None:
        if state.given != self.states[case].given:
            self.states[case] = state
            self.memos[case].advance(setup_of(state))

    def change(self, entries: Iterable[tuple[str, str]], afresh: bool = False) -> list[Remark]:
        """`afresh` starts from the page's defaults, as opening a link does."""
        by_case: dict[str, list[tuple[str, str]]] = {case: [] for case in self.states}
        for name, text in entries:
            case, local = self.names.get(name, (MAIN, name))
            by_case[case].append((local, text))
        remarks = []
        for case, own in by_case.items():
            if own or afresh:
                old = self.states[case]
                state, said = (State(old.variables, old.defaults) if afresh else old).changed(own)
                self._move(case, state)
                remarks += [remark._replace(name=qualified(case, remark.name)) for remark in said]
        return remarks

    def cautions(self, names: Iterable[str]) -> list[Remark]:
        """For values that were accepted, but leave one scheme without meaning."""
        for name in names:
            case, local = self.names[name]
            if local in _CHECKED_BY and (local != "E" or self.states[case]["E"] != 1):
                try:
                    self.value(qualified(case, _CHECKED_BY[local]))
                except NotApplicable as reason:
                    return [Remark(name, str(reason), refused=False)]
        return []

    def reset(self) -> None:
        for case, state in self.states.items():
            self._move(case, state.reset())

    def link(self) -> dict[str, str]:
        """What differs from the page's defaults, as exact text, in a fixed order."""
        return {
            qualified(case, name): exact(state.given[name])
            for case, state in self.states.items()
            if state.given
            for name in state.variables
            if name in state.given
        }
