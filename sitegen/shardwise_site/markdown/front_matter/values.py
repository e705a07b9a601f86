"""Reads YAML within limits, keeps the line of each key, and speaks up where YAML would lose something."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from shardwise.errors import quoted
from shardwise_site.markdown import limits
from shardwise_site.place import Place

Keys = tuple[str, ...]

_NOTHING = ("~", "null", "Null", "NULL")
_TIGHT_COMMENT = re.compile(r"[ \t]++(#[^\s#]\S*+)")
_COLON = re.compile(r"\s*:")
_UNSPACED_KEY = re.compile(r"^ *+(\w++:)[^\s/:].*+\n.*+\Z", re.MULTILINE)
_QUOTE_IT = "put the value in quotes"
_IN_BRACES = "a { or [ is not closed, or a value inside it holds a colon or a bracket and needs quotes"
# By a few words of PyYAML's message, which says what its parser met and not what to change.
_REMEDIES = {
    "'\\t'": "indent with spaces, not tabs",
    "mapping values": f"line this key up with its neighbours, or if its value holds a colon, {_QUOTE_IT}",
    "expected ':'": "write each setting as “key: value”, and end the front matter with a line of ---",
    "escape": "put a value that holds a backslash in single quotes",
    "quoted scalar": "close the quote that opens on this line",
    "flow": _IN_BRACES,
    "block": "line this key up with its neighbours, or if its value holds signs or quotes, quote all of it",
}


@dataclass(frozen=True)
class FrontMatter:
    """Every value is text, a list or a table, so `4e6`, `no` and `1f1b` reach the engine as written."""

    start: Place
    values: dict[str, Any] = field(default_factory=dict)
    places: dict[Keys, Place] = field(default_factory=dict)

    def place(self, *keys: str) -> Place:
        """Where a nested key stands, or else the nearest key around it."""
        while keys and keys not in self.places:
            keys = keys[:-1]
        return self.places.get(keys, self.start)


class _Anchored(NamedTuple):
    """What an alias stands for, and what it adds to the counts each time that it is used."""

    value: Any
    values: int
    characters: int
    depth: int


class _Reader:
    """Builds values from the parser's events, so that a limit stops it before the rest is parsed."""

    def __init__(self, source: str, start: Place, own_keys: Collection[str]) -> None:
        self.source, self.start, self.own_keys = source, start, own_keys
        self.events: Iterator[Any] = yaml.parse(source, Loader=yaml.BaseLoader)
        self.places: dict[Keys, Place] = {}
        self.anchors: dict[str, _Anchored] = {}
        self.doubts: list[tuple[Place, str]] = []
        self.values = self.characters = self.deepest = 0

    def place(self, event: Any) -> Place:
        return self.start.below(self.source.count("\n", 0, event.start_mark.index))

    def document(self) -> Any:
        found = [self.value(event, ()) for event in self.events if isinstance(event, yaml.NodeEvent)]
        if len(found) > 1:
            raise self.start.error("the front matter must end with a line that holds --- and nothing else")
        return found[0] if found else {}

    def count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        for limit, count in (
            (limits.MATTER_VALUES, self.values),
            (limits.MATTER_CHARACTERS, self.characters),
            (limits.MATTER_NESTING, depth),
        ):
            if count > limit.most:
                raise self.place(event).error(limit.error())

    def value(self, event: Any, keys: Keys) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                cause = (
                    f"YAML reads {quoted(f'*{event.anchor}')} as an alias, and nothing above has that name"
                )
                raise self.place(event).error(f"{cause}; {_QUOTE_IT}")
            known = self.anchors[event.anchor]
            self.count(event, known.values, known.characters, len(keys) + known.depth)
            return known.value
        values, characters, deepest = self.values, self.characters, self.deepest
        self.deepest = 0
        self.count(event, 1, len(getattr(event, "value", "")), len(keys))
        value: Any
        if isinstance(event, yaml.MappingStartEvent):
            value = self.table(keys, bool(event.flow_style))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self.events), yaml.SequenceEndEvent):
                value.append(self.value(item, (*keys, str(len(value)))))
        else:
            value = event.value
        if event.anchor:
            size = (self.values - values, self.characters - characters, self.deepest - len(keys))
            self.anchors[event.anchor] = _Anchored(value, *size)
        self.deepest = max(self.deepest, deepest)
        return value

    def table(self, keys: Keys, in_braces: bool) -> dict[str, Any]:
        table: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(key_event := next(self.events), yaml.MappingEndEvent):
            key, place = self.value(key_event, (*keys, "")), self.place(key_event)
            if not isinstance(key, str) and keys and keys[0] not in self.own_keys:
                key = str(key)  # another tool's {{template}}
            if not isinstance(key, str):
                raise place.error(f"YAML reads these braces or brackets as a table or a list; {_QUOTE_IT}")
            path = (*keys, key)
            event = next(self.events)
            first = self.places.setdefault(path, place)
            value = self.value(event, path)
            is_own = path[0] in self.own_keys
            if is_own and isinstance(event, yaml.ScalarEvent):
                if in_braces and not event.value and not _COLON.match(self.source, key_event.end_mark.index):
                    self.refuse_lone_word(key, place)
                value = self.scalar(event, path)
            if key == "<<" and isinstance(value, dict | list):
                for part in value if isinstance(value, list) else [value]:
                    merged = (part if isinstance(part, dict) else {}) | merged
                continue
            if key in table:
                cause = f"{quoted(key)} is given twice, here and on line {first.line}; keep only one"
                if is_own and table[key] and table[key] != value:
                    raise place.error(cause)
                self.doubts.append((place, cause))
            # Such a table is there only for its aliases.
            if keys or is_own or not (isinstance(event, yaml.MappingStartEvent) and event.anchor):
                table[key] = value
        return merged | table

    def refuse_lone_word(self, key: str, place: Place) -> None:
        if re.match(r"[\w.]+[:=]|[\w.]+ =", key):
            raise place.error(f"{quoted(key)} needs a colon and a space between its name and its value")
        raise place.error(
            f"{quoted(key)} has no value; between braces, a value that holds a comma needs quotes"
        )

    def scalar(self, event: Any, keys: Keys) -> str:
        if event.style:
            return str(event.value)
        dropped = []
        comment = _TIGHT_COMMENT.match(self.source, event.end_mark.index)
        if comment and (comment[1][1].isdigit() or keys[0] == keys[-1] != "page"):
            dropped.append(comment[1])
        if event.tag and not event.tag.startswith("tag:"):
            dropped.append(event.tag)
        if event.anchor and f"*{event.anchor}" not in self.source:
            dropped.append(f"&{event.anchor}")
        for text in dropped:
            self.doubts.append((self.place(event), f"YAML drops {quoted(text)} from this value; {_QUOTE_IT}"))
        return "" if event.value in _NOTHING and len(keys) == 1 and keys != ("page",) else str(event.value)


