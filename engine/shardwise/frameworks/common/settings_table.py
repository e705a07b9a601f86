"""Tables of the settings that each hold one of our keys. A framework's export and its reader both use them.

A row has the setting's names, its default and its spelling of values. The export writes the first name, and
the reader also takes the later ones, which are older. A setting that depends on several keys needs functions.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from shardwise.inputs.settings import Settings


class MappedSetting(NamedTuple):
    name: str
    read: Callable[["Settings"], Any]
    default: Any = None  # as a value of our key
    optional: bool = False  # at its default, the export and the imported job both leave it out
    spell: Callable[[Any], Any] = lambda value: value

    def is_left_out(self, value: Any) -> bool:
        return self.optional and value == self.default

    def read_for_job(self, settings: "Settings") -> Any:
        value = self.read(settings)
        return None if self.is_left_out(value) else value


def count(*names: str, default: int | None = None, least: int = 1, optional: bool = False) -> MappedSetting:
    """A whole number. Without a default, the files must state it."""
    return MappedSetting(
        names[0], lambda settings: settings.count(*names, default=default, least=least), default, optional
    )


def optional_count(name: str) -> MappedSetting:
    """A count of something that most runs have none of."""
    return count(name, default=0, least=0, optional=True)


def number(*names: str, default: float, optional: bool = False) -> MappedSetting:
    return MappedSetting(
        names[0], lambda settings: settings.number(*names, default=default), default, optional
    )


def switch(*names: str, default: bool = False, optional: bool = False) -> MappedSetting:
    return MappedSetting(
        names[0], lambda settings: settings.switch(*names, default=default), default, optional
    )


def negated_switch(name: str) -> MappedSetting:
    """It is off by default, and our key is true where it is off."""
    return MappedSetting(name, lambda settings: not settings.switch(name), spell=lambda value: not value)


def choice(name: str, meanings: Mapping[str, Any], default: str) -> MappedSetting:
    """`meanings` has our value for each of its words. Of several words for a value, the first is written."""
    words = {meaning: word for word, meaning in reversed(list(meanings.items()))}
    return MappedSetting(
        name, lambda settings: settings.choice(meanings, name, default=default), spell=words.__getitem__
    )


class SettingsTable(dict[str, MappedSetting]):
    """The rows for one thing, such as a layout or a router, by its keys.

    Each method takes the keys that it is given, in their order, or else all of them.
    """

    def written(self, owner: object, *keys: str) -> dict[str, Any]:
        """The values of the `owner`, by the framework's names and in its spelling."""
        values = ((self[key], getattr(owner, key)) for key in keys or self)
        return {row.name: row.spell(value) for row, value in values if not row.is_left_out(value)}

    def read(self, settings: "Settings", *keys: str) -> dict[str, Any]:
        """The values by our keys, defaults included. It raises `UnknownError` if any is not known."""
        return {key: self[key].read(settings) for key in keys or self}

    def readers(self, settings: "Settings", *keys: str, prefix: str = "") -> dict[str, Callable[[], Any]]:
        """For `Findings.derive_all`, where a key that is not known leaves the others standing."""
        return {prefix + key: partial(self[key].read_for_job, settings) for key in keys or self}
