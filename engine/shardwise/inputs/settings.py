"""Settings as a user's files state them, each with the line that it came from.

Users' files hold tokens and keys. So no record here keeps a line's text, a message names a setting only by
`Setting.spelt`, and a value reaches the output only through `Setting.cited` or as a value of the job.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from shardwise.inputs.documents import plain_text

UNKNOWN = "\ue000"  # stands in a value for any text that only running the file would tell
MORE_ARGUMENTS = "unseen-arguments"
_LARGEST = 1e18
_OFF = ("false", "0", "no", "off", "none", "null", "")
_NAME = re.compile(r"[\w.-]{0,120}")
_WORD = re.compile(r"[a-z]{0,20}(?:\d{1,3}[a-z]{0,8}\d?)?")
# Whatever the software, these name an account, a place or a record of the run.
_BOOKKEEPING = re.compile(
    r"(?i)(^|[_.])(api_?key|access_key|secret|password|passwd|credentials?|auth|(hf|hub|access|api)_token"
    r"|wandb|mlflow|comet|swanlab|neptune|tensorboard|url|uri|endpoint|email|webhook)([_.]|$)|^token$"
)


class Source(NamedTuple):
    """A default or a user's answer has no file and no line, and its text says which it is."""

    file: str | None
    line: int | None
    text: str = ""  # empty until a value of the job is taken from there


class Setting(NamedTuple):
    value: Any
    source: Source
    name: str  # as its user would know it
    is_flag: bool = False  # written --like-this, so that being there switches it on
    logged: bool = False  # a log also prints the settings that nobody chose

    @property
    def spelt(self) -> str:
        return name_only(self.name)

    @property
    def label(self) -> str:
        """What to call a setting that is not known. If its name looks like a token, its line names it."""
        return self.spelt if _is_words(self.spelt) else f"setting-on-line-{self.source.line}"

    def cited(self, used: object = None) -> Source:
        """Its place and name, with its value if that is a figure, a switch or the word that was `used`."""
        value = self.value[0] if self.is_flag and isinstance(self.value, list) else self.value
        text = str(value).strip()
        is_used = as_number(value) is not None or text.lower() in ("true", "false", str(used).lower())
        name = self.spelt if _is_words(self.spelt.lower()) else self.label
        if not is_used or (self.is_flag and value is True):
            return self.source._replace(text=name)
        return self.source._replace(text=shown(f"{name}{' ' if self.is_flag else ': '}{text}", 160))


Table = dict[str, Setting]


class UnknownError(Exception):
    """The files do not say. Its message, if it has one, is a sentence for the user."""


def unseen_arguments(source: Source) -> Table:
    """Words that only running the script would tell may be any settings, so no reader understands them."""
    return {MORE_ARGUMENTS: Setting(UNKNOWN, source, MORE_ARGUMENTS)}


def is_unknown(value: object) -> bool:
    return isinstance(value, str) and UNKNOWN in value


def shown(text: object, limit: int = 80) -> str:
    return plain_text(str(text).replace(UNKNOWN, "…"), limit)


def _is_words(name: str) -> bool:
    return all(map(_WORD.fullmatch, re.split("[-_.]", name)))


def name_only(text: str) -> str:
    """Without whatever follows the name, such as `=value`."""
    found = _NAME.match(text)
    return found[0] if found else ""


def is_on(value: object) -> bool:
    return str(value).strip().lower() not in (*_OFF, "0.0", "[]", "()", "{}")


def as_number(value: object) -> float | None:
    try:
        number = float(value) if isinstance(value, str | int | float) else None
    except (ValueError, OverflowError):
        return None
    return number if number is not None and abs(number) < _LARGEST else None


def is_among(value: object, values: Iterable[object]) -> bool:
    """Whatever the letter case, and with 1, 1.0 and true alike."""

    def plain(one: object) -> object:
        word = str(one).strip().lower()
        return {"true": 1.0, "false": 0.0}.get(word, word) if as_number(word) is None else as_number(word)

    return plain(value) in map(plain, values)


def _named(key: str, setting: Setting) -> Setting:
    return setting if setting.spelt else setting._replace(name=key)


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
        found = next((_named(name, self.table[name]) for name in names if name in self.table), None)
        if found:
            self.consulted.append(found)
        return found

    def option(self, *names: str) -> str:
        """A word that switches something on. It is empty where the setting is absent, false or none."""
        word = self.word(*names)
        return word if is_on(word) else ""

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
            if found.value == UNKNOWN:  # a switch takes no value, so this variable holds further settings
                self.table |= unseen_arguments(found.source)
            return not (isinstance(found.value, str) and found.value.lower() in ("false", "0"))
        if is_unknown(found.value):
            raise UnknownError
        return is_on(found.value)

    def unreadable(self, wanted: str) -> UnknownError:
        """About the setting that was read last."""
        if not self.consulted:
            return UnknownError()
        return UnknownError(f"“{self.consulted[-1].spelt}” does not give {wanted}.")

    def unread_settings(self) -> Table:
        """Those that no reader has asked for, without accounts and the like."""
        return {
            name: setting._replace(name=_named(name, setting).label)
            for name, setting in (self.table | self.written).items()
            if name not in self._read and not _BOOKKEEPING.search(name)
        }
