"""The states that claims are tried in: every combination of presets, and a seeded sample of odd ones."""

import random
from collections.abc import Iterator
from itertools import product

from shardwise.explorable.scope import MAIN
from shardwise.explorable.units import exact
from shardwise.explorable.variable import Variable
from shardwise_site.hooks.settings import Settings
from shardwise_site.page import Page

_SEED = 2550
# How often an odd state moves one of a preset's figures, and any other variable.
_CHANCE_FOR_PRESET_FIGURE, _CHANCE_FOR_OTHERS = 0.12, 0.6


def preset_states(page: Page) -> Iterator[Settings]:
    menus = [page.scope.name_of(menu) for menu in page.scope.subject.presets]
    for choices in product(*(page.scope.variable(menu).choices for menu in menus)):
        yield list(zip(menus, choices, strict=True))


def _odd_value(variable: Variable, rng: random.Random) -> str:
    """Often the least, where formulas tend to break down, and otherwise any stop of its slider."""
    if variable.choices:
        return rng.choice(list(variable.choices))
    stops = variable.stops or (variable.low, variable.high)
    return exact(rng.choice([stops[0], rng.choice(stops[:8]), *rng.choices(stops, k=3)]))


def odd_states(page: Page, count: int) -> Iterator[Settings]:
    """A link can set any variable of the main state. A case changes only through its controls."""
    rng = random.Random(_SEED)
    names = list(dict.fromkeys([*map(page.scope.name_of, page.scope.states[MAIN].variables), *page.controls]))
    subject = page.scope.subject

    def is_moved(name: str) -> bool:
        key = page.scope.key_of(name)
        chance = _CHANCE_FOR_PRESET_FIGURE if key in subject.preset_of else _CHANCE_FOR_OTHERS
        return key in subject.presets or rng.random() < chance

    for _ in range(count):
        yield [(name, _odd_value(page.scope.variable(name), rng)) for name in names if is_moved(name)]
