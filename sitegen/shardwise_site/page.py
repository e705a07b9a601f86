"""A page as it is being rendered: the engine at its default state, and a list of what the page shows."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from markupsafe import Markup

from shardwise.errors import InputError
from shardwise.explorable.declaration import scope_of
from shardwise.explorable.explaining.typeset import FORMS
from shardwise.explorable.expression import Compiled, evaluate
from shardwise.explorable.own.drawing import DrawingSpec
from shardwise.explorable.plots.spec import PlotSpec
from shardwise.explorable.quantity import CodeError, NotApplicable
from shardwise.explorable.session import value_or_none
from shardwise.explorable.units import exact
from shardwise_site.hooks.claims.condition import Claim, Guard
from shardwise_site.markdown.content import PageSource
from shardwise_site.math.meanings import authors_meanings
from shardwise_site.reading import Reads, bar_of, reads_of
from shardwise_site.subject import ControlBar, SiteSubject

Item = TypeVar("Item")
Spec = PlotSpec | DrawingSpec


class Shown(NamedTuple):
    slot: int
    text: str
    value: str


class Heading(NamedTuple):
    id: str
    text: str


class PlacedPlot(NamedTuple):
    """A plot, or an author's SVG."""

    spec: Spec
    title: str
    controls: list[str]
    is_named: bool = True  # whether its embed's address outlives an edit


def _index_in(items: list[Item], item: Item) -> int:
    if item not in items:
        items.append(item)
    return items.index(item)


@dataclass(eq=False)
class Page:
    source: PageSource
    template: str = "page.html"
    script: str = "main.js"
    is_live: bool = True  # whether its script starts the engine
    sections: list[Markup] = field(default_factory=list)
    headings: list[Heading] = field(default_factory=list)
    ids: set[str] = field(default_factory=set)
    values: list[tuple[str, str]] = field(default_factory=list)
    figures: list[tuple[str, str]] = field(default_factory=list)
    plots: dict[str, PlacedPlot] = field(default_factory=dict)  # by the name that `figures` has for each
    offers_presets: bool = True  # in a frame, under the figure
    controls: list[str] = field(default_factory=list)
    # The values that an address with none stands for, if a hook has the page open on other than its defaults.
    opening: list[tuple[str, str]] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    guards: list[Guard] = field(default_factory=list)  # of the passage that is being rendered

    def __post_init__(self) -> None:
        self.scope = scope_of(self.source.engine, self.source.declared)
        # The folders of style sheets that it needs beside the common ones. A hook may add its own.
        self.styles = {*self.subject.styles}
        if self.source.app:
            self.styles.add(self.source.app.name)
        self.own_meanings = authors_meanings(self)
        # Of the symbols that its math marks.
        self.meanings = {
            name: text for name, text in {**self.subject.meanings, **self.own_meanings}.items() if text
        }
        self._slots: dict[tuple[str, str], int] = {}
        self._repeats = Counter[str]()

    @property
    def title(self) -> str:
        return self.source.about.get("title") or (self.headings[0].text if self.headings else "Notes")

    @property
    def subject(self) -> SiteSubject:
        return self.source.subject

    def check_code(self, compiled: Compiled) -> None:
        """An error in the author's code stops the build, if a reader would meet it as the page opens."""
        if not self.scope.subject.compile:
            return
        if self.subject.author:
            self.subject.author.module.forgive()
        if any(bool(value_or_none(self.scope, guard.condition)) == guard.negated for guard in self.guards):
            return
        try:
            evaluate(compiled, self.scope.value)
        except CodeError as error:
            cause, file, line = error.args
            if self.subject.author:
                self.subject.author.blame_an_import(cause)
            if "'float' object cannot be interpreted as an integer" in cause:
                cause += " (a variable arrives as an int only if its `step` is whole)"
            raise InputError(f"{cause}, at {self.source.folder / file}:{line}" if file else cause) from None
        except NotApplicable:
            pass

    def add_value(self, source: str, compiled: Compiled, unit: str) -> Shown:
        self.check_code(compiled)
        value = value_or_none(self.scope, compiled)
        if self._slots.setdefault((source, unit), len(self.values)) == len(self.values):
            self.values.append((source, unit))
        return Shown(self._slots[source, unit], self.scope.subject.show(value, unit), exact(value))

    def add_figure(self, name: str, case: str) -> int:
        return _index_in(self.figures, (name, case))

    def add_control(self, name: str) -> None:
        _index_in(self.controls, name)

    def unique_id(self, wanted: str) -> str:
        chosen = wanted
        while chosen in self.ids:
            self._repeats[wanted] += 1
            chosen = f"{wanted}-{self._repeats[wanted] + 1}"
        self.ids.add(chosen)
        return chosen

    @cached_property
    def reads(self) -> Reads:
        """The page must have been rendered first."""
        return reads_of(self)

    @property
    def bar(self) -> ControlBar:
        return bar_of(self)

    def _is_slow(self, source: str, unit: str) -> bool:
        parts = source.split(";") if unit in FORMS else [source]
        names = (name for part in parts for name in self.scope.names_read(part.strip()))
        return any(self.scope.names[name][1] in self.subject.slow for name in names)

    @cached_property
    def slow_slots(self) -> list[int]:
        """The page must have been rendered first."""
        return [slot for slot, value in enumerate(self.values) if self.subject.slow and self._is_slow(*value)]

    def manifest(self) -> dict[str, Any]:
        """What the page's script needs. `engine` goes to the worker as it is."""
        variables = {
            self.scope.name_of(self.scope.names[name][1]): self.scope.variable(name) for name in self.controls
        }
        built_in = (*self.scope.subject.variables, *self.scope.subject.hook_variables)
        return {
            "engine": {
                "subject": self.scope.subject.name,
                "declared": self.source.declared,
                "values": self.values,
                "figures": self.figures,
                "plots": {name: plot.spec.to_json() for name, plot in self.plots.items()},
                "controls": self.controls,
                **({"module": self.subject.author.path} if self.subject.author else {}),
            },
            "stops": {
                name: [[float(exact(stop)), variable.show(stop)] for stop in variable.stops]
                for name, variable in variables.items()
                if variable.stops
            },
            # What a hook draws in the worker sets variables by their built-in names.
            "renamed": {key: name for key in built_in if (name := self.scope.name_of(key)) != key},
            "slowSlots": self.slow_slots,
            "symbols": self.meanings,
        }
