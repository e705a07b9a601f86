"""Caches a sweep's results under the few fields that it reads, so that dragging any other is cheap."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TypeVar

from shardwise.chapter.rooflines.setup import Setup

Argument = TypeVar("Argument", bound=Hashable)
Result = TypeVar("Result")

_LAYER_AND_FABRIC = (
    "D",
    "D_r",
    "F",
    "E",
    "k",
    "shared",
    "C",
    "W_ici",
    "W_dcn",
    "domain",
    "torus_axes",
    "M_TP",
    "tp_degrees",
)


def cached_sweep(sweep: Callable[[Setup, Argument], Result]) -> Callable[[Setup, Argument], Result]:
    """`sweep` sees only the layer and the fabric, so reading any other field fails, and cannot go stale."""

    @lru_cache(maxsize=32)
    def compute(givens: tuple[float, ...], argument: Argument) -> Result:
        return sweep(object.__new__(Setup).but(**dict(zip(_LAYER_AND_FABRIC, givens, strict=True))), argument)

    return lambda s, argument: compute(tuple([getattr(s, name) for name in _LAYER_AND_FABRIC]), argument)
