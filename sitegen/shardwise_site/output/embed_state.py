"""The state that an embed opens in, and the inputs that its snippet must state."""

from collections.abc import Sequence
from typing import Any

from shardwise.explorable.plots.binding import inputs_of
from shardwise_site.page import Page, PlacedPlot
from shardwise_site.subject import SiteSubject


def first_page_on(subject: SiteSubject, pages: Sequence[Page]) -> Page:
    return next(page for page in pages if page.subject is subject)


def embed_declarations(first: Page) -> dict[str, dict[str, Any]]:
    """Embeds open as the first page on their subject does. No figure reads a page's own variables."""
    defaults = first.source.declared.get("defaults", {})
    by_key = {first.scope.key_of(name): text for name, text in defaults.items()}
    return {"defaults": {key: text for key, text in by_key.items() if key in first.scope.subject.variables}}


def _inputs(page: Page, plot: PlacedPlot) -> list[str]:
    """The variables that an author's figure may read, in the order of the page's links."""
    scope, subject = page.scope, page.scope.subject
    read = {scope.names[name] for name in (*inputs_of(scope, plot.spec.sources), *plot.controls)}
    for case, key in list(read):
        # What a quantity reads depends on the state, and a constraint may tie a variable to any other.
        if key in subject.quantities or key in subject.constrained:
            read |= {(case, other) for other in subject.variables}
        elif menu := key if key in subject.presets else subject.preset_of.get(key):
            read |= {(case, other) for other in (menu, *subject.supplied_by[menu])}
    return [
        scope.name_of(key, case)
        for case, state in scope.states.items()
        for key in state.variables
        if (case, key) in read
    ]


def embed_manifest(page: Page) -> dict[str, Any]:
    """js/embed/snippet.js describes each part."""
    return {
        "variables": {key: page.scope.name_of(key) for key in page.subject.engine.variables},
        "inputs": {name: _inputs(page, plot) for name, plot in page.plots.items()},
        "unnamed": [name for name, plot in page.plots.items() if not plot.is_named],
    }
