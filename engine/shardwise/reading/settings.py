"""Settings as a user's files state them, each with the line that it came from."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from shardwise.catalog.documents import plain_text

UNKNOWN = "\ue000"  # stands in a value for any text that only running the file would tell
_LARGEST = 1e18
_OFF = ("false", "0", "no", "off", "none", "null", "")


class Source(NamedTuple):
    """A default or a user's answer has no file and no line, and its text says which it is."""

    file: str | None
    line: int | None
    text: str


class Setting(NamedTuple):
    value: Any
    source: Source
    spelt: str  # as its user would know it
    is_flag: bool = False  # written --like-this, so that being there switches it on
    logged: bool = False  # a log also prints the settings that nobody chose


Table = dict[str, Setting]


class UnknownError(Exception):
    """The files do not say. Its message, if it has one, is a sentence for the user."""


def is_unknown(value: object) -> bool:
    return isinstance(value, str) and UNKNOWN in value


def shown(text: object, limit: int = 80) -> str:
    return plain_text(str(text).replace(UNKNOWN, "…"), limit)


def source_of(file: str, line: int, text: str) -> Source:
    return Source(file, line, shown(text.strip(), 160))


def is_on(value: object) -> bool:
    return str(value).strip().lower() not in (*_OFF, "0.0", "[]")


def as_number(value: object) -> float | None:
    try:
        number = float(value) if isinstance(value, str | int | float) else None
    except (ValueError, OverflowError):
        return None
    return number if number is not None and abs(number) < _LARGEST else None


class Settings:
    """Each reader takes a setting's names, newest first, and raises `UnknownError` rather than guess."""

    def __init__(self, table: Mapping[str, Setting], *, whole: bool = True) -> None:
        self.table = dict(table)
        self.whole = whole  # what is not stated is at its default, which a piece of a log cannot promise
        self.written: Table = {}  # those that a user wrote, even where a log then printed them
        self.consulted: list[Setting] = []
        self._read: set[str] = set()

    def get(self, *names: str) -> Setting | None:
        self._read.update(names)
        found = next((self.table[name] for name in names if name in self.table), None)
        if found:
            self.consulted.append(found)
        return found

    def value(self, *names: str) -> Any:
        """None if it is not stated. Of several words after a flag, the first."""
        found = self.get(*names)
        if not found:
            return None
        value = found.value[0] if found.is_flag and isinstance(found.value, list) else found.value
        if is_unknown(value):
            raise UnknownError
        return value

    def number(self, *names: str, default: float | None = None) -> float:
        value = self.value(*names)
        if value is None and default is None:
            raise UnknownError
        number = default if value is None else None if isinstance(value, bool) else as_number(value)
        if number is None:
            raise self.unreadable("a number")
        return number

    def count(self, *names: str, default: int | None = None, least: int = 1) -> int:
        number = self.number(*names, default=default)
        if number != int(number) or number < least:
            raise self.unreadable(f"a whole number from {least} up")
        return int(number)

    def word(self, *names: str, default: str = "") -> str:
        value = self.value(*names)
        return default if value is None else str(value).strip().lower()

    def words(self, *names: str) -> list[str]:
        found = self.get(*names)
        items = found.value if found and isinstance(found.value, list) else [found.value] if found else []
        if items and is_unknown(items[0]):
            raise UnknownError
        return re.findall(r"[\w.*-]+", " ".join(str(item) for item in items if not is_unknown(item)))

    def choice(self, meanings: Mapping[str, Any], *names: str, default: str) -> Any:
        word = self.word(*names, default=default)
        if word not in meanings:
            raise self.unreadable("a value that Shardwise knows")
        return meanings[word]

    def switch(self, *names: str, default: bool = False) -> bool:
        found = self.get(*names)
        if not found:
            return default
        if found.is_flag:
            return not (isinstance(found.value, str) and found.value.lower() in ("false", "0"))
        if is_unknown(found.value):
            raise UnknownError
        return is_on(found.value)

    def unreadable(self, wanted: str) -> UnknownError:
        """About the setting that was read last."""
        if not self.consulted:
            return UnknownError()
        return UnknownError(f"“{self.consulted[-1].spelt}” does not give {wanted}.")

    def unread(self, harmless: str, weighty: Iterable[str]) -> list[str]:
        """Those that may bear on time or memory. Of a log's, only the `weighty` ones that are switched on."""
        listed = set(weighty)
        return [
            setting.spelt
            for name, setting in (self.table | self.written).items()
            if name not in self._read
            and (name in listed and is_on(setting.value) if setting.logged else not re.search(harmless, name))
        ]
