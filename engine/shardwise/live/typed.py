"""Reads a number as people type it: 4M, 4e6, 4,194,304, 180 GB/s, 400 Gbit/s, 40%."""

import re

from shardwise.errors import InputError, quoted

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


def read_number(text: str, unit: str) -> float:
    cleaned = text.translate(_LOOKALIKES).strip()
    match = _NUMBER.fullmatch(cleaned.removeprefix("$") if unit == "dollars" else cleaned)
    if not match or len(cleaned) > 60:
        raise InputError(f"{quoted(text)} is not a number")
    sign, digits, exponent, suffix = match.groups()
    digits = digits.strip()
    if _GROUPED.fullmatch(digits):
        digits = re.sub("[,_' ]", "", digits)
    elif not _PLAIN.fullmatch(digits):
        raise InputError(f"{quoted(text)} is ambiguous: use a point for decimals, and groups of three digits")
    return _scaled(sign + digits, int(exponent or 0), suffix, unit)


def read_length(text: str) -> float:
    """A sequence's length, where by custom 8k is 8,192 and 1M is 1,048,576."""
    customary = re.fullmatch(r"[0-9]+ ?[kKmM]", text.strip())
    return read_number(f"{customary[0]}i" if customary else text, "tokens")
