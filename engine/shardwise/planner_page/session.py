"""Keeps the planner page's parts current, in slices so short that a control never waits long."""

from collections.abc import Callable, Collection
from time import monotonic
from typing import Any

from shardwise.errors import InputError
from shardwise.explorable.state import State
from shardwise.planner.steps import Steps, collector_paused
from shardwise.planner_page.calibration import calibrated
from shardwise.planner_page.panels.verdict import refusal
from shardwise.planner_page.parts import PARTS
from shardwise.planner_page.question import Question, question_of
from shardwise.planner_page.searches import is_unexplained
from shardwise.reports.render.tags import Html, tag

SLICE_S = 0.012
# The answer gives the cause of a refusal. Of the other parts, these would look broken if they were blank.
_NEVER_BLANK = ("layouts", "export", "deadline")
_ON_THE_RUN_ITSELF = ("job", "answer", "detail", "calibration")
_WITHHELD = "This would rest on an estimate that your run contradicts."


def _inputs(name: str, question: Question | str) -> object:
    return (
        question if isinstance(question, str) else [getattr(question, field) for field in PARTS[name].reads]
    )


def _question_or_refusal(state: State) -> Question | str:
    try:
        return question_of(state)
    except InputError as error:
        return str(error)


def _rendered(name: str, question: Question) -> Steps[Html]:
    """After a failure that the estimate cannot explain, nothing is offered that rests on its memory."""
    has_failed = question.measured is not None and question.measured.out_of_memory
    if has_failed and name not in _ON_THE_RUN_ITSELF and (yield from is_unexplained(question)):
        return tag("p.empty", _WITHHELD) if name in _NEVER_BLANK else Html()
    return (yield from PARTS[name].render(question))


def render(name: str, question: Question | str) -> Steps[Html]:
    """A job that is refused says why in the answer's place."""
    try:
        if not isinstance(question, str):
            return (yield from _rendered(name, (yield from calibrated(question))))
    except InputError as error:
        question = str(error)
    if name == "answer":
        return refusal(question)
    return tag("p.empty", f"There is no plan: {question}.") if name in _NEVER_BLANK else Html()


class Planning:
    """`shown` is the state that the page shows, if that is known. `names` are the parts that it has."""

    def __init__(
        self, shown: State | None, names: Collection[str] = PARTS, clock: Callable[[], float] = monotonic
    ) -> None:
        self._state, self._clock = shown, clock
        self._question = _question_or_refusal(shown) if shown else ""
        self._shown = {name: shown and _inputs(name, self._question) for name in PARTS if name in names}
        self._waiting: list[str] = []
        self._running: tuple[str, object, Steps[Html]] | None = None

    def _steps(self, name: str) -> Steps[Html]:
        """The work under way, unless its part or its inputs have changed; then that work is dropped."""
        inputs = _inputs(name, self._question)
        if self._running is None or self._running[:2] != (name, inputs):
            self._running = name, inputs, render(name, self._question)
        return self._running[2]

    def advance(self, state: State) -> dict[str, Any]:
        """Works for one slice. Gives the `parts` that were finished in it, and those still `waiting`."""
        until = self._clock() + SLICE_S
        if self._state is None or state.given != self._state.given:
            self._state, self._question = state, _question_or_refusal(state)
            self._waiting = [
                name for name, inputs in self._shown.items() if inputs != _inputs(name, self._question)
            ]
        parts = {}
        while self._waiting and self._clock() < until:
            name = self._waiting[0]
            steps = self._steps(name)
            try:
                with collector_paused():
                    while self._clock() < until:
                        next(steps)
            except StopIteration as end:
                parts[name], self._shown[name] = end.value, _inputs(name, self._question)
                self._running = None
                del self._waiting[0]
        doing = PARTS[self._waiting[0]].doing if self._waiting else ""
        return {"parts": parts, "waiting": self._waiting[:], "doing": doing}
