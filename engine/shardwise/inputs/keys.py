"""The keys and values of a table that a user wrote, such as a job or its layout."""

from collections.abc import Collection, Mapping
from typing import Any

from shardwise.errors import InputError, unknown_name
from shardwise.inputs.documents import described
from shardwise.inputs.numbers import whole_number

# Frameworks spell these out, and the nearest key by spelling alone would mislead.
_SPELT_OUT = {"tensor": "tp", "pipeline": "pp", "data": "dp", "context": "cp", "expert_parallel": "ep"}


def known_keys(table: object, where: str, known: Collection[str]) -> dict[str, Any]:
    """The keys that are given, in any letter case. A null counts as not given."""
    if not isinstance(table, Mapping):
        raise InputError(f"{where} must be an object of keys and values, not {described(table)}")
    given = {}
    for written, value in table.items():
        key = str(written).strip().lower().replace("-", "_")
        if key not in known:
            meant = [short for word, short in _SPELT_OUT.items() if key.startswith(word) and short in known]
            raise unknown_name(f"{where} key", str(written), meant or known)
        if key in given:
            raise InputError(f"{where} gives {key} twice")
        if value is not None:
            given[key] = value
    return given


def bounded(value: object, key: str, least: int, most: int, unit: str = "") -> int:
    number = whole_number(value, key, unit)
    if not least <= number <= most:
        raise InputError(f"{key} must be from {least} to {most:,}, not {described(value)}")
    return number


def one_of(value: object, key: str, words: Collection[str]) -> str:
    """In any letter case, and with either hyphens or underscores."""
    written = value.strip().lower().replace("_", "-") if isinstance(value, str) else None
    for word in words:
        if word.replace("_", "-") == written:
            return word
    raise InputError(f"{key} must be one of {', '.join(words)}, not {described(value)}")
