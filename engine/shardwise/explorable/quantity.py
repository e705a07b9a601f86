"""A quantity is defined once: its name, unit and meaning sit on the function that computes it."""

from collections.abc import Callable
from math import ceil, floor, isclose
from typing import NamedTuple, TypeVar

from shardwise.chapter.rooflines.setup import Setup

_ROUNDING = 1e-12

Value = float | bool | str
Formula = TypeVar("Formula", bound=Callable[[Setup], Value])


class NotApplicable(Exception):
    """The quantity has no meaning in this state. The message says why, as a sentence."""


class Quantity(NamedTuple):
    name: str
    unit: str
    meaning: str
    compute: Callable[[Setup], Value]


DEFINED: dict[str, Quantity] = {}


def quantity(name: str, unit: str, meaning: str) -> Callable[[Formula], Formula]:
    def define(compute: Formula) -> Formula:
        DEFINED[name] = Quantity(name, unit, meaning, compute)
        return compute

    return define


def _is_whole(value: float) -> bool:
    return isclose(value, round(value), rel_tol=_ROUNDING)


def round_down(value: float) -> float:
    """`floor`, but rounding error does not turn 512 into 511."""
    return round(value) if _is_whole(value) else floor(value)


def round_up(value: float) -> float:
    """`ceil`, but rounding error does not turn 512 into 513."""
    return round(value) if _is_whole(value) else ceil(value)


def at_least(value: float, bound: float) -> bool:
    """`value >= bound`, where a tie stays a tie whatever the rounding."""
    return value >= bound * (1 - _ROUNDING)
