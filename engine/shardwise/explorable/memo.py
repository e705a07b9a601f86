"""Keeps each result until something that it read changes."""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, Self, TypeVar

from shardwise.explorable.givens import Givens, mixed_into

Result = TypeVar("Result")


class _Watched(Givens):
    """Givens that start empty, and note each field as it is first read. Copies share the notes."""

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        fields = own["_memo"].fields
        if name not in fields:
            raise AttributeError(name)
        own["_reads"].add(name)
        own[name] = fields[name]
        return own[name]

    def once(self, search: Callable[[Self], Result]) -> Result:
        own = self.__dict__
        if own["_original"] != id(self):  # a copy, with other values
            return search(self)
        result: Result = own["_memo"].get(search, search, own["_reads"])
        return result


def changed_fields(before: Mapping[str, object], after: Mapping[str, object]) -> set[str]:
    return {name for name, value in after.items() if value is not before[name] != value}


class Memo:
    def __init__(self, givens: Givens) -> None:
        self.fields = vars(givens)
        self._watched = mixed_into(_Watched, type(givens))
        self._entries: dict[Hashable, tuple[Any, set[str]]] = {}

    def advance(self, givens: Givens) -> None:
        before, self.fields = self.fields, vars(givens)
        changed = changed_fields(before, self.fields)
        self._entries = {key: entry for key, entry in self._entries.items() if changed.isdisjoint(entry[1])}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def reads(self, key: Hashable) -> Collection[str]:
        """The fields that a kept result rests on."""
        return self._entries[key][1] if key in self._entries else ()

    def get(self, key: Hashable, compute: Callable[[Any], Result], noted: set[str] | None = None) -> Result:
        """The fields that the result rests on are added to `noted`, even if `compute` raises."""
        reads = self._entries[key][1] if key in self._entries else set()
        try:
            if key not in self._entries:
                watched = object.__new__(self._watched)
                watched.__dict__.update(_memo=self, _reads=reads, _original=id(watched))
                self._entries[key] = (compute(watched), reads)
        finally:
            if noted is not None:
                noted |= reads
        result: Result = self._entries[key][0]
        return result
