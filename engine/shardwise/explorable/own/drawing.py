"""A figure whose SVG is the value of an author's expression."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from shardwise.errors import InputError, quoted
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.expression import evaluate
from shardwise.explorable.figure import WIDTHS, Drawn, to_svg
from shardwise.explorable.own.svg import fitted_svg, inert
from shardwise.explorable.plots.binding import inputs_of
from shardwise.explorable.quantity import CodeError, NotApplicable, Value
from shardwise.explorable.scope import Scope, known, value_or_reason
from shardwise.explorable.variable import Variable


class DrawingSpec(NamedTuple):
    expression: str
    name: str  # unique in its page
    title: str

    @property
    def sources(self) -> list[str]:
        return [self.expression]

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


class Drawing:
    def __init__(self, scope: Scope, spec: DrawingSpec) -> None:
        self._scope, self._spec = scope, spec
        self._compiled = scope.compile(spec.expression)[0]
        inputs = inputs_of(scope, spec.sources)
        self._variables = [name for name in inputs if isinstance(scope.definition(name), Variable)]
        self._formulas = [name for name in inputs if scope.names[name][1] in scope.formulas]
        self._drawn: dict[str, tuple[Hashable, str]] = {}

    def _state(self) -> Hashable:
        return tuple(map(self._scope.value, self._variables))

    def _text(self) -> Value:
        """The formulas are worked out anew, since they too must see a reader's text only as inert."""
        found: dict[str, Value | NotApplicable] = {}
        for name in self._variables:
            value = self._scope.value(name)
            is_typed = isinstance(value, str) and value not in self._scope.variable(name).choices
            found[name] = inert(str(value)) if is_typed else value

        def lookup(name: str) -> Value:
            return known(found[name]) if name in found else self._scope.value(name)

        for name in self._formulas:
            found[name] = value_or_reason(self._scope.work_out, name, lookup)
        return evaluate(self._compiled, lookup)

    def picture(self, layout: str) -> str:
        """Raises `NotApplicable`."""
        text, source = self._text(), quoted(self._spec.expression)
        if not isinstance(text, str):
            raise CodeError(f"{source} is a number, and a figure needs SVG text", "", 0)
        try:
            return fitted_svg(text, WIDTHS[layout], f"{self._spec.name}-{layout}-", self._spec.title)
        except InputError as error:
            raise CodeError(f"the SVG of {source} cannot be shown, as {error}", "", 0) from None

    def drawn(self, layout: str) -> str | None:
        """The drawing, if it is already made for the present state."""
        state, svg = self._drawn.get(layout, (None, None))
        return svg if state == self._state() else None

    def svg(self, layout: str) -> str:
        if svg := self.drawn(layout):
            return svg
        result = value_or_reason(self.picture, layout)

        def reason(_: Canvas) -> Drawn:
            raise NotApplicable(f"n/a: {result}")

        svg = result if isinstance(result, str) else to_svg(reason, layout)
        self._drawn[layout] = self._state(), svg
        return svg
