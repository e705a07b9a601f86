"""An export of this page ends with its link, so it can open as it was when it was saved."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qsl

from shardwise.errors import InputError
from shardwise.explorable.scope import BUILT_IN
from shardwise.explorable.state import State
from shardwise.planner.steps import finish
from shardwise.planner_page.calibration import calibrated
from shardwise.planner_page.panels.export import LINK_WORDS, exported_text
from shardwise.planner_page.question import question_of

_LINK = re.compile(rf"^(?:# )?{LINK_WORDS}<?[^\s#>]+(?:#([^\s>]*))?>?\s*$", re.MULTILINE)
_LONGEST_EXPORT = 1_000_000


def linked_settings(text: str, state: State) -> dict[str, str] | None:
    """The values in the link that an export ends with, or None if it has none."""
    found = _LINK.search(text) if len(text) < _LONGEST_EXPORT else None
    if found is None:
        return None
    pairs = ((name.removeprefix(BUILT_IN), value) for name, value in parse_qsl(found[1] or ""))
    return {name: value for name, value in pairs if name in state.variables}


def _settings_in(text: str) -> list[str]:
    lines = (line.strip() for line in _LINK.sub("", text).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def is_as_exported(text: str, linked: dict[str, str], state: State) -> bool:
    """Whether the link still gives this very file. If the file was edited since, the file is the truth."""
    with suppress(InputError):
        question = question_of(replace(state, given={}).with_all(linked.items()))
        again = finish(exported_text(finish(calibrated(question))))
        return again is not None and _settings_in(again) == _settings_in(text)
    return False
