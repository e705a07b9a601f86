"""Puts single changes to the engine, as the page would, and writes down its replies."""

import json
from collections.abc import Sequence
from math import inf
from typing import Any

from shardwise.explorable.figure import WIDTHS
from shardwise.explorable.session import Session, control_view
from shardwise.explorable.units import exact
from shardwise_site.output.first_answers.opening import Opening
from shardwise_site.page import Page

# A stop stays a number, so that the page spells it just as its own controls do.
Change = Sequence[Sequence[str | float]]
Answer = dict[str, Any]

_WORK_OF_A_CHANGE = 2_000
_BAR_REACH = 24  # stops on each side of the default
_BAR_DISCOUNT = 4  # a stop in the bar ranks with one that is this many times as far out in the opening


def changes_to_try(page: Page, opening: Opening, bar: Sequence[str]) -> list[Change]:
    """The likeliest first: the opening before the bar, and the stops outward from each default."""
    ranked: list[tuple[int, Change]] = [(0, entries) for entries in opening.scenarios]
    for name in dict.fromkeys([*opening.controls, *bar]):
        variable = page.scope.variable(name)
        weight, reach = (1, inf) if name in opening.controls else (_BAR_DISCOUNT, _BAR_REACH)
        if variable.choices:
            ranked += [(weight, [[name, key]]) for key in variable.choices]
            continue
        base = float(control_view(page.scope, name)["base"][0])
        stops = sorted({base, *(float(exact(stop)) for stop in variable.stops)})
        distances = {stop: abs(at - stops.index(base)) for at, stop in enumerate(stops)}
        ranked += [(weight * far, [[name, stop]]) for stop, far in distances.items() if far <= reach]
    return [change for _, change in sorted(ranked, key=lambda pair: pair[0])]


class Recorder:
    def __init__(self, page: Page, opening: Opening) -> None:
        self._session = Session(page.scope.subject, json.loads(json.dumps(page.manifest()["engine"])))
        self._opening = opening
        # A reply holds only what changed since the last, so these hold the whole.
        self._shown: dict[str, dict[Any, Any]] = {part: {} for part in ("controls", "values", *WIDTHS)}
        self.work = 0
        """In characters of reply, not in seconds, so that every build stores the same answers."""
        self._ask([])
        self.defaults: Answer = {part: dict(shown) for part, shown in self._shown.items()}

    def _ask(self, change: Change) -> dict[str, Any]:
        entries = [[name, exact(setting)] for name, setting in change]
        asked = {"values": self._opening.values, "figures": self._opening.figures}
        actions: list[dict[str, Any]] = [{"load": []}, {"set": entries}]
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
