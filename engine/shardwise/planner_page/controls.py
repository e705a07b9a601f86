"""The planner's side of its page. When a variable is set, no choice outlives the job that it was made for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from shardwise.errors import InputError
from shardwise.explorable.scope import MAIN
from shardwise.explorable.session import Session
from shardwise.explorable.state import Remark, State
from shardwise.planner_page.links import abroad, run_digest, whole_link
from shardwise.planner_page.question import checks_a_run, question_of
from shardwise.planner_page.variables import (
    JOB_VARIABLES,
    MEASURED_VARIABLES,
    OFFER_VARIABLES,
    PIN_VARIABLES,
)
from shardwise.planner_page.ways import restate

if TYPE_CHECKING:
    from shardwise.planner_page.dropped_files.importing import Importing
    from shardwise.planner_page.session import Planning

_CHOICES = (*PIN_VARIABLES.values(), "pins", "pick")
_WHOLE_JOB = {"model", "hardware", "chips"}
_OTHER_RUN = "What you measured was of the run before this change, so it is cleared. Back restores it."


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
    if "B" in named:
        ended.add("global_batch")
    if "tokens" in named:
        ended.add("samples")
    if checks_a_run(before) != checks_a_run(after) or (
        "pick" in after.given and not _same_job(before, after)
    ):
        ended.add("pick")
    return ended - named


def _outdated_abroad(state: State) -> list[str]:
    """A link from another page says what its measurement and its price were for. Those words go too."""
    ended = ["measured_for", "price_for"]
    if state["measured_for"] not in ("none", run_digest(state)):
        ended += MEASURED_VARIABLES.values()
    if state["price_for"] not in ("none", state["hardware"]):
        ended.append("price_per_chip_hour")
    return ended


class PlannerSession(Session):
    """It also answers "plan" and "import". Their modules load on first use, so the controls answer sooner.

    A page that has ways in sends the job that it opens with as `opening`. That stands for a link with no
    values. Any other link is read against the defaults, which never change.
    """

    def _forget_the_page(self) -> None:
        super()._forget_the_page()
        self._planning: Planning | None = None
        self._importing: Importing | None = None
        self._opening: list[tuple[str, str]] = []
        self._is_at_opening = False
        self._built = self.scope.states[MAIN]  # the state that the page's HTML shows

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        state = self.scope.states[MAIN]
        if request["op"] == "plan":
            from shardwise.planner_page.session import Planning

            shown = self._built if request["fresh"] else None
            self._planning = self._planning or Planning(shown, request["parts"])
            return self._planning.advance(state)
        if request["op"] == "import":
            from shardwise.planner_page.dropped_files.importing import Importing

            self._importing = self._importing or Importing()
            return self._importing.handle(request, state)
        return super().answer(request)

    def update(self, request: Mapping[str, Any]) -> dict[str, Any]:
        if not self._opening and request.get("opening"):
            self._opening = request["opening"]
            self._apply({"load": []})
            self._built = self.scope.states[MAIN]
        reply = super().update(request)
        reply["abroad"] = [] if self._is_at_opening else abroad(self.scope)
        if self._opening:
            reply["link"] = {} if self._is_at_opening else whole_link(self.scope)
        return reply

    def _is_reset(self, name: str) -> bool:
        key = self.scope.key_of(name)
        if key == "pick":
            return not checks_a_run(self.scope.states[MAIN])
        return key in _CHOICES or super()._is_reset(name)

    def _set(self, settings: Mapping[str, str]) -> None:
        self.scope.change((self.scope.name_of(key), text) for key, text in settings.items())

    def _apply(self, action: Mapping[str, Any]) -> list[Remark]:
        self._is_at_opening = bool(self._opening) and action.get("load") == []
        before = self.scope.states[MAIN]
        remarks = super()._apply({"load": self._opening} if self._is_at_opening else action)
        named = [self.scope.key_of(name) for name, _ in action.get("set", ())]
        if "load" not in action:
            after = self.scope.states[MAIN]
            ended = set(_CHOICES) if "reset" in action else _ended(set(named), before, after)
            if "T" in named and "global_batch" not in named and not self._opening:
                ended.add("global_batch")  # this page's sentence gives the batch in tokens
            self._set(dict.fromkeys(ended & after.given.keys(), ""))
            if "pick" in ended and checks_a_run(self.scope.states[MAIN]):
                self._set({"pick": "yours"})
        if self._opening:
            restate(self.scope)
        if "load" in action:
            self._set(dict.fromkeys(_outdated_abroad(self.scope.states[MAIN]), ""))
            return remarks
        return remarks + self._end_measurement(named, before)

    def _end_measurement(self, named: list[str], before: State) -> list[Remark]:
        """A measurement belongs to its run."""
        after = self.scope.states[MAIN]
        stale = [name for name in MEASURED_VARIABLES.values() if name in after.given and name not in named]
        if not stale or run_digest(before) == run_digest(after):
            return []
        self._set(dict.fromkeys(stale, ""))
        return [Remark(self.scope.name_of(named[0]), _OTHER_RUN, refused=False)] if len(named) == 1 else []
