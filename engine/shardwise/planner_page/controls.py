"""What follows when a variable of the planner is set: no choice outlives the job that it was made for."""

from collections.abc import Mapping
from typing import Any

from shardwise.errors import InputError
from shardwise.explorable.scope import MAIN
from shardwise.explorable.session import Session
from shardwise.explorable.state import Remark, State
from shardwise.planner_page.question import checks, question_of
from shardwise.planner_page.variables import JOB_VARIABLES, OFFER_VARIABLES, PIN_VARIABLES

_CHOICES = (*PIN_VARIABLES.values(), "pins", "pick")
_WHOLE_JOB = {"model", "hardware", "chips"}


def _same_job(before: State, after: State) -> bool:
    try:
        return question_of(before).job == question_of(after).job
    except InputError:
        return False


def _ended(action: Mapping[str, Any], before: State, after: State) -> set[str]:
    """The variables that go back to their defaults after this action."""
    if "reset" in action:
        return set(_CHOICES)
    named = {name for name, _ in action["set"]}
    ended = {*JOB_VARIABLES, *_CHOICES} if named >= _WHOLE_JOB else set()
    for chip, price in OFFER_VARIABLES:
        if before.given.get(chip) != after.given.get(chip) and before[chip] != "none":
            ended.add(price)
    if checks(before) != checks(after) or ("pick" in after.given and not _same_job(before, after)):
        ended.add("pick")
    return ended - named


class PlannerSession(Session):
    def _is_reset(self, name: str) -> bool:
        if name == "pick":
            return not checks(self.scope.states[MAIN])
        return name in _CHOICES or super()._is_reset(name)

    def _apply(self, action: Mapping[str, Any]) -> list[Remark]:
        before = self.scope.states[MAIN]
        remarks = super()._apply(action)
        if "load" not in action:
            after = self.scope.states[MAIN]
            ended = _ended(action, before, after)
            self.scope.change((name, "") for name in ended if name in after.given)
            if "pick" in ended and checks(self.scope.states[MAIN]):
                self.scope.change([("pick", "yours")])
        return remarks