def _explained(error: yaml.YAMLError, source: str, start: Place) -> Exception:
    if isinstance(error, yaml.reader.ReaderError):
        place = start.below(source.count("\n", 0, error.position))
        return place.error("front matter: this line holds a control character; remove it")
    assert isinstance(error, yaml.MarkedYAMLError)
    said = f"{error.problem} {error.context}"
    words = next((words for words in _REMEDIES if words in said), "")
    # These are noticed lines after their cause.
    mark = error.context_mark if words in ("expected ':'", "quoted scalar", "flow") else None
    mark = mark or error.problem_mark
    place = start.below(source.count("\n", 0, mark.index) if mark else 0)
    if unspaced := _UNSPACED_KEY.search(source, 0, mark.index if mark else 0):
        place = start.below(source.count("\n", 0, unspaced.start()))
        return place.error(f"front matter: put a space after {quoted(unspaced[1])}")
    return place.error(f"front matter: {_REMEDIES.get(words, f'{error.problem}; {_QUOTE_IT}')}")


def _titles_as_written(source: str, text_keys: Collection[str]) -> str:
    """Quotes each one-line title, label or the like that YAML cannot read, such as `Run 2: bigger`."""
    title = re.compile(rf"^({'|'.join(text_keys)}): ++(\S.{{0,999}}+)$(?!\n[ \t]+\S)", re.MULTILINE)

    def readable(line: re.Match[str]) -> str:
        try:
            if not line[2].startswith("*"):
                list(yaml.parse(line[0], Loader=yaml.BaseLoader))
                return line[0]
            if f"&{line[2][1:].strip()}" in source:
                return line[0]
        except yaml.YAMLError:
            # In quotes that were meant as such, a backslash or an apostrophe is the fault.
            if re.fullmatch(r"""(["'])(?:.*\1|(?!.*\1).*)""", line[2].strip()):
                return line[0]
        return f"{line[1]}: {json.dumps(line[2].strip(), ensure_ascii=False)}"

    return title.sub(readable, source, count=len(text_keys))


def read_values(
    source: str, start: Place, text_keys: Collection[str], table_keys: Collection[str]
) -> FrontMatter:
    with start.blamed():
        limits.MATTER_CHARACTERS.check(len(source))
    source = _titles_as_written(source, text_keys)
    reader = _Reader(source, start, (*text_keys, *table_keys))
    try:
        values = reader.document() or {}
    except yaml.YAMLError as error:
        raise _explained(error, source, start) from None
    if not isinstance(values, dict):
        raise start.error("front matter must be keys with values, each as “key: value” with a space")
    if not values and re.search(r"^#+ [A-Z][^:\n]*+$", source, re.MULTILINE):
        start.warn("text between the first two lines of --- is front matter, so this heading is not shown")
    for place, cause in reader.doubts:
        place.warn(cause)
    return FrontMatter(start, values, reader.places)
