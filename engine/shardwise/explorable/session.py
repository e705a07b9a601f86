"""The engine's side of one page: it takes the reader's actions and answers with only what changed."""

from collections.abc import Mapping
from copy import copy
from functools import partial
from typing import Any

from shardwise.explorable.declaration import scope_of
from shardwise.explorable.explaining.explain import explain
from shardwise.explorable.explaining.tracing import Tracer
from shardwise.explorable.explaining.typeset import FORMS, typesetter
from shardwise.explorable.expression import Compiled, evaluate
from shardwise.explorable.late_code import Waiting
from shardwise.explorable.plots.binding import inputs_of, own_figure
from shardwise.explorable.quantity import NotApplicable, Value
from shardwise.explorable.readers import Readers
from shardwise.explorable.scope import Scope, value_or_reason
from shardwise.explorable.state import Remark
from shardwise.explorable.subject import Subject
from shardwise.explorable.units import exact

_UNSENT = object()


def value_or_none(scope: Scope, compiled: Compiled) -> Value | None:
    try:
        return evaluate(compiled, scope.value)
    except NotApplicable:
        return None


def control_view(scope: Scope, name: str) -> dict[str, Any]:
    """What a control shows. `base` is the value that a blank restores."""
    case, local = scope.names[name]
    state, variable = scope.states[case], scope.variable(name)
    value, base = state[local], state.baseline(local)
    if local in scope.subject.presets:
        listed = value in variable.choices and not state.is_custom(local)
        return {"value": value if listed else "custom", "text": state.preset_name(local)}
    view = {"value": exact(value), "text": variable.show(value)}
    if variable.choices:
        return view if value in variable.choices else view | {"value": "custom"}
    return view | {"changed": value != base, "base": [base, variable.show(base)]}


def draw(scope: Scope, name: str, case: str, layout: str) -> str:
    return scope.memos[case].get((name, layout), partial(scope.subject.figures[name].svg, layout=layout))


