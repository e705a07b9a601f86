"""Seeded states, as the entries of a link."""

import random

from shardwise.chapter.variables import VARIABLES
from shardwise.explorable.units import exact


def random_entry(rng):
    variable = rng.choice(list(VARIABLES.values()))
    if variable.choices:
        return variable.name, rng.choice(list(variable.choices))
    low = max(variable.low, 0.01)
    anywhere = min(max(low * (variable.high / low) ** rng.random(), low), variable.high)
    value = rng.choice([rng.choice(variable.stops), round(anywhere) if variable.whole else anywhere])
    return variable.name, exact(value)


def random_links(count, seed):
    """Some hold impossible values, as links do."""
    rng = random.Random(seed)
    return [
        [
            *((name, rng.choice(list(VARIABLES[name].choices))) for name in ("model", "hardware")),
            *(random_entry(rng) for _ in range(rng.randrange(12))),
        ]
        for _ in range(count)
    ]
