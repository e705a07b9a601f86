"""The states that claims are tried in: every pair of presets, and a seeded sample of odd ones."""

import random
from collections.abc import Iterator
from itertools import product

from shardwise.catalog.hardware_presets import HARDWARE_NAMES
from shardwise.catalog.model_presets import MODELS
from shardwise.chapter.variables import FROM_PRESETS, SUPPLIED_BY
from shardwise.explorable.scope import MAIN
from shardwise.explorable.units import exact
from shardwise.explorable.variable import Variable
from shardwise_site.hooks.settings import Settings
from shardwise_site.page import Page

_SEED = 2550
# How often an odd state moves one of a preset's figures, and any other variable.
_CHANCE_FOR_PRESET_FIGURE, _CHANCE_FOR_OTHERS = 0.12, 0.6


def preset_pairs() -> Iterator[Settings]:
    for model, hardware in product(MODELS, HARDWARE_NAMES):
        yield [("model", model), ("hardware", hardware)]


def _odd_value(variable: Variable, rng: random.Random) -> str:
    """Often the least, where a degree is 1 and a batch is tiny, and otherwise any stop of its slider."""
    if variable.choices:
        return rng.choice(list(variable.choices))
    stops = variable.stops or (variable.low, variable.high)
    return exact(rng.choice([stops[0], rng.choice(stops[:8]), *rng.choices(stops, k=3)]))


def odd_states(page: Page, count: int) -> Iterator[Settings]:
    """A link can set any variable of the main state. A case changes only through its controls."""
    rng = random.Random(_SEED)
    names = list(dict.fromkeys([*map(page.scope.name_of, page.scope.states[MAIN].variables), *page.controls]))
    for _ in range(count):
        yield [
            (name, _odd_value(page.scope.variable(name), rng))
            for name in names
            if name in SUPPLIED_BY
            or rng.random() < (_CHANCE_FOR_PRESET_FIGURE if name in FROM_PRESETS else _CHANCE_FOR_OTHERS)
        ]
