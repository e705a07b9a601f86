"""Everything that a page can name: its main state, and its cases.

A case is a second state with defaults of its own, such as the givens of a problem. Its names carry
its own as a prefix: `deepseek.B`, `deepseek.fsdp.floor`.

An author's name wins over a subject's. The subject goes on reading its own, which the page calls `builtin_B`.
"""

from collections.abc import Callable, Collection, Container, Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self

from shardwise.errors import InputError, unknown_name
from shardwise.explorable.expression import (
    Compiled,
    Compiler,
    Lookup,
    evaluate,
    names_in,
    parse,
    within_limits,
)
from shardwise.explorable.formula import Formula, declaring, in_order
from shardwise.explorable.functions import CONSTANTS
from shardwise.explorable.memo import Memo
from shardwise.explorable.quantity import NotApplicable, Quantity, Value
from shardwise.explorable.state import Remark, State
from shardwise.explorable.text import ANY_UNIT, ANYTHING, Text
from shardwise.explorable.units import exact, is_unit
from shardwise.explorable.variable import Variable

MAIN = ""
BUILT_IN = "builtin_"
_OWN = "own "


def value_or_reason(compute: Callable[..., Value], *arguments: object) -> Value | NotApplicable:
    try:
        return compute(*arguments)
    except NotApplicable as reason:
        return reason.with_traceback(None)


def known(result: Value | NotApplicable) -> Value:
    if isinstance(result, NotApplicable):
        raise type(result)(*result.args)
    return result


def not_a_variable(name: str) -> InputError:
    return InputError(f"{name} is a formula; for a value that can be set, declare it under `variables`")


def qualified(case: str, name: str) -> str:
    return f"{case}.{name}" if case else name


def own_key(name: str, built_in: Container[str]) -> str:
    """Where an author's variable or formula is kept: apart from any built-in of the same name."""
    return f"{_OWN}{name}" if name in built_in else name


def visible_names(keys: Collection[str]) -> dict[str, str]:
    """The name that a page knows each key by. The author's wins, and the built-in takes a prefix."""
    return {f"{BUILT_IN}{key}" if f"{_OWN}{key}" in keys else key.removeprefix(_OWN): key for key in keys}


