"""Joins a plot to a page's state: it works out the expressions at any value of the plotted variable."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, Protocol

from shardwise.explorable.expression import evaluate
from shardwise.explorable.figure import to_svg
from shardwise.explorable.formula import in_order
from shardwise.explorable.givens import Givens, mixed_into
from shardwise.explorable.plots.draw import draw_plot
from shardwise.explorable.plots.sampling import Values
from shardwise.explorable.plots.spec import PlotSpec, Span
from shardwise.explorable.plots.traced import Traced
from shardwise.explorable.quantity import NotApplicable, Value
from shardwise.explorable.scope import Scope, known, value_or_reason
from shardwise.explorable.state import State
from shardwise.explorable.units import SHOWN_IN

_IMPOSSIBLE = NotApplicable("No value on this axis is possible in the present state.")


def inputs_of(scope: Scope, sources: Iterable[str]) -> list[str]:
    """Every name that the expressions rest on, each formula after what it reads."""
    return in_order([name for source in sources for name in scope.names_read(source)], scope.reads)


class _Lazy(Givens):
    """Givens that lack some fields, and make the whole only if one of those is read."""

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        return getattr(own["_whole"](own["_x"]), name)


def _givens_along(state: State, key: str, span: Span) -> Callable[[float], Givens]:
    """The givens at each value of a variable. Making them afresh is slow, and most fields do not move."""
    whole = lru_cache(maxsize=1)(lambda x: (state.supposing(key, x) or state).givens())
    if not (state.supposing(key, span.low) and state.supposing(key, span.high)):
        return whole
    low, high = vars(whole(span.low)), vars(whole(span.high))
    following = [name for name in low if (low[name], high[name]) == (span.low, span.high)]
    fixed = object.__new__(mixed_into(_Lazy, type(whole(span.high)))).but(
        _whole=whole, **{name: low[name] for name in low if low[name] == high[name]}
    )
    return lambda x: fixed.but(_x=x, **dict.fromkeys(following, x))


class Plot:
    def __init__(self, scope: Scope, spec: PlotSpec) -> None:
        self._scope, self._spec = scope, spec
        self._case, self._key = scope.names[spec.variable]
        self._compiled = [scope.compile(curve.source)[0] for curve in spec.curves]
        inputs = [
            (name, *scope.names[name]) for name in inputs_of(scope, [one.source for one in spec.curves])
        ]
        self._formulas = [name for name, _, key in inputs if key in scope.formulas]
        self._variables = [
            name
            for name, case, key in inputs
            if key in scope.states[case].variables and name != spec.variable
        ]
        subject = scope.subject
        self._is_constrained = self._key in subject.constrained
        cases = {case for _, case, key in inputs if key in subject.quantities}
        self._moves_quantities = self._key in subject.variables and self._case in cases
        self._is_watched = self._moves_quantities and self._key in subject.lone_numbers
        if self._is_watched:
            cases.remove(self._case)
        elif self._is_constrained:
            cases.add(self._case)
        self._whole_cases = cases  # those in which any built-in may matter
        self._traced: tuple[Hashable, Traced] | None = None
        self._drawn: dict[str, tuple[Hashable, str]] = {}

    def _givens_at(self) -> Callable[[float], Givens]:
        """A watched one stays the same function until a field that the curves have read changes."""
        if not self._is_watched:
            return _givens_along(self._scope.states[self._case], self._key, self._spec.x)
        return self._scope.memos[self._case].get(self, lambda givens: lambda x: givens.but(**{self._key: x}))

    def _dependencies(self) -> Hashable:
        """All that the curves depend on."""
        built_ins = [
            (case, key, value)
            for case in self._whole_cases
            for key, value in self._scope.states[case].given.items()
            if key in self._scope.subject.variables and (case, key) != (self._case, self._key)
        ]
        watched = self._is_watched and self._givens_at()
        return tuple(map(self._scope.value, self._variables)), frozenset(built_ins), watched

    def _results(self) -> Callable[[float], list[Value | NotApplicable]]:
        scope, state = self._scope, self._scope.states[self._case]
        givens_at = self._givens_at() if self._moves_quantities else None
        unmoved = cache(lambda name: value_or_reason(scope.value, name))

        def results_at(x: float) -> list[Value | NotApplicable]:
            if self._is_constrained and not state.supposing(self._key, x):
                return [_IMPOSSIBLE] * len(self._compiled)
            givens = givens_at and givens_at(x)
            found: dict[str, Value | NotApplicable] = {self._spec.variable: x}

            def lookup(name: str) -> Value:
                if name not in found:
                    case, key = scope.names[name]
                    if givens and case == self._case and key in scope.quantities:
                        found[name] = value_or_reason(scope.quantities[key].compute, givens)
                    else:
                        found[name] = unmoved(name)
                return known(found[name])

            for name in self._formulas:
                found[name] = value_or_reason(scope.work_out, name, lookup)
            return [value_or_reason(evaluate, compiled, lookup) for compiled in self._compiled]

        return results_at

    def sampler(self) -> Callable[[float], Values]:
        """Holds until anything but the plotted variable changes."""
        results_at = self._results()
        return lambda x: [
            None if isinstance(one, NotApplicable | str) else float(one) for one in results_at(x)
        ]

    def _reason(self) -> str:
        return str(self._results()(self._spec.x.high)[0])

    def drawn(self, layout: str) -> str | None:
        """The drawing, if it is already made for the present state."""
        state, svg = self._drawn.get(layout, (None, None))
        return svg if state == (self._dependencies(), self._scope.value(self._spec.variable)) else None

    def svg(self, layout: str) -> str:
        if svg := self.drawn(layout):
            return svg
        dependencies, present = self._dependencies(), float(self._scope.value(self._spec.variable))
        if not self._traced or self._traced[0] != dependencies:
            self._traced = dependencies, Traced(self._spec, SHOWN_IN, self.sampler())
        traced = self._traced[1]
        svg = to_svg(lambda canvas: draw_plot(traced, canvas, present, self._reason), layout)
        self._drawn[layout] = (dependencies, present), svg
        return svg


class OwnFigure(Protocol):
    def drawn(self, layout: str) -> str | None: ...
    def svg(self, layout: str) -> str: ...


def own_figure(scope: Scope, spec: Mapping[str, Any]) -> OwnFigure:
    """A plot, or an author's SVG, from its description in the page."""
    if "expression" not in spec:
        return Plot(scope, PlotSpec.from_json(spec))
    from shardwise.explorable.own.drawing import Drawing, DrawingSpec  # Only some pages have this.

    return Drawing(scope, DrawingSpec(**spec))
