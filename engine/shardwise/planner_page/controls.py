"""The planner's side of its page. When a variable is set, no choice outlives the job that it was made for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from shardwise.errors import InputError
from shardwise.explorable.scope import MAIN
from shardwise.explorable.session import Session
from shardwise.explorable.state import Remark, State
from shardwise.planner_page.question import checks_a_run, question_of
from shardwise.planner_page.variables import JOB_VARIABLES, OFFER_VARIABLES, PIN_VARIABLES

if TYPE_CHECKING:
    from shardwise.planner_page.dropped_files.importing import Importing
    from shardwise.planner_page.session import Planning

_CHOICES = (*PIN_VARIABLES.values(), "pins", "pick")
_WHOLE_JOB = {"model", "hardware", "chips"}


def _same_job(before: State, after: State) -> bool:
    try:
        return question_of(before).job == question_of(after).job
    except InputError:
        return False


def _ended(named: set[str], before: State, after: State) -> set[str]:
    """The variables that go back to their defaults once those that are `named` have been set."""
    ended = {*JOB_VARIABLES, *_CHOICES} if named >= _WHOLE_JOB else set()
    for chip, price in OFFER_VARIABLES:
        if before.given.get(chip) != after.given.get(chip) and before[chip] != "none":
            ended.add(price)
    if checks_a_run(before) != checks_a_run(after) or (
        "pick" in after.given and not _same_job(before, after)
    ):
        ended.add("pick")
    return ended - named


class PlannerSession(Session):
    """It also answers "plan" and "import". Their modules load on first use, so the controls answer sooner."""

    def _forget_the_page(self) -> None:
        super()._forget_the_page()
        self._planning: Planning | None = None
        self._importing: Importing | None = None

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        state = self.scope.states[MAIN]
        if request["op"] == "plan":
            from shardwise.planner_page.session import Planning

            self._planning = self._planning or Planning(state, showing_defaults=request["fresh"])
            return self._planning.advance(state)
        if request["op"] == "import":
            from shardwise.planner_page.dropped_files.importing import Importing

            self._importing = self._importing or Importing()
            return self._importing.handle(request, state)
        return super().answer(request)

    def _is_reset(self, name: str) -> bool:
        key = self.scope.key_of(name)
        if key == "pick":
            return not checks_a_run(self.scope.states[MAIN])
        return key in _CHOICES or super()._is_reset(name)

    def _apply(self, action: Mapping[str, Any]) -> list[Remark]:
        scope, before = self.scope, self.scope.states[MAIN]
        remarks = super()._apply(action)
        if "load" in action:
            return remarks
        after = scope.states[MAIN]
        if "reset" in action:
            ended = set(_CHOICES)
        else:
            ended = _ended({scope.key_of(name) for name, _ in action["set"]}, before, after)
        scope.change((scope.name_of(key), "") for key in ended if key in after.given)
        if "pick" in ended and checks_a_run(scope.states[MAIN]):
            scope.change([(scope.name_of("pick"), "yours")])
        return remarks
