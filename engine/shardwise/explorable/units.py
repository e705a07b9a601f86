"""The units that a value can be shown in."""

import re
from collections.abc import Callable
from difflib import get_close_matches

from shardwise import notation
from shardwise.errors import InputError, quoted, unknown_name

UNITS: dict[str, Callable[[float], str]] = {
    "number": notation.number,
    "count": notation.count,
    "tokens": notation.count,
    "chips": notation.count,
    "bytes": notation.size,
    "bytes/s": lambda value: notation.with_prefix(value, "B/s"),
    "flops": notation.flops,
    "flops/s": lambda value: notation.with_prefix(value, "FLOP/s"),
    "seconds": notation.seconds,
    "days": lambda value: f"{notation.count(value)}\xa0{'day' if notation.count(value) == '1' else 'days'}",
    "percent": notation.percent,
    "times": notation.times,
    "dollars": notation.dollars,
}


def checked_unit(unit: str) -> str:
    if unit in UNITS:
        return unit
    if get_close_matches(unit[:80].lower(), UNITS):
        raise unknown_name("unit", unit, UNITS)
    raise InputError(f"unknown unit {quoted(unit)}; write it in the text, or use one of {', '.join(UNITS)}")


def with_unit(text: str) -> tuple[str, str]:
    """Splits “B / DP : tokens”. The unit is empty if none is given."""
    source, colon, unit = text.rpartition(":")
    if not colon or re.search("['\"]", unit):
        return text.strip(), ""
    return source.strip(), checked_unit(unit.strip())


def show(value: float | bool | str | None, unit: str) -> str:
    if value is None:
        return notation.MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else UNITS[unit](value)


def exact(value: float | bool | str | None) -> str:
    """A value as text that reads back unchanged."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return value
    return (
        str(int(value))
        if value == int(value) and abs(value) < 1e16
        else repr(float(value)).replace("e+", "e")
    )
