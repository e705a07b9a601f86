"""A quantity is defined once: its name, unit and meaning sit on the function that computes it."""

from collections.abc import Callable
from typing import TypeVar

from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.quantity import Quantity, Value

Compute = TypeVar("Compute", bound=Callable[[Setup], Value])

DEFINED: dict[str, Quantity] = {}


def quantity(name: str, unit: str, meaning: str) -> Callable[[Compute], Compute]:
    def define(compute: Compute) -> Compute:
        DEFINED[name] = Quantity(name, unit, meaning, compute)
        return compute

    return define
