"""What the page's scripts know of its variables, so that they can keep a state in links with no engine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from shardwise.explorable.scope import MAIN
from shardwise.explorable.units import exact
from shardwise.explorable.variable import Setting
from shardwise_site.page import Page


def _by_name(page: Page, settings: Mapping[str, Setting | None]) -> dict[str, str]:
    return {page.scope.name_of(key): exact(value) for key, value in settings.items() if value is not None}


def _values(page: Page) -> dict[str, str]:
    state = replace(page.scope.states[MAIN], given={})
    return _by_name(page, {key: state[key] for key in state.variables})


def _own_choices(page: Page) -> list[str]:
    """An app may lengthen its subject's menus, and the subject's other pages would refuse those choices."""
    variables = page.scope.states[MAIN].variables
    return [
        f"{page.scope.name_of(key)}={choice}"
        for key, shared in page.subject.engine.variables.items()
        for choice in variables[key].choices
        if choice not in shared.choices
    ]


def link_names(page: Page, pages: Sequence[Page]) -> dict[str, Any]:
    """js/state/entries.js and js/state/address.js describe each part."""
    name_of, subject = page.scope.name_of, page.scope.subject
    variables = page.scope.states[MAIN].variables
    alike = [other for other in pages if other.subject is page.subject]
    here, elsewhere = _values(page), [_values(other) for other in alike]
    return {
        "page": page.source.name,
        "pages": [other.source.name for other in pages],
        "unlike": [other.source.name for other in pages if other not in alike],
        "opening": page.opening,
        "ownChoices": _own_choices(page),
        "own": page.source.own_names,
        "aliases": {
            key: other.scope.name_of(key)
            for other in alike
            for key in subject.variables
            if name_of(key) == key != other.scope.name_of(key)
        },
        "differing": [
            name
            for name, text in here.items()
            if name not in page.source.own_names and any(there.get(name, text) != text for there in elsewhere)
        ],
        "menus": [name_of(key) for key, variable in variables.items() if variable.choices],
        "constrained": sorted(map(name_of, subject.constrained)),
        "suppliedBy": {name_of(menu): list(map(name_of, keys)) for menu, keys in subject.supplied_by.items()},
        "defaults": _by_name(page, {key: variable.default for key, variable in variables.items()}),
        "declared": {case: _by_name(page, state.defaults) for case, state in page.scope.states.items()},
        "authored": list(page.source.declared.get("variables", ())),
    }
