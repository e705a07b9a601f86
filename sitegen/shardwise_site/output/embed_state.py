"""How a figure's state on a page becomes the fragment of its embed, whose defaults may be different."""

from collections.abc import Sequence
from typing import Any

from shardwise.chapter.variables import SUPPLIED_BY, VARIABLES
from shardwise.explorable.declaration import scope_of
from shardwise.explorable.scope import MAIN
from shardwise.explorable.state import State
from shardwise.explorable.units import exact
from shardwise_site.page import Page


def embed_declarations(pages: Sequence[Page]) -> dict[str, dict[str, Any]]:
    """Embeds open as the site's first page does. No figure reads a page's own variables."""
    defaults = pages[0].draft.declared.get("defaults", {})
    by_key = {pages[0].scope.names[name][1]: text for name, text in defaults.items()}
    return {"defaults": {key: text for key, text in by_key.items() if key in VARIABLES}}


def _changes(start: State, goal: State) -> dict[str, str]:
    presets = {name: exact(goal[name]) for name in SUPPLIED_BY if goal[name] != start[name]}
    with_presets = start.changed(presets.items())[0]
    supplied = {name for names in SUPPLIED_BY.values() for name in names}
    return {
        name: exact(goal[name])
        for name in VARIABLES
        if goal[name] != (with_presets if name in supplied else start)[name]
    }


def embed_manifest(page: Page, pages: Sequence[Page]) -> dict[str, Any]:
    """`openings` takes an embed to the defaults of each case. The reader's changes go on top."""
    start = scope_of(embed_declarations(pages)).states[MAIN]
    cases = dict.fromkeys(case for _, case in page.figures)
    return {
        "openings": {case: _changes(start, page.scope.states[case]) for case in cases},
        "variables": {key: page.scope.name_of(key) for key in VARIABLES},
        "suppliedBy": SUPPLIED_BY,
    }
