"""Seeded states on every model and hardware: as a reader would drag them, and over each variable's range."""

import math
import random
from functools import cache
from itertools import product

from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.catalog.model_presets import MODELS
from shardwise.chapter.resolve import setup_of
from shardwise.chapter.rooflines.schemes import QUANTITIES
from shardwise.chapter.subject import TRAINING
from shardwise.chapter.variables import SUPPLIED_BY, VARIABLES
from shardwise.explorable.quantity import NotApplicable
from shardwise.explorable.state import State


def _anywhere(rng, variable):
    """Either end of the range, or evenly in the logarithm between them."""
    inside = math.exp(rng.uniform(math.log(variable.low or 0.4), math.log(variable.high)))
    value = rng.choices([variable.low, variable.high, inside], [1, 1, 6])[0]
    return round(value) if variable.whole else value


def _plausible(rng, variable):
    ranges = {"B": (1e4, 1e8), "DP": (1, 4096), "TP": (1, 16), "EP": (1, 128), "PP": (1, 16)}
    low, high = ranges.get(variable.name, (variable.low, variable.high))
    return rng.choice([stop for stop in variable.stops if low <= stop <= high])


def _state(rng, model, hardware, extreme):
    entries = [("model", model), ("hardware", hardware)]
    for name, variable in VARIABLES.items():
        if name in SUPPLIED_BY or (name in TRAINING.preset_of and not (extreme and rng.random() < 0.5)):
            continue
        if variable.choices:
            entries.append((name, rng.choice(list(variable.choices))))
        else:
            entries.append((name, repr((_anywhere if extreme else _plausible)(rng, variable))))
    return State.of(TRAINING).changed(entries)[0]


@cache
def states():
    rng = random.Random(2550)
    most_shared = State.of(TRAINING).with_all(
        [("E", "512"), ("k", "128"), ("shared", "64")]
    )  # chance seldom allows it
    return [*(_state(rng, *case) for case in product(MODELS, HARDWARE, (False, True))), most_shared]


@cache
def setups():
    return [setup_of(state) for state in states()]


def value(s, name, **changes):
    """Straight from the formula, since `bounds` would turn a division by zero into None."""
    try:
        return QUANTITIES[name].compute(s.but(**changes))
    except NotApplicable:
        return None


def clears(amount, bound):
    """`amount >= bound`, with a tie counted in its favour."""
    return amount >= bound * (1 - 1e-10)


def factors(n):
    n = round(n)
    low = [d for d in range(1, math.isqrt(n) + 1) if n % d == 0]
    return sorted({*low, *(n // d for d in low)})
