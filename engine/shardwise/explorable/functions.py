"""The functions and the constant that every expression has."""

import math
from collections.abc import Callable
from functools import wraps

from shardwise.explorable.quantity import Quantity, round_down, round_up

_AS_IN_MATH = """sqrt cbrt exp expm1 log log2 log10 log1p pow sin cos tan asin acos atan atan2 hypot sinh cosh
tanh asinh acosh atanh degrees radians erf erfc gamma lgamma trunc fabs fmod copysign"""
_LARGEST_COUNTED = 10_000  # beyond it, a count of arrangements could take minutes


def _of_whole_numbers(function: Callable[..., int], largest: float = 2**53) -> Callable[..., float]:
    @wraps(function)
    def apply(*numbers: float) -> float:
        if any(number % 1 or abs(number) > largest for number in numbers):
            raise ValueError
        return float(function(*map(int, numbers)))

    return apply


def _round(value: float, places: float = 0) -> float:
    return round(value, int(places)) if places else round(value)


_round.__name__ = "round"

FUNCTIONS: dict[str, Callable[..., float]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "ceil": round_up,
    "floor": round_down,
    "round": _round,
    **{name: getattr(math, name) for name in _AS_IN_MATH.split()},
    **{
        name: _of_whole_numbers(getattr(math, name), _LARGEST_COUNTED)
        for name in ("factorial", "comb", "perm")
    },
    **{name: _of_whole_numbers(getattr(math, name)) for name in ("gcd", "lcm")},
}
# The fewest and the most arguments, where that is not one.
ARGUMENTS: dict[str, tuple[int, float]] = {
    **dict.fromkeys(("min", "max", "hypot", "gcd", "lcm"), (2, math.inf)),
    **dict.fromkeys(("atan2", "pow", "fmod", "copysign", "comb", "perm"), (2, 2)),
    **dict.fromkeys(("log", "round"), (1, 2)),
    "plural": (2, 3),
}
CONSTANTS = {"pi": Quantity("pi", "number", "A circle's circumference over its diameter.", lambda _: math.pi)}
