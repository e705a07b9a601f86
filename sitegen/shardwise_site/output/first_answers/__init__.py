"""What the engine will answer to the reader's first changes, worked out at build time.

site_templates/js/state/first-answers.js shows these until Python runs in the page.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from shardwise_site.output.assets import FOLDER, Assets
from shardwise_site.output.first_answers.changes import Change, paired_changes, single_changes
from shardwise_site.output.first_answers.opening import Opening, opening_of
from shardwise_site.output.first_answers.record import Answer, Recorder, as_far_as
from shardwise_site.output.results import kept
from shardwise_site.page import Page
from shardwise_site.runtime import payload
from shardwise_site.runtime.engine import PACKAGE

__all__ = ["ANSWERS", "first_answers"]

_STEM = "answers"
ANSWERS = f"{FOLDER}/{_STEM}-"  # how the path of each file begins

# The engine does five to ten million of the recorder's units of work in a second.
_WORK_FOR_A_SITE, _LEAST_WORK_FOR_A_PAGE, _MOST_WORK_FOR_A_PAGE = 240_000_000, 1_000_000, 80_000_000
_SHARE_FOR_UNLIKELY_PAIRS = 1 / 16


def _publish(content: Mapping[str, object], files: dict[str, str]) -> list[dict[str, object]]:
    stored = json.dumps(content, separators=(",", ":")).encode()
    scripts = payload.carrying(_STEM, {"answers.json": stored})
    files |= {f"{FOLDER}/{name}": data.decode() for name, data in scripts.items()}
    return [{"url": f"{FOLDER}/{name}", "bytes": len(data)} for name, data in scripts.items()]


def _answers(page: Page, recorder: Recorder, changes: Iterable[Change], budget: float) -> list[Answer]:
    """Stops when the recorder's whole work passes `budget`, or an author's module takes too long."""
    answers = []
    for change in changes:
        if recorder.work > budget or page.subject.is_spent():
            break
        answer = recorder.answer(change)
        if page.subject.is_spent():
            break
        answers.append(answer)
    return answers


def _recorded(page: Page, opening: Opening, bar: Sequence[str], budget: int) -> str:
    """As JSON, each control's scripts and the text of all the files."""
    recorder, files = Recorder(page, opening), dict[str, str]()
    singles: dict[str, list[Answer]] = defaultdict(list)
    for answer in _answers(page, recorder, single_changes(page, opening, bar), budget):
        singles[answer["change"][0][0]].append(answer)

    telling = [
        name
        for name in dict.fromkeys([*bar, *opening.controls])
        if any(answer["values"] or answer["wide"] for answer in singles.get(name, ()))
    ]
    likely, unlikely = paired_changes(page, opening, telling)
    pairs: dict[str, dict[str, list[Answer]]] = defaultdict(lambda: defaultdict(list))
    for changes, share in ((likely, 1), (unlikely, _SHARE_FOR_UNLIKELY_PAIRS)):
        for answer in _answers(page, recorder, changes, budget * share):
            name, text = answer["change"][0]
            pairs[name][text].append(answer)

    scripts = {}
    for name, answers in singles.items():
        further = {text: _publish({"answers": some}, files) for text, some in pairs[name].items()}
        scripts[name] = _publish(
            {"defaults": recorder.defaults, "answers": answers, "further": further}, files
        )
    return json.dumps([scripts, files])


def first_answers(page: Page, bar: Sequence[str], assets: Assets, pages: int) -> dict[str, Any] | None:
    """Adds a file for each control to `assets`, and returns the page's list of them.

    A control's file names a further one for each of its settings, with the answers to a second change.
    `bar` names the controls that stand above the text. The site has this many `pages`, which share the work.
    """
    opening = opening_of(page)
    if not opening.values and not opening.figures:
        return None
    budget = min(max(_WORK_FOR_A_SITE // pages, _LEAST_WORK_FOR_A_PAGE), _MOST_WORK_FOR_A_PAGE)
    record = partial(_recorded, page, opening, bar, budget)
    inputs = ["first answers", as_far_as(opening, page), asdict(opening), bar, page.bar.pinned, budget]
    # Others' code may read anything, so no list of its inputs would be whole.
    is_ours = not page.subject.author and page.scope.subject.name.startswith(f"{PACKAGE}.")
    scripts, files = json.loads(kept(inputs, record) if is_ours else record())
    assets.files |= {path: text.encode() for path, text in files.items()}
    return {"sections": opening.sections, "scripts": scripts}
