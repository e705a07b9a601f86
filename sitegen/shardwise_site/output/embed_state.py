"""How a figure's state on a page becomes the fragment of its embed, whose defaults may be different."""

from collections.abc import Sequence
from typing import Any

from shardwise.explorable.declaration import scope_of
from shardwise.explorable.scope import MAIN
from shardwise.explorable.state import State
from shardwise.explorable.units import exact
from shardwise_site.page import Page
from shardwise_site.subject import SiteSubject


def first_page_on(subject: SiteSubject, pages: Sequence[Page]) -> Page:
    return next(page for page in pages if page.subject is subject)


def embed_declarations(first: Page) -> dict[str, dict[str, Any]]:
    """Embeds open as the first page on their subject does. No figure reads a page's own variables."""
    defaults = first.source.declared.get("defaults", {})
    by_key = {first.scope.key_of(name): text for name, text in defaults.items()}
    return {"defaults": {key: text for key, text in by_key.items() if key in first.scope.subject.variables}}


def _changes(start: State, goal: State) -> dict[str, str]:
    subject = start.subject
    presets = {name: exact(goal[name]) for name in subject.presets if goal[name] != start[name]}
    with_presets = start.changed(presets.items())[0]
    return {
        name: exact(goal[name])
        for name in subject.variables
        if goal[name] != (with_presets if name in subject.preset_of else start)[name]
    }


def embed_manifest(page: Page, pages: Sequence[Page]) -> dict[str, Any]:
    """`openings` takes an embed to the defaults of each case. The reader's changes go on top."""
    subject = page.subject.engine
    start = scope_of(subject, embed_declarations(first_page_on(page.subject, pages))).states[MAIN]
    cases = dict.fromkeys(case for _, case in page.figures)
    return {
        "openings": {case: _changes(start, page.scope.states[case]) for case in cases},
        "variables": {key: page.scope.name_of(key) for key in subject.variables},
        "suppliedBy": subject.supplied_by,
    }