class Scope:
    """`names` leads from each name that the page can use to its case, and its key within the case."""

    def __init__(self, states: Mapping[str, State], formulas: Mapping[str, Formula] | None = None) -> None:
        self.states = dict(states)
        self.subject = states[MAIN].subject
        self.quantities = {**CONSTANTS, **self.subject.quantities}
        self.memos = {case: Memo(state.givens()) for case, state in states.items()}
        self.formulas = dict(formulas or {})
        visible = visible_names(dict.fromkeys((*states[MAIN].variables, *self.quantities, *self.formulas)))
        self._name_of = {key: name for name, key in visible.items()}
        self.names = {qualified(case, name): (case, key) for case in states for name, key in visible.items()}
        self._compiled: dict[str, tuple[Compiled, Text | None]] = {}
        self._results: dict[str, Value | NotApplicable] = {}
        self._compile_formulas()

    def _compile_formulas(self) -> None:
        for key, formula in self.formulas.items():
            self.formulas[key] = formula._replace(reads=tuple(self._known(formula.reads)))

        def needs(name: str) -> list[str]:
            keys = [self.names[read][1] for read in self.formulas[self.names[name][1]].reads]
            return [self._name_of[key] for key in keys if key in self.formulas]

        for name in in_order([formula.name for formula in self.formulas.values()], needs):
            key = self.names[name][1]
            formula = self.formulas[key]
            with declaring("formulas", name):
                _, text = self._compiled[key] = self.compile(formula.source, as_formula=True)
            unit = "text" if text and not text.may_be_number else formula.unit or self.unit_of(formula.source)
            self.formulas[key] = formula._replace(unit=unit)

    def fork(self) -> Self:
        """A scope in the same state, which changes apart from this one."""
        fork = object.__new__(type(self))
        # A memo that advances makes new tables, so two can share the present ones.
        memos = {case: copy(memo) for case, memo in self.memos.items()}
        vars(fork).update(vars(self), states=dict(self.states), memos=memos, _results={})
        return fork

    def name_of(self, key: str, case: str = MAIN) -> str:
        """What this page calls a built-in, or any other key."""
        return qualified(case, self._name_of.get(key, key))

    def key_of(self, name: str) -> str:
        """The reverse of `name_of` for the main state. Any other name is returned as it is."""
        case, key = self.names.get(name, (MAIN, name))
        return name if case else key

    def definition(self, name: str) -> Variable | Quantity | Formula:
        case, key = self.names[name]
        return self.formulas.get(key) or self.quantities.get(key) or self.states[case].variables[key]

    def variable(self, name: str) -> Variable:
        definition = self.definition(name) if name in self.names else None
        if isinstance(definition, Formula):
            raise not_a_variable(name)
        if isinstance(definition, Quantity):
            raise InputError(f"{name} is worked out from other values, and a variable is needed here")
        if definition is None:
            variables = (
                full for full, (case, key) in self.names.items() if key in self.states[case].variables
            )
            raise unknown_name("variable", name, variables)
        return definition

    def unit_of(self, source: str) -> str:
        """A lone name brings its own unit."""
        unit = self.definition(source).unit if source in self.names else ""
        return unit if is_unit(unit) else "number"

    def compile(self, source: str, as_formula: bool = False) -> tuple[Compiled, Text | None]:
        """The closure, and the text that it can give, or None for a number.

        What an author's function gives counts as a number, unless it is compiled as a formula.
        """
        with within_limits(source):
            if self.subject.compile:
                return self.subject.compile(self, source, as_formula)
            return Compiler(source, self.names, self.text_of, self.subject.functions).any(parse(source))

    def names_read(self, source: str) -> list[str]:
        """The page's names in an expression, from left to right."""
        return self._known(names_in(source))

    def _known(self, dotted_names: Iterable[str]) -> list[str]:
        """`trip.cost` reads `trip`, where that holds one of an author's objects."""
        found = []
        for name in dotted_names:
            while name and name not in self.names:
                name = name.rpartition(".")[0]
            found.append(name)
        return list(dict.fromkeys(filter(None, found)))

    def text_of(self, name: str) -> Text | None:
        definition = self.definition(name)
        if isinstance(definition, Formula):
            return self._compiled[self.names[name][1]][1]
        if isinstance(definition, Variable) and definition.choices:
            return Text(name, frozenset(definition.choices), is_open=definition.is_open)
        return {"text": Text(is_open=True), ANY_UNIT: ANYTHING}.get(definition.unit)

    def reads(self, name: str) -> list[str]:
        """The full names that a formula reads. Other names read none."""
        case, key = self.names[name]
        return [self._within(case, read) for read in self.formulas[key].reads] if key in self.formulas else []

    def _within(self, case: str, name: str) -> str:
        """In a case, a formula reads that case's values, unless it names a case itself."""
        return name if self.names[name][0] else qualified(case, name)

    def work_out(self, name: str, lookup: Lookup) -> Value:
        """A formula's value, from what `lookup` gives for the names that it reads."""
        case, key = self.names[name]
        within = (lambda read: lookup(self._within(case, read))) if case else lookup
        return evaluate(self._compiled[key][0], within)

    def value(self, name: str) -> Value:
        case, key = self.names[name]
        if key in self.formulas:
            if name not in self._results:
                self._fill_results(name)
            return known(self._results[name])
        if key in self.quantities:
            return known(self.memos[case].get(key, partial(value_or_reason, self.quantities[key].compute)))
        return self.states[case][key]

    def _fill_results(self, wanted: str) -> None:
        """Works out the innermost formula first, so that a long chain needs no deep stack."""

        def missing(name: str) -> list[str]:
            unknown = [read for read in self.reads(name) if read not in self._results]
            return [read for read in unknown if self.names[read][1] in self.formulas]

        for name in in_order([wanted], missing):
            self._results[name] = value_or_reason(self.work_out, name, self.value)

    def _move(self, case: str, state: State) -> None:
        if state.given != self.states[case].given:
            self.states[case] = state
            self.memos[case].advance(state.givens())
            self._results = {}

    def change(self, entries: Iterable[tuple[str, str]], afresh: bool = False) -> list[Remark]:
        """`afresh` starts from the page's defaults, as opening a link does."""
        by_case: dict[str, list[tuple[str, str]]] = {case: [] for case in self.states}
        for name, text in entries:
            # A link from another page of the site may name a built-in as a page that hides it does.
            case, local = self.names.get(name, (MAIN, name.removeprefix(BUILT_IN)))
            by_case[case].append((local, text))
        remarks = []
        for case, own in by_case.items():
            old = self.states[case]
            if own or (afresh and old.given):
                state, said = (replace(old, given={}) if afresh else old).changed(own)
                self._move(case, state)
                remarks += [remark._replace(name=self.name_of(remark.name, case)) for remark in said]
        return remarks

    def cautions(self, names: Iterable[str]) -> list[Remark]:
        """Remarks on a value that was accepted, but leaves a quantity that matters without meaning."""
        for name in names:
            case, local = self.names[name]
            if checked := self.subject.checked_by(self.states[case], local):
                try:
                    self.value(self.name_of(checked, case))
                except NotApplicable as reason:
                    return [Remark(name, str(reason), refused=False)]
        return []

    def reset(self) -> None:
        for case, state in self.states.items():
            self._move(case, state.reset())

    def link(self) -> dict[str, str]:
        """What differs from the page's defaults, as exact text, in a fixed order."""
        return {
            self.name_of(name, case): exact(state.given[name])
            for case, state in self.states.items()
            if state.given
            for name in state.variables
            if name in state.given
        }
