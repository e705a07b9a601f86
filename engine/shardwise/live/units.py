"""The units that a value can be shown in."""

from collections.abc import Callable

from shardwise import notation

UNITS: dict[str, Callable[[float], str]] = {
    "number": notation.number,
    "count": notation.count,
    "tokens": notation.count,
    "chips": notation.count,
    "bytes": notation.size,
    "bytes/s": lambda value: notation.with_prefix(value, "B/s"),
    "flops": lambda value: f"{notation.count(value) if value < 1e6 else notation.scientific(value)}\xa0FLOPs",
    "flops/s": lambda value: notation.with_prefix(value, "FLOP/s"),
    "seconds": notation.seconds,
    "days": lambda value: f"{notation.count(value)}\xa0{'day' if notation.count(value) == '1' else 'days'}",
    "percent": notation.percent,
    "times": notation.times,
    "dollars": lambda value: f"${value:.2f}" if abs(value) < 100 else f"${notation.count(value)}",
}


def show(value: float | bool | str | None, unit: str) -> str:
    if unit == "verdict":
        return "not applicable" if value is None else "compute-bound" if value else "communication-bound"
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
