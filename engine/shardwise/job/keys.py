"""How a key of a job is declared. Its check, its place in a job file and its flag all follow from that."""

import os
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from shardwise.errors import InputError
from shardwise.inputs.documents import described, flag
from shardwise.inputs.keys import bounded, one_of
from shardwise.inputs.numbers import real_number

Folder = str | os.PathLike[str] | None


class GivenValue(NamedTuple):
    value: object
    key: str
    folder: Folder = None  # from which a path in the value starts


class KeySpec(NamedTuple):
    read: Callable[[GivenValue], Any]  # it raises `InputError` for a bad value
    meaning: str = ""  # the help of its flag; without one, it has no plain flag
    placeholder: str = ""  # for its value in that help
    write: Callable[[Any], Any] = lambda value: value  # as a job file holds it


def whole(meaning: str, least: int, most: int, unit: str = "") -> KeySpec:
    return KeySpec(lambda given: bounded(given.value, given.key, least, most, unit), meaning, "N")


def amount(meaning: str, placeholder: str, least: float, most: float, unit: str = "") -> KeySpec:
    def read(given: GivenValue) -> float:
        number = real_number(given.value, given.key, unit)
        if not least <= number <= most:
            raise InputError(f"{given.key} must be from {least:g} to {most:g}, not {described(given.value)}")
        return number

    return KeySpec(read, meaning, placeholder)


def word(meaning: str, words: Collection[str]) -> KeySpec:
    return KeySpec(lambda given: one_of(given.value, given.key, words), meaning, "|".join(words))


def switch(meaning: str) -> KeySpec:
    return KeySpec(lambda given: flag(given.value, given.key), meaning, "on|off")
