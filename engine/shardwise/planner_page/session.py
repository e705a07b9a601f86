"""Keeps the planner page's parts current, in slices so short that a control never waits long."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import Any

from shardwise.errors import InputError
from shardwise.explorable.state import State
from shardwise.planner.steps import Steps, collector_paused
from shardwise.planner_page.calibration import calibrated
from shardwise.planner_page.parts import PARTS
from shardwise.planner_page.question import Question, question_of
from shardwise.reports.render.tags import Html, tag

SLICE_S = 0.012


def _inputs(name: str, question: Question | str) -> object:
    return (
        question if isinstance(question, str) else [getattr(question, field) for field in PARTS[name].reads]
    )


def _question_or_refusal(state: State) -> Question | str:
    try:
        return question_of(state)
    except InputError as error:
        return str(error)


def render(name: str, question: Question | str) -> Steps[Html]:
    """A job that is refused says why in the answer's place."""
    try:
        if not isinstance(question, str):
            return (yield from PARTS[name].render((yield from calibrated(question))))
    except InputError as error:
        question = str(error)
    return (
        Html()
        if name in ("job", "advice", "review", "calibration")
        else tag("p.empty", f"There is no plan: {question}.")
    )


class Planning:
    """`showing_defaults` is false for an engine that takes over from one that failed."""

    def __init__(self, state: State, showing_defaults: bool, clock: Callable[[], float] = monotonic) -> None:
        self._state, self._clock = replace(state, given={}), clock
        self._question = _question_or_refusal(self._state)
        self._shown = {name: showing_defaults and _inputs(name, self._question) for name in PARTS}
        self._waiting = [] if showing_defaults else list(PARTS)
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
        if state.given != self._state.given:
            self._state, self._question = state, _question_or_refusal(state)
            self._waiting = [name for name in PARTS if self._shown[name] != _inputs(name, self._question)]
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
