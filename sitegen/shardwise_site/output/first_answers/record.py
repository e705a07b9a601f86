"""Puts changes to the engine, as the page would, and writes down its replies."""

import json
from typing import Any

from shardwise.explorable.figure import WIDTHS
from shardwise.explorable.session import Session
from shardwise_site.output.first_answers.changes import Change
from shardwise_site.output.first_answers.opening import Opening
from shardwise_site.page import Page

Answer = dict[str, Any]

_WORK_OF_A_CHANGE = 3_000


def as_far_as(opening: Opening, page: Page) -> dict[str, Any]:
    """The page as the engine gets it, without the values and figures that come after its opening."""
    whole: dict[str, Any] = json.loads(json.dumps(page.manifest()["engine"]))
    slots = {"values": opening.values, "figures": opening.figures}
    return whole | {part: whole[part][: max(used, default=-1) + 1] for part, used in slots.items()}


class Recorder:
    def __init__(self, page: Page, opening: Opening) -> None:
        self._session = Session(page.scope.subject, as_far_as(opening, page))
        self._opening = opening
        # A reply holds only what changed since the last, so these hold the whole.
        self._shown: dict[str, dict[Any, Any]] = {part: {} for part in ("controls", "values", *WIDTHS)}
        self.work = 0
        """In characters of reply, not in seconds, so that every build stores the same answers."""
        self._ask([])
        self.defaults: Answer = {part: dict(shown) for part, shown in self._shown.items()}

    def _ask(self, change: Change) -> dict[str, Any]:
        asked = {"values": self._opening.values, "figures": self._opening.figures}
        actions: list[dict[str, Any]] = [{"load": []}, {"set": change}]
        replies = []
        for layout in WIDTHS:
            replies.append(reply := self._session.update({**asked, "actions": actions, "layout": layout}))
            self._shown["controls"] |= reply["controls"]
            self._shown["values"] |= reply["values"]
            self._shown[layout] |= reply["figures"]
            actions = []
        return replies[0]

    def answer(self, change: Change) -> Answer:
        """The answer holds the controls, values and drawings that differ from `defaults`."""
        reply = self._ask(change)
        differences = {
            part: {key: now for key, now in sorted(shown.items()) if now != self.defaults[part][key]}
            for part, shown in self._shown.items()
        }
        answer = {
            "change": change,
            **{key: reply[key] for key in ("link", "canReset", "remarks")},
            **differences,
        }
        self.work += _WORK_OF_A_CHANGE + len(json.dumps(answer))
        return answer
