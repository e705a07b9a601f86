"""A value that a subject computes, and comparisons that rounding error does not upset."""

from collections.abc import Callable
from math import ceil, floor, isclose
from typing import Any, NamedTuple

_ROUNDING = 1e-12

Value = float | bool | str


class NotApplicable(Exception):
    """The quantity has no meaning in this state. The message says why, as a sentence."""


class CodeError(NotApplicable):
    """An author's code failed. The arguments are the cause, the file if one is known, and the line."""

    def __str__(self) -> str:
        cause, file, line = self.args
        return f"{cause} ({file}, line {line})." if file else f"{cause}."


class Quantity(NamedTuple):
    name: str
    unit: str
    meaning: str
    compute: Callable[[Any], Value]  # takes the subject's givens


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