class Session:
    """`page` has `declared`, `values` as [expression, unit], `figures` as [name, case], and `controls`.

    `plots` describes the figures that are the author's own, by name.
    """

    def __init__(self, subject: Subject, page: Mapping[str, Any]) -> None:
        self.scope = scope_of(subject, page["declared"])
        self._page = page
        tracer = Tracer(self.scope)
        self._compiled = [
            typesetter(self.scope, tracer, source, unit) if unit in FORMS else self.scope.compile(source)[0]
            for source, unit in page["values"]
        ]
        self._plots = {name: own_figure(self.scope, spec) for name, spec in page.get("plots", {}).items()}
        self._readers = Readers(self.scope)
        # The slots that are typeset, each with the names that it reads once those are needed.
        self._typeset: dict[int, list[str]] = {
            index: [] for index, (_, unit) in enumerate(page["values"]) if unit in FORMS
        }
        self._forget_the_page()

    def is_for(self, page: Mapping[str, Any]) -> bool:
        return page == self._page

    def start_over(self) -> None:
        """Serves a new copy of the same page, at its defaults. What was compiled and worked out is kept."""
        self.scope.change([], afresh=True)
        self._forget_the_page()

    def _forget_the_page(self) -> None:
        self._sent_values: list[object] = [_UNSENT] * len(self._compiled)
        self._sent_controls: dict[str, dict[str, Any]] = {}
        self._sent_figures: dict[tuple[int, str], str] = {}
        self._link: dict[str, str] = {}
        self._fields = self._present_fields()
        self._stale_values = set(range(len(self._compiled)))
        late_module = self.scope.subject.late_module
        self._waiting_values, self._waiting_figures = Waiting(late_module), Waiting(late_module)

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """A subject's own session may answer requests whose `op` is not "update"."""
        return self.rehearse(request) if request.get("rehearse") else self.update(request)

    def rehearse(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """The reply that `update` would give, which leaves the session as it was."""
        parts = (self, self.scope, self._waiting_values, self._waiting_figures, *self.scope.memos.values())
        before = [vars(part).copy() for part in parts]
        # An update edits these in place. Everything else that depends on the state, it replaces.
        self.scope.states = dict(self.scope.states)
        for name in ("_sent_values", "_sent_controls", "_sent_figures", "_stale_values"):
            setattr(self, name, copy(getattr(self, name)))
        try:
            return self.update(request)
        finally:
            for part, attributes in zip(parts, before, strict=True):
                vars(part).update(attributes)

    def update(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Applies `actions`, then draws the `figures` asked for in `layout`, and the value to `explain`.

        `values` lists the only ones to bring up to date; the others wait for a request without it.
        """
        remarks = [
            {**remark._asdict(), "fromLink": "load" in action}
            for action in request.get("actions", ())
            for remark in self._apply(action)
        ]
        link = self.scope.link()
        moved, self._link = {name for name, _ in link.items() ^ self._link.items()}, link
        self._mark_stale(moved)
        self._stale_values |= self._waiting_values.take_ready()
        self._waiting_figures.take_ready()
        layout = request.get("layout", "wide")
        reply = {
            "link": link,
            "canReset": any(map(self._is_reset, link)),
            "remarks": remarks,
            "controls": self._controls(moved),
            "values": self._values(request.get("values")),
            "valuesWait": bool(self._stale_values),
            "figures": self._figures(request.get("figures", ()), layout),
            "staleFigures": self._stale_figures(layout),
            "waiting": {"values": self._waiting_values.slots, "figures": self._waiting_figures.slots},
        }
        if request.get("explain") is not None:
            with Waiting(self.scope.subject.late_module).attempt(request["explain"]):
                reply["explanation"] = explain(self.scope, *self._page["values"][request["explain"]])
        return reply

    def _mark_stale(self, moved: set[str]) -> None:
        before, self._fields = self._fields, self._present_fields()
        self._stale_values |= self._readers.reached_by(moved, before)
        # A choice, or two numbers, can change how a field is made and leave its value as it was.
        if len(moved) > 1 or any(self.scope.variable(name).choices for name in moved):
            self._stale_values.update(self._typeset)

    def _present_fields(self) -> dict[str, dict[str, object]]:
        return {case: memo.fields for case, memo in self.scope.memos.items()}

    def _is_reset(self, name: str) -> bool:
        """Whether Reset restores this variable."""
        return not self.scope.variable(name).choices

    def _apply(self, action: Mapping[str, Any]) -> list[Remark]:
        if "reset" in action:
            self.scope.reset()
            return []
        if "load" in action:
            return self.scope.change(action["load"], afresh=True)
        return self.scope.change(action["set"]) or self.scope.cautions(name for name, _ in action["set"])

    def _family_of(self, name: str) -> tuple[str, str]:
        """A menu and the values that it supplies change each other's controls. Any other stands alone."""
        case, key = self.scope.names[name]
        return case, self.scope.subject.preset_of.get(key, key)

    def _controls(self, moved: set[str]) -> dict[str, dict[str, Any]]:
        names = self._page["controls"]
        if self._sent_controls:
            families = set(map(self._family_of, moved))
            names = [name for name in names if self._family_of(name) in families] if moved else []
        views = {name: control_view(self.scope, name) for name in names}
        changed = {name: view for name, view in views.items() if view != self._sent_controls.get(name)}
        self._sent_controls |= changed
        return changed

    def _work_out(self, index: int) -> Value | None:
        names: list[str] = []

        def look_up(name: str) -> Value:
            names.append(name)
            return self.scope.value(name)

        if index in self._typeset:
            # Tracing passes the memo by, and only the memo knows which fields a quantity reads.
            sources = self._page["values"][index][0].split(";")
            self._typeset[index] = self._typeset[index] or inputs_of(self.scope, sources)
            for name in self._typeset[index]:
                value_or_reason(look_up, name)
        try:
            return evaluate(self._compiled[index], look_up)
        except NotApplicable:
            return None
        finally:
            self._readers.note(index, names)

    def _values(self, wanted: list[int] | None) -> dict[int, tuple[str, str]]:
        due = self._stale_values if wanted is None else self._stale_values.intersection(wanted)
        self._stale_values = self._stale_values - due
        changed = {}
        for index in due:
            with self._waiting_values.attempt(index):
                value = self._work_out(index)
                if value != self._sent_values[index]:
                    self._sent_values[index] = value
                    unit = self._page["values"][index][1]
                    changed[index] = (
                        self.scope.subject.show(value, unit),
                        "" if unit in FORMS else exact(value),
                    )
        return changed

    def _figures(self, wanted: list[int], layout: str) -> dict[int, str]:
        changed = {}
        for index in wanted:
            name, case = self._page["figures"][index]
            with self._waiting_figures.attempt(index):
                svg = (
                    self._plots[name].svg(layout)
                    if name in self._plots
                    else draw(self.scope, name, case, layout)
                )
                if svg != self._sent_figures.get((index, layout)):
                    changed[index] = self._sent_figures[index, layout] = svg
        return changed

    def _drawn(self, name: str, case: str, layout: str) -> str | None:
        """A figure in the present state, if that takes no work."""
        if name in self._plots:
            return self._plots[name].drawn(layout)
        return draw(self.scope, name, case, layout) if (name, layout) in self.scope.memos[case] else None

    def _stale_figures(self, layout: str) -> list[int]:
        return [
            index
            for index, (name, case) in enumerate(self._page["figures"])
            if index not in self._waiting_figures.slots
            and self._drawn(name, case, layout) != self._sent_figures.get((index, layout), _UNSENT)
        ]
