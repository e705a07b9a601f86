"""What a page is about. Everything that the page's machinery knows of its subject is in this one record."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from shardwise.explorable import units
from shardwise.explorable.figure import Figure
from shardwise.explorable.givens import Givens
from shardwise.explorable.quantity import Quantity, Value
from shardwise.explorable.variable import Variable

if TYPE_CHECKING:
    from shardwise.explorable.expression import Compiled
    from shardwise.explorable.scope import Scope
    from shardwise.explorable.session import Session
    from shardwise.explorable.state import State
    from shardwise.explorable.text import Text

# It sees each number with its variable's name, which is how a formula is traced.
Wrap = Callable[[str, float], float]


class Preset(NamedTuple):
    """A menu whose choice supplies the values of other variables, until the reader changes them."""

    supplies: tuple[str, ...]
    value: Callable[[str, str], float]  # takes the choice and the name of a supplied variable
    title: Callable[[str], str]
    # Reads a choice that is written out in full, or gives None for text that should be a key of the menu.
    read_custom: Callable[[str], str | None] = lambda text: None


class Conflict(NamedTuple):
    """Values that are each in range, but impossible together."""

    names: tuple[str, ...]  # the first is the one to blame, if it was just set
    text: str
    highest: float  # the most that the first may be


class Wording(NamedTuple):
    """Shows a condition in a subject's own words. A page asks for it in place of a unit."""

    words: Mapping[Value | None, str]  # for True, False and no value
    explained_by: Callable[[str], tuple[str, str]]  # gives the expression and the unit of its tooltip


class Notation(NamedTuple):
    """How formulas are written out."""

    symbols: Mapping[str, str] = {}  # of the variables whose symbol is not their name
    unit_by_letter: Mapping[str, str] = {}  # of a named step, such as t_math
    familiar: Collection[str] = ()  # the steps that an equation need not define again

    def symbol(self, name: str) -> str:
        return self.symbols.get(name, name)


def _each_variable(state: "State", wrap: Wrap) -> Givens:
    values = {name: state[name] for name in state.subject.variables}
    numbers = {name: wrap(name, value) for name, value in values.items() if not isinstance(value, str)}
    return Givens().but(**values | numbers)


@dataclass(frozen=True, eq=False)
class Subject:
    """With only a name, it is the subject of a page that has nothing but its author's declarations."""

    name: str  # as "module:attribute", by which the page's worker imports it
    variables: Mapping[str, Variable] = field(default_factory=dict)
    quantities: Mapping[str, Quantity] = field(default_factory=dict)
    functions: Mapping[str, Callable[..., float]] = field(default_factory=dict)  # for expressions to call
    figures: Mapping[str, Figure] = field(default_factory=dict)
    presets: Mapping[str, Preset] = field(default_factory=dict)
    wordings: Mapping[str, Wording] = field(default_factory=dict)
    notation: Notation = field(default_factory=Notation)

    # For an author's module. The first takes the place of `Scope.compile`, and the second gives a tooltip.
    compile: "Callable[[Scope, str, bool], tuple[Compiled, Text | None]] | None" = None
    meaning_of: Callable[["Scope", str], str] = lambda scope, source: ""

    # Makes what the quantities and the figures read.
    givens_of: Callable[["State", Wrap], Givens] = _each_variable
    # The variables that are each one field of the givens and have no part in another, which a plot exploits.
    lone_numbers: Collection[str] = ()

    conflict_in: Callable[["State"], Conflict | None] = lambda state: None
    constrained: Collection[str] = ()  # the numbers that a conflict can name
    # For a variable that was just set, the quantity whose loss of meaning the reader should be told of.
    checked_by: Callable[["State", str], str | None] = lambda state, name: None

    # A module of the code that a page fetches only when a value or a figure imports it.
    late_module: str = ""

    # A hook may run its page on a copy of the subject that has these two as well.
    hook_variables: Mapping[str, Variable] = field(default_factory=dict)
    session: "Callable[[Subject, Mapping[str, Any]], Session] | None" = None

    @cached_property
    def supplied_by(self) -> dict[str, tuple[str, ...]]:
        return {menu: preset.supplies for menu, preset in self.presets.items()}

    @cached_property
    def preset_of(self) -> dict[str, str]:
        """The menu that supplies each variable, where one does."""
        return {name: menu for menu, names in self.supplied_by.items() for name in names}

    def is_tied_to_preset(self, name: str) -> bool:
        return name in self.presets or name in self.preset_of

    def show(self, value: Value | None, unit: str) -> str:
        return self.wordings[unit].words[value] if unit in self.wordings else units.show(value, unit)


def subject_named(name: str) -> Subject:
    module, _, attribute = name.partition(":")
    subject: Subject = getattr(import_module(module), attribute)
    return subject
