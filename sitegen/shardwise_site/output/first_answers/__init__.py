"""What the engine will answer to the reader's first change, worked out at build time.

site_templates/js/state/first-answers.js shows these until Python runs in the page.
"""

import json
from collections.abc import Sequence
from typing import Any

from shardwise_site.output.assets import FOLDER, Assets
from shardwise_site.output.first_answers.opening import opening_of
from shardwise_site.output.first_answers.record import Answer, Recorder, changes_to_try
from shardwise_site.page import Page
from shardwise_site.runtime import payload

__all__ = ["first_answers"]

# The engine does about four million of the recorder's units of work in a second.
_WORK_FOR_A_SITE, _LEAST_WORK_FOR_A_PAGE, _MOST_WORK_FOR_A_PAGE = 20_000_000, 1_000_000, 6_000_000


def first_answers(page: Page, bar: Sequence[str], assets: Assets, pages: int) -> dict[str, Any] | None:
    """Adds a script for each control to `assets`, and returns the page's list of them.

    `bar` names the controls that stand above the text. The site has this many `pages`, which share the work.
    """
    opening = opening_of(page)
    if not opening.values and not opening.figures:
        return None
    recorder = Recorder(page, opening)
    budget = min(max(_WORK_FOR_A_SITE // pages, _LEAST_WORK_FOR_A_PAGE), _MOST_WORK_FOR_A_PAGE)
    by_control: dict[str, list[Answer]] = {}
    for change in changes_to_try(page, opening, bar):
        if recorder.work > budget:
            break
        by_control.setdefault(str(change[0][0]), []).append(recorder.answer(change))
    scripts: dict[str, list[dict[str, object]]] = {}
    for control, answers in by_control.items():
        stored = json.dumps({"defaults": recorder.defaults, "answers": answers}, separators=(",", ":"))
        for name, data in payload.carrying("answers", {"answers.json": stored.encode()}).items():
            assets.files[f"{FOLDER}/{name}"] = data
            scripts.setdefault(control, []).append({"url": f"{FOLDER}/{name}", "bytes": len(data)})
    return {"sections": opening.sections, "scripts": scripts}
