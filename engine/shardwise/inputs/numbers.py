"""The one reader of numbers, for files, flags and the page: 4M, 4e6, 4,194,304, 180 GB/s, 400 Gbit/s, 40%."""

import math
import re

from shardwise.errors import InputError, WrongValueError, quoted
from shardwise.inputs.documents import described

_NUMBER = re.compile(
    r"([+-]?)([0-9][0-9.,_' ]*|\.[0-9]+)(?:(?:[eE]|\s*[x×*]\s*10\^?)([+-]?[0-9]{1,3}))?\s*(.*)"
)
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:([,_' ])[0-9]{3})(?:\1[0-9]{3})*(?:\.[0-9]+)?")
_PLAIN = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")
_LOOKALIKES = str.maketrans("\xa0\u202f\u2009\t’−⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "    '-0123456789-")
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5, "e": 6}
_COUNT_WORDS = {"b": "g", "bn": "g", "thousand": "k", "million": "m", "billion": "g", "trillion": "t"}
# What may follow the prefix, by unit.
_SPELLINGS = {
    "bytes": "b|bytes?",
    "bytes/s": "b|(?:b|bits?|bytes?)(?:/s|/sec|ps)",
    "flops": "flops?",
    "flops/s": "f|flops?(?:/s)?",
    "tokens": "tokens?",
    "chips": "chips?|gpus?|tpus?",
    "seconds": "s",
    "days": "days?",
    "times": "x|×",
}


def _bits_per_unit(suffix: str, spelled: str, unit: str) -> int:
    """8 for bytes and 1 for bits. Only letter case tells GB/s from Gb/s."""
    if unit != "bytes/s" or not spelled or spelled.lower().startswith("byte"):
        return 8
    if spelled.lower().startswith("bit"):
        return 1
    if suffix.islower():
        raise InputError(f"{quoted(suffix)} could mean bits or bytes: write GB/s or Gbit/s")
    return 8 if spelled[0] == "B" else 1


def _scaled(digits: str, exponent: int, suffix: str, unit: str) -> float:
    if unit == "percent":
        return _fraction(digits, exponent, suffix)
    suffix = suffix.replace(" ", "")
    if unit in ("number", "count", "tokens", "chips", "dollars"):
        suffix = re.sub(
            "(?i)^(thousand|[mb]illion|trillion|bn?)", lambda m: _COUNT_WORDS[m[1].lower()], suffix
        )
    match = re.fullmatch(
        f"(?:([kmgtpe])(i?))??({_SPELLINGS.get(unit, '')})?", suffix, re.IGNORECASE | re.ASCII
    )
    if not match:
        raise InputError(f"{quoted(suffix)} is not a unit for this number")
    power = _POWERS[(match[1] or "").lower()]
    if unit == "seconds" and power == 2:
        power = -1
    # Scaling in the exponent keeps 4.1M exact.
    value = (
        float(f"{digits}e{exponent}") * 1024**power if match[2] else float(f"{digits}e{exponent + 3 * power}")
    )
    return float(value * _bits_per_unit(suffix, match[3] or "", unit) / 8)


def _fraction(digits: str, exponent: int, suffix: str) -> float:
    if suffix not in ("", "%"):
        raise InputError(f"{quoted(suffix)} is not a unit for a percentage")
    bare = float(f"{digits}e{exponent}")
    return float(f"{digits}e{exponent - 2}") if suffix or bare >= 2 else bare


def _split(text: str, unit: str) -> tuple[str, int, str]:
    """The signed digits, the power of ten and the suffix."""
    cleaned = text.translate(_LOOKALIKES).strip()
    match = _NUMBER.fullmatch(re.sub(r"^([+-]?)\$", r"\1", cleaned) if unit == "dollars" else cleaned)
    if not match or len(cleaned) > 60:
        raise InputError(f"{quoted(text)} is not a number")
    sign, digits, exponent, suffix = match.groups()
    digits = digits.strip()
    if _GROUPED.fullmatch(digits):
        digits = re.sub("[,_' ]", "", digits)
    elif not _PLAIN.fullmatch(digits):
        raise InputError(f"{quoted(text)} is ambiguous: use a point for decimals, and groups of three digits")
    return sign + digits, int(exponent or 0), suffix


def read_number(text: str, unit: str) -> float:
    """The unit "length" is a sequence's tokens, where by custom 8k is 8,192 and 1M is 1,048,576."""
    if unit == "length":
        customary = re.fullmatch(r"[0-9]+ ?[kKmM]", text.strip())
        return read_number(f"{customary[0]}i" if customary else text, "tokens")
    return _scaled(*_split(text, unit), unit)


def _from_text(text: str, key: str, unit: str) -> int | float | None:
    try:
        digits, exponent, suffix = _split(text, unit)
    except InputError:
        return None
    if not suffix:
        return float(f"{digits}e{exponent}") if exponent or "." in digits else int(digits)
    try:
        return read_number(text, unit) if unit else None
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def _finite(value: object, key: str, unit: str, kind: str) -> int | float:
    number = _from_text(value, key, unit) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        examples = "8192, 2.5 or 4e6" if kind == "number" else "8192 or 4e6"
        hint = f"; write it like {examples}" if isinstance(value, str) else ""
        raise WrongValueError(f"{key} must be a {kind}", described(value) + hint)
    if abs(number) > 1e300 or math.isnan(number):
        raise WrongValueError(f"{key} must be a finite {kind}", described(value))
    return number


def real_number(value: object, key: str, unit: str = "") -> float:
    """A file's or a flag's value: 2.5, "2.5", "4e6" or "8,192". A suffix, as in "94GB", needs a `unit`."""
    return float(_finite(value, key, unit, "number"))


def whole_number(value: object, key: str, unit: str = "") -> int:
    """Reads an integer of either sign, as `real_number` reads a number."""
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", value.strip()):
        raise InputError(f"{key} is ambiguous: the point in {quoted(value)} may mark decimals or thousands")
    number = _finite(value, key, unit, "whole number")
    if number != int(number):
        raise WrongValueError(f"{key} must be a whole number", described(value))
    return int(number)
