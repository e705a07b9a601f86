"""The units that a value can be shown in."""

import re
from collections.abc import Callable
from difflib import get_close_matches

from shardwise import notation
from shardwise.errors import InputError, quoted, unknown_name
from shardwise.explorable.plurals import singular_of
from shardwise.explorable.text import ANY_UNIT
from shardwise.inputs.numbers import read_number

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
_WORD = re.compile(r"(?![\d\s|.+*-])[^\x00-\x1f<>&\"'`{}\\:,;=]{1,40}(?<![\s|])")
_ARITHMETIC = re.compile(r"\s*+[\d.]++[kKMBG]?\s*+(\*(?!\s*10[\^⁻⁰¹²³⁴-⁹])|[/+^])[*\s]*+[\d(]")
_MEANT = {"%": "percent", "$": "dollars"}


class _Units(dict[str, Callable[[float], str]]):
    """Any other word is a unit too, and is written after the number."""

    def __missing__(self, unit: str) -> Callable[[float], str]:
        one, many = unit_words(unit)
        gap = "" if unit in ("°", "′", "″") else "\xa0"
        return lambda value: (
            f"{notation.count(value)}{gap}{one if notation.count(abs(value)) == '1' else many}"
        )


# An author's function may give a number where the page expects text.
SHOWN_IN = _Units(UNITS, text=notation.number)


def unit_words(unit: str) -> tuple[str, str]:
    """The singular and the plural: “metres”, or “foot|feet”."""
    one, bar, many = unit.partition("|")
    return (one.strip(), many.strip()) if bar else (singular_of(unit), unit)


def is_unit(unit: str) -> bool:
    return bool(_WORD.fullmatch(unit)) and unit not in ("text", ANY_UNIT)


def checked_unit(unit: str) -> str:
    if unit in UNITS:
        return unit
    # A word only labels a number, so a slip for a unit that also scales it must not pass for one.
    longer = [known for known in UNITS if len(known) >= len(unit)]
    if get_close_matches(unit[:80].lower(), longer, cutoff=0.85):
        raise unknown_name("unit", unit, UNITS)
    if unit in _MEANT:
        raise InputError(f"for {quoted(unit)}, write the unit {_MEANT[unit]}")
    if not is_unit(unit):
        raise InputError(f"{quoted(unit)} is not a unit; write a word such as metres, m/s or foot|feet")
    return unit


def read_in_unit(text: str, unit: str) -> float:
    """With an author's unit, “2 m” is not two million, and “2 km” is not guessed at."""
    if _ARITHMETIC.match(text):
        raise InputError(f"{quoted(text)} is arithmetic, where a single number is needed")
    if unit in UNITS or unit == "length":
        return read_number(text, unit)
    words = "|".join(map(re.escape, sorted(unit_words(unit), key=len, reverse=True)))
    # Straight before the word, a letter such as k would make it another unit.
    bare = re.sub(rf"(?<=[\d\s.])(?:{words})$", "", text.strip()).strip()
    if re.search(r"[^\W\d]$", bare) and not re.search(r"\d(?:k|M|B|T| (?:thousand|[a-z]+illion))$", bare):
        raise InputError(f"{quoted(text)} is not a number of {unit_words(unit)[1]}")
    return read_number(bare, "number")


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
    return value if isinstance(value, str) else SHOWN_IN[unit](value)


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
